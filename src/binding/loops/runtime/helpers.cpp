#include "binding/loops/runtime/helpers.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>

#include "array/elementwise.h"
#include "backends/cpu/loops.h"
#include "backends/cpu/routines/matrix_product.h"
#include "binding/loops/runtime/heap.h"
#include "binding/loops/runtime/undo_log.h"
#include "binding/object/array_object.h"
#include "binding/object/own_objects.h"
#include "binding/object/scalars.h"
#include "runtime/extended_precision.h"
#include "runtime/faults.h"

namespace omnum::binding::loops::helpers {
namespace {

// A list of up to so many items grows in the arena, where it costs nothing to free.
constexpr Word kLongestListInArena = 1024;

// Runs code that may clear the processor's flags. Unless they are `exact`, the flags that it raises mean nothing.
template <class Body> void keeping_faults(Run& run, bool are_exact, const Body& body) {
  run.faults |= take_raised_faults();
  body();
  if (!are_exact) set_raised_faults(0);
}

// The interpreter will meet the error again, and raise it.
template <class Body> auto or_leave(const Body& body) noexcept -> decltype(body()) try {
  return body();
} catch (...) {
  return {};
}

template <class T> bool assign_row(Run& run, std::byte* target, const Descriptor::Axis& axis,
                                   const std::byte* source) {
  constexpr Word kSize = sizeof(T);
  if (axis.stride != kSize) return log_and_scatter<T>(run, target, axis.stride, source, axis.extent);
  if (!log_bytes(run, target, axis.extent * kSize)) return false;
  std::memcpy(target, source, axis.extent * kSize);
  return true;
}

template <class T> bool assign_rows(Run& run, std::byte* target, std::span<const Descriptor::Axis> axes,
                                    const std::byte*& source) {
  if (axes.size() == 1)
    return assign_row<T>(run, target, axes[0], std::exchange(source, source + axes[0].extent * sizeof(T)));
  for (Word i = 0; i < axes[0].extent; ++i) {
    if (!assign_rows<T>(run, target + i * axes[0].stride, axes.subspan(1), source)) return false;
  }
  return true;
}

}  // namespace

Cell* cell(Run* run, Word place, PyObject* holder, Word a, Word b, Word writes) noexcept {
  return or_leave([&] { return run->heap->cell(static_cast<Place>(place), holder, a, b, writes != 0); });
}

Word resolve(Run* run, Item* item) noexcept {
  return or_leave([&] { return run->heap->resolve(*item), Word{1}; });
}

Word borrow(Run* run, Descriptor* owner, Word access) noexcept {
  std::byte* data = nullptr;
  if (owner->is_ndarray != 0) {
    // NumPy has a flag of its own for an array that warns when it is written.
    constexpr unsigned kWarnsOnWrite = 1U << 31U;
    const auto flags = static_cast<unsigned>(PyArray_FLAGS(as_ndarray(owner->object)));
    // Hazard: a loop does not write a read-only ndarray.
    if (access == kMayWrite && (flags & (NPY_ARRAY_WRITEABLE | kWarnsOnWrite)) != NPY_ARRAY_WRITEABLE)
      return 0;
    data = static_cast<std::byte*>(PyArray_DATA(as_ndarray(owner->object)));
  } else {
    const Array& array = object_of(owner->object).array;
    // Hazard: a loop does not write a read-only array.
    if (access == kMayWrite && !array.writeable) return 0;
    if (array.buffer->home != nullptr && array.buffer->is_tensor) return 0;
    const Lock lock;
    Intent intent = Intent::Read;
    // Hazard: a loop's writes wait for the pending readers of their array.
    if (access == kMayWrite) intent = Intent::Write;
    data = array.buffer->host_if_ready(intent);
    if (data == nullptr && array.size() > 0) {
      run->heap->awaited = owner->object;
      run->heap->awaited_access = static_cast<Access>(access);
      return 0;
    }
    if (data != nullptr) data += array.layout.offset * size_of(array.dtype);
  }
  if (owner->access != kNoAccess && owner->data != data) return 0;
  owner->data = data;
  owner->access = access;
  return 1;
}

Word claim_stream(Run* run, Stream* stream) noexcept {
  return or_leave([&] { return Word{run->heap->streams.claim(*run, *stream)}; });
}

Word reach(Run* run, List* list, Word index) noexcept {
  // Hazard: an index beyond a list's end is the interpreter's to refuse.
  if (index < 0 || index >= list->size) return 0;
  if (!log_bytes(*run, list, sizeof *list)) return 0;
  return or_leave([&] { return run->heap->reach(*list, index), Word{1}; });
}

Word make_room(Run* run, List* list) noexcept {
  if (list->after > 0 && reach(run, list, list->size - 1) == 0) return 0;
  if (list->size < list->capacity) return 1;
  if (!log_bytes(*run, list, sizeof *list)) return 0;
  return or_leave([&] {
    const Word count = 3 * (list->capacity - list->floor) + 8;
    const Word bytes = count * static_cast<Word>(sizeof(Item));
    const bool is_in_arena = count <= kLongestListInArena && run->arena.now + bytes <= run->arena.end;
    move_window(*list, list->floor, list->floor + count,
                is_in_arena ? pointer_to<Item>(std::exchange(run->arena.now, run->arena.now + bytes))
                            : run->heap->allocate<Item>(count));
    return Word{1};
  });
}

Word call_pure(Run* run, PyObject* function, Item* arguments, Word count, PyObject* keywords) noexcept {
  return or_leave([&] {
    std::array<nb::object, 4> boxed;
    std::array<PyObject*, boxed.size()> values{};
    for (Word i = 0; i < count; ++i) values[i] = (boxed[i] = run->heap->box(arguments[i])).ptr();
    nb::object result;
    const nb::object callee =
        is_function(function) ? nb::getattr(function, "__wrapped__") : nb::borrow(function);
    const Word positional = count - (keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0);
    keeping_faults(*run, false, [&] {
      result = checked(PyObject_Vectorcall(callee.ptr(), values.data(), positional, keywords));
    });
    arguments[0] = run->heap->unbox(result);
    return Word{1};
  });
}

PyObject* character(Run* run, PyObject* string, Word index) noexcept {
  // Python has one object for each of these.
  static std::array<PyObject*, 256> latin{};
  const Py_UCS4 code = PyUnicode_READ_CHAR(string, index);
  if (code < latin.size() && latin[code] != nullptr) return latin[code];
  return or_leave([&] {
    const nb::object made = checked(PyUnicode_FromOrdinal(static_cast<int>(code)));
    run->heap->unbox(made);
    return code < latin.size() ? latin[code] = made.inc_ref().ptr() : made.ptr();
  });
}

Word code_point(PyObject* character) noexcept { return PyUnicode_READ_CHAR(character, 0); }
Word compare_texts(PyObject* a, PyObject* b) noexcept { return PyUnicode_Compare(a, b); }

Word integer_power(Word base, Word exponent, Word* result) noexcept {
  for (*result = 1; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1 && __builtin_mul_overflow(*result, base, result)) return 0;
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return 0;
  }
  return 1;
}

