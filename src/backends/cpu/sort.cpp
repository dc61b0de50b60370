#include "backends/cpu/sort.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <numeric>
#include <tuple>

#include "backends/cpu/eager.h"
#include "backends/cpu/loops.h"
#include "backends/cpu/select.h"
#include "backends/cpu/thread_pool.h"
#include "runtime/host_allocator.h"
#include "runtime/system.h"

namespace omnum::cpu {
namespace {

// The sample's median is within about 2% of the row's.
constexpr std::int64_t kSamples = 1023;
// Elements that are compared and moved at a time, in the L1 cache.
constexpr std::int64_t kPiece = 2048;

// It orders as the element does, with NaNs last.
template <class T> auto rank_of(T element) {
  if constexpr (std::is_same_v<T, Half>) {
    return rank_of(convert(Scalar::load(DType::F16, &element), DType::F32).template as<float>());
  } else if constexpr (kKindOf<T> == kComplex) {
    const auto [no_real, real] = rank_of(element.re);
    const auto [no_imaginary, imaginary] = rank_of(element.im);
    return std::tuple(no_real, no_imaginary, real, imaginary);
  } else if constexpr (kKindOf<T> == kFloat) {
    return std::pair(std::isnan(element), std::isnan(element) ? 0 : element);
  } else {
    return element;
  }
}

bool standard_sort(DType dtype, bool /*is_stable*/, std::byte* keys, std::int64_t* positions,
                   std::int64_t length) {
  with_type(dtype, [&]<class T>(std::type_identity<T>) {
    T* const row = reinterpret_cast<T*>(keys);
    if (positions == nullptr)
      return std::stable_sort(row, row + length, [](T a, T b) { return rank_of(a) < rank_of(b); });
    std::stable_sort(positions, positions + length,
                     [&](std::int64_t a, std::int64_t b) { return rank_of(row[a]) < rank_of(row[b]); });
  });
  return true;
}

RowSort row_sort = standard_sort;

// Cuts a long row by value into one part for each thread, as it copies it.
class Splitter {
 public:
  Splitter(DType dtype, const std::byte* in, std::int64_t length, int parts)
      : dtype_(dtype),
        size_(size_of(dtype)),
        in_(in),
        length_(length),
        parts_(parts),
        counts_(parts * parts) {
    std::vector<std::byte> sample(kSamples * size_);
    // The golden ratio's multiples fall in step with no period of the data.
    for (std::uint64_t i = 0; i < kSamples; ++i)
      std::memcpy(&sample[i * size_],
                  in + static_cast<std::int64_t>(Wide{i * 0x9E3779B97F4A7C15} * length >> 64U) * size_,
                  size_);
    if (!row_sort(dtype, false, sample.data(), nullptr, kSamples)) throw std::bad_alloc();
    for (int part = 1; part < parts; ++part)
      limits_.push_back(Scalar::load(dtype, &sample[kSamples * part / parts * size_]));
  }

  // Gives where each part starts, and the end. Within a part the elements keep their order. `origins` may be null.
  std::vector<std::int64_t> copy_to(std::byte* out, std::int64_t* origins) {
    each_piece([&](std::int64_t& count, std::int64_t, const Boolean* mask, std::int64_t n) {
      count += count_of(mask, n);
    });
    std::vector<std::int64_t> starts(parts_ + 1, length_);
    std::exclusive_scan(counts_.begin(), counts_.end(), counts_.begin(), std::int64_t{0});
    for (int part = 0; part < parts_; ++part) starts[part] = counts_[part * parts_];
    each_piece([&](std::int64_t& next, std::int64_t first, const Boolean* mask, std::int64_t n) {
      const std::int64_t count = count_of(mask, n);
      loops().compress(dtype_, false)(out + next * size_, count, in_, first, mask, n);
      if (origins != nullptr)
        loops().compress(DType::I64, true)(origins + next, count, nullptr, first, mask, n);
      next += count;
    });
    return starts;
  }

 private:
  static std::int64_t count_of(const Boolean* mask, std::int64_t n) {
    std::int64_t count = 0;
    loops().fold(Reduction::Sum, DType::Bool, DType::I64)(&count, mask, 1, n, false);
    return count;
  }

