// The routines, on host memory.
#pragma once

#include <span>

#include "ir/routine.h"

namespace omnum::cpu {

// `starts` has the first byte of each operand's buffer. A scatter that throws has written nothing.
void run_on_host(const Routine& routine, std::span<std::byte* const> starts);

}  // namespace omnum::cpu
