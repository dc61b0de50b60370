#include "runtime/thread_count.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <sstream>

#include "runtime/settings.h"
#include "runtime/system.h"
#include "runtime/system_limits.h"

namespace omnum {
namespace {

using Clock = std::chrono::steady_clock;

// The share is looked up again after so many times what the look took, within these bounds.
constexpr Clock::duration kLeastInterval = std::chrono::milliseconds(100),
                          kMostInterval = std::chrono::seconds(2);
constexpr int kIntervalInLooks = 500;

// Threads may race for these, and then each finds about the same.
std::atomic<int> limit{INT_MAX}, last_share{1};
std::atomic<Clock::rep> next_look{0};

// The ranks on this host, as the launchers of MPI and of PyTorch tell them.
int local_ranks() {
  for (const char* variable :
       {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_LOCAL_SIZE", "PALS_LOCAL_SIZE",
        "PMI_LOCAL_SIZE", "LOCAL_WORLD_SIZE", "SLURM_STEP_TASKS_PER_NODE"}) {
    // Slurm's is a list, such as "4(x2),3", of which the first is the largest.
    if (int ranks = 0; std::istringstream(system::variable(variable)) >> ranks && ranks > 0) return ranks;
  }
  return 1;
}

int share() {
  if (settings().thread_choice == ThreadChoice::Exact) return settings().threads;
  if (const Clock::time_point now = Clock::now(); now.time_since_epoch().count() >= next_look) {
    [[maybe_unused]] static const bool kLooksAfterFork =
        (system::around_fork(nullptr, nullptr, [] { next_look = 0; }), true);
    last_share = settings().thread_choice == ThreadChoice::Share ? system::share_of_processors(local_ranks())
                                                                 : system::usable_processors();
    next_look = (now + std::clamp(kIntervalInLooks * (Clock::now() - now), kLeastInterval, kMostInterval))
                    .time_since_epoch()
                    .count();
  }
  return std::min(last_share.load(), settings().threads);
}

}  // namespace

int thread_count() { return std::min(share(), limit.load()); }

void limit_threads(int most) { limit = most > 0 && most < share() ? most : INT_MAX; }

}  // namespace omnum
