#include <algorithm>
#include <bit>
#include <utility>

#include "backends/emit/factorisation.h"
#include "backends/emit/pass_planner.h"
#include "backends/emit/transform.h"
#include "backends/emit/twister.h"
#include "ir/error.h"

namespace omnum::emit {
namespace {

// Of a line, for one work-item. Neighbours share no cache line, so each should use all of its own.
constexpr std::int64_t kChunk = 32;
// Enough outputs to repay a work-item's first leap.
constexpr std::int64_t kLeastOutputs = 64;
// A work-item's part of a tile. An odd number of elements puts neighbours' parts in different banks.
constexpr int kMostEach = 15;  // With groups of up to 256, an element's number has 12 bits.
// More bytes of a scan's tile would only keep other groups from running beside it.
constexpr std::int64_t kMostScannedBytes = 64;
// A radix sort that gives positions runs out of scalar registers on gfx90a with more keys for each work-item.
constexpr int kMostEachWithPositions = 11;
// A work-item's keys in a row that fits a tile: as few as will do. Longer rows are sorted by their digits.
constexpr std::array kMergedEach{9, 17};
// The counts of a shorter row's searches would take more memory than its keys.
constexpr std::int64_t kShortestSearched = 1 << 15;
// A work-item has so many loads under way while it counts.
constexpr int kSearchedEach = 8;
// Of a filter, in each work-item's registers beside the coefficients.
constexpr std::int64_t kMostStates = 16;
// Of each bin of a scatter.
constexpr std::int64_t kMostCopies = 64;
// A group has so many values to combine for each of its bins, to repay clearing and emptying them.
constexpr std::int64_t kValuesPerBin = 4;

class Planner : public PassPlanner {
 public:
  using PassPlanner::PassPlanner;

  void operator()(const MatrixProduct& /*product*/) { throw InternalError("product.h plans products"); }

  void operator()(const Scatter& scatter) {
    const DType dtype = routine_.dtype();
    const bool adds_integers = scatter.combination == Reduction::Sum && kind_of(dtype) == kInteger;
    if (scatter.combination && size_of(dtype) == 8 && !adds_integers && !target_.has_wide_atomics)
      throw Unsupported("the device has no 64-bit atomic operations");
    algorithm() = {.has_wide_atomics = target_.has_wide_atomics,
                   .has_float_atomics = target_.has_float_atomics};
    const Routine::Operand& target = routine_.operands.back();
    if (needs_bids(scatter) && std::cmp_greater(scatter.rows, UINT32_MAX))
      throw Unsupported("too many rows to bid");
    if (needs_bids(scatter)) reserve(target.offset_range.end - target.offset_range.begin, DType::U32);
    for (int round = needs_bids(scatter) ? kClear : kWrite; round <= kWrite; ++round) {
      begin_pass(round == kWrite ? routine_.size() : scatter.rows, round);
      add_index("cols", round == kWrite ? scatter.cols : 1);
      add("step", Scalar::of(target.layout.strides[0]));
      add("least", Scalar::of(target.offset_range.begin));
      if (scatter.constant) {
        add("value", *scatter.constant);
      } else {
        add("row_stride", Scalar::of(routine_.operands[1].layout.strides[0]));
        add("col_stride", Scalar::of(routine_.operands[1].layout.strides[1]));
      }
    }
    if (scatter.combination && !scatter.is_unique && !target_.is_serial) use_bins_if_few(target);
  }

  void operator()(const Scan& scan) {
    const DType dtype = routine_.dtype();
    const bool is_ordered = keeps_order(scan.reduction, dtype);
    const bool can_scale = kind_of(dtype) == kFloat && scan.length > kLongestOrderedProduct;
    if (!target_.is_serial && scan.inner == 1 && (!is_ordered || can_scale)) {
      launch_.variant.scales = is_ordered;
      const DType partial = partial_dtype(scan.reduction, dtype, is_ordered);
      use_tiles(Algorithm::Tiles, group_scan_bytes(partial, group_), size_of(dtype),
                kMostScannedBytes / size_of(dtype));
      return add_tiled_scan(scan.outer, scan.length, reserve(scanning_groups(), partial), [] {});
    }
    const bool fills_device =
        scan.outer * scan.inner >= target_.resident_items / 4 && (scan.inner >= kChunk || target_.is_serial);
    add_level(scan, dtype, fills_device || is_ordered ? scan.length : kChunk, kInResult);
  }

