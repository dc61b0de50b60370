// What the scheduler fuses, stores and moves, with no Python in the process.
#include <thread>

#include "scheduler_fixture.h"

namespace omnum::array {
namespace {

TEST_F(Schedule, AChainAndItsReductionAreOneKernelWithNoTemporaries) {
  const Array x = ramp();
  const std::int64_t kernels = cpu::device().kernels_launched;
  const std::int64_t bytes = stats().bytes_allocated;
  const Array sum = total(plus(plus(x, x), number(1)));
  EXPECT_EQ(item(sum).as<double>(), static_cast<double>(kSize * kSize));
  EXPECT_EQ(cpu::device().kernels_launched - kernels, 1);
  EXPECT_EQ(stats().bytes_allocated - bytes, 8);
}

TEST_F(Schedule, AReadRunsOnlyWhatItDependsOn) {
  const Array x = ramp();
  const Array unread = plus(x, number(1));
  const std::int64_t kernels = cpu::device().kernels_launched;
  EXPECT_EQ(at(plus(x, number(2)), 3), 5);
  EXPECT_EQ(cpu::device().kernels_launched - kernels, 1);
  EXPECT_EQ(at(unread, 3), 4);
}

TEST_F(Schedule, AnUpdateInPlaceAllocatesNothing) {
  const Array x = ramp();
  const std::int64_t bytes = stats().bytes_allocated;
  apply_into(context, Op::Add, DType::F64, {{x, number(1)}}, x);
  EXPECT_EQ(at(x, 7), 8);
  EXPECT_EQ(stats().bytes_allocated - bytes, 0);
}

TEST_F(Schedule, DataStaysOnItsDeviceAndOneElementIsReadAlone) {
  Array x = ramp();
  context.device = &delayed_device();
  const std::int64_t uploaded = stats().bytes_to_device;
  const std::int64_t downloaded = stats().bytes_to_host;
  for (int step = 1; step <= 3; ++step) {
    x = plus(x, number(1));
    EXPECT_EQ(at(x, 5), 5 + step);
  }
  EXPECT_EQ(stats().bytes_to_device - uploaded, kSize * 8);
  EXPECT_EQ(stats().bytes_to_host - downloaded, 3 * 8);
}

TEST_F(Schedule, AFailedEvaluationLosesNothingAndRepeatsNothing) {
  int failures = 0;
  int rerouted = 0;
  for (int calls = 0; calls < 12; ++calls) {
    context.device = nullptr;
    const Array x = ramp();
    const Array tail = x.viewed_as({kSize - 100, {100}, {1}});
    context.device = &delayed_device();
    const Array before = plus(x, x);
    apply_into(context, Op::Add, DType::F64, {{tail, number(1)}}, tail);
    omnum_delayed_device_fail_after(calls);
    const std::int64_t on_cpu = cpu::device().kernels_launched;
    try {
      at(x, -1);
      rerouted += cpu::device().kernels_launched > on_cpu ? 1 : 0;
    } catch (const std::bad_alloc&) {
      ++failures;
    }
    omnum_delayed_device_fail_after(-1);
    EXPECT_EQ(at(x, -1), kSize);
    EXPECT_EQ(at(before, -1), 2 * (kSize - 1));
  }
  EXPECT_GT(failures, 0);
  EXPECT_GT(rerouted, 2);
}

TEST_F(Schedule, ThreadsSeeEachOthersWrites) {
  constexpr int kSteps = 200;
  const Array x = ramp();
  const auto work = [&] {
    for (int step = 0; step < kSteps; ++step) {
      apply_into(context, Op::Add, DType::F64, {{x, number(1)}}, x);
      if (step % 3 == 0) at(x, 0);
    }
  };
  std::thread other(work);
  work();
  other.join();
  EXPECT_EQ(at(x, 0), 2 * kSteps);
  EXPECT_EQ(at(x, -1), 2 * kSteps + kSize - 1);
}

TEST_F(Schedule, AFaultIsBlamedOnItsOperation) {
  context.faults = kAnyFault;
  at(plus(apply(context, Op::Divide, {number(1), ramp()}), number(1)), 0);
  const std::vector<FpWarningMask> faults = take_reported_faults();
  ASSERT_EQ(faults.size(), 1U);
  EXPECT_EQ(faults[0].faults, kDivideByZero);
  EXPECT_STREQ(faults[0].name, "divide");
}

TEST_F(Schedule, ProductsNeedNoBlas) {
  const Array a = reshape(context, ramp(300 * 200), {300, 200});
  const Array ones = full(context, c_layout({200, 270}), Scalar::of(1.0));
  const Array product = ravel(context, matmul(context, a, ones));
  EXPECT_EQ(at(product, 0), 199 * 100);
  EXPECT_EQ(at(product, -1), 299 * 200 * 200 + 199 * 100);
}

TEST_F(Schedule, MistakesNameTheShapes) {
  try {
    plus(ramp(3), ramp(4));
    FAIL();
  } catch (const InvalidArgument& error) {
    EXPECT_STREQ(error.what(), "shape (4,) does not broadcast to (3,)");
  }
}

}  // namespace
}  // namespace omnum::array
