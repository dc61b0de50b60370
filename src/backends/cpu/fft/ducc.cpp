// Transforms by ducc0's passes. This is built as a module for each instruction set: within the core, the linker would keep
// one copy of each inline function that the library uses, and it might be another set's.
#include <ducc0/fft/fft1d_impl.h>

#include <atomic>
#include <utility>

#include "backends/cpu/fft/plan.h"
#include "runtime/faults.h"

namespace omnum::cpu {
namespace {

using ducc0::Cmplx;
using std::int64_t;

decltype(&run_chunks) pool = nullptr;

// Calls `body` with a part of the numbers under `count` on each thread. The caller gets the others' faults.
template <class Body> void in_parts(int64_t count, int threads, const Body& body) {
  if (threads == 1) return body(Range{0, count});
  std::atomic<bool> failed{false};
  std::atomic<unsigned> faults{raised_faults()};
  const auto run = [&](int64_t part) {
    set_raised_faults(0);
    try {
      body(share(count, threads, part));
    } catch (const std::bad_alloc&) {
      failed = true;
    }
    faults |= raised_faults();
  };
  pool(
      threads, threads,
      [](const void* closure, int64_t part, int /*worker*/) {
        (*static_cast<decltype(&run)>(closure))(part);
      },
      &run);
  set_raised_faults(faults);
  if (failed) throw std::bad_alloc();
}

// `Number` is the precision T for a line that is alone, and else a vector of T.
template <Transform::Kind kind, class T, class Stored, class Number> class DuccPlan final : public FftPlan {
 public:
  explicit DuccPlan(int64_t length) : length_(length), passes_(length, kLanes == 1) {}

  std::size_t bytes() const override { return passes_.footprint(); }
  std::size_t scratch_bytes() const override {
    return (kBunch * pitch() + passes_.bufsize()) * sizeof(Element);
  }

  void run(const FftBatch& batch, std::byte* scratch) const override {
    auto* const rows = reinterpret_cast<Element*>(scratch);
    const int64_t bunch = batch.in.stride == 1 && batch.out.stride == 1 ? 1 : kBunch;
    const int threads = kLanes == 1 ? batch.threads : 1;
    for (int64_t first = 0; first < batch.count; first += bunch * kLanes) {
      const int64_t count = std::min(bunch, divide_up(batch.count - first, kLanes));
      std::array<const void*, kBunch> results;
      in_parts(kind == Transform::ToReal ? length_ / 2 + 1 : length_, threads, [&](Range part) {
        in_blocks(part, count, [&](int64_t row, Range block) {
          gather(batch, first + row * kLanes, block, rows + row * pitch());
        });
      });
      for (int64_t row = 0; row < count; ++row) {
        Element* const line = rows + row * pitch();
        const bool is_forward = kind == Transform::FromReal || !batch.is_inverse;
        const Element* const result = passes_.exec(line, rows + kBunch * pitch(), T{1}, is_forward, threads);
        // The next row would overwrite a result that has ended in the passes' own memory.
        const bool must_move = result != line && row + 1 < count;
        if (must_move) std::copy_n(result, length_, line);
        results[row] = must_move ? line : result;
      }
      in_parts(kind == Transform::FromReal ? length_ / 2 + 1 : length_, threads, [&](Range part) {
        in_blocks(part, count, [&](int64_t row, Range block) {
          scatter(batch, first + row * kLanes, block, static_cast<const Element*>(results[row]));
        });
      });
    }
  }

 private:
  static constexpr bool kIsComplex = kind == Transform::Complex;
  static constexpr int64_t kLanes = sizeof(Number) / sizeof(T);
  // Columns are moved so many vectors at a time, so that each visit to a row uses several whole cache lines.
  static constexpr int64_t kBunch = kLanes == 1 ? 1 : 16 / kLanes;
  using Element = std::conditional_t<kIsComplex, Cmplx<Number>, Number>;
  using Lines = std::array<Stored*, kLanes>;

  // Rows that are a power of two apart would compete for the same sets of the cache.
  int64_t pitch() const { return length_ + 8 - length_ % 4; }

  // Few enough elements at a time that their cache lines last from one vector to the next, even in one set.
  template <class Move> static void in_blocks(Range part, int64_t rows, const Move& move) {
    constexpr int64_t kBlock = 8;
    if (rows == 1) return move(0, part);
    for (int64_t begin = part.begin; begin < part.end; begin += kBlock) {
      for (int64_t row = 0; row < rows; ++row) move(row, Range{begin, std::min(begin + kBlock, part.end)});
    }
  }

  // Lanes past the last line repeat it, so they raise no fault of their own and store the same values.
  static Lines lines_of(const FftLines& lines, int64_t first, int64_t count, int64_t parts) {
    Lines starts;
    for (int64_t lane = 0; lane < kLanes; ++lane)
      starts[lane] =
          reinterpret_cast<Stored*>(lines.data) + std::min(first + lane, count - 1) * lines.step * parts;
    return starts;
  }

  [[gnu::always_inline]] static Number load(const Lines& lines, int64_t at) {
    if constexpr (kLanes == 1) {
      return lines[0][at];
    } else {
      // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from an alias of a dependent type.
      typedef T Vector __attribute__((vector_size(sizeof(Number))));
      return [&]<std::size_t... lane>(std::index_sequence<lane...>) {
        const Vector vector{lines[lane][at]...};
        return Number(reinterpret_cast<const T*>(&vector), ducc0::element_aligned_tag());
      }(std::make_index_sequence<kLanes>());
    }
  }

  template <class... Parts> [[gnu::always_inline]] static void store(const Lines& lines, int64_t at,
                                                                     const Parts&... parts) {
#pragma GCC unroll 16
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      Stored* next = lines[lane] + at;
      if constexpr (kLanes == 1) {
        ((*next++ = static_cast<Stored>(parts)), ...);
      } else {
        ((*next++ = static_cast<Stored>(parts[lane])), ...);
      }
    }
  }

