#include "binding/caller/lookahead.h"

#include <algorithm>
#include <map>

#include "binding/caller/bytecode.h"
#include "binding/interop/imports.h"
#include "binding/object/own_objects.h"
#include "binding/object/scalars.h"

namespace omnum::binding::caller {
namespace {

// A longer list or tuple is not looked into.
constexpr std::size_t kMostItems = 32;

struct Value {
  // From Inert on, operators and our functions run none of the program's code on it.
  enum Kind : std::uint8_t {
    Null,  // the empty entry beside a callable
    Other,
    Inert,
    Slicing,  // an index that leaves an axis
    Numeric,  // a number, or an array
    Array,    // with axes
  };

  Kind kind = Other;
  nb::object object;         // if it is known
  bool is_method = false;    // The object is our function, and is bound to an array.
  bool is_followed = false;  // It is the result in question, or a method of it, or a scalar that came of it.

  bool is_inert() const { return kind >= Inert; }
  bool is_numeric() const { return kind >= Numeric; }
};

Value::Kind kind_of_value(PyObject* object, int depth = 0);

Value::Kind kind_of_items(std::span<PyObject* const> items, int depth) {
  constexpr int kDeepest = 2;
  if (items.size() > kMostItems || depth > kDeepest) return Value::Other;
  Value::Kind kind = Value::Inert;
  for (PyObject* item : items) {
    const Value::Kind each = kind_of_value(item, depth + 1);
    if (each < Value::Inert) return Value::Other;
    if (each == Value::Slicing) kind = each;
  }
  return kind;
}

Value::Kind kind_of_value(PyObject* object, int depth) {
  if (object == nullptr) return Value::Null;
  if (is_array(object)) return object_of(object).array.rank() > 0 ? Value::Array : Value::Numeric;
  if (can_import_operand(object)) return PyArray_NDIM(as_ndarray(object)) > 0 ? Value::Array : Value::Numeric;
  if (scalar_operand(object)) return Value::Numeric;
  if (is_list_or_tuple(object)) return kind_of_items(items_of(object), depth);
  if (PySlice_Check(object)) {
    const auto& slice = *reinterpret_cast<PySliceObject*>(object);
    return kind_of_items({{slice.start, slice.stop, slice.step}}, 0) == Value::Other ? Value::Other
                                                                                     : Value::Slicing;
  }
  const bool is_compiled_type =
      PyType_CheckExact(object) &&
      !PyType_HasFeature(reinterpret_cast<PyTypeObject*>(object), Py_TPFLAGS_HEAPTYPE);
  const bool is_inert = object == Py_None || object == Py_Ellipsis || PyUnicode_CheckExact(object) ||
                        PyArray_DescrCheck(object) || is_compiled_type;
  return is_inert ? Value::Inert : Value::Other;
}

Value known(PyObject* object) {
  if (object != nullptr && PyMethod_Check(object) && is_array(PyMethod_GET_SELF(object)))
    return {Value::Other, nb::borrow(PyMethod_GET_FUNCTION(object)), true};
  return {kind_of_value(object), nb::borrow(object)};
}

// Nothing if there is no such object.
std::optional<Value> found(PyObject* object) {
  return object != nullptr ? std::optional(known(object)) : std::nullopt;
}

PyObject* look_up(PyObject* mapping, nb::handle key) {
  return mapping != nullptr && PyDict_CheckExact(mapping) ? PyDict_GetItem(mapping, key.ptr()) : nullptr;
}

std::optional<Value> global(nb::handle name) {
  if (!PyDict_CheckExact(PyEval_GetGlobals())) return std::nullopt;
  PyObject* const object = look_up(PyEval_GetGlobals(), name);
  return found(object != nullptr ? object : look_up(PyEval_GetBuiltins(), name));
}

std::optional<Value> attribute_of_numbers(const Value& owner, nb::handle name) {
  PyObject* const method = _PyType_Lookup(array_type, name.ptr());
  if (method != nullptr && is_function(method))
    return Value{Value::Other, nb::borrow(method), true, owner.is_followed};
  // Hazard: a view of a pending result may outlast the statement.
  if (owner.is_followed) return std::nullopt;
  if (equals(name, "T") || equals(name, "real") || equals(name, "imag")) return Value{owner.kind};
  if (equals(name, "size") || equals(name, "ndim")) return Value{Value::Numeric};
  return equals(name, "shape") || equals(name, "dtype") ? std::optional(Value{Value::Inert}) : std::nullopt;
}

// Of a module, or of an instance that simply holds it.
std::optional<Value> attribute(const Value& owner, nb::handle name) {
  if (owner.is_numeric()) return attribute_of_numbers(owner, name);
  if (!owner.object || owner.is_method) return std::nullopt;
  PyTypeObject* const type = Py_TYPE(owner.object.ptr());
  if (type->tp_getattro != PyObject_GenericGetAttr && type->tp_getattro != PyModule_Type.tp_getattro)
    return std::nullopt;
  const PyObject* const inherited = _PyType_Lookup(type, name.ptr());
  const bool is_computed = inherited != nullptr && Py_TYPE(inherited)->tp_descr_get != nullptr &&
                           !Py_IS_TYPE(inherited, &PyMemberDescr_Type);
  // Hazard: a property is the program's code.
  if (is_computed) return std::nullopt;
  const nb::object value = nb::steal(PyObject_GenericGetAttr(owner.object.ptr(), name.ptr()));
  if (!value) PyErr_Clear();
  return found(value.ptr());
}

std::optional<Value> item(const Value& container, const Value& index) {
  if (container.is_numeric() && index.is_inert())
    return Value{index.kind == Value::Slicing ? Value::Array : Value::Numeric};
  const nb::handle object = container.object;
  const nb::handle key = index.object;
  if (object && key && PyDict_CheckExact(object.ptr()) &&
      (PyUnicode_CheckExact(key.ptr()) || PyLong_CheckExact(key.ptr())))
    return found(look_up(object.ptr(), key));
  if (object && key && is_list_or_tuple(object) && PyLong_CheckExact(key.ptr())) {
    const nb::object value = nb::steal(PyObject_GetItem(object.ptr(), key.ptr()));
    if (!value) PyErr_Clear();
    return found(value.ptr());
  }
  return container.is_inert() && index.is_inert() ? std::optional(Value{Value::Inert}) : std::nullopt;
}

// Of an operator, or of a ufunc.
Value elementwise(std::span<const Value> operands) {
  if (operands.empty() || !std::ranges::all_of(operands, &Value::is_numeric)) return {Value::Inert};
  return {std::ranges::max(operands, {}, &Value::kind).kind};
}

bool is_builtin_of(nb::handle callable, const char* module) {
  PyObject* const owner =
      PyCFunction_CheckExact(callable.ptr()) ? PyCFunction_GET_SELF(callable.ptr()) : nullptr;
  return owner != nullptr && PyModule_CheckExact(owner) &&
         equals(checked(PyModule_GetNameObject(owner)), module);
}

bool is_builtin(nb::handle callable, std::string_view name) {
  return is_builtin_of(callable, "builtins") &&
         reinterpret_cast<PyCFunctionObject*>(callable.ptr())->m_ml->ml_name == name;
}

// What one step does with the entries that it takes.
struct Outcome {
  enum Use : std::uint8_t {
    Foreign,     // Code that is not ours meets them.
    Ours,        // An operand that is ours makes it a call of ours.
    Arithmetic,  // Moreover, a scalar and an array with no axes are alike to it.
  };

