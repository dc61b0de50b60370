// Selection, reductions and products.
#include <algorithm>
#include <cmath>

#include "array/elementwise.h"
#include "array/products.h"
#include "array/views.h"
#include "binding/functions/ufuncs.h"
#include "binding/object/scalars.h"

namespace omnum::binding {
namespace {

nb::object where(Reader& read, const Call& call) {
  if (call.size() == 1 && call.positional == 1) return nonzero(read, call);
  if (call.size() != 3 || call.positional != 3) return {};
  const Array& condition = read.array(call.values[0]);
  const array::Operand if_true = read.operand(call.values[1]);
  const array::Operand if_false = read.operand(call.values[2]);
  const Context* const context = read.context();
  return context != nullptr ? wrap(array::where(*context, condition, if_true, if_false)) : nb::object();
}

nb::object clip(Reader& read, const Parameters& given) {
  const nb::handle out = is_given(given[3]) ? given[3] : nb::handle();
  if (is_given(given[1]) != is_given(given[2]) && given[0]) {
    const std::array inputs{given[0].ptr(), given[is_given(given[1]) ? 1 : 2].ptr()};
    read.require(is_array(given[0]));
    return apply_ufunc(read, is_given(given[1]) ? Op::Maximum : Op::Minimum, inputs, out);
  }
  const Array& value = read.array(given[0]);
  const array::Operand low = read.operand(given[1]);
  const array::Operand high = read.operand(given[2]);
  const Array* const target = read.optional_target(out);
  const Context* const context = read.context();
  return context != nullptr ? deliver_cast(*context, array::clip(*context, value, low, high), out, target)
                            : nb::object();
}

nb::object clip_function(Reader& read, const Call& call) {
  if (call.positional == 1 && call.names != nullptr &&
      (equals(call.keywords()[0], "min") || equals(call.keywords()[0], "max"))) {
    return clip(read, {read, call, {"a", "*", "min", "max", "out"}});
  }
  const Parameters given(read, call, {"a", "a_min", "a_max", "out"});
  read.require(given[1] && given[2]);
  return clip(read, given);
}

nb::object clip_method(Reader& read, const Call& call) {
  return clip(read, {read, call, {"self", "/", "min", "max", "out"}});
}

// Sum and Product, or the mean if there is no reduction.
template <Reduction... reduction> nb::object accumulate(Reader& read, const Call& call) {
  const Parameters given(read, call, {"a", "axis", "dtype", "out", "keepdims"});
  const Array& a = read.array(given[0]);
  const array::Over over = read.over(given[1], given[4], a);
  std::optional<DType> dtype = read.accumulator(given[2], a);
  const Array* const target = read.optional_target(given[3]);
  const Context* const context = read.context();
  if (context == nullptr) return {};
  // NumPy accumulates in a wider `out`.
  if (!dtype && target != nullptr && a.dtype == DType::F32 && target->dtype == DType::F64) dtype = DType::F64;
  if constexpr (sizeof...(reduction) == 0) {
    return deliver(*context, array::mean(*context, a, over, dtype), given[3], target);
  } else {
    return deliver(*context, array::reduce(*context, reduction..., a, over, dtype), given[3], target);
  }
}

// `ufunc.reduce`, whose axis is the first by default. A logical ufunc has a `test`.
template <Reduction reduction, auto... test> nb::object fold(Reader& read, const Call& call) {
  const Parameters given(read, call, {"array", "axis", "dtype", "out", "keepdims"});
  const Array& a = read.array(given[0]);
  const array::Over over = read.over(given[1] ? given[1] : nb::int_(0), given[4], a);
  const std::optional<DType> dtype = read.accumulator(given[2], a);
  const Array* const target = read.optional_target(given[3]);
  read.require(sizeof...(test) == 0 || dtype.value_or(DType::Bool) == DType::Bool);
  const Context* const context = read.context();
  if (context == nullptr) return {};
  if constexpr (sizeof...(test) == 0) {
    return deliver(*context, array::reduce(*context, reduction, a, over, dtype), given[3], target);
  } else {
    return deliver(*context, (test(*context, a, over), ...), given[3], target);
  }
}

template <bool takes_root> nb::object spread(Reader& read, const Call& call) {
  const Parameters given(read, call, {"a", "axis", "dtype", "out", "ddof", "keepdims"});
  const Array& a = read.array(given[0]);
  const array::Over over = read.over(given[1], given[5], a);
  const std::optional<DType> dtype = read.accumulator(given[2], a);
  const Array* const target = read.optional_target(given[3]);
  const bool is_fraction = given[4] && PyFloat_CheckExact(given[4].ptr());
  const double ddof =
      is_fraction ? PyFloat_AS_DOUBLE(given[4].ptr()) : static_cast<double>(read.integer(given[4], 0));
  const Context* const context = read.context();
  if (context == nullptr) return {};
  const Array variance = array::variance(*context, a, over, ddof, dtype);
  return deliver(*context, takes_root ? array::apply(*context, Op::Sqrt, {variance}) : variance, given[3],
                 target);
}

template <class Reduce> nb::object without_dtype(Reader& read, const Parameters& given,
                                                 const Reduce& reduce) {
  const Array& a = read.array(given[0]);
  const array::Over over = read.over(given[1], given[3], a);
  const Array* const target = read.optional_target(given[2]);
  const Context* const context = read.context(false);
  return context != nullptr ? deliver(*context, reduce(*context, a, over), given[2], target) : nb::object();
}

template <Reduction reduction> nb::object extreme(Reader& read, const Call& call) {
  return without_dtype(read, {read, call, {"a", "axis", "out", "keepdims"}},
                       [](const Context& context, const Array& a, array::Over over) {
                         return array::reduce(context, reduction, a, over);
                       });
}

template <Reduction reduction> nb::object search(Reader& read, const Call& call) {
  const Parameters given(read, call, {"a", "axis", "out", "*", "keepdims"});
  read.require(!given[1] || !PyTuple_Check(given[1].ptr()));
  return without_dtype(read, given, [](const Context& context, const Array& a, array::Over over) {
    return array::search(context, reduction, a, over);
  });
}

// The methods' third parameter is a dtype.
template <auto test> nb::object truth(Reader& read, const Call& call) {
  return without_dtype(read, {read, call, {"a", "axis", "*", "out", "keepdims"}}, test);
}

nb::object count_nonzero(Reader& read, const Call& call) {
  // It was a Python int before NumPy 2.3.
  static const bool gives_int =
      PyLong_CheckExact(nb::module_::import_("numpy").attr("count_nonzero")(1).ptr());
  const Parameters given(read, call, {"a", "axis", "*", "", "keepdims"});
  nb::object count = without_dtype(read, given, array::count_nonzero);
  return count && gives_int && !is_given(given[1]) && !given[3].is(Py_True)
             ? checked(PyNumber_Long(count.ptr()))
             : count;
}

template <auto multiply> nb::object product(Reader& read, const Parameters& given) {
  const Array& a = read.array(given[0]);
  const Array& b = read.array(given[1]);
  nb::handle out = given[2];
  if (multiply == array::matmul && out && PyTuple_CheckExact(out.ptr()) && items_of(out).size() == 1)
    out = items_of(out)[0];
  const Array* const target = read.optional_target(out);
  read.require(multiply != array::dot || target == nullptr || is_c_contiguous(target->layout));
  const Context* const context = read.context();
  if (context == nullptr) return {};
  return (multiply == array::dot ? deliver : deliver_cast)(*context, multiply(*context, a, b), out, target);
}

nb::object matmul(Reader& read, const Call& call) {
  return product<array::matmul>(read, {read, call, {"a", "b", "/", "out"}});
}
nb::object dot(Reader& read, const Call& call) {
  return product<array::dot>(read, {read, call, {"a", "b", "out"}});
}
nb::object outer(Reader& read, const Call& call) {
  return product<array::outer>(read, {read, call, {"a", "b", "out"}});
}

nb::object tensordot(Reader& read, const Call& call) {
  const Parameters given(read, call, {"a", "b", "axes"});
  const Array& a = read.array(given[0]);
  const Array& b = read.array(given[1]);
  std::array<Dims, 2> summed;
  if (given[2] && is_list_or_tuple(given[2]) && items_of(given[2]).size() == 2) {
    const nb::object pair = checked(PySequence_Tuple(given[2].ptr()));
    summed = {read.integers(items_of(pair)[0]), read.integers(items_of(pair)[1])};
  } else {
    const std::int64_t count = read.integer(given[2], 2);
    read.require(count >= 0 && std::cmp_less_equal(count, kMaxRank), given[2]);
    for (std::int64_t i = 0; i < count && !read.is_refused(); ++i) {
      summed[0].push_back(i - count);
      summed[1].push_back(i);
    }
  }
  const Context* const context = read.context();
  return context != nullptr ? wrap(array::tensordot(*context, a, summed[0], b, summed[1])) : nb::object();
}

// A reduction that skips NaNs is the `plain` one, if a small array has none. Any other call is its composed function's.
template <Native plain> nb::object without_nans(Reader& read, const Call& call) {
  if (call.positional == 0 || call.positional > 2 || !is_small_array(call.values[0])) return {};
  const auto is_shared = [](PyObject* name) {
    return equals(name, "axis") || equals(name, "keepdims") || equals(name, "ddof");
  };
  const Array& a = read.array(call.values[0]);
  const Context* const context = read.context();
  if (context == nullptr || context->force_deferred || (a.dtype != DType::F32 && a.dtype != DType::F64) ||
      a.rank() == 0 || a.size() == 0 || !std::ranges::all_of(call.keywords(), is_shared))
    return {};
  const Array largest = array::reduce(*context, Reduction::Max, a, {all_axes(a.rank())});
  const Scalar found = execute::read_element(*largest.buffer, a.dtype, largest.layout.offset);
  return std::isnan(a.dtype == DType::F32 ? found.as<float>() : found.as<double>()) ? nb::object()
                                                                                    : plain(read, call);
}

constexpr NamedNative kNatives[] = {
    {"where", where},
    {"clip", clip_function},
    {"ndarray.clip", clip_method},
    {"sum", accumulate<Reduction::Sum>},
    {"prod", accumulate<Reduction::Product>},
    {"mean", accumulate<>},
    {"var", spread<false>},
    {"std", spread<true>},
    {"min", extreme<Reduction::Min>},
    {"amin", extreme<Reduction::Min>},
    {"max", extreme<Reduction::Max>},
    {"amax", extreme<Reduction::Max>},
    {"argmin", search<Reduction::ArgMin>},
    {"argmax", search<Reduction::ArgMax>},
    {"nansum", without_nans<accumulate<Reduction::Sum>>},
    {"nanprod", without_nans<accumulate<Reduction::Product>>},
    {"nanmean", without_nans<accumulate<>>},
    {"nanvar", without_nans<spread<false>>},
    {"nanstd", without_nans<spread<true>>},
    {"nanmin", without_nans<extreme<Reduction::Min>>},
    {"nanmax", without_nans<extreme<Reduction::Max>>},
    {"nanargmin", without_nans<search<Reduction::ArgMin>>},
    {"nanargmax", without_nans<search<Reduction::ArgMax>>},
    {"any", truth<array::any>},
    {"all", truth<array::all>},
    {"count_nonzero", count_nonzero},
    {"add.reduce", fold<Reduction::Sum>},
    {"multiply.reduce", fold<Reduction::Product>},
    {"minimum.reduce", fold<Reduction::Min>},
    {"maximum.reduce", fold<Reduction::Max>},
    {"logical_and.reduce", fold<Reduction::Min, array::all>},
    {"logical_or.reduce", fold<Reduction::Max, array::any>},
    {"matmul", matmul},
    {"dot", dot},
    {"outer", outer},
    {"tensordot", tensordot},
};

}  // namespace

std::span<const NamedNative> math_natives() { return kNatives; }

}  // namespace omnum::binding
