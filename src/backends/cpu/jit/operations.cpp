#include "backends/cpu/jit/operations.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "ir/error.h"

namespace omnum::cpu::jit {
namespace {

constexpr std::string_view kToNearest = "round.dynamic";
constexpr int kHalfLanes = 8;

// For signed integers, for unsigned ones and for floats.
struct Comparison {
  Op op;
  std::string_view if_signed, if_unsigned, if_real;
};
constexpr Comparison kComparisons[] = {
    {Op::Equal, "eq", "eq", "oeq"},     {Op::NotEqual, "ne", "ne", "une"},
    {Op::Less, "slt", "ult", "olt"},    {Op::LessEqual, "sle", "ule", "ole"},
    {Op::Greater, "sgt", "ugt", "ogt"}, {Op::GreaterEqual, "sge", "uge", "oge"},
};

const Comparison* comparison(Op op) {
  const Comparison* const found = std::ranges::find(kComparisons, op, &Comparison::op);
  return found != std::end(kComparisons) ? found : nullptr;
}

// The kinds of operands for which an operation is compiled.
unsigned compiled_kinds(Op op) {
  switch (op) {
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply:
    case Op::Square:
    case Op::Negative:
    case Op::Positive:
    case Op::Absolute:
    case Op::Conjugate:
    case Op::Equal:
    case Op::NotEqual: return kAll;
    case Op::Less:
    case Op::LessEqual:
    case Op::Greater:
    case Op::GreaterEqual:
    case Op::Maximum:
    case Op::Minimum: return kBool | kReal;
    case Op::Sign:
    case Op::Fmax:
    case Op::Fmin: return kReal;
    case Op::LogicalAnd:
    case Op::LogicalOr:
    case Op::LogicalXor:
    case Op::LogicalNot:
    case Op::BitwiseAnd:
    case Op::BitwiseOr:
    case Op::BitwiseXor:
    case Op::Invert:
    case Op::LeftShift:
    case Op::RightShift: return kBool | kInteger;
    case Op::Divide:
    case Op::Reciprocal:
    case Op::Sqrt:
    case Op::IsNan:
    case Op::IsInf:
    case Op::IsFinite:
    case Op::Signbit:
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Rint:
    case Op::Copysign: return kFloat;
    default: return 0;
  }
}

}  // namespace

bool can_compile(const Target& target, Op op, DType from, DType to) {
  // By way of 64 bits, a value that is out of range would raise no flag.
  if (op == Op::Cast && real_of(from) == DType::F64 && kind_of(to) == kInteger && size_of(to) < 8 &&
      !target.has_narrowing_truncation)
    return false;
  if (op == Op::Where) return true;
  // Only float32 is rounded to float16 by one instruction.
  if (op == Op::Cast) return to != DType::F16 || from == DType::F32 || from == to;
  return from != DType::F16 && (compiled_kinds(op) & kind_of(from)) != 0;
}

Elements Operations::from_bytes(const Value& bytes) {
  return {.re = bytes, .truth = b_.compare("icmp ne", bytes, integer(bytes.type, 0))};
}

Elements Operations::from_truth(const Value& truth) {
  return {.re = b_.convert("zext", truth, truth.type.integer(8)), .truth = truth};
}

Value Operations::rounded(std::string_view name, std::initializer_list<Value> operands) {
  return b_.constrained(name, operands.begin()->type, operands, {kToNearest});
}

// Where the quiet form would be done lane by lane, a NaN raises a flag, and costs its tile a second run.
Value Operations::compare_reals(std::string_view predicate, const Value& a, const Value& b) {
  if (!target_.has_quiet_compare) return b_.compare(format("fcmp {}", predicate), a, b);
  // With AVX-512, LLVM 14 aborts on the quiet form of a vector that it would have to take apart, so that is done here.
  const int lanes = a.type.lanes;
  if (lanes == 1) {
    const Value truth = compare_reals(predicate, b_.lane(a, 0), b_.lane(b, 0));
    return b_.from_lanes({&truth, 1});
  }
  if (target_.has_masks && lanes * a.type.bits > 8 * target_.vector_bytes) {
    const auto half = [&](int first) {
      const Value part = b_.slice(a, a, first, lanes / 2);
      return compare_reals(predicate, part, b_.slice(b, b, first, lanes / 2));
    };
    const Value low = half(0);
    return b_.slice(low, half(lanes / 2), 0, lanes);
  }
  return b_.constrained("fcmp", a.type.integer(1), {a, b}, {predicate});
}

Value Operations::is_inf(const Value& a) {
  return compare_reals("oeq", b_.intrinsic("fabs", {a}),
                       real(a.type, std::numeric_limits<double>::infinity()));
}

// By the same wider integer as the interpreter, so that values out of range come out alike.
Value Operations::truncate(const Value& a, DType to) {
  const Type type = Type::of(to, a.type.lanes);
  const auto to_signed = [&](const Value& x, int bits) {
    return b_.value(type.integer(bits), "freeze {}",
                    b_.constrained("fptosi", type.integer(bits), {x}, {}).typed());
  };
  if (to == DType::U64) {
    const Value top_bit = real(a.type, 0x1p63);
    const Value is_high = compare_reals("oge", a, top_bit);
    const Value low = to_signed(rounded("fsub", {a, b_.select(is_high, top_bit, real(a.type, 0))}), 64);
    return b_.binary("xor", low, b_.select(is_high, integer(type, INT64_MIN), integer(type, 0)));
  }
  const Value wide = to_signed(a, type.bits == 64 || to == DType::U32 ? 64 : 32);
  return wide.type.bits == type.bits ? wide : b_.convert("trunc", wide, type);
}

Value Operations::cast_real(DType from, DType to, const Value& a) {
  const Type type = Type::of(to, a.type.lanes);
  if (from == to) return a;
  // LLVM crashes on a rounding to float16 that takes more than one instruction.
  if (to == DType::F16 && type.lanes > kHalfLanes) {
    const int half = type.lanes / 2;
    const Value low = cast_real(from, to, b_.slice(a, a, 0, half));
    return b_.slice(low, cast_real(from, to, b_.slice(a, a, half, half)), 0, type.lanes);
  }
  if (from == DType::F16)
    return cast_real(DType::F32, to, b_.constrained("fpext", Type::of(DType::F32, type.lanes), {a}, {}));
  if (a.type.is_float && !type.is_float) return truncate(a, to);
  if (a.type.is_float) {
    return type.bits > a.type.bits ? b_.constrained("fpext", type, {a}, {})
                                   : b_.constrained("fptrunc", type, {a}, {kToNearest});
  }
  if (type.is_float) return b_.convert(is_signed(from) ? "sitofp" : "uitofp", a, type);
  if (type.bits == a.type.bits) return a;
  if (type.bits < a.type.bits) return b_.convert("trunc", a, type);
  return b_.convert(is_signed(from) ? "sext" : "zext", a, type);
}

Elements Operations::cast(DType from, DType to, const Elements& a) {
  if (from == to) return a;
  const Type type = Type::of(to, a.re.type.lanes);
  if (to == DType::Bool) {
    const auto is_nonzero = [&](const Value& x) {
      if (!x.type.is_float) return b_.compare("icmp ne", x, integer(x.type, 0));
      const Value wide = from == DType::F16 ? cast_real(from, DType::F32, x) : x;
      return compare_reals("une", wide, real(wide.type, 0));
    };
    const Value truth = is_nonzero(a.re);
    return from_truth(a.im ? b_.binary("or", truth, is_nonzero(a.im)) : truth);
  }
  Elements result;
  if (from != DType::Bool) {
    result.re = cast_real(real_of(from), real_of(to), a.re);
  } else {
    result.re =
        type.is_float ? b_.select(a.truth, real(type, 1), real(type, 0)) : b_.convert("zext", a.truth, type);
  }
  if (kind_of(to) == kComplex) result.im = a.im ? cast_real(real_of(from), real_of(to), a.im) : real(type, 0);
  return result;
}

Value Operations::on_booleans(Op op, const Value& a, const Value& b) {
  switch (op) {
    case Op::Add:
    case Op::Maximum:
    case Op::LogicalOr: return b_.binary("or", a, b);
    case Op::Multiply:
    case Op::Minimum:
    case Op::LogicalAnd: return b_.binary("and", a, b);
    case Op::LogicalXor: return b_.binary("xor", a, b);
    case Op::LogicalNot: return invert(a);
    default: return on_integers(op, false, a, b);
  }
}

Value Operations::on_integers(Op op, bool is_signed, const Value& a, const Value& b) {
  const Value zero = integer(a.type, 0);
  const auto test = [&](Op relation, const Value& x, const Value& y) {
    const Comparison& how = *comparison(relation);
    return b_.compare(format("icmp {}", is_signed ? how.if_signed : how.if_unsigned), x, y);
  };
  if (comparison(op) != nullptr) return test(op, a, b);
  switch (op) {
    case Op::Add: return b_.binary("add", a, b);
    case Op::Subtract: return b_.binary("sub", a, b);
    case Op::Multiply:
    case Op::Square: return b_.binary("mul", a, b);
    case Op::Negative: return b_.binary("sub", zero, a);
    case Op::Positive:
    case Op::Conjugate: return a;
    case Op::Absolute: {
      if (!is_signed) return a;
      const Value negated = b_.binary("sub", zero, a);
      return b_.select(test(Op::Less, a, zero), negated, a);
    }
    case Op::Sign: {
      const Value unless_positive = b_.convert("sext", test(Op::Less, a, zero), a.type);
      return b_.select(test(Op::Greater, a, zero), integer(a.type, 1), unless_positive);
    }
    case Op::Maximum:
    case Op::Fmax: return b_.select(test(Op::Greater, a, b), a, b);
    case Op::Minimum:
    case Op::Fmin: return b_.select(test(Op::Less, a, b), a, b);
    case Op::BitwiseAnd: return b_.binary("and", a, b);
    case Op::BitwiseOr: return b_.binary("or", a, b);
    case Op::BitwiseXor: return b_.binary("xor", a, b);
    case Op::Invert: return invert(a);
    case Op::LeftShift:
    case Op::RightShift: {
      const Value top_bit = integer(a.type, a.type.bits - 1);
      const Value is_within = b_.compare("icmp ule", b, top_bit);
      if (op == Op::RightShift && is_signed) return b_.binary("ashr", a, b_.select(is_within, b, top_bit));
      return b_.select(is_within, b_.binary(op == Op::LeftShift ? "shl" : "lshr", a, b), zero);
    }
    default: throw InternalError("the JIT lacks an operation on integers");
  }
}

Value Operations::on_reals(Op op, const Value& a, const Value& b) {
  const Value zero = real(a.type, 0);
  const Value one = real(a.type, 1);
  const auto first_if = [&](std::string_view predicate, const Value& or_nan) {
    const Value wins = compare_reals(predicate, a, b);
    return b_.select(b_.binary("or", wins, is_nan(or_nan)), a, b);
  };
  if (const Comparison* const how = comparison(op)) return compare_reals(how->if_real, a, b);
  switch (op) {
    case Op::Add: return rounded("fadd", {a, b});
    case Op::Subtract: return rounded("fsub", {a, b});
    case Op::Multiply:
    case Op::Square: return rounded("fmul", {a, b});
    case Op::Divide: return rounded("fdiv", {a, b});
    case Op::Reciprocal: return rounded("fdiv", {one, a});
    case Op::Sqrt: return rounded("sqrt", {a});
    case Op::Negative: return negate(a);
    case Op::Positive:
    case Op::Conjugate: return a;
    case Op::Absolute: return b_.intrinsic("fabs", {a});
    case Op::Copysign: return b_.intrinsic("copysign", {a, b});
    case Op::Sign: {
      const Value signed_one = b_.select(compare_reals("ogt", a, zero), one, real(a.type, -1));
      const Value unless_nan = b_.select(compare_reals("oeq", a, zero), zero, signed_one);
      return b_.select(is_nan(a), a, unless_nan);
    }
    case Op::Maximum: return first_if("oge", a);
    case Op::Minimum: return first_if("ole", a);
    case Op::Fmax: return first_if("oge", b);
    case Op::Fmin: return first_if("ole", b);
    case Op::IsNan: return is_nan(a);
    case Op::IsInf: return is_inf(a);
    case Op::IsFinite:
      return compare_reals("olt", b_.intrinsic("fabs", {a}),
                           real(a.type, std::numeric_limits<double>::infinity()));
    case Op::Signbit:
      return b_.compare("icmp slt", b_.convert("bitcast", a, a.type.integer()), integer(a.type.integer(), 0));
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Rint: return b_.intrinsic(info(op).name, {a});
    default: throw InternalError("the JIT lacks an operation on floats");
  }
}

Elements Operations::on_complex(Op op, const Elements& a, const Elements& b) {
  switch (op) {
    case Op::Multiply:
    case Op::Square:
      return {rounded("fma", {a.re, b.re, negate(rounded("fmul", {a.im, b.im}))}),
              rounded("fma", {a.re, b.im, rounded("fmul", {a.im, b.re})})};
    case Op::Conjugate: return {a.re, negate(a.im)};
    case Op::Equal:
    case Op::NotEqual: {
      const Value re = on_reals(op, a.re, b.re);
      return {b_.binary(op == Op::Equal ? "and" : "or", re, on_reals(op, a.im, b.im))};
    }
    case Op::Absolute: {
      const Value one = real(a.re.type, 1);
      const Value re = b_.intrinsic("fabs", {a.re});
      const Value im = b_.intrinsic("fabs", {a.im});
      const Value larger = on_reals(Op::Maximum, re, im);
      const Value divisor = b_.select(compare_reals("oeq", larger, real(re.type, 0)), one, larger);
      const Value ratio = rounded("fdiv", {on_reals(Op::Minimum, re, im), divisor});
      const Value root = rounded("sqrt", {rounded("fadd", {one, rounded("fmul", {ratio, ratio})})});
      const Value length = rounded("fmul", {larger, root});
      const Value re_is_inf = is_inf(re);
      return {b_.select(b_.binary("or", re_is_inf, is_inf(im)),
                        real(re.type, std::numeric_limits<double>::infinity()), length)};
    }
    default: return {on_reals(op, a.re, b.re), on_reals(op, a.im, b.im)};
  }
}

Elements Operations::apply(Op op, DType from, DType to, std::span<const Elements> operands) {
  const Elements& a = operands.front();
  const Elements& b = operands.back();
  if (op == Op::Cast) return cast(from, to, a);
  if (op == Op::Where) {
    const auto choose = [&](Value Elements::* part) {
      return b.*part ? b_.select(a.truth, operands[1].*part, b.*part) : Value{};
    };
    return {choose(&Elements::re), choose(&Elements::im), choose(&Elements::truth)};
  }
  Elements result;
  switch (kind_of(from)) {
    case kBool: result.re = on_booleans(op, a.truth, b.truth); break;
    case kInteger: result.re = on_integers(op, is_signed(from), a.re, b.re); break;
    case kFloat: result.re = on_reals(op, a.re, b.re); break;
    default: result = on_complex(op, a, b);
  }
  return to == DType::Bool ? from_truth(result.re) : result;
}

Elements Operations::reduce(Reduction reduction, DType dtype, std::span<const Elements> row) {
  constexpr std::size_t kLanes = 8;  // of sum_tree.h
  const auto join = [&](const Elements& a, const Elements& b) {
    return apply(combining_op(reduction), dtype, dtype, {{a, b}});
  };
  const bool is_pairwise = is_float_sum(reduction, dtype) && row.size() >= kLanes;
  std::vector level(row.begin(), row.begin() + (is_pairwise ? kLanes : 1));
  for (std::size_t count = level.size() / 2; count > 0; count /= 2) {
    for (std::size_t i = 0; i < count; ++i) level[i] = join(level[2 * i], level[2 * i + 1]);
  }
  Elements result = level[0];
  for (const Elements& next : row.subspan(level.size())) result = join(result, next);
  // A sum starts from +0, so it is never -0.
  return is_float_sum(reduction, dtype) ? join(result, {real(result.re.type, 0)}) : result;
}

// All by its bits, which raises no flag. The bounds are those of loops/scalar_operand.cpp.
Operations::Divisor Operations::prepare_divisor(const Value& divisor) {
  const Type type = divisor.type.integer();
  const int mantissa = type.bits == 64 ? 52 : 23;
  const std::int64_t one = (type.bits == 64 ? std::int64_t{1023} : 127) * (std::int64_t{1} << mantissa);
  const std::int64_t range = std::int64_t{64} * (std::int64_t{1} << mantissa);
  const Value bits = b_.convert("bitcast", divisor, type);
  const Value size = b_.lane(b_.convert("bitcast", b_.intrinsic("fabs", {divisor}), type), 0);
  const Value fraction = b_.binary("and", size, integer(size.type, (std::int64_t{1} << mantissa) - 1));
  const Value is_whole = b_.compare("icmp eq", fraction, integer(size.type, 0));
  const Value is_moderate = b_.compare("icmp ule", b_.binary("sub", size, integer(size.type, one - range)),
                                       integer(size.type, 2 * range));
  return {divisor, b_.binary("and", is_whole, is_moderate),
          b_.convert("bitcast", b_.binary("sub", integer(type, 2 * one), bits), divisor.type)};
}

Value Operations::divide(const Value& dividend, const Divisor& divisor) {
  const std::string name = b_.fresh_name();
  b_.branch(divisor.is_power_of_two, name + ".multiply", name + ".divide");
  const auto arm = [&](std::string_view label, std::string_view opcode, const Value& operand) {
    b_.label(format("{}.{}", name, label));
    const Value result = rounded(opcode, {dividend, operand});
    b_.line("br label %{}.done", name);
    return format("[{}, %{}.{}]", result.name, name, label);
  };
  const std::string product = arm("multiply", "fmul", divisor.reciprocal);
  const std::string quotient = arm("divide", "fdiv", divisor.value);
  b_.label(name + ".done");
  return b_.value(dividend.type, "phi {} {}, {}", dividend.type.text(), product, quotient);
}

}  // namespace omnum::cpu::jit
