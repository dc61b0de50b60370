// Floating-point faults: the processor's flags, and the warnings that await the caller.
#pragma once

#include <atomic>
#include <cfenv>
#include <string>
#include <vector>

#include "ir/kernel.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace omnum {

// Forced inline: the tile loops include this, and are built for several instruction sets.
#if defined(__x86_64__)
// <cfenv> also handles the x87 unit, which takes ten times as long.
[[gnu::always_inline]] inline unsigned raised_faults() {
  const unsigned status = _mm_getcsr();
  return (status >> 2U & (kDivideByZero | kOverflow)) | (status & 1U) * kInvalid;
}

[[gnu::always_inline]] inline void set_raised_faults(unsigned faults) {
  const unsigned status = _mm_getcsr();
  const unsigned wanted = (status & ~0xDU) | (faults & (kDivideByZero | kOverflow)) << 2U | faults / kInvalid;
  if (wanted != status) _mm_setcsr(wanted);
}

// Another library's code may raise a flag through <cfenv>, which keeps some in the x87 unit. This moves them over.
[[gnu::always_inline]] inline void collect_library_faults() {
  unsigned short status = 0;
  asm volatile("fnstsw %0" : "=a"(status) : : "memory");
  if ((status & 0xDU) == 0) return;
  asm volatile("fnclex" : : : "memory");
  _mm_setcsr(_mm_getcsr() | (status & 0xDU));
}
#else
[[gnu::always_inline]] inline unsigned raised_faults() {
  const int status = std::fetestexcept(FE_ALL_EXCEPT);
  return ((status & FE_DIVBYZERO) != 0 ? kDivideByZero : 0) | ((status & FE_OVERFLOW) != 0 ? kOverflow : 0) |
         ((status & FE_INVALID) != 0 ? kInvalid : 0);
}

[[gnu::always_inline]] inline void set_raised_faults(unsigned faults) {
  std::feclearexcept(FE_DIVBYZERO | FE_OVERFLOW | FE_INVALID);
  if ((faults & kDivideByZero) != 0) std::feraiseexcept(FE_DIVBYZERO);
  if ((faults & kOverflow) != 0) std::feraiseexcept(FE_OVERFLOW);
  if ((faults & kInvalid) != 0) std::feraiseexcept(FE_INVALID);
}

[[gnu::always_inline]] inline void collect_library_faults() {}
#endif

// The flags raised so far, which are then cleared.
[[gnu::always_inline]] inline unsigned take_raised_faults() {
  const unsigned faults = raised_faults();
  if (faults != 0) set_raised_faults(0);
  return faults;
}

// Queues a warning on this thread, for those of `raised` that are watched.
void report_faults(const FpWarningMask& fp_warning_mask, unsigned raised);

// Queues a warning of any other kind.
void report_notice(std::string text);

// The threads that have reports. It is nearly always 0, and is quicker to read than a thread's own variable.
inline constinit std::atomic<int> threads_with_reports{0};
bool this_thread_has_reports();
inline bool has_reports() {
  return threads_with_reports.load(std::memory_order_relaxed) != 0 && this_thread_has_reports();
}
std::vector<FpWarningMask> take_reported_faults();
std::vector<std::string> take_notices();

}  // namespace omnum
