#include "binding/loops/hooks.h"

#include "binding/functions/context.h"
#include "binding/loops/runtime/grid.h"
#include "binding/loops/site.h"
#include "binding/object/boundary.h"
#include "binding/object/own_objects.h"
#include "runtime/settings.h"

namespace omnum::binding::loops {
namespace {

// `for x in site(items)`, and `while site and test`.
struct SiteObject {
  PyObject header;
  vectorcallfunc vectorcall;
  Site* site;
};

// It stands between a `for` and its iterator.
struct Iteration {
  PyObject header;
  PyObject *site, *iterator;
};

PyTypeObject *site_type = nullptr, *iteration_type = nullptr;

Site& site_in(PyObject* object) { return *reinterpret_cast<SiteObject*>(object)->site; }
Iteration& iteration_in(PyObject* object) { return *reinterpret_cast<Iteration*>(object); }

// 1 if the loop has ended, and -1 for an error.
int at_head(PyObject* site, PyObject* iterator) {
  if (!site_in(site).is_due()) return 0;
  bool has_ended = false;
  const int status = guarded_status([&] { has_ended = site_in(site).at_head(iterator); });
  return status < 0 ? -1 : static_cast<int>(has_ended);
}

PyObject* iterate(PyObject* site, PyObject* iterable) {
  if (site_in(site).is_given_up()) return Py_NewRef(iterable);
  if (!may_have_cursor(iterable)) return site_in(site).note_other_iterable(iterable), Py_NewRef(iterable);
  PyObject* const iterator = PyObject_GetIter(iterable);
  Iteration* const iteration = iterator != nullptr ? PyObject_GC_New(Iteration, iteration_type) : nullptr;
  if (iteration == nullptr) {
    Py_XDECREF(iterator);
    return nullptr;
  }
  iteration->site = Py_NewRef(site);
  iteration->iterator = iterator;
  PyObject_GC_Track(iteration);
  return &iteration->header;
}

// It gets the iterable, or else a function that may make a grid, and its arguments.
PyObject* start_iteration(PyObject* site, PyObject* const* values, std::size_t count, PyObject* names) {
  const Call call{values + 1, static_cast<std::size_t>(PyVectorcall_NARGS(count)) - 1, names};
  if (call.size() == 0) return iterate(site, values[0]);
  const nb::object iterable = nb::steal(guarded([&] {
    const nb::object grid = site_in(site).is_given_up() ? nb::object() : grid_for(values[0], call);
    return grid ? grid : call_python(values[0], call);
  }));
  return iterable ? iterate(site, iterable.ptr()) : nullptr;
}

PyObject* next_item(PyObject* self) {
  const Iteration& iteration = iteration_in(self);
  return at_head(iteration.site, iteration.iterator) != 0
             ? nullptr
             : Py_TYPE(iteration.iterator)->tp_iternext(iteration.iterator);
}

int goes_on(PyObject* site) {
  const int has_ended = at_head(site, nullptr);
  return has_ended < 0 ? -1 : 1 - has_ended;
}

int traverse_iteration(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(iteration_in(self).iterator);
  Py_VISIT(Py_TYPE(self));
  return 0;
}

void free_iteration(PyObject* self) {
  PyObject_GC_UnTrack(self);
  Py_DECREF(iteration_in(self).iterator);
  Py_DECREF(iteration_in(self).site);
  free_instance(self);
}

void free_site(PyObject* self) {
  delete &site_in(self);
  free_instance(self);
}

void create_types() {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(SiteObject, vectorcall), READONLY, nullptr}, {}};
  std::array of_site{slot(Py_tp_call, PyVectorcall_Call), slot(Py_nb_bool, goes_on),
                     slot(Py_tp_members, members), slot(Py_tp_dealloc, free_site), PyType_Slot{}};
  site_type = make_type("omnum._native.LoopSite", sizeof(SiteObject),
                        Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE, of_site.data());
  std::array of_iteration{slot(Py_tp_iter, PyObject_SelfIter), slot(Py_tp_iternext, next_item),
                          slot(Py_tp_traverse, traverse_iteration), slot(Py_tp_dealloc, free_iteration),
                          PyType_Slot{}};
  iteration_type = make_type("omnum._native.Iteration", sizeof(Iteration),
                             Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE, of_iteration.data());
}

nb::object make_site(nb::object source) {
  auto site = std::make_unique<Site>(std::move(source));
  nb::object result = checked(site_type->tp_alloc(site_type, 0));
  auto& object = *reinterpret_cast<SiteObject*>(result.ptr());
  object.vectorcall = start_iteration;
  object.site = site.release();
  return result;
}

// The last constant of code that has hooks is of this class, and knows the code as it was written.
PyObject* unit_type = nullptr;

// Numba, cloudpickle and the like get the user's own code. A trace function compares it with a frame's.
PyObject* get_code(PyObject* function, void* /*closure*/) {
  PyObject* const code = PyFunction_GET_CODE(function);
  if (PySys_Audit("object.__getattr__", "Os", function, "__code__") < 0) return nullptr;
  const std::span<PyObject*> constants = items_of(reinterpret_cast<PyCodeObject*>(code)->co_consts);
  if (constants.empty() || !nb::handle(constants.back()).type().is(unit_type) ||
      PyThreadState_Get()->tracing != 0)
    return Py_NewRef(code);
  return PyObject_CallMethod(constants.back(), "original", "O", code);
}

void hide_hooks(nb::handle unit_class) {
  if (std::exchange(unit_type, unit_class.inc_ref().ptr()) != nullptr) return;
  static PyGetSetDef replacement;
  auto* const descriptor =
      reinterpret_cast<PyGetSetDescrObject*>(_PyType_Lookup(&PyFunction_Type, nb::str("__code__").ptr()));
  replacement = *descriptor->d_getset;
  replacement.get = get_code;
  descriptor->d_getset = &replacement;
}

}  // namespace

void bind_loops(nb::module_& module) {
  create_types();
  module.def("loop_site", make_site);
  module.def("loop_reports", Site::reports);
  module.def("hide_loop_hooks", hide_hooks);
  module.def("describe_generators", describe_generators);
  module.def("borrow_samplers", [](const nb::bytes& library) { borrow_samplers(library.c_str()); });
  module.def("running_code",
             [](nb::handle function) { return checked(Py_XNewRef(PyFunction_GetCode(function.ptr()))); });
  module.def("watch_indexing", [](nb::callable on_hot) {
    constexpr Word kFirstLook = 10'000;
    indexing_watch = {on_hot.release().ptr(), settings().loops == Eagerness::Always ? 1 : kFirstLook};
  });
  module.def("pause_loops", [](bool is_paused) { Site::is_paused = is_paused; });
  module.def("warns_once", [] { return !current_context(true).strict; });
  module.def("are_loops_forced", [] { return settings().loops == Eagerness::Always; });
}

}  // namespace omnum::binding::loops