  std::optional<Value> result;  // nothing for a store
  Use use = Foreign;
  bool writes = false;
};

// Nothing if it could run the program's code.
std::optional<Outcome> call(const Step& step, std::span<const Value> taken) {
  // Beside the callable is an empty entry, or the array whose method it is.
  const std::size_t first = taken[0].kind == Value::Null ? 1 : 0;
  const Value& callable = taken[first];
  const bool has_self = step.head == 2 && first == 0 && taken[1].kind != Value::Null;
  const std::span arguments = taken.subspan(step.head - (has_self ? 1 : 0));
  if (!callable.object || !std::ranges::all_of(arguments, &Value::is_inert)) return std::nullopt;
  if (is_builtin(callable.object, "abs")) return Outcome{elementwise(arguments), Outcome::Arithmetic};
  if (is_builtin(callable.object, "len") || is_builtin_of(callable.object, "math"))
    return Outcome{Value{Value::Inert}};
  if (!is_function(callable.object)) return std::nullopt;
  const FunctionFacts& facts = facts_of(callable.object);
  const std::size_t positional = step.positional + (has_self ? 1 : 0) + (callable.is_method ? 1 : 0);
  // Hazard: a function that may write is no step to wait across.
  if (positional > facts.only_read || positional == 0) return std::nullopt;
  if (facts.is_ufunc && arguments.size() == positional) {
    const Value result = elementwise(arguments);
    return Outcome{result, result.is_numeric() ? Outcome::Arithmetic : Outcome::Ours};
  }
  return Outcome{Value{facts.gives_numbers ? Value::Numeric : Value::Inert}, Outcome::Ours};
}

bool holds_floats(const Value& value) {
  return value.object && is_array(value.object) && kind_of(object_of(value.object).array.dtype) == kFloat;
}

std::optional<Outcome> outcome_of(const Step& step, std::span<const Value> taken) {
  if (step.kind == Step::Call) return call(step, taken);
  if (step.kind == Step::Attribute || step.kind == Step::Subscript) {
    const auto result =
        step.kind == Step::Attribute ? attribute(taken[0], step.value) : item(taken[0], taken[1]);
    return result ? std::optional(Outcome{result}) : std::nullopt;
  }
  // Hazard: an operand of another type brings code of its own.
  if (!std::ranges::all_of(taken, &Value::is_inert)) return std::nullopt;
  const Value result = elementwise(taken);
  const Outcome::Use use = result.is_numeric() ? Outcome::Arithmetic : Outcome::Ours;
  switch (step.kind) {
    case Step::Slice: return Outcome{Value{Value::Slicing}};
    case Step::Sequence: {
      const bool slices = std::ranges::count(taken, Value::Slicing, &Value::kind) > 0;
      return Outcome{Value{slices ? Value::Slicing : Value::Inert}};
    }
    case Step::Store: {
      if (!taken[1].is_numeric()) return std::nullopt;
      const bool is_ours = taken[1].object && is_array(taken[1].object) && !taken[2].is_followed;
      const Outcome::Use ours = holds_floats(taken[1]) ? Outcome::Arithmetic : Outcome::Ours;
      return Outcome{std::nullopt, is_ours ? ours : Outcome::Foreign, true};
    }
    case Step::Arithmetic: return Outcome{result, use};
    case Step::Operator: return Outcome{result, Outcome::Ours};
    default: {
      if (!taken[0].is_numeric()) return std::nullopt;

      const Outcome::Use in_place = step.kind == Step::ArithmeticInPlace ? use : Outcome::Ours;
      return Outcome{taken[0].kind == Value::Array ? taken[0] : result, in_place, true};
    }
  }
}

class Search {
 public:
  explicit Search(Frame frame) : frame_(std::move(frame)), next_(frame_.step()), unread_(frame_.entries()) {}

