// Arithmetic on `long double` with all of its bits. Windows starts each thread with the x87 unit rounding to a double's.
#pragma once

#include <cstdint>

namespace omnum {

// Gives what `work` does. That is called through a pointer that the compiler can't see through, so that none of its
// arithmetic moves out.
template <class Work> auto in_extended_precision(const Work& work) {
#if defined(__x86_64__)
  constexpr std::uint16_t kAllBits = 0x300;
  std::uint16_t before = 0;
  asm volatile("fnstcw %0" : "=m"(before));
  if ((before & kAllBits) != kAllBits) {
    const std::uint16_t extended = before | kAllBits;
    decltype(work()) (*volatile const call)(const Work&) = [](const Work& given) { return given(); };
    asm volatile("fldcw %0" : : "m"(extended) : "memory");
    const auto result = call(work);
    asm volatile("fldcw %0" : : "m"(before) : "memory");
    return result;
  }
#endif
  return work();
}

}  // namespace omnum
