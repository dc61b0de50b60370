// NumPy's functions and the methods of arrays. omnum/_loops/library.py has those that are made of others.
#include <algorithm>

#include "array/reductions.h"
#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/language.h"
#include "binding/loops/compiler/numbers.h"
#include "binding/object/scalars.h"

namespace omnum::binding::loops {
namespace {

using Variants = std::vector<Variant>;

// Branches on the types of all.
Value with_types(Compiler& c, std::span<const Value> values,
                 const std::function<Value(const Variants&)>& work, const Variants& chosen = {}) {
  if (values.empty()) return work(chosen);
  return c.each(values[0], [&](const Variant& first) {
    Variants more = chosen;
    more.push_back(first);
    return with_types(c, values.subspan(1), work, more);
  });
}

Variant elements_in(Compiler& c, const Variant& value) {
  return value.has_elements() ? value : array_from(c, value);
}

std::optional<DType> dtype_named_by(Compiler& c, const Value& given) {
  if (!given || given.is_none()) return std::nullopt;
  PyArray_Descr* descr = nullptr;
  PyObject* const object =
      given.as(Form::Known) != nullptr ? given.only().object() : text_if_constant(c, given);
  if (object != nullptr && PyArray_DescrConverter(object, &descr) == 0) PyErr_Clear();
  const nb::object owned = nb::steal(reinterpret_cast<PyObject*>(descr));
  const std::optional<DType> dtype = owned ? dtype_of(descr) : std::nullopt;
  require(dtype && dtype != DType::F16, "such a dtype");
  return dtype;
}

Variant as_ours(Variant array) {
  array.regs[kIsNdarray] = bit(false);
  return array;
}

// A view of an ndarray would be ours, on memory that others hold.
Variant our_array(Compiler& c, const Value& value, std::string_view work) {
  const Variant array = computed(c, elements_in(c, value.only())).only();
  guard_ours(c, array.regs[kIsNdarray], work);
  return array;
}

Value ufunc(Compiler& c, Op op, const Arguments& arguments) {
  require(arguments.named.empty() && arguments.positional.size() == info(op).arity,
          format("`{}` with such arguments", arguments.callee));
  return with_types(c, arguments.positional, [&](const Variants& operands) {
    // On numbers alone, NumPy has those of its loops that are exact.
    const auto is_number = [](const Variant& each) { return each.is(Form::Number); };
    if (op == Op::Power && std::ranges::all_of(operands, is_number) && !is_inexact(operands[0].dtype()) &&
        !is_inexact(operands[1].dtype()))
      require(operands[0].dtype() == operands[1].dtype(), "a power of such integers");
    return apply(c, op, operands, Caller::Omnum);
  });
}

Value filled(Compiler& c, const Shape& shape, const Variant& value, DType dtype) {
  return copy_of(c, broadcast(c, as_element(c, value, dtype), shape));
}

// zeros, ones, empty and full, and their forms that are `like` an array.
std::optional<Value> create(Compiler& c, std::string_view name, const Arguments& arguments) {
  const bool is_like = name.ends_with("_like");
  const std::string_view kind = name.substr(0, name.find('_'));
  if ((kind != "zeros" && kind != "ones" && kind != "empty" && kind != "full") || (kind != name && !is_like))
    return std::nullopt;
  const std::string_view first = is_like ? "" : "shape";
  const std::vector<Value> given =
      kind == "full" ? arguments.bind({first, "fill_value", "dtype"}) : arguments.bind({first, "dtype"});
  std::optional<DType> dtype = dtype_named_by(c, given.back());
  Shape shape;
  if (is_like) {
    const Variant model = computed(c, elements_in(c, given[0].only())).only();
    c.code.guard(cast_elements(c, model, model.dtype()).formula->is_in_c_order,
                 "a result that is not in C order");
    shape = shape_of(model);
    dtype = dtype.value_or(model.dtype());
  } else {
    shape = extents_in(c, given[0]);
  }
  if (kind != "full")
    return filled(c, shape, python_int(word(kind == "ones" ? 1 : 0)), dtype.value_or(DType::F64));
  return c.each(given[1], [&](const Variant& value) {
    require(value.is(Form::Number), "`full` of an array");
    return filled(c, shape, value, dtype.value_or(value.dtype()));
  });
}

Value convert(Compiler& c, const Arguments& arguments, bool copies) {
  const std::vector<Value> given = arguments.bind({"", "dtype"});
  const std::optional<DType> dtype = dtype_named_by(c, given[1]);
  return c.each(given[0], [&](const Variant& source) -> Value {
    if (!source.has_elements()) return array_from(c, source, dtype);
    if (!copies && dtype.value_or(source.dtype()) == source.dtype()) return our_array(c, source, "`asarray`");
    return computed(c, as_ours(cast_elements(c, source, dtype.value_or(source.dtype()))));
  });
}

std::optional<Value> reduction(Compiler& c, std::string_view name, const Arguments& arguments,
                               Caller caller) {
  static const std::map<std::string_view, Reduction> reductions{
      {"sum", Reduction::Sum},       {"mean", Reduction::Sum},     {"prod", Reduction::Product},
      {"min", Reduction::Min},       {"amin", Reduction::Min},     {"all", Reduction::Min},
      {"max", Reduction::Max},       {"amax", Reduction::Max},     {"any", Reduction::Max},
      {"argmin", Reduction::ArgMin}, {"argmax", Reduction::ArgMax}};
  const auto found = reductions.find(name);
  if (found == reductions.end() || (caller == Caller::Operator && name.starts_with("am")))
    return std::nullopt;
  const std::vector<Value> given = arguments.bind({"a", "axis"});
  return c.each(given[0], [&](const Variant& source) -> Value {
    const Variant elements = elements_in(c, source);
    DType dtype = gives_position(found->second) ? elements.dtype()
                                                : array::reduction_dtype(found->second, elements.dtype());
    if (name == "any" || name == "all") dtype = DType::Bool;
    if (name == "mean" && !is_inexact(dtype)) dtype = DType::F64;
    require(kind_of(dtype) != kComplex || name == "sum", format("`{}` of complex numbers", name));
    const Variant result = reduce(c, found->second, elements, dtype, given[1], caller);
    if (name != "mean") return result;
    const Reg all = c.code.guard_nonzero(element_count(c, shape_of(elements)), "a mean of no elements");
    const Reg count = result.is(Form::Number)
                          ? all
                          : c.code.builder.binary("udiv", all, element_count(c, shape_of(result)));
    return apply(c, Op::Divide, {result, python_int(count)},
                 result.is(Form::Number) ? Caller::Omnum : Caller::Operator);
  });
}

Value product(Compiler& c, const Arguments& arguments, Caller caller) {
  return with_types(c, arguments.bind({"a", "b"}), [&](const Variants& factors) {
    const Variant a = elements_in(c, factors[0]);
    Variant b = elements_in(c, factors[1]);
    // The method of an ndarray does not let its argument take over, and has a way of its own to the BLAS for matrices.
    if (caller == Caller::Operator) b.regs[kIsNdarray] = a.regs[kIsNdarray];
    if (a.rank() > 1 || b.rank() > 1)
      guard_ours(c, is_by_numpy(c, caller == Caller::Operator ? a.regs[kIsNdarray] : bit(false)),
                 "`dot` of matrices");
    Variant result = multiply(c, a, b, caller);
    if (result.is(Form::Number) && is_inexact(result.dtype())) {
      const Reg is_sum = c.code.compare("ne", b.extent(0), 1);
      // Hazard: NumPy's `dot` of single elements adds nothing to their product, which may be -0.0.
      c.code.guard(c.code.either(is_sum, is_nonzero(c, result)), "a `dot` of single elements that is zero");
    }
    return result;
  });
}

Value outer(Compiler& c, Op op, const Arguments& arguments) {
  const std::vector<Value> given = arguments.bind({"a", "b"});
  const Variant a = computed(c, elements_in(c, given[0].only())).only();
  const Variant b = elements_in(c, given[1].only());
  require(a.rank() == 1 && b.rank() == 1 && info(op).arity == 2, "an outer product of other than vectors");
  return apply(c, op, {view_of(a, a.regs[kData], {a.extent(0), word(1)}, {a.stride(0), word(0)}), b},
               Caller::Omnum);
}

Value where(Compiler& c, const Arguments& arguments) {
  require(arguments.positional.size() == 3, "`np.where` with one argument");
  return with_types(c, arguments.bind({"", "", ""}), [&](const Variants& operands) {
    require(!std::ranges::all_of(operands, [](const Variant& each) { return each.is(Form::Number); }),
            "`np.where` of numbers alone");
    return apply(c, Op::Where, operands, Caller::Omnum);
  });
}

// As a view, for an array that is in one piece.
Value reshape(Compiler& c, const Variant& array, const Value& wanted) {
  Emitter& code = c.code;
  Reg stride = word(size_of(array.dtype()));
  for (std::size_t axis = array.rank(); axis-- > 0; stride = code.multiply(stride, array.extent(axis))) {
    if (literal(array.extent(axis)) != 1)
      code.guard(code.compare("eq", array.stride(axis), stride),
                 "a new shape for an array that is not dense");
  }
  const Reg count = code.guard_nonzero(element_count(c, shape_of(array)), "a new shape for an empty array");
  std::vector<Value> extents = wanted.as(Form::Tuple) != nullptr ? wanted.only().items : std::vector{wanted};
  const auto open =
      std::ranges::find_if(extents, [&](const Value& each) { return literal(as_index(c, each)) == -1; });
  if (open != extents.end()) *open = python_int(word(1));
  Shape shape = extents_in(c, tuple(extents));
  require(!shape.empty(), "an array with no axes");
  if (open != extents.end()) {
    const Reg rest = code.guard_nonzero(element_count(c, shape), "a shape of another size");
    const bool is_known = is_literal(count) && is_literal(rest);
    shape[open - extents.begin()] =
        is_known ? word(literal(count).value_or(0) / literal(rest).value_or(1))
                 : code.bounded(code.builder.binary("udiv", count, rest), {0, kLongestAxis});
  }
  // Hazard: a shape of another size is the interpreter's to refuse.
  code.guard(code.compare("eq", element_count(c, shape), count), "a shape of another size");
  std::vector<Reg> strides(shape.size(), word(size_of(array.dtype())));
  for (std::size_t axis = shape.size() - 1; axis > 0; --axis)
    strides[axis - 1] = code.multiply(strides[axis], shape[axis]);
  return view_of(array, array.regs[kData], shape, strides);
}

std::optional<DType> dtype_named(std::string_view name) {
  const auto* const found = std::ranges::find(kDTypes, name, &DTypeInfo::name);
  return found != std::end(kDTypes) && name != "float16" ? std::optional(static_cast<DType>(found - kDTypes))
                                                         : std::nullopt;
}

}  // namespace

std::vector<Reg> extents_in(Compiler& c, const Value& shape) {
  std::vector<Reg> extents;
  for (const Value& each : shape.as(Form::Tuple) != nullptr ? shape.only().items : std::vector{shape}) {
    const Reg extent = as_index(c, each);
    // Hazard: a negative length is the interpreter's to refuse.
    c.code.guard(c.code.is_within(extent, 0, kLongestAxis), "a negative length");
    extents.push_back(c.code.bounded(c.code.copy(extent), {0, kLongestAxis, c.code.bounds(extent).likely}));
  }
  return extents;
}

std::optional<Value> call_numpy(Compiler& c, std::string_view name, const Arguments& arguments) {
  if (name == "where") return where(c, arguments);
  if (const std::optional<Op> op = op_named(name)) return ufunc(c, *op, arguments);
  if (const std::optional<Op> op =
          name.ends_with(".outer") ? op_named(name.substr(0, name.find('.'))) : std::nullopt)
    return outer(c, *op, arguments);
  if (const std::optional<DType> dtype = dtype_named(name))
    return c.each(arguments.one(), [&](const Variant& x) { return as_element(c, x, *dtype); });
  if (name == "linalg.solve" || name == "linalg.inv" || name == "linalg.det")
    return factorise(c, name.substr(name.find('.') + 1), arguments);
  if (name == "sort") return sorted_copy(c, arguments);
  if (name == "outer") return outer(c, Op::Multiply, arguments);
  if (name == "array" || name == "asarray") return convert(c, arguments, name == "array");
  if (name == "dot" || name == "matmul") return product(c, arguments, Caller::Omnum);
  if (auto result = create(c, name, arguments)) return result;
  return reduction(c, name, arguments, Caller::Omnum);
}

std::optional<Value> call_array_method(Compiler& c, std::string_view name, const Arguments& arguments) {
  const Variant& self = arguments.positional[0].only();
  if (name == "dot") return product(c, arguments, Caller::Operator);
  if (name == "copy") return copy_of(c, arguments.one().only());
  if (name == "astype") {
    const std::optional<DType> dtype = dtype_named_by(c, arguments.bind({"", "dtype"})[1]);
    require(dtype.has_value(), "`astype` with no dtype");
    return computed(c, cast_elements(c, self, dtype.value_or(self.dtype())));
  }
  if (name == "reshape" && arguments.named.empty() && arguments.positional.size() > 1) {
    const std::vector<Value> extents(arguments.positional.begin() + 1, arguments.positional.end());
    return reshape(c, computed(c, self).only(), extents.size() == 1 ? extents[0] : tuple(extents));
  }
  return reduction(c, name, arguments, Caller::Operator);
}

std::optional<Value> call_numpys_ufunc(Compiler& c, nb::handle ufunc, const Arguments& arguments) {
  const std::optional<Op> op = op_named(nb::str(ufunc.attr("__name__")).c_str());
  if (!op || !arguments.named.empty() || arguments.positional.size() != info(*op).arity) return std::nullopt;
  return with_types(c, arguments.positional, [&](const Variants& operands) -> Value {
    for (const Variant& each : operands)
      require(each.has_elements() || each.is(Form::Number),
              format("`{}` of {}", arguments.callee, each.description()));
    return apply(c, *op, operands, Caller::Operator);
  });
}

}  // namespace omnum::binding::loops