  // Runs the instruction that has called us. Nothing unless its result is ours.
  std::optional<Outcome> begin(std::span<PyObject* const> operands) {
    const Step& step = frame_.steps()[next_++];
    if (step.kind < Step::Subscript || step.count > unread_) return std::nullopt;
    // The entries are compared before they are looked at, which also shows that we have found the stack.
    const bool is_ours = std::ranges::any_of(operands, [&](const PyObject* operand) {
      for (std::size_t i = 1; i <= step.count; ++i) {
        if (frame_.entry(unread_ - i) == operand) return true;
      }
      return false;
    });
    if (!is_ours && !is_bound_method_of(step, operands)) return std::nullopt;
    return outcome_of(step, take(step.count));
  }

  bool finds_more_work() {
    stack_.push_back({.kind = Value::Array, .is_followed = true});
    while (true) {
      const Step& step = frame_.steps()[next_++];
      // Hazard: a result that gets a second holder may outlast the statement.
      if (step.kind == Step::Assign || step.kind == Step::Copy) return false;
      const std::optional<Outcome> outcome = run(step);
      if (!outcome) return false;
      if (has_met_) return outcome->use != Outcome::Foreign;
      // Hazard: no work on others' memory waits across a write.
      if (outcome->writes) return false;
    }
  }

  bool finds_only_arithmetic() {
    stack_.push_back({.kind = Value::Numeric, .is_followed = true});
    while (next_ <= last_use_ || std::ranges::any_of(stack_, &Value::is_followed)) {
      const std::optional<Outcome> outcome = run(frame_.steps()[next_++]);
      if (!outcome) return false;
      // Hazard: a scalar that meets anything but arithmetic is a real one.
      if (has_met_ && outcome->use != Outcome::Arithmetic) return false;
      if (has_met_ && outcome->result) stack_.back().is_followed = stack_.back().kind != Value::Array;
    }
    return true;
  }

