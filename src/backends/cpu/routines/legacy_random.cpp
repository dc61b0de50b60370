#include "backends/cpu/routines/legacy_random.h"

#include <bit>
#include <cmath>

#include "backends/cpu/thread_pool.h"

namespace omnum::cpu {
namespace {

constexpr int kWords = Twister::kWords;
constexpr int kMiddle = kWords - Twister::kLag;

void renew(Mt19937& generator) {
  std::uint32_t* const x = generator.key.data();
  for (int i = 0; i < kWords - kMiddle; ++i) x[i] = Twister::next_word(x[i], x[i + 1], x[i + kMiddle]);
  for (int i = kWords - kMiddle; i < kWords - 1; ++i)
    x[i] = Twister::next_word(x[i], x[i + 1], x[i + kMiddle - kWords]);
  x[kWords - 1] = Twister::next_word(x[kWords - 1], x[0], x[kMiddle - 1]);
  generator.position = 0;
}

// At least one, and no more than are wanted or than the state has left. Gives their count.
int take_words(Mt19937& generator, std::int64_t wanted, std::uint32_t* __restrict out) {
  if (generator.position >= kWords) renew(generator);
  const auto count = static_cast<int>(std::min<std::int64_t>(wanted, kWords - generator.position));
  const std::uint32_t* const words = generator.key.data() + generator.position;
  for (int i = 0; i < count; ++i) {
    std::uint32_t y = words[i] ^ words[i] >> 11U;
    y ^= y << 7U & 0x9D2C5680;
    y ^= y << 15U & 0xEFC60000;
    out[i] = y ^ y >> 18U;
  }
  generator.position += count;
  return count;
}

}  // namespace

// It never takes more words than there are numbers to go, so none is left over.
void draw_integers(Mt19937& generator, std::int64_t low, std::uint32_t most, std::span<std::int64_t> out) {
  const std::uint32_t mask = UINT32_MAX >> std::countl_zero(most);
  std::array<std::uint32_t, kWords> words;
  for (std::int64_t done = 0; done < std::ssize(out);) {
    const int count = take_words(generator, std::ssize(out) - done, words.data());
    for (int i = 0; i < count; ++i) {
      out[done] = low + (words[i] & mask);
      done += (words[i] & mask) <= most ? 1 : 0;
    }
  }
}

void draw_units(Mt19937& generator, std::span<double> out) {
  std::array<std::uint32_t, kWords> words;
  for (std::int64_t done = 0; done < std::ssize(out); done += kWords / 2) {
    const std::int64_t count = std::min<std::int64_t>(std::ssize(out) - done, kWords / 2);
    for (std::int64_t taken = 0; taken < 2 * count;)
      taken += take_words(generator, 2 * count - taken, &words[taken]);
    for (std::int64_t i = 0; i < count; ++i) {
      out[done + i] = (static_cast<std::int32_t>(words[2 * i] >> 5U) * 0x1p26 +
                       static_cast<std::int32_t>(words[2 * i + 1] >> 6U)) *
                      0x1p-53;
    }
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
