#include "backends/cpu/pipelines/row_footprints.h"

#include <algorithm>
#include <bit>

namespace omnum::cpu {
namespace {

// The outermost axis that is too long to be planes, if the interpreter can cut it.
std::size_t band_axis(const NestRun& run, std::int64_t most_planes) {
  const Dims& extents = run.nest().arguments.extents;
  const Tiling& tiling = run.plan().tile_plan.tiling;
  std::size_t axis = 0;
  for (std::int64_t planes = 1; axis < extents.size() && planes * extents[axis] <= most_planes; ++axis)
    planes *= extents[axis];
  if (axis == extents.size() || has_axis(program_of(run.nest()).kernel.reduced, axis)) return Tiling::kNoAxis;
  // Hazard: a band does not cut rows that a tile takes to lie side by side.
  if (axis == tiling.col_axis && tiling.row_axis != Tiling::kNoAxis) return Tiling::kNoAxis;
  return axis;
}

std::int64_t offset_at(const Place& place, std::size_t axis, std::int64_t index) {
  std::int64_t offset = index * place.strides[axis];
  for (const Wrap& wrap : place.wraps) offset += wrap.axis == axis && index >= wrap.from ? wrap.by : 0;
  return offset;
}

// Calls `visit` with each range of indices that has no wrap within it.
template <class Visit> void for_each_stretch(const Place& place, std::size_t axis, std::int64_t extent,
                                             const Visit& visit) {
  std::int64_t begin = 0;
  for (const Wrap& wrap : place.wraps) {
    if (wrap.axis != axis || wrap.from <= begin || wrap.from >= extent) continue;
    visit(Range{begin, wrap.from});
    begin = wrap.from;
  }
  visit(Range{begin, extent});
}

// The bytes that one index touches, from where its own and its plane's offsets lead.
Range inner_bytes(const Place& place, const Access& access, const Dims& extents, std::size_t first_axis) {
  Range bytes{access.offset_range.begin * place.element_bytes, access.offset_range.end * place.element_bytes};
  for (std::size_t axis = first_axis; axis < extents.size(); ++axis) {
    std::int64_t least = INT64_MAX;
    std::int64_t most = INT64_MIN;
    for_each_stretch(place, axis, extents[axis], [&](Range stretch) {
      for (const std::int64_t index : {stretch.begin, stretch.end - 1}) {
        least = std::min(least, offset_at(place, axis, index));
        most = std::max(most, offset_at(place, axis, index));
      }
    });
    bytes = {bytes.begin + least, bytes.end + most};
  }
  return bytes;
}

// The neighbours of a stencil make one footprint.
void add_footprint(std::vector<RowFootprint>& footprints, RowFootprint added) {
  if (added.stride < 0) {
    added.first.begin += (added.indices.end - added.indices.begin - 1) * added.stride;
    added.stride = 0;
  }
  for (RowFootprint& footprint : footprints) {
    if (footprint.indices != added.indices || footprint.stride != added.stride ||
        footprint.writes != added.writes ||
        !footprint.first.intersects({added.first.begin - added.stride, added.first.end + added.stride}))
      continue;
    footprint.first = {std::min(footprint.first.begin, added.first.begin),
                       std::max(footprint.first.end, added.first.end)};
    return;
  }
  footprints.push_back(added);
}

void add_footprints(Stage& stage, std::size_t index, bool writes) {
  const KernelArguments& arguments = stage.run->nest().arguments;
  const Place& place = stage.run->plan().tile_plan.places[index];
  const Access& access = arguments.accesses[index];
  const std::int64_t start =
      std::bit_cast<std::int64_t>(stage.run->buffers()[place.buffer]) + access.offset * place.element_bytes;
  const bool has_axis = stage.axis != Tiling::kNoAxis;
  const Range inner = inner_bytes(place, access, arguments.extents, has_axis ? stage.axis + 1 : 0);
  if (!has_axis)
    return add_footprint(stage.footprints, {{0, 1}, {start + inner.begin, start + inner.end}, 0, writes});

  std::int64_t planes = 1;
  for (std::size_t axis = 0; axis < stage.axis; ++axis) planes *= arguments.extents[axis];
  for (std::int64_t plane = 0; plane < planes; ++plane) {
    std::int64_t corner = start;
    std::int64_t rest = plane;
    for (std::size_t axis = 0; axis < stage.axis; rest /= arguments.extents[axis++])
      corner += offset_at(place, axis, rest % arguments.extents[axis]);
    for_each_stretch(place, stage.axis, stage.extent, [&](Range stretch) {
      const std::int64_t first = corner + offset_at(place, stage.axis, stretch.begin);
      add_footprint(stage.footprints,
                    {stretch, {first + inner.begin, first + inner.end}, place.strides[stage.axis], writes});
    });
  }
}

}  // namespace

Range RowFootprint::bytes_of(Range some) const {
  const std::int64_t from = std::max(some.begin, indices.begin) - indices.begin;
  const std::int64_t to = std::min(some.end, indices.end) - indices.begin;
  return from < to ? Range{first.begin + from * stride, first.end + (to - 1) * stride} : Range{};
}

Range RowFootprint::indices_touching(Range bytes) const {
  const Range all = bytes_of(indices);
  if (!all.intersects(bytes)) return {};
  const std::int64_t from = bytes.begin < first.end ? 0 : (bytes.begin - first.end) / stride + 1;
  const std::int64_t count = indices.end - indices.begin;
  const std::int64_t to =
      bytes.end > first.begin + (count - 1) * stride ? count : divide_up(bytes.end - first.begin, stride);
  return from < to ? Range{indices.begin + from, indices.begin + to} : Range{};
}

Stage::Stage(const NestRun& run, std::int64_t most_planes)
    : run(&run), axis(band_axis(run, most_planes)), points(product(run.nest().arguments.extents)) {
  if (axis != Tiling::kNoAxis) extent = run.nest().arguments.extents[axis];
  const Kernel& kernel = program_of(run.nest()).kernel;
  for (const Instruction& instruction : kernel.code) {
    if (instruction.reads_memory()) add_footprints(*this, instruction.slot, false);
  }
  for (const Store& store : kernel.stores) add_footprints(*this, store.access, true);
}

void ByteSet::add(Range bytes) {
  if (bytes.begin >= bytes.end) return;
  const std::span<const Range> met = intersecting(bytes);
  const auto first = intervals_.begin() + (met.data() - intervals_.data());
  if (met.empty()) {
    intervals_.insert(first, bytes);
    return;
  }
  *first = {std::min(bytes.begin, met.front().begin), std::max(bytes.end, met.back().end)};
  intervals_.erase(first + 1, first + std::ssize(met));
}

std::span<const Range> ByteSet::intersecting(Range bytes) const {
  const auto first = std::ranges::upper_bound(intervals_, bytes.begin, {}, &Range::end);
  return {first, std::ranges::lower_bound(first, intervals_.end(), bytes.end, {}, &Range::begin)};
}

}  // namespace omnum::cpu
