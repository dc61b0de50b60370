// How much of the machine's memory and processors this process may take.
#pragma once

#include <cstddef>
#include <optional>

namespace omnum::system {

std::size_t physical_memory();
// That, or the limit of the process's container if it is less.
std::size_t usable_memory();
// What `ulimit -v` or `ulimit -d` allows now, if either is set.
std::optional<std::size_t> address_space_limit();

// True if the process was forked, or was spawned by `multiprocessing`.
bool is_worker();

// The processors that the process may use now: its affinity, within its container's quota.
int usable_processors();
// Its share of those, if it is one of several workers, or of so many ranks on this host. It may look at each of the others.
int share_of_processors(int ranks);

// When OpenMP binds threads, it pins the main one to one place, and new threads inherit that. This gives the calling
// thread all of the process's processors again.
void leave_openmp_place();

}  // namespace omnum::system
