// Reads the arguments of a call for native code.
//
// Nothing here raises for a bad argument. The first that we can't take marks the call as refused, and from
// then on the readers give placeholders. NumPy then runs it, with its own conversions and its own errors.
#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <vector>

#include "array/geometry.h"
#include "array/reductions.h"
#include "binding/functions/context.h"
#include "binding/functions/fallback.h"
#include "binding/object/array_object.h"

namespace omnum::binding {

// A Python int, or a NumPy integer scalar, that fits.
inline std::optional<std::int64_t> integer_of(nb::handle object) {
  PyObject* const raw = object.ptr();
  // Nearly every index fits one of CPython's digits.
  if (const auto* const number = reinterpret_cast<PyLongObject*>(raw); PyLong_CheckExact(raw)) {
#if PY_VERSION_HEX >= 0x030C0000
    if (PyUnstable_Long_IsCompact(number) != 0) return PyUnstable_Long_CompactValue(number);
#else
    if (Py_SIZE(raw) == 0) return 0;
    if (Py_SIZE(raw) == 1 || Py_SIZE(raw) == -1) return Py_SIZE(raw) * number->ob_digit[0];
#endif
  }
  if (!PyLong_CheckExact(raw) && (!PyArray_IsScalar(raw, Integer) || PyArray_IsScalar(raw, Timedelta)))
    return std::nullopt;
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(raw, &overflow);
  return overflow == 0 ? std::optional(value) : std::nullopt;
}

// True for a small array of ours that is ready on the host, and for a small ndarray.
bool is_small_array(nb::handle object);

// Turns objects into operands, and keeps alive what those borrow.
class Reader {
 public:
  explicit Reader(Refusal& refusal, caller::StatementPart* part = nullptr) : refusal_(refusal), part_(part) {}

  // An Array, for an Array, an ndarray, or a list or tuple of numbers. Else null.
  nb::handle array_object(nb::handle object);
  const Array& array(nb::handle object);
  array::Operand operand(nb::handle object);
  // The same for the input of a ufunc, which may be a memory map too.
  array::Operand ufunc_operand(nb::handle object);
  // As `array`, but it must be the caller's own memory.
  const Array& target(nb::handle object);
  const Array* optional_target(nb::handle out);
  // For `where=`. Null if it is absent or True.
  const Array* mask(nb::handle object);
  std::vector<Array> arrays(nb::handle sequence);

  // These give their default for an absent argument, and those that have no default also for None.
  std::int64_t integer(nb::handle object, std::int64_t otherwise);
  bool flag(nb::handle object, bool otherwise);
  array::Order order(nb::handle object, array::Order otherwise);
  std::optional<DType> dtype(nb::handle object);
  // The dtype to reduce or scan `array` in.
  std::optional<DType> accumulator(nb::handle object, const Array& array);
  // One integer or a sequence of them.
  Dims integers(nb::handle object);
  array::Over over(nb::handle axes, nb::handle keep, const Array& array);

  // `about` is the argument, or the keyword, that a warning should name.
  void require(bool condition, nb::handle about = {}) {
    if (!condition && !refused_) culprit_ = about;
    refused_ |= !condition;
  }
  bool is_refused() const { return refused_; }
  nb::handle culprit() const { return culprit_; }
  // NumPy does the call better, so it is no fallback. This gives what native code then returns.
  nb::object leave_to_numpy() {
    refusal_ = Refusal::Declined;
    return {};
  }
  // Null if the call is refused. `can_fault` says if the work could raise a floating-point fault.
  const Context* context(bool can_fault = true);

 private:
  nb::handle import(nb::object ndarray);

  Refusal& refusal_;
  caller::StatementPart* part_;
  bool refused_ = false;
  nb::handle culprit_;
  Context context_;
  std::vector<nb::object> held_;
};

inline bool is_given(nb::handle object) { return object.is_valid() && !object.is_none(); }

// The arguments of a call by the position of their parameters, null where absent. A call with any other
// argument is refused. "/" and "*" mean what they do in Python, and take no position.
class Parameters {
 public:
  Parameters(Reader& reader, const Call& call, std::initializer_list<std::string_view> names);
  nb::handle operator[](std::size_t position) const { return values_[position]; }

 private:
  std::array<nb::handle, 8> values_;
};

// Native code for one of NumPy's functions or methods. It gives null if the call is refused.
using Native = nb::object (*)(Reader& read, const Call& call);

struct NamedNative {
  const char* name;
  Native native;
};
std::span<const NamedNative> creation_natives();
std::span<const NamedNative> shape_natives();
std::span<const NamedNative> joining_natives();
std::span<const NamedNative> math_natives();
std::span<const NamedNative> indexing_natives();
std::span<const NamedNative> fourier_natives();
std::span<const NamedNative> small_matrix_natives();
std::span<const NamedNative> small_quantile_natives();

// It is also `where` with one argument.
nb::object nonzero(Reader& read, const Call& call);

}  // namespace omnum::binding
