// Arrays in a card's memory, to and from other libraries. python/omnum/_interchange.py speaks the protocols.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "array/geometry.h"
#include "binding/interop/dlpack.h"
#include "binding/interop/imports.h"
#include "binding/object/boundary.h"
#include "binding/object/parts.h"
#include "binding/object/scalars.h"
#include "devices/registry.h"
#include "execute/device_export.h"

namespace omnum::binding {
namespace {

using dlpack::DLManagedTensor;
using dlpack::DLManagedTensorVersioned;

template <class Managed> constexpr bool kIsVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
template <class Managed> constexpr const char* kFresh =
    kIsVersioned<Managed> ? "dltensor_versioned" : "dltensor";
template <class Managed> constexpr const char* kUsed =
    kIsVersioned<Managed> ? "used_dltensor_versioned" : "used_dltensor";

dlpack::DLDataType type_of(DType dtype) {
  std::uint8_t code = is_signed(dtype) ? dlpack::kDLInt : dlpack::kDLUInt;
  if (is_inexact(dtype)) code = kind_of(dtype) == kFloat ? dlpack::kDLFloat : dlpack::kDLComplex;
  return {dtype == DType::Bool ? dlpack::kDLBool : code, static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

std::byte* first_element(const Array& array, const execute::DeviceExport& lent) {
  return array.size() == 0 ? nullptr : lent.address() + array.layout.offset * size_of(array.dtype);
}

// A consumer renames the capsule, and then the tensor is its own to delete.
template <class Managed> nb::object capsule_of(Managed* managed) {
  const auto destroy = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, kFresh<Managed>) == 0) return;
    auto* const unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, kFresh<Managed>));
    if (unused->deleter != nullptr) unused->deleter(unused);
  };
  return checked(PyCapsule_New(managed, kFresh<Managed>, destroy));
}

// It holds nothing of Python's, so any thread may delete it.
template <class Managed> struct Lent {
  Layout layout;
  execute::DeviceExport memory;
  Managed managed{};
};

template <class Managed> nb::object to_capsule(const Array& array, dlpack::DLDevice device, bool is_copy) {
  std::unique_ptr<Lent<Managed>> lent(new Lent<Managed>{array.layout, execute::DeviceExport(array.buffer)});
  Managed& managed = lent->managed;
  managed.dl_tensor = {.data = first_element(array, lent->memory),
                       .device = device,
                       .ndim = static_cast<std::int32_t>(array.rank()),
                       .dtype = type_of(array.dtype),
                       .shape = lent->layout.shape.data(),
                       .strides = lent->layout.strides.data()};
  managed.deleter = [](Managed* self) { delete static_cast<Lent<Managed>*>(self->manager_ctx); };
  if constexpr (kIsVersioned<Managed>) {
    managed.version = {1, 0};
    managed.flags = (array.writeable ? 0 : dlpack::kReadOnly) | (is_copy ? dlpack::kIsCopied : 0);
  }
  nb::object capsule = capsule_of(&managed);
  managed.manager_ctx = lent.release();
  return capsule;
}

// The layout's offset is 0, at `first`.
nb::object import_memory(Device& device, nb::object owner, std::byte* first, Array array) {
  array::check_shape(array.shape());
  const std::int64_t size = size_of(array.dtype);
  if (array.size() == 0)
    return wrap(dispatch::allocate({.device = &device}, array.dtype, c_layout(array.shape())));
  // A kernel would fault, and take every library's work on the card with it.
  if (std::bit_cast<std::uintptr_t>(first) % size != 0)
    raise(PyExc_BufferError, "the array's elements are not aligned");
  const Range span = reach(array.layout);
  if (!device.owns(first + span.begin * size) || !device.owns(first + (span.end - 1) * size))
    raise(PyExc_BufferError, ("the array's memory is not on " + device.name()).c_str());
  array.layout.offset = -span.begin;
  array.buffer = execute::adopt_on(device, foreign_memory(std::move(owner), first + span.begin * size),
                                   (span.end - span.begin) * size);
  return wrap(std::move(array));
}

