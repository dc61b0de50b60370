// The functions that one kernel calls, written out as it asks for them.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "backends/emit/target.h"
#include "ir/dtype.h"
#include "ir/ops.h"

namespace omnum::emit {

// One element, or a vector of them.
struct Type {
  DType dtype = DType::Bool;
  int lanes = 1;

  Type with(DType other) const { return {other, lanes}; }
  Type scalar() const { return {dtype, 1}; }
};

class Library {
 public:
  Library(const Dialect& dialect, bool fast_math) : dialect_(dialect), fast_math_(fast_math) {}

  const Dialect& dialect() const { return dialect_; }
  std::string name(Type type);

  // Defines a function of operations.cl, and gives its name.
  std::string require(std::string_view function, Type type);

  // These give expressions. `function` is a name from operations.cl.
  std::string call(std::string_view function, Type type, const std::vector<std::string>& arguments);
  std::string cast(const std::string& value, Type from, DType to);
  std::string identity(Reduction reduction, Type type);
  // A vector of its lanes, or a complex number of its parts.
  std::string make(Type type, const std::vector<std::string>& parts);
  template <class Lane> std::string from_lanes(Type type, const Lane& lane_at) {
    std::vector<std::string> parts;
    parts.reserve(type.lanes);
    for (int i = 0; i < type.lanes; ++i) parts.push_back(lane_at(i));
    return make(type, parts);
  }
  std::string lane(const std::string& vector, int index) const;
  // The first `valid` lanes, `stride` elements apart. The other lanes repeat the last of those.
  std::string gather(Type type, const std::string& pointer, const std::string& stride,
                     const std::string& valid);
  std::string scatter(Type type, const std::string& pointer, const std::string& stride,
                      const std::string& valid, const std::string& value);

  // Fills in the placeholders that operations.cl describes.
  std::string expand(std::string_view text, Type type, std::string_view self = "",
                     std::string_view builtin = "");

  // A whole program: all that was asked for so far, and then `kernel`.
  std::string program(const std::string& kernel, bool wide_indices) const;

 private:
  void define_by_lanes(const std::string& self, std::string_view function, std::string_view body, Type type);
  std::string cast_by_lanes(const std::string& value, Type from, DType to);
  std::string vector_of(std::string_view element, int lanes) const;
  void define(const std::string& text);
  std::string placeholder(std::string_view& rest, Type type);

  const Dialect& dialect_;
  bool fast_math_;
  bool uses_float64_ = false;
  std::set<std::string> defined_;
  std::string text_;
};

}  // namespace omnum::emit
