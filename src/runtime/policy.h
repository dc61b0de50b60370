// The only code that compares an amount of work with a threshold. There are two, in elements:
//
// - Under the least size, work is small. Recording it would cost more than fusing it saves, so it runs at once.
// - Under the large size, work that has little to gain by fusion still runs at once: a fill, a product, a routine, a reduction of
//   stored elements, a write to a run of a vector, and work on memory that others can reach, which could not wait anyway.
//   A function that is composed of others is NumPy's up to a multiple of this size, which its row gives.
#pragma once

#include <algorithm>

#include "runtime/settings.h"
#include "runtime/thread_count.h"

namespace omnum::policy {

enum class Fusion : std::uint8_t { Pays, PaysLittle, Impossible };

inline bool is_small(std::int64_t size, Fusion fusion = Fusion::Pays) {
  return size < (fusion == Fusion::Pays ? settings().min_size : settings().large_size);
}

inline bool is_large(std::int64_t size) { return !is_small(size, Fusion::PaysLittle); }

// Work that is measured by an estimate, which may be beyond any integer.
inline bool repays(double work, double pays_from) {
  return work >= static_cast<double>(settings().large_size) * pays_from;
}

// For a function that is no quicker than NumPy's on one thread, and pays from `on_two` with two. Its fixed cost is repaid
// by the share of its work that the other threads take.
inline double pays_from_by_threads(double on_two) {
  constexpr double kNever = 1 << 30;
  const int threads = thread_count();
  return threads > 1 ? on_two * threads / (2 * (threads - 1)) : kNever;
}

// A pending array of such a size is computed as soon as a call that can't fuse with it, or a small one, meets it.
inline bool is_middling(std::int64_t size) { return !is_small(size) && !is_large(size); }

// Recording gains nothing for a program that reads each result at once. After some operations have each been computed
// alone, the next few of middling size run within their calls. Then one is recorded again, to see if that still holds.
class LoneWork {
 public:
  void note_batch(bool is_one_operation) {
    streak_ = is_one_operation ? std::min(streak_ + 1, kLongestStreak) : 0;
    credit_ = streak_ >= kLeastStreak ? 2 * streak_ : 0;
  }
  // `cost` is that of one element, in additions. The cheapest work gains nothing from threads until it is larger.
  bool take_credit(std::int64_t size, int cost) {
    if (credit_ == 0 || is_large(cost == 1 ? size / 2 : size)) return false;
    --credit_;
    return true;
  }

 private:
  static constexpr int kLeastStreak = 8, kLongestStreak = 16;

  int streak_ = 0, credit_ = 0;
};
// The graph's lock guards it.
inline constinit LoneWork lone_work;

// A compiled loop of Python's runs a statement on fewer elements by itself.
inline std::int64_t least_left_to_kernels() { return settings().large_size; }

// A plan costs as much as it saves on so many elements, in one run or in several.
inline std::int64_t price_of_plan() { return settings().large_size; }

}  // namespace omnum::policy
