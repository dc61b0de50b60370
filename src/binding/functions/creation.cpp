// Functions that make, copy and fill arrays.
#include <cmath>

#include "array/creation.h"
#include "array/elementwise.h"
#include "array/joining.h"
#include "array/masked.h"
#include "array/promotion.h"
#include "binding/functions/arguments.h"
#include "binding/functions/literals.h"
#include "binding/object/scalars.h"
#include "dispatch/shortcuts.h"
#include "eager/scalars.h"
#include "runtime/policy.h"
#include "runtime/system_limits.h"

namespace omnum::binding {
namespace {

using array::Order;

enum class Filling : std::uint8_t { Nothing, Zeros, Ones, Given };

// NumPy warns when a cast drops an imaginary part.
bool drops_imaginary(DType from, DType to) { return kind_of(from) == kComplex && kind_of(to) != kComplex; }

// Whether more than that can be had is for the system to say, at the call.
bool fits_memory(std::int64_t count, DType dtype) {
  static const auto bytes = static_cast<std::int64_t>(system::physical_memory());
  return count <= bytes / size_of(dtype);
}

nb::object create(Reader& read, Filling filling, const Layout& layout, std::optional<DType> given_dtype,
                  nb::handle given_value) {
  const array::Operand value =
      filling == Filling::Given ? read.operand(given_value) : Scalar::of(filling == Filling::Ones);
  const DType dtype = given_dtype.value_or(filling == Filling::Given ? value.dtype() : DType::F64);
  read.require(fits_memory(layout.size(), dtype) && !drops_imaginary(value.dtype(), dtype));
  const Context* const context = read.context(cast_can_fault(value.dtype(), dtype));
  if (context == nullptr) return {};
  if (filling == Filling::Nothing) return wrap(dispatch::allocate(*context, dtype, layout));
  if (value.array == nullptr)
    return wrap(array::full(*context, layout, array::constant_of(*context, value, dtype)));
  const Array result = array::full(*context, layout, {{}, dtype});
  array::assign(*context, result, value);
  return wrap(result);
}

Dims checked_shape(Reader& read, nb::handle given) {
  Dims shape = read.integers(given);
  array::check_shape(shape);
  return shape;
}

template <Filling filling> nb::object with_shape(Reader& read, const Call& call) {
  constexpr std::size_t kShift = filling == Filling::Given ? 1 : 0;
  const Parameters given = kShift == 1 ? Parameters(read, call, {"shape", "fill_value", "dtype", "order"})
                                       : Parameters(read, call, {"shape", "dtype", "order"});
  const Dims shape = checked_shape(read, given[0]);
  const Order order = read.order(given[kShift + 2], Order::C);
  read.require(order == Order::C || order == Order::F);
  return create(read, filling, order == Order::F ? f_layout(shape) : c_layout(shape),
                read.dtype(given[kShift + 1]), given[1]);
}

template <Filling filling> nb::object like(Reader& read, const Call& call) {
  constexpr std::size_t kShift = filling == Filling::Given ? 1 : 0;
  const Parameters given =
      kShift == 1 ? Parameters(read, call, {"a", "/", "fill_value", "dtype", "order", "subok", "shape"})
                  : Parameters(read, call, {"a", "/", "dtype", "order", "subok", "shape"});
  const Array& model = read.array(given[0]);
  const Order order = read.order(given[kShift + 2], Order::Keep);
  read.flag(given[kShift + 3], true);
  Layout layout = array::layout_like(model.layout, order);
  if (is_given(given[kShift + 4])) {
    read.require(order == Order::C ||
                 (order != Order::F && is_c_contiguous(model.layout) && !is_f_contiguous(model.layout)) ||
                 (order == Order::Keep && is_c_contiguous(model.layout)));
    layout = c_layout(checked_shape(read, given[kShift + 4]));
  }
  // It will be used beside its model, so it is made where that is.
  std::optional<Recording> recording;
  if (model.buffer && !is_on_host(*model.buffer)) recording.emplace();
  return create(read, filling, layout, read.dtype(given[kShift + 1]).value_or(model.dtype), given[1]);
}

// A small one. NumPy's own is Python, and takes five times as long.
nb::object identity(Reader& /*read*/, const Call& call) {
  constexpr std::int64_t kLargest = 64;
  const std::int64_t n =
      call.size() == 1 && call.positional == 1 ? integer_of(call.values[0]).value_or(0) : 0;
  const Context context = current_context(false);
  if (n < 1 || n > kLargest || !policy::is_small(n * n) || context.force_deferred) return {};
  const Array result = array::full(context, c_layout({n, n}), Scalar::of(0.0));
  array::assign(context, result.viewed_as({0, {n}, {n + 1}}), Scalar::of(1.0));
  return wrap(result);
}

// For one to three Python integers of which no product overflows. Else null.
nb::object small_range(const Call& call) {
  constexpr std::int64_t kMost = 1 << 30;
  if (call.names != nullptr || call.positional == 0 || call.positional > 3) return {};
  std::array<std::int64_t, 3> values{0, 0, 1};
  for (std::size_t i = 0; i < call.positional; ++i) {
    const std::int64_t value =
        PyLong_CheckExact(call.values[i]) ? integer_of(call.values[i]).value_or(kMost) : kMost;
    if (value <= -kMost || value >= kMost) return {};
    values[call.positional == 1 ? 1 : i] = value;
  }
  const auto [start, stop, step] = values;
  if ((stop - start) * step <= 0) return {};
  const std::int64_t count = divide_up(std::abs(stop - start), std::abs(step));
  std::optional<Array> result = dispatch::shortcuts::range(current_context(false), start, step, count);
  return result ? wrap(std::move(*result)) : nb::object();
}

// NumPy stores the first two elements, and takes their difference for the step.
nb::object arange(Reader& read, const Call& call) {
  if (nb::object result = small_range(call)) return result;
  const Parameters given(read, call, {"start", "stop", "step", "/", "dtype"});
  const auto is_number = [](nb::handle x) {
    return PyFloat_CheckExact(x.ptr()) || (PyLong_CheckExact(x.ptr()) && integer_of(x));
  };
  const nb::object start = given[1] ? nb::borrow(given[0]) : nb::int_(0);
  const nb::handle stop = given[1] ? given[1] : given[0];
  const nb::object step = given[2] ? nb::borrow(given[2]) : nb::int_(1);
  if (!stop || !is_number(start) || !is_number(stop) || !is_number(step) || nb::cast<double>(step) == 0)
    return {};
  const double count = std::ceil(nb::cast<double>((stop - start) / step));
  if (!(count >= 3 && count < 0x1p50)) return {};
  if (!policy::repays(count, 1) && !current_context(false).force_deferred) return {};

  const bool is_whole = PyLong_Check(start.ptr()) && PyLong_Check(stop.ptr()) && PyLong_Check(step.ptr());
  const DType dtype = read.dtype(given[3]).value_or(is_whole ? DType::I64 : DType::F64);
  read.require(dtype == DType::F32 || dtype == DType::F64 || (is_whole && kind_of(dtype) == kInteger));
  read.require(fits_memory(static_cast<std::int64_t>(count), dtype));
  const Context* const context = read.context(false);
  if (context == nullptr) return {};
  const auto combine = [&](Op op, const Scalar& a, const Scalar& b) {
    std::array values{a, b};
    return eager::apply_to_scalars(op, dtype, values, {});
  };
  const Scalar first = pack(start, dtype);
  const Scalar second = pack(start + step, dtype);
  const Scalar delta = combine(Op::Subtract, second, first);
  if (combine(Op::Add, first, combine(Op::Multiply, delta, {{}, dtype})) != first ||
      combine(Op::Add, first, delta) != second)
    return {};
  return wrap(array::progression(*context, first, delta, static_cast<std::int64_t>(count)));
}

enum class Copying : std::uint8_t { Never, IfNeeded, Always };

bool has_order(const Layout& layout, Order order) {
  if (order == Order::C) return is_c_contiguous(layout);
  return order != Order::F || is_f_contiguous(layout);
}

// For a list of our arrays that are all alike, which then need not be exported one by one.
nb::object from_rows(Reader& read, nb::handle list, std::optional<DType> dtype) {
  // The copy keeps them alive if another thread empties the list.
  const nb::object items = checked(PySequence_Tuple(list.ptr()));
  std::vector<const Array*> rows;
  rows.reserve(items_of(items).size());
  for (PyObject* item : items_of(items)) {
    if (!is_array(item)) return {};
    rows.push_back(&array_of(item));
    if (rows.back()->dtype != rows[0]->dtype || rows.back()->shape() != rows[0]->shape()) return {};
  }
  read.require(dtype.value_or(rows[0]->dtype) == rows[0]->dtype);
  const Context* const context = read.context(false);
  return context != nullptr ? wrap(array::from_rows(*context, rows)) : nb::object();
}

nb::object convert(Reader& read, nb::handle given, nb::handle given_dtype, Order order, Copying copying) {
  if (given && is_list_or_tuple(given) && order != Order::F && copying != Copying::Never) {
    const std::optional<DType> dtype = read.dtype(given_dtype);
    if (read.is_refused() || items_of(given).empty()) return {};
    return is_array(items_of(given)[0]) ? from_rows(read, given, dtype) : array_from_numbers(given, dtype);
  }
  // NumPy reads a list straight into the dtype that is asked for, with other errors than a cast's.
  read.require(given && !is_list_or_tuple(given));
  const nb::handle object = read.array_object(given);
  if (!object) return {};
  const Array& a = array_of(object);
  const DType dtype = read.dtype(given_dtype).value_or(a.dtype);
  const bool copies = copying == Copying::Always || dtype != a.dtype || !has_order(a.layout, order);
  read.require(!drops_imaginary(a.dtype, dtype) && !(copies && copying == Copying::Never));
  const Context* const context = read.context(cast_can_fault(a.dtype, dtype));
  if (context == nullptr) return {};
  return copies ? wrap(array::copy(*context, a, dtype, order)) : nb::borrow(object);
}

Copying copying(Reader& read, nb::handle given, Copying otherwise) {
  if (!is_given(given)) return given ? Copying::IfNeeded : otherwise;
  return read.flag(given, true) ? Copying::Always : Copying::Never;
}

// Where a copy may be skipped, NumPy's functions disagree on what order A asks for.
Order plain_order(Reader& read, nb::handle given) {
  const Order order = is_given(given) ? read.order(given, Order::Keep) : Order::Keep;
  read.require(order != Order::Any);
  return order;
}

nb::object array_function(Reader& read, const Call& call) {
  const Parameters given(read, call, {"object", "dtype", "*", "copy", "order", "subok"});
  read.flag(given[4], false);
  return convert(read, given[0], given[1], plain_order(read, given[3]),
                 copying(read, given[2], Copying::Always));
}

nb::object asarray(Reader& read, const Call& call) {
  if (call.size() == 1 && call.positional == 1 && is_array(call.values[0])) return nb::borrow(call.values[0]);
  const Parameters given(read, call, {"a", "dtype", "order", "*", "copy"});
  return convert(read, given[0], given[1], plain_order(read, given[2]),
                 copying(read, given[3], Copying::IfNeeded));
}

template <Order order> nb::object as_ordered(Reader& read, const Call& call) {
  const Parameters given(read, call, {"a", "dtype"});
  const nb::handle object =
      given[0] && !is_list_or_tuple(given[0]) ? read.array_object(given[0]) : nb::handle();
  return object && array_of(object).rank() > 0 ? convert(read, object, given[1], order, Copying::IfNeeded)
                                               : nb::object();
}

template <Order otherwise> nb::object copy(Reader& read, const Call& call) {
  const Parameters given(read, call, {"a", "order"});
  return convert(read, given[0], {}, read.order(given[1], otherwise), Copying::Always);
}

nb::object deep_copy(Reader& read, const Call& call) {
  return call.positional == 2 ? convert(read, call.values[0], {}, Order::Keep, Copying::Always)
                              : nb::object();
}

nb::object astype_method(Reader& read, const Call& call) {
  const Parameters given(read, call, {"self", "/", "dtype", "order", "casting", "subok", "copy"});
  const auto is_safe = [&] {
    const DType from = read.array(given[0]).dtype;
    const std::optional<DType> to = read.dtype(given[1]);
    return to && array::promote(from, *to) == *to;
  };
  read.require(is_given(given[1]) &&
               (!given[3] || equals(given[3], "unsafe") ||
                ((equals(given[3], "safe") || equals(given[3], "same_kind")) && is_safe())));
  read.flag(given[4], true);
  return convert(read, given[0], given[1], plain_order(read, given[2]),
                 read.flag(given[5], true) ? Copying::Always : Copying::IfNeeded);
}

nb::object astype(Reader& read, const Call& call) {
  const Parameters given(read, call, {"x", "dtype", "/", "*", "copy"});
  read.require(is_given(given[1]) && given[0] && !is_list_or_tuple(given[0]));
  return convert(read, given[0], given[1], Order::Keep,
                 read.flag(given[2], true) ? Copying::Always : Copying::IfNeeded);
}

nb::object fill(Reader& read, const Call& call) {
  const Parameters given(read, call, {"self", "value", "/"});
  const Array& target = read.target(given[0]);
  read.require(given[1] && scalar_operand(given[1]) && target.writeable);
  const Context* const context = read.context(false);
  if (context == nullptr) return {};
  array::assign(*context, target, pack(given[1], target.dtype));
  return nb::none();
}

nb::object copyto(Reader& read, const Call& call) {
  const Parameters given(read, call, {"dst", "src", "casting", "where"});
  const Array& target = read.target(given[0]);
  const array::Operand source = read.operand(given[1]);
  const Array* const mask = read.mask(given[3]);
  const bool is_unsafe = given[2] && equals(given[2], "unsafe");
  read.require(!given[2] || is_unsafe || equals(given[2], "same_kind"));
  const bool is_weak_integer =
      source.weak && kind_of(source.dtype()) == kInteger && kind_of(target.dtype) == kInteger;
  read.require(array::can_cast_same_kind(source.dtype(), target.dtype) ||
               (is_weak_integer && mask != nullptr) ||
               (is_unsafe && source.array != nullptr && kind_of(source.dtype()) != kComplex));
  const Context* const context = read.context(cast_can_fault(source.dtype(), target.dtype));
  if (context == nullptr) return {};
  mask != nullptr ? array::assign_where(*context, target, source, *mask)
                  : array::assign(*context, target, source);
  return nb::none();
}

constexpr NamedNative kNatives[] = {
    {"empty", with_shape<Filling::Nothing>},
    {"zeros", with_shape<Filling::Zeros>},
    {"ones", with_shape<Filling::Ones>},
    {"full", with_shape<Filling::Given>},
    {"empty_like", like<Filling::Nothing>},
    {"zeros_like", like<Filling::Zeros>},
    {"ones_like", like<Filling::Ones>},
    {"full_like", like<Filling::Given>},
    {"eye", identity},
    {"identity", identity},
    {"arange", arange},
    {"array", array_function},
    {"asarray", asarray},
    {"asanyarray", asarray},
    {"ascontiguousarray", as_ordered<Order::C>},
    {"asfortranarray", as_ordered<Order::F>},
    {"copy", copy<Order::Keep>},
    {"ndarray.copy", copy<Order::C>},
    {"ndarray.__copy__", copy<Order::Keep>},
    {"ndarray.__deepcopy__", deep_copy},
    {"astype", astype},
    {"ndarray.astype", astype_method},
    {"ndarray.fill", fill},
    {"copyto", copyto},
};

}  // namespace

std::span<const NamedNative> creation_natives() { return kNatives; }

}  // namespace omnum::binding
