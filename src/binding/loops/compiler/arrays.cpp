#include "binding/loops/compiler/arrays.h"

#include <algorithm>

#include "array/promotion.h"
#include "binding/loops/compiler/memory.h"
#include "binding/loops/compiler/numbers.h"

namespace omnum::binding::loops {
namespace {

// A call on small arrays takes the interpreter as long as so many operations on numbers, and one more for so many elements.
constexpr Word kWorkOfCall = 10, kElementsPerWork = 32;
// The last axis is unrolled up to this length, even if the others are not.
constexpr Word kShortRow = 4;

void describe_layout(Compiler& c, const Reg& descriptor, const Variant& array) {
  c.code.store(array.regs[kData], descriptor, offsetof(Descriptor, data));
  c.code.store(word(array.key), descriptor, offsetof(Descriptor, key));
  c.code.store(c.code.widen(array.regs[kIsNdarray]), descriptor, offsetof(Descriptor, is_ndarray));
  for (std::size_t i = kFirstAxis; i < array.regs.size(); ++i)
    c.code.store(array.regs[i], descriptor, descriptor_size(0) + 8 * static_cast<Word>(i - kFirstAxis));
}

void visit_points(Compiler& c, const Shape& shape, int lanes, bool unrolls, std::vector<Reg>& point,
                  const std::function<void(Point, int)>& work) {
  const Reg& extent = shape[point.size()];
  const bool is_last = point.size() + 1 == shape.size();
  const auto visit = [&](const Reg& i, int width) {
    point.push_back(i);
    is_last ? work(point, width) : visit_points(c, shape, lanes, unrolls, point, work);
    point.pop_back();
  };
  if (const std::optional<Word> count = literal(extent);
      count && (unrolls || *count == 1 || (is_last && *count <= kShortRow))) {
    for (Word i = 0; i < *count; ++i) visit(word(i), 0);
    return;
  }
  const Reg rest = is_last && lanes > 0
                       ? c.code.repeat(word(0), extent, lanes, [&](const Reg& i) { visit(i, lanes); })
                       : word(0);
  c.code.repeat(rest, extent, 1, [&](const Reg& i) { visit(i, 0); });
}

// Builds an array from a tuple or a list, whose items may be sequences or arrays in turn.
class Stacker {
 public:
  explicit Stacker(Compiler& c) : c_(c) {}

  Variant stack(const Variant& sequence, std::optional<DType> given) {
    note_dtypes(sequence, 0);
    if (!highest_) throw Stop("an array from an empty sequence");
    const DType dtype = given.value_or(*highest_);
    // Where the items' types vary, the dtype is the highest only if some item has that.
    must_see_ = !given && certain_ != highest_;
    if (must_see_) c_.code.store(word(0), Emitter::scratch(), kSeenAt);
    Shape shape;
    measure(sequence, shape);
    const Variant result = new_array(c_, dtype, shape, bit(false));
    fill(result, sequence);
    if (must_see_)
      c_.code.guard_nonzero(c_.code.load(kWord, Emitter::scratch(), kSeenAt), "an array whose dtype varies");
    return result;
  }

 private:
  static constexpr Word kSeenAt = 248;

  void note_dtypes(const Value& value, int depth) {
    require(depth <= kMostAxes, "an array with many axes");
    for (const Variant& each : value.variants()) {
      if (each.is(Form::Number) || each.has_elements()) {
        highest_ = array::promote(highest_.value_or(DType::Bool), each.dtype());
        if (value.variants().size() == 1)
          certain_ = array::promote(certain_.value_or(DType::Bool), each.dtype());
        continue;
      }
      require(value.variants().size() == 1 && (each.is(Form::List) || each.is(Form::Tuple)),
              format("an array from {}", each.description()));
      if (each.is(Form::List)) note_dtypes(items_pattern(c_, each), depth + 1);
      for (const Value& item : each.items) note_dtypes(item, depth + 1);
    }
  }

  void measure(const Value& value, Shape& shape) {
    if (value.may_be(Form::Number)) return;
    const Variant& first = value.only();
    if (first.has_elements()) {
      std::ranges::copy(shape_of(first), std::back_inserter(shape));
      return;
    }
    require(first.is(Form::List) || !first.items.empty(), "an array from an empty sequence");
    shape.push_back(first.is(Form::List) ? list_size(c_, first) : word(std::ssize(first.items)));
    measure(first.is(Form::List) ? list_item(c_, first, word(0)) : first.items[0], shape);
  }

