// The limits that a container sets, which only the files of its control groups tell.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace omnum::system {

// The tightest limits of a process's control groups and their ancestors, in either version.
struct GroupLimits {
  std::optional<std::size_t> memory;
  std::optional<int> processors;
};
// The paths are those of /proc/self/cgroup and /sys/fs/cgroup.
GroupLimits read_group_limits(const std::string& memberships, const std::string& mount);

}  // namespace omnum::system
