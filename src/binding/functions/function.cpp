#include "binding/functions/function.h"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <memory>

#include "binding/functions/composed.h"
#include "binding/functions/ufuncs.h"
#include "binding/interop/foreign_caller.h"
#include "binding/object/own_objects.h"
#include "runtime/policy.h"

namespace omnum::binding {
namespace {

struct Function {
  FunctionFacts facts;
  vectorcallfunc vectorcall;
  PyObject* attributes;
  PyObject* weak_references;
  PyObject* original;
  PyObject* implementation;  // What the original calls if no argument overrides it. It may be the original.
  PyObject* name;
  PyObject* description;  // of the composed function, or null
  std::optional<Composed> composed;
  Native native;
  std::optional<Op> op;
  Role role;
  std::size_t inputs;  // The role holds for so many positional arguments.
};

// From NumPy's own functions to their wrappers.
nb::handle registry;

Function& function_of(nb::handle object) { return *reinterpret_cast<Function*>(object.ptr()); }

// A pure function writes after all if it is given `out` or the like.
Fallback fallback_for(const Call& call, nb::handle name, Role role, std::size_t inputs) {
  Fallback how{.name = name, .role = role, .leading = role == Role::Pure ? Fallback::kAll : inputs};
  bool writes = call.positional > inputs;
  if (writes && role == Role::Pure) how.out = call.values[inputs];
  for (std::size_t i = 0; i < call.keywords().size(); ++i) {
    const nb::handle keyword = call.keywords()[i];
    const nb::handle value = call.values[call.positional + i];
    if (equals(keyword, "out")) how.out = value;
    writes |= !value.is_none() && (equals(keyword, "out") || equals(keyword, "overwrite_input"));
    writes |= !value.is(Py_True) && equals(keyword, "copy");
  }
  if (writes && role == Role::Pure) how.role = Role::Writes;
  return how;
}

// NumPy insists that `__array__` return a real ndarray. A method that no `class` statement defined has not been made to:
// see _protocols.py.
nb::object array_behind(nb::handle object, const nb::python_error& error) {
  if (!error.matches(PyExc_ValueError) || is_array(object) || !nb::hasattr(object, "__array__")) return {};
  if (std::string_view(nb::str(error.value()).c_str()).find("__array__") == std::string_view::npos) return {};
  nb::object array = object.attr("__array__")();
  return is_array(array) ? array : nb::object();
}

// NumPy knows only "cpu".
bool names_a_device(const Call& call) {
  for (std::size_t i = 0; i < call.keywords().size(); ++i) {
    if (equals(call.keywords()[i], "device")) return PyUnicode_CheckExact(call.values[call.positional + i]);
  }
  return false;
}

// A tensor's array, or another library's array on a card, as ours. Else null.
nb::object array_on_card(nb::handle object) {
  static const nb::handle name = checked(PyUnicode_InternFromString("__cuda_array_interface__")).release();
  if (is_array(object) || is_list_or_tuple(object) || PyArray_Check(object.ptr()) ||
      PyArray_IsAnyScalar(object.ptr()))
    return {};
  static const nb::handle own = checked(PyUnicode_InternFromString("__omnum_array__")).release();
  if (nb::hasattr(object.type(), own)) return nb::borrow(checked_array(object.attr(own)));
  // The attribute is read only once, since that may have the library wait.
  if (!nb::hasattr(object.type(), name) && !nb::hasattr(object, name)) return {};
  nb::object array = nb::module_::import_("omnum._interchange").attr("from_cuda_array_interface")(object);
  return array.is_none() ? nb::object() : array;
}

// Such arguments alone make no work that is worth a call into Python: most are draws of a random number.
bool is_small_number(PyObject* value) {
  constexpr std::int64_t kSmall = 64;
  if (!PyLong_CheckExact(value)) return PyFloat_Check(value);
  const std::int64_t number = integer_of(value).value_or(kSmall);
  return number < kSmall && !policy::is_large(number);
}

// The top-level packages that know our type, and get it from NumPy's functions too. It is never dropped.
nb::handle keeping_packages;

bool caller_keeps_arrays() {
  PyObject* const globals = PySet_GET_SIZE(keeping_packages.ptr()) > 0 ? PyEval_GetGlobals() : nullptr;
  const nb::handle name = globals != nullptr ? PyDict_GetItemString(globals, "__name__") : nullptr;
  if (!name || !PyUnicode_Check(name.ptr())) return false;
  return PySet_Contains(keeping_packages.ptr(), nb::object(name.attr("partition")(".")[0]).ptr()) == 1;
}

// There is nothing to lend, and so nothing to count.
nb::object call_on_numbers(const Function& self, const Call& call) {
  nb::object result = call_python(self.original, call);
  if (PyFloat_Check(result.ptr()) || PyLong_Check(result.ptr()) || self.role >= Role::Shows) return result;
  return HostViews().take_back(std::move(result), {});
}

nb::object call_function(const Function& self, const Call& call);

nb::object call_with_first(const Function& self, const Call& call, nb::handle first) {
  std::vector<PyObject*> values(call.values, call.values + call.size());
  values[0] = first.ptr();
  return call_function(self, {values.data(), call.positional, call.names});
}

// Null if there is none, or it refuses.
nb::object call_native(const Function& self, const Call& call, Referral& referral,
                       caller::StatementPart& part) {
  if (!self.op && self.native == nullptr)
    return self.composed ? self.composed->call_compiled(call) : nb::object();
  // NumPy is quicker on numbers alone, but a number must round as an element of an array does.
  const auto is_number = [](PyObject* value) {
    return PyFloat_CheckExact(value) || PyLong_CheckExact(value) || Py_IS_TYPE(value, &PyDoubleArrType_Type);
  };
  if (self.op && std::all_of(call.values, call.values + call.size(), is_number)) {
    const bool gives_float = is_transcendental(*self.op) || self.op == Op::Sqrt;
    if (gives_float && info(*self.op).arity == 1 && call.positional == 1 && call.size() == 1) {
      if (nb::object result = call_on_number(*self.op, call.values[0])) return result;
    }
    if (!is_transcendental(*self.op)) return call_python(self.original, call);
  }
  Reader read(referral.refusal, self.role == Role::Pure ? &part : nullptr);
  nb::object result = attempt(
      referral.refusal, [&] { return self.op ? call_ufunc(read, *self.op, call) : self.native(read, call); });
  if (!result) referral.culprit = nb::borrow(read.culprit());
  return result;
}

nb::object call_numpy(const Function& self, const Call& call, const Referral& referral) {
  const bool converts = self.role == Role::Converts && call.positional > 0;
  if (self.role == Role::Converts && names_a_device(call)) {
    return call_python(nb::module_::import_("omnum._gpu")
                           .attr("taking_device")(nb::handle(const_cast<PyObject*>(&self.facts.header))),
                       call);
  }
  if (const nb::object array = converts ? array_on_card(call.values[0]) : nb::object())
    return call_with_first(self, call, array);
  Fallback how = fallback_for(call, self.name, self.role, self.inputs);
  how.refusal = referral.refusal;
  how.culprit = referral.culprit;
  how.error = referral.error;
  try {
    // Our arrays go to NumPy as plain ndarrays, so its search for overrides would find none.
    return fall_back(referral.is_plain ? self.implementation : self.original, call, how);
  } catch (const nb::python_error& error) {
    const nb::object array = converts ? array_behind(call.values[0], error) : nb::object();
    if (!array) throw;
    return call_with_first(self, call, array);
  }
}

// `numpy.ma.MaskedArray` once it has been imported, and what applies a ufunc to a large one: see _adapters/_masked.py.
nb::handle masked_array_type, apply_to_masked;

// Null if NumPy is to have it.
nb::object call_on_masked(const Function& self, const Call& call) {
  const auto is_large_and_masked = [](nb::handle value) {
    return value.type().is(masked_array_type) && policy::is_large(PyArray_SIZE(as_ndarray(value)));
  };
  if (!self.op || call.size() != info(*self.op).arity || call.names != nullptr ||
      std::none_of(call.values, call.values + call.size(), is_large_and_masked))
    return {};
  std::vector values{self.original};
  values.insert(values.end(), call.values, call.values + call.size());
  const nb::object result = call_python(apply_to_masked, {values.data(), values.size()});
  return result.is(Py_NotImplemented) ? nb::object() : result;
}

// A row's native code, then its composed function, and then NumPy.
nb::object call_row(const Function& self, const Call& call, caller::StatementPart& part) {
  Referral referral;
  if (nb::object result = call_native(self, call, referral, part)) return result;
  if (std::all_of(call.values, call.values + call.size(), is_small_number))
    return call_on_numbers(self, call);
  if (nb::object result = call_on_masked(self, call)) return result;
  if (nb::object result = self.composed ? self.composed->call(call, referral) : nb::object()) return result;
  return call_numpy(self, call, referral);
}

nb::object call_function(const Function& self, const Call& call) {
  const auto is_out = [](PyObject* keyword) { return equals(keyword, "out"); };
  caller::StatementPart part({call.values, call.size()}, call.positional <= self.facts.only_read &&
                                                             std::ranges::none_of(call.keywords(), is_out));
  return part.finish(call_row(self, call, part));
}

PyObject* vectorcall(PyObject* self, PyObject* const* values, std::size_t flagged_count, PyObject* names) {
  PyObject* const result = guarded([&] {
    return call_function(function_of(self),
                         {values, static_cast<std::size_t>(PyVectorcall_NARGS(flagged_count)), names});
  });
  return foreign_calls > 0 ? for_caller(result) : result;
}

// NotImplemented if the library is to have the call just as it came.
nb::object call_foreign_row(const Function& self, const Composed& composed, const Call& call) {
  const caller::StatementPart part({call.values, call.size()}, false);
  Referral referral;
  if (nb::object result = composed.call(call, referral)) return result;
  const bool has_arrays =
      std::any_of(call.values, call.values + call.size(), [](PyObject* value) { return is_array(value); });
  if (referral.refusal == Refusal::NotAsked && !has_arrays) return nb::borrow(Py_NotImplemented);
  // The library may have changed, so an error of ours is no more than a refusal.
  const Refusal refusal = referral.refusal == Refusal::Invalid ? Refusal::Unsupported : referral.refusal;
  return fall_back(self.original, call, {.name = self.name, .refusal = refusal, .culprit = referral.culprit});
}

PyObject* vectorcall_foreign(PyObject* self, PyObject* const* values, std::size_t flagged_count,
                             PyObject* names) {
  const Function& function = function_of(self);
  const Call call{values, static_cast<std::size_t>(PyVectorcall_NARGS(flagged_count)), names};
  if (function.composed) {
    PyObject* const result = guarded([&] { return call_foreign_row(function, *function.composed, call); });
    if (result != Py_NotImplemented) return for_caller(result);
    Py_DECREF(result);
  }
  return or_park([&] { return PyObject_Vectorcall(function.original, values, flagged_count, names); });
}

// It is given a wrapper, a name and that method of its original, and gives the attribute. This reference is never dropped.
nb::handle method_wrapper;

PyObject* get_attribute(PyObject* self, PyObject* name) {
  if (!equals(name, "__module__") && !equals(name, "__class__")) {
    PyObject* const own = PyObject_GenericGetAttr(self, name);
    if (own != nullptr || PyErr_ExceptionMatches(PyExc_AttributeError) == 0) return own;
    PyErr_Clear();
  }
  PyObject* const original = function_of(self).original;
  PyObject* const found = PyObject_GetAttr(original, name);
  if (found == nullptr || !method_wrapper || !PyCFunction_Check(found) ||
      PyCFunction_GET_SELF(found) != original)
    return found;
  const std::array arguments{self, name, found};
  PyObject* const method = or_park(
      [&] { return PyObject_Vectorcall(method_wrapper.ptr(), arguments.data(), arguments.size(), nullptr); });
  Py_DECREF(found);
  return method;
}

// `pydoc` goes past `get_attribute`.
PyObject* get_documentation(PyObject* self, void* /*closure*/) {
  return PyObject_GetAttrString(function_of(self).original, "__doc__");
}

PyObject* bind(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  return instance == nullptr || instance == Py_None ? Py_NewRef(self) : PyMethod_New(self, instance);
}

// Libraries look NumPy's functions up in tables, so a wrapper equals its original.
PyObject* compare(PyObject* self, PyObject* other, int how) {
  return PyObject_RichCompare(function_of(self).original,
                              is_function(other) ? function_of(other).original : other, how);
}
Py_hash_t hash(PyObject* self) { return PyObject_Hash(function_of(self).original); }
PyObject* represent(PyObject* self) { return PyObject_Repr(function_of(self).original); }

// It is pickled and copied as its original, which loads without omnum.
PyObject* reduce(PyObject* self, PyObject* /*protocol*/) {
  return guarded([&] {
    // It may have taken the very name by which its original is pickled.
    if (const nb::handle original = function_of(self).original;
        function_of(self).vectorcall == vectorcall_foreign) {
      const nb::str name =
          nb::str("{}:{}").format(original.attr("__module__"), original.attr("__qualname__"));
      return nb::tuple(
          nb::make_tuple(nb::module_::import_("pkgutil").attr("resolve_name"), nb::make_tuple(name)));
    }
    return nb::tuple(
        nb::make_tuple(nb::module_::import_("operator").attr("getitem"),
                       nb::make_tuple(nb::make_tuple(nb::handle(function_of(self).original)), 0)));
  });
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  const Function& function = function_of(self);
  for (PyObject* held : {function.attributes, function.original, function.implementation,
                         function.description, reinterpret_cast<PyObject*>(Py_TYPE(self))})
    Py_VISIT(held);
  return 0;
}

void deallocate(PyObject* self) {
  PyObject_GC_UnTrack(self);
  const Function& function = function_of(self);
  if (function.weak_references != nullptr) PyObject_ClearWeakRefs(self);
  for (PyObject* held :
       {function.attributes, function.original, function.implementation, function.name, function.description})
    Py_XDECREF(held);
  free_instance(self);
}

PyTypeObject* create_type(bool binds) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Function, vectorcall), READONLY, nullptr},
      {"__dictoffset__", T_PYSSIZET, offsetof(Function, attributes), READONLY, nullptr},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Function, weak_references), READONLY, nullptr},
      {"__wrapped__", T_OBJECT, offsetof(Function, original), READONLY, nullptr},
      {},
  };
  static PyMethodDef methods[] = {{"__reduce_ex__", reduce, METH_O, nullptr}, {}};
  static PyGetSetDef attributes[] = {{"__doc__", get_documentation, nullptr, nullptr, nullptr}, {}};
  std::array slots{slot(Py_tp_getset, attributes),
                   slot(Py_tp_call, PyVectorcall_Call),
                   slot(Py_tp_getattro, get_attribute),
                   slot(Py_tp_richcompare, compare),
                   slot(Py_tp_hash, hash),
                   slot(Py_tp_repr, represent),
                   slot(Py_tp_traverse, traverse),
                   slot(Py_tp_dealloc, deallocate),
                   slot(Py_tp_members, members),
                   slot(Py_tp_methods, methods),
                   binds ? slot(Py_tp_descr_get, bind) : PyType_Slot{},
                   PyType_Slot{}};
  const unsigned long flags = Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE;
  return make_type(binds ? "omnum._native.Method" : "omnum._native.Function", sizeof(Function),
                   flags | (binds ? Py_TPFLAGS_METHOD_DESCRIPTOR : 0), slots.data());
}