  void fill(const Variant& target, const Value& value) {
    constexpr std::string_view kRagged = "an array from sequences of different lengths";
    if (target.rank() == 0) {
      c_.each(value, [&](const Variant& number) {
        store_elements(c_, target.dtype(), target.regs[kData],
                       elements_of(c_, as_element(c_, number, target.dtype())));
        if (must_see_ && number.dtype() == target.dtype())
          c_.code.store(word(1), Emitter::scratch(), kSeenAt);
        return Value();
      });
      return;
    }
    const Variant& source = value.only();
    if (source.has_elements()) {
      require(
          source.rank() == target.rank() && array::promote(source.dtype(), target.dtype()) == target.dtype(),
          kRagged);
      for (std::size_t axis = 0; axis < source.rank(); ++axis)
        c_.code.guard(c_.code.compare("eq", source.extent(axis), target.extent(axis)), kRagged);
      const Variant elements = cast_elements(c_, source, target.dtype());
      for_each_point(c_, shape_of(target), elements.formula->lanes, [&](Point point, int lanes) {
        store_elements(c_, target.dtype(), address_of(c_, target, point), elements.formula->at(point, lanes));
      });
      return;
    }
    require(source.is(Form::List) || source.is(Form::Tuple), kRagged);
    const Reg length = source.is(Form::List) ? list_size(c_, source) : word(std::ssize(source.items));
    c_.code.guard(c_.code.compare("eq", length, target.extent(0)), kRagged);
    for (Word i = 0; i < std::ssize(source.items); ++i) fill(part_of(target, word(i)), source.items[i]);
    if (source.is(Form::Tuple)) return;
    c_.code.repeat(word(0), length, 1,
                   [&](const Reg& i) { fill(part_of(target, i), list_item(c_, source, i)); });
    reload_log(c_);
  }

  // It may have no axes.
  Variant part_of(Variant target, const Reg& i) {
    target.regs[kData] = address_of(c_, target, {&i, 1});
    target.regs.erase(target.regs.begin() + kFirstAxis, target.regs.begin() + kFirstAxis + 2);
    target.key = array_key(target.dtype(), target.rank() - 1);
    return target;
  }

