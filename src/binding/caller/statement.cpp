#include "binding/caller/statement.h"

#include <frameobject.h>

#include <algorithm>

#include "array/elementwise.h"
#include "binding/caller/bytecode.h"
#include "binding/caller/lookahead.h"
#include "binding/interop/foreign_caller.h"
#include "binding/object/boundary.h"

namespace omnum::binding::caller {
namespace {

struct Loans {
  std::vector<BufferPtr> buffers;
  std::vector<nb::object> imports;

  void take(std::vector<BufferPtr>& more, std::vector<nb::object>& their_imports) {
    std::ranges::move(more, std::back_inserter(buffers));
    std::ranges::move(their_imports, std::back_inserter(imports));
    more.clear();
    their_imports.clear();
  }

  void hand_back() const {
    if (!buffers.empty()) execute::hand_back(buffers);
  }
};

// One at a time is open, in all threads. Meanwhile the work of others is finished within its calls.
struct Statement {
  const void* frame = nullptr;
  // The pending results on that frame's stack, the last on top. The references are weak, so that an exception shows.
  std::vector<nb::object> temporaries;
  Loans loans;
};
Statement& statement() {
  static auto* const only = new Statement;
  return *only;
}

// That of the innermost `call_borrowing`, or null.
constinit thread_local Loans* enclosing_loans = nullptr;

// The statement is left empty before its references go, since that may run any code.
Loans close_statement() {
  is_statement_open = false;
  return std::exchange(statement(), {}).loans;
}

nb::object referent(nb::handle reference) { return checked(PyObject_CallNoArgs(reference.ptr())); }

// False if none is open, or it is another frame's. One that an exception has ended is closed.
bool is_within_statement() {
  if (is_statement_open && referent(statement().temporaries.front()).is_none()) close_statement();
  return is_statement_open && statement().frame == innermost_frame();
}

bool is_new_array(nb::handle result) {
  return is_array(result) && Py_REFCNT(result.ptr()) == 1 && !object_of(result).root &&
         object_of(result).array.buffer.use_count() == 1;
}

// The interpreter is about to drop an operand that was a temporary. To empty it now spares it from being stored.
void drop_temporaries(std::span<PyObject* const> operands, nb::handle result) {
  const bool keeps_no_operand = !is_array(result) ? PyArray_IsAnyScalar(result.ptr()) : is_new_array(result);
  std::vector<nb::object>& temporaries = statement().temporaries;
  for (; !temporaries.empty(); temporaries.pop_back()) {
    const nb::object temporary = referent(temporaries.back());
    if (temporary.is_none()) continue;
    if (std::ranges::count(operands, temporary.ptr()) == 0) return;
    Array& array = object_of(temporary).array;
    if (keeps_no_operand && array.buffer.use_count() == 1)
      array = View{Buffer::make_tiny(0), c_layout({0}), array.dtype};
  }
}

getter plain_locals = nullptr;

PyObject* locals_with_real_scalars(PyObject* frame, void* closure) {
  return guarded([&] {
    const nb::object variables = checked(plain_locals(frame, closure));
    const nb::object code =
        nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(reinterpret_cast<PyFrameObject*>(frame))));
    if ((reinterpret_cast<PyCodeObject*>(code.ptr())->co_flags & CO_OPTIMIZED) == 0) return variables;
    for (const nb::object items = checked(PyMapping_Items(variables.ptr()));
         PyObject* item : items_of(items)) {
      const nb::handle value = items_of(item)[1];
      if (is_array(value) && object_of(value).is_stand_in)
        variables[nb::handle(items_of(item)[0])] = wrap_result(array_of(value));
    }
    return variables;
  });
}

// A debugger, or a library that evaluates an expression in its caller's frame, gets real scalars.
void hide_stand_ins() {
  if (plain_locals != nullptr) return;
  static PyGetSetDef replacement;
  auto* const descriptor =
      reinterpret_cast<PyGetSetDescrObject*>(_PyType_Lookup(&PyFrame_Type, nb::str("f_locals").ptr()));
  replacement = *descriptor->d_getset;
  plain_locals = std::exchange(replacement.get, locals_with_real_scalars);
  descriptor->d_getset = &replacement;
}

// Arithmetic on other scalars has rules of its own, such as a warning of an integer's overflow.
bool may_stay_on_card(const array::Context& context, const Array& array) {
  return (array.dtype == DType::F64 || array.dtype == DType::F32) && !is_on_host(*array.buffer) &&
         !array.buffer->is_shared() &&
         (dispatch::likely_gpu(context) != nullptr || array.buffer->home != nullptr);
}

nb::object stand_in(Array scalar) {
  hide_stand_ins();
  nb::object result = wrap(std::move(scalar));
  object_of(result).is_stand_in = true;
  return result;
}

// All work within the call may borrow until it returns, so it must run none of the program's code, and write to no memory
// that others can reach.
nb::object call_borrowing(nb::handle function, const nb::args& arguments) {
  Loans loans;
  Loans* const outer = std::exchange(enclosing_loans, &loans);
  PyObject* const result = or_park([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  enclosing_loans = outer;
  nb::object owned = checked(result);
  loans.hand_back();
  settle();
  return owned;
}

}  // namespace

nb::object StatementPart::wrap_scalar(const array::Context& context, Array result) const {
  // The result of work on borrowed memory can't wait in a variable.
  const bool may_wait = borrowed_.empty() && !is_statement_open && may_stay_on_card(context, result);
  return may_wait && feeds_only_arithmetic(operands_) ? stand_in(std::move(result))
                                                      : wrap_result(std::move(result));
}

void StatementPart::settle_loans(nb::handle result) {
  if (enclosing_loans != nullptr) return enclosing_loans->take(borrowed_, imports_);
  Loans own;
  own.take(borrowed_, imports_);
  const bool is_pending = is_new_array(result) && !is_on_host(*object_of(result).array.buffer);
  // The search may let other threads run, so it comes before the statement is looked at.
  const bool may_wait =
      is_pending && (!is_statement_open || is_within_statement()) && feeds_more_work(operands_);
  if (!is_within_statement() && (is_statement_open || !may_wait)) return own.hand_back();
  Statement& open = statement();
  open.frame = innermost_frame();
  open.loans.take(own.buffers, own.imports);
  drop_temporaries(operands_, result);
  if (may_wait) open.temporaries.push_back(checked(PyWeakref_NewRef(result.ptr(), nullptr)));
  // While an earlier result waits, all is known to be safe as far as the call that takes it.
  is_statement_open = !open.temporaries.empty();
  // Hazard: borrowed memory is handed back before other code runs.
  if (!is_statement_open) close_statement().hand_back();
}

void StatementPart::finish_earlier_work() {
  if (is_within_statement()) close_statement().hand_back();
}

// The exception drops the statement's temporaries, but its traceback may hold one.
void StatementPart::abandon() noexcept {
  if (statement().frame == innermost_frame()) close_statement();
}

nb::object element_stand_in(const array::Context& context, std::span<PyObject* const> operands,
                            std::int64_t offset) {
  const Array& array = object_of(operands[0]).array;
  if (is_statement_open || !may_stay_on_card(context, array) || !feeds_only_arithmetic(operands)) return {};
  return stand_in(array::copy(context, array.viewed_as({offset, {}, {}}), array.dtype, array::Order::C));
}

void bind_statements(nb::module_& module) {
  bind_bytecode(module);
  module.def("call_borrowing", call_borrowing);
}

}  // namespace omnum::binding::caller
