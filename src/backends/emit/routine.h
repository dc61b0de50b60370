// How each routine is laid over a device: one kernel, in several passes. No group waits for another, since OpenCL does
// not promise that the other makes progress.
#pragma once

#include "backends/emit/launch.h"
#include "ir/routine.h"

namespace omnum::emit {

// A sort's first pass orders runs of so many. In later ones a work-item merges a piece.
inline constexpr int kSortedRun = 16, kMergedPiece = 8;

// A scan's passes. A round of a radix sort counts, scans the counts, and then moves the keys.
enum Direction : std::uint8_t { kUp, kDown, kCount, kMove };
// A group counts each digit in so many bins.
inline constexpr int kBinsPerDigit = 8;
// With more places than this, a selection is a sort.
inline constexpr int kMostPlaces = 12;
// An assignment's. With repeated offsets, the rows first bid for theirs, and the last wins.
enum Round : std::uint8_t { kClear, kBid, kWrite };

// True if several rows may assign different values to one place.
inline bool needs_bids(const Scatter& scatter) {
  return !scatter.combination && !scatter.is_unique && !scatter.constant;
}

// In place of an offset in scratch memory: the routine's result, or its input.
inline constexpr std::int64_t kInResult = -1, kInInput = -2;

// The bytes at the start of local memory in which a group scans values of that dtype: see group_scan.cl.
inline std::int64_t group_scan_bytes(DType dtype, int group_size) { return 3 * size_of(dtype) * group_size; }

// All that the source depends on besides the launch's variant.
std::uint64_t structure_of(const Routine& routine);

// `starts` is as for plan_launch. Throws Unsupported if the device lacks the atomic operations.
Launch plan_routine(const Routine& routine, std::span<const std::int64_t> starts, const Target& target);

std::string routine_source(const Routine& routine, const Launch& launch, const Dialect& dialect);

}  // namespace omnum::emit
