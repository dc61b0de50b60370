// Where control passes between Python and the core.
#pragma once

#include "binding/object/python.h"
#include "runtime/faults.h"
#include "runtime/trace.h"

namespace omnum::binding {

// Has the scheduler release the GIL while it waits, and heed Ctrl-C between kernels.
void embed_scheduler(nb::module_& module);

// Any thread may call this, with or without the GIL or the graph's lock.
void release_later(PyObject* reference);

// Those references, as a stack without a lock, so that a fork can't leave it locked.
struct Unwanted;
inline constinit std::atomic<Unwanted*> unwanted{nullptr};
void release_unwanted();
inline void release_now() {
  if (unwanted.load(std::memory_order_relaxed) != nullptr) release_unwanted();
}

void issue_reports();

// Does what the core may not do itself: drops references, and issues floating-point warnings.
inline void settle() {
  release_now();
  if (has_reports()) issue_reports();
}

// Sets the Python error for the exception in flight.
void translate_exception() noexcept;

// While it lives, a profile counts the thread's time as ours: see tools/line_timer.cpp.
class CallTimer {
 public:
  CallTimer() : has_entered_(trace::is_on.load(std::memory_order_relaxed) && enter()) {}
  CallTimer(const CallTimer&) = delete;
  CallTimer& operator=(const CallTimer&) = delete;
  ~CallTimer() {
    if (has_entered_) leave();
  }

 private:
  static bool enter() noexcept;
  static void leave() noexcept;

  bool has_entered_;
};

// The body of a C entry point.
template <class Body> PyObject* guarded(const Body& body) noexcept {
  const CallTimer timer;
  try {
    nb::object result = body();
    settle();
    return result.release().ptr();
  } catch (...) {
    translate_exception();
    return nullptr;
  }
}

template <class Body> int guarded_status(const Body& body) noexcept {
  const nb::object done = nb::steal(guarded([&] {
    body();
    return nb::none();
  }));
  return done.is_valid() ? 0 : -1;
}

[[noreturn]] void sleep_forever();

// For C code that may take the GIL. At exit Python ends a daemon thread there by unwinding its stack, which
// would run our destructors without the GIL. The thread is parked instead.
template <class Body> auto or_park(const Body& body) {
  struct Parking {
    bool returned = false;
    ~Parking() {
      if (!returned) sleep_forever();
    }
  } parking;
  const auto result = body();
  parking.returned = true;
  return result;
}

inline nb::object call_python(nb::handle callable, const Call& call) {
  return checked(
      or_park([&] { return PyObject_Vectorcall(callable.ptr(), call.values, call.positional, call.names); }));
}

}  // namespace omnum::binding
