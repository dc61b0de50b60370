#include "backends/cpu/interpreter/interpreter.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "backends/cpu/interpreter/wrapped_gather.h"
#include "runtime/faults.h"

namespace omnum::cpu {
namespace {

// A value of one column is packed as if it were one row.
Block block_of(Form form, TileSize size, std::int64_t row_stride, std::int64_t col_stride) {
  if (form == kByRow) return {1, size.rows, 0, row_stride};
  return {size.rows_of(form), size.cols_of(form), row_stride, col_stride};
}

void count(std::int64_t* out, std::int64_t first, const Block& block) {
  for (std::int64_t r = 0; r < block.rows; ++r, out += block.cols) {
    const auto [rows, cols, row_stride, col_stride] = block;
    for (std::int64_t c = 0, value = first + r * row_stride; c < cols; ++c, value += col_stride)
      out[c] = value;
  }
}

}  // namespace

std::size_t Interpreter::memory_needed(const TilePlan& plan) {
  std::size_t ports = 0;
  for (const CompiledLoop& loop : plan.compiled_loops) ports = std::max(ports, loop.ports.size());
  return plan.scratch_bytes +
         whole_lines(plan.slots.size() * sizeof(void*) + 2 * ports * sizeof(jit::Argument));
}

std::size_t Interpreter::partial_bytes(const TilePlan& plan) {
  std::size_t bytes = 0;
  for (const Reducer& reducer : plan.reducers) bytes += reducer.partial_bytes();
  return bytes;
}

Interpreter::Interpreter(const TilePlan& plan, const KernelArguments& arguments,
                         std::span<std::byte* const> buffers, std::byte* memory,
                         std::span<std::atomic<unsigned>> faults)
    : plan_(plan),
      arguments_(arguments),
      faults_(faults),
      buffers_(buffers),
      scratch_(memory),
      slots_(reinterpret_cast<void**>(memory + plan.scratch_bytes)),
      ports_(reinterpret_cast<jit::Argument*>(slots_ + plan.slots.size())),
      watching_(plan.is_watched) {
  std::fill_n(index_.begin(), arguments.extents.size(), 0);
  for (std::size_t slot = 0; slot < plan.slots.size(); ++slot) {
    const SlotHome& home = plan.slots[slot];
    slots_[slot] = home.constant >= 0 ? const_cast<void*>(arguments.constants[home.constant].data())
                                      : scratch_ + home.offset;
  }
  set_raised_faults(0);
}

void Interpreter::seek(const std::vector<Level>& levels, std::int64_t tile) {
  for (std::size_t i = levels.size(); i-- > 0;) {
    index_[levels[i].axis] = tile % levels[i].count * levels[i].step;
    moved_ |= axis_bit(levels[i].axis);
    tile /= levels[i].count;
  }
}

bool Interpreter::advance(const std::vector<Level>& levels) {
  for (std::size_t i = levels.size(); i-- > 0;) {
    const Level& level = levels[i];
    moved_ |= axis_bit(level.axis);
    index_[level.axis] += level.step;
    if (index_[level.axis] < bounds(level.axis).end) return true;
    index_[level.axis] = bounds(level.axis).begin;
  }
  return false;
}

TileSize Interpreter::whole_tile() const {
  const Tiling& tiling = plan_.tiling;
  const auto left = [&](std::size_t axis, std::int64_t step) {
    return axis == Tiling::kNoAxis ? 1 : std::min(step, bounds(axis).end - index_[axis]);
  };
  return {left(tiling.row_axis, tiling.size.rows), left(tiling.col_axis, tiling.size.cols)};
}

void Interpreter::set_size(TileSize size) {
  if (size == size_) return;
  size_ = size;
  counts_ = {1, size.rows, size.cols, size.rows * size.cols};
  moved_ = ~Axes{0};
}

// Moves on by so many elements of the ordered axes.
void Interpreter::skip(std::int64_t elements) {
  for (Axes left = plan_.ordered_axes; left != 0 && elements != 0;) {
    const std::size_t axis = std::bit_width(left) - 1;
    const std::int64_t extent = arguments_.extents[axis];
    const std::int64_t before = index_[axis];
    const std::int64_t index = before + elements;
    // Most steps stay within the axis, and need no division.
    elements = index < extent ? 0 : index / extent;
    index_[axis] = index - elements * extent;
    if (index_[axis] != before) moved_ |= axis_bit(axis);
    left &= ~axis_bit(axis);
  }
}

std::int64_t Interpreter::position(std::size_t place) const {
  const Place& where = plan_.places[place];
  std::int64_t offset = arguments_.accesses[place].offset * where.element_bytes;
  for (std::size_t axis = 0; axis < where.strides.size(); ++axis)
    offset += index_[axis] * where.strides[axis];
  return offset;
}

void Interpreter::load_wrapped(const Step& step) {
  const Place& place = plan_.places[step.target];
  const Tiling& tiling = plan_.tiling;
  const Block tile{size_.rows_of(step.form), size_.cols_of(step.form), place.row_stride, place.col_stride};
  std::byte* first = address(step.target);
  Stretches rows{{0, 0}};
  Stretches cols{{0, 0}};
  for (const auto& [axis, from, by] : place.wraps) {
    const std::int64_t at = from - index_[axis];
    if (at <= 0) first += by;
    if (at > 0 && axis == tiling.row_axis && at < tile.rows) rows.push_back({at, rows.back().shift + by});
    if (at > 0 && axis == tiling.col_axis && at < tile.cols) cols.push_back({at, cols.back().shift + by});
  }
  const bool is_dense =
      (tile.cols == 1 || tile.col_stride == 1) && (tile.rows == 1 || tile.row_stride == tile.cols);
  if (is_dense && rows.size() == 1 && cols.size() == 1) {
    slots_[step.out] = first;
    return;
  }
  std::byte* const packed = scratch_ + plan_.slots[step.out].offset;
  slots_[step.out] = packed;
  gather_wrapped(packed, first, place.element_bytes, tile, rows, cols);
}

void Interpreter::run_between_wraps(const CompiledLoop& loop, TileSize size) {
  const Tiling& tiling = plan_.tiling;
  const auto next_cut = [&](const std::vector<std::int64_t>& cuts, std::size_t axis, std::int64_t from,
                            std::int64_t end) {
    const auto cut = cuts.empty() ? cuts.end() : std::ranges::upper_bound(cuts, index_[axis] + from);
    return cut != cuts.end() ? std::min(*cut - index_[axis], end) : end;
  };
  jit::Argument* const moved = ports_ + loop.ports.size();
  for (Range rows; rows.end < size.rows;) {
    rows = {rows.end, next_cut(loop.row_cuts, tiling.row_axis, rows.end, size.rows)};
    for (Range cols; cols.end < size.cols;) {
      cols = {cols.end, next_cut(loop.col_cuts, tiling.col_axis, cols.end, size.cols)};
      for (std::size_t i = 0; i < loop.ports.size(); ++i) {
        moved[i] = ports_[i];
        moved[i].address += rows.begin * moved[i].row_stride + cols.begin * moved[i].col_stride;
        if (loop.ports[i].slot != 0) continue;
        for (const auto& [axis, from, by] : plan_.places[loop.ports[i].place].wraps) {
          const std::int64_t within =
              (axis == tiling.row_axis ? rows.begin : 0) + (axis == tiling.col_axis ? cols.begin : 0);
          if (index_[axis] + within >= from) moved[i].address += by;
        }
      }
      jit::entry_of (*loop.function)(moved, rows.end - rows.begin, cols.end - cols.begin, may_stream());
    }
  }
}

void Interpreter::run_compiled(const Step& step) {
  const CompiledLoop& loop = plan_.compiled_loops[step.target];
  for (jit::Argument* argument = ports_; const CompiledLoop::Port& port : loop.ports) {
    *argument = {nullptr, port.has_packed_rows ? size_.cols * port.col_bytes : port.row_bytes,
                 port.col_bytes};
    if (port.slot != 0) {
      argument->address = static_cast<std::byte*>(slots_[port.slot]);
    } else if (plan_.places[port.place].buffer == Place::kNoBuffer) {
      argument->address = std::bit_cast<std::byte*>(position(port.place));
    } else {
      argument->address = address(port.place);
    }
    ++argument;
  }
  const Block block = block_of(step.form, size_, 0, 0);
  loop.has_wraps ? run_between_wraps(loop, {block.rows, block.cols})
                 : jit::entry_of(*loop.function)(ports_, block.rows, block.cols, may_stream());
}

[[gnu::always_inline]] inline void Interpreter::execute(const Step& step) {
  void*& out = slots_[step.out];
  void* const in = slots_[step.in[0]];
  if (step.kind == Step::Apply)
    return step.loop(out, in, slots_[step.in[1]], slots_[step.in[2]], counts_[step.form]);
  if (step.kind == Step::Compiled) return run_compiled(step);
  if (step.kind == Step::Spread) {
    if (step.source_form == kUniform) return step.move(out, in, {1, counts_[step.form], 0, 0});
    const bool by_row = step.source_form == kByRow;
    return step.move(out, in, {size_.rows, size_.cols, by_row ? 1 : 0, by_row ? 0 : 1});
  }
  if (step.kind == Step::Reduce) return plan_.reducers[step.target].reduce(state(step.target), in, size_);
  if (step.kind == Step::Absorb) {
    // A search has one reduced axis.
    const std::int64_t first = index_[plan_.tiling.reduced.back().axis];
    return plan_.reducers[step.target].absorb(state(step.target), absorbed_, in, size_, first);
  }
  if (step.kind == Step::Wrapped) return load_wrapped(step);
  const Place& place = plan_.places[step.target];
  if (step.kind == Step::Point) {
    out = address(step.target);
    return;
  }
  const Block block = block_of(step.form, size_, place.row_stride, place.col_stride);
  if (step.kind == Step::Count) return count(static_cast<std::int64_t*>(out), position(step.target), block);
  std::byte* const memory = address(step.target);
  if (step.kind == Step::Gather) return step.move(out, memory, block);
  if (step.kind == Step::LookUp) {
    const std::int64_t by_row = (step.source_form & kByRow) != 0 ? size_.cols_of(step.source_form) : 0;
    return step.lookup(out, memory, block, static_cast<const std::int64_t*>(in),
                       block_of(step.form, size_, by_row, (step.source_form & kByCol) != 0 ? 1 : 0));
  }
  if (memory != in) step.move(memory, in, block);
}

void Interpreter::blame(Register value) {
  const unsigned faults = take_raised_faults() & arguments_.fp_warning_masks[value].faults;
  if ((faults & ~faults_[value].load(std::memory_order_relaxed)) != 0) faults_[value] |= faults;
}

// Reading the flags after each step would cost a fifth of the time, so it is done once a tile.
void Interpreter::run_sequence(const Sequence& sequence, Axes moved) {
  const std::span steps(sequence.steps);
  if (!careful_) {
    for (const Step& step : steps.first(sequence.commit)) {
      if ((step.depends & moved) != 0) execute(step);
    }
    careful_ = watching_ && take_raised_faults() != 0;
  }
  if (careful_) {
    for (const Step& step : steps.first(sequence.commit)) {
      if ((step.depends & moved) == 0) continue;
      execute(step);
      blame(step.value);
    }
  }
  commit(sequence);
}

void Interpreter::commit(const Sequence& sequence) {
  for (const Step& step : std::span(sequence.steps).subspan(sequence.commit)) {
    execute(step);
    if (watching_ && (step.kind == Step::Absorb || step.kind == Step::Apply)) blame(step.value);
  }
}

// False if the tile faulted, and is as it was: only the interpreter can tell which operation to blame.
bool Interpreter::run_compiled_body(Axes moved) {
  const Sequence& sequence = plan_.compiled_body;
  for (const Step& step : std::span(sequence.steps).first(sequence.commit)) {
    if ((step.depends & moved) != 0) execute(step);
  }
  careful_ = watching_ && take_raised_faults() != 0;
  if (!careful_) commit(sequence);
  for (const Step& step : sequence.undo) {
    // Hazard: a tile that is run again starts from the elements that it had.
    if (careful_) execute(step);
  }
  return !careful_;
}

void Interpreter::run_body() {
  Axes moved = std::exchange(moved_, 0);
  if (!plan_.compiled_loops.empty() && !careful_ &&
      (!plan_.has_short_rows || size_.cols == plan_.tiling.size.cols)) {
    if (run_compiled_body(moved)) return;
    moved = ~Axes{0};
  }
  run_sequence(plan_.body, moved);
}

void Interpreter::start_reducers(std::int64_t length) {
  for (std::size_t i = 0; i < plan_.reducers.size(); ++i) plan_.reducers[i].start(state(i), length);
}

void Interpreter::finish_reducers() {
  for (std::size_t i = 0; i < plan_.reducers.size(); ++i) {
    plan_.reducers[i].finish(state(i), size_);
    blame(plan_.reducer_values[i]);
  }
}

bool Interpreter::is_decided() const {
  return plan_.decisive && (*state(0) != std::byte{0}) == *plan_.decisive;
}

void Interpreter::absorb_tiles(Range tiles) {
  seek(plan_.tiling.reduced, tiles.begin);
  for (absorbed_ = 0; absorbed_ < tiles.end - tiles.begin; ++absorbed_) {
    set_size(whole_tile());
    run_body();
    advance(plan_.tiling.reduced);
    if (is_decided()) break;
  }
}

// The range may begin and end anywhere in a row, so the tiles at its ends are cut to fit.
void Interpreter::absorb_in_order(Range elements) {
  const Tiling& tiling = plan_.tiling;
  const Form along = tiling.form_of(plan_.ordered_axes);
  for (std::size_t axis = 0; axis < arguments_.extents.size(); ++axis) {
    if (has_axis(plan_.ordered_axes, axis)) index_[axis] = 0;
  }
  moved_ |= plan_.ordered_axes;
  skip(elements.begin);
  absorbed_ = 0;
  for (std::int64_t left = elements.end - elements.begin; left > 0; ++absorbed_) {
    TileSize size = whole_tile();
    if ((along & kByCol) != 0) size.cols = std::min(size.cols, left);
    if (along == kFull && size.cols < tiling.size.cols) size.rows = 1;
    if ((along & kByRow) != 0 && size.count(along) > left) size.rows = left / size.cols_of(along);
    set_size(size);
    run_body();
    skip(size.count(along));
    left -= size.count(along);
  }
}

void Interpreter::reduce(Range part) {
  start_reducers(part.end - part.begin);
  plan_.ordered_axes != 0 ? absorb_in_order(part) : absorb_tiles(part);
  finish_reducers();
}

// If it faults, the next tile is the first that `body` runs, and has no values from an earlier one.
void Interpreter::run_epilogue() {
  const bool was_careful = careful_;
  run_sequence(plan_.epilogue, ~Axes{0});
  if (careful_ != was_careful) moved_ = ~Axes{0};
}

void Interpreter::run_tile() {
  if (!plan_.tiling.reduced.empty()) {
    reduce(plan_.part(1, 0));
    run_epilogue();
  } else {
    set_size(whole_tile());
    run_body();
  }
}

void Interpreter::run(Range tiles) {
  seek(plan_.tiling.parallel, tiles.begin);
  for (std::int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    run_tile();
    advance(plan_.tiling.parallel);
  }
}

void Interpreter::run_band(std::size_t axis, Range band) {
  band_axis_ = axis;
  band_ = band;
  index_[axis] = band.begin;
  do {
    run_tile();
  } while (advance(plan_.tiling.parallel));
}

void Interpreter::run_part(std::int64_t tile, Range part, std::byte* partial) {
  seek(plan_.tiling.parallel, tile);
  reduce(part);
  for (std::size_t i = 0; i < plan_.reducers.size(); ++i) {
    std::memcpy(partial, state(i), plan_.reducers[i].partial_bytes());
    partial += plan_.reducers[i].partial_bytes();
  }
}

void Interpreter::merge_parts(std::int64_t tile, const std::byte* partials, std::int64_t parts) {
  seek(plan_.tiling.parallel, tile);
  set_size(whole_tile());
  start_reducers(plan_.tiling.reduced_length);
  for (std::int64_t part = 0; part < parts; ++part) {
    const Range range = plan_.part(parts, part);
    for (std::size_t i = 0; i < plan_.reducers.size(); ++i) {
      plan_.reducers[i].merge(state(i), part, partials, range.end - range.begin, size_);
      blame(plan_.reducer_values[i]);
      partials += plan_.reducers[i].partial_bytes();
    }
  }
  finish_reducers();
  run_epilogue();
}

}  // namespace omnum::cpu
