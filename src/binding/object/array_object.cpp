#include "binding/object/array_object.h"

#include "array/views.h"
#include "binding/object/boundary.h"
#include "binding/object/scalars.h"
#include "dispatch/small_buffer_cache.h"

namespace omnum::binding {

PyTypeObject* array_type = nullptr;

std::uint64_t Census::fingerprint() const {
  std::uint64_t sum = 0;
  for (ArrayObject* each = newest; each != nullptr; each = each->older) {
    const std::uint64_t mixed = (std::uint64_t{each->serial} + 1) * 0x9E3779B97F4A7C15;
    sum += (mixed ^ mixed >> 29U) * static_cast<std::uint64_t>(Py_REFCNT(&each->header));
  }
  return sum;
}

bool is_abandoned(PyObject* ndarray) {
  if (Py_REFCNT(ndarray) != 1 || !PyArray_CheckExact(ndarray)) return false;
  const auto& fields = *reinterpret_cast<PyArrayObject_fields*>(ndarray);
  if (fields.weakreflist != nullptr) return false;
  return fields.base != nullptr ? is_abandoned(fields.base) : (fields.flags & NPY_ARRAY_OWNDATA) != 0;
}

void claim_if_abandoned(ArrayObject& root) {
  // Hazard: an ndarray that others hold stays shared.
  if (!root.foreign || !is_abandoned(root.foreign.ptr())) return;
  root.sharing.reset();
  root.foreign = {};
}

nb::object wrap(Array&& array) {
  void* const memory = PyObject_Malloc(sizeof(ArrayObject));
  if (memory == nullptr) throw std::bad_alloc();
  auto* const self = new (memory) ArrayObject(std::move(array));
  self->older = std::exchange(census.newest, self);
  self->newer = nullptr;
  if (self->older != nullptr) self->older->newer = self;
  self->serial = census.made++;
  ++census.count;
  return nb::steal(PyObject_Init(&self->header, array_type));
}

nb::object wrap(Array&& array, nb::handle source) {
  const bool is_view = array.buffer == object_of(source).array.buffer;
  nb::object result = wrap(std::move(array));
  if (is_view) object_of(result).root = nb::borrow(root_of(source));
  return result;
}

nb::object wrap_result(Array array) {
  if (array.rank() > 0) return wrap(std::move(array));
  const Scalar only = array::item(array);
  dispatch::SmallBufferCache::offer(array.buffer);
  return to_numpy(only);
}

void deallocate_array(PyObject* self) {
  const ArrayObject& object = object_of(self);
  (object.newer != nullptr ? object.newer->older : census.newest) = object.older;
  if (object.older != nullptr) object.older->newer = object.newer;
  --census.count;
  if (object_of(self).weak_references != nullptr) PyObject_ClearWeakRefs(self);
  dispatch::SmallBufferCache::offer(object_of(self).array.buffer);
  std::destroy_at(&object_of(self));
  free_instance(self);
  release_now();
}

}  // namespace omnum::binding
