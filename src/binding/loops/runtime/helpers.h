// The functions that compiled loops call. None runs Python code, raises or warns. One that gives a Word or a pointer gives
// 0 where the loop must be left.
#pragma once

#include "backends/cpu/borrowed_loop.h"
#include "binding/loops/runtime/streams.h"

namespace omnum::binding::loops::helpers {

// Python's objects.

Cell* cell(Run* run, Word place, PyObject* holder, Word a, Word b, Word writes) noexcept;
Word resolve(Run* run, Item* item) noexcept;
// Gives an owner its address.
Word borrow(Run* run, Descriptor* owner, Word access) noexcept;
Word claim_stream(Run* run, Stream* stream) noexcept;
// Widens a list's window to an index, if that is within its size.
Word reach(Run* run, List* list, Word index) noexcept;
// For one more item at its end.
Word make_room(Run* run, List* list) noexcept;
// Calls a function of CPython's that has no effects, or a draw's method, on numbers.
// The result replaces the first of them.
Word call_pure(Run* run, PyObject* function, Item* arguments, Word count, PyObject* keywords) noexcept;

// Strings.

PyObject* character(Run* run, PyObject* string, Word index) noexcept;
Word code_point(PyObject* character) noexcept;
// 0 if they are equal.
Word compare_texts(PyObject* a, PyObject* b) noexcept;

// Numbers.

// It gives 0 unless the result fits. The exponent is not negative.
Word integer_power(Word base, Word exponent, Word* result) noexcept;
// As NumPy's scalars divide, or Python's.
void divide_complex(double a_re, double a_im, double b_re, double b_im, Word is_python,
                    double* result) noexcept;
// `math.hypot`, or NaN where its last bit is in doubt.
double hypotenuse(double x, double y) noexcept;

// Arrays. Their elements are dense, unless a Descriptor says otherwise. The engine's loops and the BLAS only add to the
// processor's flags. One that is raised in passing costs an exit, and no more.

// The engine's loop for an operation. `b` is null for one operand.
void map(Word op, Word dtype, void* out, const void* a, const void* b, Word count) noexcept;
// A power of elements, with one exponent.
void raise(Run* run, Word dtype, void* out, const void* bases, const void* exponent, Word count) noexcept;
// NumPy's own loops: for a function of one operand, and for a sum.
void map_by_numpy(Run* run, const cpu::BorrowedLoop* loop, Word size, void* out, const void* in,
                  Word count) noexcept;
void sum_by_numpy(Run* run, const cpu::BorrowedLoop* add, Word size, void* out, const void* in,
                  Word count) noexcept;
// Each row to one element.
void reduce(Word reduction, Word dtype, void* out, const void* in, Word rows, Word cols) noexcept;
// Of real floats.
Word has_negative_zero(Word dtype, const void* in, Word count) noexcept;
// `sizes` has m, k and n, and the row and column strides of `a` and of `b`, in elements.
void multiply(Word dtype, void* out, void* a, void* b, const Word* sizes) noexcept;
// `arguments` has three addresses, three extents, and then the strides.
Word factorise(Run* run, const cpu::BorrowedLoop* loop, const Word* arguments) noexcept;
Word sort(Run* run, Word dtype, void* elements, Word count) noexcept;
// Overwrites the target's elements, and logs the old ones.
Word assign(Run* run, const Descriptor* target, const std::byte* source) noexcept;

}  // namespace omnum::binding::loops::helpers