  void operator()(const Compress& compress) {
    if (target_.is_serial) {
      add_level({.length = compress.length}, DType::I64, kChunk, kInResult);
    } else {
      // An element has a byte of the mask, and two in the list of picks.
      use_tiles(Algorithm::Tiles, group_scan_bytes(index_dtype(), group_), 3);
      add_tiled_scan(1, compress.length, reserve(scanning_groups(), index_dtype()), [] {});
    }
    for (Pass& pass : launch_.passes)
      pass.parameters.push_back({.stem = "kept", .value = index_value(compress.kept, launch_.variant.wide)});
  }

  // A sorted row serves as a selection too.
  void operator()(const Sort& sort) {
    if (sort.wants_only_places && !target_.is_serial && kind_of(routine_.dtype()) != kComplex &&
        std::ssize(sort.places) <= kMostPlaces && sort.length >= kShortestSearched &&
        sort.length <= INT32_MAX)
      return add_searches(sort);
    const std::int64_t bytes = size_of(routine_.dtype()) + (sort.gives_positions ? 2 : 0);
    const std::int64_t fitting = (target_.local_bytes / bytes / group_ - 1) | 1;
    for (const int most : kMergedEach) {
      const std::int64_t each = std::min<std::int64_t>(most, fitting);
      if (target_.is_serial || sort.length > each * group_) continue;
      algorithm() = {Algorithm::Tiles, static_cast<int>(each), each * group_ * bytes};
      return begin_chunks(routine_.size(), sort.length, group_ / divide_up(sort.length, each) * sort.length,
                          0);
    }
    if (target_.is_serial || kind_of(routine_.dtype()) == kComplex) {
      add_merges(sort);
    } else {
      add_radix_rounds(sort);
    }
  }

  void operator()(const Pcg64& generator) {
    const std::int64_t items = std::min(divide_up(generator.count, kLeastOutputs), target_.resident_items);
    const std::int64_t each = divide_up(generator.count, items);
    const std::int64_t stride = target_.is_serial ? 1 : items;
    begin_pass(items, 0);
    add_index("count", generator.count);
    add_index("each", each);
    add_index("spacing", target_.is_serial ? each : 1);
    add_index("stride", stride);
    const auto add_wide = [&](const char* low, const char* high, Wide value) {
      add(low, Scalar::of(static_cast<std::uint64_t>(value)));
      add(high, Scalar::of(static_cast<std::uint64_t>(value >> 64U)));
    };
    add_wide("state_low", "state_high", generator.state);
    add_wide("factor_low", "factor_high", Pcg64::kFactor);
    add_wide("addend_low", "addend_high", generator.increment);
    add_wide("leap_factor_low", "leap_factor_high", generator.leap(stride).factor);
    add_wide("leap_addend_low", "leap_addend_high", generator.leap(stride).addend);
  }

  void operator()(const Recurrence& recurrence) {
    if (recurrence.states() > kMostStates) throw Unsupported("the filter's state does not fit the registers");
    // The offsets of strided lines may be far greater than their count.
    launch_.variant.wide = true;
    begin_pass(recurrence.lines, 0);
    add_index("length", recurrence.length);
    add_index("from_line", routine_.operands[0].layout.strides[0]);
    add_index("from_step", routine_.operands[0].layout.strides[1]);
    add_index("to_line", recurrence.result_strides()[0]);
    add_index("to_step", recurrence.result_strides()[1]);
  }

  void operator()(const SparseProduct& /*product*/) { throw Unsupported("only the CPU has sparse products"); }
  void operator()(const Twister& /*generator*/) { launch_ = plan_twister(routine_, starts_, target_); }
  void operator()(const Transform& /*transform*/) { launch_ = plan_transform(routine_, starts_, target_); }
  void operator()(const Factorisation& /*factorisation*/) {
    launch_ = plan_factorisation(routine_, starts_, target_);
  }

 private:
  std::int64_t tile() { return std::int64_t{algorithm().each} * group_; }
  DType index_dtype() const { return launch_.variant.wide ? DType::I64 : DType::I32; }
  std::int64_t resident_groups() const { return divide_up(target_.resident_items, group_); }
  // More groups end more evenly, but each must join the totals of all before it.
  std::int64_t scanning_groups() const { return 2 * resident_groups(); }

