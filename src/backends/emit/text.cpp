#include "backends/emit/text.h"

#include <cctype>

#include "ir/error.h"

namespace omnum::emit {

std::string substitute(std::string_view pattern, std::initializer_list<std::string> values) {
  std::string result;
  result.reserve(2 * pattern.size());
  std::size_t next = 0;
  while (!pattern.empty()) {
    const bool is_next = pattern.starts_with("{}");
    const bool is_numbered =
        pattern.size() > 2 && pattern[0] == '{' && std::isdigit(pattern[1]) != 0 && pattern[2] == '}';
    if (is_next || is_numbered) {
      const std::size_t index = is_next ? next++ : pattern[1] - '0';
      ensure(index < values.size(), "a pattern has too few values");
      result += values.begin()[index];
      pattern.remove_prefix(is_next ? 2 : 3);
    } else {
      const std::string_view plain = pattern.substr(0, pattern.find('{', 1));
      result += plain;
      pattern.remove_prefix(plain.size());
    }
  }
  return result;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) result.append(&part == parts.data() ? "" : separator).append(part);
  return result;
}

void Writer::add(const std::string& line) {
  if (line.starts_with('}')) --depth_;
  text_.append(2 * depth_, ' ').append(line) += '\n';
  if (line.ends_with('{')) ++depth_;
}

}  // namespace omnum::emit
