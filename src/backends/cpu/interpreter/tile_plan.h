// A kernel with its sizes known, as the steps that the interpreter runs on each tile.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/interpreter/reducer.h"
#include "backends/cpu/interpreter/tiling.h"
#include "backends/cpu/jit/tile_function.h"
#include "backends/cpu/loops.h"

namespace omnum::cpu {

// Names a pointer to one packed value. Slot 0 is unused, and stands for no operand.
using Slot = std::uint16_t;

// An access in bytes, without its offset. That of an index is in no buffer, and counts in ones.
struct Place {
  static constexpr int kNoBuffer = -1;

  int buffer = kNoBuffer;
  std::int64_t element_bytes = 1;
  Dims strides;
  std::vector<Wrap> wraps;
  std::int64_t row_stride = 0;  // These two count elements.
  std::int64_t col_stride = 0;
};

struct Step {
  enum Kind : std::uint8_t {
    Point,     // out points into memory: the tile is packed there already
    Gather,    // out = the tile of a place
    Wrapped,   // the same for a place with wraps. If none is in the tile, it may point instead.
    LookUp,    // the same, with each element moved by its offset in in[0]
    Count,     // out = the indices of a place
    Spread,    // out = in[0], repeated to a larger form
    Apply,     // out = loop(in...)
    Compiled,  // the outputs of a compiled loop, among them out if there is one
    Reduce,    // out = all of a reduction, as one tile holds all that it reduces
    Absorb,    // a reducer takes in[0]
    Scatter,   // the tile of a place = in[0]
  };

  Kind kind = Apply;
  Form form = kUniform;
  Form source_form = kUniform;  // Spread and LookUp
  Slot out = 0;
  std::array<Slot, kMaxArity> in{};
  std::uint16_t target = 0;  // the place, the reducer or the compiled loop
  Register value = 0;
  // The step is run again only when the tile has moved along one of these axes, or changed its size.
  Axes depends = ~Axes{0};
  Loop loop = nullptr;
  Move move = nullptr;
  Lookup lookup = nullptr;
};

// Machine code that does the work of many steps in one pass over a tile.
struct CompiledLoop {
  // Where one port of the function is: in a slot, or else at a place.
  struct Port {
    Slot slot = 0;
    std::uint16_t place = 0;
    bool is_output = false;
    bool has_packed_rows = false;  // Its row stride is then the tile's width.
    std::int64_t row_bytes = 0, col_bytes = 0;
  };

  jit::TileFunction source;
  std::shared_ptr<jit::Function> function;
  std::vector<Port> ports;
  // The indices at which a port wraps, ascending. The function runs on the blocks between them.
  std::vector<std::int64_t> row_cuts, col_cuts;
  bool has_wraps = false;  // along any axis
};

// The steps before `commit` only write scratch memory, or memory that the kernel does not read. So they
// can be run a second time, one by one, to see which raised a fault. A compiled loop alone may update memory in place
// sooner, and `undo` then puts the old elements back.
struct Sequence {
  std::vector<Step> steps;
  std::size_t commit = 0;
  std::vector<Step> undo;
  std::int64_t scratch_bytes = 0;  // of its values
};

struct SlotHome {
  int constant = -1;
  std::size_t offset = 0;  // else in scratch memory, unless a Point step sets it
};

struct TilePlan {
  Tiling tiling;
  std::vector<Place> places;
  // If a reduction spans tiles, `body` runs on each, and `epilogue` once they are all absorbed.
  Sequence body, epilogue;
  // If there are compiled loops, this runs in place of `body` until a tile faults.
  Sequence compiled_body;
  std::vector<CompiledLoop> compiled_loops;
  bool has_short_rows = false;  // Their code then takes no row that is cut short.
  std::vector<Reducer> reducers;
  std::vector<std::size_t> reducer_states;  // in scratch memory
  std::vector<Register> reducer_values;
  // For `any` or `all` of everything, the element that settles it.
  std::optional<bool> decisive;
  std::vector<SlotHome> slots;
  std::size_t scratch_bytes = 0;
  // The reduced axes, if their elements must be met in order.
  Axes ordered_axes = 0;
  bool is_watched = false;  // some instruction may have to warn
  std::optional<SumTree> tree;

  // A thread's share of each reduction: elements if they are ordered, and else tiles.
  Range part(std::int64_t parts, std::int64_t index) const;
};

// It holds for any offsets and constants.
TilePlan plan_tiles(const CpuProgram& program, const KernelArguments& arguments);
// The same with compiled loops, whose code may be still to come. Nothing if none would pay.
std::optional<TilePlan> plan_compiled_tiles(const CpuProgram& program, const KernelArguments& arguments,
                                            const jit::Target& target);

}  // namespace omnum::cpu
