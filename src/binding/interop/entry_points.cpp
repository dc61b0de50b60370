#include "binding/interop/entry_points.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <unordered_set>

#include "binding/interop/foreign_caller.h"
#include "binding/interop/slots.h"
#include "binding/object/boundary.h"
#include "runtime/system.h"

namespace omnum::binding {
namespace {

struct Slot {
  std::size_t offset;
  Signature signature;
};

#define OMNUM_SLOT(member, signature) \
  Slot { offsetof(PyHeapTypeObject, member), Signature::signature }
#define OMNUM_OPERATOR(name) \
  OMNUM_SLOT(as_number.nb_##name, Operator), OMNUM_SLOT(as_number.nb_inplace_##name, Operator)
constexpr Slot kSubscript = OMNUM_SLOT(as_mapping.mp_subscript, Unary);
constexpr Slot kAssignment = OMNUM_SLOT(as_mapping.mp_ass_subscript, BinaryStatus);
constexpr std::array kSlots{OMNUM_SLOT(ht_type.tp_call, Keywords),
                            OMNUM_SLOT(ht_type.tp_new, Keywords),
                            OMNUM_SLOT(ht_type.tp_init, BinaryStatus),
                            OMNUM_SLOT(ht_type.tp_iternext, Nullary),
                            OMNUM_SLOT(ht_type.tp_richcompare, Unary),
                            OMNUM_SLOT(as_sequence.sq_contains, UnaryStatus),
                            kSubscript,
                            kAssignment,
                            OMNUM_OPERATOR(add),
                            OMNUM_OPERATOR(subtract),
                            OMNUM_OPERATOR(multiply),
                            OMNUM_OPERATOR(true_divide),
                            OMNUM_OPERATOR(floor_divide),
                            OMNUM_OPERATOR(remainder),
                            OMNUM_OPERATOR(power),
                            OMNUM_OPERATOR(matrix_multiply),
                            OMNUM_OPERATOR(and),
                            OMNUM_OPERATOR(or),
                            OMNUM_OPERATOR(xor),
                            OMNUM_OPERATOR(lshift),
                            OMNUM_OPERATOR(rshift)};
#undef OMNUM_OPERATOR
#undef OMNUM_SLOT

template <class Function> void* address_of(Function* function) { return reinterpret_cast<void*>(function); }
template <class Function> Function* function_at(void* address, Function* /*like*/) {
  return reinterpret_cast<Function*>(address);
}

// A copy, since asking for a library runs Python code.
nb::object values_in(PyObject* dict) { return dict != nullptr ? checked(PyDict_Values(dict)) : nb::list(); }

nb::object subclasses_of(PyTypeObject* type) {
  // f2py never readies its type.
  if ((type->tp_flags & Py_TPFLAGS_READY) == 0) return nb::list();
  static const nb::handle method =
      nb::getattr(reinterpret_cast<PyObject*>(&PyType_Type), "__subclasses__").release();
  return method(nb::handle(reinterpret_cast<PyObject*>(type)));
}

// Subclasses have copies of the slot, and a later one takes its own from the slot wrapper.
void replace_slot(PyTypeObject* type, std::size_t offset, void* function, void* trampoline) {
  if (read_slot(type, offset) == function) *find_slot(type, offset, true) = trampoline;
  for (const nb::object members = values_in(type->tp_dict); PyObject* member : items_of(members)) {
    auto* const wrapper = reinterpret_cast<PyWrapperDescrObject*>(member);
    if (Py_IS_TYPE(member, &PyWrapperDescr_Type) && wrapper->d_wrapped == function &&
        std::cmp_equal(wrapper->d_base->offset, offset))
      wrapper->d_wrapped = trampoline;
  }
  for (const nb::object subclasses = subclasses_of(type); PyObject* subclass : items_of(subclasses))
    replace_slot(reinterpret_cast<PyTypeObject*>(subclass), offset, function, trampoline);
}

void intercept_slot(PyTypeObject* type, const Slot& slot, const Library& library) {
  void* const function = read_slot(type, slot.offset);
  replace_slot(type, slot.offset, function, trampoline_to(function, slot.signature, library));
}

template <class Function> Function* through_trampoline(Function* function, Signature signature,
                                                       const Library* library) {
  if (library == nullptr) library = foreign_library(address_of(function));
  return library != nullptr ? function_at(trampoline_to(address_of(function), signature, *library), function)
                            : function;
}

Signature signature_of(int flags) {
  const bool has_keywords = (flags & METH_KEYWORDS) != 0;
  if ((flags & METH_METHOD) != 0) return Signature::WithClass;
  if ((flags & METH_FASTCALL) != 0) return has_keywords ? Signature::Vectorcall : Signature::Fast;
  if (has_keywords) return Signature::Keywords;
  return (flags & METH_NOARGS) != 0 ? Signature::Nullary : Signature::Unary;
}

// The vectorcall of a builtin that has none, since it takes a tuple. It has no destructor to run: see `or_park`.
PyObject* call_with_tuple(PyObject* builtin, PyObject* const* values, std::size_t flagged_count,
                          PyObject* names) {
  const Call call{values, static_cast<std::size_t>(PyVectorcall_NARGS(flagged_count)), names};
  PyObject* const tuple = PyTuple_New(static_cast<Py_ssize_t>(call.positional));
  if (tuple == nullptr) return nullptr;
  for (std::size_t i = 0; i < call.positional; ++i) items_of(tuple)[i] = Py_NewRef(values[i]);
  PyObject* const keywords = call.keywords().empty() ? nullptr : PyDict_New();
  bool is_ready = call.keywords().empty() || keywords != nullptr;
  for (std::size_t i = 0; is_ready && i < call.keywords().size(); ++i)
    is_ready = PyDict_SetItem(keywords, call.keywords()[i], values[call.positional + i]) == 0;
  PyObject* result = nullptr;
  if (is_ready && Py_EnterRecursiveCall(" while calling a Python object") == 0) {
    result = PyCFunction_Type.tp_call(builtin, tuple, keywords);
    Py_LeaveRecursiveCall();
  }
  Py_DECREF(tuple);
  Py_XDECREF(keywords);
  return result;
}

// The hash of a builtin follows its C function, so that stays, and its vectorcall changes instead.
void intercept_builtin(PyCFunctionObject& builtin, const Library* library) {
  if (library == nullptr) library = foreign_library(address_of(builtin.m_ml->ml_meth));
  if (library == nullptr || is_trampoline(address_of(builtin.vectorcall))) return;
  const vectorcallfunc original = builtin.vectorcall != nullptr ? builtin.vectorcall : call_with_tuple;
  redirect_builtin(&builtin.ob_base, through_trampoline(original, Signature::Vectorcall, library));
}

// A definition may lie in read-only memory, so a descriptor gets a copy. That lasts as long as the process.
struct MethodCopy {
  PyMethodDef definition;
  PyMethodDef* original;
};

descrgetfunc plain_bind = nullptr;

// Cython tests a subclass for an override by the C function of a bound method. Any other than its own sends each call
// through Python. So foreign code, which has no array of ours, binds the original.
PyObject* bind_method(PyObject* descriptor, PyObject* instance, PyObject* type) {
  PyObject* const bound = plain_bind(descriptor, instance, type);
  if (bound == nullptr || !PyCFunction_CheckExact(bound)) return bound;
  PyMethodDef*& definition = reinterpret_cast<PyCFunctionObject*>(bound)->m_ml;
  if (is_trampoline(address_of(definition->ml_meth)) && is_called_by_foreign_code())
    definition = reinterpret_cast<MethodCopy*>(definition)->original;
  return bound;
}

void intercept_method(PyMethodDescrObject& method, const Library* library) {
  PyMethodDef copy = *method.d_method;
  copy.ml_meth = through_trampoline(copy.ml_meth, signature_of(copy.ml_flags), library);
  if (copy.ml_meth == method.d_method->ml_meth) return;
  method.d_method = &(new MethodCopy{copy, method.d_method})->definition;
  if (plain_bind == nullptr &&
      PyDict_GetItemString(PyDescr_TYPE(&method)->tp_dict, "__pyx_vtable__") != nullptr)
    plain_bind = std::exchange(PyMethodDescr_Type.tp_descr_get, bind_method);
}

void intercept_attribute(PyGetSetDescrObject& attribute) {
  PyGetSetDef copy = *attribute.d_getset;
  copy.get = through_trampoline(copy.get, Signature::Nullary, nullptr);
  copy.set = through_trampoline(copy.set, Signature::UnaryStatus, nullptr);
  if (copy.get != attribute.d_getset->get || copy.set != attribute.d_getset->set)
    attribute.d_getset = new PyGetSetDef(copy);
}

// For the functions of Cython and nanobind, and for a type that is called without `tp_new`.
void intercept_vectorcall(PyObject* callable) {
  const PyTypeObject* const type = Py_TYPE(callable);
  if (type->tp_vectorcall_offset <= 0 || type->tp_call == nullptr) return;
  auto& vectorcall = *reinterpret_cast<vectorcallfunc*>(pointer_at(callable, type->tp_vectorcall_offset));
  if (const vectorcallfunc led = through_trampoline(vectorcall, Signature::Vectorcall, nullptr);
      led != vectorcall)
    vectorcall = led;
}

// One search through all that can be reached from some objects.
class Walk {
 public:
  void visit(PyObject* object, const Library* library = nullptr) {
    PyTypeObject* const type = Py_TYPE(object);
    if (type == &PyFunction_Type || type == &PyWrapperDescr_Type) return;
    if (type == &PyMethodDescr_Type || type == &PyClassMethodDescr_Type) {
      intercept_method(*reinterpret_cast<PyMethodDescrObject*>(object), library);
    } else if (type == &PyGetSetDescr_Type) {
      intercept_attribute(*reinterpret_cast<PyGetSetDescrObject*>(object));
    } else if (type == &PyInstanceMethod_Type || type == &PyMethod_Type || type == &PyStaticMethod_Type ||
               type == &PyClassMethod_Type) {
      visit(nb::getattr(object, "__func__", nb::none()).ptr(), library);
    } else if (type == &PyProperty_Type) {
      for (const char* part : {"fget", "fset"}) visit(nb::getattr(object, part).ptr());
    } else if (PyType_Check(object)) {
      visit_type(reinterpret_cast<PyTypeObject*>(object));
    } else if (PyCFunction_Check(object)) {
      intercept_builtin(*reinterpret_cast<PyCFunctionObject*>(object), library);
    } else if (type->tp_call != nullptr) {
      intercept_vectorcall(object);
      visit_type(type);
    }
  }

  void visit_module(PyObject* module) {
    if (!seen_.insert(module).second) return;
    for (const nb::object values = values_in(PyModule_GetDict(module)); PyObject* value : items_of(values)) {
      if (!PyModule_Check(value)) {
        visit(value);
      } else if (is_made_by_extension(value)) {
        visit_module(value);
      }
    }
  }

  void visit_with_subclasses(PyTypeObject* type) {
    visit_type(type);
    for (const nb::object subclasses = subclasses_of(type); PyObject* subclass : items_of(subclasses)) {
      if (reinterpret_cast<PyTypeObject*>(subclass)->tp_base == type)
        visit_with_subclasses(reinterpret_cast<PyTypeObject*>(subclass));
    }
  }

 private:
  // A module that was imported has a spec.
  static bool is_made_by_extension(PyObject* module) {
    PyObject* const spec = PyDict_GetItemString(PyModule_GetDict(module), "__spec__");
    return spec == nullptr || spec == Py_None;
  }

  void visit_type(PyTypeObject* type) {
    // pybind11 knows its own classes by the address in their `tp_new`. Their metaclass's call only passes on to the others.
    if (type == nullptr || !seen_.insert(type).second ||
        PyType_FastSubclass(type, Py_TPFLAGS_TYPE_SUBCLASS) ||
        std::string_view(type->tp_name) == "pybind11_object")
      return;
    visit_type(type->tp_base);
    for (const Slot& slot : kSlots) {
      void* const function = read_slot(type, slot.offset);
      if (function == nullptr || function == read_slot(type->tp_base, slot.offset)) continue;
      if (const Library* const library = foreign_library(function)) intercept_slot(type, slot, *library);
    }
    if (Py_TYPE(type) != nullptr) intercept_vectorcall(reinterpret_cast<PyObject*>(type));
    for (const nb::object members = values_in(type->tp_dict); PyObject* member : items_of(members))
      visit(member);
  }

  std::unordered_set<const void*> seen_;
};

}  // namespace

void intercept_module(nb::handle module) {
  if (PyModule_Check(module.ptr())) Walk().visit_module(module.ptr());
}

void intercept_new_types() {
  // A weak reference to the newest at the last call, since nanobind reports a type that is still held at exit.
  static nb::object& newest = *new nb::object;
  const nb::object known = newest ? newest() : nb::none();
  const nb::object types = subclasses_of(&PyBaseObject_Type);
  newest = checked(PyWeakref_NewRef(items_of(types).back(), nullptr));
  Walk walk;
  for (std::size_t i = items_of(types).size(); i > 0 && items_of(types)[i - 1] != known.ptr(); --i)
    walk.visit_with_subclasses(reinterpret_cast<PyTypeObject*>(items_of(types)[i - 1]));
}

void intercept(nb::handle callable, const Library* library) { Walk().visit(callable.ptr(), library); }

void intercept_new_function(PyObject* function) noexcept {
  const nb::error_scope pending;
  guarded_status([&] {
    PyCFunction_Check(function) ? intercept_builtin(*reinterpret_cast<PyCFunctionObject*>(function), nullptr)
                                : intercept_vectorcall(function);
  });
}

void intercept_subscripts(PyTypeObject* type, const Library& library) {
  intercept_slot(type, {kSubscript.offset, Signature::Index}, library);
  intercept_slot(type, {kAssignment.offset, Signature::IndexStatus}, library);
}

void redirect_builtin(nb::handle builtin, vectorcallfunc vectorcall) {
  auto& function = *reinterpret_cast<PyCFunctionObject*>(builtin.ptr());
  // The interpreter goes past the vectorcall of a function whose flags are exactly one of these. So it gets one more,
  // which has no effect on a function that exists already.
  const int flags = function.m_ml->ml_flags;
  if (flags == METH_O || flags == METH_FASTCALL || flags == (METH_FASTCALL | METH_KEYWORDS)) {
    // The definition stays where it is if it can, since cffi keeps more behind it.
    if (system::is_read_only(function.m_ml)) function.m_ml = new PyMethodDef(*function.m_ml);
    function.m_ml->ml_flags |= METH_COEXIST;
  }
  function.vectorcall = vectorcall;
}

}  // namespace omnum::binding
