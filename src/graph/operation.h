// What a pending node computes, apart from its inputs.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/kernel.h"
#include "runtime/device.h"

namespace omnum {

// Part of an array: `shape` elements from index `start`.
struct Box {
  Dims start, shape;
};

// The part of an operation that is one word of a plan's key.
struct OperationCode {
  enum Kind : std::uint8_t {
    Map,      // `op` on the inputs, which are first cast to `operands`
    Indices,  // 0, 1, 2...
    Reduce,   // of input 0 cast to `operands`. The input's strides have the reduced axes after the result's.
    Roll,     // input 0, with each axis shifted cyclically
    Pieces,   // each box from its input
    Update,   // input 0, with the elements `layout` overwritten by input 1
    Lookup,   // of input 1, at the offsets of input 0
    Opaque,   // a routine on the inputs
    Scatter,  // a routine that overwrites some elements of input 0
  };

  Kind kind = Map;
  DType dtype = DType::Bool;
  Op op = Op::Cast;
  Reduction reduction = Reduction::Sum;
  DType operands = DType::Bool;
  bool fast_math = false;
  bool must_stay = false;  // an Update of memory that others can reach
  bool is_write = false;   // a new version of an existing buffer, so surely no temporary

  bool is_opaque() const { return kind == Opaque || kind == Scatter; }
  // True if a kernel can compute any of its elements on the way, with no memory to store it in.
  bool can_be_fused() const { return kind != Update && !is_opaque(); }
  bool updates() const { return kind == Update || kind == Scatter; }
};

struct Operation : OperationCode {
  Layout layout;  // dense and ascending, except an Update's
  Dims along;     // a Reduce's reduced extents, or a Roll's shifts
  std::vector<Box> boxes;
  FpWarningMask fp_warning_mask;
  Device* device = nullptr;  // null lets the scheduler choose
  int times_computed = 0;    // within other nodes' kernels

  // The points of the loop that computes it, if it is not opaque.
  std::int64_t loop_size() const { return layout.size() * (kind == Reduce ? product(along) : 1); }

  // True for an Update that may be written to new memory, with a copy of the elements that it leaves alone.
  bool may_move(std::int64_t buffer_bytes) const {
    const std::int64_t size = size_of(dtype);
    return kind == Update && !must_stay && buffer_bytes % size == 0 &&
           2 * layout.size() * size > buffer_bytes;
  }
};

}  // namespace omnum
