#include "binding/functions/literals.h"

#include "binding/functions/arguments.h"
#include "binding/object/scalars.h"
#include "dispatch/small_buffer_cache.h"
#include "runtime/host_allocator.h"

namespace omnum::binding {
namespace {

// No Python code runs in either pass, so the lists can't change between them.

bool is_int64(PyObject* item) {
  return (PyLong_CheckExact(item) || Py_TYPE(item) == descr_of(DType::I64)->typeobj) && integer_of(item);
}

// False if the sequence is ragged, or holds anything else than such numbers.
bool survey(nb::handle sequence, std::span<const std::int64_t> shape, bool& has_floats) {
  if (!is_list_or_tuple(sequence) || std::ssize(items_of(sequence)) != shape[0]) return false;
  for (PyObject* item : items_of(sequence)) {
    if (shape.size() == 1 && is_double(item)) {
      has_floats = true;
    } else if (shape.size() == 1 ? !is_int64(item) : !survey(item, shape.subspan(1), has_floats)) {
      return false;
    }
  }
  return true;
}

template <class T> void fill(nb::handle sequence, std::size_t rank, T*& out) {
  for (PyObject* item : items_of(sequence)) {
    if (rank > 1) {
      fill(item, rank - 1, out);
    } else {
      *out++ = is_double(item) ? static_cast<T>(PyFloat_AS_DOUBLE(item))
                               : static_cast<T>(integer_of(item).value_or(0));
    }
  }
}

}  // namespace

nb::object array_from_numbers(nb::handle sequence, std::optional<DType> dtype) {
  if (dtype && dtype != DType::F64 && dtype != DType::I64) return {};
  Dims shape;
  // Lists that hold one list many times can stand for more than any memory.
  double bytes = sizeof(double);
  for (nb::handle first = sequence; is_list_or_tuple(first); first = items_of(first)[0]) {
    if (items_of(first).empty() || shape.size() == kMaxRank) return {};
    shape.push_back(std::ssize(items_of(first)));
    bytes *= static_cast<double>(shape.back());
  }
  bool has_floats = false;
  if (bytes > 0x1p50 || !could_ever_fit(static_cast<std::int64_t>(bytes)) ||
      !survey(sequence, {shape.data(), shape.size()}, has_floats) || (has_floats && dtype == DType::I64))
    return {};
  Array array({nullptr, c_layout(shape), dtype.value_or(has_floats ? DType::F64 : DType::I64)});
  std::byte* const start =
      dispatch::SmallBufferCache::take(Lock(), array.buffer, static_cast<std::int64_t>(bytes));
  if (array.dtype == DType::F64) {
    auto* out = reinterpret_cast<double*>(start);
    fill(sequence, shape.size(), out);
  } else {
    auto* out = reinterpret_cast<std::int64_t*>(start);
    fill(sequence, shape.size(), out);
  }
  return wrap(std::move(array));
}

}  // namespace omnum::binding
