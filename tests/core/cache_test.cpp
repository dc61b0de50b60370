#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <utility>

#include "runtime/disk_cache.h"
#include "runtime/settings.h"

namespace omnum {
namespace {

namespace fs = std::filesystem;

class Cache : public testing::Test {
 protected:
  void SetUp() override {
    before_ =
        std::exchange(settings().cache_directory, testing::TempDir() + "omnum-" + std::to_string(getpid()));
    disk_cache::store("key", "old");
  }
  void TearDown() override { fs::remove_all(std::exchange(settings().cache_directory, before_)); }

  // The status of a child that does `prepare` and then replaces the entry.
  template <class Prepare> static int write_in_child(const Prepare& prepare) {
    if (fork() == 0) {
      prepare();
      disk_cache::store("key", std::string(100'000, 'n'));
      _exit(disk_cache::load("key") == "old" ? 0 : 1);
    }
    int status = 0;
    wait(&status);
    return status;
  }

  static void limit_files(void (*at_the_limit)(int)) {
    const rlimit bytes{5000, 5000};
    setrlimit(RLIMIT_FSIZE, &bytes);
    (void)std::signal(SIGXFSZ, at_the_limit);
  }

 private:
  std::string before_;
};

TEST_F(Cache, AWriterThatIsKilledMidwayLeavesTheOldEntry) {
  const int status = write_in_child([] { limit_files([](int /*signal*/) { (void)raise(SIGKILL); }); });
  EXPECT_TRUE(WIFSIGNALED(status));
  EXPECT_EQ(disk_cache::load("key"), "old");
  disk_cache::store("key", "new");
  EXPECT_EQ(disk_cache::load("key"), "new");
}

TEST_F(Cache, AFullDiskLeavesTheOldEntryAndNoLitter) {
  EXPECT_EQ(write_in_child([] { limit_files(SIG_IGN); }), 0);
  EXPECT_EQ(std::distance(fs::directory_iterator(disk_cache::directory()), {}), 1);
}

TEST_F(Cache, OneThatIsReadOnlyIsStillRead) {
  fs::permissions(disk_cache::directory(), fs::perms::owner_write, fs::perm_options::remove);
  // Root may write anything, so the child becomes nobody.
  EXPECT_EQ(write_in_child([] { (void)!setuid(65534); }), 0);
  fs::permissions(disk_cache::directory(), fs::perms::owner_write, fs::perm_options::add);
}

}  // namespace
}  // namespace omnum
