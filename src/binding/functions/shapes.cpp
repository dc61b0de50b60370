// Functions that rearrange elements. The other views need no native code: see Role::Views.
#include "array/creation.h"
#include "array/elementwise.h"
#include "array/joining.h"
#include "array/promotion.h"
#include "array/views.h"
#include "binding/functions/ufuncs.h"
#include "binding/object/scalars.h"

namespace omnum::binding {
namespace {

using array::Order;

// Runs `rearrange`, which works in C order, on the array or on its transpose.
template <class Rearrange> nb::object in_order(Reader& read, nb::handle given, nb::handle given_order,
                                               const Rearrange& rearrange) {
  const nb::handle object = read.array_object(given);
  const Order order = read.order(given_order, Order::C);
  const Context* const context = read.context(false);
  if (context == nullptr) return {};
  const Array& a = array_of(object);
  const bool is_c = is_c_contiguous(a.layout);
  const bool is_f = !is_c && is_f_contiguous(a.layout);
  if (order == Order::Keep && !is_c && !is_f) return {};
  if (order == Order::C || (order != Order::F && !is_f)) return wrap(rearrange(*context, a, false), object);
  Array result = rearrange(*context, a.viewed_as(array::transposed(a.layout)), true);
  result.layout = array::transposed(result.layout);
  return wrap(std::move(result), object);
}

nb::object reshape(Reader& read, nb::handle a, Dims shape, nb::handle order) {
  read.require(!order || !equals(order, "K"));
  return in_order(read, a, order, [&](const Context& context, const Array& source, bool is_transposed) {
    if (is_transposed) std::ranges::reverse(shape);
    return array::reshape(context, source, shape);
  });
}

// Methods take their axes as one sequence or one by one.
Dims spread_integers(Reader& read, const Call& call) {
  if (call.positional == 2) return read.integers(call.values[1]);
  Dims all;
  for (std::size_t i = 1; i < call.positional; ++i) all.push_back(read.integer(call.values[i], 0));
  return all;
}

nb::object reshape_function(Reader& read, const Call& call) {
  const Parameters given(read, call, {"a", "/", "shape", "order"});
  return reshape(read, given[0], read.integers(given[1]), given[2]);
}

nb::object reshape_method(Reader& read, const Call& call) {
  if (call.positional < 2) return {};
  const Parameters given(read, {call.values + call.positional, 0, call.names}, {"order"});
  return reshape(read, call.values[0], spread_integers(read, call), given[0]);
}

template <bool always_copies> nb::object ravel(Reader& read, const Call& call) {
  const Parameters given(read, call, {"a", "order"});
  return in_order(
      read, given[0], given[1], [](const Context& context, const Array& source, bool /*is_transposed*/) {
        return array::ravel(context,
                            always_copies ? array::copy(context, source, source.dtype, Order::C) : source);
      });
}

nb::object transpose_method(Reader& read, const Call& call) {
  if (call.positional == 0 || call.names != nullptr || !is_array(call.values[0])) return {};
  const Array& a = array_of(call.values[0]);
  if (call.positional == 1) return wrap(a.viewed_as(array::transposed(a.layout)), call.values[0]);
  const Dims axes = spread_integers(read, call);
  return read.context(false) != nullptr ? wrap(a.viewed_as(array::permuted(a.layout, axes)), call.values[0])
                                        : nb::object();
}

nb::object transpose(Reader& read, const Call& call) {
  const bool takes_axes = call.positional == 2 && is_list_or_tuple(call.values[1]);
  return call.positional == 1 || takes_axes ? transpose_method(read, call) : nb::object();
}

nb::object flip(Reader& read, const Call& call) {
  const Parameters given(read, call, {"m", "axis"});
  const nb::handle object = read.array_object(given[0]);
  if (!object) return {};
  Array result = array_of(object);
  const Axes axes = read.over(given[1], {}, result).axes;
  if (read.context(false) == nullptr || result.rank() == 0 || result.size() == 0) return {};
  Layout& layout = result.layout;
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (!has_axis(axes, axis)) continue;
    layout.offset += (layout.shape[axis] - 1) * layout.strides[axis];
    layout.strides[axis] *= -1;
  }
  return wrap(std::move(result), object);
}

nb::object swapaxes(Reader& read, const Call& call) {
  const Parameters given(read, call, {"a", "axis1", "axis2", "/"});
  const nb::handle object = read.array_object(given[0]);
  const std::array axes{read.integer(given[1], INT64_MAX), read.integer(given[2], INT64_MAX)};
  if (read.context(false) == nullptr) return {};
  Array result = array_of(object);
  const std::size_t first = array::checked_axis(axes[0], result.rank());
  const std::size_t second = array::checked_axis(axes[1], result.rank());
  std::swap(result.layout.shape[first], result.layout.shape[second]);
  std::swap(result.layout.strides[first], result.layout.strides[second]);
  return wrap(std::move(result), object);
}

nb::object moveaxis(Reader& read, const Call& call) {
  const Parameters given(read, call, {"a", "source", "destination"});
  const nb::handle object = read.array_object(given[0]);
  const Dims sources = read.integers(given[1]);
  const Dims places = read.integers(given[2]);
  if (read.is_refused() || sources.size() != places.size()) return {};
  const Array& a = array_of(object);
  Dims order(a.rank(), -1);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    std::int64_t& axis = order[array::checked_axis(places[i], a.rank())];
    if (axis >= 0) return {};
    axis = static_cast<std::int64_t>(array::checked_axis(sources[i], a.rank()));
  }
  // The others keep their order. If a source is repeated, `permuted` refuses the result.
  std::int64_t next = 0;
  for (std::int64_t& axis : order) {
    while (axis < 0 && std::ranges::count(order, next) > 0) ++next;
    if (axis < 0) axis = next;
  }
  return wrap(a.viewed_as(array::permuted(a.layout, order)), object);
}

