#include "binding/functions/composed.h"

#include <algorithm>
#include <optional>

#include "binding/caller/bytecode.h"
#include "binding/functions/arguments.h"
#include "binding/functions/context.h"
#include "runtime/policy.h"

namespace omnum::binding {
namespace {

// These references are never dropped.
nb::handle refused_type, declined_type;

// What a call's arguments show without running any code of Python's.
struct Survey {
  Survey(std::span<PyObject* const> arguments, Growth how, bool with_ndarrays = false)
      : growth(how), counts_ndarrays(with_ndarrays) {
    for (PyObject* argument : arguments) add(argument, 0);
    if (growth == Growth::Square) bound *= bound;
  }

  void add(PyObject* value, int depth) {
    constexpr int kDeepest = 4;
    constexpr std::size_t kFewNumbers = 16;
    if (is_array(value)) {
      const Array& array = array_of(value);
      has_arrays = true;
      largest = std::max(largest, static_cast<double>(array.size()));
      grow(array.size());
      if (is_on_host(*array.buffer)) return;
      is_ready = false;
      is_on_cpu &= execute::likely_device_of(*array.buffer).name() == "cpu";
    } else if (counts_ndarrays && PyArray_CheckExact(value)) {
      largest = std::max(largest, static_cast<double>(PyArray_SIZE(as_ndarray(value))));
      grow(PyArray_SIZE(as_ndarray(value)));
    } else if (PyLong_CheckExact(value)) {
      if (growth != Growth::Largest) grow(integer_of(value).value_or(INT64_MAX));
    } else if (is_list_or_tuple(value) && depth < kDeepest) {
      const std::span items = items_of(value);
      const bool has_many_numbers =
          items.size() > kFewNumbers && (PyLong_CheckExact(items[0]) || PyFloat_CheckExact(items[0]));
      is_plain &= !has_many_numbers && (growth == Growth::Largest || PyTuple_CheckExact(value));
      for (std::size_t i = 0; !has_many_numbers && i < items_of(value).size(); ++i)
        add(items_of(value)[i], depth + 1);
    } else {
      is_plain &= value == Py_None || PyBool_Check(value) || PyFloat_Check(value) || PyUnicode_Check(value);
    }
  }

  void grow(std::int64_t size) {
    const auto factor = static_cast<double>(std::max<std::int64_t>(size, 1));
    bound = growth != Growth::Largest ? bound * factor : std::max(bound, factor);
  }

