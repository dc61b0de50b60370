// A kernel that a user wrote: what its parameters are, and its source for a device. docs/kernels.md has the dialect.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "backends/emit/target.h"
#include "backends/emit/tokens.h"
#include "ir/dtype.h"

namespace omnum::emit {

struct UserParameter {
  std::string name, type;
  bool is_pointer = false, is_const = false;
  std::optional<DType> dtype;  // of an element, if the type is one that we know
  int lanes = 1;
  bool is_generic = false;  // The source does not declare the type, so the arguments choose it.

  std::size_t first_token = 0, name_token = 0;
};

using TypeChoices = std::map<std::string, DType>;

class UserSource {
 public:
  // `name` may be empty if there is one kernel. `definitions` are lines for the preprocessor, which come first.
  // Throws InvalidArgument if there is no such kernel, or its parameters can't be given.
  UserSource(std::string source, const std::string& name, bool is_portable, const std::string& definitions);

  const std::string& name() const { return name_; }
  const std::vector<UserParameter>& parameters() const { return parameters_; }

  // Each line of the user's keeps its number.
  std::string for_device(const Dialect& dialect, const TypeChoices& types) const;
  // The compiler's log, after the lines of the source that it points at.
  std::string explain(std::string log, const std::string& compiled) const;

 private:
  void find_kernel(const std::string& wanted);
  UserParameter read_parameter(std::size_t first, std::size_t end) const;
  void add_starts(std::vector<Token>& tokens) const;

  std::string source_, name_;
  bool is_portable_;
  std::vector<Token> tokens_;
  std::vector<UserParameter> parameters_;
  std::size_t keyword_ = 0, entry_ = 0, closing_ = 0, body_ = 0;  // tokens
};

// Rewrites OpenCL C's qualifiers as those of CUDA and HIP.
void translate_portable(std::vector<Token>& tokens);
// What the portable dialect has, and the device's language lacks, as far as the tokens use it.
std::string portable_functions(const std::vector<Token>& tokens, bool for_opencl);

}  // namespace omnum::emit
