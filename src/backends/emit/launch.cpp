#include "backends/emit/launch.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace omnum::emit {
namespace {

// Each member of a team sums this many at most, in a cascade of four levels, so the error is pairwise summation's.
constexpr std::int64_t kLongestRun = 8192;
// A shorter run does not pay for the tree or the second pass that it causes.
constexpr std::int64_t kShortestRun = 8;
// A row of so few elements is one work-item's. Neighbours then share cache lines, where a team's members would each repeat
// all the work on the row's result.
constexpr std::int64_t kMostStepsAlone = 16;
// On a serial device, a block of so many rows is walked column by column, and stays in the cache meanwhile.
constexpr std::int64_t kCachedRows = 64;
// Neighbouring results that a group keeps side by side, so that it still reads whole lines.
constexpr std::int64_t kNeighbours = 32;
// CUDA's limit on the second dimension of a grid.
constexpr std::int64_t kMostParts = 65535;

std::int64_t power_above(std::int64_t n) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(n)));
}
int log_of(std::int64_t power) { return std::countr_zero(static_cast<std::uint64_t>(power)); }
Scalar int_value(std::int64_t value) { return index_value(value, false); }

// Division by multiplication (Granlund and Montgomery, 1994): see `divide_by` in operations.cl.
struct Divisor {
  Divisor(std::int64_t divisor, bool wide) : shift(std::bit_width(static_cast<std::uint64_t>(divisor - 1))) {
    const auto value =
        static_cast<std::uint64_t>((((Wide{1} << shift) - divisor) << (wide ? 64U : 32U)) / divisor + 1);
    magic = {{value, 0}, wide ? DType::U64 : DType::U32};
  }
  int shift;
  Scalar magic;
};

// The work-items of one pass of a reduction.
struct Teams {
  std::int64_t size = 1;
  bool are_contiguous = true;  // else a member's neighbours work on the neighbouring results
  std::int64_t parts = 1;
};

class Planner {
 public:
  Planner(const Kernel& kernel, const KernelArguments& arguments, std::span<const std::int64_t> starts,
          const Target& target)
      : kernel_(kernel),
        arguments_(arguments),
        starts_(starts),
        target_(target),
        uses_(access_uses(kernel)),
        counts_(arguments.extents) {
    Variant& variant = launch_.variant = choose_variant(kernel, arguments, starts, target);
    if (variant.peels) counts_[variant.along] += variant.lanes - 1;
    if (variant.lanes > 1) counts_[variant.along] = divide_up(counts_[variant.along], variant.lanes);
    if (variant.marches()) counts_[0] = divide_up(counts_[0], kMarch);
    if (variant.family == Variant::Transpose) {
      for (const std::size_t axis : {variant.along, variant.across})
        counts_[axis] = divide_up(counts_[axis], kTileSide);
    }
    for (std::size_t axis = 0; axis < counts_.size(); ++axis)
      (has_axis(kernel.reduced, axis) ? steps_ : items_) *= counts_[axis];
  }

  Launch plan() {
    list_buffers();
    Variant& variant = launch_.variant;
    if (variant.family == Variant::Reduce) {
      plan_reduction();
    } else {
      launch_.passes.push_back(
          {{variant.family == Variant::Map ? divide_up(items_, variant.group_size) : items_, 1},
           common_parameters()});
    }
    std::int64_t bytes = 8 * std::ssize(launch_.buffers) + 32;  // with room for scratch memory and followers
    for (const Parameter& parameter : launch_.passes[0].parameters) {
      const std::int64_t size = size_of(parameter.value.dtype);
      bytes = (divide_up(bytes, size) + 1) * size;
    }
    variant.spills = bytes > target_.parameter_bytes;
    return std::move(launch_);
  }

 private:
  Scalar index(std::int64_t value) const { return index_value(value, launch_.variant.wide); }

