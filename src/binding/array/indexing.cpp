// `a[index]`, read and written.
#include "array/elementwise.h"
#include "array/gather.h"
#include "array/scatter.h"
#include "binding/array/slots.h"
#include "binding/functions/index.h"
#include "binding/object/own_objects.h"
#include "binding/object/scalars.h"
#include "dispatch/shortcuts.h"

namespace omnum::binding {
namespace {

// The offset, if the index is an integer in range for each axis.
[[gnu::always_inline]] inline std::optional<std::int64_t> element_at(const Layout& layout, PyObject* index) {
  const auto entries = entries_of(index);
  if (entries.size() != layout.rank()) return std::nullopt;
  std::int64_t offset = layout.offset;
  for (std::size_t axis = 0; axis < entries.size(); ++axis) {
    const std::optional<std::int64_t> i =
        PySlice_Check(entries[axis]) ? std::nullopt : integer_of(entries[axis]);
    const std::int64_t extent = layout.shape[axis];
    if (!i || *i < -extent || *i >= extent) return std::nullopt;
    offset += (*i < 0 ? *i + extent : *i) * layout.strides[axis];
  }
  return offset;
}

template <bool writes> nb::object numpy_indexes(std::span<PyObject* const> arguments, Refusal refusal) {
  static const nb::handle name = nb::str(writes ? "assignment by this index" : "this index").release();
  static const nb::handle function =
      nb::getattr(nb::module_::import_("operator"), writes ? "setitem" : "getitem").release();
  return fall_back(function, {arguments.data(), arguments.size()},
                   {name, writes ? Role::Writes : Role::Pure, refusal, false, 1});
}

nb::object gather(Refusal& refusal, PyObject* self, PyObject* index) {
  Reader read(refusal);
  // As in NumPy, an integer array with no axes is that integer, but gives a copy.
  if (is_array(index) && array_of(index).rank() == 0 && is_signed(array_of(index).dtype)) {
    const nb::object part = checked(PyObject_GetItem(self, checked(PyNumber_Index(index)).ptr()));
    return is_array(part) ? part.attr("copy")("K") : part;
  }
  if (is_array(index)) {
    if (std::optional<Array> result =
            dispatch::shortcuts::gather(current_context(false), array_of(self), array_of(index)))
      return wrap(std::move(*result));
  }
  const AdvancedIndex advanced(read, index);
  const Context* const context = read.context(false);
  return context != nullptr ? wrap(array::gather(*context, array_of(self), advanced.get())) : nb::object();
}

// A bound of a slice, within its axis. False unless it is None or a Python int that fits.
bool read_bound(PyObject* given, std::int64_t extent, std::int64_t& bound) {
  if (given == Py_None) return true;
  const std::optional<std::int64_t> value = PyLong_CheckExact(given) ? integer_of(given) : std::nullopt;
  if (value) bound = std::clamp<std::int64_t>(*value < 0 ? *value + extent : *value, 0, extent);
  return value.has_value();
}

// Loops over rows live on integers and on slices with no step, so those are read straight into the new array. Null for any
// other index.
nb::object plain_view(PyObject* self, PyObject* index) {
  const Array& a = object_of(self).array;
  const auto entries = entries_of(index);
  if (entries.size() > a.rank() || entries.empty()) return {};
  Array view;
  view.layout.offset = a.layout.offset;
  for (std::size_t axis = 0; axis < a.rank(); ++axis) {
    const std::int64_t extent = a.layout.shape[axis];
    const std::int64_t stride = a.layout.strides[axis];
    std::int64_t start = 0;
    std::int64_t stop = extent;
    if (axis < entries.size() && !PySlice_Check(entries[axis])) {
      const std::int64_t i =
          PyLong_CheckExact(entries[axis]) ? integer_of(entries[axis]).value_or(extent) : extent;
      if (i < -extent || i >= extent) return {};
      view.layout.offset += (i < 0 ? i + extent : i) * stride;
      continue;
    }
    if (axis < entries.size()) {
      const auto& slice = *reinterpret_cast<const PySliceObject*>(entries[axis]);
      if (slice.step != Py_None || !read_bound(slice.start, extent, start) ||
          !read_bound(slice.stop, extent, stop))
        return {};
    }
    view.layout.offset += stop > start ? start * stride : 0;
    view.layout.shape.push_back(std::max<std::int64_t>(stop - start, 0));
    view.layout.strides.push_back(stride);
  }
  view.buffer = a.buffer;
  view.dtype = a.dtype;
  view.writeable = a.writeable;
  return wrap(std::move(view), self);
}

[[gnu::cold]] void report_indexing() {
  constexpr std::int64_t kQuietly = 1 << 14;
  indexing_watch.countdown = kQuietly;
  // A debugger would step into it.
  const Py_tracefunc tracer = PyThreadState_Get()->c_tracefunc;
  if (tracer == nullptr || tracer == line_tracer)
    indexing_watch.countdown = nb::cast<std::int64_t>(call_python(indexing_watch.on_hot, {}));
}

void count_indexing() {
  if (--indexing_watch.countdown == 0) report_indexing();
}

nb::object element(PyObject* self, PyObject* index, std::int64_t offset) {
  const Array& a = object_of(self).array;
  if (const std::optional<Scalar> value = execute::element_if_ready(*a.buffer, a.dtype, offset))
    return to_numpy(*value);
  const nb::object stand_in = caller::element_stand_in(current_context(false), {{self, index}}, offset);
  return stand_in ? stand_in : to_numpy(execute::read_element(*a.buffer, a.dtype, offset));
}

PyObject* get_item(PyObject* self, PyObject* index) {
  return guarded([&] {
    count_indexing();
    const Array& a = object_of(self).array;
    if (const auto offset = element_at(a.layout, index)) return element(self, index, *offset);
    if (nb::object view = plain_view(self, index)) return view;
    Refusal refusal = Refusal::Unsupported;
    const nb::object view = attempt(refusal, [&] {
      std::optional<Layout> layout = view_at(a.layout, index);
      return layout ? wrap(a.viewed_as(std::move(*layout)), self) : gather(refusal, self, index);
    });
    return view ? view : numpy_indexes<false>({{self, index}}, refusal);
  });
}

// Such a conversion can neither fail nor warn.
bool is_integer_for_floats(const array::Operand& scalar, DType dtype) {
  return scalar.weak && scalar.dtype() == DType::I64 && (dtype == DType::F64 || dtype == DType::F32);
}

Scalar as_element(const array::Operand& scalar, nb::handle object, DType dtype) {
  if (dtype == DType::F64 && is_integer_for_floats(scalar, dtype))
    return Scalar::of(static_cast<double>(scalar.scalar.as<std::int64_t>()));
  return scalar.dtype() == dtype ? scalar.scalar : pack(object, dtype);
}

nb::object assign(Reader& read, const Array& a, PyObject* index, nb::handle value) {
  if (!a.writeable) throw InvalidArgument("the target is read-only");
  const std::optional<array::Operand> scalar = scalar_operand(value);
  const std::optional<std::int64_t> offset = element_at(a.layout, index);
  if (offset && scalar) {
    dispatch::write_element(current_context(false), a.buffer, *offset, as_element(*scalar, value, a.dtype));
    return nb::none();
  }
  // NumPy has rules of its own for an array that is stored in one element.
  const auto is_plain_cast = [&](DType from) {
    return from == a.dtype || (kind_of(from) == kFloat && kind_of(a.dtype) == kFloat);
  };
  if (offset && !(is_array(value) && array_of(value).rank() == 0 && is_plain_cast(array_of(value).dtype)))
    return {};
  if (is_array(index) &&
      (scalar ? scalar->dtype() == a.dtype || is_integer_for_floats(*scalar, a.dtype) : is_array(value))) {
    const dispatch::Source values = scalar
                                        ? dispatch::Source{nullptr, {}, as_element(*scalar, value, a.dtype)}
                                        : dispatch::Source{&array_of(value)};
    if (dispatch::shortcuts::assign_at(current_context(false), a, array_of(index), values)) return nb::none();
  }
  std::optional<Layout> layout = view_at(a.layout, index);
  std::optional<AdvancedIndex> advanced;
  if (!layout) advanced.emplace(read, index);
  // By such an index it casts a NumPy scalar as it would an array, without a check.
  const bool is_cast = advanced && scalar && !scalar->weak;
  const auto element = [&] {
    try {
      return as_element(*scalar, value, a.dtype);
    } catch (const nb::python_error& error) {
      // The index may be bad too, and NumPy knows which error comes first.
      if (advanced && error.matches(PyExc_Exception)) throw InvalidArgument("the value does not fit");
      throw;
    }
  };
  const array::Operand source =
      scalar ? array::Operand(is_cast ? scalar->scalar : element()) : read.array(value);
  read.require(kind_of(source.dtype()) != kComplex || kind_of(a.dtype) == kComplex);
  // It converts a list's items one by one, with other errors than a cast's.
  if (is_list_or_tuple(value) && source.array != nullptr) {
    read.require((advanced || source.array->rank() <= layout->rank()) &&
                 (source.dtype() == a.dtype || a.dtype == DType::F64));
  }
  const Context* const context = read.context(cast_can_fault(source.dtype(), a.dtype));
  if (context == nullptr) return {};
  if (advanced) {
    array::assign_at(*context, a, advanced->get(), source);
  } else {
    array::assign(*context, a.viewed_as(std::move(*layout)), source);
  }
  return nb::none();
}

// Loops over elements live on this. False if it is not that case.
bool assign_double(const Array& a, PyObject* index, PyObject* value) {
  if (!is_double(value) || a.dtype != DType::F64 || !a.writeable) return false;
  const std::optional<std::int64_t> offset = element_at(a.layout, index);
  if (offset)
    dispatch::write_element(current_context(false), a.buffer, *offset, Scalar::of(PyFloat_AS_DOUBLE(value)));
  return offset.has_value();
}

int set_item(PyObject* self, PyObject* index, PyObject* value) {
  return guarded_status([&] {
    if (value == nullptr) raise(PyExc_ValueError, "cannot delete array elements");
    count_indexing();
    if (assign_double(array_of(self), index, value)) return;
    const caller::StatementPart part({}, false);
    Refusal refusal = Refusal::Unsupported;
    Reader read(refusal);
    if (!attempt(refusal, [&] { return assign(read, array_of(self), index, value); })) {
      numpy_indexes<true>({{self, index, value}}, refusal);
    }
  });
}

Py_ssize_t length(PyObject* self) {
  const Dims& shape = object_of(self).array.shape();
  if (shape.empty()) PyErr_SetString(PyExc_TypeError, "len() of unsized object");
  return shape.empty() ? -1 : shape[0];
}

// Python has already counted a negative index from the end. Iteration stops at this error.
bool is_in_range(PyObject* self, Py_ssize_t i) {
  const Dims& shape = object_of(self).array.shape();
  if (!shape.empty() && i >= 0 && i < shape[0]) return true;
  PyErr_Format(PyExc_IndexError, "index %zd is out of bounds for axis 0 with size %zd", i,
               shape.empty() ? 0 : shape[0]);
  return false;
}

PyObject* sequence_item(PyObject* self, Py_ssize_t i) {
  if (!is_in_range(self, i)) return nullptr;
  return guarded([&] {
    count_indexing();
    const Array& a = object_of(self).array;
    const std::int64_t offset = a.layout.offset + i * a.layout.strides[0];
    if (a.rank() == 1) return to_numpy(execute::read_element(*a.buffer, a.dtype, offset));
    return wrap(a.viewed_as(array::without_axis({offset, a.shape(), a.layout.strides}, 0)), self);
  });
}

int set_sequence_item(PyObject* self, Py_ssize_t i, PyObject* value) {
  const nb::object index = nb::steal(is_in_range(self, i) ? PyLong_FromSsize_t(i) : nullptr);
  return index ? set_item(self, index.ptr(), value) : -1;
}

PyObject* iterate(PyObject* self) {
  if (object_of(self).array.rank() > 0) return PySeqIter_New(self);
  PyErr_SetString(PyExc_TypeError, "iteration over a 0-d array");
  return nullptr;
}

}  // namespace

Slots indexing_slots() {
  return {slot(Py_mp_subscript, get_item), slot(Py_mp_ass_subscript, set_item),
          slot(Py_mp_length, length),      slot(Py_sq_length, length),
          slot(Py_sq_item, sequence_item), slot(Py_sq_ass_item, set_sequence_item),
          slot(Py_tp_iter, iterate)};
}

}  // namespace omnum::binding
