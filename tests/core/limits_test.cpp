#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "runtime/linux/control_groups.h"

namespace omnum::system {
namespace {

namespace fs = std::filesystem;

// The file "self" stands for /proc/self/cgroup.
GroupLimits limits_with(const std::map<std::string, std::string>& files) {
  const fs::path root = fs::temp_directory_path() / ("omnum-groups-" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  const GroupLimits limits = read_group_limits(root / "self", root);
  fs::remove_all(root);
  return limits;
}

TEST(GroupLimits, TheTightestAncestorCounts) {
  const GroupLimits limits = limits_with({{"self", "0::/jobs/one/step"},
                                          {"jobs/cpu.max", "250000 100000"},
                                          {"jobs/one/cpu.max", "800000 100000"},
                                          {"jobs/one/memory.max", "4096"},
                                          {"jobs/one/step/cpu.max", "max 100000"},
                                          {"jobs/one/step/memory.max", "max"},
                                          {"jobs/other/cpu.max", "100000 100000"}});
  EXPECT_EQ(limits.processors, 3);
  EXPECT_EQ(limits.memory, 4096);
}

TEST(GroupLimits, VersionOneHasATreeForEachController) {
  const GroupLimits limits = limits_with({{"self", "5:cpuset:/a\n4:cpu,cpuacct:/b\n3:memory:/a"},
                                          {"cpu/cpu.cfs_quota_us", "-1"},
                                          {"cpu/cpu.cfs_period_us", "100000"},
                                          {"cpu/a/cpu.cfs_quota_us", "100000"},
                                          {"cpu/a/cpu.cfs_period_us", "100000"},
                                          {"cpu/b/cpu.cfs_quota_us", "400000"},
                                          {"cpu/b/cpu.cfs_period_us", "100000"},
                                          {"memory/a/memory.limit_in_bytes", "8192"}});
  EXPECT_EQ(limits.processors, 4);
  EXPECT_EQ(limits.memory, 8192);
}

TEST(GroupLimits, AContainerMaySeeItsGroupAtTheRoot) {
  EXPECT_EQ(limits_with({{"self", "0::/docker/abc"}, {"cpu.max", "50000 100000"}}).processors, 1);
  EXPECT_FALSE(limits_with({{"self", "0::/"}}).processors);
}

}  // namespace
}  // namespace omnum::system
