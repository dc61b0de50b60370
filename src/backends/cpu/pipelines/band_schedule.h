// Consecutive loop nests that run as one pass through memory, so that each finds in the cache what the others left there.
//
// The band axis of each nest is cut into slabs. One thread takes a slab through all the nests, as a wavefront in which
// each follows as closely as its dependences allow. An index that depends on another slab's work is left out, so a slab
// narrows from nest to nest, and threads never wait for each other. What was left out then runs in the program's order.
// Nothing is computed twice, and every element is in its own buffer, so the results are those of running the nests in turn.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backends/cpu/pipelines/row_footprints.h"

namespace omnum::cpu {

class BandSchedule : public NonCopyable {
 public:
  // Of as many of the nests as pays, from the first on. It allocates all that it will need.
  explicit BandSchedule(std::span<const NestRun> runs);

  // The nests that it takes. With none, the first should run by itself.
  std::size_t size() const { return stages_.size(); }

  // After a pause it goes on where it was.
  void run();

 private:
  // The lowest addresses of one stretch of memory that the earlier stages have still to touch.
  struct Front {
    std::int64_t read, write;
  };
  struct Slab {
    std::vector<Range> regions;       // by stage: the indices that are still to run here
    ByteSet left_reads, left_writes;  // by the indices that run elsewhere
    std::vector<std::size_t> front_of_footprint;
    std::vector<Front> fronts;
  };
  struct Leftover {
    std::size_t stage;
    Range indices;
  };

  bool is_major(std::int64_t points) const;
  std::vector<Range> regions_of(const Stage& stage) const;
  bool add(Stage stage);
  void find_fronts(Slab& slab) const;
  void find_leftovers();

  void run_band(std::size_t stage, Range indices, int worker);
  bool run_wave(std::size_t index, std::int64_t wave, int worker);
  void run_leftovers();

  bool is_forced_;
  int threads_ = 1;
  std::int64_t most_points_ = 0;
  std::vector<Stage> stages_;
  std::vector<Slab> slabs_;
  ByteSet touched_;
  std::int64_t waves_ = 1;  // in which a stage would cross its whole axis
  std::vector<Leftover> leftovers_;
  std::vector<std::vector<std::atomic<unsigned>>> faults_;  // by stage
  std::size_t worker_bytes_ = 0;
  MemoryPtr memory_;
  std::int64_t slabs_done_ = 0;
};

}  // namespace omnum::cpu
