#include "binding/interop/imports.h"

#include <bit>
#include <cstring>

#include "binding/interop/exports.h"
#include "binding/object/boundary.h"
#include "binding/object/scalars.h"
#include "dispatch/small_buffer_cache.h"

namespace omnum::binding {
namespace {

// To copy so much into a recycled buffer is quicker than the five allocations that adopting it takes.
constexpr std::int64_t kMostCopiedBytes = 4096;

class ForeignMemory final : public Memory {
 public:
  ForeignMemory(nb::object owner, std::byte* start) : owner_(owner.release().ptr()) { address_ = start; }
  ~ForeignMemory() override { release_later(owner_); }

  bool is_foreign() const override { return true; }

 private:
  PyObject* owner_;
};

// It has no buffer yet, and its offset is 0.
Array outline_of(PyArrayObject* ndarray) {
  Array array({nullptr, {}, dtype_of(PyArray_DESCR(ndarray)).value_or(DType::Bool)},
              PyArray_ISWRITEABLE(ndarray));
  const int shift = std::countr_zero(static_cast<unsigned>(size_of(array.dtype)));
  for (int axis = 0; axis < PyArray_NDIM(ndarray); ++axis) {
    array.layout.shape.push_back(PyArray_DIM(ndarray, axis));
    array.layout.strides.push_back(PyArray_STRIDE(ndarray, axis) >> shift);
  }
  return array;
}

// The buffer is just what the ndarray spans.
nb::object import_alone(nb::object ndarray) {
  Array array = outline_of(as_ndarray(ndarray));
  const Range span = reach(array.layout);
  const std::int64_t size = size_of(array.dtype);
  std::byte* const start = static_cast<std::byte*>(PyArray_DATA(as_ndarray(ndarray))) + span.begin * size;
  const nb::handle foreign = ndarray;
  const std::int64_t bytes = (span.end - span.begin) * size;
  array.layout.offset = -span.begin;
  if (bytes > 0 && bytes <= kMostCopiedBytes && is_abandoned(ndarray.ptr())) {
    std::memcpy(dispatch::SmallBufferCache::take(Lock(), array.buffer, bytes), start, bytes);
    return wrap(std::move(array));
  }
  array.buffer = adopt(foreign_memory(std::move(ndarray), start), bytes);
  nb::object result = wrap(std::move(array));
  ArrayObject& root = object_of(result);
  root.foreign = foreign;
  claim_if_abandoned(root);
  if (!root.foreign) return result;
  root.sharing = std::make_unique<execute::Export>(root.array.buffer, Intent::Write);
  root.sharing->hand_out();
  return result;
}

}  // namespace

MemoryPtr foreign_memory(nb::object owner, std::byte* start) {
  return std::make_shared<ForeignMemory>(std::move(owner), start);
}

bool can_import(nb::handle object) { return PyArray_CheckExact(object.ptr()) && can_import_operand(object); }

bool can_import_operand(nb::handle object) {
  if (!PyArray_CheckExact(object.ptr()) && !is_memory_map(object)) return false;
  PyArrayObject* const ndarray = as_ndarray(object);
  if (!dtype_of(PyArray_DESCR(ndarray)) || !PyArray_ISALIGNED(ndarray) ||
      PyArray_CHKFLAGS(ndarray, NPY_ARRAY_WRITEBACKIFCOPY)) {
    return false;
  }
  npy_intp strides = 0;
  for (int axis = 0; axis < PyArray_NDIM(ndarray); ++axis) strides |= PyArray_STRIDE(ndarray, axis);
  return (strides & (PyArray_ITEMSIZE(ndarray) - 1)) == 0;
}

nb::object import_ndarray(nb::object ndarray) {
  // A host view of one of our arrays comes back as a view of that, so it need not stay exported.
  if (const Lease* const lease = lease_behind(ndarray.ptr())) {
    if (std::optional<Array> view = locate(ndarray, object_of(lease->root).array.buffer, lease->start))
      return wrap(std::move(*view), lease->root);
  }
  const nb::handle base = PyArray_BASE(as_ndarray(ndarray));
  if (!base || !can_import(base) || !PyArray_CHKFLAGS(as_ndarray(base), NPY_ARRAY_OWNDATA))
    return import_alone(std::move(ndarray));
  // The base is the root, so that the memory becomes ours when a temporary's view was all that held it.
  const nb::object root = import_alone(nb::borrow(base));
  const BufferPtr& buffer = object_of(root).array.buffer;
  std::optional<Array> view = locate(ndarray, buffer, buffer->shared_address());
  return view ? wrap(std::move(*view), root) : import_alone(std::move(ndarray));
}

std::optional<Array> locate(nb::handle ndarray, const BufferPtr& buffer, const std::byte* start) {
  const auto distance =
      static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(PyArray_DATA(as_ndarray(ndarray))) -
                                reinterpret_cast<std::uintptr_t>(start));
  if (distance < 0 || distance > buffer->bytes()) return std::nullopt;
  Array array = outline_of(as_ndarray(ndarray));
  const std::int64_t size = size_of(array.dtype);
  array.layout.offset = distance / size;
  const Range span = reach(array.layout);
  if (distance % size != 0 || span.begin < 0 || span.end * size > buffer->bytes()) return std::nullopt;
  array.buffer = buffer;
  return array;
}

}  // namespace omnum::binding
