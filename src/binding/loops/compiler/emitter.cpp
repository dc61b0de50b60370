#include "binding/loops/compiler/emitter.h"

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/system.h"

namespace omnum::binding::loops {
namespace {

using Wide = __int128;

Wide compute(std::string_view opcode, Wide a, Wide b) {
  if (opcode == "mul") return a * b;
  return opcode == "add" ? a + b : a - b;
}

bool is_word(Wide number) { return number >= INT64_MIN && number <= INT64_MAX; }

}  // namespace

std::optional<Word> literal(const Reg& integer) {
  return is_literal(integer) && !integer.type.is_float ? std::optional(std::stoll(integer.name))
                                                       : std::nullopt;
}

std::optional<double> real_literal(const Reg& number) {
  if (!is_literal(number) || !number.type.is_float) return std::nullopt;
  return std::bit_cast<double>(std::stoull(number.name, nullptr, 16));
}

Emitter::Emitter(const cpu::jit::Target& for_target) : target(for_target) {
  builder.label("entry");
  builder.line("%stack = alloca [32 x i64], align 16");
  builder.line("%scratch = ptrtoint ptr %stack to i64");
  builder.new_section();
  builder.label("body");
}

Bounds Emitter::bounds(const Reg& integer) const {
  if (const std::optional<Word> number = literal(integer)) return {*number, *number, number};
  const auto found = bounds_.find(integer.name);
  return found != bounds_.end() ? found->second : Bounds{};
}

Reg Emitter::bounded(const Reg& integer, const Bounds& known) {
  if (integer.name[0] == '%') bounds_[integer.name] = known;
  return integer;
}

Reg Emitter::arithmetic(std::string_view opcode, const Reg& a, const Reg& b, bool is_checked) {
  const Word neutral = opcode == "mul" ? 1 : 0;
  if (literal(b) == neutral) return a;
  if (literal(a) == neutral && opcode != "sub") return b;
  const Bounds x = bounds(a);
  const Bounds y = bounds(b);
  const auto [low, high] = std::minmax({compute(opcode, x.least, y.least), compute(opcode, x.least, y.most),
                                        compute(opcode, x.most, y.least), compute(opcode, x.most, y.most)});
  if (low == high && is_word(low)) return word(static_cast<Word>(low));
  Bounds known;
  if (x.likely && y.likely) known.likely = static_cast<Word>(compute(opcode, *x.likely, *y.likely));
  const bool fits = is_word(low) && is_word(high);
  if (fits || is_checked) {
    known.least = static_cast<Word>(std::clamp<Wide>(low, INT64_MIN, INT64_MAX));
    known.most = static_cast<Word>(std::clamp<Wide>(high, INT64_MIN, INT64_MAX));
  }
  if (fits || !is_checked) return bounded(builder.binary(opcode, a, b), known);
  const std::string callee = "{i64, i1} " + format("@llvm.s{}.with.overflow.i64", opcode);
  builder.declare(callee + "(i64, i64)");
  const std::string pair =
      "{i64, i1} " + builder.value(kWord, "call {}({}, {}) strictfp", callee, a.typed(), b.typed()).name;
  // Hazard: Python's integers grow past 64 bits, and NumPy's warn.
  guard(negate(builder.value(kBit, "extractvalue {}, 1", pair)), "an integer that overflows");
  return bounded(builder.value(kWord, "extractvalue {}, 0", pair), known);
}

Reg Emitter::add(const Reg& a, const Reg& b) { return arithmetic("add", a, b, false); }
Reg Emitter::subtract(const Reg& a, const Reg& b) { return arithmetic("sub", a, b, false); }
Reg Emitter::multiply(const Reg& a, const Reg& b) { return arithmetic("mul", a, b, false); }
Reg Emitter::checked(std::string_view opcode, const Reg& a, const Reg& b) {
  return arithmetic(opcode, a, b, true);
}

Reg Emitter::least(const Reg& a, const Reg& b) {
  const Bounds x = bounds(a);
  const Bounds y = bounds(b);
  if (x.most <= y.least || y.most <= x.least) return x.most <= y.least ? a : b;
  return bounded(select(compare("slt", a, b), a, b),
                 {std::min(x.least, y.least), std::min(x.most, y.most), std::min(x.likely, y.likely)});
}

Reg Emitter::most(const Reg& a, const Reg& b) {
  const Bounds x = bounds(a);
  const Bounds y = bounds(b);
  if (x.most <= y.least || y.most <= x.least) return x.most <= y.least ? b : a;
  return bounded(select(compare("sgt", a, b), a, b),
                 {std::max(x.least, y.least), std::max(x.most, y.most),
                  x.likely && y.likely ? std::max(x.likely, y.likely) : std::nullopt});
}

Reg Emitter::compare(std::string_view predicate, const Reg& a, const Reg& b) {
  const Bounds x = bounds(a);
  const Bounds y = bounds(b);
  if (predicate[0] != 'u' || (x.least >= 0 && y.least >= 0)) {
    // Of less, equal and greater: those that can happen, and those for which it holds.
    const bool is_same = a.name == b.name && a.name[0] == '%';
    const std::array can{!is_same && x.least < y.most, x.least <= y.most && y.least <= x.most,
                         !is_same && x.most > y.least};
    const bool is_unequal = predicate == "ne";
    const std::array holds{is_unequal || predicate[1] == 'l',
                           predicate == "eq" || (!is_unequal && predicate.back() == 'e'),
                           is_unequal || predicate[1] == 'g'};
    std::array<bool, 2> outcomes{};
    for (std::size_t i = 0; i < can.size(); ++i) outcomes[holds[i] ? 1 : 0] |= can[i];
    if (outcomes[0] != outcomes[1]) return bit(outcomes[1]);
  }
  return builder.compare(format("icmp {}", predicate), a, b);
}

Reg Emitter::is_within(const Reg& a, Word low, Word high) {
  const Bounds known = bounds(a);
  if (known.least >= low || known.most <= high) return both(compare("sge", a, low), compare("sle", a, high));
  return compare("ule", subtract(a, word(low)), static_cast<Word>(Wide{high} - low));
}

Reg Emitter::select(const Reg& condition, const Reg& a, const Reg& b) {
  if (const std::optional<Word> truth = literal(condition)) return *truth != 0 ? a : b;
  if (a.name == b.name) return a;
  if (a.type.bits == 1 && literal(a) == 1 && literal(b) == 0) return condition;
  return builder.select(condition, a, b);
}

Reg Emitter::negate(const Reg& a) {
  return is_literal(a) ? bit(literal(a) == 0) : builder.binary("xor", a, bit(true));
}

Reg Emitter::widen(const Reg& a) {
  return is_literal(a) ? Reg{kWord, a.name} : bounded(builder.convert("zext", a, kWord), {0, 1});
}

Reg Emitter::pointer(const Reg& address, Word offset) {
  return builder.value(kWord, "inttoptr {} to ptr", add(address, offset).typed());
}

Reg Emitter::load(RegType type, const Reg& address, Word offset) {
  return builder.value(type, "load {}, ptr {}, align {}", type.text(), pointer(address, offset).name,
                       type.bits / 8);
}

void Emitter::store(const Reg& value, const Reg& address, Word offset) {
  builder.line("store {}, ptr {}, align {}", value.typed(), pointer(address, offset).name,
               value.type.bits / 8);
}

Reg Emitter::constant(const void* address) {
  const Word index = std::ranges::find(constants, address) - constants.begin();
  if (index == std::ssize(constants)) constants.push_back(address);
  return load(kWord, {kWord, "%constants"}, 8 * index);
}

Reg Emitter::call(std::optional<RegType> result, const void* function, const std::vector<Reg>& arguments) {
  std::vector<std::string> typed(arguments.size());
  std::ranges::transform(arguments, typed.begin(), &Reg::typed);
  const std::string text =
      format("call {}{} {}({}) nounwind strictfp", system::kCallingConvention,
             result ? result->text() : "void", pointer(constant(function), 0).name, emit::join(typed));
  if (result) return builder.value(*result, "{}", text);
  builder.line("{}", text);
  return {};
}

void Emitter::start(const std::string& name) { builder.label(block_ = name); }

void Emitter::branch_mostly(const Reg& condition, const std::string& usual, const std::string& rare) {
  builder.line("br {}, label %{}, label %{}, !prof !0", condition.typed(), usual, rare);
}

void Emitter::rarely(const Reg& condition, const std::function<void()>& work) {
  if (literal(condition) == 0) return;
  const std::string rare = new_block();
  const std::string done = new_block();
  branch_mostly(negate(condition), done, rare);
  start(rare);
  work();
  jump(done);
  start(done);
}

Reg Emitter::unless_rarely(const Reg& usual, const Reg& condition, const std::function<Reg()>& otherwise) {
  const std::string before = block_;
  std::string other;
  rarely(condition, [&] {
    const Reg result = otherwise();
    other = format("[{}, %{}]", result.name, block_);
  });
  if (other.empty()) return usual;
  return builder.value(usual.type, "phi {} [{}, %{}], {}", usual.type.text(), usual.name, before, other);
}

Reg Emitter::repeat(const Reg& first, const Reg& end, Word step,
                    const std::function<void(const Reg&)>& work) {
  const std::string head = new_block();
  const std::string before = block_;
  const Reg last = add(end, -step);
  jump(head);
  start(head);
  const Reg i =
      bounded(builder.value(kWord, "phi i64 [{0}, %{1}], [%{2}.next, %{2}.latch]", first.name, before, head),
              {0, Word{1} << 48});
  builder.branch(builder.compare("icmp sle", i, last), head + ".body", head + ".done");
  start(head + ".body");
  work(i);
  jump(head + ".latch");
  start(head + ".latch");
  builder.line("%{}.next = add nsw {}, {}", head, i.typed(), step);
  jump(head);
  start(head + ".done");
  return i;
}

std::string Emitter::exit_block(std::string_view why, Exit::Kind kind, std::string_view region) {
  const Exit exit{kind, std::string(why), file, line, std::string(region)};
  const auto found = std::find(exits.rbegin(), exits.rend(), exit);
  if (found != exits.rend()) return format("exit{}", exits.rend() - found - 1);
  exits.push_back(exit);
  return format("exit{}", exits.size() - 1);
}

void Emitter::guard(const Reg& condition, std::string_view why, Exit::Kind kind) {
  if (is_literal(condition)) return require(literal(condition) != 0, why);
  const std::string next = new_block();
  branch_mostly(condition, next, exit_block(why, kind, ""));
  start(next);
}

Reg Emitter::guard_nonzero(const Reg& result, std::string_view why) {
  guard(compare("ne", result, 0), why);
  return result;
}

void Emitter::leave(std::string_view why, Exit::Kind kind, std::string_view region) {
  jump(exit_block(why, kind, region));
}

void Emitter::Prologue::swap() {
  if (!is_outermost_) return;
  emitter_.is_in_prologue_ = !emitter_.is_in_prologue_;
  std::swap(emitter_.block_, emitter_.other_block_);
  emitter_.other_section_ = emitter_.builder.switch_to(emitter_.other_section_);
}

void Emitter::rewind(const Mark& to) {
  builder.rewind(to.text);
  block_ = to.block;
}

std::string Emitter::finish() {
  for (std::size_t i = 0; i < exits.size(); ++i) {
    start(format("exit{}", i));
    builder.line("ret i64 {}", kFirstExit + i);
  }
  {
    const Prologue prologue(*this);
    jump("body");
  }
  return builder.module(target, "i64 @loop(i64 %run, i64 %constants)") +
         "!0 = !{!\"branch_weights\", i32 100000, i32 1}\n";
}

}  // namespace omnum::binding::loops