nb::object make_function(nb::handle original, nb::str name, Role role, std::size_t inputs,
                         std::string_view native, nb::handle composed) {
  const bool binds = Py_TYPE(original.ptr())->tp_descr_get != nullptr && !PyMethod_Check(original.ptr());
  PyTypeObject* const type = function_types[binds ? 1 : 0];
  nb::object result = checked(type->tp_alloc(type, 0));
  Function& self = function_of(result);
  self.vectorcall = vectorcall;
  self.original = original.inc_ref().ptr();
  self.implementation = nb::getattr(original, "_implementation", original).release().ptr();
  self.name = name.release().ptr();
  std::construct_at(&self.composed);
  if (!composed.is_none()) {
    self.description = composed.inc_ref().ptr();
    self.composed.emplace(composed);
  }
  if (self.composed && self.composed->is_foreign()) self.vectorcall = vectorcall_foreign;
  self.native = find_native(native);
  self.op = self.native == nullptr ? op_named(native) : std::nullopt;
  self.role = role;
  self.inputs = inputs;
  self.facts.only_read = role == Role::Pure || role == Role::Converts || role == Role::Views ? inputs : 0;
  self.facts.is_ufunc = self.op.has_value();
  self.facts.gives_numbers = self.op || (self.native != nullptr && native != "nonzero" && native != "where");
  return result;
}

