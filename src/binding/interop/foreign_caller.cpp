#include "binding/interop/foreign_caller.h"

#include <array>
#include <memory>

#include "binding/interop/container_search.h"
#include "binding/interop/host_arguments.h"
#include "binding/object/boundary.h"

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

}  // namespace

PyObject* for_foreign_code(PyObject* result) noexcept {
  if (!may_need_converting(result) || !result_needs_converting(result)) return result;
  return guarded([&] {
    const nb::object given = nb::steal(result);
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
