// The C interface, as a careless or a hurried caller uses it.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <optional>
#include <thread>

#include "omnum/omnum.hpp"

namespace {

using Floats = om::Tensor<float>;

std::string device() {
  const char* const named = std::getenv("OMNUM_TEST_DEVICE");
  return named != nullptr ? named : "cpu";
}

TEST(CInterface, NullHandlesAreErrors) {
  const Floats a = Floats::ones({2});
  om_array* out = a.handle();
  om_stream* stream = nullptr;
  om_event* event = nullptr;
  om_kernel* kernel = nullptr;
  om_loan* loan = nullptr;
  const om_array* nothing = nullptr;
  const char* text = nullptr;
  const std::int64_t* extents = nullptr;
  std::int64_t one = 1;
  std::int32_t number = 0;
  std::uintptr_t handle = 0;
  double seconds = 0;
  const std::array statuses{om_device_count(nullptr),
                            om_device_name(-1, &text),
                            om_device_description(nullptr, &text),
                            om_number(OM_INT8, nullptr, &out),
                            om_array_empty(nullptr, OM_INT8, 0, nullptr, &out),
                            om_array_empty("cpu", OM_INT8, 1, nullptr, &out),
                            om_array_empty("cpu", OM_INT8, 0, nullptr, nullptr),
                            om_array_full("cpu", OM_INT8, 0, nullptr, nullptr, nullptr, &out),
                            om_array_arange("cpu", OM_INT8, 1, nullptr, nullptr, nullptr, &out),
                            om_array_from_host("cpu", OM_INT8, 1, &one, nullptr, 1, nullptr, &out),
                            om_array_to_host(nullptr, &one, 8),
                            om_array_to_host(a.handle(), nullptr, 8),
                            om_array_retain(nullptr),
                            om_array_dtype(nullptr, &number),
                            om_array_rank(nullptr, &number),
                            om_array_size(a.handle(), nullptr),
                            om_array_shape(nullptr, &extents),
                            om_array_strides(nullptr, &extents),
                            om_array_device(nullptr, &text),
                            om_array_to(nullptr, "cpu", nullptr, &out),
                            om_array_copy(nullptr, OM_INT8, nullptr, &out),
                            om_array_reshape(nullptr, 1, &one, nullptr, &out),
                            om_array_permute(a.handle(), 1, nullptr, &out),
                            om_array_slice(nullptr, 0, 0, 1, 1, &out),
                            om_array_select(nullptr, 0, 0, &out),
                            om_array_assign(a.handle(), nullptr, nullptr),
                            om_operation(0, &text, nullptr),
                            om_apply(nullptr, 0, nullptr, nullptr, &out),
                            om_apply("exp", 1, nullptr, nullptr, &out),
                            om_apply("exp", 1, &nothing, nullptr, &out),
                            om_apply_into("exp", 1, &nothing, nullptr, nullptr),
                            om_reduce(nullptr, a.handle(), 0, nullptr, nullptr, &out),
                            om_matmul(a.handle(), nullptr, nullptr, &out),
                            om_stream_create("tpu", &stream),
                            om_stream_retain(nullptr),
                            om_stream_synchronize(nullptr),
                            om_stream_is_idle(nullptr, &number),
                            om_stream_wait(nullptr, nullptr),
                            om_event_record(nullptr, nullptr, &event),
                            om_event_retain(nullptr),
                            om_event_synchronize(nullptr),
                            om_event_elapsed(nullptr, nullptr, &seconds),
                            om_kernel_create(nullptr, nullptr, nullptr, &kernel),
                            om_kernel_retain(nullptr),
                            om_kernel_launch(nullptr, 0, nullptr, 1, &one, nullptr, nullptr),
                            om_native_handles(nullptr, nullptr, &handle, &handle, &handle),
                            om_array_lend(nullptr, &handle, &one, &loan)};
  for (std::size_t i = 0; i < statuses.size(); ++i) EXPECT_EQ(statuses[i], OM_INVALID_ARGUMENT) << i;
  EXPECT_EQ(out, nullptr);
  EXPECT_STREQ(om_last_error(), "an array is null");
  om_array_release(nullptr);
  om_stream_release(nullptr);
  om_event_release(nullptr);
  om_kernel_release(nullptr);
  om_loan_release(nullptr);
}

om_status status_of(const std::function<void()>& action) try {
  action();
  return OM_OK;
} catch (const om::Error& error) {
  return error.status();
}

TEST(CInterface, BadShapesAndOverflowingSizesAreErrors) {
  const Floats a = Floats::ones({2, 3});
  constexpr std::int64_t kHuge = std::int64_t{1} << 40U;
  const std::vector<std::function<void()>> invalid{
      [] { Floats::zeros({-1}); },
      [] { Floats::zeros({kHuge, kHuge}); },
      [] { Floats::zeros({INT64_MAX}); },
      [] { Floats::zeros(om::Shape(65, 1)); },
      [] { Floats::arange(INT64_MIN); },
      [] { Floats({1, 2, 3}, {2, 2}); },
      [&] { a + a.transpose(); },
      [&] { a.matmul(a); },
      [&] { a.reshape({kHuge, kHuge, -1}); },
      [&] { a.reshape({-1, -1}); },
      [&] { a.permute({0, 0}); },
      [&] { a.slice(2, 0, 1); },
      [&] { a.slice(0, 0, 1, 0); },
      [&] { a[INT64_MIN]; },
      [&] { a.item(); },
      [&] { a.slice(0, 0, 0).max(); },
      [&] { Floats::zeros({kHuge, 0}).matmul(Floats::zeros({0, kHuge})); },
      [&] { Floats::zeros({kHuge, 1, 0}) + Floats::zeros({kHuge, 0}); },
  };
  for (std::size_t i = 0; i < invalid.size(); ++i) EXPECT_EQ(status_of(invalid[i]), OM_INVALID_ARGUMENT) << i;
  EXPECT_EQ(status_of([] { Floats::ones({kHuge, 1 << 10}); }), OM_OUT_OF_MEMORY);
  EXPECT_EQ(status_of([&] { a.add(a.astype<int>()); }), OM_INVALID_TYPE);
  EXPECT_EQ(a.slice(1, INT64_MAX, INT64_MIN, INT64_MIN).size(), 2);
  EXPECT_EQ(a.sum(), 6);
}

TEST(CInterface, VectorsComeBackAsTheyWent) {
  const std::vector<bool> flags{true, false, false, true, true};
  EXPECT_EQ(om::Tensor<bool>(flags, {5}, device()).to_vector(), flags);
  EXPECT_EQ(Floats({1, 2, 3, 4}, {2, 2}, device()).transpose().to_vector(), std::vector<float>({1, 3, 2, 4}));
  EXPECT_TRUE(Floats(std::vector<float>(), {0, 3}, device()).to_vector().empty());
}

TEST(CInterface, EveryOperationTakesSomeDtype) {
  const std::array arrays{Floats::ones({3}).shared(), om::Tensor<int>::ones({3}).shared(),
                          om::Tensor<bool>::ones({3}).shared()};
  const auto count = om::detail::ask<std::int32_t>(om_operation_count);
  EXPECT_GT(count, 80);
  for (std::int32_t i = 0; i < count; ++i) {
    const char* name = nullptr;
    std::int32_t arity = 0;
    ASSERT_EQ(om_operation(i, &name, &arity), OM_OK);
    int served = 0;
    for (std::size_t kinds = 0; kinds < 9; ++kinds) {
      const std::array<const om_array*, 3> operands{arrays[kinds / 3].get(), arrays[kinds % 3].get(),
                                                    arrays[kinds % 3].get()};
      om_array* out = nullptr;
      const om_status status = om_apply(name, arity, operands.data(), nullptr, &out);
      EXPECT_TRUE(status == OM_OK || status == OM_INVALID_TYPE) << name;
      served += status == OM_OK ? 1 : 0;
      om_array_release(out);
    }
    EXPECT_GT(served, 0) << name;
  }
}

// The sanitizers' builds are what would notice.
TEST(CInterface, StreamsAndTensorsGoInAnyOrder) {
  std::array<int, 5> order{};
  std::iota(order.begin(), order.end(), 0);
  do {
    std::optional<om::Stream> first(std::in_place, device());
    std::optional<om::Stream> second(std::in_place);
    std::optional a = Floats::full({40'000}, 1, device(), *first);
    std::optional b = a->mul(3, *second);
    std::optional event = second->record();
    first->wait(*event);
    const Floats c = b->add(*a, *first).to("cpu", *second);
    const std::array<std::function<void()>, 5> drop{[&] { first.reset(); }, [&] { second.reset(); },
                                                    [&] { a.reset(); }, [&] { b.reset(); },
                                                    [&] { event.reset(); }};
    for (const int each : order) drop[each]();
    ASSERT_EQ(c.sum(), 160'000);
  } while (std::ranges::next_permutation(order).found);
}

TEST(CInterface, EightThreadsShareTensorsAndAStream) {
  const Floats shared = Floats::ones({100'000}, device());
  const om::Stream common;
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int number = 0; number < 8; ++number) {
    threads.emplace_back([&, number] {
      const om::Stream own;
      Floats sum = Floats::zeros({100'000}, device());
      for (int step = 0; step < 20; ++step) {
        sum = sum.add(shared, std::array<om::On, 3>{own, common, {}}[(step + number) % 3]);
        shared.slice(0, number, number + 1).assign(1, own);
      }
      EXPECT_EQ(sum.min(), 20);
      EXPECT_EQ(sum.max(), 20);
    });
  }
}

}  // namespace
