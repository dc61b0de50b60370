// Writing LLVM's IR as text.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/cpu/jit/target.h"
#include "backends/emit/text.h"
#include "ir/dtype.h"

namespace omnum::cpu::jit {

using emit::format;

// A number of some bits, or a vector of them.
struct Type {
  bool is_float = false;
  int bits = 64;
  int lanes = 0;  // 0 for a scalar

  // Of one element, or one part of a complex one. A boolean is a byte.
  static Type of(DType dtype, int lanes);
  Type scalar() const { return {is_float, bits, 0}; }
  Type integer(int width) const { return {false, width, lanes}; }
  Type integer() const { return integer(bits); }
  std::string text() const;
  // As the name of an intrinsic has it.
  std::string suffix() const;
};

struct Value {
  Type type;
  std::string name;

  std::string typed() const { return type.text() + " " + name; }
  explicit operator bool() const { return !name.empty(); }
};

// One lane of one of several vectors.
struct Pick {
  int source, lane;
};

// Each has the number in every lane.
Value integer(Type type, std::int64_t number);
Value real(Type type, double number);
Value integers(int bits, std::span<const std::int64_t> lanes);

class Builder {
 public:
  // Code goes to the end of the current section, so that a loop's body can add to the code before the loop.
  using Section = std::size_t;
  Section new_section();
  template <class Write> auto in(Section section, const Write& write) {
    std::swap(current_, section);
    auto result = write();
    current_ = section;
    return result;
  }

  // Gives the section that was current.
  Section switch_to(Section section) { return std::exchange(current_, section); }

  // A place in the last section, which is the current one.
  struct Mark {
    Section section;
    std::size_t length;
  };
  Mark mark() const { return {current_, sections_[current_].size()}; }
  void rewind(const Mark& to) {
    sections_.resize((current_ = to.section) + 1);
    sections_.back().resize(to.length);
  }
  // The number of values and blocks that have been named.
  std::size_t size() const { return names_; }

  template <class... T> void line(std::string_view pattern, const T&... values) {
    sections_[current_].append("  ").append(format(pattern, values...)) += '\n';
  }
  template <class... T> Value value(Type type, std::string_view pattern, const T&... values) {
    Value result{type, format("%{}", fresh_name())};
    line("{} = {}", result.name, format(pattern, values...));
    return result;
  }
  void label(std::string_view name) { sections_[current_].append(name) += ":\n"; }
  std::string fresh_name() { return format("v{}", names_++); }

  Value binary(std::string_view opcode, const Value& a, const Value& b);
  Value compare(std::string_view opcode, const Value& a, const Value& b);
  Value convert(std::string_view opcode, const Value& a, Type to);
  Value select(const Value& condition, const Value& a, const Value& b);
  Value splat(const Value& scalar, int lanes);
  Value lane(const Value& vector, int index);
  Value from_lanes(std::span<const Value> scalars);
  // So many neighbouring lanes of the two vectors, laid end to end.
  Value slice(const Value& a, const Value& b, int first, int lanes);
  Value permute(std::span<const Value> sources, std::span<const Pick> picks);
  void branch(const Value& condition, std::string_view yes, std::string_view no);

  // A call to `llvm.name`, whose overloaded type is that of its result.
  Value intrinsic(std::string_view name, std::initializer_list<Value> operands);
  // The same for one that raises flags, which LLVM must neither leave out nor mask. `trailer` has its modes.
  Value constrained(std::string_view name, Type result, std::initializer_list<Value> operands,
                    std::initializer_list<std::string_view> trailer);
  void declare(std::string declaration) { declarations_.insert(std::move(declaration)); }

  // A module with one function, whose body is all that has been written. `signature` has its type, name and parameters.
  std::string module(const Target& target, std::string_view signature) const;

 private:
  std::vector<std::string> sections_{""};
  Section current_ = 0;
  std::set<std::string> declarations_;
  int names_ = 0;
};

}  // namespace omnum::cpu::jit
