// A plan for one long line, which it takes as a matrix: the four-step method. So the line has whole vectors and all
// threads, and is passed over only twice. A real line is taken as half as many complex numbers.
#pragma once

#include <cmath>
#include <vector>

#include "backends/cpu/fft/line_plan.h"

namespace omnum::cpu::fft {

// The height of the matrix for that many complex numbers. 0 if they are too few, or make none that is nearly square.
inline int64_t height_for(int64_t count) {
  constexpr int64_t kLeastCount = 16384;
  constexpr int64_t kWidest = 16384;
  for (auto height = static_cast<int64_t>(std::sqrt(count));
       count >= kLeastCount && height >= 32 && height * kWidest >= count; --height) {
    if (count % height == 0) return height;
  }
  return 0;
}

template <class T, class Stored> class LongPlan final : public FftPlan {
 public:
  LongPlan(Transform::Kind kind, int64_t length, int64_t height)
      : kind_(kind),
        length_(length),
        count_(kind == Transform::Complex ? length : length / 2),
        height_(height),
        width_(count_ / height),
        down_(height_),
        across_(width_),
        roots_(length),
        turns_(height) {
    for (int64_t k = 0; k < height_; ++k) {
      for (int64_t lane = 0; lane < Columns::kLanes; ++lane) {
        turns_[k].r[lane] = root(k * lane).r;
        turns_[k].i[lane] = root(k * lane).i;
      }
    }
  }

  std::size_t bytes() const override {
    return down_.bytes() + across_.bytes() + roots_.footprint() + height_ * sizeof(turns_[0]);
  }
  // Only those pages are touched that the layouts call for.
  std::size_t scratch_bytes() const override { return 2 * (count_ + 1) * sizeof(Cmplx<T>); }

  void run(const FftBatch& batch, std::byte* scratch) const override {
    const int64_t in_parts_each = kind_ == Transform::FromReal ? 1 : 2;
    const int64_t out_parts_each = kind_ == Transform::ToReal ? 1 : 2;
    auto* const spare = reinterpret_cast<T*>(scratch);
    for (int64_t line = 0; line < batch.count; ++line) {
      auto* const in = reinterpret_cast<Stored*>(batch.in.data) + line * batch.in.step * in_parts_each;
      auto* const out = reinterpret_cast<Stored*>(batch.out.data) + line * batch.out.step * out_parts_each;
      const bool reads_input = kIsStoredAsIs && kind_ != Transform::ToReal && batch.in.stride == 1 &&
                               batch.given == length_ && in != out;
      const bool writes_output = kIsStoredAsIs && batch.out.stride == 1;
      auto* const source = reads_input ? reinterpret_cast<T*>(in) : spare;
      auto* const result = writes_output ? reinterpret_cast<T*>(out) : spare + 2 * (count_ + 1);
      if (!reads_input)
        copy(in, batch.in.stride, batch.given, source, 1, kind_ == Transform::ToReal ? count_ + 1 : length_,
             in_parts_each, batch.threads);
      if (kind_ == Transform::ToReal) untangle(reinterpret_cast<Cmplx<T>*>(source), batch);
      transform(source, result, batch);
      if (kind_ == Transform::FromReal) untangle(reinterpret_cast<Cmplx<T>*>(result), batch);
      const int64_t kept = kind_ == Transform::FromReal ? count_ + 1 : length_;
      if (!writes_output) copy(result, 1, kept, out, batch.out.stride, kept, out_parts_each, batch.threads);
    }
  }

 private:
  static constexpr bool kIsStoredAsIs = std::is_same_v<T, Stored>;
  static constexpr int64_t kBunch = 16;
  using Columns = LinePlan<Transform::Complex, T, T, ducc0::native_simd<T>>;

  // exp(2 pi i power / count_).
  Cmplx<T> root(int64_t power) const { return roots_[power * (length_ / count_)]; }

  // Elements past those that are given become zeros.
  template <class From, class To>
  static void copy(const From* from, int64_t from_stride, int64_t given, To* to, int64_t to_stride,
                   int64_t count, int64_t parts, int threads) {
    in_parts(count, threads, [&](Range range) {
      const int64_t end = std::clamp(given, range.begin, range.end);
      if (from_stride == 1 && to_stride == 1)
        std::copy(from + range.begin * parts, from + end * parts, to + range.begin * parts);
      for (int64_t i = from_stride == 1 && to_stride == 1 ? end : range.begin; i < range.end; ++i) {
        for (int64_t part = 0; part < parts; ++part)
          to[i * to_stride * parts + part] =
              i < end ? static_cast<To>(from[i * from_stride * parts + part]) : 0;
      }
    });
  }

  // Each thread takes whole bunches of the columns.
  template <class Run> static void in_columns(const Columns& plan, int64_t columns, int threads,
                                              const Run& run) {
    in_parts(divide_up(columns, kBunch), threads, [&](Range bunches) {
      ducc0::aligned_array<std::byte> scratch(plan.scratch_bytes());
      run(bunches.begin * kBunch, std::min(bunches.end * kBunch, columns) - bunches.begin * kBunch,
          scratch.data());
    });
  }

  // The source's columns become rows of the result, and are turned. Then the result's columns are transformed in place.
  void transform(T* source, T* result, const FftBatch& batch) const {
    const bool is_inverse = batch.is_inverse && kind_ != Transform::FromReal;
    const auto at = [](T* numbers, int64_t i) { return reinterpret_cast<std::byte*>(numbers + 2 * i); };
    in_columns(down_, width_, batch.threads, [&](int64_t first, int64_t count, std::byte* scratch) {
      down_.run({{at(source, first), 1, width_},
                 {at(result, first * height_), height_, 1},
                 count,
                 height_,
                 is_inverse},
                scratch, [&](int64_t line, typename Columns::Element* column) {
                  turn(first + line, column, is_inverse);
                });
    });
    in_columns(across_, height_, batch.threads, [&](int64_t first, int64_t count, std::byte* scratch) {
      const FftLines columns{at(result, first), 1, height_};
      across_.run({columns, columns, count, width_, is_inverse, batch.scale}, scratch);
    });
  }

  // Element k of column j is multiplied by the root of power k * j.
  void turn(int64_t first, typename Columns::Element* columns, bool is_inverse) const {
    const int64_t last = std::min(width_ - first, Columns::kLanes) - 1;
    for (int64_t k = 0; k < height_; ++k) {
      auto factor = turns_[k] * root(k * first);
      // Lanes past the last column repeat it, and must stay equal to it.
      for (int64_t lane = last + 1; lane < Columns::kLanes; ++lane) {
        factor.r[lane] = T{factor.r[last]};
        factor.i[lane] = T{factor.i[last]};
      }
      columns[k] = columns[k] * (is_inverse ? factor : factor.conj());
    }
  }

  // Between the transform of a real line and that of its pairs as complex numbers, either way, in place.
  void untangle(Cmplx<T>* z, const FftBatch& batch) const {
    const bool is_forward = kind_ == Transform::FromReal;
    const T half = is_forward ? T{0.5} : T{1};
    const T sign = is_forward && batch.is_inverse ? -half : half;
    const Cmplx<T> first = z[0];
    z[0] =
        is_forward ? Cmplx<T>{first.r + first.i, 0} : Cmplx<T>{first.r + z[count_].r, first.r - z[count_].r};
    z[count_] = {first.r - first.i, 0};
    in_parts(count_ / 2, batch.threads, [&](Range range) {
      for (int64_t k = range.begin + 1; k <= range.end; ++k) {
        const Cmplx<T> even = z[k] + z[count_ - k].conj();
        const Cmplx<T> odd = (z[k] - z[count_ - k].conj()) * (is_forward ? roots_[k].conj() : roots_[k]);
        const Cmplx<T> turned = is_forward ? Cmplx<T>{odd.i, -odd.r} : Cmplx<T>{-odd.i, odd.r};
        z[k] = {half * (even.r + turned.r), sign * (even.i + turned.i)};
        z[count_ - k] = {half * (even.r - turned.r), sign * (turned.i - even.i)};
      }
    });
  }

  Transform::Kind kind_;
  int64_t length_, count_, height_, width_;
  Columns down_, across_;
  ducc0::UnityRoots<T, Cmplx<T>> roots_;
  std::vector<typename Columns::Element> turns_;  // for each k, the roots of power k * lane
};

}  // namespace omnum::cpu::fft
