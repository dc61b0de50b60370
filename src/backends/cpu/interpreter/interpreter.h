// Runs a plan on tiles, on one thread.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/interpreter/tile_plan.h"

namespace omnum::cpu {

class Interpreter {
 public:
  static std::size_t memory_needed(const TilePlan& plan);
  // What `run_part` leaves for `merge_parts`.
  static std::size_t partial_bytes(const TilePlan& plan);

  // The faults of each instruction are added to `faults`.
  Interpreter(const TilePlan& plan, const KernelArguments& arguments, std::span<std::byte* const> buffers,
              std::byte* memory, std::span<std::atomic<unsigned>> faults);

  // Parallel tiles, each with all of its reduction.
  void run(Range tiles);
  // The same for all within a band of one parallel axis. The columns of a tile of several rows can't be cut.
  void run_band(std::size_t axis, Range band);

  // One of the plan's parts of one parallel tile; and the end of that tile, from all its parts.
  void run_part(std::int64_t tile, Range part, std::byte* partial);
  void merge_parts(std::int64_t tile, const std::byte* partials, std::int64_t parts);

  // True if the last reduction is one that no further element could change.
  bool is_decided() const;

 private:
  void seek(const std::vector<Level>& levels, std::int64_t tile);
  // False after the last tile.
  bool advance(const std::vector<Level>& levels);
  Range bounds(std::size_t axis) const {
    return axis == band_axis_ ? band_ : Range{0, arguments_.extents[axis]};
  }
  void skip(std::int64_t elements);
  TileSize whole_tile() const;
  void set_size(TileSize size);
  std::int64_t position(std::size_t place) const;
  std::byte* address(std::size_t place) const {
    return buffers_[plan_.places[place].buffer] + position(place);
  }
  void load_wrapped(const Step& step);
  // What a band writes is wanted in the cache, by the next stage of its pipeline.
  bool may_stream() const { return band_axis_ == Tiling::kNoAxis; }
  void run_compiled(const Step& step);
  void run_between_wraps(const CompiledLoop& loop, TileSize size);
  std::byte* state(std::size_t reducer) const { return scratch_ + plan_.reducer_states[reducer]; }

  void reduce(Range part);
  void start_reducers(std::int64_t length);
  void absorb_tiles(Range tiles);
  void absorb_in_order(Range elements);
  void finish_reducers();
  void run_tile();
  void run_body();
  bool run_compiled_body(Axes moved);
  void run_epilogue();
  void commit(const Sequence& sequence);
  void run_sequence(const Sequence& sequence, Axes moved);
  void execute(const Step& step);
  void blame(Register value);

  const TilePlan& plan_;
  const KernelArguments& arguments_;
  std::span<std::atomic<unsigned>> faults_;
  std::span<std::byte* const> buffers_;
  std::byte* scratch_;
  void** slots_;
  jit::Argument* ports_;  // twice as many as any compiled loop has

  std::array<std::int64_t, kMaxRank> index_;  // of the tile's first element
  std::size_t band_axis_ = Tiling::kNoAxis;
  Range band_;
  TileSize size_{0, 0};
  std::array<std::int64_t, 4> counts_{};  // by form
  Axes moved_ = ~Axes{0};                 // since the body last ran
  std::int64_t absorbed_ = 0;
  bool watching_;
  bool careful_ = false;  // once a tile has faulted, more will
};

}  // namespace omnum::cpu
