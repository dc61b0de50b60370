#include "backends/emit/factorisation.h"

#include "backends/emit/pass_planner.h"

namespace omnum::emit {
namespace {

// A work-item has a whole matrix if that has no more rows, or if there are enough matrices to fill the device.
constexpr std::int64_t kFewRows = 8;
// A group has a work-item for each row. To keep to two variants, it is of this size or else of the largest.
constexpr int kSmallGroup = 32;

class Planner : public PassPlanner {
 public:
  using PassPlanner::PassPlanner;

  void add_passes() {
    const auto& what = std::get<Factorisation>(routine_.what);
    const bool has_teams =
        !target_.is_serial && what.rows > kFewRows && what.count < target_.resident_items / 16;
    if (has_teams) {
      if (what.rows <= kSmallGroup) launch_.variant.group_size = group_ = kSmallGroup;
      algorithm() = {.kind = Algorithm::Tiles, .local_bytes = std::int64_t{12} * group_};
    }
    // Neighbouring work-items must find their elements side by side: of neighbouring matrices, or down one column.
    const bool is_interleaved = !has_teams && !target_.is_serial;
    reserve(what.count * what.rows * what.cols, routine_.dtype());
    const std::int64_t origins = reserve(what.count * what.rows, DType::I32);
    const std::int64_t outputs =
        what.kind == Factorisation::Solve ? what.count * what.sides : what.result_offset(1);
    for (const Direction phase : {kUp, kDown}) {
      begin_pass(phase == kUp ? what.count * (has_teams ? group_ : 1) : outputs, phase);
      for (int i = 0; i + 1 < std::ssize(routine_.operands); ++i) {
        for (int axis = 0; axis < 3; ++axis)
          launch_.passes.back().parameters.push_back(
              {"stride", i, axis, Scalar::of(routine_.operands[i].layout.strides[axis])});
      }
      add("at_origins", Scalar::of(origins));
      add_index("second_result", what.result_offset(1));
      add_index("third_result", what.result_offset(2));
      add_index("spacing", is_interleaved ? what.count : 1);
      add_index("sides", what.sides);
      add_int("rows", what.rows);
      add_int("cols", what.cols);
    }
  }
};

}  // namespace

Launch plan_factorisation(const Routine& routine, std::span<const std::int64_t> starts,
                          const Target& target) {
  Planner planner(routine, starts, target);
  planner.add_passes();
  return planner.take();
}

}  // namespace omnum::emit
