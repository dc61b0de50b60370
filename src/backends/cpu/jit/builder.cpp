#include "backends/cpu/jit/builder.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/system.h"

namespace omnum::cpu::jit {
namespace {

Value repeated(Type type, const std::string& element) {
  if (type.lanes == 0) return {type, element};
  const std::vector lanes(type.lanes, format("{} {}", type.scalar().text(), element));
  return {type, format("<{}>", emit::join(lanes))};
}

}  // namespace

Type Type::of(DType dtype, int lanes) {
  return {is_inexact(dtype), static_cast<int>(8 * size_of(real_of(dtype))), lanes};
}

std::string Type::text() const {
  if (lanes != 0) return format("<{} x {}>", lanes, scalar().text());
  if (!is_float) return format("i{}", bits);
  if (bits == 16) return "half";
  return bits == 32 ? "float" : "double";
}

std::string Type::suffix() const {
  return format("{}{}{}", lanes != 0 ? format("v{}", lanes) : "", is_float ? "f" : "i", bits);
}

Value integer(Type type, std::int64_t number) { return repeated(type, std::to_string(number)); }

// LLVM spells a float of any width by the bits of the equal double.
Value real(Type type, double number) {
  auto bits = std::bit_cast<std::uint64_t>(number);
  std::string hex(16, '0');
  for (char& digit : hex) digit = "0123456789ABCDEF"[(bits = std::rotl(bits, 4)) & 15U];
  return repeated(type, format("0x{}", hex));
}

Value integers(int bits, std::span<const std::int64_t> lanes) {
  std::vector<std::string> each;
  for (const std::int64_t lane : lanes) each.push_back(format("i{} {}", bits, lane));
  return {{false, bits, static_cast<int>(lanes.size())}, format("<{}>", emit::join(each))};
}

Builder::Section Builder::new_section() {
  sections_.emplace_back();
  return current_ = sections_.size() - 1;
}

Value Builder::binary(std::string_view opcode, const Value& a, const Value& b) {
  return value(a.type, "{} {}, {}", opcode, a.typed(), b.name);
}

Value Builder::compare(std::string_view opcode, const Value& a, const Value& b) {
  return value(a.type.integer(1), "{} {}, {}", opcode, a.typed(), b.name);
}

Value Builder::convert(std::string_view opcode, const Value& a, Type to) {
  return value(to, "{} {} to {}", opcode, a.typed(), to.text());
}

Value Builder::select(const Value& condition, const Value& a, const Value& b) {
  return value(a.type, "select {}, {}, {}", condition.typed(), a.typed(), b.typed());
}

Value Builder::splat(const Value& scalar, int lanes) {
  const Type type{scalar.type.is_float, scalar.type.bits, lanes};
  const Value first = value(type, "insertelement {} undef, {}, i32 0", type.text(), scalar.typed());
  return value(type, "shufflevector {}, {} undef, <{} x i32> zeroinitializer", first.typed(), type.text(),
               lanes);
}

Value Builder::lane(const Value& vector, int index) {
  return value(vector.type.scalar(), "extractelement {}, i32 {}", vector.typed(), index);
}

Value Builder::from_lanes(std::span<const Value> scalars) {
  Value vector{{scalars[0].type.is_float, scalars[0].type.bits, static_cast<int>(scalars.size())}, "undef"};
  for (int index = 0; const Value& scalar : scalars)
    vector = value(vector.type, "insertelement {}, {}, i32 {}", vector.typed(), scalar.typed(), index++);
  return vector;
}

Value Builder::slice(const Value& a, const Value& b, int first, int lanes) {
  std::vector<std::int64_t> mask(lanes);
  std::iota(mask.begin(), mask.end(), first);
  return value({a.type.is_float, a.type.bits, lanes}, "shufflevector {}, {}, {}", a.typed(), b.typed(),
               integers(32, mask).typed());
}

// One shuffle for each source merges its lanes into the result so far. LLVM joins the first two.
Value Builder::permute(std::span<const Value> sources, std::span<const Pick> picks) {
  const int lanes = static_cast<int>(picks.size());
  Value result{sources[picks[0].source].type, "undef"};
  for (int source = 0; source < std::ssize(sources); ++source) {
    if (std::ranges::count(picks, source, &Pick::source) == 0) continue;
    std::vector<std::int64_t> mask(lanes);
    for (int lane = 0; lane < lanes; ++lane)
      mask[lane] = picks[lane].source == source ? lanes + picks[lane].lane : lane;
    result = value(result.type, "shufflevector {}, {}, {}", result.typed(), sources[source].typed(),
                   integers(32, mask).typed());
  }
  return result;
}

void Builder::branch(const Value& condition, std::string_view yes, std::string_view no) {
  line("br {}, label %{}, label %{}", condition.typed(), yes, no);
}

Value Builder::intrinsic(std::string_view name, std::initializer_list<Value> operands) {
  const Type type = operands.begin()->type;
  std::vector<std::string> types;
  std::vector<std::string> typed;
  for (const Value& operand : operands) {
    types.push_back(operand.type.text());
    typed.push_back(operand.typed());
  }
  const std::string callee = format("{} @llvm.{}.{}", type.text(), name, type.suffix());
  declare(format("{}({})", callee, emit::join(types)));
  return value(type, "call {}({}) strictfp", callee, emit::join(typed));
}

Value Builder::constrained(std::string_view name, Type result, std::initializer_list<Value> operands,
                           std::initializer_list<std::string_view> trailer) {
  const Type first = operands.begin()->type;
  std::string callee = format("{} @llvm.experimental.constrained.{}", result.text(), name);
  if (name != "fcmp" && result.suffix() != first.suffix()) callee += format(".{}", result.suffix());
  callee += format(".{}", first.suffix());
  std::vector<std::string> types;
  std::vector<std::string> typed;
  for (const Value& operand : operands) {
    types.push_back(operand.type.text());
    typed.push_back(operand.typed());
  }
  for (const std::string_view mode : trailer) {
    types.emplace_back("metadata");
    typed.push_back(format("metadata !\"{}\"", mode));
  }
  declare(format("{}({}, metadata)", callee, emit::join(types)));
  return value(result, "call {}({}, metadata !\"fpexcept.strict\") strictfp", callee, emit::join(typed));
}

// A large frame must touch its pages in order, since Windows grows a stack one page at a time.
std::string Builder::module(const Target& target, std::string_view signature) const {
  std::string text = format(
      "target triple = \"{}\"\n\n"
      "define {6}{} nounwind strictfp \"probe-stack\"=\"inline-asm\" \"target-features\"=\"{}\" "
      "\"tune-cpu\"=\"{}\" "
      "\"min-legal-vector-width\"=\"{4}\" \"prefer-vector-width\"=\"{4}\" {\n{5}}\n\n",
      target.triple, signature, target.features, target.tuning, 8 * target.vector_bytes,
      emit::join(sections_, ""), system::kCallingConvention);
  for (const std::string& each : declarations_) text += format("declare {}\n", each);
  return text;
}

}  // namespace omnum::cpu::jit
