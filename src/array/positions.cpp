#include "array/positions.h"

#include <algorithm>

#include "array/elementwise.h"
#include "array/reductions.h"
#include "array/views.h"
#include "dispatch/shortcuts.h"
#include "eager/scalars.h"
#include "graph/range_analysis.h"
#include "ir/error.h"
#include "runtime/policy.h"

namespace omnum::array {
namespace {

// Up to here a plain loop is quicker than a reduction.
constexpr std::int64_t kFew = 256;

__int128 extreme(const Context& context, Reduction reduction, const Array& integers) {
  const Scalar found = item(reduce(context, reduction, integers, {all_axes(integers.rank())}));
  if (is_signed(found.dtype)) return eager::convert(found, DType::I64).as<std::int64_t>();
  return eager::convert(found, DType::U64).as<std::uint64_t>();
}

// The greatest is exact, and so is a negative least.
Interval measured(const Context& context, const Array& integers) {
  if (integers.dtype == DType::I64 && integers.size() <= kFew && is_c_contiguous(integers.layout) &&
      is_on_host(*integers.buffer)) {
    const execute::Export memory(integers.buffer, Intent::Read);
    const auto* const first =
        reinterpret_cast<const std::int64_t*>(memory.address()) + integers.layout.offset;
    const auto [least, greatest] = std::ranges::minmax(std::span(first, integers.size()));
    return {least, greatest};
  }
  // Computed again, perhaps on another device, an index that came of a float could differ.
  execute::store(*integers.buffer);
  return measure_range(integers, [&]() -> Interval {
    // Read as unsigned, a negative one is the greatest: one pass serves where there is none.
    Array bits = integers;
    if (is_signed(bits.dtype)) bits.dtype = static_cast<DType>(index_of(bits.dtype) + 1);
    const __int128 greatest = extreme(context, Reduction::Max, bits);
    if (!is_signed(integers.dtype) || greatest >> (8 * size_of(bits.dtype) - 1) == 0) return {0, greatest};
    return {extreme(context, Reduction::Min, integers), extreme(context, Reduction::Max, integers)};
  });
}

void check_kind(const Array& integers) {
  if (kind_of(integers.dtype) != kInteger) throw InvalidArgument("positions must be integers");
}

}  // namespace

Positions checked_positions(const Context& context, const Array& integers, std::int64_t extent,
                            Outside outside) {
  check_kind(integers);
  if (integers.size() == 0) return {as_dtype(context, integers, DType::I64), {0, 1}};
  if (extent == 0) throw InvalidArgument("an empty axis has no positions");
  if (outside != Outside::Raise) {
    const Array wide = as_dtype(context, integers, DType::I64);
    return {outside == Outside::Wrap ? apply(context, Op::Remainder, {wide, whole(extent)})
                                     : clip(context, wide, whole(0), whole(extent - 1)),
            {0, extent}};
  }
  const Interval allowed{-extent, extent - 1};
  Interval bounds = known_range(integers);
  if (!bounds.within(allowed)) bounds = measured(context, integers);
  if (!bounds.within(allowed))
    throw InvalidArgument("an index is out of bounds for size " + std::to_string(extent));
  const Array wide = as_dtype(context, integers, DType::I64);
  if (bounds.least >= 0)
    return {wide, {static_cast<std::int64_t>(bounds.least), static_cast<std::int64_t>(bounds.greatest) + 1}};
  return {where(context, apply(context, Op::Less, {wide, whole(0)}),
                apply(context, Op::Add, {wide, whole(extent)}), wide),
          {0, extent}};
}

std::int64_t extent_for(const Context& context, const Array& integers, std::int64_t at_least) {
  check_kind(integers);
  if (integers.size() == 0 || known_range(integers).within({0, at_least - 1})) return at_least;
  const Interval bounds = measured(context, integers);
  if (!bounds.within({0, INT64_MAX - 1})) throw InvalidArgument("no extent holds these positions");
  return std::max(at_least, static_cast<std::int64_t>(bounds.greatest) + 1);
}

Picked::Picked(const Context& context, const Array& mask)
    : context_(context),
      shape_(mask.shape()),
      flat_(ravel(context, mask.dtype == DType::Bool ? mask : copy(context, mask, DType::Bool, Order::C))) {
  execute::store(*flat_.buffer);
  const std::optional<std::int64_t> quick = dispatch::shortcuts::count(flat_);
  const auto count = [&] { return item(count_nonzero(context, flat_, {1})).as<std::int64_t>(); };
  count_ = quick ? *quick : count_picks(flat_, count);
}

Array Picked::flat_positions() const {
  Array result = dispatch::run(context_, {Compress{flat_.size(), count_, true}}, {flat_}, DType::I64,
                               c_layout({count_}));
  if (count_ > 0) declare_range(result, {0, flat_.size() - 1});
  return result;
}

std::vector<Array> Picked::positions() const {
  std::vector<Array> all(shape_.size(), flat_positions());
  for (std::size_t axis = all.size(); count_ > 0 && axis-- > 1;) {
    all[axis - 1] = apply(context_, Op::FloorDivide, {all[axis], whole(shape_[axis])});
    all[axis] = apply(context_, Op::Remainder, {all[axis], whole(shape_[axis])});
  }
  return all;
}

Array Picked::elements_of(const Array& array) const {
  return dispatch::run(context_, {Compress{flat_.size(), count_, false}}, {flat_, ravel(context_, array)},
                       array.dtype, c_layout({count_}));
}

Context as_part_of(Context context, std::int64_t size) {
  context.force_deferred |= policy::is_large(size);
  return context;
}

}  // namespace omnum::array
