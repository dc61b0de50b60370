// Writing source code.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace omnum::emit {

std::string substitute(std::string_view pattern, std::initializer_list<std::string> values);

template <class T> std::string spelled(const T& value) {
  if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else {
    return std::string(value);
  }
}

// Each {} in the pattern takes the next value, and {0} to {9} take that one. This is an object, not a function, so
// that argument-dependent lookup never brings in std::format beside it.
inline constexpr auto format = [](std::string_view pattern, const auto&... values) {
  return substitute(pattern, {spelled(values)...});
};

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

// Lines of code, indented by their braces.
class Writer {
 public:
  template <class... T> void operator()(std::string_view pattern, const T&... values) {
    add(format(pattern, values...));
  }
  // Whole lines, whose braces balance.
  void append(const std::string& lines) { text_ += lines; }
  const std::string& text() const { return text_; }

 private:
  void add(const std::string& line);

  std::string text_;
  std::size_t depth_ = 0;
};

}  // namespace omnum::emit
