// Arrays within a loop: views, temporaries, and statements on them. Each has the bits that the eager path gives it.
#pragma once

#include "binding/loops/compiler/compiler.h"

namespace omnum::binding::loops {

inline constexpr Word kLongestAxis = Word{1} << 48;
// A block of up to so many bytes is taken from the arena without a check.
inline constexpr Word kLargestUnchecked = 1024;
// Work on up to so many elements is unrolled, if their number is known.
inline constexpr Word kMostUnrolled = 12;

using Shape = std::vector<Reg>;
using Point = std::span<const Reg>;

// Elementwise work that has not been written yet, so that an expression becomes one loop.
struct Formula {
  // So many elements along the last axis, or with 0 lanes one as a scalar.
  std::function<Elements(Point, int lanes)> at;
  int lanes;          // that `at` should be asked for
  Reg is_in_c_order;  // NumPy would give the result another layout otherwise, which no temporary has.
};

// Who computes an operation. NumPy's loops do not all have the bits of ours.
enum class Caller : std::uint8_t {
  Omnum,     // one of our functions
  Operator,  // an operator, a method or one of NumPy's own ufuncs: NumPy, unless it has one of our arrays
};

// Temporaries: arrays.cpp.

constexpr Word descriptor_size(std::size_t rank) {
  return offsetof(Descriptor, axes) + rank * sizeof(Descriptor::Axis);
}
void describe(Compiler& c, const Reg& descriptor, const Variant& array);
Shape shape_of(const Variant& array);
Reg element_count(Compiler& c, const Shape& shape);
// The same, with an exit if the work on them is large.
Reg small_count(Compiler& c, const Shape& shape);
// Dense, with its contents undefined.
Variant new_array(Compiler& c, DType dtype, const Shape& shape, const Reg& is_ndarray);
Variant view_of(const Variant& array, const Reg& data, const Shape& shape, const std::vector<Reg>& strides);
Reg address_of(Compiler& c, const Variant& array, Point point);
Elements load_elements(Compiler& c, DType dtype, const Reg& address, int lanes = 0);
void store_elements(Compiler& c, DType dtype, const Reg& address, const Elements& elements);
void for_each_point(Compiler& c, const Shape& shape, int lanes,
                    const std::function<void(Point, int lanes)>& work);
// A new temporary with the elements of an array or a formula, in C order whatever NumPy's would be.
Variant copy_of(Compiler& c, const Variant& elements);
// The array itself if it is known to be dense, and else a copy.
Variant dense(Compiler& c, const Variant& elements);
// A formula becomes an array. Any other value is passed on.
Value computed(Compiler& c, const Value& value);
// As `np.array` makes it from numbers, arrays and sequences of those.
Variant array_from(Compiler& c, const Variant& sequence, std::optional<DType> dtype = {});

// Elementwise work: formulas.cpp.

Variant formula(DType dtype, const Shape& shape, const Reg& is_ndarray, Formula elements);
// Of a number, an array or a formula.
Variant broadcast(Compiler& c, const Variant& operand, const Shape& shape);
Shape broadcast_shape(std::span<const Variant> operands);
Variant cast_elements(Compiler& c, const Variant& elements, DType dtype);
// A ufunc. On numbers alone it gives a number.
Value apply(Compiler& c, Op op, std::vector<Variant> operands, Caller caller);
// By the engine's own loop, on numbers of one dtype.
Elements map_numbers(Compiler& c, Op op, std::span<const Variant> numbers);
// True if the interpreter would have NumPy compute what makes such a result.
inline Reg is_by_numpy(Compiler& c, const Reg& is_ndarray) {
  return c.code.either(bit(c.mode.is_strict), is_ndarray);
}
// Exits if NumPy would do the work.
void guard_ours(Compiler& c, const Reg& by_numpy, std::string_view work);

// Indexing: indexing.cpp.

// An index that may count from the end, as one that does not. It is not checked.
Reg from_either_end(Compiler& c, const Reg& index, const Reg& length);
struct Progression {
  Reg first, count, step;
};
// As `slice.indices` finds them.
Progression indices_of(Compiler& c, const Variant& slice, const Reg& length);
// The index is known to be within the first axis.
Variant row_of(Compiler& c, const Variant& array, const Reg& index);
Variant index_array(Compiler& c, const Variant& array, const Value& key);
void assign_to_index(Compiler& c, const Variant& array, const Value& key, const Value& value);
// False unless the key picks one element. Else `update` gives its new value from its old one.
bool update_element(Compiler& c, const Variant& array, const Value& key,
                    const std::function<Value(const Variant&)>& update);
void assign(Compiler& c, const Variant& target, const Variant& source);

// Reductions and products: reductions.cpp.

// With no axis, it is over all. The elements are cast to `dtype` first.
Variant reduce(Compiler& c, Reduction reduction, const Variant& elements, DType dtype, const Value& axis,
               Caller caller);
Variant multiply(Compiler& c, const Variant& a, const Variant& b, Caller caller);

}  // namespace omnum::binding::loops
