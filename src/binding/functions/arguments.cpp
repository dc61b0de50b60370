#include "binding/functions/arguments.h"

#include <algorithm>

#include "binding/interop/imports.h"
#include "binding/object/scalars.h"
#include "runtime/policy.h"

namespace omnum::binding {
namespace {

const Array& placeholder() {
  static const auto* const nothing = new Array;
  return *nothing;
}

// NumPy is left to convert anything else: the objects in a list might count their conversions.
bool holds_only_numbers(nb::handle sequence, std::size_t depth = 0) {
  return depth < kMaxRank && std::ranges::all_of(
                                 items_of(sequence),
                                 [&](PyObject* item) {
                                   return is_list_or_tuple(item) ? holds_only_numbers(item, depth + 1)
                                                                 : scalar_operand(item).has_value();
                                 });
}

std::string_view text_of(nb::handle object) {
  Py_ssize_t size = 0;
  const char* const text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  return {text, static_cast<std::size_t>(size)};
}

}  // namespace

bool is_small_array(nb::handle object) {
  if (is_array(object))
    return policy::is_small(array_of(object).size()) && is_on_host(*array_of(object).buffer);
  return PyArray_CheckExact(object.ptr()) && policy::is_small(PyArray_SIZE(as_ndarray(object)));
}

nb::handle Reader::import(nb::object ndarray) {
  const nb::handle array = held_.emplace_back(import_ndarray(std::move(ndarray)));
  if (part_ != nullptr) part_->keep(array);
  return array;
}

nb::handle Reader::array_object(nb::handle object) {
  if (object && is_array(object)) return object;
  if (object && !refused_) {
    const bool is_literal = is_list_or_tuple(object) && holds_only_numbers(object);
    nb::object ndarray = is_literal ? nb::steal(PyArray_FROM_O(object.ptr())) : nb::borrow(object);
    if (!ndarray) PyErr_Clear();
    if (ndarray && can_import(ndarray)) return import(std::move(ndarray));
  }
  require(false, object);
  return {};
}

const Array& Reader::array(nb::handle object) {
  const nb::handle found = array_object(object);
  return found ? array_of(found) : placeholder();
}

array::Operand Reader::operand(nb::handle object) {
  if (object && !is_array(object)) {
    if (const auto scalar = scalar_operand(object)) return *scalar;
  }
  return array(object);
}

array::Operand Reader::ufunc_operand(nb::handle object) {
  return is_memory_map(object) && can_import_operand(object) ? array_of(import(nb::borrow(object)))
                                                             : operand(object);
}

const Array& Reader::target(nb::handle object) {
  require(object && !is_list_or_tuple(object), object);
  return array(object);
}

const Array* Reader::optional_target(nb::handle out) { return is_given(out) ? &target(out) : nullptr; }

const Array* Reader::mask(nb::handle object) {
  if (!object || object.is(Py_True)) return nullptr;
  const bool is_truth = object.is(Py_False) || PyArray_IsScalar(object.ptr(), Bool);
  return &array(is_truth ? held_.emplace_back(checked(PyArray_FROM_O(object.ptr()))) : object);
}

std::vector<Array> Reader::arrays(nb::handle sequence) {
  require(sequence && is_list_or_tuple(sequence), sequence);
  std::vector<Array> all;
  if (refused_) return all;
  // The copy keeps them alive if another thread empties the list while we wait.
  for (PyObject* item : items_of(held_.emplace_back(checked(PySequence_Tuple(sequence.ptr())))))
    all.push_back(array(item));
  return all;
}

std::int64_t Reader::integer(nb::handle object, std::int64_t otherwise) {
  const std::optional<std::int64_t> value = object ? integer_of(object) : otherwise;
  require(value.has_value(), object);
  return value.value_or(otherwise);
}

bool Reader::flag(nb::handle object, bool otherwise) {
  require(!object || PyBool_Check(object.ptr()), object);
  return object ? object.is(Py_True) : otherwise;
}

array::Order Reader::order(nb::handle object, array::Order otherwise) {
  if (!object) return otherwise;
  const std::string_view text = PyUnicode_CheckExact(object.ptr()) ? text_of(object) : "";
  const std::size_t found = text.size() == 1 ? std::string_view("CFAK").find(text) : std::string_view::npos;
  require(found != std::string_view::npos, object);
  return refused_ ? otherwise : static_cast<array::Order>(found);
}

std::optional<DType> Reader::dtype(nb::handle object) {
  if (!is_given(object) || refused_) return std::nullopt;
  PyArray_Descr* descr = nullptr;
  if (PyArray_DescrConverter(object.ptr(), &descr) == NPY_FAIL) PyErr_Clear();
  const nb::object owned = nb::steal(reinterpret_cast<PyObject*>(descr));
  const std::optional<DType> found = owned ? dtype_of(descr) : std::nullopt;
  require(found.has_value(), object);
  return found;
}

std::optional<DType> Reader::accumulator(nb::handle object, const Array& array) {
  const std::optional<DType> found = dtype(object);
  // NumPy warns when a cast drops an imaginary part.
  require(!found || kind_of(array.dtype) != kComplex || kind_of(*found) == kComplex, object);
  return found;
}

Dims Reader::integers(nb::handle object) {
  require(object.is_valid());
  if (object && is_array(object) && array_of(object).rank() == 1 && is_signed(array_of(object).dtype) &&
      std::cmp_less_equal(array_of(object).size(), kMaxRank))
    return integers(object.attr("tolist")());
  if (!object || !is_list_or_tuple(object)) return {integer(object, 0)};
  Dims all;
  require(items_of(object).size() <= kMaxRank);
  for (std::size_t i = 0; !refused_ && i < items_of(object).size(); ++i)
    all.push_back(integer(items_of(object)[i], 0));
  return all;
}

array::Over Reader::over(nb::handle axes, nb::handle keep, const Array& array) {
  array::Over result{all_axes(array.rank()), flag(keep, false)};
  if (!is_given(axes)) return result;
  require(!PyList_Check(axes.ptr()), axes);
  result.axes = 0;
  for (const std::int64_t given : integers(axes)) {
    if (refused_) break;
    const Axes axis = axis_bit(array::checked_axis(given, array.rank()));
    if ((result.axes & axis) != 0) throw InvalidArgument("an axis is named twice");
    result.axes |= axis;
  }
  return result;
}

const Context* Reader::context(bool can_fault) {
  if (refused_) return nullptr;
  read_context(context_, can_fault);
  context_.part = part_;
  context_.borrowed = part_ != nullptr ? part_->borrowed() : nullptr;
  if (!context_.strict) return &context_;
  refusal_ = Refusal::NotAsked;
  return nullptr;
}

Parameters::Parameters(Reader& reader, const Call& call, std::initializer_list<std::string_view> names) {
  const std::span<PyObject*> keywords = call.keywords();
  std::size_t position = 0;
  std::size_t taken = 0;
  bool by_position = true;
  for (const auto* name = names.begin(); name != names.end() && taken < call.size(); ++name) {
    if (*name == "/" || *name == "*") {
      by_position = *name == "/";
      continue;
    }
    if (by_position && position < call.positional) {
      values_[position] = call.values[position];
    } else if (std::find(name, names.end(), "/") == names.end()) {
      const auto found = std::ranges::find(keywords, *name, text_of);
      if (found != keywords.end())
        values_[position] = call.values[call.positional + (found - keywords.begin())];
    }
    taken += values_[position++].is_valid() ? 1 : 0;
  }
  if (taken == call.size()) return;
  const auto unknown = std::ranges::find_if(keywords, [&](PyObject* keyword) {
    return std::find(names.begin(), names.end(), text_of(keyword)) == names.end();
  });
  reader.require(false, unknown != keywords.end() ? *unknown : call.values[call.size() - 1]);
}

}  // namespace omnum::binding