  // The largest tile that fits local memory beside `fixed` bytes.
  void use_tiles(Algorithm::Kind kind, std::int64_t fixed, std::int64_t element,
                 std::int64_t most = kMostEach) {
    const std::int64_t fitting = (target_.local_bytes - fixed) / element / group_;
    const std::int64_t each =
        (std::max<std::int64_t>(std::min<std::int64_t>({fitting, most, kMostEach}), 1) - 1) | 1;
    algorithm() = {kind, static_cast<int>(each), fixed + each * group_ * element};
  }

  // A pass in which a group has `chunk` elements of rows that lie end to end.
  void begin_chunks(std::int64_t items, std::int64_t length, std::int64_t chunk, int phase) {
    begin_pass(items, phase);
    launch_.passes.back().groups[0] = divide_up(items, chunk);
    add_index("length", length);
    add_index("chunk", chunk);
  }

  // Groups that have whole rows need no totals. `add_rest` gives each pass the kernel's other parameters.
  template <class AddRest>
  void add_tiled_scan(std::int64_t rows, std::int64_t length, std::int64_t totals, const AddRest& add_rest) {
    const bool are_whole = length <= tile() || rows >= resident_groups() / 2;
    const std::int64_t chunk = are_whole
                                   ? length * std::max(tile() / length, divide_up(rows, scanning_groups()))
                                   : tile() * divide_up(rows * length, tile() * scanning_groups());
    for (int phase = are_whole ? kDown : kUp; phase <= kDown; ++phase) {
      begin_chunks(rows * length, length, chunk, phase);
      add("at_totals", Scalar::of(totals));
      add_rest();
    }
  }

  void use_bins_if_few(const Routine::Operand& target) {
    const Range span = reach({0, target.layout.shape, target.layout.strides}, target.offset_range);
    const std::int64_t bins = span.end - span.begin;
    const auto room = static_cast<std::uint64_t>(target_.local_bytes / size_of(target.dtype) / bins);
    if (room == 0 || routine_.size() < kValuesPerBin * bins) return;
    const auto copies =
        std::min<std::int64_t>({std::bit_cast<std::int64_t>(std::bit_floor(room)), kMostCopies, group_});
    const std::int64_t groups = std::min(
        resident_groups(), divide_up(routine_.size(), kValuesPerBin * std::max<std::int64_t>(bins, group_)));
    algorithm().kind = Algorithm::Bins;
    algorithm().local_bytes = target_.local_bytes;
    launch_.passes.back().groups[0] = groups;
    add_index("stride", groups * group_);
    add("first_bin", Scalar::of(span.begin));
    add("bins", index_value(bins, false));
    add("copies", index_value(copies, false));
  }

  // Keys and positions go back and forth between two places, and end in the result.
  void add_merges(const Sort& sort) {
    const std::int64_t count = routine_.size();
    const std::array keys{sort.gives_positions ? reserve(count, routine_.dtype()) : kInResult,
                          reserve(count, routine_.dtype())};
    const std::array positions{kInResult, sort.gives_positions ? reserve(count, DType::I64) : kInResult};
    const int merges = std::bit_width(static_cast<std::uint64_t>((sort.length - 1) / kSortedRun));
    for (int pass = 0; pass <= merges; ++pass) {
      begin_pass(pass == 0 ? count : sort.rows * divide_up(sort.length, kMergedPiece), 0);
      add_index("length", sort.length);
      add_index("width", pass == 0 ? 0 : std::int64_t{kSortedRun} << (pass - 1));
      add_places(keys, positions, (merges - pass) % 2, false);
    }
  }

  using Places = std::array<std::int64_t, 2>;
  void add_places(const Places& keys, const Places& positions, std::size_t side, bool reads_input) {
    add("at_from", Scalar::of(reads_input ? kInInput : keys[1 - side]));
    add("at_to", Scalar::of(keys[side]));
    add("at_positions_from", Scalar::of(positions[1 - side]));
    add("at_positions_to", Scalar::of(positions[side]));
  }