 private:
  // Python 3.10 calls a method with keywords by way of a bound method.
  bool is_bound_method_of(const Step& step, std::span<PyObject* const> operands) const {
    PyObject* const callable = step.head == 1 ? frame_.entry(unread_ - step.count) : nullptr;
    return callable != nullptr && PyMethod_Check(callable) && PyMethod_GET_SELF(callable) == operands[0];
  }

  // The frame's own entries are read only as the steps reach down to them.
  void reach(std::size_t count) {
    while (stack_.size() < count) stack_.insert(stack_.begin(), known(frame_.entry(--unread_)));
  }

  std::vector<Value> take(std::size_t count) {
    reach(count);
    const auto first = stack_.end() - static_cast<std::ptrdiff_t>(count);
    std::vector<Value> taken(std::make_move_iterator(first), std::make_move_iterator(stack_.end()));
    stack_.erase(first, stack_.end());
    return taken;
  }

  std::optional<Value> load(const Step& step) {
    switch (step.kind) {
      case Step::Null: return Value{Value::Null};
      case Step::Constant: return known(step.value.ptr());
      case Step::Local:
        return assigned_.contains(step.count) ? assigned_[step.count] : found(frame_.entry(step.count));
      case Step::Cell: return found(PyCell_GET(frame_.entry(step.count)));
      case Step::Name: return PyEval_GetLocals() == PyEval_GetGlobals() ? global(step.value) : std::nullopt;
      case Step::Global: return global(step.value);
      case Step::Copy: return reach(step.count), stack_[stack_.size() - step.count];
      default: return std::nullopt;
    }
  }

  // Nothing if the search ends here. `has_met_` then says whether the step has taken a value that is followed.
  std::optional<Outcome> run(const Step& step) {
    has_met_ = false;
    if (step.kind == Step::Swap) {
      reach(step.count);
      std::swap(stack_.back(), stack_[stack_.size() - step.count]);
      return Outcome{};
    }
    if (step.kind == Step::Assign) {
      const Value& value = assigned_[step.count] = std::move(take(1)[0]);
      // Hazard: a variable that has other uses gets a real scalar.
      if (value.is_followed && step.head == 0) return std::nullopt;
      if (value.is_followed) last_use_ = std::max(last_use_, step.head);
      return Outcome{};
    }
    std::optional<Outcome> outcome;
    if (step.kind == Step::Attribute || step.kind >= Step::Sequence) {
      const std::vector<Value> taken = take(step.kind == Step::Attribute ? 1 : step.count);
      outcome = outcome_of(step, taken);
      has_met_ = std::ranges::any_of(taken, &Value::is_followed) && step.kind != Step::Attribute;
    } else if (std::optional<Value> value = load(step)) {
      outcome = Outcome{std::move(value)};
    }
    if (outcome && outcome->result) stack_.push_back(*outcome->result);
    return outcome;
  }

  Frame frame_;
  std::size_t next_;    // step
  std::size_t unread_;  // of the frame's entries
  std::vector<Value> stack_;
  std::map<std::size_t, Value> assigned_;
  std::size_t last_use_ = 0;  // of the variables that have a followed value
  bool has_met_ = false;
};

}  // namespace

bool is_operator_on(std::span<PyObject* const> operands) {
  std::optional<Frame> frame = Frame::running();
  if (!frame) return false;
  const bool is_call = frame->steps()[frame->step()].kind == Step::Call;
  const std::optional<Outcome> outcome = Search(*std::move(frame)).begin(operands);
  // `abs` is an operator too.
  return outcome && !outcome->writes &&
         (outcome->use == Outcome::Arithmetic || (outcome->use == Outcome::Ours && !is_call));
}

bool feeds_more_work(std::span<PyObject* const> operands) {
  std::optional<Frame> frame = Frame::running();
  if (!frame) return false;
  Search search(*std::move(frame));
  const std::optional<Outcome> outcome = search.begin(operands);
  return outcome && outcome->use != Outcome::Foreign && outcome->result && search.finds_more_work();
}

bool feeds_only_arithmetic(std::span<PyObject* const> operands) {
  std::optional<Frame> frame = Frame::running();
  if (!frame) return false;
  const bool is_element = frame->steps()[frame->step()].kind == Step::Subscript;
  Search search(*std::move(frame));
  const std::optional<Outcome> outcome = search.begin(operands);
  return outcome && outcome->result &&
         (is_element ? outcome->result->is_numeric() : outcome->use != Outcome::Foreign) &&
         search.finds_only_arithmetic();
}

}  // namespace omnum::binding::caller
