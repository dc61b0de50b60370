// Fourier transforms as passes of one kernel: see transform_ends.cl. Its source depends only on the dtypes, and on whether
// all lengths are powers of two.
#pragma once

#include "backends/emit/routine.h"

namespace omnum::emit {

// What a pass does besides its butterflies. They are the bits of its phase.
enum TransformFlag : std::uint8_t {
  kReadsHalf = 1,        // the rest of the spectrum is its mirror image
  kConjugatesFirst = 2,  // An inverse is the conjugate of the transform of the conjugate.
  kConjugatesLast = 4,
  kWritesHalf = 8,
  kMakesFilter = 16,  // The next four are Bluestein's method. This one reads no input.
  kChirpsFirst = 32,
  kFilters = 64,
  kChirpsLast = 128,
};

// A table has the first so many powers of a root, and then every so manieth.
inline constexpr int kFineRootBits = 11;

Launch plan_transform(const Routine& routine, std::span<const std::int64_t> starts, const Target& target);

// For a library: one pass that leaves the input in scratch memory, dense, cast, scaled, and cut or padded to its length.
Launch plan_staging(const Routine& routine, std::span<const std::int64_t> starts, const Target& target);

}  // namespace omnum::emit
