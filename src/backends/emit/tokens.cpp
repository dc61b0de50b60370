#include "backends/emit/tokens.h"

#include <algorithm>
#include <cctype>
#include <utility>

namespace omnum::emit {
namespace {

bool is_in_word(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; }

// The length of the white space or the comment that the text starts with.
std::size_t blank_length(std::string_view text) {
  if (text.starts_with("\\\n")) return 2;
  if (text.starts_with("\\\r\n")) return 3;
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  return !text.empty() && std::isspace(static_cast<unsigned char>(text[0])) != 0 ? 1 : 0;
}

std::size_t token_length(std::string_view text) {
  if (is_in_word(text[0])) return std::ranges::find_if_not(text, is_in_word) - text.begin();
  std::size_t length = 1;
  if (text[0] != '"' && text[0] != '\'') return length;
  while (length < text.size() && text[length] != text[0] && text[length] != '\n')
    length += text[length] == '\\' ? 2 : 1;
  return std::min(length + 1, text.size());
}

// The place of an integer literal's single L, or npos.
std::size_t place_of_suffix(const std::string& number) {
  const std::size_t at = number.find_first_of("lL");
  return std::isdigit(static_cast<unsigned char>(number[0])) != 0 && at == number.find_last_of("lL")
             ? at
             : std::string::npos;
}

}  // namespace

std::vector<Token> tokens_of(std::string_view source) {
  std::vector<Token> tokens;
  for (bool in_directive = false;;) {
    Token& token = tokens.emplace_back();
    for (std::size_t length = 0; (length = blank_length(source)) > 0; source.remove_prefix(length)) {
      in_directive &= source[0] != '\n';
      token.before += source.substr(0, length);
    }
    if (source.empty()) return tokens;
    token.text = source.substr(0, token_length(source));
    token.is_word = is_in_word(source[0]);
    token.in_directive = in_directive |= source[0] == '#';
    source.remove_prefix(token.text.size());
  }
}

void widen_longs(std::vector<Token>& tokens) {
  std::string before;
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    std::string& text = tokens[i].text;
    const std::string previous = std::exchange(before, text);
    const std::string& next = tokens[i + 1].text;
    if (text == "long" && previous != "long" && next != "long" && next != "double")
      text = next == "(" && previous != "unsigned" ? "slong"
                                                   : "long long";  // A cast in that form takes one word.
    if (const std::size_t at = place_of_suffix(text); at != std::string::npos && previous != ".")
      text.insert(at, 1, text[at]);
  }
}

std::string text_of(const std::vector<Token>& tokens) {
  std::string text;
  for (const Token& token : tokens) text.append(token.before).append(token.text);
  return text;
}

}  // namespace omnum::emit
