// The element types, and the C++ types that hold them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace omnum {

enum class DType : std::uint8_t { Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64, C64, C128 };
inline constexpr std::size_t kDTypeCount = 14;

// Bits, so that the table of operations can name sets of them. Ordered as NumPy promotes.
enum Kind : std::uint8_t { kBool = 1, kInteger = 2, kFloat = 4, kComplex = 8 };

// Any non-zero byte is true: a view of bytes can make such values.
enum class Boolean : std::uint8_t {};
enum class Half : std::uint16_t {};
template <class T> struct Complex {
  T re, im;
};

struct DTypeInfo {
  std::string_view name;
  Kind kind;
  std::uint8_t size;
};

inline constexpr DTypeInfo kDTypes[kDTypeCount] = {
    {"bool", kBool, 1},         {"int8", kInteger, 1},        {"uint8", kInteger, 1},  {"int16", kInteger, 2},
    {"uint16", kInteger, 2},    {"int32", kInteger, 4},       {"uint32", kInteger, 4}, {"int64", kInteger, 8},
    {"uint64", kInteger, 8},    {"float16", kFloat, 2},       {"float32", kFloat, 4},  {"float64", kFloat, 8},
    {"complex64", kComplex, 8}, {"complex128", kComplex, 16},
};

constexpr std::size_t index_of(DType t) { return static_cast<std::size_t>(t); }
constexpr std::string_view name_of(DType t) { return kDTypes[index_of(t)].name; }
constexpr Kind kind_of(DType t) { return kDTypes[index_of(t)].kind; }
constexpr std::int64_t size_of(DType t) { return kDTypes[index_of(t)].size; }
constexpr bool is_inexact(DType t) { return kind_of(t) >= kFloat; }
constexpr bool is_signed(DType t) { return kind_of(t) == kInteger && index_of(t) % 2 == 1; }
constexpr bool is_unsigned(DType t) { return kind_of(t) == kInteger && !is_signed(t); }

constexpr DType complex_of(DType real) { return real == DType::F64 ? DType::C128 : DType::C64; }
constexpr DType real_of(DType t) {
  if (t == DType::C64) return DType::F32;
  return t == DType::C128 ? DType::F64 : t;
}

// Calls `f(std::type_identity<T>{})` with the C++ type of `t`.
template <class F> constexpr auto with_type(DType t, const F& f) {
  switch (t) {
    case DType::Bool: return f(std::type_identity<Boolean>{});
    case DType::I8: return f(std::type_identity<std::int8_t>{});
    case DType::U8: return f(std::type_identity<std::uint8_t>{});
    case DType::I16: return f(std::type_identity<std::int16_t>{});
    case DType::U16: return f(std::type_identity<std::uint16_t>{});
    case DType::I32: return f(std::type_identity<std::int32_t>{});
    case DType::U32: return f(std::type_identity<std::uint32_t>{});
    case DType::I64: return f(std::type_identity<std::int64_t>{});
    case DType::U64: return f(std::type_identity<std::uint64_t>{});
    case DType::F16: return f(std::type_identity<Half>{});
    case DType::F32: return f(std::type_identity<float>{});
    case DType::F64: return f(std::type_identity<double>{});
    case DType::C64: return f(std::type_identity<Complex<float>>{});
    default: return f(std::type_identity<Complex<double>>{});
  }
}

template <class T> inline constexpr Kind kKindOf = std::is_integral_v<T> ? kInteger : kFloat;
template <> inline constexpr Kind kKindOf<Boolean> = kBool;
template <class T> inline constexpr Kind kKindOf<Complex<T>> = kComplex;

}  // namespace omnum
