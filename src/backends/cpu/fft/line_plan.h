// A plan that copies lines into the cache, and transforms them there by ducc0's passes.
#pragma once

#include <ducc0/fft/fft1d_impl.h>

#include "backends/cpu/fft/lanes.h"
#include "backends/cpu/fft/parts.h"

namespace omnum::cpu::fft {

using ducc0::Cmplx;

// `Number` is the precision T for a line that is alone, and else a vector of T with a line in each lane.
template <Transform::Kind kind, class T, class Stored, class Number> class LinePlan final : public FftPlan {
 public:
  static constexpr int64_t kLanes = sizeof(Number) / sizeof(T);  // NOLINT(bugprone-sizeof-expression)
  using Element = std::conditional_t<kind == Transform::Complex, Cmplx<Number>, Number>;

  explicit LinePlan(int64_t length) : length_(length), passes_(length, kLanes == 1) {}

  std::size_t bytes() const override { return passes_.footprint(); }
  std::size_t scratch_bytes() const override {
    return (kBunch * pitch() + passes_.bufsize()) * sizeof(Element);
  }

  void run(const FftBatch& batch, std::byte* scratch) const override { run(batch, scratch, {}); }

  // `finish` may change the transforms of the lines from a number on, before they are stored.
  void run(const FftBatch& batch, std::byte* scratch,
           const std::function<void(int64_t, Element*)>& finish) const {
    auto* const rows = reinterpret_cast<Element*>(scratch);
    const int64_t bunch = batch.in.stride == 1 && batch.out.stride == 1 ? 1 : kBunch;
    const int threads = kLanes == 1 ? batch.threads : 1;
    for (int64_t first = 0; first < batch.count; first += bunch * kLanes) {
      const int64_t count = std::min(bunch, divide_up(batch.count - first, kLanes));
      in_blocks(kind == Transform::ToReal, batch.in, count, threads, [&](int64_t row, Range block) {
        gather(batch, first + row * kLanes, block, reinterpret_cast<Vector*>(rows + row * pitch()));
      });
      std::array<const Element*, kBunch> results;
      for (int64_t row = 0; row < count; ++row) {
        Element* const line = rows + row * pitch();
        const bool is_forward = kind == Transform::FromReal || !batch.is_inverse;
        Element* const done = passes_.exec(line, rows + kBunch * pitch(), T{1}, is_forward, threads);
        if (finish) finish(first + row * kLanes, done);
        // The next row would overwrite a result that has ended in the passes' own memory.
        const bool must_move = done != line && row + 1 < count;
        if (must_move) std::copy_n(done, length_, line);
        results[row] = must_move ? line : done;
      }
      in_blocks(kind == Transform::FromReal, batch.out, count, threads, [&](int64_t row, Range block) {
        scatter(batch, first + row * kLanes, block, reinterpret_cast<const Vector*>(results[row]));
      });
    }
  }

 private:
  // Columns are moved so many vectors at a time, so that each visit to a row uses several whole cache lines.
  static constexpr int64_t kBunch = kLanes == 1 ? 1 : 16 / kLanes;
  using In = Lanes<T, Stored, kLanes, kind == Transform::FromReal ? 1 : 2>;
  using Out = Lanes<T, Stored, kLanes, kind == Transform::ToReal ? 1 : 2>;
  using Vector = typename In::Vector;

  // Rows that are a power of two apart would compete for the same sets of the cache.
  int64_t pitch() const { return length_ + 8 - length_ % 4; }

  // Of columns, so few elements at a time that their cache lines last from one vector to the next.
  template <class Move> void in_blocks(bool is_half, const FftLines& lines, int64_t rows, int threads,
                                       const Move& move) const {
    const int64_t length = is_half ? length_ / 2 + 1 : length_;
    const int64_t block = rows == 1 || lines.stride == 1 ? length : 16;
    in_parts(length, threads, [&](Range part) {
      for (int64_t begin = part.begin; begin < part.end; begin += block) {
        for (int64_t row = 0; row < rows; ++row) move(row, Range{begin, std::min(begin + block, part.end)});
      }
    });
  }

  // The real passes have a spectrum as FFTPACK does: the first real part, and then pairs, of which an even length has
  // only half of the last. These give the elements that are such pairs, and where an element's real part is.
  Range pairs_among(Range elements) const {
    return {std::max<int64_t>(elements.begin, 1), std::min(elements.end, (length_ + 1) / 2)};
  }
  static int64_t packed(int64_t i) { return std::max<int64_t>(2 * i - 1, 0); }

  void gather(const FftBatch& batch, int64_t first, Range part, Vector* __restrict row) const {
    const In lanes(batch.in, first, batch.count);
    const auto place = [](int64_t i) {
      return kind == Transform::ToReal ? packed(i) : i * std::ssize(typename In::Element{});
    };
    const auto put = [&](int64_t i, const typename In::Element& element) {
      row[place(i)] = element[0];
      if (kind == Transform::Complex || (kind == Transform::ToReal && i > 0 && 2 * i < length_))
        row[place(i) + 1] = element.back();
    };
    const Range given{part.begin, std::clamp(batch.given, part.begin, part.end)};
    const Range run = lanes.run_within(kind == Transform::ToReal ? pairs_among(given) : given);
    lanes.load_run(run, row + place(run.begin));
    if (given.begin < std::min(run.begin, given.end)) put(0, lanes.load(0));
    for (int64_t i = run.end; i < given.end; ++i) put(i, lanes.load(i));
    for (int64_t i = given.end; i < part.end; ++i) put(i, {});
  }

  void scatter(const FftBatch& batch, int64_t first, Range part, const Vector* __restrict row) const {
    const Out lanes(batch.out, first, batch.count);
    const Vector scale = Vector{} + static_cast<T>(batch.scale);
    typename Out::Element factors{scale};
    factors.back() = kind == Transform::FromReal && batch.is_inverse ? -scale : scale;
    const auto place = [&](int64_t i) {
      return kind == Transform::FromReal ? packed(i) : i * std::ssize(factors);
    };
    const auto put = [&](int64_t i) {
      typename Out::Element element{row[place(i)] * scale};
      if (kind == Transform::Complex || (kind == Transform::FromReal && i > 0 && 2 * i < length_))
        element.back() = row[place(i) + 1] * factors.back();
      lanes.store(i, element);
    };
    const Range run = lanes.run_within(kind == Transform::FromReal ? pairs_among(part) : part);
    lanes.store_run(run, row + place(run.begin), factors);
    if (part.begin < std::min(run.begin, part.end)) put(0);
    for (int64_t i = run.end; i < part.end; ++i) put(i);
  }

  int64_t length_;
  std::conditional_t<kind == Transform::Complex, ducc0::detail_fft::pocketfft_c<T>,
                     ducc0::detail_fft::pocketfft_r<T>>
      passes_;
};

}  // namespace omnum::cpu::fft