  // One round for each byte of a key, the lowest first.
  void add_radix_rounds(const Sort& sort) {
    const DType dtype = routine_.dtype();
    const std::int64_t rounds = size_of(dtype);
    const std::int64_t fixed = group_scan_bytes(index_dtype(), group_) + 256 * size_of(index_dtype());
    use_tiles(Algorithm::Radix, fixed, rounds + (sort.gives_positions ? 2 : 0),
              sort.gives_positions ? kMostEachWithPositions : kMostEach);
    // The same memory holds the counters of a tile, the bins of a count, and a tile of the counts.
    algorithm().local_bytes =
        std::max({algorithm().local_bytes, fixed + std::int64_t{36} * group_,
                  fixed + std::int64_t{4} * 256 * kBinsPerDigit, fixed + tile() * size_of(index_dtype())});

    const std::int64_t chunk =
        tile() * divide_up(sort.length, tile() * divide_up(resident_groups(), sort.rows));
    const std::int64_t parts = divide_up(sort.length, chunk);
    const std::int64_t counts = reserve(sort.rows * parts * 256, index_dtype());
    const std::int64_t totals = reserve(scanning_groups(), index_dtype());
    const auto spare = [&](bool is_needed, DType of) {
      return is_needed && rounds > 1 ? reserve(routine_.size(), of) : kInResult;
    };
    const Places keys{spare(sort.gives_positions, dtype), spare(true, dtype)};
    const Places positions{spare(sort.gives_positions, index_dtype()),
                           spare(sort.gives_positions, index_dtype())};
    for (std::int64_t round = 0; round < rounds; ++round) {
      const auto add_rest = [&] {
        add_index("parts", parts);
        add("shift", index_value(8 * round, false));
        add("at_counts", Scalar::of(counts));
        add_places(keys, positions, (rounds - 1 - round) % 2, round == 0);
      };
      const auto add_pass = [&](Direction phase) {
        begin_chunks(routine_.size(), sort.length, chunk, phase);
        launch_.passes.back().groups[0] = sort.rows * parts;
        add("at_totals", Scalar::of(totals));
        add_rest();
      };
      add_pass(kCount);
      add_tiled_scan(sort.rows, parts * 256, totals, add_rest);
      add_pass(kMove);
    }
  }

  void add_searches(const Sort& sort) {
    const std::int64_t rounds = size_of(routine_.dtype());
    const std::int64_t places = std::ssize(sort.places);
    algorithm() = {Algorithm::Select, kSearchedEach, std::int64_t{kMostPlaces} * (8 + 4 * 256)};
    const std::int64_t chunk =
        tile() * divide_up(sort.length, tile() * divide_up(resident_groups() / 2 + 1, sort.rows));
    const std::int64_t parts = divide_up(sort.length, chunk);
    reserve(sort.rows * rounds * places * 256, DType::U32);
    const std::int64_t searches = reserve(sort.rows * rounds * places * 2, DType::U64);
    for (std::int64_t round = -1; round <= rounds; ++round) {
      const std::int64_t groups = round == rounds ? 1 : parts;
      begin_chunks(routine_.size(), sort.length, chunk, 0);
      launch_.passes.back().groups[0] = sort.rows * groups;
      add_index("parts", groups);
      add_int("turn", round);
      add_int("places", places);
      add("at_searches", Scalar::of(searches));
      for (int i = 0; i < kMostPlaces; ++i)
        launch_.passes.back().parameters.push_back(
            {"place", i, -1, index_value(i < places ? sort.places[i] : 0, false)});
    }
  }

  // Scans the lines at `at`, by way of their parts' totals.
  void add_level(Scan scan, DType dtype, std::int64_t chunk, std::int64_t at) {
    const std::int64_t parts = divide_up(scan.length, chunk);
    const std::int64_t totals = parts > 1 ? reserve(scan.outer * parts * scan.inner, dtype) : 0;
    const auto add_pass = [&](Direction direction) {
      begin_pass(scan.outer * parts * scan.inner, direction);
      add_index("length", scan.length);
      add_index("inner", scan.inner);
      add_index("chunk", chunk);
      add_index("parts", parts);
      add("at", Scalar::of(at));
      add("at_totals", Scalar::of(totals));
    };
    if (parts > 1) {
      add_pass(kUp);
      add_level({scan.reduction, scan.outer, parts, scan.inner}, dtype, kChunk, totals);
    }
    add_pass(kDown);
  }
};

}  // namespace

Launch plan_routine(const Routine& routine, std::span<const std::int64_t> starts, const Target& target) {
  Planner planner(routine, starts, target);
  std::visit(planner, routine.what);
  return planner.take();
}

}  // namespace omnum::emit