  // The real passes have a spectrum as FFTPACK does: the first real part, and then pairs, of which an even length has
  // only half of the last.
  void gather(const FftBatch& batch, int64_t first, Range part, Element* __restrict row) const {
    constexpr int64_t kParts = kind == Transform::FromReal ? 1 : 2;
    const Lines lines = lines_of(batch.in, first, batch.count, kParts);
    const int64_t stride = batch.in.stride * kParts;
    const auto put = [&](int64_t i, const Number& real, const Number& imaginary) {
      if constexpr (kIsComplex) {
        row[i] = {real, imaginary};
      } else if constexpr (kind == Transform::FromReal) {
        row[i] = real;
      } else {
        row[std::max<int64_t>(2 * i - 1, 0)] = real;
        if (i > 0 && 2 * i < length_) row[2 * i] = imaginary;
      }
    };
    const int64_t given = std::clamp(batch.given, part.begin, part.end);
    for (int64_t i = part.begin; i < given; ++i)
      put(i, load(lines, i * stride), load(lines, i * stride + kParts - 1));
    for (int64_t i = given; i < part.end; ++i) put(i, T{0}, T{0});
  }

  void scatter(const FftBatch& batch, int64_t first, Range part, const Element* __restrict row) const {
    constexpr int64_t kParts = kind == Transform::ToReal ? 1 : 2;
    const Lines lines = lines_of(batch.out, first, batch.count, kParts);
    const int64_t stride = batch.out.stride * kParts;
    const Number scale = static_cast<T>(batch.scale);
    const Number zero = T{0};
    const bool is_inverse = batch.is_inverse;
    for (int64_t i = part.begin; i < part.end; ++i) {
      if constexpr (kIsComplex) {
        store(lines, i * stride, row[i].r * scale, row[i].i * scale);
      } else if constexpr (kind == Transform::ToReal) {
        store(lines, i * stride, row[i] * scale);
      } else {
        const Number imaginary = i > 0 && 2 * i < length_ ? row[2 * i] * scale : zero;
        store(lines, i * stride, row[std::max<int64_t>(2 * i - 1, 0)] * scale,
              is_inverse ? zero - imaginary : imaginary);
      }
    }
  }

  int64_t length_;
  std::conditional_t<kIsComplex, ducc0::detail_fft::pocketfft_c<T>, ducc0::detail_fft::pocketfft_r<T>>
      passes_;
};

template <Transform::Kind kind, class T, class Stored> FftPlan* plan_for(const FftRequest& request) {
  if (request.is_alone) return new DuccPlan<kind, T, Stored, T>(request.length);
  return new DuccPlan<kind, T, Stored, ducc0::native_simd<T>>(request.length);
}

template <Transform::Kind kind> FftPlan* plan_of_kind(const FftRequest& request) {
  if (request.precision == DType::F32) return plan_for<kind, float, float>(request);
  return request.stored == DType::F32 ? plan_for<kind, double, float>(request)
                                      : plan_for<kind, double, double>(request);
}

FftPlan* plan(const FftRequest& request) {
  switch (request.kind) {
    case Transform::FromReal: return plan_of_kind<Transform::FromReal>(request);
    case Transform::ToReal: return plan_of_kind<Transform::ToReal>(request);
    default: return plan_of_kind<Transform::Complex>(request);
  }
}

// One thread's part of a loop of the library's.
class Part final : public ducc0::Scheduler {
 public:
  explicit Part(Range range) : left_(range.begin, range.end) {}
  std::size_t num_threads() const override { return 1; }
  std::size_t thread_num() const override { return 0; }
  ducc0::detail_threading::Range getNext() override { return std::exchange(left_, {}); }

 private:
  ducc0::detail_threading::Range left_;
};

}  // namespace
}  // namespace omnum::cpu

// The passes of a long line ask for threads through this alone, so the library's own pool is not built.
// NOLINTNEXTLINE(performance-unnecessary-value-param): the library declares it.
void ducc0::detail_threading::execStatic(std::size_t nwork, std::size_t nthreads, std::size_t /*chunksize*/,
                                         std::function<void(Scheduler&)> func) {
  omnum::cpu::in_parts(static_cast<std::int64_t>(nwork), static_cast<int>(nthreads), [&](omnum::Range range) {
    omnum::cpu::Part part(range);
    func(part);
  });
}

extern "C" [[gnu::visibility("default")]] const omnum::cpu::FftLibrary* omnum_open_fft(
    decltype(&omnum::cpu::run_chunks) threads) {
  static constexpr omnum::cpu::FftLibrary kLibrary{OMNUM_FFT_LIBRARY, true, omnum::cpu::plan};
  omnum::cpu::pool = threads;
  return &kLibrary;
}
