// Positions, scans and sorts.
#include "array/creation.h"
#include "array/elementwise.h"
#include "array/gather.h"
#include "array/promotion.h"
#include "array/scan_sort.h"
#include "array/scatter.h"
#include "binding/functions/arguments.h"
#include "binding/functions/index.h"
#include "binding/functions/ufuncs.h"

namespace omnum::binding {
namespace {

// With None for its axis, a function works on the flattened array.
Array flat_if(const Context& context, const Array& array, bool is_flat) {
  return is_flat ? array::reshape(context, array, {-1}) : array;
}

bool stays_on_host(const Context& context, const Array& array) {
  return dispatch::leaves_on_cpu(context) && execute::device_of(*array.buffer).uses_host_memory();
}

// A routine has new memory for its result. NumPy sorts and scans in place, and for so large an array that counts for more
// than a second thread.
bool is_too_large_to_copy(const Context& context, const Array& array) {
  constexpr std::int64_t kMostBytes = 32 << 20;
  return array.size() * size_of(array.dtype) > kMostBytes && stays_on_host(context, array);
}

nb::object take(Reader& read, const Call& call) {
  const Parameters given(read, call, {"a", "indices", "axis", "out", "mode"});
  const Array& a = read.array(given[0]);
  const std::optional<std::int64_t> only = given[1] ? integer_of(given[1]) : std::nullopt;
  const Array* const integers = only ? nullptr : &read.array(given[1]);
  const std::int64_t axis = is_given(given[2]) ? read.integer(given[2], 0) : 0;
  const Array* const target = read.optional_target(given[3]);
  array::Outside outside = array::Outside::Raise;
  if (given[4] && !equals(given[4], "raise")) {
    read.require(equals(given[4], "wrap") || equals(given[4], "clip"));
    outside = equals(given[4], "wrap") ? array::Outside::Wrap : array::Outside::Clip;
  }
  const Context* const context = read.context(false);
  if (context == nullptr) return {};
  return deliver(*context,
                 array::take(*context, flat_if(*context, a, !is_given(given[2])),
                             only ? array::full(*context, {}, Scalar::of(*only)) : *integers, axis, outside),
                 given[3], target);
}

nb::object flatnonzero(Reader& read, const Call& call) {
  const Array& a = read.array(Parameters(read, call, {"a"})[0]);
  const Context* const context = read.context(false);
  return context != nullptr ? wrap(array::Picked(*context, a).flat_positions()) : nb::object();
}

nb::object bincount(Reader& read, const Call& call) {
  const Parameters given(read, call, {"x", "/", "weights", "minlength"});
  const Array& integers = read.array(given[0]);
  const Array* const weights = is_given(given[1]) ? &read.array(given[1]) : nullptr;
  const std::int64_t least_length = read.integer(given[2], 0);
  const Context* const context = read.context(false);
  return context != nullptr ? wrap(array::bincount(*context, integers, weights, least_length)) : nb::object();
}

template <Op op> nb::object at(Reader& read, const Call& call) {
  if (call.size() != 3 || call.positional != 3) return {};
  const Array& target = read.target(call.values[0]);
  const AdvancedIndex index(read, call.values[1]);
  array::Operand values = read.operand(call.values[2]);
  const Context* const context = read.context();
  if (context == nullptr) return {};
  // Before that version, a Python number counts here as an array of the default dtype.
  if (values.weak && has_at_least(NumPy::V2_6)) {
    const std::optional<DType> loop = array::loop_dtype(op, {{target, values}}, {});
    if (!loop) return {};
    values = array::constant_of(*context, values, *loop);
  }
  array::combine_at(*context, op, target, index.get(), values);
  return nb::none();
}

// `cumsum` flattens by default, and `accumulate` never does. The logical ufuncs work on truth.
enum class Scanner : std::uint8_t { Function, Ufunc, Logical };

template <Reduction reduction, Scanner scanner> nb::object scan(Reader& read, const Call& call) {
  const Parameters given(read, call, {scanner == Scanner::Function ? "a" : "array", "axis", "dtype", "out"});
  const Array& a = read.array(given[0]);
  const bool is_flat = scanner == Scanner::Function && !is_given(given[1]);
  const std::int64_t axis = is_flat ? 0 : read.integer(given[1], 0);
  std::optional<DType> dtype = read.accumulator(given[2], a);
  if (scanner == Scanner::Logical) read.require(!std::exchange(dtype, DType::Bool));
  const Array* const target = read.optional_target(given[3]);
  const Context* const context = read.context();
  if (context == nullptr) return {};
  if (target != nullptr && is_too_large_to_copy(*context, *target)) return read.leave_to_numpy();
  return deliver(*context, array::scan(*context, reduction, flat_if(*context, a, is_flat), axis, dtype),
                 given[3], target);
}

enum class Sorter : std::uint8_t { Copy, InPlace, Positions };

template <Sorter sorter> nb::object sort(Reader& read, const Call& call) {
  const Parameters given(read, call, {"a", "axis", "kind", "order", "*", "stable"});
  const Array& a = read.array(given[0]);
  const bool is_flat = given[1] && given[1].is_none();
  const std::int64_t axis = is_flat ? 0 : read.integer(given[1], -1);
  bool is_stable = is_given(given[4]) && read.flag(given[4], false);
  if (is_given(given[2])) {
    is_stable = equals(given[2], "stable") || equals(given[2], "mergesort");
    read.require(!is_given(given[4]) &&
                 (is_stable || equals(given[2], "quicksort") || equals(given[2], "heapsort")));
  }
  read.require(!is_given(given[3]) && !(is_flat && sorter == Sorter::InPlace));
  const Context* const context = read.context(false);
  if (context == nullptr) return {};
  if (sorter == Sorter::InPlace && is_too_large_to_copy(*context, a)) return read.leave_to_numpy();
  // Our routine has neither a heapsort nor float16, and would leave other ties than NumPy's.
  const bool has_own_ties = a.dtype == DType::F16 || (is_given(given[2]) && equals(given[2], "heapsort"));
  if (sorter == Sorter::Positions && !is_stable && has_own_ties && stays_on_host(*context, a))
    return read.leave_to_numpy();
  const Array source = flat_if(*context, a, is_flat);
  const Array sorted = array::sort(*context, source, axis,
                                   {.gives_positions = sorter == Sorter::Positions, .is_stable = is_stable});
  if (sorter == Sorter::InPlace) {
    array::assign(*context, a, sorted);
    return nb::none();
  }
  const Layout layout =
      array::layout_like(source.layout, sorter == Sorter::Copy ? array::Order::Keep : array::Order::C);
  if (same_elements(layout, sorted.layout)) return wrap(sorted.viewed_as(layout));
  const Array result = dispatch::allocate(*context, sorted.dtype, layout);
  array::assign(*context, result, sorted);
  return wrap(result);
}

constexpr NamedNative kNatives[] = {
    {"take", take},
    {"nonzero", nonzero},
    {"flatnonzero", flatnonzero},
    {"bincount", bincount},
    {"add.at", at<Op::Add>},
    {"subtract.at", at<Op::Subtract>},
    {"minimum.at", at<Op::Minimum>},
    {"maximum.at", at<Op::Maximum>},
    {"cumsum", scan<Reduction::Sum, Scanner::Function>},
    {"cumprod", scan<Reduction::Product, Scanner::Function>},
    {"add.accumulate", scan<Reduction::Sum, Scanner::Ufunc>},
    {"multiply.accumulate", scan<Reduction::Product, Scanner::Ufunc>},
    {"minimum.accumulate", scan<Reduction::Min, Scanner::Ufunc>},
    {"maximum.accumulate", scan<Reduction::Max, Scanner::Ufunc>},
    {"logical_and.accumulate", scan<Reduction::Min, Scanner::Logical>},
    {"logical_or.accumulate", scan<Reduction::Max, Scanner::Logical>},
    {"sort", sort<Sorter::Copy>},
    {"ndarray.sort", sort<Sorter::InPlace>},
    {"argsort", sort<Sorter::Positions>},
};

}  // namespace

nb::object nonzero(Reader& read, const Call& call) {
  const Array& a = read.array(Parameters(read, call, {"a"})[0]);
  const Context* const context = read.context(false);
  if (context == nullptr) return {};
  const std::vector<Array> columns = array::nonzero(*context, a);
  const nb::object root =
      wrap(columns.size() == 1 ? columns[0]
                               : columns[0].viewed_as(c_layout({columns[0].size(), std::ssize(columns)})));
  if (columns.size() == 1) return nb::make_tuple(root);
  nb::list all;
  for (const Array& column : columns) all.append(wrap(Array(column), root));
  return nb::tuple(all);
}

std::span<const NamedNative> indexing_natives() { return kNatives; }

}  // namespace omnum::binding
