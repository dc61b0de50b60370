// The portable dialect is a part of OpenCL C. This makes CUDA's and HIP's C++ of it.
#include <algorithm>
#include <sstream>

#include "backends/emit/user_source.h"

namespace omnum::emit {
namespace {

constexpr const char* kForOpenCl =
#include "portable.cl.inc"
    ;
constexpr const char* kForCuda =
#include "portable.cu.inc"
    ;

bool is_keyword(const Token& token, std::string_view word) {
  return token.text == word ||
         (token.text.starts_with("__") && std::string_view(token.text).substr(2) == word);
}

// `local float* p` points into local memory, where `local float tile[8]` is some.
bool declares_pointer(const std::vector<Token>& tokens, std::size_t at) {
  while (tokens[at].is_word) ++at;
  return tokens[at].text == "*";
}

// Whatever is defined outside a function lives on the device, unless it is a type.
void mark_for_device(std::vector<Token>& tokens) {
  std::size_t first = 0;
  int depth = 0;
  bool is_function = false;
  bool is_kernel = false;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::string& text = tokens[i].text;
    if (tokens[i].in_directive) {
      first += first == i ? 1 : 0;
      continue;
    }
    is_kernel |= depth == 0 && is_keyword(tokens[i], "kernel");
    if (text == "{" && depth++ == 0) is_function = i > 0 && tokens[i - 1].text == ")";
    if (text == "}") --depth;
    if (depth != 0 || (text != ";" && (text != "}" || !is_function))) continue;
    const std::string& opening = tokens[first].text;
    const bool is_type =
        opening == "typedef" || opening == "struct" || opening == "union" || opening == "enum";
    if (!is_kernel && first < i && (is_function || !is_type)) tokens[first].before += "__device__ ";
    first = i + 1;
    is_function = is_kernel = false;
  }
}

}  // namespace

void translate_portable(std::vector<Token>& tokens) {
  mark_for_device(tokens);
  widen_longs(tokens);
  for (std::size_t i = 1; i + 2 < tokens.size(); ++i) {
    Token& token = tokens[i];
    if (is_keyword(token, "global") || is_keyword(token, "private") || is_keyword(token, "constant")) {
      token.text = "";
    } else if (is_keyword(token, "local")) {
      token.text = declares_pointer(tokens, i) ? "" : "__shared__";
    } else if (is_keyword(token, "kernel")) {
      token.text = "extern \"C\" __global__";
    } else if (token.text == "restrict") {
      token.text = "__restrict__";
    } else if ((token.text == "float2" || token.text == "double2") && tokens[i - 1].text == "(" &&
               tokens[i + 1].text == ")" && tokens[i + 2].text == "(") {
      // In C++, (float2)(x, y) would drop x.
      tokens[i - 1].text = tokens[i + 1].text = "";
    }
  }
}

// A line "//: start" opens what is needed by the words that start so.
std::string portable_functions(const std::vector<Token>& tokens, bool for_opencl) {
  std::string text;
  std::istringstream lines(for_opencl ? kForOpenCl : kForCuda);
  bool is_needed = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("//: "))
      is_needed = std::ranges::any_of(
          tokens, [&](const Token& token) { return token.text.starts_with(line.substr(4)); });
    if (is_needed && !line.starts_with("//")) text += line + '\n';
  }
  return text;
}

}  // namespace omnum::emit
