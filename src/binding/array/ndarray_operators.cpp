// Under `omnum run`, the operators between large ndarrays in the user's own code are ours.
#include <algorithm>

#include "binding/array/slots.h"
#include "binding/caller/bytecode.h"
#include "binding/caller/lookahead.h"
#include "binding/interop/imports.h"
#include "binding/object/boundary.h"
#include "binding/object/scalars.h"
#include "runtime/policy.h"

namespace omnum::binding {
namespace {

// The multiple of the large size from which one operation alone repays importing its operands.
constexpr double kPaysFrom = 2;

// False while the operators are all NumPy's.
bool is_on = false;
// While an operator of ours has the operands, it may give them back to NumPy's.
constinit thread_local bool is_taken = false;

double size_of_operand(PyObject* operand) {
  if (is_array(operand)) return static_cast<double>(object_of(operand).array.size());
  if (!PyArray_CheckExact(operand) && !is_memory_map(operand)) return 1;
  double size = 1;
  for (int axis = 0; axis < PyArray_NDIM(as_ndarray(operand)); ++axis)
    size *= static_cast<double>(PyArray_DIM(as_ndarray(operand), axis));
  return size;
}

// A column and a row are small, and their result is not.
double size_of_result(PyObject* a, PyObject* b) {
  if (!PyArray_Check(a) || !PyArray_Check(b)) return std::max(size_of_operand(a), size_of_operand(b));
  const auto extent = [](PyObject* array, int from_end) {
    const int axis = PyArray_NDIM(as_ndarray(array)) - from_end;
    return static_cast<double>(axis >= 0 ? PyArray_DIM(as_ndarray(array), axis) : 1);
  };
  double size = 1;
  for (int i = std::max(PyArray_NDIM(as_ndarray(a)), PyArray_NDIM(as_ndarray(b))); i > 0; --i)
    size *= std::max(extent(a, i), extent(b, i));
  return size;
}

// 1 if the operator is ours, and -1 for an error. With one operand, both are that.
[[gnu::noinline]] int is_ours(PyObject* a, PyObject* b) {
  if (!is_on || !policy::repays(size_of_result(a, b), kPaysFrom) || is_taken) return 0;
  const auto is_operand = [](PyObject* each) {
    return is_array(each) || can_import_operand(each) || scalar_operand(each);
  };
  bool answer = is_operand(a) && is_operand(b);
  const int status = guarded_status([&] {
    // Hazard: a library's own operators stay NumPy's.
    if (answer) answer = caller::is_users_code();
    // Hazard: compiled code that applies an operator gets an ndarray.
    if (answer) answer = caller::is_operator_on({{a, b}});
  });
  return status < 0 ? -1 : static_cast<int>(answer);
}

template <class... Arguments>
[[gnu::noinline]] PyObject* take(PyObject* (*ours)(Arguments...), Arguments... arguments) {
  is_taken = true;
  PyObject* const result = ours(arguments...);
  is_taken = false;
  return result;
}

// NumPy reuses a temporary's memory only if no other library's frame is on the stack, so it gets a tail call.
template <auto* plain, auto* ours, class... More> PyObject* on_two(PyObject* a, PyObject* b, More... more) {
  const int answer = is_ours(a, b);
  if (answer == 0) return (*plain)(a, b, more...);
  return answer > 0 ? take(*ours, a, b, more...) : nullptr;
}

template <auto* plain, auto* ours> PyObject* on_one(PyObject* a) {
  const int answer = is_ours(a, a);
  if (answer == 0) return (*plain)(a);
  return answer > 0 ? take(*ours, a) : nullptr;
}

// Each type has its own instances, since each has its own slots to go back to.
template <bool for_maps> struct Replacement {
  template <auto slot> static void of_number(PyTypeObject& type) {
    static auto plain = type.tp_as_number->*slot;
    static auto ours = array_type->tp_as_number->*slot;
    if constexpr (std::is_same_v<decltype(plain), unaryfunc>) {
      type.tp_as_number->*slot = on_one<&plain, &ours>;
    } else {
      type.tp_as_number->*slot = on_two<&plain, &ours>;
    }
  }

  template <auto... slots> static void of_numbers(PyTypeObject& type) { (of_number<slots>(type), ...); }

  static void of_all(PyTypeObject& type) {
    using Slots = PyNumberMethods;
    of_numbers<&Slots::nb_add, &Slots::nb_subtract, &Slots::nb_multiply, &Slots::nb_true_divide,
               &Slots::nb_floor_divide, &Slots::nb_remainder, &Slots::nb_power, &Slots::nb_lshift,
               &Slots::nb_rshift, &Slots::nb_and, &Slots::nb_or, &Slots::nb_xor, &Slots::nb_negative,
               &Slots::nb_absolute, &Slots::nb_invert>(type);
    static richcmpfunc plain = type.tp_richcompare;
    static richcmpfunc ours = array_type->tp_richcompare;
    type.tp_richcompare = on_two<&plain, &ours>;
  }
};

void take_ndarray_operators(nb::object predicate) {
  is_on = !predicate.is_none();
  caller::set_users_predicate(is_on ? predicate.release() : nb::handle());
  if (!is_on) return;
  Replacement<false>::of_all(PyArray_Type);
  Replacement<true>::of_all(*memory_map_type);
}

}  // namespace

void bind_ndarray_operators(nb::module_& module) {
  module.def("take_ndarray_operators", take_ndarray_operators, nb::arg().none());
}

}  // namespace omnum::binding
