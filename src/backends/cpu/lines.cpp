#include "backends/cpu/lines.h"

#include <algorithm>
#include <array>
#include <functional>

#include "backends/cpu/loops.h"
#include "runtime/faults.h"

namespace omnum::cpu {
namespace {

using StridedLoop = void (*)(Line out, Line a, Line b, std::int64_t n);

// For an operation that costs less than packing its operands would.
template <class T, class Function> void strided(Line out, Line a, Line b, std::int64_t n) {
  auto* to = reinterpret_cast<T*>(out.data);
  const auto* left = reinterpret_cast<const T*>(a.data);
  const auto* right = reinterpret_cast<const T*>(b.data);
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < n; ++i, to += out.stride, left += a.stride, right += b.stride) {
    *to = Function{}(*left, *right);
    asm("" : "+r"(left));  // Keeps the loop scalar.
  }
}

struct First {
  template <class T> T operator()(T first, T /*second*/) const { return first; }
};

template <class T> StridedLoop find_strided(Op op) {
  switch (op) {
    case Op::Cast: return strided<T, First>;
    case Op::Add: return strided<T, std::plus<>>;
    case Op::Subtract: return strided<T, std::minus<>>;
    case Op::Multiply: return strided<T, std::multiplies<>>;
    default: return nullptr;
  }
}

template <class Run> bool watching(bool can_fault, const FpWarningMask& fp_warning_mask, const Run& run) {
  const bool counts = can_fault && fp_warning_mask.faults != 0;
  if (counts) set_raised_faults(0);
  run();
  if (const unsigned faults = counts ? take_raised_faults() : 0) report_faults(fp_warning_mask, faults);
  return true;
}

}  // namespace

bool apply_to_lines(Op op, DType from, DType to, std::span<const Line> operands, Line out, std::int64_t n,
                    const FpWarningMask& fp_warning_mask) {
  if (op == Op::Cast && from == to && (out.stride == 1 || operands[0].stride == 1)) {
    if (out.data == operands[0].data) return n == 1 || out.stride == operands[0].stride;
    const bool packs = out.stride == 1;
    (packs ? loops().gather : loops().scatter)(to)(out.data, operands[0].data,
                                                   {1, n, 0, packs ? operands[0].stride : out.stride});
    return true;
  }
  std::array<const void*, kMaxArity> in{};
  Uniform uniform = 0;
  bool is_dense = out.stride == 1;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    in[i] = operands[i].data;
    uniform |= operands[i].stride == 0 ? 1U << i : 0;
    is_dense &= operands[i].stride == 0 || operands[i].stride == 1;
  }
  if (is_dense || n == 1) {
    uniform = n == 1 ? 0 : uniform;
    if (op == Op::Cast && uniform != 0) return false;
    const Loop loop = op == Op::Cast ? loops().cast(from, to) : loops().elementwise(op, from, uniform);
    return loop != nullptr && watching(op == Op::Cast ? cast_can_fault(from, to) : can_fault(op, from),
                                       fp_warning_mask, [&] { loop(out.data, in[0], in[1], in[2], n); });
  }
  if (from != to || (to != DType::F32 && to != DType::F64)) return false;
  const StridedLoop loop = to == DType::F32 ? find_strided<float>(op) : find_strided<double>(op);
  return loop != nullptr &&
         watching(true, fp_warning_mask, [&] { loop(out, operands.front(), operands.back(), n); });
}

bool contains(Line booleans, std::int64_t n, bool wanted) {
  const auto is_wanted = [&](std::byte each) { return (each != std::byte{0}) == wanted; };
  if (booleans.stride != 1) {
    for (std::int64_t i = 0; i < n; ++i) {
      if (is_wanted(booleans.data[i * booleans.stride])) return true;
    }
    return false;
  }
  return find(booleans.data, n, wanted) < n;
}

std::int64_t find(const std::byte* booleans, std::int64_t n, bool wanted) {
  constexpr std::int64_t kFew = 64;
  constexpr std::int64_t kLongestBlock = 16 << 10;
  const Fold fold = loops().fold(wanted ? Reduction::Max : Reduction::Min, DType::Bool, DType::Bool);
  const auto is_wanted = [&](std::byte each) { return (each != std::byte{0}) == wanted; };
  // The blocks grow until one has it, and then shrink around it.
  std::int64_t done = 0;
  for (std::int64_t block = 16 * kFew, longest = kLongestBlock; done < n && block > kFew;) {
    std::byte found{};
    fold(&found, booleans + done, 1, std::min(block, n - done), false);
    if (is_wanted(found)) longest = block / 4;
    if (!is_wanted(found)) done = std::min(done + block, n);
    block = std::min(2 * block, longest);
  }
  return std::find_if(booleans + done, booleans + n, is_wanted) - booleans;
}

}  // namespace omnum::cpu
