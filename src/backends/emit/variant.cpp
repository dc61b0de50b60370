#include "backends/emit/variant.h"

#include <algorithm>
#include <cstdlib>

namespace omnum::emit {
namespace {

constexpr int kMostLanes = 16;
// The widest vector of any value, in bytes of its accesses. More would take too many registers.
constexpr int kMostWidening = 4;
// In a row that is not aligned.
constexpr std::int64_t kLeastVectors = 16;
// Instructions. A work-item of a wide group has only 64 registers.
constexpr std::size_t kLongestForWideGroup = 32;
// What a marching work-item keeps from one step to the next: 16 registers.
constexpr std::int64_t kMostKeptBytes = 64;
// With more vectors that must be shifted into place, a marching work-item spills from 48 registers on sm_90.
constexpr std::int64_t kMostShiftedLoads = 5;

class Chooser {
 public:
  Chooser(const Kernel& kernel, const KernelArguments& arguments, const Target& target)
      : kernel_(kernel),
        extents_(arguments.extents),
        accesses_(arguments.accesses),
        target_(target),
        uses_(access_uses(kernel)) {}

  Variant choose(std::span<const std::int64_t> starts) {
    const bool reduces = kernel_.reduced != 0;
    variant_.family = reduces ? Variant::Reduce : Variant::Map;
    variant_.rank = static_cast<int>(extents_.size());
    variant_.along = std::max<std::size_t>(extents_.size(), 1) - 1;
    variant_.scales = keeps_order(kernel_) && !target_.is_serial && !multiplies_complex(kernel_) &&
                      reduced_steps() > kLongestOrderedProduct;
    variant_.teams = reduces && !target_.is_serial && (!keeps_order(kernel_) || variant_.scales);
    variant_.group_size = reduces && target_.is_serial ? 1 : target_.group_size;
    variant_.wide = needs_wide_indices();
    variant_.units.resize(accesses_.size());
    for (const Access& access : accesses_) variant_.moves.push_back(axes_of(access));
    if (variant_.teams && wants_wide_group()) variant_.group_size *= target_.widening;
    if (product(extents_) < target_.least_specialised) {
      for (Axes& moves : variant_.moves)
        moves = all_axes(extents_.size()) & ((moves & kernel_.reduced) != 0 ? ~Axes{0} : ~kernel_.reduced);
    } else if (reduces || !choose_tile()) {
      choose_lanes();
      variant_.aligned = target_.needs_alignment && variant_.lanes > 1 && is_aligned(starts);
      if (target_.needs_alignment && !variant_.aligned) choose_for_offsets();
      if (!reduces && !target_.is_serial) choose_march();
    }
    return variant_;
  }

 private:
  std::int64_t bytes_of(std::size_t access) const {
    return uses_[access].in_memory ? footprint(accesses_[access], extents_, uses_[access].dtype) : 0;
  }

  std::int64_t reduced_steps() const {
    std::int64_t steps = 1;
    for (std::size_t axis = 0; axis < extents_.size(); ++axis)
      steps *= has_axis(kernel_.reduced, axis) ? extents_[axis] : 1;
    return steps;
  }

  // A row with stages is one group's, so few long rows would leave most of the device idle.
  bool wants_wide_group() const {
    return reduced_steps() > kMaxFusedRow && kernel_.code.size() <= kLongestForWideGroup &&
           product(extents_) / reduced_steps() * target_.group_size < target_.resident_items / 2 &&
           has_stages(kernel_, variant_.moves);
  }

  bool needs_wide_indices() const {
    return product(extents_) >= target_.least_wide ||
           std::ranges::any_of(accesses_, [&](const Access& access) {
             const Range span = reach({0, extents_, access.strides});
             return span.end - span.begin >= target_.least_wide;
           });
  }

  void note_units(std::size_t axis) {
    for (std::size_t i = 0; i < accesses_.size(); ++i)
      variant_.units[i] |= accesses_[i].strides[axis] == 1 ? axis_bit(axis) : 0;
  }

  // A tile pays if a load as large as the loop is dense along an outer axis, and jumps along the inner one.
  bool choose_tile() {
    const std::size_t inner = variant_.along;
    std::int64_t local_bytes = 0;
    for (std::size_t axis = 0; axis < inner && local_bytes == 0 && extents_[inner] >= kTileSide / 2; ++axis) {
      for (std::size_t i = 0; i < accesses_.size() && extents_[axis] >= kTileSide / 2; ++i) {
        const Dims& strides = accesses_[i].strides;
        if (uses_[i].in_memory && !uses_[i].written && strides[axis] == 1 && strides[inner] != 0 &&
            strides[inner] != 1) {
          local_bytes += size_of(uses_[i].dtype) * kTileSide * (kTileSide + 1);
        }
      }
      variant_.across = local_bytes > 0 ? axis : 0;
    }
    if (local_bytes == 0 || local_bytes > target_.local_bytes) return false;
    variant_.family = Variant::Transpose;
    note_units(inner);
    note_units(variant_.across);
    return true;
  }

  int most_lanes() const {
    std::int64_t widest_access = 1;
    std::int64_t widest_value = 1;
    for (std::size_t i = 0; i < accesses_.size(); ++i) {
      if (uses_[i].in_memory && accesses_[i].strides[variant_.along] != 0)
        widest_access = std::max(widest_access, size_of(uses_[i].dtype));
    }
    for (const Instruction& instruction : kernel_.code) {
      if (kind_of(instruction.dtype) == kComplex || instruction.code == Code::Lookup) return 1;
      widest_value = std::max(widest_value, size_of(instruction.dtype));
    }
    if (variant_.scales || (keeps_order(kernel_) && has_axis(kernel_.reduced, variant_.along))) return 1;
    // The lanes of a reduced axis become one before they reach local memory.
    const int widening = has_axis(kernel_.reduced, variant_.along) ? 2 * kMostWidening : kMostWidening;
    return static_cast<int>(std::min<std::int64_t>(
        {kMostLanes, target_.vector_bytes / widest_access, widening * target_.vector_bytes / widest_value}));
  }

