#include "backends/cpu/legacy_random.h"

#include <cmath>

#include "backends/cpu/thread_pool.h"

namespace omnum::cpu {

// The recurrence of Matsumoto and Nishimura (1998). Its nearest term is 227 words back, so the compiler vectorises it.
void continue_mt19937(std::span<std::uint32_t> words) {
  constexpr std::size_t kState = 624;
  constexpr std::size_t kMiddle = 397;
  constexpr std::uint32_t kTwist = 0x9908B0DF;
  constexpr std::uint32_t kTopBit = 0x80000000;
  std::uint32_t* const x = words.data();
  for (std::size_t i = 0; i + kState < words.size(); ++i) {
    const std::uint32_t joined = (x[i] & kTopBit) | (x[i + 1] & ~kTopBit);
    x[i + kState] = x[i + kMiddle] ^ joined >> 1U ^ (-(joined & 1U) & kTwist);
  }
}

void take_libm_logs(std::span<double> numbers) {
  const int threads = threads_for(std::ssize(numbers));
  parallel_for(threads, threads, [&](std::int64_t part, int /*worker*/) {
    const Range own = share(std::ssize(numbers), threads, part);
    for (std::int64_t i = own.begin; i < own.end; ++i) numbers[i] = std::log(numbers[i]);
  });
}

}  // namespace omnum::cpu