// Both follow Smith. Python divides by the scale, and NumPy multiplies by its reciprocal.
void divide_complex(double a_re, double a_im, double b_re, double b_im, Word is_python,
                    double* result) noexcept {
  const bool is_wide = std::abs(b_re) >= std::abs(b_im);
  const double ratio = is_wide ? b_im / b_re : b_re / b_im;
  const double scale = is_wide ? b_re + b_im * ratio : b_im + b_re * ratio;
  const double re = is_wide ? a_re + a_im * ratio : a_re * ratio + a_im;
  const double im = is_wide ? a_im - a_re * ratio : a_im * ratio - a_re;
  result[0] = is_python != 0 ? re / scale : re * (1 / scale);
  result[1] = is_python != 0 ? im / scale : im * (1 / scale);
}

// Python's own is correctly rounded but for results that are next to a tie, which a wider type shows.
double hypotenuse(double x, double y) noexcept {
  constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
  if (LDBL_MANT_DIG != 64) return kUnknown;
  return in_extended_precision([&] {
    const long double length =
        __builtin_sqrtl(static_cast<long double>(x) * x + static_cast<long double>(y) * y);
    if (!(length > 1e-100L && length < 1e100L)) return kUnknown;
    const auto low = static_cast<double>(length * (1 - 0x1p-61L));
    return low == static_cast<double>(length * (1 + 0x1p-61L)) ? low : kUnknown;
  });
}

void map(Word op, Word dtype, void* out, const void* a, const void* b, Word count) noexcept {
  cpu::loops().elementwise(static_cast<Op>(op), static_cast<DType>(dtype), 0)(out, a, b, nullptr, count);
}

