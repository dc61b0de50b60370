// What the calling Python code has asked for: a device, fast math, and floating-point warnings.
#pragma once

#include "array/array.h"
#include "binding/caller/statement.h"

namespace omnum::binding {

struct Context : array::Context {
  // A fault must do more than warn once, so NumPy runs whatever could raise one.
  bool strict = false;
  const caller::StatementPart* part = nullptr;  // if the result goes straight to the caller
};

// As a ufunc returns it.
inline nb::object wrap_result(const Context& context, Array result) {
  return context.part != nullptr ? context.part->wrap(context, std::move(result))
                                 : wrap_result(std::move(result));
}

// Without `can_fault`, no fault is watched.
void read_context(Context& context, bool can_fault);
inline Context current_context(bool can_fault) {
  Context context;
  read_context(context, can_fault);
  return context;
}

// The floating-point faults that would warn or raise. Nothing if an underflow would.
std::optional<unsigned> faults_that_show();

// While this lives, the thread's small work is recorded too: as a step of larger work, it should fuse.
class Recording {
 public:
  Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();
};

void bind_context(nb::module_& module);

}  // namespace omnum::binding
