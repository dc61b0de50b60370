// What the tests of the scheduler share.
#pragma once

#include <gtest/gtest.h>

#include "array/creation.h"
#include "array/elementwise.h"
#include "array/products.h"
#include "array/reductions.h"
#include "array/views.h"
#include "backends/cpu/cpu_device.h"
#include "delayed_device.h"
#include "devices/registry.h"
#include "runtime/faults.h"

namespace omnum::array {

inline constexpr std::int64_t kSize = 1 << 17;

inline Device& delayed_device() {
  static Device* const device = [] {
    devices::add_device(std::unique_ptr<Device>(omnum_make_delayed_device(&cpu::device())));
    return devices::find_device("test");
  }();
  return *device;
}

inline double at(const Array& array, std::int64_t i) {
  return item(array.viewed_as(subscript(array.layout, {{{Subscript::Integer, i}}}))).as<double>();
}
inline Operand number(double value) { return {Scalar::of(value), true}; }

class Schedule : public testing::Test {
 protected:
  // 0, 1, 2... in memory.
  Array ramp(std::int64_t size = kSize) const {
    Array array = progression(context, Scalar::of(0.0), Scalar::of(1.0), size);
    at(array, 0);
    return array;
  }
  Array plus(const Operand& a, const Operand& b) const { return apply(context, Op::Add, {a, b}); }
  Array total(const Array& array) const {
    return reduce(context, Reduction::Sum, array, {all_axes(array.rank())});
  }

  Context context;
};

}  // namespace omnum::array