  Growth growth;
  bool counts_ndarrays;
  double largest = 0;
  double bound = 1;      // on the work, if the arguments are plain
  bool is_plain = true;  // They are only arrays of ours, numbers, strings and None.
  bool has_arrays = false, is_ready = true, is_on_cpu = true;
};

// On the CPU, NumPy is quicker up to `pays_from` times the large size. On another device, work that is not small stays there.
bool is_numpy_quicker(const Context& context, double work, double pays_from, bool is_at_hand) {
  const bool may_stay = dispatch::leaves_on_cpu(context);
  return context.strict || (is_at_hand && !policy::repays(work, may_stay ? pays_from : 1) &&
                            (may_stay || !context.force_deferred));
}

// A negative size is that of the largest array.
bool is_small(const nb::tuple& arguments, double size, double pays_from, bool may_be_pending) {
  const Survey survey(items_of(arguments), Growth::Largest);
  return is_numpy_quicker(current_context(true), size < 0 ? survey.largest : size, pays_from,
                          may_be_pending ? survey.is_on_cpu : survey.is_ready);
}

bool is_on_cpu(const nb::tuple& arguments) {
  const Context context = current_context(false);
  return context.device != nullptr ? dispatch::leaves_on_cpu(context)
                                   : Survey(items_of(arguments), Growth::Largest).is_on_cpu;
}

// Clears the error that is set, which is a `Refused`.
void take_refusal(Referral& referral) {
  if (PyErr_ExceptionMatches(declined_type.ptr()) != 0) {
    referral.refusal = Refusal::Declined;
    return PyErr_Clear();
  }
  const nb::python_error refusal;
  const nb::object about = refusal.value().attr("args");
  if (!items_of(about).empty() && items_of(about)[0] != Py_None)
    referral.culprit = nb::borrow(items_of(about)[0]);
  referral.error = nb::steal(PyException_GetCause(refusal.value().ptr()));
  if (referral.error) referral.refusal = Refusal::Invalid;
}

nb::handle attribute_or_null(nb::handle object, const char* name) {
  const nb::object value = object.attr(name);
  return value.is_none() ? nb::handle() : nb::handle(value);
}

}  // namespace

Composed::Composed(nb::handle description)
    : run_(attribute_or_null(description, "run")),
      compiled_(attribute_or_null(description, "compiled")),
      estimate_(attribute_or_null(description, "estimate")),
      growth_(nb::cast<Growth>(description.attr("growth"))),
      pays_from_(nb::cast<double>(description.attr("pays_from"))),
      gains_by_threads_(nb::cast<bool>(description.attr("gains_by_threads"))),
      bits_differ_from_numpy_(nb::cast<bool>(description.attr("bits_differ_from_numpy"))),
      force_deferred_(nb::cast<bool>(description.attr("force_deferred"))),
      is_foreign_(nb::cast<bool>(description.attr("is_foreign"))) {}

// Its bits may differ, so the choice does not depend on whether the arrays are pending.
bool Composed::is_chosen_over_library(const Call& call) const {
  const Survey survey({call.values, call.size()}, growth_, true);
  const auto repays = [&](double work, bool can_fault) {
    return !is_numpy_quicker(current_context(can_fault), work, pays_from_, survey.is_on_cpu);
  };
  if (survey.largest == 0 || !repays(survey.bound, false)) return false;
  if (!survey.has_arrays && !caller::is_users_code()) return false;
  const double work = estimate_ ? nb::cast<double>(call_python(estimate_, call)) : -1;
  return repays(work < 0 ? survey.largest : work, true);
}

bool Composed::is_chosen(const Call& call, Referral& referral) const {
  if (is_foreign_) {
    if (is_chosen_over_library(call)) return true;
    referral.refusal = Refusal::NotAsked;
    return false;
  }
  if (growth_ == Growth::Any) return true;
  const Survey survey({call.values, call.size()}, growth_);
  const bool creates = growth_ == Growth::Draw || growth_ == Growth::Square;
  // Work on NumPy's own arrays could not be deferred, so it is ours only if a device is asked for.
  if (!survey.has_arrays && !creates && is_numpy_quicker(current_context(false), 0, 1, true)) return false;
  // If the bits differ, the choice must not depend on whether the arrays are pending.
  const bool is_at_hand = bits_differ_from_numpy_ ? survey.is_on_cpu : survey.is_ready;
  referral.is_plain = survey.is_plain && survey.is_ready;
  double work = survey.bound;
  const double pays_from = gains_by_threads_ ? policy::pays_from_by_threads(pays_from_) : pays_from_;
  if (!referral.is_plain || !is_numpy_quicker(current_context(false), work, pays_from, true)) {
    work = estimate_ ? nb::cast<double>(call_python(estimate_, call)) : -1;
    if (work < 0) work = survey.largest;
    if (!is_numpy_quicker(current_context(true), work, pays_from, is_at_hand)) return true;
  }
  referral.refusal = referral.is_plain && !policy::repays(work, 1) ? Refusal::NotAsked : Refusal::Declined;
  return false;
}

nb::object Composed::call(const Call& call, Referral& referral) const {
  if (!is_chosen(call, referral)) return {};
  std::optional<Recording> recording;
  if (force_deferred_) recording.emplace();
  PyObject* const result =
      or_park([&] { return PyObject_Vectorcall(run_.ptr(), call.values, call.positional, call.names); });
  if (result != nullptr || PyErr_ExceptionMatches(refused_type.ptr()) == 0) return checked(result);
  take_refusal(referral);
  return {};
}

nb::object Composed::call_compiled(const Call& call) const {
  nb::object result = compiled_ ? call_python(compiled_, call) : nb::object();
  return result.is(Py_NotImplemented) ? nb::object() : result;
}

void bind_composed(nb::module_& module) {
  using nb::arg;
  module.attr("Refused") = refused_type =
      checked(PyErr_NewExceptionWithDoc("omnum._native.Refused",
                                        "Refused(argument=None): NumPy is to run the call, as a fallback.",
                                        nullptr, nullptr))
          .release();
  module.attr("Declined") = declined_type =
      checked(PyErr_NewExceptionWithDoc("omnum._native.Declined",
                                        "NumPy is quicker at the call: that is a choice, and no fallback.",
                                        refused_type.ptr(), nullptr))
          .release();
  nb::enum_<Growth>(module, "Growth")
      .value("ANY", Growth::Any)
      .value("LARGEST", Growth::Largest)
      .value("PRODUCT", Growth::Product)
      .value("DRAW", Growth::Draw)
      .value("SQUARE", Growth::Square);
  module.def("is_small", is_small, arg("arguments"), arg("size"), arg("pays_from"),
             arg("may_be_pending") = false);
  module.def("call_recorded", [](nb::handle function, const nb::tuple& arguments, const nb::dict& options) {
    const Recording recording;
    return checked(or_park([&] { return PyObject_Call(function.ptr(), arguments.ptr(), options.ptr()); }));
  });
  module.def("repays", policy::repays);
  module.def("is_on_cpu", is_on_cpu);
}

}  // namespace omnum::binding
