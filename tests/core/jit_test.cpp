// Generated code against the interpreter's loops, and beside pages that may not be touched.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "backends/cpu/jit/emit.h"
#include "backends/cpu/jit/generator.h"
#include "backends/cpu/jit/operations.h"
#include "backends/cpu/loops.h"
#include "runtime/faults.h"
#include "runtime/settings.h"
#include "runtime/system.h"

namespace omnum::cpu::jit {
namespace {

using Bytes = std::vector<std::byte>;

constexpr DType kEachDType[] = {DType::Bool, DType::I8,  DType::U8,  DType::I16, DType::U16,
                                DType::I32,  DType::U32, DType::I64, DType::U64, DType::F16,
                                DType::F32,  DType::F64, DType::C64, DType::C128};

Bytes cast(const Bytes& values, DType from, DType to) {
  const std::int64_t count = std::ssize(values) / size_of(from);
  Bytes result(count * size_of(to));
  loops().cast(from, to)(result.data(), values.data(), nullptr, nullptr, count);
  return result;
}

template <class T> Bytes bytes_of(const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

Bytes edges(DType dtype) {
  if (dtype == DType::Bool) return bytes_of<std::uint8_t>({0, 1, 2, 255});
  if (!is_inexact(dtype)) {
    const std::int64_t bits = 8 * size_of(dtype);
    const auto top = static_cast<std::int64_t>(std::uint64_t{1} << (bits - 1));
    return cast(
        bytes_of<std::int64_t>({0, 1, -1, 2, -3, 7, bits - 1, bits, 100, top, ~top, 0x1234567890ABCDEF}),
        DType::I64, dtype);
  }
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<double> values{0.0, -0.0, 1, -2.5, 0.1, 3e38, 1e308, kInfinity, -kInfinity, std::nan("")};
  if (kind_of(dtype) == kFloat) {
    values.insert(values.end(),
                  {0.5, -0.5, 1.5, -1, 300, 65520, 1e-40, 5e-324, 0x1p31, -0x1p31, 0x1p32, 0x1p63, 0x1p64});
    return cast(bytes_of(values), DType::F64, dtype);
  }
  std::vector<double> parts;
  for (std::size_t i = 0; i < 3 * values.size(); ++i)
    parts.insert(parts.end(), {values[i / 3], values[(i * 7 + i / 10) % values.size()]});
  return cast(bytes_of(parts), DType::C128, dtype);
}

// Which NaN an operation gives is the processor's choice, and depends on the order of its operands.
Bytes with_one_nan(Bytes values, DType dtype) {
  if (!is_inexact(dtype)) return values;
  const std::int64_t size = size_of(real_of(dtype));
  const Bytes wide = cast(values, real_of(dtype), DType::F64);
  for (std::int64_t i = 0; i < std::ssize(values) / size; ++i) {
    double value = 0;
    std::memcpy(&value, &wide[i * sizeof value], sizeof value);
    if (std::isnan(value)) std::fill_n(&values[i * size], size, std::byte{0xFF});
  }
  return values;
}

// Bytes that begin or end at a page that can't be touched.
class Guarded {
 public:
  Guarded(std::int64_t bytes, bool ends_at_guard)
      : page_(sysconf(_SC_PAGESIZE)),
        room_(divide_up(bytes, page_) * page_),
        pages_(static_cast<std::byte*>(
            mmap(nullptr, room_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
        bytes_(pages_ + page_ + (ends_at_guard ? room_ - bytes : 0), bytes) {
    mprotect(pages_ + page_, room_, PROT_READ | PROT_WRITE);
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded() { munmap(pages_, room_ + 2 * page_); }

  std::span<std::byte> bytes() const { return bytes_; }
  Bytes whole_pages() const { return {pages_ + page_, pages_ + page_ + room_}; }

 private:
  std::int64_t page_, room_;
  std::byte* pages_;
  std::span<std::byte> bytes_;
};

class Jit : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    settings().generator = {OMNUM_TEST_PYTHON, OMNUM_TEST_GENERATOR, ""};
    select_loops(GetParam() == "avx512-on-avx2" ? "avx2" : GetParam());
  }
  void TearDown() override {
    settings().generator.clear();
    select_loops(before_);
  }

  Entry compile(TileFunction function) {
    function.target = target_named(GetParam());
    const std::string code = generator_.compile(emit_ir(function));
    // Where the real one can't run, it must at least compile, with no call to a library.
    if (GetParam() == "avx512-on-avx2") {
      function.target = target_named("avx512");
      generator_.compile(emit_ir(function));
    }
    return reinterpret_cast<Entry>(code_.emplace(code).address());
  }

  // Each edge meets each, in one long row. Then each pair is tried alone for its flags, in a tail and in whole vectors.
  void check(Op op, DType from, DType to, Loop loop) {
    SCOPED_TRACE(testing::Message() << info(op).name << " from " << name_of(from) << " to " << name_of(to));
    const std::uint16_t arity = info(op).arity;
    const std::int64_t kinds = std::ssize(edges(from)) / size_of(from);
    const std::int64_t count = arity == 1 ? kinds : kinds * kinds;
    TileFunction function{.outputs = {{arity, arity}}};
    std::array<Bytes, kMaxArity> operands;
    for (std::uint16_t i = 0; i < arity; ++i) {
      const DType dtype = operand_dtype(op, from, i);
      const Bytes values = edges(dtype);
      for (std::int64_t k = 0; k < count; ++k) {
        const std::int64_t first = (i == 1 ? k / kinds : k) * size_of(dtype) % std::ssize(values);
        operands[i].insert(operands[i].end(), values.begin() + first,
                           values.begin() + first + size_of(dtype));
      }
      function.ports.push_back({dtype, 0, 1});
      function.code.push_back({.code = Code::Load, .dtype = dtype, .slot = i});
    }
    function.ports.push_back({to, 0, 1});
    function.code.push_back({.code = Code::Apply, .dtype = to, .op = op, .operands = {0, 1, 2}});
    const Entry entry = compile(function);
    const bool can_warn = op == Op::Cast ? cast_can_fault(from, to) : can_fault(op, from);

    const auto compare = [&](std::array<Bytes, kMaxArity>& in, std::int64_t n) {
      Bytes want(n * size_of(to));
      Bytes got = want;
      std::array<Argument, kMaxArity + 1> ports{};
      for (std::size_t i = 0; i <= arity; ++i) ports[i].address = i < arity ? in[i].data() : got.data();
      set_raised_faults(0);
      loop(want.data(), in[0].data(), in[1].data(), in[2].data(), n);
      const unsigned wanted_flags = take_raised_faults();
      entry(ports.data(), 1, n, false);
      const unsigned missed_flags = wanted_flags & ~take_raised_faults();
      ASSERT_EQ(can_warn ? missed_flags : 0, 0U) << testing::PrintToString(in);
      const Bytes ours = with_one_nan(got, to);
      const Bytes theirs = with_one_nan(want, to);
      const std::int64_t same = std::ranges::mismatch(ours, theirs).in1 - ours.begin();
      ASSERT_EQ(same / size_of(to), n) << "is the first element that differs";
    };
    for (std::int64_t k = 0; can_warn && k < count && !HasFailure(); ++k) {
      for (const std::int64_t n : {1, 16}) {
        std::array<Bytes, kMaxArity> one;
        for (std::int64_t i = 0; i < arity * n; ++i) {
          const auto first = operands[i / n].begin() + k * size_of(from);
          one[i / n].insert(one[i / n].end(), first, first + size_of(from));
        }
        compare(one, n);
      }
    }
    compare(operands, count);
    for (Bytes& each : operands) {
      const Bytes once = each;
      for (int i = 0; i < 20; ++i) each.insert(each.end(), once.begin(), once.end());
    }
    compare(operands, 21 * count);
  }

  // out = -in, on elements `step` apart. Nothing but those may change.
  void check_ends(DType dtype, std::int64_t step, int short_row, bool is_in_place) {
    SCOPED_TRACE(testing::Message() << name_of(dtype) << ", step " << step << ", short row " << short_row);
    const std::int64_t size = size_of(dtype);
    const auto known = [&](std::int64_t stride) {
      return std::abs(step) <= kMostShuffledStride ? stride : kAnyStride;
    };
    const Port port{dtype, short_row != 0 ? known(step * short_row) : kAnyStride, known(step)};
    const Entry entry = compile({.short_row = short_row,
                                 .is_in_place = is_in_place,
                                 .ports = {port, port},
                                 .code = {{.code = Code::Load, .dtype = dtype},
                                          {.code = Code::Apply, .dtype = dtype, .op = Op::Negative}},
                                 .outputs = {{1, 1, std::nullopt, !is_in_place}}});
    for (const std::int64_t length : {1, 2, 3, 5, 7, 8, 9, 15, 17, 31, 33, 63, 64, 65, 127, 400, 401}) {
      for (const bool ends_at_guard : {false, true}) {
        const std::int64_t rows = short_row != 0 ? length : 2;
        const std::int64_t cols = short_row != 0 ? short_row : length;
        const std::int64_t reach = (rows * cols - 1) * std::abs(step) * size;
        const Guarded in(reach + size, ends_at_guard);
        const Guarded out(reach + size, ends_at_guard);
        const Guarded want(reach + size, ends_at_guard);
        for (std::int64_t i = 0; i < reach + size; ++i)
          in.bytes()[i] = out.bytes()[i] = want.bytes()[i] = static_cast<std::byte>(i % 61 + 1);
        for (std::int64_t at = 0; at <= reach; at += std::abs(step) * size)
          loops().elementwise(Op::Negative, dtype, 0)(&want.bytes()[at], &in.bytes()[at], nullptr, nullptr,
                                                      1);
        const auto argument = [&](const Guarded& array) {
          return Argument{&array.bytes()[step < 0 ? reach : 0], cols * step * size, step * size};
        };
        entry(std::array{argument(is_in_place ? out : in), argument(out)}.data(), rows, cols, true);
        ASSERT_TRUE(out.whole_pages() == want.whole_pages()) << length;
      }
    }
  }

 private:
  std::string before_ = loops().name;
  Generator generator_{true};
  std::optional<system::ExecutableCode> code_;
};

TEST_P(Jit, EachOperationHasTheInterpretersBitsAndFlags) {
  for (std::size_t number = 0; number < kOpCount; ++number) {
    const auto op = static_cast<Op>(number);
    for (const DType dtype : kEachDType) {
      const DType result = result_dtype(op, dtype);
      const Loop loop = op != Op::Cast ? loops().elementwise(op, dtype, 0) : nullptr;
      if (loop != nullptr && can_compile(*target_named(GetParam()), op, dtype, result))
        check(op, dtype, result, loop);
    }
  }
}

TEST_P(Jit, EachCastHasTheInterpretersBitsAndFlags) {
  for (const DType from : kEachDType) {
    for (const DType to : kEachDType) {
      if (from != to && can_compile(*target_named(GetParam()), Op::Cast, from, to))
        check(Op::Cast, from, to, loops().cast(from, to));
    }
  }
}

TEST_P(Jit, NoTailPassesTheEndOfAnArray) {
  for (const DType dtype : {DType::I8, DType::F32, DType::F64, DType::C64}) {
    for (const std::int64_t step : {1, -1, 2, -3, 7}) {
      for (const int short_row : {0, 3}) check_ends(dtype, step, short_row, false);
    }
    for (const int short_row : {0, 2, 9}) check_ends(dtype, 1, short_row, true);
  }
}

std::vector<std::string> runnable_targets() {
  std::vector<std::string> names;
  for (const Loops* set : supported_loops()) {
    if (target_named(set->name) != nullptr) names.emplace_back(set->name);
  }
  if (!names.empty() && names.back() == "avx2") names.emplace_back("avx512-on-avx2");
  return names;
}

INSTANTIATE_TEST_SUITE_P(EachTarget, Jit, testing::ValuesIn(runnable_targets()));

}  // namespace
}  // namespace omnum::cpu::jit
