// Our arrays as NumPy's, without a copy.
#pragma once

#include "binding/object/array_object.h"

namespace omnum::binding {

void create_lease_type();

// An ndarray on the array's memory. The buffer is shared for as long as that, or any view of it, lives.
// If it is shared on a device, this is a read-only snapshot.
nb::object host_view(nb::handle array, Intent intent);
// For code that may write, and may remember the address: see Export::hand_out.
nb::object handed_out_view(nb::handle array);
// The same, under the lease of another view of its buffer.
nb::object host_view_beside(nb::handle view, nb::handle array);

// The same if that takes no work. Else an ndarray with the array's layout on pages of zeros, which serves
// code that looks only at the layout.
nb::object host_or_layout_only_view(nb::handle array);

// An ndarray with the array's layout, at `start`, which it does not keep alive.
nb::object describe(const Array& array, std::byte* start);

// What a host view or a layout-only view holds as its base.
struct Lease {
  PyObject header;
  nb::object root;
  std::byte* start;
  std::optional<execute::Export> memory;  // nothing for a layout-only view
  MemoryPtr zeros;

  bool is_snapshot() const { return memory && memory->is_snapshot(); }
};

extern PyTypeObject* lease_type;

// The lease of our own host memory that keeps an ndarray or a memoryview alive, however many views lie between. Else null.
inline Lease* lease_behind(PyObject* view) {
  while (view != nullptr && !Py_IS_TYPE(view, lease_type)) {
    if (PyMemoryView_Check(view)) {
      const auto* const managed = reinterpret_cast<PyMemoryViewObject*>(view)->mbuf;
      view = managed != nullptr ? managed->master.obj : nullptr;
    } else {
      view = PyArray_Check(view) ? PyArray_BASE(as_ndarray(view)) : nullptr;
    }
  }
  auto* const lease = reinterpret_cast<Lease*>(view);
  return lease != nullptr && lease->memory && !lease->is_snapshot() ? lease : nullptr;
}

inline Lease& lease_of(nb::handle view) { return *reinterpret_cast<Lease*>(PyArray_BASE(as_ndarray(view))); }

}  // namespace omnum::binding
