#include "backends/cpu/routines/legacy_random.h"

#include <bit>
#include <cmath>
#include <utility>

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

// Points within the unit circle, as pairs of coordinates. It never tries more than there are to go, so none is left over.
void draw_points(Mt19937& generator, std::span<double> out) {
  std::array<double, kWords> units;
  for (std::size_t done = 0; done < out.size();) {
    const std::size_t count = std::min(out.size() - done, units.size());
    draw_units(generator, std::span(units).first(count));
    for (std::size_t i = 0; i < count; i += 2) {
      const double x = 2 * units[i] - 1;
      const double y = 2 * units[i + 1] - 1;
      const double square = x * x + y * y;
      out[done] = y;
      out[done + 1] = x;
      done += square < 1 && square != 0 ? 2 : 0;
    }
  }
}

void scale_to_normals(double* point) {
  const double square = point[0] * point[0] + point[1] * point[1];
  const double scale = std::sqrt(-2 * std::log(square) / square);
  point[0] *= scale;
  point[1] *= scale;
}

// For steps that each call the C library.
template <class Step> void on_threads(std::int64_t count, const Step& step) {
  constexpr std::int64_t kNanosecondsEach = 4;
  const int threads = threads_for(kNanosecondsEach * count);
  parallel_for(threads, threads, [&](std::int64_t part, int /*worker*/) {
    const Range own = share(count, threads, part);
    for (std::int64_t i = own.begin; i < own.end; ++i) step(i);
  });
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

void draw_normals(Mt19937& generator, SpareNormal& spare, std::span<double> out) {
  if (spare.is_there != 0 && !out.empty()) {
    out.front() = std::exchange(spare, {}).value;
    out = out.subspan(1);
  }
  const std::int64_t pairs = std::ssize(out) / 2;
  draw_points(generator, out.first(2 * pairs));
  on_threads(pairs, [&](std::int64_t i) { scale_to_normals(&out[2 * i]); });
  if (out.size() % 2 == 0) return;
  std::array<double, 2> last{};
  draw_points(generator, last);
  scale_to_normals(last.data());
  out.back() = last[0];
  spare = {1, last[1]};
}

void draw_exponentials(Mt19937& generator, std::span<double> out) {
  draw_units(generator, out);
  on_threads(std::ssize(out), [&](std::int64_t i) { out[i] = -std::log(1 - out[i]); });
}

void take_libm_exps(std::span<double> numbers) {
  on_threads(std::ssize(numbers), [&](std::int64_t i) { numbers[i] = std::exp(numbers[i]); });
}

}  // namespace omnum::cpu
