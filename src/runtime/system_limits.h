// How much of the machine's memory and processors this process may take.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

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
// Its share of those, if it is one of several workers or ranks. It may read a file for each of the others.
int share_of_processors();

// When OpenMP binds threads, it pins the main one to one place, and new threads inherit that. This gives the calling
// thread all of the process's processors again.
void leave_openmp_place();

// The tightest limits of a process's control groups and their ancestors, in either version.
struct GroupLimits {
  std::optional<std::size_t> memory;
  std::optional<int> processors;
};
// The paths are those of /proc/self/cgroup and /sys/fs/cgroup.
GroupLimits read_group_limits(const std::string& memberships, const std::string& mount);

}  // namespace omnum::system
