#include "binding/interop/exports.h"

#include <array>

#include "binding/object/boundary.h"
#include "binding/object/scalars.h"
#include "runtime/host_allocator.h"

namespace omnum::binding {

PyTypeObject* lease_type = nullptr;

namespace {

Lease& as_lease(nb::handle object) { return *reinterpret_cast<Lease*>(object.ptr()); }

void deallocate(PyObject* self) {
  std::destroy_at(&as_lease(self));
  free_instance(self);
  release_now();
}

// NumPy lets a view be made writeable again only if its base gives a writeable buffer.
int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  auto& memory = as_lease(self).memory;
  if (memory && guarded_status([&] { memory->widen(); }) < 0) return view->obj = nullptr, -1;
  const Array& root = object_of(as_lease(self).root).array;
  return PyBuffer_FillInfo(view, self, as_lease(self).start, root.buffer->bytes(),
                           root.writeable && !as_lease(self).is_snapshot() ? 0 : 1, flags);
}

nb::object new_lease(nb::handle array) {
  void* const memory = PyObject_Malloc(sizeof(Lease));
  if (memory == nullptr) throw std::bad_alloc();
  auto* const self = new (memory) Lease{{}, nb::borrow(root_of(array)), nullptr, std::nullopt, nullptr};
  return nb::steal(PyObject_Init(&self->header, lease_type));
}

nb::object view_on(nb::object lease, const Array& array) {
  nb::object view = describe(array, as_lease(lease).start);
  if (as_lease(lease).is_snapshot()) PyArray_CLEARFLAGS(as_ndarray(view), NPY_ARRAY_WRITEABLE);
  check_status(PyArray_SetBaseObject(as_ndarray(view), lease.release().ptr()));
  return view;
}

}  // namespace

void create_lease_type() {
  std::array slots{slot(Py_tp_dealloc, deallocate), slot(Py_bf_getbuffer, get_buffer), PyType_Slot{}};
  lease_type = make_type("omnum._native.Lease", sizeof(Lease), Py_TPFLAGS_DEFAULT, slots.data());
}

nb::object describe(const Array& array, std::byte* start) {
  const std::int64_t size = size_of(array.dtype);
  Dims strides = array.layout.strides;
  for (std::int64_t& stride : strides) stride *= size;
  static_assert(sizeof(npy_intp) == sizeof(std::int64_t));
  PyArray_Descr* const descr = descr_of(array.dtype);
  Py_INCREF(descr);
  // An empty view's offset may lie past the buffer's end.
  std::byte* const first =
      start + std::clamp<std::int64_t>(array.layout.offset * size, 0, array.buffer->bytes());
  return checked(PyArray_NewFromDescr(&PyArray_Type, descr, static_cast<int>(array.rank()),
                                      reinterpret_cast<const npy_intp*>(array.shape().data()),
                                      reinterpret_cast<const npy_intp*>(strides.data()), first,
                                      array.writeable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
}

nb::object host_view(nb::handle array, Intent intent) {
  nb::object lease = new_lease(array);
  const Array& own = array_of(array);
  as_lease(lease).start =
      as_lease(lease).memory.emplace(own.buffer, intent, execute::reachable_through(own)).address();
  return view_on(std::move(lease), array_of(array));
}

nb::object handed_out_view(nb::handle array) {
  nb::object view = host_view(array, Intent::Write);
  if (auto& memory = lease_of(view).memory) memory->hand_out();
  return view;
}

nb::object host_view_beside(nb::handle view, nb::handle array) {
  return view_on(nb::borrow(PyArray_BASE(as_ndarray(view))), array_of(array));
}

nb::object host_or_layout_only_view(nb::handle array) {
  const Buffer& buffer = *array_of(array).buffer;
  if (is_on_host(buffer)) return host_view(array, Intent::Read);
  nb::object lease = new_lease(array);
  as_lease(lease).zeros = reserve_zeros(buffer.bytes());
  as_lease(lease).start = as_lease(lease).zeros->address();
  return view_on(std::move(lease), array_of(array));
}

}  // namespace omnum::binding