const Function* wrapper_for(nb::handle original) {
  PyObject* const found = PyDict_GetItem(registry.ptr(), original.ptr());
  return found != nullptr && is_function(found) ? &function_of(found) : nullptr;
}

// True if NumPy's dispatch has other types than ours and its own to ask.
bool involves_others(nb::handle types_involved) {
  return std::ranges::any_of(items_of(checked(PySequence_Tuple(types_involved.ptr()))), [](PyObject* type) {
    return type != reinterpret_cast<PyObject*>(array_type) &&
           type != reinterpret_cast<PyObject*>(&PyArray_Type);
  });
}

}  // namespace

nb::object wrapper_named(const char* name) {
  return nb::module_::import_("omnum._composed.registry").attr("np").attr(name);
}

Native find_native(std::string_view name) {
  for (const auto natives :
       {creation_natives(), shape_natives(), joining_natives(), math_natives(), indexing_natives(),
        fourier_natives(), small_matrix_natives(), small_quantile_natives()}) {
    const auto found = std::ranges::find(natives, name, &NamedNative::name);
    if (found != natives.end()) return found->native;
  }
  return nullptr;
}

PyObject* array_ufunc(PyObject* /*self*/, PyObject* const* values, Py_ssize_t positional, PyObject* names) {
  return guarded([&] {
    if (positional < 2)
      raise(PyExc_TypeError, "__array_ufunc__ takes a ufunc, a method's name and their arguments");
    const Call call{values + 2, static_cast<std::size_t>(positional - 2), names};
    const bool is_plain = equals(values[1], "__call__");
    if (const Function* known = wrapper_for(values[0])) {
      if (is_plain) return call_function(*known, call);
      const nb::object method = nb::getattr(nb::handle(&known->facts.header), values[1]);
      if (is_function(method)) return call_function(function_of(method), call);
    }
    nb::object name = nb::getattr(values[0], "__name__", values[1]);
    if (!is_plain) name = nb::str("{}.{}").format(name, nb::handle(values[1]));
    // A generalised ufunc of another library, such as Numba's, may write its inputs.
    const bool may_write =
        equals(values[1], "at") || !nb::getattr(values[0], "signature", nb::none()).is_none();
    return fall_back(nb::getattr(values[0], values[1]), call,
                     fallback_for(call, name, may_write ? Role::Writes : Role::Pure, Fallback::kAll));
  });
}