  void list_buffers() {
    for (std::size_t i = 0; i < uses_.size(); ++i) {
      if (uses_[i].in_memory) add_use(launch_.buffers, {kernel_.buffer_of_access[i], uses_[i].written});
    }
  }

  std::vector<Parameter> common_parameters() const {
    const Variant& variant = launch_.variant;
    std::vector<Parameter> all{{.stem = "items", .value = index(items_)}};
    for (int axis = 0; axis < variant.rank; ++axis) {
      const bool is_cut = variant.family == Variant::Transpose
                              ? has_axis(axis_bit(variant.along) | axis_bit(variant.across), axis)
                              : variant.lanes > 1 && std::cmp_equal(axis, variant.along);
      if (is_cut || (axis == 0 && variant.marches()))
        all.push_back({"extent", axis, -1, index(arguments_.extents[axis])});
      const Axes kind = has_axis(kernel_.reduced, axis) ? kernel_.reduced : ~kernel_.reduced;
      if ((kind & all_axes(axis)) == 0) continue;  // The outermost takes what is left.
      const Divisor divisor(counts_[axis], variant.wide);
      all.insert(all.end(), {{"count", axis, -1, index(counts_[axis])},
                             {"magic", axis, -1, divisor.magic},
                             {"shift", axis, -1, int_value(divisor.shift)}});
    }
    for (int i = 0; i < std::ssize(uses_); ++i) {
      const Access& access = arguments_.accesses[i];
      const std::int64_t bytes =
          uses_[i].in_memory ? starts_[kernel_.buffer_of_access[i]] + access.offset * size_of(uses_[i].dtype)
                             : access.offset;
      all.push_back({"offset", i, -1, Scalar::of(bytes)});
      for (int axis = 0; axis < variant.rank; ++axis) {
        if (has_axis(variant.moves[i] & ~variant.units[i], axis))
          all.push_back({"stride", i, axis, index(access.strides[axis])});
      }
    }
    for (int i = 0; i < std::ssize(arguments_.constants); ++i)
      all.push_back({Parameter::kConstant.data(), i, -1, arguments_.constants[i]});
    return all;
  }

  // The largest team that is worth its tree, for `steps` steps.
  std::int64_t team_size(std::int64_t steps, bool contiguous) const {
    const std::int64_t group = launch_.variant.group_size;
    if (!launch_.variant.teams) return 1;
    const std::int64_t to_fill = power_above(divide_up(target_.resident_items, items_));
    const std::int64_t worth = power_above(divide_up(steps, kShortestRun));
    if (!contiguous)
      return std::min(
          {to_fill, worth, std::max<std::int64_t>(group / std::min(power_above(items_), kNeighbours), 1)});
    if (steps <= kMostStepsAlone && launch_.variant.lanes == 1 && items_ >= target_.resident_items / 4)
      return 1;
    return std::min(group, std::max({std::min(power_above(steps), kNeighbours), std::min(to_fill, worth),
                                     power_above(divide_up(steps, kLongestRun))}));
  }

  Teams first_teams() const {
    Teams teams{.are_contiguous = has_axis(kernel_.reduced, launch_.variant.rank - 1)};
    teams.size = team_size(steps_, teams.are_contiguous);
    const bool is_ordered = keeps_order(kernel_) && !launch_.variant.scales;
    if (is_ordered || has_stages(kernel_, launch_.variant.moves)) return teams;
    const std::int64_t run = divide_up(steps_, teams.size);
    const std::int64_t to_fill =
        std::min(divide_up(target_.resident_items, items_ * teams.size), run / kShortestRun);
    const std::int64_t longest = target_.is_serial && !teams.are_contiguous ? kCachedRows : kLongestRun;
    teams.parts = std::min(std::max(to_fill, divide_up(run, longest)), kMostParts);
    return teams;
  }

