#include "backends/cpu/routines/legacy_random.h"

#include <bit>
#include <cmath>

#include "backends/cpu/thread_pool.h"

namespace omnum::cpu {
namespace {

constexpr int kWords = Twister::kWords;
constexpr int kMiddle = kWords - Twister::kLag;

void renew(TwisterWords& key, int& position) {
  std::uint32_t* const x = key.data();
  for (int i = 0; i < kWords - kMiddle; ++i) x[i] = Twister::next_word(x[i], x[i + 1], x[i + kMiddle]);
  for (int i = kWords - kMiddle; i < kWords - 1; ++i)
    x[i] = Twister::next_word(x[i], x[i + 1], x[i + kMiddle - kWords]);
  x[kWords - 1] = Twister::next_word(x[kWords - 1], x[0], x[kMiddle - 1]);
  position = 0;
}

std::uint32_t tempered(std::uint32_t y) {
  y ^= y >> 11U;
  y ^= y << 7U & 0x9D2C5680;
  y ^= y << 15U & 0xEFC60000;
  return y ^ y >> 18U;
}

// At least one, and no more than are wanted or than the state has left. Gives their count.
int take_words(Mt19937& generator, std::int64_t wanted, std::uint32_t* __restrict out) {
  if (generator.position >= kWords) renew(generator.key, generator.position);
  const auto count = static_cast<int>(std::min<std::int64_t>(wanted, kWords - generator.position));
  const std::uint32_t* const words = generator.key.data() + generator.position;
  for (int i = 0; i < count; ++i) out[i] = tempered(words[i]);
  generator.position += count;
  return count;
}

}  // namespace

std::uint32_t draw_word(TwisterWords& key, int& position) {
  if (position >= kWords) renew(key, position);
  return tempered(key[position++]);
}

// It never takes more words than there are numbers to go, so none is left over.
void draw_integers(Mt19937& generator, long low, std::uint32_t most, std::span<long> out) {
  const std::uint32_t mask = UINT32_MAX >> std::countl_zero(most);
  std::array<std::uint32_t, kWords> words;
  for (std::int64_t done = 0; done < std::ssize(out);) {
    const int count = take_words(generator, std::ssize(out) - done, words.data());
    for (int i = 0; i < count; ++i) {
      out[done] = static_cast<long>(std::int64_t{low} + (words[i] & mask));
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
    for (std::int64_t i = 0; i < count; ++i) out[done + i] = unit_from(words[2 * i], words[2 * i + 1]);
  }
}

void apply_libm(LibmFunction function, std::span<double> numbers) {
  const int threads = threads_for(std::ssize(numbers));
  parallel_for(threads, threads, [&](std::int64_t part, int /*worker*/) {
    const Range own = share(std::ssize(numbers), threads, part);
    for (std::int64_t i = own.begin; i < own.end; ++i)
      numbers[i] = function == LibmFunction::Log ? std::log(numbers[i]) : std::exp(numbers[i]);
  });
}

}  // namespace omnum::cpu
