// What the core throws: a caller's mistake and our own bug are different errors.
#pragma once

#include <new>
#include <stdexcept>
#include <string>

namespace omnum {

// The arguments make no sense: shapes that don't broadcast, an axis out of range. Nothing has changed.
struct InvalidArgument : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// The dtypes don't suit each other or the operation, where nothing is promoted.
struct InvalidType : InvalidArgument {
  using InvalidArgument::InvalidArgument;
};

// A user's kernel does not compile.
struct CompileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The arguments are fine, but some element is not. Nothing has changed.
struct InvalidElement : std::domain_error {
  using std::domain_error::domain_error;
};

// The request is valid, but the core has no code for it. Nothing has changed.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A device or a setting can't be used.
struct Unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A device failed after it had begun some work, which therefore can't be done again.
struct DeviceLost : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A result is larger than any memory that there is. Nothing has changed.
struct TooLarge : std::bad_alloc {};

struct InternalError : std::logic_error {
  using std::logic_error::logic_error;
};

inline void ensure(bool invariant, const char* what) {
  if (!invariant) throw InternalError(std::string("a bug in omnum, please report it: ") + what);
}

}  // namespace omnum
