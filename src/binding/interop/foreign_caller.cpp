#include "binding/interop/foreign_caller.h"

#include <array>
#include <cstring>
#include <memory>

#include "binding/interop/container_search.h"
#include "binding/interop/host_arguments.h"
#include "binding/object/array_object.h"
#include "binding/object/boundary.h"
#include "binding/object/scalars.h"

namespace omnum::binding {
namespace {

// A solver may call back millions of times. Past so many, the results that it is given stay as they were converted.
constexpr std::size_t kMostLoans = 64;

// Bare pointers, since a thread may end without the GIL.
thread_local std::array<HostArguments*, kMostLoans> loans;

const Library& unknown_library() {
  static const auto* const library = new Library;
  return *library;
}

// A solver's callback mostly returns a few numbers in a new array. Nobody else has that, so a copy will do, and is quicker
// than a loan. Null for any other result.
nb::object copy_if_small_and_new(nb::handle result) {
  constexpr std::int64_t kMostCopiedBytes = 2048;
  if (!is_array(result) || Py_REFCNT(result.ptr()) > 1) return {};
  const ArrayObject& object = object_of(result);
  const Array& array = object.array;
  const std::int64_t bytes = array.size() * size_of(array.dtype);
  if (object.root || object.weak_references != nullptr || array.buffer.use_count() > 1 ||
      array.buffer->may_change_unseen() || !array.writeable || bytes == 0 || bytes > kMostCopiedBytes ||
      !is_c_contiguous(array.layout))
    return {};
  nb::object copy = checked(PyArray_SimpleNew(static_cast<int>(array.rank()), array.shape().data(),
                                              descr_of(array.dtype)->type_num));
  const Lock lock;
  const std::byte* const start = array.buffer->host_if_ready(Intent::Read);
  if (start != nullptr)
    std::memcpy(PyArray_DATA(as_ndarray(copy)), start + array.layout.offset * size_of(array.dtype), bytes);
  return start != nullptr ? std::move(copy) : nb::object();
}

}  // namespace

PyObject* for_foreign_code(PyObject* result) noexcept {
  if (!may_need_converting(result) || !result_needs_converting(result)) return result;
  return guarded([&] {
    const nb::object given = nb::steal(result);
    if (nb::object copy = copy_if_small_and_new(given)) return copy;
    const Library* const library = foreign_caller.library;
    auto loan = std::make_unique<HostArguments>(library != nullptr ? *library : unknown_library());
    nb::object passed = nb::borrow(loan->convert(result, true));
    if (library != nullptr && foreign_caller.loans < kMostLoans && loan->has_changes()) {
      loans[foreign_caller.loans++] = loan.release();
    } else {
      loan->keep_changes();
    }
    return passed;
  });
}

void end_loans(std::size_t kept) noexcept {
  while (foreign_caller.loans > kept) delete loans[--foreign_caller.loans];
}

}  // namespace omnum::binding
