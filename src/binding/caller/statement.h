// Work that waits within one statement of the program, where it could not wait any longer.
//
// - Work on memory that others can reach **borrows** that memory, and so fuses with the rest of its expression. It is
//   finished by the first call whose result may be seen by other code.
// - A scalar on a card is not fetched while it only feeds arithmetic. An array with no axes **stands in** for it.
#pragma once

#include <vector>

#include "binding/object/array_object.h"

namespace omnum::binding::caller {

// True while the results of earlier calls borrow memory. The GIL guards it.
inline constinit bool is_statement_open = false;

// One call of an operator or a function.
class StatementPart {
 public:
  StatementPart(std::span<PyObject* const> operands, bool only_reads)
      : operands_(operands), only_reads_(only_reads) {
    // Hazard: a write does not overtake work that has borrowed its memory.
    if (is_statement_open && !only_reads) finish_earlier_work();
  }
  StatementPart(const StatementPart&) = delete;
  StatementPart& operator=(const StatementPart&) = delete;
  ~StatementPart() {
    if (is_statement_open && !is_finished_) abandon();
  }

  // For the call's Context. Null if it may borrow nothing.
  std::vector<BufferPtr>* borrowed() { return only_reads_ ? &borrowed_ : nullptr; }
  // The array on an ndarray's memory lives for as long as that is borrowed.
  void keep(nb::handle imported) { imports_.push_back(nb::borrow(imported)); }

  // As `wrap_result`, but a stand-in will do.
  nb::object wrap(const array::Context& context, Array result) const {
    return result.rank() > 0 ? binding::wrap(std::move(result)) : wrap_scalar(context, std::move(result));
  }

  // Every result of the call passes through this.
  nb::object finish(nb::object result) {
    if (is_statement_open || !borrowed_.empty()) settle_loans(result);
    is_finished_ = true;
    return result;
  }

 private:
  nb::object wrap_scalar(const array::Context& context, Array result) const;
  void settle_loans(nb::handle result);
  static void finish_earlier_work();
  static void abandon() noexcept;

  std::span<PyObject* const> operands_;
  bool only_reads_, is_finished_ = false;
  std::vector<BufferPtr> borrowed_;
  std::vector<nb::object> imports_;
};

// A stand-in for `array[index]`, which is that element. Null if the real scalar is wanted, or is at hand.
nb::object element_stand_in(const array::Context& context, std::span<PyObject* const> operands,
                            std::int64_t offset);

void bind_statements(nb::module_& module);

}  // namespace omnum::binding::caller
