#include "binding/object/boundary.h"

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>

#include "binding/object/array_object.h"
#include "graph/lock.h"
#include "ir/error.h"
#include "runtime/faults.h"

namespace omnum::binding {

struct Unwanted {
  PyObject* object;
  Unwanted* next;
};

namespace {

PyObject* compile_error = nullptr;
PyObject* describe_losses = nullptr;

void without_gil(const std::function<void()>& wait) {
  PyThreadState* const state = PyEval_SaveThread();
  const auto resume = [&] {
    PyEval_RestoreThread(state);
    return true;
  };
  try {
    wait();
  } catch (...) {
    or_park(resume);
    throw;
  }
  or_park(resume);
}

void warn(const std::string& text) {
  if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%s", text.c_str()) == 0) return;
  if (PyErr_ExceptionMatches(PyExc_RuntimeWarning) == 0) throw nb::python_error();
  // The filter that makes it an error came after the operation, and this call is not to blame.
  const nb::python_error late;
  nb::module_::import_("warnings").attr("showwarning")(late.value(), late.type(), "<deferred by omnum>", 0);
}

void raise_with_losses(const std::exception& error) {
  const nb::object losses =
      nb::steal(describe_losses != nullptr ? PyObject_CallNoArgs(describe_losses) : nullptr);
  PyErr_Clear();
  PyErr_Format(PyExc_RuntimeError, "%s%V", error.what(), losses.ptr(), "");
}

}  // namespace

void embed_scheduler(nb::module_& module) {
  compile_error =
      checked(PyErr_NewExceptionWithDoc("omnum.CompileError", "A kernel's source does not compile.",
                                        PyExc_RuntimeError, nullptr))
          .release()
          .ptr();
  module.attr("CompileError") = nb::handle(compile_error);
  module.def("set_loss_describer", [](nb::callable describe) { describe_losses = describe.release().ptr(); });
  module.def("is_lost", [](nb::handle array) {
    return execute::is_lost(*object_of(checked_array(array)).array.buffer);
  });
  embedder() = {without_gil, [] { check_status(PyErr_CheckSignals()); }};
}

void release_later(PyObject* reference) {
  auto* const node = new (std::nothrow) Unwanted{reference, unwanted.load()};
  while (node != nullptr && !unwanted.compare_exchange_weak(node->next, node)) {
  }
}

void release_unwanted() {
  while (unwanted.load(std::memory_order_relaxed) != nullptr) {
    for (std::unique_ptr<Unwanted> node(unwanted.exchange(nullptr)); node; node.reset(node->next))
      Py_DECREF(node->object);
  }
}

void issue_reports() {
  for (const std::string& notice : take_notices()) warn(notice);
  for (const FpWarningMask& fp_warning_mask : take_reported_faults()) {
    if ((fp_warning_mask.faults & kDivideByZero) != 0)
      warn(std::string("divide by zero encountered in ") + fp_warning_mask.name);
    if ((fp_warning_mask.faults & kOverflow) != 0)
      warn(std::string("overflow encountered in ") + fp_warning_mask.name);
    if ((fp_warning_mask.faults & kInvalid) != 0)
      warn(std::string("invalid value encountered in ") + fp_warning_mask.name);
  }
}

void translate_exception() noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const TooLarge&) {
    PyErr_SetString(PyExc_MemoryError, "the result is larger than this machine's memory");
  } catch (const std::bad_alloc&) {
    PyErr_SetString(PyExc_MemoryError, "omnum could not allocate memory; work that was pending still is");
  } catch (const InvalidType& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const CompileError& error) {
    // A compiler may quote any bytes.
    PyErr_Format(compile_error, "%s", error.what());
  } catch (const InvalidArgument& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const InvalidElement& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const DeviceLost& error) {
    raise_with_losses(error);
  } catch (const Unavailable& error) {
    raise_with_losses(error);
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

void sleep_forever() {
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

}  // namespace omnum::binding
