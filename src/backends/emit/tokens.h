// C source as tokens, which keep their spacing and their lines.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace omnum::emit {

struct Token {
  std::string before;  // white space and comments
  std::string text;
  bool is_word = false;       // a name, a keyword or a number
  bool in_directive = false;  // of the preprocessor
};

// The last token is empty, and has what follows the others.
std::vector<Token> tokens_of(std::string_view source);
std::string text_of(const std::vector<Token>& tokens);

// OpenCL C's `long` has 64 bits, but in CUDA and HIP it is the host's, which has 32 on Windows. This writes `long long` for
// it, or the preamble's `slong`, and LL for a literal's L.
void widen_longs(std::vector<Token>& tokens);

}  // namespace omnum::emit