template <class Managed> nb::object from_capsule(nb::handle capsule) {
  auto* const managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), kFresh<Managed>));
  Array array;
  if constexpr (kIsVersioned<Managed>) {
    if (managed->version.major != 1) raise(PyExc_BufferError, "omnum reads only version 1 of DLPack");
    array.writeable = (managed->flags & dlpack::kReadOnly) == 0;
  }
  const dlpack::DLTensor& tensor = managed->dl_tensor;
  const auto [type, number] = tensor.device;
  if (type != dlpack::kDLCUDA && type != dlpack::kDLCUDAManaged && type != dlpack::kDLROCM)
    raise(PyExc_BufferError, "the capsule is not on a CUDA or HIP device");
  std::size_t index = 0;
  const auto bits = [](dlpack::DLDataType each) { return std::bit_cast<std::uint32_t>(each); };
  while (index < kDTypeCount && bits(type_of(static_cast<DType>(index))) != bits(tensor.dtype)) ++index;
  if (index == kDTypeCount) raise(PyExc_BufferError, "NumPy has no such dtype: convert the array first");
  if (tensor.ndim < 0 || std::cmp_greater(tensor.ndim, kMaxRank))
    raise(PyExc_BufferError, "the array has too many axes");
  array.dtype = static_cast<DType>(index);
  array.layout = c_layout(Dims(tensor.shape, tensor.shape + tensor.ndim));
  if (tensor.strides != nullptr) array.layout.strides = Dims(tensor.strides, tensor.strides + tensor.ndim);
  Device& device =
      *devices::find_device((type == dlpack::kDLROCM ? "hip:" : "cuda:") + std::to_string(number));

  nb::object owner = capsule_of(managed);
  PyCapsule_SetName(capsule.ptr(), kUsed<Managed>);
  return import_memory(device, std::move(owner), static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
                       std::move(array));
}

nb::object from_pointer(const std::string& device, nb::handle owner, std::uintptr_t address, nb::handle dtype,
                        const std::vector<std::int64_t>& shape,
                        const std::optional<std::vector<std::int64_t>>& strides, bool writeable) {
  const std::optional<DType> ours = PyArray_DescrCheck(dtype.ptr())
                                        ? dtype_of(reinterpret_cast<PyArray_Descr*>(dtype.ptr()))
                                        : std::nullopt;
  if (!ours) raise(PyExc_BufferError, "omnum has no such dtype on a device: convert the array first");
  if (shape.size() > kMaxRank) raise(PyExc_BufferError, "the array has too many axes");
  Array array({nullptr, c_layout(Dims(shape.data(), shape.data() + shape.size())), *ours}, writeable);
  if (strides) array.layout.strides = Dims(strides->data(), strides->data() + strides->size());
  if (array.layout.strides.size() != shape.size())
    raise(PyExc_ValueError, "there must be one stride for each axis");
  return import_memory(*devices::find_device(device), nb::borrow(owner), std::bit_cast<std::byte*>(address),
                       std::move(array));
}

}  // namespace

void bind_interchange(nb::module_& module) {
  module.def("lending_device", [](nb::handle array) {
    const Device* const device = execute::lending_device(*array_of(checked_array(array)).buffer);
    return device != nullptr ? device->name() : "";
  });
  module.def("lend_pointer", [](nb::handle object) {
    const Array& array = array_of(checked_array(object));
    execute::DeviceExport lent(array.buffer);
    lent.make_permanent();
    return std::bit_cast<std::uintptr_t>(first_element(array, lent));
  });
  module.def("to_capsule",
             [](nb::handle object, std::int32_t type, std::int32_t number, bool versioned, bool is_copy) {
               return (versioned ? to_capsule<DLManagedTensorVersioned>
                                 : to_capsule<DLManagedTensor>)(array_of(checked_array(object)),
                                                                {type, number}, is_copy);
             });
  module.def("from_capsule", [](nb::handle capsule) {
    if (PyCapsule_IsValid(capsule.ptr(), kFresh<DLManagedTensor>) != 0)
      return from_capsule<DLManagedTensor>(capsule);
    if (PyCapsule_IsValid(capsule.ptr(), kFresh<DLManagedTensorVersioned>) == 0)
      raise(PyExc_BufferError, "__dlpack__ did not give an unused DLPack capsule");
    return from_capsule<DLManagedTensorVersioned>(capsule);
  });
  module.def("device_owns", [](const std::string& device, std::uintptr_t address) {
    return devices::find_device(device)->owns(std::bit_cast<void*>(address));
  });
  using nb::arg;
  module.def("from_pointer", from_pointer, arg(), arg(), arg(), arg(), arg(), arg().none(), arg());
}

}  // namespace omnum::binding