  void add_pass(Phase phase, const Teams& teams, std::int64_t steps) {
    const std::int64_t results = launch_.variant.group_size / teams.size;
    const std::int64_t run = divide_up(divide_up(steps, teams.parts), teams.size) * teams.size;
    Pass pass{{divide_up(items_, results), divide_up(steps, run)}, common_parameters()};
    const auto add = [&](const char* stem, const Scalar& value) {
      pass.parameters.push_back({.stem = stem, .value = value});
    };
    add("phase", int_value(phase));
    add("steps", index(steps));
    add("steps_per_part", index(run));
    if (launch_.variant.teams) {
      add("team", int_value(teams.size));
      add("results_per_group", int_value(results));
      add("member_shift", int_value(teams.are_contiguous ? 0 : log_of(results)));
      add("result_shift", int_value(teams.are_contiguous ? log_of(teams.size) : 0));
    }
    // Each reduction has a place for its partial values, and one for their positions.
    const std::int64_t lanes = has_axis(kernel_.reduced, launch_.variant.along) ? 1 : launch_.variant.lanes;
    const std::int64_t partials =
        phase == kWhole ? 0 : items_ * lanes * (phase == kSplit ? pass.groups[1] : steps);
    std::int64_t bytes = 0;
    for (int id = 0; id < std::ssize(kernel_.code); ++id) {
      const Instruction& instruction = kernel_.code[id];
      for (int i = 0;
           instruction.code == Code::Reduce && i <= (gives_position(instruction.reduction) ? 1 : 0); ++i) {
        pass.parameters.push_back({"partials", id, i, Scalar::of(bytes)});
        const DType dtype = partial_dtype(instruction.reduction, kernel_.code[instruction.operands[0]].dtype,
                                          launch_.variant.scales);
        bytes += divide_up(partials * (i == 0 ? size_of(dtype) : 8), 128) * 128;
      }
    }
    launch_.scratch_bytes = bytes;
    launch_.passes.push_back(std::move(pass));
  }

  void plan_reduction() {
    const Teams teams = first_teams();
    add_pass(teams.parts > 1 ? kSplit : kWhole, teams, steps_);
    if (teams.parts == 1) return;
    const std::int64_t parts = launch_.passes[0].groups[1];
    add_pass(kMerge, {team_size(parts, items_ == 1), items_ == 1}, parts);
  }

  const Kernel& kernel_;
  const KernelArguments& arguments_;
  std::span<const std::int64_t> starts_;
  const Target& target_;
  std::vector<AccessUse> uses_;
  Dims counts_;             // of vectors or tiles along each axis
  std::int64_t items_ = 1;  // over the parallel axes
  std::int64_t steps_ = 1;  // over the reduced ones
  Launch launch_;
};

}  // namespace

void add_use(std::vector<BufferUse>& buffers, const BufferUse& use) {
  const auto found = std::ranges::find(buffers, use.buffer, &BufferUse::buffer);
  (found != buffers.end() ? *found : buffers.emplace_back(use)).written |= use.written;
}

Scalar index_value(std::int64_t value, bool wide) {
  const auto narrow = static_cast<std::int32_t>(value);
  return wide ? Scalar::of(value) : Scalar::load(DType::I32, &narrow);
}

std::string spilled(std::span<const Parameter> parameters) {
  std::string bytes;
  for (const Parameter& parameter : parameters)
    bytes.append(reinterpret_cast<const char*>(parameter.value.data()), kSpilledBytes);
  return bytes;
}

Launch plan_launch(const Kernel& kernel, KernelArguments arguments, std::span<const std::int64_t> starts,
                   const Target& target, std::size_t least_rank) {
  // So that one small kernel serves scalars, rows and blocks.
  if (kernel.rank == 0 || product(arguments.extents) < target.least_specialised)
    least_rank = std::max<std::size_t>(least_rank, 2);
  while (kernel.reduced == 0 && arguments.extents.size() < least_rank) {
    arguments.extents.insert(0, 1);
    for (Access& access : arguments.accesses) access.strides.insert(0, 0);
  }
  return Planner(kernel, arguments, starts, target).plan();
}

}  // namespace omnum::emit
