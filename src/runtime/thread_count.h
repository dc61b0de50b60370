// How many threads the CPU's work may take now. That changes as workers come and go, and as the program sets limits.
#pragma once

namespace omnum {

// At least 1, and at most `settings().threads`.
int thread_count();

// For threadpoolctl. A limit that is no less than the process's share ends any earlier one.
void limit_threads(int most);

}  // namespace omnum
