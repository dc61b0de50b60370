// NumPy's arrays as ours, without a copy.
#pragma once

#include <optional>

#include "binding/object/array_object.h"

namespace omnum::binding {

// Memory that `owner` keeps alive.
MemoryPtr foreign_memory(nb::object owner, std::byte* start);

// True for a plain ndarray whose dtype, strides and alignment an Array can have.
bool can_import(nb::handle object);

// `numpy.memmap`, whose elementwise results are plain ndarrays.
inline constinit PyTypeObject* memory_map_type = nullptr;
inline bool is_memory_map(nb::handle object) { return Py_IS_TYPE(object.ptr(), memory_map_type); }

// The same for the input of a ufunc, which may be a memory map too.
bool can_import_operand(nb::handle object);

// An Array on the same memory. That is shared for as long as anyone else holds the ndarray, or its base.
nb::object import_ndarray(nb::object ndarray);

// The ndarray as a view of `buffer`, whose bytes are at `start`. Nothing if it lies elsewhere.
std::optional<Array> locate(nb::handle ndarray, const BufferPtr& buffer, const std::byte* start);

}  // namespace omnum::binding
