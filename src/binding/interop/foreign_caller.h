// Whether the code that called us is foreign compiled code, and what such code gets as a result.
//
// Each trampoline notes the Python frame from which foreign code was entered. For as long as that is still the innermost
// frame, no Python code stands between the foreign code and us.
#pragma once

#include "binding/interop/libraries.h"

namespace omnum::binding {

// It holds values alone, so that it can do no harm if a switch of stacks, as by greenlets, leaves it stale.
struct ForeignCaller {
  const void* frame = nullptr;  // A library's own thread has none.
  const Library* library = nullptr;
  std::size_t loans = 0;  // the thread's results that have still to be changed back
};
inline thread_local constinit ForeignCaller foreign_caller;
// Those under way, in all threads. The GIL guards it. While there is none, a small call of ours is spared the rest.
inline constinit int foreign_calls = 0;

inline const void* innermost_frame() {
  const PyThreadState* const thread = PyThreadState_Get();
#if PY_VERSION_HEX >= 0x030D0000
  return thread->current_frame;
#elif PY_VERSION_HEX >= 0x030B0000
  return thread->cframe->current_frame;
#else
  return thread->frame;
#endif
}

inline bool is_called_by_foreign_code() { return foreign_caller.frame == innermost_frame(); }

// Takes a result, or null, and gives it with host views in the place of our arrays.
PyObject* for_foreign_code(PyObject* result) noexcept;

inline PyObject* for_caller(PyObject* result) {
  return result != nullptr && is_called_by_foreign_code() ? for_foreign_code(result) : result;
}

// Changes back the lists and dicts that foreign code has been given as results, but for the first so many.
void end_loans(std::size_t kept) noexcept;

// Between these, a profile counts the thread's time as that library's: see tools/line_timer.cpp.
bool begin_timed_call(const Library& library) noexcept;
void end_timed_call(const void* callee) noexcept;

// It has no destructor to run, since Python may end the thread within the call.
template <class Call> [[gnu::always_inline]] inline auto call_foreign_code(const Library& library,
                                                                           const Call& call) {
  ForeignCaller& caller = foreign_caller;
  const ForeignCaller outer = caller;
  caller.frame = innermost_frame();
  caller.library = &library;
  ++foreign_calls;
  const auto result = call();
  --foreign_calls;
  if (caller.loans > outer.loans) end_loans(outer.loans);
  caller.frame = outer.frame;
  caller.library = outer.library;
  return result;
}

}  // namespace omnum::binding