nb::object expand_dims(Reader& read, const Call& call) {
  const Parameters given(read, call, {"a", "axis"});
  const nb::handle object = read.array_object(given[0]);
  const std::int64_t axis = read.integer(given[1], INT64_MAX);
  const Context* const context = read.context(false);
  if (context == nullptr) return {};
  Dims shape = array_of(object).shape();
  shape.insert(array::checked_axis(axis, shape.size() + 1), 1);
  return wrap(array::reshape(*context, array_of(object), shape), object);
}

template <std::size_t rank> nb::object at_least(Reader& /*read*/, const Call& call) {
  if (call.size() != 1 || call.positional != 1 || !is_array(call.values[0])) return {};
  const Array& a = array_of(call.values[0]);
  if (a.rank() >= rank) return nb::borrow(call.values[0]);
  return a.rank() == 1 ? wrap(a.viewed_as(array::with_new_axis(a.layout, 0)), call.values[0]) : nb::object();
}

nb::object squeeze(Reader& /*read*/, const Call& call) {
  if (call.size() != 1 || call.positional != 1 || !is_array(call.values[0])) return {};
  const Array& a = array_of(call.values[0]);
  if (std::ranges::count(a.shape(), 1) == 0) return nb::borrow(call.values[0]);
  Layout layout = a.layout;
  for (std::size_t axis = a.rank(); axis-- > 0;) {
    if (a.shape()[axis] == 1) layout = array::without_axis(std::move(layout), axis);
  }
  return wrap(a.viewed_as(std::move(layout)), call.values[0]);
}

template <int part> nb::object complex_part(Reader& read, const Call& call) {
  if (call.size() != 1 || call.positional != 1 || !is_array(call.values[0])) return {};
  const Array& a = array_of(call.values[0]);
  if (kind_of(a.dtype) == kComplex) return wrap(array::complex_part(a, part), call.values[0]);
  if (part == 0) return nb::borrow(call.values[0]);
  return wrap(
      {array::full(*read.context(false), array::layout_like(a.layout, Order::Any), {{}, a.dtype}), false});
}

nb::object roll(Reader& read, const Call& call) {
  const Parameters given(read, call, {"a", "shift", "axis"});
  const Array& a = read.array(given[0]);
  const Dims shifts = read.integers(given[1]);
  const bool flattens = !is_given(given[2]);
  const Dims axes = flattens ? Dims{0} : read.integers(given[2]);
  read.require(!shifts.empty() && !axes.empty() &&
               (shifts.size() == axes.size() || shifts.size() == 1 || axes.size() == 1));
  const Context* const context = read.context(false);
  if (context == nullptr) return {};
  const Array source = flattens ? array::reshape(*context, a, {-1}) : a;
  Dims totals(source.rank());
  for (std::size_t i = 0; i < std::max(shifts.size(), axes.size()); ++i) {
    const std::size_t axis = array::checked_axis(axes[i % axes.size()], source.rank());
    totals[axis] += shifts[i % shifts.size()] % std::max<std::int64_t>(source.shape()[axis], 1);
  }
  return wrap(array::reshape(*context, array::roll(*context, source, totals), a.shape()));
}

nb::object item(Reader& /*read*/, const Call& call) {
  if (call.size() != 1 || !is_array(call.values[0]) || array_of(call.values[0]).size() != 1) return {};
  return to_numpy(array::item(array_of(call.values[0]))).attr("item")();
}

constexpr NamedNative kNatives[] = {
    {"reshape", reshape_function},
    {"ndarray.reshape", reshape_method},
    {"ravel", ravel<false>},
    {"ndarray.flatten", ravel<true>},
    {"transpose", transpose},
    {"ndarray.transpose", transpose_method},
    {"flip", flip},
    {"swapaxes", swapaxes},
    {"moveaxis", moveaxis},
    {"expand_dims", expand_dims},
    {"atleast_1d", at_least<1>},
    {"atleast_2d", at_least<2>},
    {"squeeze", squeeze},
    {"ndarray.squeeze", squeeze},
    {"ndarray.swapaxes", swapaxes},
    {"real", complex_part<0>},
    {"imag", complex_part<1>},
    {"roll", roll},
    {"ndarray.item", item},
};

}  // namespace

std::span<const NamedNative> shape_natives() { return kNatives; }

}  // namespace omnum::binding