void raise(Run* run, Word dtype, void* out, const void* bases, const void* exponent, Word count) noexcept {
  const Scalar value = Scalar::load(static_cast<DType>(dtype), exponent);
  Op op = Op::Power;
  keeping_faults(*run, false, [&] { op = array::power_shortcut(value.dtype, value, true); });
  if (info(op).arity == 1) return map(static_cast<Word>(op), dtype, out, bases, nullptr, count);
  if (const cpu::Loop loop = cpu::loops().elementwise(op, value.dtype, 2))
    return loop(out, bases, exponent, nullptr, count);
  for (Word i = 0; i < count; ++i) value.store(static_cast<std::byte*>(out) + i * size_of(value.dtype));
  map(static_cast<Word>(op), dtype, out, bases, out, count);
}

void map_by_numpy(Run* run, const cpu::BorrowedLoop* loop, Word size, void* out, const void* in,
                  Word count) noexcept {
  const std::array<const void*, 2> operands{in, out};
  const std::array<std::intptr_t, 2> strides{size, size};
  keeping_faults(*run, true, [&] { (*loop)(operands.data(), &count, strides.data()); });
  collect_library_faults();
}

void sum_by_numpy(Run* run, const cpu::BorrowedLoop* add, Word size, void* out, const void* in,
                  Word count) noexcept {
  const std::array<const void*, 3> operands{std::memset(out, 0, size), in, out};
  const std::array<std::intptr_t, 3> strides{0, size, 0};
  keeping_faults(*run, true, [&] { (*add)(operands.data(), &count, strides.data()); });
}

void reduce(Word reduction, Word dtype, void* out, const void* in, Word rows, Word cols) noexcept {
  const auto kind = static_cast<Reduction>(reduction);
  const auto type = static_cast<DType>(dtype);
  if (cols == 0) {
    std::memset(out, 0, rows * size_of(type));
    return;
  }
  cpu::reduce_rows(kind, {static_cast<std::byte*>(const_cast<void*>(in)), type},
                   {static_cast<std::byte*>(out), type}, rows, cols);
}

Word has_negative_zero(Word dtype, const void* in, Word count) noexcept {
  const auto has = [&]<class Bits>(Bits sign) {
    const std::span elements(static_cast<const Bits*>(in), count);
    return std::ranges::find(elements, sign) != elements.end() ? 1 : 0;
  };
  return static_cast<DType>(dtype) == DType::F32 ? has(INT32_MIN) : has(INT64_MIN);
}

void multiply(Word dtype, void* out, void* a, void* b, const Word* sizes) noexcept {
  const auto type = static_cast<DType>(dtype);
  const Word m = sizes[0];
  const Word k = sizes[1];
  const Word n = sizes[2];
  if (m * k * n == 0) {
    std::memset(out, 0, m * n * size_of(type));
    return;
  }
  cpu::multiply_matrices({type,
                          1,
                          m,
                          k,
                          n,
                          {static_cast<std::byte*>(a), 0, sizes[3], sizes[4]},
                          {static_cast<std::byte*>(b), 0, sizes[5], sizes[6]},
                          {static_cast<std::byte*>(out), 0, n, 1}});
}

// The loop tells of a singular matrix by a flag.
Word factorise(Run* run, const cpu::BorrowedLoop* loop, const Word* arguments) noexcept {
  bool has_failed = false;
  keeping_faults(*run, false, [&] {
    (*loop)(reinterpret_cast<const void* const*>(arguments), arguments + 3, arguments + 6);
    collect_library_faults();
    has_failed = raised_faults() != 0 || PyErr_Occurred() != nullptr;
  });
  PyErr_Clear();
  return has_failed ? 0 : 1;
}

Word sort(Run* run, Word dtype, void* elements, Word count) noexcept {
  int status = 0;
  const PyArray_ArrFuncs& functions = *PyDataType_GetArrFuncs(descr_of(static_cast<DType>(dtype)));
  if (functions.sort[NPY_QUICKSORT] == nullptr) return 0;
  if (count > 1)
    keeping_faults(*run, false, [&] { status = functions.sort[NPY_QUICKSORT](elements, count, nullptr); });
  return status == 0 ? 1 : 0;
}

Word assign(Run* run, const Descriptor* target, const std::byte* source) noexcept {
  return with_type(dtype_in(target->key), [&]<class T>(std::type_identity<T>) {
    return Word{assign_rows<T>(*run, target->data, {target->axes, rank_in(target->key)}, source)};
  });
}

}  // namespace omnum::binding::loops::helpers
