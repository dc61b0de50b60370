// Our arrays as NumPy's, without a copy.
#pragma once

#include "binding/array_object.h"

namespace omnum::binding {

void create_lease_type();

// An ndarray on the array's memory. The buffer is shared for as long as that, or any view of it, lives.
// If it is shared on a device, this is a read-only snapshot.
nb::object host_view(nb::handle array, Intent intent);
// The same, under the lease of another view of its buffer.
nb::object host_view_beside(nb::handle view, nb::handle array);

// The same if that takes no work. Else an ndarray with the array's layout on pages of zeros, which serves
// code that looks only at the layout.
nb::object host_view_or_decoy(nb::handle array);

// An ndarray with the array's layout, at `start`, which it does not keep alive.
nb::object describe(const Array& array, std::byte* start);

// What a host view or a decoy holds as its base.
struct Lease {
  PyObject header;
  nb::object root;
  std::byte* start;
  std::optional<schedule::Export> memory;  // nothing for a decoy
  MemoryPtr zeros;

  bool is_snapshot() const { return memory && memory->is_snapshot(); }
};

inline Lease& lease_of(nb::handle view) { return *reinterpret_cast<Lease*>(PyArray_BASE(as_ndarray(view))); }

}  // namespace omnum::binding
