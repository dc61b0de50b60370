// Medians and quantiles of small arrays. NumPy's Python for them takes as long as sorting several thousand elements does.
// These sort, and then take NumPy's own steps, so the bits are the same.
#include <cmath>

#include "array/scan_sort.h"
#include "array/views.h"
#include "binding/functions/arguments.h"
#include "binding/object/scalars.h"

namespace omnum::binding {
namespace {

// The elements of a sorted line, in which any NaNs come last.
struct Line {
  const double* first;
  std::int64_t stride, length;

  double operator[](std::int64_t i) const { return first[i * stride]; }

  // It is a mean, whose sum starts from +0. So the median of -0 is +0.
  double median() const {
    const double high = 0.0 + (*this)[length / 2];
    return length % 2 == 1 ? high : ((*this)[length / 2 - 1] + high) / 2;
  }

  double quantile(double share) const {
    const double place = static_cast<double>(length - 1) * share;
    const auto below = static_cast<std::int64_t>(place);
    const double part = place - static_cast<double>(below);
    const double low = (*this)[below];
    const double high = (*this)[std::min(below + 1, length - 1)];
    return part < 0.5 ? low + (high - low) * part : high - (high - low) * (1 - part);
  }
};

// Of a number or a list of numbers from 0 to `whole`. Empty for anything else.
std::vector<double> shares_of(nb::handle q, double whole) {
  PyObject* const alone = q.ptr();
  std::vector<double> shares;
  for (PyObject* each : is_list_or_tuple(q) ? items_of(q) : std::span(&alone, 1)) {
    // A `quantile` at an integer takes an element, with no arithmetic.
    const std::optional<std::int64_t> integer =
        whole > 1 && PyLong_CheckExact(each) ? integer_of(each) : std::nullopt;
    const double value =
        is_double(each) ? PyFloat_AS_DOUBLE(each) : static_cast<double>(integer.value_or(-1));
    if (!(value >= 0 && value <= whole)) return {};
    shares.push_back(value / whole);
  }
  return shares;
}

// `whole` is the `q` that stands for all of the data, or 0 for the median. NumPy has any call that might warn.
template <int whole, bool skips_nans> nb::object quantiles(Reader& read, const Call& call) {
  if (call.positional == 0 || !is_small_array(call.values[0])) return {};
  const Parameters given =
      whole > 0 ? Parameters(read, call, {"a", "q", "axis"}) : Parameters(read, call, {"a", "axis"});
  if (read.is_refused() || (whole > 0 && !given[1])) return {};
  const std::vector<double> shares = whole > 0 ? shares_of(given[1], whole) : std::vector{0.5};
  const bool has_list = whole > 0 && is_list_or_tuple(given[1]);
  const nb::handle axis_given = given[whole > 0 ? 2 : 1];
  const Array& a = read.array(given[0]);
  const bool has_lines = is_given(axis_given) && a.rank() > 1;
  const std::int64_t axis =
      is_given(axis_given) ? array::checked_axis(read.integer(axis_given, 0), a.rank()) : 0;
  const Context* const context = read.context();
  // With more axes, or a list along one, NumPy's results have various orders in memory.
  if (context == nullptr || context->force_deferred || a.dtype != DType::F64 || a.size() == 0 ||
      shares.empty() || (has_lines && (a.rank() > 2 || has_list)))
    return {};

  const Array sorted = array::sort(*context, has_lines ? a : array::reshape(*context, a, {-1}), axis, {});
  const std::int64_t lines = has_lines ? a.shape()[1 - axis] : 1;
  Array result = dispatch::allocate(
      {}, DType::F64, c_layout(has_lines || has_list ? Dims{lines * std::ssize(shares)} : Dims{}));
  {
    const execute::Export in(sorted.buffer, Intent::Read);
    const execute::Export out(result.buffer, Intent::Write);
    auto* value = reinterpret_cast<double*>(out.address());
    for (std::int64_t i = 0; i < lines; ++i) {
      const std::int64_t start = sorted.layout.offset + (has_lines ? i * sorted.layout.strides[1 - axis] : 0);
      Line line{reinterpret_cast<const double*>(in.address()) + start, sorted.layout.strides[axis],
                sorted.shape()[axis]};
      while (skips_nans && line.length > 1 && std::isnan(line[line.length - 1])) --line.length;
      // Within this bound no step can overflow.
      if (!(std::isless(std::abs(line[0]), 1e300) && std::isless(std::abs(line[line.length - 1]), 1e300)))
        return {};
      for (const double share : shares) *value++ = whole > 0 ? line.quantile(share) : line.median();
    }
  }
  return wrap_result(std::move(result));
}

constexpr NamedNative kNatives[] = {
    {"median", quantiles<0, false>},       {"nanmedian", quantiles<0, true>},
    {"quantile", quantiles<1, false>},     {"nanquantile", quantiles<1, true>},
    {"percentile", quantiles<100, false>}, {"nanpercentile", quantiles<100, true>},
};

}  // namespace

std::span<const NamedNative> small_quantile_natives() { return kNatives; }

}  // namespace omnum::binding