  // On a GPU, strided lanes would only take neighbouring work-items further apart.
  bool is_mostly_dense() const {
    std::int64_t balance = 0;
    for (std::size_t i = 0; i < accesses_.size(); ++i) {
      const std::int64_t stride = accesses_[i].strides[variant_.along];
      if (stride != 0) balance += stride == 1 ? bytes_of(i) : -bytes_of(i);
    }
    return balance > 0;
  }

  void choose_lanes() {
    // A serial device has only its lanes, so a last axis of 3 must not get them.
    if (target_.is_serial && extents_.back() < 4)
      variant_.along = std::ranges::max_element(extents_) - extents_.begin();
    int lanes = target_.is_serial || is_mostly_dense() ? most_lanes() : 1;
    while (lanes > extents_[variant_.along]) lanes = target_.is_serial ? lanes / 2 : 1;
    variant_.lanes = lanes;
    note_units(variant_.along);
  }

  // Loaded lane by lane, a vector would only take neighbouring work-items further apart. That is how the first and the
  // last of a row are loaded, and how a reduction's stores would go.
  void choose_for_offsets() {
    const auto is_vector = [&](const Store& store) { return variant_.units[store.access] != 0; };
    const bool is_map = variant_.family == Variant::Map;
    if (!target_.shifts_vectors || extents_[variant_.along] < kLeastVectors * variant_.lanes ||
        (!is_map && std::ranges::any_of(kernel_.stores, is_vector)))
      variant_.lanes = 1;
    variant_.peels = is_map && variant_.lanes > 1 && is_vector(kernel_.stores.back());
  }

  // The access that reads one index further along the outermost axis, or -1.
  int ahead_of(std::size_t i) const {
    const Access& own = accesses_[i];
    const auto is_read = [&](std::size_t access) {
      return std::ranges::any_of(kernel_.code, [&](const Instruction& each) {
        return each.code == Code::Load && each.slot == access;
      });
    };
    for (std::size_t j = 0; j < accesses_.size() && own.strides[0] != 0; ++j) {
      if (accesses_[j].offset == own.offset + own.strides[0] && accesses_[j].strides == own.strides &&
          kernel_.buffer_of_access[j] == kernel_.buffer_of_access[i] && uses_[j].dtype == uses_[i].dtype &&
          is_read(i) && is_read(j))
        return static_cast<int>(j);
    }
    return -1;
  }

  // A stencil's work-item marches along the outermost axis, and keeps in registers what it will read again.
  void choose_march() {
    const std::int64_t items = product(extents_) / variant_.lanes / kMarch;
    if (variant_.along == 0 || extents_[0] < kMarch ||
        items < std::min(target_.resident_items, kMarch * target_.least_specialised))
      return;
    // Each row's vectors must begin in the same columns.
    if (variant_.peels && accesses_[kernel_.stores.back().access].strides[0] % variant_.lanes != 0) return;
    const bool shifts = target_.needs_alignment && !variant_.aligned && variant_.lanes > 1;
    if (shifts && std::ranges::count(kernel_.code, Code::Load, &Instruction::code) > kMostShiftedLoads)
      return;
    std::int64_t kept = 0;
    for (std::size_t i = 0; i < accesses_.size(); ++i) {
      if (variant_.ahead.emplace_back(ahead_of(i)) < 0) continue;
      kept += size_of(uses_[i].dtype) * variant_.lanes;
      if (kept > kMostKeptBytes) variant_.ahead.back() = -1;
    }
    if (kept == 0) variant_.ahead.clear();
  }

  bool is_aligned(std::span<const std::int64_t> starts) const {
    for (std::size_t i = 0; i < accesses_.size(); ++i) {
      if (!uses_[i].in_memory || variant_.units[i] == 0) continue;
      const std::int64_t size = size_of(uses_[i].dtype);
      std::int64_t bytes = starts[kernel_.buffer_of_access[i]] + accesses_[i].offset * size;
      for (std::size_t axis = 0; axis < extents_.size(); ++axis)
        bytes |= axis == variant_.along ? 0 : accesses_[i].strides[axis] * size;
      if (bytes % (size * variant_.lanes) != 0) return false;
    }
    return true;
  }

  const Kernel& kernel_;
  const Dims& extents_;
  const std::vector<Access>& accesses_;
  const Target& target_;
  std::vector<AccessUse> uses_;
  Variant variant_;
};

}  // namespace

std::vector<AccessUse> access_uses(const Kernel& kernel) {
  std::vector<AccessUse> uses(kernel.buffer_of_access.size());
  for (const Instruction& instruction : kernel.code) {
    if (instruction.reads_memory()) uses[instruction.slot] = {instruction.dtype, true, false};
  }
  for (const Store& store : kernel.stores) uses[store.access] = {kernel.code[store.value].dtype, true, true};
  return uses;
}

Variant choose_variant(const Kernel& kernel, const KernelArguments& arguments,
                       std::span<const std::int64_t> starts, const Target& target) {
  return Chooser(kernel, arguments, target).choose(starts);
}

}  // namespace omnum::emit
