#include "binding/caller/bytecode.h"

#include <frameobject.h>

#include "binding/interop/foreign_caller.h"
#include "binding/object/boundary.h"
#include "binding/object/own_objects.h"

namespace omnum::binding::caller {
namespace {

// Another Python may lay its frames out in another way, or keep the top of their stacks in registers.
#if PY_VERSION_HEX < 0x03100000 && !defined(Py_GIL_DISABLED)
constexpr bool kIsKnownPython = true;
#else
constexpr bool kIsKnownPython = false;
#endif
// Each keeps its code object alive.
constexpr std::size_t kMostCodes = 1024;

// This reference is never dropped.
nb::handle is_users;

// In words from a frame's start. It is 0 until it has been found.
std::size_t first_variable = 0;

// From Python 3.14 on, the low bits of an entry say how it is counted.
PyObject* word_of_frame(std::size_t place) {
  const std::uintptr_t word = static_cast<const std::uintptr_t*>(innermost_frame())[place];
  return std::bit_cast<PyObject*>(word & ~std::uintptr_t{3});
}

// The layout of a frame is not public, so it is found by experiment: these are the caller's first two variables.
void find_variables(nb::handle first, nb::handle second) {
  constexpr std::size_t kLongestHeader = 48;
  for (std::size_t place = 1; place < kLongestHeader && first_variable == 0; ++place) {
    if (first.is(word_of_frame(place)) && second.is(word_of_frame(place + 1))) first_variable = place;
  }
}

// Null if no Python code is running.
std::shared_ptr<Code> running_code() {
  static auto& known = *new std::unordered_map<PyObject*, std::shared_ptr<Code>>;
  PyFrameObject* const frame = PyEval_GetFrame();
  if (frame == nullptr) return nullptr;
  const nb::object object = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
  if (const auto found = known.find(object.ptr()); found != known.end()) return found->second;
  // The table is left whole while their constants go, which may run any code.
  if (known.size() >= kMostCodes) std::exchange(known, {}).clear();
  return known[object.ptr()] = std::make_shared<Code>(Code{object});
}

// An error, such as a stack that is too deep, only keeps us from looking ahead. The program has asked for none of this.
template <class Body> void ignoring_errors(const Body& body) try {
  body();
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw;
}

void read(Code& code) {
  Code whole{.steps = {Step{}}};
  ignoring_errors([&] {
    const nb::object function = nb::module_::import_("omnum._bytecode").attr("read");
    PyObject* const argument = code.object.ptr();
    const nb::object result = call_python(function, {&argument, 1});
    const auto size = [](nb::handle number) { return nb::cast<std::size_t>(number); };
    whole.steps.clear();
    for (const nb::object steps = result[0]; PyObject* step : items_of(steps)) {
      const std::span parts = items_of(step);
      whole.steps.push_back({nb::cast<Step::Kind>(nb::handle(parts[0])), size(parts[1]), nb::borrow(parts[2]),
                             size(parts[3]), size(parts[4])});
    }
    for (const auto [offset, site] : nb::cast<nb::dict>(result[1]))
      whole.sites[nb::cast<int>(offset)] = {size(items_of(site)[0]), size(items_of(site)[1])};
  });
  // Another thread may have read it meanwhile, and be going through its steps.
  if (!code.steps.empty()) return;
  code.steps = std::move(whole.steps);
  code.sites = std::move(whole.sites);
}

}  // namespace

std::optional<Frame> Frame::running() {
  const std::shared_ptr<Code> code = kIsKnownPython ? running_code() : nullptr;
  // Hazard: no work waits across a trace function.
  if (is_watched()) return std::nullopt;
  if (!code) return std::nullopt;
  if (code->steps.empty()) read(*code);
  const auto site = code->sites.find(running_offset());
  if (site == code->sites.end() || first_variable == 0) return std::nullopt;
  return Frame(code, site->second);
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): only an instance shows that there is such a frame.
PyObject* Frame::entry(std::size_t place) const { return word_of_frame(first_variable + place); }

int running_offset() {
  PyFrameObject* const frame = PyEval_GetFrame();
  if (frame == nullptr) return -1;
#if PY_VERSION_HEX >= 0x030B0000
  return PyFrame_GetLasti(frame);
#else
  return 2 * frame->f_lasti;
#endif
}

void set_users_predicate(nb::handle predicate) { is_users = predicate; }

bool is_users_code() {
  const std::shared_ptr<Code> code = is_users ? running_code() : nullptr;
  if (code && !code->is_users) {
    code->is_users = false;
    PyObject* const globals = PyEval_GetGlobals();
    ignoring_errors([&] { code->is_users = call_python(is_users, {&globals, 1}).is(Py_True); });
  }
  return code && code->is_users == true;
}

bool is_watched() {
  const PyThreadState& thread = *PyThreadState_Get();
  if ((thread.c_tracefunc != nullptr && thread.c_tracefunc != line_tracer) || thread.c_profilefunc != nullptr)
    return true;
#if PY_VERSION_HEX >= 0x030C0000
  constexpr int kTools = 6;
  static const nb::handle tool =
      nb::getattr(nb::module_::import_("sys").attr("monitoring"), "get_tool").release();
  for (int i = 0; i < kTools; ++i) {
    if (!tool(i).is_none()) return true;
  }
#endif
  return false;
}

void bind_bytecode(nb::module_& module) {
  nb::enum_<Step::Kind>(module, "StepKind")
      .value("STOP", Step::Stop)
      .value("NULL", Step::Null)
      .value("CONSTANT", Step::Constant)
      .value("LOCAL", Step::Local)
      .value("CELL", Step::Cell)
      .value("ASSIGN", Step::Assign)
      .value("GLOBAL", Step::Global)
      .value("NAME", Step::Name)
      .value("ATTRIBUTE", Step::Attribute)
      .value("COPY", Step::Copy)
      .value("SWAP", Step::Swap)
      .value("SEQUENCE", Step::Sequence)
      .value("SLICE", Step::Slice)
      .value("SUBSCRIPT", Step::Subscript)
      .value("STORE", Step::Store)
      .value("ARITHMETIC", Step::Arithmetic)
      .value("ARITHMETIC_IN_PLACE", Step::ArithmeticInPlace)
      .value("OPERATOR", Step::Operator)
      .value("OPERATOR_IN_PLACE", Step::OperatorInPlace)
      .value("CALL", Step::Call);
  module.def("find_variables", find_variables);
}

}  // namespace omnum::binding::caller
