// Where "auto" puts work, with the test device in the part of an RX 5700 XT on PCIe 3.
#include "backends/cpu/eager.h"
#include "backends/cpu/routines/matrix_product.h"
#include "placement/ledger.h"
#include "scheduler_fixture.h"

namespace omnum::array {
namespace {

// The card's bandwidth and arithmetic are four fifths of its 448 GB/s and 9.75 TFLOP/s, the second halved for
// additions alone, and a sixteenth of that in float64. The rest, and the processor, are typical figures.
constexpr DeviceRates kCard{.launch_seconds = 20e-6,
                            .compile_seconds = 0.3,
                            .bandwidth = 360e9,
                            .arithmetic = {3.9e12, 0.24e12},
                            .products = {2e12, 0.3e12},
                            .transfer_seconds = 20e-6,
                            .transfer_bandwidth = 12e9};
constexpr DeviceRates kProcessor{
    .launch_seconds = 5e-6, .bandwidth = 30e9, .arithmetic = {200e9, 100e9}, .products = {500e9, 250e9}};

class Placement : public Schedule {
 protected:
  void SetUp() override {
    card.capabilities.is_gpu = true;
    card.rates = kCard;
    placement::ledger(Lock()) = {};
    cpu::device().rates = kProcessor;
  }
  void TearDown() override { card.capabilities = {}; }

  static Array on_host(const Dims& shape, DType dtype = DType::F32) {
    Array array = full({.device = &cpu::device()}, c_layout(shape), cpu::convert(Scalar::of(1.0), dtype));
    item(array);
    return array;
  }
  bool runs_on_card(const Array& array) const {
    const std::int64_t before = card.kernels_launched;
    item(array);
    return card.kernels_launched > before;
  }
  // One step of a five-point stencil.
  void relax(const Array& u) const {
    const std::int64_t side = u.shape()[0];
    const auto at = [&](std::int64_t offset) {
      return u.viewed_as({side + 1 + offset, {side - 2, side - 2}, {side, 1}});
    };
    assign(
        context, at(0),
        apply(context, Op::Multiply, {plus(plus(at(1), at(-1)), plus(at(side), at(-side))), number(0.25)}));
  }

  Device& card = delayed_device();
};

TEST_F(Placement, OneSumOfHostDataStaysOnTheCpu) {
  for (const std::int64_t size : {200'000, 2'000'000, 50'000'000})
    EXPECT_FALSE(runs_on_card(plus(on_host({size}), on_host({size}))));
}

TEST_F(Placement, ALargeProductMovesAndASmallOneDoesNot) {
  // Only the place matters, and under a sanitizer the arithmetic would take minutes.
  cpu::register_blas([](const cpu::ProductCall& /*call*/) {});
  EXPECT_FALSE(runs_on_card(matmul(context, on_host({200, 200}), on_host({200, 200}))));
  EXPECT_TRUE(runs_on_card(matmul(context, on_host({2000, 2000}), on_host({2000, 2000}))));
  cpu::register_blas(nullptr);
}

TEST_F(Placement, AStencilMovesWithinItsFirstStepsAndStays) {
  const Array u = on_host({2048, 2048});
  const std::int64_t uploaded = stats().bytes_to_device;
  const std::int64_t on_cpu = cpu::device().kernels_launched;
  for (int step = 0; step < 100; ++step) relax(u);
  EXPECT_TRUE(runs_on_card(u));
  EXPECT_LE(cpu::device().kernels_launched - on_cpu, 10);
  EXPECT_EQ(stats().bytes_to_device - uploaded, u.buffer->bytes());
}

TEST_F(Placement, ManyBoundariesTakeNoMoreLaunchesThanOnACardThatIsNamed) {
  constexpr std::int64_t kSide = 2048;
  constexpr std::int64_t kWrites = 20;
  const Array u = on_host({kSide, kSide});
  const auto launches_of_steps = [&] {
    const std::int64_t before = card.kernels_launched;
    for (int step = 0; step < 10; ++step) {
      relax(u);
      for (std::int64_t i = 0; i < kWrites; ++i)
        assign(context, u.viewed_as({i * kSide, {100}, {1}}), number(1.0));
      dispatch::submit_all();
    }
    return card.kernels_launched - before;
  };
  launches_of_steps();
  ASSERT_EQ(placement::ledger(Lock()).card(), &card);
  const std::int64_t automatic = launches_of_steps();
  context.device = &card;
  EXPECT_EQ(automatic, launches_of_steps());
}

TEST_F(Placement, AStencilThatTheHostReadsAtEachStepStaysThere) {
  const Array u = on_host({1024, 1024});
  const std::int64_t uploaded = stats().bytes_to_device;
  for (int step = 0; step < 100; ++step) {
    relax(u);
    const execute::Export read(u.buffer, Intent::Read);
  }
  EXPECT_EQ(stats().bytes_to_device, uploaded);
}

TEST_F(Placement, MuchWorkOnFewElementsMoves) {
  Array x = on_host({90'000});
  for (int step = 0; step < 20; ++step) {
    for (int i = 0; i < 40; ++i) x = apply(context, Op::Sin, {x});
    item(x);
  }
  EXPECT_TRUE(runs_on_card(apply(context, Op::Sin, {x})));
}

TEST_F(Placement, AMoveThatLosesIsUndoneAndTheNextMustPromiseMore) {
  placement::Ledger account;
  account.move_to(card);
  account.note_gain(-0.01);
  EXPECT_EQ(account.card(), &card);
  account.note_gain(-10);
  EXPECT_EQ(account.card(), nullptr);
  account.note_saving(card, 0.1);
  EXPECT_FALSE(account.has_earned(0));
  account.note_saving(card, 10);
  EXPECT_TRUE(account.has_earned(0));
}

TEST_F(Placement, SmallWorkStaysWithItsData) {
  const Array there = full({.device = &card}, c_layout({50'000}), Scalar::of(1.0));
  item(there);
  EXPECT_TRUE(runs_on_card(plus(there, number(1))));
  EXPECT_FALSE(runs_on_card(plus(on_host({50'000}), number(1))));
}

TEST_F(Placement, WhatTheCardCannotDoExactlyOrHoldGoesToTheCpu) {
  const auto quotient_runs_there = [&](DType dtype) {
    const Array there = full({.device = &card}, c_layout({4'000'000}), cpu::convert(Scalar::of(1.0), dtype));
    item(there);
    return runs_on_card(apply(context, Op::Divide, {there, number(3)}));
  };
  EXPECT_TRUE(quotient_runs_there(DType::F32));
  card.capabilities.has_exact_division = false;
  EXPECT_FALSE(quotient_runs_there(DType::F32));
  EXPECT_TRUE(quotient_runs_there(DType::F64));
  card.capabilities.largest_allocation = 1 << 20;
  EXPECT_FALSE(quotient_runs_there(DType::F64));
}

}  // namespace
}  // namespace omnum::array
