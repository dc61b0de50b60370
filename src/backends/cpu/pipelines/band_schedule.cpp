#include "backends/cpu/pipelines/band_schedule.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/interpreter/streaming.h"
#include "backends/cpu/thread_pool.h"
#include "runtime/host_allocator.h"
#include "runtime/pause.h"
#include "runtime/settings.h"

namespace omnum::cpu {
namespace {

// Each plane of a lattice of 27 directions still gets its own footprints.
constexpr std::int64_t kMostPlanes = 32;
// A nest with fewer than this share of the largest one's points is minor, as a boundary is. It never ends a band schedule.
constexpr std::int64_t kMinorShare = 16;
// One wave's bytes stay in a core's L2 cache, and all that lies between the first stage and the last in its share of the
// L3 cache.
constexpr std::int64_t kWaveBytes = 256 << 10;
constexpr double kWindowBytes = 4 << 20;
// A band with fewer points spends its time on setting up.
constexpr std::int64_t kLeastBandPoints = 4096;
// A stage that would leave out more of its indices begins the next band schedule.
constexpr double kMostLeftOut = 0.2;
// The number of slabs is chosen before the depth, for a band schedule of so many of the largest nests.
constexpr double kUsualDepth = 6;
// Where an index is one element, bands end at multiples of this, so that vectors stay aligned.
constexpr std::int64_t kAlignment = 64;

std::int64_t length(Range range) { return range.end - range.begin; }

// The longer part of `range` that lies to one side of `hole`.
Range without(Range range, Range hole) {
  if (!range.intersects(hole)) return range;
  const Range below{range.begin, std::max(hole.begin, range.begin)};
  const Range above{std::min(hole.end, range.end), range.end};
  return length(below) >= length(above) ? below : above;
}

// Part of `region` in which the stage touches nothing of `bytes`.
Range avoiding(Range region, const RowFootprint& footprint, const ByteSet& bytes) {
  for (const Range& each : bytes.intersecting(footprint.bytes_of(region)))
    region = without(region, footprint.indices_touching(each));
  return region;
}

std::int64_t total_length(std::span<const Range> ranges) {
  std::int64_t total = 0;
  for (const Range& range : ranges) total += length(range);
  return total;
}

}  // namespace

BandSchedule::BandSchedule(std::span<const NestRun> runs)
    : is_forced_(settings().pipelines == Eagerness::Always) {
  double cost = 0;
  double seconds = 0;
  for (const NestRun& run : runs) {
    seconds = std::max(seconds, run.plan().seconds);
    most_points_ = std::max(most_points_, product(run.nest().arguments.extents));
    cost = std::max(cost, cost_of(run.nest()));
  }
  // No more than the nests would take apart, since each slab leaves rows over at its edges.
  threads_ = is_forced_ ? thread_count() : std::min(thread_count(), threads_worth(seconds));
  // With one slab, the first row of a periodic grid would wait for the last.
  const auto rounds = static_cast<std::size_t>(std::ceil(kUsualDepth * cost / kRoundCost / threads_));
  slabs_.resize(std::max<std::size_t>(rounds * threads_, 2));

  for (const NestRun& run : runs) {
    if (run.plan().parts > 1 || !add(Stage(run, is_forced_ ? 2 : kMostPlanes))) break;
  }
  if (std::ranges::count_if(stages_, [&](const Stage& stage) { return is_major(stage.points); }) < 2) {
    stages_.clear();
    return;
  }
  const std::int64_t most_waves = is_forced_ ? 8 * std::ssize(slabs_) : most_points_ / kLeastBandPoints;
  waves_ = std::max<std::int64_t>(
      is_forced_ ? most_waves : std::min(total_length(touched_.all()) / kWaveBytes, most_waves), 1);
  for (Slab& slab : slabs_) find_fronts(slab);
  find_leftovers();
  for (const Stage& stage : stages_) {
    faults_.emplace_back(stage.run->nest().arguments.fp_warning_masks.size());
    worker_bytes_ = std::max(worker_bytes_, stage.run->plan().worker_bytes);
  }
  memory_ = allocate_host(threads_ * worker_bytes_);
}

bool BandSchedule::is_major(std::int64_t points) const { return points * kMinorShare >= most_points_; }

// One for each slab: the indices of its share that depend on nothing that runs elsewhere.
std::vector<Range> BandSchedule::regions_of(const Stage& stage) const {
  const auto within = [&](const Slab& slab, Range region) {
    for (const RowFootprint& footprint : stage.footprints) {
      // Hazard: a slab leaves out what would touch memory that an earlier stage writes elsewhere.
      if (length(region) > 0) region = avoiding(region, footprint, slab.left_writes);
      // Hazard: a slab leaves out what would overwrite memory that an earlier stage reads elsewhere.
      if (footprint.writes) region = avoiding(region, footprint, slab.left_reads);
    }
    return region;
  };
  std::vector<Range> regions(slabs_.size());
  for (std::int64_t i = 0; i < std::ssize(slabs_); ++i)
    regions[i] = within(slabs_[i], share(stage.extent, std::ssize(slabs_), i));
  if (total_length(regions) == stage.extent) return regions;
  // A boundary row or a source lies all in one slab.
  const Range whole{0, stage.extent};
  const auto home =
      std::ranges::find_if(slabs_, [&](const Slab& slab) { return within(slab, whole) == whole; });
  if (home == slabs_.end() || (is_major(stage.points) && !is_forced_)) return regions;
  std::ranges::fill(regions, Range{});
  regions[home - slabs_.begin()] = whole;
  return regions;
}

// False if the stage should not be part of this band schedule.
bool BandSchedule::add(Stage stage) {
  const std::vector<Range> regions = regions_of(stage);
  if (is_major(stage.points) && !is_forced_) {
    const auto extent = static_cast<double>(stage.extent);
    const double left_out = 1 - static_cast<double>(total_length(regions)) / extent;
    // A stage trails the first by as many indices as it has lost at each end of a slab.
    const double widest = static_cast<double>(length(std::ranges::max(regions, {}, length))) / extent;
    const double lag = (1 / static_cast<double>(slabs_.size()) - widest) / 2;
    if (stage.extent < std::ssize(slabs_) || left_out > kMostLeftOut ||
        lag * static_cast<double>(total_length(touched_.all())) > kWindowBytes)
      return false;
  }
  for (std::size_t i = 0; i < slabs_.size(); ++i) {
    Slab& slab = slabs_[i];
    slab.regions.push_back(regions[i]);
    for (const RowFootprint& footprint : stage.footprints) {
      for (const Range elsewhere : {Range{0, regions[i].begin}, Range{regions[i].end, stage.extent}})
        (footprint.writes ? slab.left_writes : slab.left_reads).add(footprint.bytes_of(elsewhere));
    }
  }
  for (const RowFootprint& footprint : stage.footprints) touched_.add(footprint.bytes_of(footprint.indices));
  stages_.push_back(std::move(stage));
  return true;
}

// RowFootprints that overlap within the slab share a front. The last front is for those that touch nothing there.
void BandSchedule::find_fronts(Slab& slab) const {
  std::vector<Range> reaches;
  for (std::size_t i = 0; i < stages_.size(); ++i) {
    for (const RowFootprint& footprint : stages_[i].footprints)
      reaches.push_back(footprint.bytes_of(slab.regions[i]));
  }
  ByteSet stretches;
  for (const Range& reach : reaches) stretches.add(reach);
  slab.fronts.resize(stretches.all().size() + 1);
  for (const Range& reach : reaches) {
    slab.front_of_footprint.push_back(length(reach) > 0
                                          ? stretches.intersecting(reach).data() - stretches.all().data()
                                          : stretches.all().size());
  }
}

void BandSchedule::find_leftovers() {
  for (std::size_t i = 0; i < stages_.size(); ++i) {
    const Stage& stage = stages_[i];
    const std::int64_t step = divide_up(kLeastBandPoints * stage.extent, stage.points);
    std::int64_t next = 0;
    const auto leave_until = [&](std::int64_t end) {
      for (; next < end; next += step) leftovers_.push_back({i, {next, std::min(next + step, end)}});
    };
    for (const Slab& slab : slabs_) {
      if (length(slab.regions[i]) == 0) continue;
      leave_until(slab.regions[i].begin);
      next = slab.regions[i].end;
    }
    leave_until(stage.extent);
  }
}

void BandSchedule::run_band(std::size_t stage, Range indices, int worker) {
  const NestRun& run = *stages_[stage].run;
  Interpreter interpreter(run.plan().tile_plan, run.nest().arguments, run.buffers(),
                          memory_->address() + worker * worker_bytes_, faults_[stage]);
  const std::size_t axis = stages_[stage].axis;
  axis == Tiling::kNoAxis ? interpreter.run({0, run.plan().tiles}) : interpreter.run_band(axis, indices);
}

// Takes each stage of a slab as far as its pace and the stages before it allow. False once all have ended.
bool BandSchedule::run_wave(std::size_t index, std::int64_t wave, int worker) {
  Slab& slab = slabs_[index];
  std::ranges::fill(slab.fronts, Front{INT64_MAX, INT64_MAX});
  const double progress = static_cast<double>(wave + 1) / static_cast<double>(waves_);
  bool is_left = false;
  const std::size_t* fronts = slab.front_of_footprint.data();
  for (std::size_t i = 0; i < stages_.size(); fronts += stages_[i++].footprints.size()) {
    const Stage& stage = stages_[i];
    Range& left = slab.regions[i];
    if (length(left) == 0) continue;
    std::int64_t end = left.end;
    if (is_major(stage.points)) {
      const std::int64_t first =
          share(stage.extent, std::ssize(slabs_), static_cast<std::int64_t>(index)).begin;
      end = std::min(end, first + static_cast<std::int64_t>(progress * static_cast<double>(stage.extent)));
    }
    for (std::size_t s = 0; s < stage.footprints.size(); ++s) {
      const RowFootprint& footprint = stage.footprints[s];
      const Front& front = slab.fronts[fronts[s]];
      const Range early = footprint.indices_touching(
          {footprint.writes ? std::min(front.read, front.write) : front.write, INT64_MAX});
      // Hazard: a stage stays behind all that the earlier ones have still to do.
      if (early.end > left.begin) end = std::min(end, early.begin);
    }
    if (end < left.end && stage.extent == stage.points && !is_forced_) end -= end % kAlignment;
    if (end > left.begin) {
      run_band(i, {left.begin, end}, worker);
      left.begin = end;
    }
    for (std::size_t s = 0; s < stage.footprints.size(); ++s) {
      const Range bytes = stage.footprints[s].bytes_of(left);
      std::int64_t& lowest =
          stage.footprints[s].writes ? slab.fronts[fronts[s]].write : slab.fronts[fronts[s]].read;
      if (length(bytes) > 0) lowest = std::min(lowest, bytes.begin);
    }
    is_left |= length(left) > 0;
  }
  return is_left;
}

void BandSchedule::run_leftovers() {
  for (std::span<const Leftover> rest = leftovers_; !rest.empty();) {
    const std::size_t stage = rest.front().stage;
    const auto count = std::ranges::upper_bound(rest, stage, {}, &Leftover::stage) - rest.begin();
    parallel_for(count, std::min(threads_, threads_for(count * kLeastBandPoints)),
                 [&](std::int64_t i, int worker) {
                   run_band(stage, rest[i].indices, worker);
                   finish_streaming();
                 });
    rest = rest.subspan(count);
  }
}

void BandSchedule::run() {
  while (true) {
    const std::int64_t count = std::min<std::int64_t>(threads_, std::ssize(slabs_) - slabs_done_);
    parallel_for(count, threads_, [&](std::int64_t i, int worker) {
      for (std::int64_t wave = 0; run_wave(slabs_done_ + i, wave, worker);) ++wave;
      finish_streaming();
    });
    slabs_done_ += count;
    if (slabs_done_ == std::ssize(slabs_)) break;
    MayPause::here();
  }
  run_leftovers();
  for (std::size_t i = 0; i < stages_.size(); ++i) report_faults(stages_[i].run->nest(), faults_[i]);
}

}  // namespace omnum::cpu
