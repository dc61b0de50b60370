#include "backends/emit/factorisation.h"

#include "backends/emit/pass_planner.h"

namespace omnum::emit {
namespace {

// A work-item has a whole matrix if that has no more rows, or if there are enough matrices to fill the device.
constexpr std::int64_t kFewRows = 8;
// A group has a work-item for each row. To keep to two variants, it is of this size or else of the largest.
constexpr int kSmallGroup = 32;
// A matrix of more columns is cut into strips.
constexpr std::int64_t kWidestWhole = 32;
constexpr int kStrip = 16;
// A member holds so much of a strip's row in its registers. With more, complex kernels spill on gfx1010.
constexpr int kHeldBytes = 64;

class Planner : public PassPlanner {
 public:
  Planner(const Routine& routine, std::span<const std::int64_t> starts, const Target& target)
      : PassPlanner(routine, starts, target),
        what_(std::get<Factorisation>(routine.what)),
        width_(what_.cols <= kWidestWhole ? what_.cols : kStrip),
        // Right sides that fill the device get a work-item each instead.
        all_cols_(what_.cols + (width_ < what_.cols && what_.count * what_.sides < target.resident_items / 4
                                    ? what_.sides
                                    : 0)) {
    if (!target.is_serial && what_.rows > kFewRows &&
        (what_.count < target.resident_items / 16 || width_ < what_.cols)) {
      if (what_.rows <= kSmallGroup) launch_.variant.group_size = group_ = kSmallGroup;
      algorithm() = {Algorithm::Tiles,
                     width_ < what_.cols ? kHeldBytes / static_cast<int>(size_of(routine.dtype())) : 1,
                     std::int64_t{20} * group_};
      team_ = group_;
    }
    launch_.variant.wide |= what_.count * what_.rows * (all_cols_ + group_) >= target.least_wide;
    reserve(what_.count * what_.rows * all_cols_, routine.dtype());
    records_ = reserve(what_.count * (2 * what_.rows + 1), DType::I32);
    shares_ = reserve(what_.count, DType::F64);
  }

  void add_passes() {
    const std::int64_t panels = divide_up(what_.cols, width_);
    const std::int64_t of_sides = divide_up(all_cols_ - what_.cols, width_);
    // One more step takes the last strip's swaps to the others.
    for (std::int64_t step = 0; step < (panels > 1 ? panels + 1 : 1); ++step)
      add_pass(kUp, what_.count * (panels + of_sides) * team_, step, {0, panels + of_sides});
    const std::int64_t outputs =
        what_.kind == Factorisation::Solve ? what_.count * what_.sides : what_.result_offset(1);
    add_pass(kDown, of_sides > 0 ? what_.count * of_sides * team_ : outputs, 0, {panels, panels + of_sides});
  }

 private:
  void add_pass(Direction phase, std::int64_t items, std::int64_t step, Range strips) {
    begin_pass(items, phase);
    for (int i = 0; i + 1 < std::ssize(routine_.operands); ++i) {
      for (int axis = 0; axis < 3; ++axis)
        launch_.passes.back().parameters.push_back(
            {"stride", i, axis, Scalar::of(routine_.operands[i].layout.strides[axis])});
    }
    add("at_records", Scalar::of(records_));
    add("at_shares", Scalar::of(shares_));
    add("least_margin", Scalar::of(what_.least_margin()));
    add_index("second_result", what_.result_offset(1));
    add_index("third_result", what_.result_offset(2));
    // Neighbouring work-items must find their elements side by side: of neighbouring matrices, or down one column.
    add_index("spacing", team_ == 1 && !target_.is_serial ? what_.count : 1);
    add_index("sides", what_.sides);
    for (const auto& [name, value] : {std::pair{"rows", what_.rows},
                                      {"cols", what_.cols},
                                      {"all_cols", all_cols_},
                                      {"width", width_},
                                      {"step", step},
                                      {"first_strip", strips.begin},
                                      {"strips", strips.end - strips.begin}})
      add_int(name, value);
  }

  const Factorisation& what_;
  std::int64_t width_;     // of a strip
  std::int64_t all_cols_;  // with the right sides that are strips
  std::int64_t team_ = 1;
  std::int64_t records_ = 0,
               shares_ = 0;  // in scratch memory: the swaps, and each matrix's least share so far
};

}  // namespace

Launch plan_factorisation(const Routine& routine, std::span<const std::int64_t> starts,
                          const Target& target) {
  Planner planner(routine, starts, target);
  planner.add_passes();
  return planner.take();
}

}  // namespace omnum::emit