  Compiler& c_;
  std::optional<DType> highest_, certain_;
  bool must_see_ = false;
};

}  // namespace

void describe(Compiler& c, const Reg& descriptor, const Variant& array) {
  c.code.store(array.regs[kOwner], descriptor, offsetof(Descriptor, owner));
  c.code.store(array.regs[kIdentity], descriptor, offsetof(Descriptor, identity));
  describe_layout(c, descriptor, array);
}

Shape shape_of(const Variant& array) {
  Shape shape;
  for (std::size_t axis = 0; axis < array.rank(); ++axis) shape.push_back(array.extent(axis));
  return shape;
}

Reg element_count(Compiler& c, const Shape& shape) {
  Reg count = word(1);
  for (const Reg& extent : shape) count = c.code.checked("mul", count, extent);
  return count;
}

Reg small_count(Compiler& c, const Shape& shape) {
  constexpr std::string_view kLarge = "a statement on large arrays, which the fused kernels run";
  const Reg count = element_count(c, shape);
  require(c.code.bounds(count).likely.value_or(0) < c.mode.large, kLarge);
  c.code.guard(c.code.compare("ult", count, c.mode.large), kLarge);
  return count;
}

Variant new_array(Compiler& c, DType dtype, const Shape& shape, const Reg& is_ndarray) {
  Emitter& code = c.code;
  require(!shape.empty() && shape.size() <= kMostAxes, "an array with no axes, or with many");
  const Reg count = small_count(c, shape);
  c.operations += kWorkOfCall;
  if (!is_literal(count)) c.add_work(code.builder.binary("udiv", count, word(kElementsPerWork)));
  Reg bytes = code.multiply(count, size_of(dtype));
  if (size_of(dtype) < 8)
    bytes = is_literal(bytes) ? word((literal(bytes).value_or(0) + 7) & -8)
                              : code.builder.binary("and", code.add(bytes, 7), word(-8));
  const Reg owner = allocate(c, code.add(bytes, descriptor_size(shape.size())));
  std::vector<Reg> strides(shape.size(), word(size_of(dtype)));
  for (std::size_t axis = shape.size() - 1; axis > 0; --axis)
    strides[axis - 1] = code.multiply(strides[axis], shape[axis]);
  Variant array = view_of({Form::Array, array_key(dtype, 0), {is_ndarray, owner}},
                          code.add(owner, descriptor_size(shape.size())), shape, strides);
  array.regs[kIdentity] = word(0);
  code.store(word(0), owner, offsetof(Descriptor, object));
  code.store(word(kMayWrite), owner, offsetof(Descriptor, access));
  describe_layout(c, owner, array);
  return array;
}

Variant view_of(const Variant& array, const Reg& data, const Shape& shape, const std::vector<Reg>& strides) {
  require(shape.size() <= kMostAxes, "an array with many axes");
  Variant view{Form::Array,
               array_key(array.dtype(), shape.size()),
               {array.regs[kIsNdarray], array.regs[kOwner], word(kNameless), data},
               {},
               array.regions};
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    view.regs.insert(view.regs.end(), {shape[axis], strides[axis]});
  return view;
}

Reg address_of(Compiler& c, const Variant& array, Point point) {
  Reg address = array.regs[kData];
  for (std::size_t axis = 0; axis < point.size(); ++axis)
    address = c.code.add(address, c.code.multiply(point[axis], array.stride(axis)));
  return address;
}

Elements load_elements(Compiler& c, DType dtype, const Reg& address, int lanes) {
  const RegType type = RegType::of(dtype, lanes);
  const Reg re = c.code.load(type, address);
  if (dtype == DType::Bool) return c.code.operations.from_bytes(re);
  return {re, kind_of(dtype) == kComplex ? c.code.load(type, address, size_of(dtype) / 2) : Reg()};
}

void store_elements(Compiler& c, DType dtype, const Reg& address, const Elements& elements) {
  c.code.store(elements.re, address);
  if (kind_of(dtype) == kComplex) c.code.store(elements.im, address, size_of(dtype) / 2);
}

void for_each_point(Compiler& c, const Shape& shape, int lanes, const std::function<void(Point, int)>& work) {
  Word count = 1;
  for (const Reg& extent : shape)
    count = std::min(count * std::min(literal(extent).value_or(kLongestAxis), kMostUnrolled + 1),
                     kMostUnrolled + 1);
  std::vector<Reg> point;
  visit_points(c, shape, lanes, count <= kMostUnrolled, point, work);
}

Variant copy_of(Compiler& c, const Variant& elements) {
  const Variant source = cast_elements(c, elements, elements.dtype());
  const Variant result = new_array(c, source.dtype(), shape_of(source), source.regs[kIsNdarray]);
  for_each_point(c, shape_of(source), source.formula->lanes, [&](Point point, int lanes) {
    const Elements each = source.formula->at(point, lanes);
    store_elements(c, result.dtype(), address_of(c, result, point), each);
  });
  return result;
}

Variant dense(Compiler& c, const Variant& elements) {
  Word stride = size_of(elements.dtype());  // 0 once it is not known
  bool is_dense = elements.is(Form::Array);
  for (std::size_t axis = elements.rank(); is_dense && axis-- > 0;) {
    is_dense = stride != 0 && literal(elements.stride(axis)) == stride;
    stride *= literal(elements.extent(axis)).value_or(0);
  }
  return is_dense ? elements : copy_of(c, elements);
}

Value computed(Compiler& c, const Value& value) {
  const Variant* const pending = value.as(Form::Formula);
  if (pending == nullptr) return value;
  // Hazard: a result has the order in memory that NumPy gives it.
  c.code.guard(pending->formula->is_in_c_order, "a result that is not in C order");
  return copy_of(c, *pending);
}

Variant array_from(Compiler& c, const Variant& sequence, std::optional<DType> dtype) {
  require(sequence.is(Form::List) || sequence.is(Form::Tuple),
          format("an array from {}", sequence.description()));
  return Stacker(c).stack(sequence, dtype);
}

}  // namespace omnum::binding::loops
