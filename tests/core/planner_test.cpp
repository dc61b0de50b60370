// What a steady loop costs the scheduler, by count.
#include <atomic>
#include <cstdlib>

#include "fusion/plan_cache.h"
#include "scheduler_fixture.h"

// A sanitizer has an operator new of its own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define OMNUM_COUNTS_ALLOCATIONS
namespace {
thread_local std::int64_t allocations = 0;
}

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  void* const block = std::malloc(bytes);  // NOLINT(cppcoreguidelines-no-malloc)
  return block != nullptr ? block : throw std::bad_alloc();
}
// NOLINTNEXTLINE(cppcoreguidelines-no-malloc)
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*bytes*/) noexcept {
  operator delete(block);
}
#endif

namespace omnum::array {
namespace {

class Planner : public Schedule {
 protected:
  static constexpr std::int64_t kSide = 64;

  // Five operations.
  void relax(const Array& grid) const {
    const auto shifted = [&](std::int64_t by) {
      return grid.viewed_as({kSide + 1 + by, {kSide - 2, kSide - 2}, {kSide, 1}});
    };
    const Array sum = plus(plus(plus(shifted(-kSide), shifted(kSide)), shifted(-1)), shifted(1));
    assign(context, shifted(0), apply(context, Op::Multiply, {sum, number(0.25)}));
  }
};

TEST_F(Planner, ASteadyStepMakesNoPlanAndAHandfulOfAllocations) {
  constexpr std::int64_t kSteps = 200;
  const Array grid = ramp(kSide * kSide);
  const auto run = [&] {
    for (std::int64_t step = 0; step < kSteps; ++step) {
      relax(grid);
      at(grid, 0);
    }
  };
  run();
  const std::int64_t plans = stats().plans;
  const std::int64_t kernels = cpu::device().kernels_launched;
#ifdef OMNUM_COUNTS_ALLOCATIONS
  allocations = 0;
  run();
  // Most are the buffers of the temporaries, and the memory of the new grid.
  EXPECT_LE(allocations, 8 * kSteps);
#else
  run();
#endif
  EXPECT_EQ(stats().plans, plans);
  EXPECT_EQ(cpu::device().kernels_launched - kernels, kSteps);
}

TEST_F(Planner, TheCacheOfPlansIsBounded) {
  {
    const Lock lock;
    fusion::plan_cache::clear();
  }
  // Small, but recorded and planned all the same.
  context.device = &delayed_device();
  context.force_deferred = true;
  const Array x = ramp();
  std::size_t most = 0;
  bool has_shrunk = false;
  for (std::int64_t size = 1; size < 2000 && !has_shrunk; ++size) {
    Array part = x.viewed_as({0, {size}, {1}});
    for (int i = 0; i < 60; ++i) part = plus(part, number(1));
    at(part, 0);
    const Lock lock;
    has_shrunk = fusion::plan_cache::bytes() <= most;
    most = std::max(most, fusion::plan_cache::bytes());
  }
  EXPECT_TRUE(has_shrunk);
  EXPECT_LE(most, 16U << 20U);
}

}  // namespace
}  // namespace omnum::array
