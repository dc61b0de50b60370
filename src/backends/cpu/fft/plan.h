// What a library of Fourier transforms gives the CPU engine: plans that transform some lines.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/thread_pool.h"
#include "ir/routine.h"

namespace omnum::cpu {

struct FftRequest {
  Transform::Kind kind = Transform::Complex;
  DType precision = DType::F64;
  DType stored = DType::F64;  // the real part of what is read and written
  std::int64_t length = 1;
  // Lines are taken one at a time, where otherwise each has a lane of a vector.
  bool is_alone = false;

  bool operator==(const FftRequest&) const = default;
};

// The stride is along a line, and the step from one line to the next. Both count elements.
struct FftLines {
  std::byte* data = nullptr;
  std::int64_t step = 0, stride = 1;
};

// `in` and `out` are the same lines, or share no memory.
struct FftBatch {
  FftLines in, out;
  std::int64_t count = 1;
  std::int64_t given = 0;  // of each input line's elements. The rest are zeros.
  bool is_inverse = false;
  double scale = 1;
  int threads = 1;  // for a line that is alone
};

// Any number of threads may run one at once. A line's bits do not depend on the batch that it is in.
class FftPlan {
 public:
  virtual ~FftPlan() = default;
  virtual std::size_t bytes() const = 0;
  virtual std::size_t scratch_bytes() const = 0;
  // The scratch memory is aligned for any vector. Throws std::bad_alloc.
  virtual void run(const FftBatch& batch, std::byte* scratch) const = 0;
};

struct FftLibrary {
  const char* name;
  // True if it takes a `precision` other than `stored`.
  bool widens;
  // The caller owns the plan.
  FftPlan* (*plan)(const FftRequest& request);
};

// What a module exports as `omnum_open_fft`. It is given the thread pool.
using OpenFftLibrary = const FftLibrary*(decltype(&run_chunks) pool);

}  // namespace omnum::cpu
