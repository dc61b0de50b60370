// One value of any dtype.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "ir/dtype.h"

namespace omnum {

struct Scalar {
  // Bytes past the dtype's size are zero, so equal values compare equal.
  std::array<std::uint64_t, 2> bits{};
  DType dtype = DType::Bool;

  static Scalar load(DType dtype, const void* source) {
    Scalar scalar{{}, dtype};
    with_type(dtype, [&]<class T>(std::type_identity<T>) { std::memcpy(scalar.data(), source, sizeof(T)); });
    return scalar;
  }
  void store(void* target) const {
    with_type(dtype, [&]<class T>(std::type_identity<T>) { std::memcpy(target, data(), sizeof(T)); });
  }
  static Scalar of(bool value) { return load(DType::Bool, &value); }
  static Scalar of(std::int64_t value) { return load(DType::I64, &value); }
  static Scalar of(std::uint64_t value) { return load(DType::U64, &value); }
  static Scalar of(double value) { return load(DType::F64, &value); }
  static Scalar of(Complex<double> value) { return load(DType::C128, &value); }

  template <class T> T as() const {
    T value;
    std::memcpy(&value, data(), sizeof value);
    return value;
  }
  void* data() { return bits.data(); }
  const void* data() const { return bits.data(); }
  bool all_bits_zero() const { return bits[0] == 0 && bits[1] == 0; }

  bool operator==(const Scalar&) const = default;
};

}  // namespace omnum
