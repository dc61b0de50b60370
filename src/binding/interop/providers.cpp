#include "binding/interop/providers.h"

#include <unordered_map>

#include "binding/interop/container_search.h"
#include "binding/interop/foreign_caller.h"
#include "binding/interop/slots.h"
#include "binding/interop/trampolines.h"

namespace omnum::binding {
namespace {

constexpr std::array kGivingSlots{
    offsetof(PyHeapTypeObject, ht_type.tp_getattro),     offsetof(PyHeapTypeObject, ht_type.tp_call),
    offsetof(PyHeapTypeObject, ht_type.tp_iter),         offsetof(PyHeapTypeObject, ht_type.tp_iternext),
    offsetof(PyHeapTypeObject, as_mapping.mp_subscript), offsetof(PyHeapTypeObject, as_sequence.sq_item)};
constexpr std::size_t kMostVerdicts = 1 << 16;

// These references are never dropped.
nb::handle policy, partial_type;
Py_ssize_t partials_function = 0;  // its offset
// A class that is no iterator has a function that says so, which Python knows by its address.
void* not_an_iterator = nullptr;
vectorcallfunc plain_vectorcall = nullptr;

void set_vectorcall(PyObject* function, vectorcallfunc vectorcall) {
#if PY_VERSION_HEX >= 0x030C0000
  PyFunction_SetVectorcall(reinterpret_cast<PyFunctionObject*>(function), vectorcall);
#else
  reinterpret_cast<PyFunctionObject*>(function)->vectorcall = vectorcall;
#endif
}

vectorcallfunc vectorcall_of(PyObject* function) {
  return reinterpret_cast<PyFunctionObject*>(function)->vectorcall;
}

// Python calls a watched function on the C stack, which allows little recursion. So one that recurses is plain meanwhile.
PyObject* call_python_function(PyObject* function, PyObject* const* values, std::size_t flagged_count,
                               PyObject* names) {
  constexpr int kDeepest = 4;
  thread_local int depth = 0;
  const bool recurses = ++depth > kDeepest && !is_called_by_foreign_code();
  if (recurses) set_vectorcall(function, plain_vectorcall);
  PyObject* const result = plain_vectorcall(function, values, flagged_count, names);
  if (recurses) set_vectorcall(function, call_python_function);
  --depth;
  return for_caller(result);
}

PyObject* callable_behind(PyObject* object) {
  while (true) {
    if (PyMethod_Check(object)) {
      object = PyMethod_GET_FUNCTION(object);
    } else if (nb::handle(object).type().is(partial_type)) {
      object = *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object) + partials_function);
    } else {
      return object;
    }
  }
}

void settle_type(const PyTypeObject* type) {
  settled_types[type->tp_version_tag % settled_types.size()] = type->tp_version_tag;
}

// By the types' version tags.
std::unordered_map<unsigned, bool>& verdicts() {
  static auto* const all = new std::unordered_map<unsigned, bool>;
  return *all;
}

bool is_watched(nb::handle type) {
  const auto* const fields = reinterpret_cast<PyTypeObject*>(type.ptr());
  if (const auto found = verdicts().find(fields->tp_version_tag); found != verdicts().end())
    return found->second;
  // Looking an attribute up gives a type its tag.
  nb::hasattr(type, "__call__");
  const bool verdict = nb::cast<bool>(policy(type));
  if (verdicts().size() == kMostVerdicts) verdicts().clear();
  if (fields->tp_version_tag != 0) verdicts()[fields->tp_version_tag] = verdict;
  return verdict;
}

// Of the functions and types that have temporary watches.
struct Watched {
  int watches = 0;
  bool is_permanent = false;
};
std::unordered_map<PyObject*, Watched>& all_watched() {
  static auto* const all = new std::unordered_map<PyObject*, Watched>;
  return *all;
}

// The type's tag stays, and with it all that the interpreter has specialised for the type.
void set_slots(PyTypeObject* type, bool converts) {
  for (const std::size_t offset : kGivingSlots) {
    void* const function = read_slot(type, offset);
    if (function == nullptr || function == not_an_iterator) continue;
    void* const wanted =
        converts ? converting_trampoline_to(function) : behind_converting_trampoline(function);
    if (wanted != function) *find_slot(type, offset, true) = wanted;
  }
}

}  // namespace

void set_provider_policy(nb::callable is_watched) {
  plain_vectorcall = vectorcall_of(is_watched.ptr());
  policy = is_watched.release();
  partial_type = nb::getattr(nb::module_::import_("functools"), "partial").release();
  const nb::object member = partial_type.attr("func");
  partials_function = reinterpret_cast<PyMemberDescrObject*>(member.ptr())->d_member->offset;
  const nb::object plain_class =
      nb::handle(reinterpret_cast<PyObject*>(&PyType_Type))("", nb::tuple(), nb::dict());
  not_an_iterator = read_slot(reinterpret_cast<PyTypeObject*>(plain_class.ptr()),
                              offsetof(PyHeapTypeObject, ht_type.tp_iternext));
}

bool needs_watching(PyObject* object) {
  if (!policy) return false;
  object = callable_behind(object);
  if (is_container(object) || PyMemoryView_Check(object)) return false;
  if (PyFunction_Check(object))
    return vectorcall_of(object) == plain_vectorcall || all_watched().contains(object);
  const PyTypeObject* const type = Py_TYPE(object);
  if (is_settled(type)) return false;
  const auto found = verdicts().find(type->tp_version_tag);
  if (found == verdicts().end() || found->second) return true;
  settle_type(type);
  return false;
}

Watch::Watch(nb::handle object) {
  const nb::object provider = nb::borrow(callable_behind(object.ptr()));
  const bool is_function = PyFunction_Check(provider.ptr());
  if (!is_function && !is_watched(provider.type())) return;
  const nb::handle target = is_function ? nb::handle(provider) : provider.type();
  // One that converts already, with no watch, does so for good. It has merely been changed since.
  void* const getter = reinterpret_cast<void*>(Py_TYPE(provider.ptr())->tp_getattro);
  const Watched first{.is_permanent = !is_function && behind_converting_trampoline(getter) != getter};
  ++all_watched().try_emplace(target.ptr(), first).first->second.watches;
  target_ = nb::borrow(target);
  is_function ? set_vectorcall(target.ptr(), call_python_function) : set_slots(Py_TYPE(provider.ptr()), true);
}

void Watch::make_permanent() {
  if (target_) all_watched().at(target_.ptr()).is_permanent = true;
}

Watch::~Watch() {
  if (!target_) return;
  const auto found = all_watched().find(target_.ptr());
  if (--found->second.watches > 0) return;
  const bool is_permanent = found->second.is_permanent;
  all_watched().erase(found);
  auto* const type = reinterpret_cast<PyTypeObject*>(target_.ptr());
  if (PyFunction_Check(target_.ptr())) {
    if (!is_permanent) set_vectorcall(target_.ptr(), plain_vectorcall);
  } else if (!is_permanent) {
    set_slots(type, false);
  } else if (type->tp_version_tag != 0) {
    verdicts()[type->tp_version_tag] = false;
  }
}

}  // namespace omnum::binding
