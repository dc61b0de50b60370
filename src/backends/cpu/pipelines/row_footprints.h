// The memory that a loop nest touches, as a function of the index along one of its axes: the band axis. A pipeline finds
// its dependences from this alone, so it needs to know nothing of stencils, boundaries or time steps.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/cpu/interpreter/nest_run.h"

namespace omnum::cpu {

// An interval of bytes that moves through memory with the index. It may take in bytes that are not touched.
struct RowFootprint {
  Range indices;        // for which it holds
  Range first;          // the addresses that the first of those touches
  std::int64_t stride;  // never negative
  bool writes;

  // Each is empty if there are none.
  Range bytes_of(Range some) const;
  Range indices_touching(Range bytes) const;
};

// A nest that a pipeline may run band by band.
struct Stage {
  // The axes outside the band axis have at most so many indices in all. Each of those planes has footprints of its own.
  Stage(const NestRun& run, std::int64_t most_planes);

  const NestRun* run;
  // With no band axis, the whole nest is one index.
  std::size_t axis = Tiling::kNoAxis;
  std::int64_t extent = 1;
  std::int64_t points;
  std::vector<RowFootprint> footprints;
};

// Addresses, as intervals that are ascending and apart.
class ByteSet {
 public:
  void add(Range bytes);
  std::span<const Range> intersecting(Range bytes) const;
  std::span<const Range> all() const { return intervals_; }

 private:
  std::vector<Range> intervals_;
};

}  // namespace omnum::cpu
