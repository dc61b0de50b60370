#include "backends/cpu/routines/splitter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "backends/cpu/loops.h"
#include "backends/cpu/thread_pool.h"
#include "runtime/host_allocator.h"

namespace omnum::cpu {
namespace {

// A part's number fits a byte.
constexpr int kMostParts = 256;
// With so many samples for each part, the largest part is about a third over the mean.
constexpr std::int64_t kSamplesPerPart = 64, kLeastSamples = 1024;
// Elements that are compared and moved at a time, in the L1 cache.
constexpr std::int64_t kPiece = 2048;
// A vectorised pass for each part beats a search for each element's part, up to so many parts.
constexpr std::size_t kMostMaskedParts = 4;

template <class Use> void with_wide_real_type(DType dtype, const Use& use) {
  with_type(dtype, [&]<class T>(std::type_identity<T> type) {
    if constexpr (std::is_arithmetic_v<T> && sizeof(T) >= 4) use(type);
  });
}

// Each thread counts its share of the row by part, and then copies that to where the counts say.
template <class T> class Distribution {
 public:
  Distribution(DType dtype, std::span<const T> row, std::vector<T> limits, int threads)
      : dtype_(dtype),
        row_(row),
        limits_(std::move(limits)),
        parts_(limits_.size() + 1),
        threads_(threads),
        counts_(parts_ * threads) {}

  std::vector<std::int64_t> copy_to(T* out, std::int64_t* origins) {
    return parts_ <= kMostMaskedParts ? copy_by_masks(out, origins) : copy_by_search(out, origins);
  }

 private:
  using Counts = std::array<std::int64_t, kMostParts>;

  // Calls `use` with each thread's share, and a count or a place for each part, which it may change.
  template <class Use> void on_each_thread(const Use& use) {
    parallel_for(threads_, threads_, [&](std::int64_t thread, int /*worker*/) {
      Counts own;
      for (std::size_t part = 0; part < parts_; ++part) own[part] = counts_[part * threads_ + thread];
      use(share(std::ssize(row_), threads_, thread), own);
      for (std::size_t part = 0; part < parts_; ++part) counts_[part * threads_ + thread] = own[part];
    });
  }

  std::vector<std::int64_t> turn_counts_into_places() {
    std::exclusive_scan(counts_.begin(), counts_.end(), counts_.begin(), std::int64_t{0});
    std::vector<std::int64_t> starts(parts_ + 1, std::ssize(row_));
    for (std::size_t part = 0; part < parts_; ++part) starts[part] = counts_[part * threads_];
    return starts;
  }

  // Calls `use` with the mask of each part's elements, and their number. A NaN is under no limit.
  template <class Use> void each_mask(const Use& use) {
    const Loop less = loops().elementwise(Op::Less, dtype_, 2);
    const Loop both = loops().elementwise(Op::LogicalAnd, DType::Bool, 0);
    const Loop only_first = loops().elementwise(Op::Greater, DType::Bool, 0);
    const Fold count = loops().fold(Reduction::Sum, DType::Bool, DType::I64);
    on_each_thread([&](Range own, Counts& counts) {
      for (std::int64_t first = own.begin; first < own.end; first += kPiece) {
        const std::int64_t n = std::min(kPiece, own.end - first);
        std::array<Boolean, kPiece> left;
        std::array<Boolean, kPiece> mask;
        left.fill(Boolean{1});
        const auto take = [&](std::size_t part, const Boolean* members) {
          std::int64_t picked = 0;
          count(&picked, members, 1, n, false);
          use(counts[part], picked, first, members, n);
          counts[part] += picked;
        };
        for (std::size_t part = 0; part < limits_.size(); ++part) {
          less(mask.data(), &row_[first], &limits_[part], nullptr, n);
          both(mask.data(), mask.data(), left.data(), nullptr, n);
          take(part, mask.data());
          only_first(left.data(), left.data(), mask.data(), nullptr, n);
        }
        take(limits_.size(), left.data());
      }
    });
  }

  std::vector<std::int64_t> copy_by_masks(T* out, std::int64_t* origins) {
    each_mask([](auto... /*nothing is copied yet*/) {});
    std::vector<std::int64_t> starts = turn_counts_into_places();
    each_mask([&](std::int64_t place, std::int64_t picked, std::int64_t first, const Boolean* mask,
                  std::int64_t n) {
      loops().compress(dtype_, false)(out + place, picked, row_.data(), first, mask, n);
      if (origins != nullptr)
        loops().compress(DType::I64, true)(origins + place, picked, nullptr, first, mask, n);
    });
    return starts;
  }

  // A binary search with no branch, for several elements at once so that their loads overlap. It replaces the first
  // rounds of the sort, so more parts make no more work.
  void find_parts(const T* __restrict table, const T* __restrict elements, std::uint8_t* __restrict parts,
                  std::int64_t n) const {
    constexpr std::int64_t kAtOnce = 8;
    const std::size_t last = parts_ - 1;
    const auto search = [&, widest = std::bit_ceil(parts_) / 2](std::int64_t first, auto count) {
      std::array<std::size_t, kAtOnce> found{};
      for (std::size_t step = widest; step > 0; step /= 2) {
        for (std::int64_t i = 0; i < count; ++i)
          found[i] += step & -static_cast<std::size_t>(!(elements[first + i] < table[found[i] + step - 1]));
      }
      for (std::int64_t i = 0; i < count; ++i)
        parts[first + i] = static_cast<std::uint8_t>(std::min(found[i], last));
    };
    std::int64_t first = 0;
    for (; first + kAtOnce <= n; first += kAtOnce)
      search(first, std::integral_constant<std::int64_t, kAtOnce>{});
    search(first, n - first);
  }

  std::vector<std::int64_t> copy_by_search(T* out, std::int64_t* origins) {
    std::vector<T> table = limits_;
    table.resize(std::bit_ceil(parts_), limits_.back());
    const MemoryPtr memory = allocate_host(row_.size());
    auto* const parts = reinterpret_cast<std::uint8_t*>(memory->address());
    on_each_thread([&](Range own, Counts& counts) {
      find_parts(table.data(), row_.data() + own.begin, parts + own.begin, own.end - own.begin);
      for (std::int64_t i = own.begin; i < own.end; ++i) ++counts[parts[i]];
    });
    std::vector<std::int64_t> starts = turn_counts_into_places();
    on_each_thread([=, row = row_.data()](Range own, Counts& places) {
      for (std::int64_t i = own.begin; i < own.end; ++i) {
        const std::int64_t place = places[parts[i]]++;
        // No processor follows so many streams by itself.
        __builtin_prefetch(reinterpret_cast<const char*>(out + place) + 64, 1);
        out[place] = row[i];
        if (origins != nullptr) origins[place] = i;
      }
    });
    return starts;
  }

  DType dtype_;
  std::span<const T> row_;
  std::vector<T> limits_;
  std::size_t parts_;
  int threads_;
  std::vector<std::int64_t> counts_;  // by part, and then by thread
};

}  // namespace

Splitter::Splitter(DType dtype, const std::byte* row, std::int64_t length, int threads, bool looks_for_ties,
                   RowSort sort)
    : dtype_(dtype),
      row_(row),
      length_(length),
      threads_(threads),
      // Among so many, a row in which an eighth of the elements have a twin shows several pairs.
      samples_(std::max(looks_for_ties ? 8 * static_cast<std::int64_t>(std::sqrt(length)) : kLeastSamples,
                        kSamplesPerPart * std::min(threads, kMostParts))),
      sample_(samples_ * size_of(dtype)) {
  const std::int64_t size = size_of(dtype);
  // The golden ratio's multiples fall in step with no period of the data.
  for (std::uint64_t i = 0; std::cmp_less(i, samples_); ++i)
    std::memcpy(&sample_[i * size],
                row + static_cast<std::int64_t>(Wide{i * 0x9E3779B97F4A7C15} * length >> 64U) * size, size);
  if (!sort(dtype, false, sample_.data(), nullptr, samples_)) throw std::bad_alloc();
}

// If the closest pair of the sample is g representable values apart, about one such sample in g has a tie.
bool Splitter::expects_ties() const {
  constexpr double kTolerableRisk = 0.1;
  std::uint64_t least_gap = UINT64_MAX;
  std::uint64_t gaps_bits = 0;
  const auto bits_at = [&](std::int64_t i) {
    return Scalar::load(dtype_, &sample_[i * size_of(dtype_)]).bits[0];
  };
  for (std::int64_t i = 1; i < samples_; ++i) {
    const std::uint64_t gap = std::max(bits_at(i), bits_at(i - 1)) - std::min(bits_at(i), bits_at(i - 1));
    least_gap = std::min(least_gap, gap);
    gaps_bits |= gap;
  }
  // Low bits that never differ, as in float64 that were float32, tell no values apart.
  const double gap = least_gap == 0 ? 0 : static_cast<double>(least_gap >> std::countr_zero(gaps_bits));
  return std::pow(static_cast<double>(length_) / static_cast<double>(samples_), 2) > kTolerableRisk * gap;
}

bool Splitter::has_both_zeros() const { return cpu::has_both_zeros(dtype_, sample_.data(), samples_); }

// In the sample. A selection needs only a narrow part around each place, if that makes fewer parts.
std::vector<std::int64_t> Splitter::ranks_of_limits(std::span<const std::int64_t> places) const {
  const int parts = std::min(threads_, kMostParts);
  // Four standard deviations of a rank.
  const auto margin = 2 * static_cast<std::int64_t>(std::sqrt(samples_));
  std::vector<std::int64_t> ranks;
  for (const std::int64_t place : places) {
    const auto rank = static_cast<std::int64_t>(static_cast<Wide>(place) * samples_ / length_);
    if (!ranks.empty() && ranks.back() >= rank - margin) {
      ranks.back() = rank + margin;
    } else {
      ranks.insert(ranks.end(), {rank - margin, rank + margin});
    }
  }
  std::erase_if(ranks, [&](std::int64_t rank) { return rank <= 0 || rank >= samples_; });
  if (!ranks.empty() && std::ssize(ranks) < parts) return ranks;
  ranks.clear();
  for (int part = 1; part < parts; ++part) ranks.push_back(samples_ * part / parts);
  return ranks;
}

std::vector<std::int64_t> Splitter::copy_to(std::byte* out, std::int64_t* origins,
                                            std::span<const std::int64_t> places) const {
  std::vector<std::int64_t> starts;
  with_wide_real_type(dtype_, [&]<class T>(std::type_identity<T>) {
    std::vector<T> limits;
    for (const std::int64_t rank : ranks_of_limits(places)) {
      if (const T limit = reinterpret_cast<const T*>(sample_.data())[rank]; !std::isnan(limit))
        limits.push_back(limit);
    }
    const std::span row(reinterpret_cast<const T*>(row_), length_);
    starts =
        Distribution<T>(dtype_, row, std::move(limits), threads_).copy_to(reinterpret_cast<T*>(out), origins);
  });
  return starts;
}

bool has_both_zeros(DType dtype, const std::byte* sorted, std::int64_t length) {
  bool has_both = false;
  with_wide_real_type(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_floating_point_v<T>) {
      const std::span row(reinterpret_cast<const T*>(sorted), length);
      const auto first = std::ranges::partition_point(row, [](T x) { return x < 0; });
      const auto end = std::ranges::partition_point(row, [](T x) { return x <= 0; });
      const auto negatives = std::count_if(first, end, [](T x) { return std::signbit(x); });
      has_both = 0 < negatives && negatives < end - first;
    }
  });
  return has_both;
}

}  // namespace omnum::cpu