PyObject* array_function(PyObject* /*self*/, PyObject* const* values, Py_ssize_t positional) {
  return guarded([&] {
    if (positional != 4 || !PyTuple_Check(values[2]) || !PyDict_Check(values[3])) {
      raise(PyExc_TypeError, "__array_function__ takes a function, types, a tuple and a dict");
    }
    const nb::object keywords = checked(PySequence_Tuple(values[3]));
    const nb::object all = checked(PySequence_List(values[2]));
    check_status(
        PyList_SetSlice(all.ptr(), PY_SSIZE_T_MAX, PY_SSIZE_T_MAX, checked(PyDict_Values(values[3])).ptr()));
    const Call call{items_of(all).data(), items_of(values[2]).size(),
                    items_of(keywords).empty() ? nullptr : keywords.ptr()};
    const Function* const known = wrapper_for(values[0]);
    if (known != nullptr && !involves_others(values[1]) && caller_keeps_arrays())
      return call_function(*known, call);
    Fallback how = known != nullptr ? fallback_for(call, {}, known->role, known->inputs)
                                    : fallback_for(call, {}, Role::Writes, Fallback::kAll);
    how.refusal = Refusal::NotAsked;
    how.gives_ndarrays = true;
    if (!involves_others(values[1]))
      return fall_back(nb::getattr(values[0], "_implementation", values[0]), call, how);
    // Other types get their turn, and see ndarrays. With no Array in reach, a second dispatch would come back here.
    HostViews host_views;
    const nb::object lent = host_views.lend(checked(PyList_AsTuple(all.ptr())), Intent::Read);
    if (host_views.empty()) return nb::borrow(Py_NotImplemented);
    host_views.hand_out();
    return host_views.as_given(call_python(values[0], {items_of(lent).data(), call.positional, call.names}),
                               how.out);
  });
}

void bind_functions(nb::module_& module) {
  module.attr("keeping_packages") = keeping_packages = nb::set().release();
  // For a library's compiled type, whose methods Python can't set.
  module.def("set_method", [](const nb::type_object& type, const nb::str& name, nb::handle method) {
    auto* const raw = reinterpret_cast<PyTypeObject*>(type.ptr());
    check_status(PyDict_SetItem(raw->tp_dict, name.ptr(), method.ptr()));
    PyType_Modified(raw);
  });
  function_types = {create_type(false), create_type(true)};
  module.attr("wrappers") = registry = nb::dict().release();
  module.def("wrap_methods_by", [](nb::callable wrap) { method_wrapper = wrap.release(); });
  using nb::arg;
  module.def("make_function", make_function, arg("original"), arg("name"), arg("role"),
             arg("inputs") = Fallback::kAll, arg("native") = "", arg("composed") = nb::none());
  module.def("take_masked_ufuncs", [](nb::type_object type, nb::callable apply) {
    masked_array_type = type.release();
    apply_to_masked = apply.release();
  });
  module.def("has_native",
             [](std::string_view name) { return find_native(name) != nullptr || op_named(name); });
}

}  // namespace omnum::binding
