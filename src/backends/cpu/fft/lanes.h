// Moving lines between memory and the lanes of vectors. That takes as long as their transforms, unless it is by shuffles.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "backends/cpu/fft/plan.h"

namespace omnum::cpu::fft {

using std::int64_t;

template <class T, int64_t width> struct VectorOf {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from an alias of a dependent type.
  typedef T type __attribute__((vector_size(width * sizeof(T))));
};

// So many lines of real numbers, or of complex ones if there are two parts, as vectors of T.
template <class T, class Stored, int64_t width, int64_t parts> class Lanes {
 public:
  using Vector = typename VectorOf<T, width>::type;
  using Element = std::array<Vector, parts>;

  // Lanes past the last line repeat it, so they raise no fault of their own and store the same values.
  Lanes(const FftLines& lines, int64_t first, int64_t count)
      : stride_(lines.stride * parts),
        are_neighbours_(width > 1 && lines.step == 1 && first + width <= count) {
    for (int64_t lane = 0; lane < width; ++lane)
      starts_[lane] =
          reinterpret_cast<Stored*>(lines.data) + std::min(first + lane, count - 1) * lines.step * parts;
  }

  // Of some elements, those at the start that `load_run` and `store_run` can take. None unless the lines are dense.
  Range run_within(Range elements) const {
    constexpr int64_t kUnit = std::max<int64_t>(width / parts, 1);
    const int64_t count =
        width > 1 && stride_ == parts ? std::max<int64_t>(elements.end - elements.begin, 0) : 0;
    return {elements.begin, elements.begin + count / kUnit * kUnit};
  }

  // The vectors are the parts of each element in turn.
  void load_run(Range run, Vector* __restrict vectors) const {
    for (int64_t at = run.begin * parts; at < run.end * parts; at += width, vectors += width) {
      std::array<Vector, width> square;
#pragma GCC unroll 16
      for (int64_t lane = 0; lane < width; ++lane) square[lane] = read(starts_[lane] + at);
      transpose(square);
#pragma GCC unroll 16
      for (int64_t i = 0; i < width; ++i) vectors[i] = square[i];
    }
  }

  void store_run(Range run, const Vector* __restrict vectors, const Element& factors) const {
    for (int64_t at = run.begin * parts; at < run.end * parts; at += width, vectors += width) {
      std::array<Vector, width> square;
#pragma GCC unroll 16
      for (int64_t i = 0; i < width; ++i) square[i] = vectors[i] * factors[i % parts];
      transpose(square);
#pragma GCC unroll 16
      for (int64_t lane = 0; lane < width; ++lane) write(starts_[lane] + at, square[lane]);
    }
  }

  [[gnu::always_inline]] Element load(int64_t i) const {
    const int64_t at = i * stride_;
    if constexpr (parts == 1) {
      return {are_neighbours_ ? read(starts_[0] + at) : gathered(at, kAll)};
    } else {
      if (!are_neighbours_) return {gathered(at, kAll), gathered(at + 1, kAll)};
      const Vector low = read(starts_[0] + at);
      const Vector high = read(starts_[0] + at + width);
      return {shuffle<[](int64_t lane) { return 2 * lane; }>(low, high, kAll),
              shuffle<[](int64_t lane) { return 2 * lane + 1; }>(low, high, kAll)};
    }
  }

  [[gnu::always_inline]] void store(int64_t i, const Element& element) const {
    const int64_t at = i * stride_;
    if (!are_neighbours_) {
#pragma GCC unroll 16
      for (int64_t lane = 0; lane < width; ++lane) {
        for (int64_t part = 0; part < parts; ++part)
          starts_[lane][at + part] = static_cast<Stored>(element[part][lane]);
      }
    } else if constexpr (parts == 1) {
      write(starts_[0] + at, element[0]);
    } else {
      write(starts_[0] + at,
            shuffle<[](int64_t lane) { return lane / 2 + lane % 2 * width; }>(element[0], element[1], kAll));
      write(starts_[0] + at + width,
            shuffle<[](int64_t lane) { return (width + lane) / 2 + lane % 2 * width; }>(element[0],
                                                                                        element[1], kAll));
    }
  }

 private:
  using StoredVector = typename VectorOf<Stored, width>::type;
  static constexpr auto kAll = std::make_integer_sequence<int64_t, width>();

  [[gnu::always_inline]] static Vector read(const Stored* from) {
    StoredVector stored;
    std::memcpy(&stored, from, sizeof stored);
    return __builtin_convertvector(stored, Vector);
  }
  [[gnu::always_inline]] static void write(Stored* to, Vector vector) {
    const auto stored = __builtin_convertvector(vector, StoredVector);
    std::memcpy(to, &stored, sizeof stored);
  }

  template <int64_t... lane> [[gnu::always_inline]] Vector gathered(
      int64_t at, std::integer_sequence<int64_t, lane...> /*lanes*/) const {
    return Vector{starts_[lane][at]...};
  }

  // `source` gives each lane's place in the two vectors, end to end.
  template <auto source, int64_t... lane>
  [[gnu::always_inline]] static Vector shuffle(Vector a, Vector b,
                                               std::integer_sequence<int64_t, lane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, source(lane)...);
  }

  // Swaps the blocks of that side which lie across the diagonal from each other, and then the larger ones.
  template <int64_t side = 1> [[gnu::always_inline]] static void transpose(
      std::array<Vector, width>& square) {
    if constexpr (side < width) {
#pragma GCC unroll 16
      for (int64_t i = 0; i < width; ++i) {
        if ((i & side) != 0) continue;
        const Vector upper = square[i];
        const Vector lower = square[i + side];
        square[i] = shuffle<[](int64_t lane) { return (lane & side) != 0 ? width + lane - side : lane; }>(
            upper, lower, kAll);
        square[i + side] =
            shuffle<[](int64_t lane) { return (lane & side) != 0 ? width + lane : lane + side; }>(
                upper, lower, kAll);
      }
      transpose<2 * side>(square);
    }
  }

  std::array<Stored*, width> starts_;
  int64_t stride_;
  bool are_neighbours_;  // Each element of the lines is then a run of memory.
};

}  // namespace omnum::cpu::fft
