// What the JIT compiles: one loop over a tile, which reads some ports, computes, and writes others.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "backends/cpu/jit/compiler.h"
#include "ir/kernel.h"

namespace omnum::cpu::jit {

// A stride that the function takes from its arguments.
inline constexpr std::int64_t kAnyStride = INT64_MIN;

// Elements up to so far apart are read as whole vectors and shuffled. Beyond that, one by one is quicker.
inline constexpr std::int64_t kMostShuffledStride = 4;

// Elements that the function reads or writes. The strides count elements.
struct Port {
  DType dtype;
  std::int64_t row_stride, col_stride;
  bool operator==(const Port&) const = default;
};

struct Output {
  Register value;
  std::uint16_t port;
  std::optional<Reduction> of_row;  // Each short row is reduced to one element.
  bool is_streamed = false;  // Where the caller allows it, aligned vectors are written past the caches.
  bool operator==(const Output&) const = default;
};

// Its code has no Constant and no Reduce, and a slot is a port. At each point it loads before it stores.
//
// It raises every floating-point flag that the interpreter would warn of, and on special values perhaps more.
struct TileFunction {
  const Target* target = nullptr;
  // With 0, vectors run along a row. Else each row has so many elements, and vectors run across several rows.
  int short_row = 0;
  bool is_in_place = false;  // It may read what it writes, so no point may be computed twice.
  std::vector<Port> ports;
  std::vector<Instruction> code;
  std::vector<Output> outputs;

  bool operator==(const TileFunction&) const = default;
};

// One port at run time, in bytes. An Index has its first value for an address.
struct Argument {
  std::byte* address;
  std::int64_t row_stride, col_stride;
};

// Neither count is 0.
using Entry = void (*)(const Argument* ports, std::int64_t rows, std::int64_t cols, bool may_stream);

std::shared_ptr<Function> function_for(const TileFunction& source);
// Null until it is compiled.
inline Entry entry_of(const Function& function) {
  return reinterpret_cast<Entry>(const_cast<void*>(function.entry()));
}

}  // namespace omnum::cpu::jit
