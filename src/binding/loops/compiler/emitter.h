// The LLVM function of one loop: integer arithmetic that folds, memory, calls of helpers, and exits.
#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

#include "backends/cpu/jit/operations.h"
#include "binding/loops/runtime/items.h"

namespace omnum::binding::loops {

using cpu::jit::Elements;
using emit::format;
// A register of LLVM's, or a literal. An address is a word like any other.
using Reg = cpu::jit::Value;
using RegType = cpu::jit::Type;
inline constexpr RegType kWord{false, 64}, kBit{false, 1}, kDouble{true, 64};

inline Reg word(Word number) { return cpu::jit::integer(kWord, number); }
inline Reg bit(bool truth) { return cpu::jit::integer(kBit, truth ? 1 : 0); }
inline Reg real(double number) { return cpu::jit::real(kDouble, number); }
inline Reg undefined(RegType type) { return {type, "undef"}; }
inline bool is_literal(const Reg& reg) { return reg.name[0] != '%' && reg.name[0] != 'u'; }
std::optional<Word> literal(const Reg& integer);
std::optional<double> real_literal(const Reg& number);

// What is being compiled can't be. Its statement becomes an exit. The text completes "It stopped at ...".
struct Stop : std::runtime_error {
  using std::runtime_error::runtime_error;
};
inline void require(bool condition, std::string_view otherwise) {
  if (!condition) throw Stop(std::string(otherwise));
}

// A way out of a chunk, after which its last iteration is undone.
struct Exit {
  enum Kind : std::uint8_t {
    Doubt,  // The interpreter is to run this iteration.
    TooLong,  // An iteration has more work than is worth risking, and so its inner loops are compiled by themselves.
    OtherInput,  // A variable or an attribute is not of the type that this version is for.
    OtherItem,   // The same for what is read within the loop.
  };
  Kind kind = Doubt;
  std::string why, file;
  int line = 0;
  std::string region;  // of an OtherItem: see value.h
  bool operator==(const Exit&) const = default;
};

// What is known of an integer. Its `likely` value, the one that it has while it is compiled, steers only guesses.
struct Bounds {
  Word least = INT64_MIN, most = INT64_MAX;
  std::optional<Word> likely;
};

class Emitter {
 public:
  explicit Emitter(const cpu::jit::Target& for_target);

  Reg add(const Reg& a, const Reg& b);
  Reg add(const Reg& a, Word b) { return add(a, word(b)); }
  Reg subtract(const Reg& a, const Reg& b);
  Reg multiply(const Reg& a, const Reg& b);
  Reg multiply(const Reg& a, Word b) { return multiply(a, word(b)); }
  // The same three by their opcodes, with an exit at an overflow.
  Reg checked(std::string_view opcode, const Reg& a, const Reg& b);
  Reg least(const Reg& a, const Reg& b);
  Reg most(const Reg& a, const Reg& b);
  Reg magnitude(const Reg& a) { return most(a, subtract(word(0), a)); }
  // By one of LLVM's predicates.
  Reg compare(std::string_view predicate, const Reg& a, const Reg& b);
  Reg compare(std::string_view predicate, const Reg& a, Word b) { return compare(predicate, a, word(b)); }
  Reg is_within(const Reg& a, Word low, Word high);
  Reg select(const Reg& condition, const Reg& a, const Reg& b);
  Reg both(const Reg& a, const Reg& b) { return select(a, b, bit(false)); }
  Reg either(const Reg& a, const Reg& b) { return select(a, bit(true), b); }
  Reg negate(const Reg& a);
  Reg widen(const Reg& a);

  Bounds bounds(const Reg& integer) const;
  Reg bounded(const Reg& integer, const Bounds& known);
  // Under a new name, for bounds that hold only from here on.
  Reg copy(const Reg& integer) {
    return is_literal(integer) ? integer : builder.binary("add", integer, word(0));
  }

  Reg load(RegType type, const Reg& address, Word offset = 0);
  void store(const Reg& value, const Reg& address, Word offset = 0);
  // An address of this process. It comes from a table, so that the code can be cached.
  Reg constant(const void* address);
  static Reg run() { return {kWord, "%run"}; }
  // Some words on the stack, for a helper's operands.
  static Reg scratch() { return {kWord, "%scratch"}; }

  Reg call(std::optional<RegType> result, const void* function, const std::vector<Reg>& arguments);
  // Its parameters and its result are words, pointers or floats.
  template <class Result, class... Parameters, class... Regs> Reg call(
      Result (*function)(Parameters...) noexcept, const Regs&... arguments) {
    static_assert(sizeof...(Parameters) == sizeof...(Regs));
    std::optional<RegType> result;
    if constexpr (!std::is_void_v<Result>) result = {std::is_floating_point_v<Result>, 8 * sizeof(Result)};
    return call(result, reinterpret_cast<const void*>(function), {arguments...});
  }

  std::string new_block() { return builder.fresh_name(); }
  const std::string& block() const { return block_; }
  void start(const std::string& name);
  void jump(const std::string& target) { builder.line("br label %{}", target); }
  // The second way is the rare one.
  void branch_mostly(const Reg& condition, const std::string& usual, const std::string& rare);
  void rarely(const Reg& condition, const std::function<void()>& work);
  // `usual`, unless the condition holds.
  Reg unless_rarely(const Reg& usual, const Reg& condition, const std::function<Reg()>& otherwise);
  // For i = first, first + step... while i + step <= end. It gives the next i.
  Reg repeat(const Reg& first, const Reg& end, Word step, const std::function<void(const Reg&)>& work);

  // Exits unless the condition holds. Throws Stop if it never does.
  void guard(const Reg& condition, std::string_view why, Exit::Kind kind = Exit::Doubt);
  // The same for a helper's result, which it passes on.
  Reg guard_nonzero(const Reg& result, std::string_view why);
  void leave(std::string_view why, Exit::Kind kind = Exit::Doubt, std::string_view region = "");

  // While it lives, code goes before the loop.
  class Prologue {
   public:
    explicit Prologue(Emitter& emitter) : emitter_(emitter), is_outermost_(!emitter.is_in_prologue_) {
      swap();
    }
    Prologue(const Prologue&) = delete;
    Prologue& operator=(const Prologue&) = delete;
    ~Prologue() { swap(); }

   private:
    void swap();

    Emitter& emitter_;
    bool is_outermost_;
  };

  bool is_in_prologue() const { return is_in_prologue_; }

  struct Mark {
    cpu::jit::Builder::Mark text;
    std::string block;
  };
  Mark mark() const { return {builder.mark(), block_}; }
  // Drops what was written since, but for the prologue.
  void rewind(const Mark& to);

  std::string finish();

  const cpu::jit::Target& target;
  cpu::jit::Builder builder;
  cpu::jit::Operations operations{builder, target};
  std::vector<const void*> constants;
  std::vector<Exit> exits;
  // Of the statement that is being compiled.
  std::string file;
  int line = 0;

 private:
  std::string exit_block(std::string_view why, Exit::Kind kind, std::string_view region);
  Reg pointer(const Reg& address, Word offset);
  Reg arithmetic(std::string_view opcode, const Reg& a, const Reg& b, bool is_checked);

  std::string block_ = "body", other_block_ = "entry";
  cpu::jit::Builder::Section other_section_ = 0;
  bool is_in_prologue_ = false;
  std::unordered_map<std::string, Bounds> bounds_;
};

}  // namespace omnum::binding::loops