  // Calls `use` with the mask of each part's elements. A NaN is under no limit, and so is in the last.
  template <class Use> void each_piece(const Use& use) {
    const Loop less = loops().elementwise(Op::Less, dtype_, 2);
    const Loop only_first = loops().elementwise(Op::Greater, DType::Bool, 0);
    parallel_for(parts_, parts_, [&](std::int64_t thread, int /*worker*/) {
      const Range own = share(length_, parts_, thread);
      for (std::int64_t first = own.begin; first < own.end; first += kPiece) {
        const std::int64_t n = std::min(kPiece, own.end - first);
        std::array<Boolean, kPiece> left;
        std::array<Boolean, kPiece> mask;
        left.fill(Boolean{1});
        for (int part = 0; part + 1 < parts_; ++part) {
          less(mask.data(), in_ + first * size_, limits_[part].data(), nullptr, n);
          loops().elementwise(Op::LogicalAnd, DType::Bool, 0)(mask.data(), mask.data(), left.data(), nullptr,
                                                              n);
          use(counts_[part * parts_ + thread], first, mask.data(), n);
          only_first(left.data(), left.data(), mask.data(), nullptr, n);
        }
        use(counts_[(parts_ - 1) * parts_ + thread], first, left.data(), n);
      }
    });
  }

  DType dtype_;
  std::int64_t size_;
  const std::byte* in_;
  std::int64_t length_;
  int parts_;
  std::vector<Scalar> limits_;
  std::vector<std::int64_t> counts_;  // by part, and then by thread
};

// NumPy's argsort needs no memory besides its result, so ours takes more only where there is plenty.
bool has_room_for(std::int64_t bytes) {
  constexpr std::size_t kShare = 16;
  return !system::address_space_limit() &&
         static_cast<std::size_t>(bytes) <= system::usable_memory() / kShare;
}

// Each thread sorts the positions of its own part, and then looks up where those came from.
bool sort_positions_in_parts(const Sort& sort, DType dtype, const std::byte* in, std::int64_t* out,
                             int threads) {
  const MemoryPtr keys = allocate_host(sort.length * size_of(dtype));
  const MemoryPtr memory = allocate_host(sort.length * sizeof(std::int64_t));
  auto* const origins = reinterpret_cast<std::int64_t*>(memory->address());
  const std::vector<std::int64_t> starts =
      Splitter(dtype, in, sort.length, threads).copy_to(keys->address(), origins);
  std::atomic<bool> failed{false};
  parallel_for(threads, threads, [&](std::int64_t part, int /*worker*/) {
    const std::span positions(out + starts[part], out + starts[part + 1]);
    std::iota(positions.begin(), positions.end(), 0);
    if (!row_sort(dtype, sort.is_stable, keys->address() + starts[part] * size_of(dtype), positions.data(),
                  std::ssize(positions)))
      failed = true;
    for (std::int64_t& position : positions) position = origins[starts[part] + position];
  });
  return !failed;
}

bool order_part(const Sort& sort, DType dtype, std::byte* row, Range part) {
  if (!sort.places.empty() && can_select(dtype))
    return select_in_part(dtype, row, part, {sort.places.data(), sort.places.size()}, row_sort);
  return row_sort(dtype, sort.is_stable, row + part.begin * size_of(dtype), nullptr, part.end - part.begin);
}

}  // namespace

void register_sort(RowSort sort) { row_sort = sort; }

void sort_on_host(const Sort& sort, DType dtype, const std::byte* in, std::byte* out) {
  const int threads = threads_for(sort.rows * sort.length);
  const std::int64_t size = size_of(dtype);
  std::atomic<bool> failed{false};
  // Small integers are sorted by their digits, in less time than splitting takes.
  const bool splits = sort.rows == 1 && threads > 1 && size >= 4 && kind_of(dtype) != kComplex;
  if (splits && sort.gives_positions && has_room_for(sort.length * (size + 8))) {
    failed = !sort_positions_in_parts(sort, dtype, in, reinterpret_cast<std::int64_t*>(out), threads);
  } else if (splits && !sort.gives_positions) {
    const std::vector<std::int64_t> starts = Splitter(dtype, in, sort.length, threads).copy_to(out, nullptr);
    parallel_for(threads, threads, [&](std::int64_t part, int /*worker*/) {
      if (!order_part(sort, dtype, out, {starts[part], starts[part + 1]})) failed = true;
    });
  } else {
    const std::int64_t chunks = std::min<std::int64_t>(sort.rows, threads == 1 ? 1 : 8 * threads);
    parallel_for(chunks, threads, [&](std::int64_t chunk, int /*worker*/) {
      const Range own = share(sort.rows, chunks, chunk);
      for (std::int64_t at = own.begin * sort.length; at < own.end * sort.length; at += sort.length) {
        if (sort.gives_positions) {
          auto* const positions = reinterpret_cast<std::int64_t*>(out) + at;
          std::iota(positions, positions + sort.length, 0);
          if (!row_sort(dtype, sort.is_stable, const_cast<std::byte*>(in) + at * size, positions,
                        sort.length))
            failed = true;
        } else {
          std::memcpy(out + at * size, in + at * size, sort.length * size);
          if (!order_part(sort, dtype, out + at * size, {0, sort.length})) failed = true;
        }
      }
    });
  }
  if (failed) throw std::bad_alloc();
}

}  // namespace omnum::cpu
