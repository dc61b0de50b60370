// `array[key]`, read and written.
#include <algorithm>

#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/memory.h"
#include "binding/loops/compiler/numbers.h"
#include "binding/loops/runtime/helpers.h"

namespace omnum::binding::loops {
namespace {

Reg checked_index(Compiler& c, const Reg& index, const Reg& extent) {
  const Reg i = from_either_end(c, index, extent);
  // Hazard: an index beyond an array's end is the interpreter's to refuse.
  c.code.guard(c.code.compare("ult", i, extent), "an index that is out of range");
  return i;
}

// What a key picks: a view, whose first axes may be left to arrays of indices, or to a mask.
struct Selection {
  Variant view;
  std::vector<Variant> indices;

  bool is_element() const { return view.rank() == 0; }
  bool is_masked() const { return !indices.empty() && indices[0].dtype() == DType::Bool; }
};

Selection select(Compiler& c, const Variant& array, const Value& key) {
  Emitter& code = c.code;
  const std::vector<Value> keys = key.as(Form::Tuple) != nullptr ? key.only().items : std::vector{key};
  const auto is_ellipsis = [](const Value& each) {
    return each.as(Form::Known) != nullptr && each.only().object() == Py_Ellipsis;
  };
  const auto ellipses = static_cast<std::size_t>(std::ranges::count_if(keys, is_ellipsis));
  const std::size_t taking = keys.size() - ellipses - std::ranges::count_if(keys, &Value::is_none);
  require(ellipses <= 1 && taking <= array.rank(), "too many indices");
  Selection result;
  Shape shape;
  std::vector<Reg> strides;
  Reg data = array.regs[kData];
  std::size_t axis = 0;
  const auto keep_axes = [&](std::size_t count) {
    for (; count > 0; --count, ++axis) {
      shape.push_back(array.extent(axis));
      strides.push_back(array.stride(axis));
    }
  };
  for (const Value& each : keys) {
    if (is_ellipsis(each)) {
      keep_axes(array.rank() - taking);
    } else if (each.is_none()) {
      shape.push_back(word(1));
      strides.push_back(word(0));
    } else if (const Variant* const slice = each.as(Form::Slice)) {
      const Progression picked = indices_of(c, *slice, array.extent(axis));
      data = code.add(data, code.multiply(picked.first, array.stride(axis)));
      shape.push_back(picked.count);
      strides.push_back(code.multiply(array.stride(axis++), picked.step));
    } else if (each.may_be(Form::Number)) {
      data = code.add(
          data, code.multiply(checked_index(c, as_index(c, each), array.extent(axis)), array.stride(axis)));
      ++axis;
    } else {
      require(shape.size() == result.indices.size(), "an array of indices after a slice");
      const Variant indices = each.only().has_elements() ? each.only() : array_from(c, each.only());
      const bool is_mask = indices.dtype() == DType::Bool;
      require(is_mask ? keys.size() == 1 && indices.rank() <= array.rank()
                      : kind_of(indices.dtype()) == kInteger && indices.dtype() != DType::U64,
              format("{} as an index", indices.description()));
      result.indices.push_back(indices);
      keep_axes(1);
    }
  }
  keep_axes(array.rank() - axis);
  require(!shape.empty() || ellipses == 0, "an array with no axes");
  result.view = view_of(array, data, shape, strides);
  return result;
}

// Finds the elements that arrays of indices pick.
class Gather {
 public:
  Gather(Compiler& c, Selection selection)
      : shape(broadcast_shape(selection.indices)), c_(c), selection_(std::move(selection)) {
    for (Variant& each : selection_.indices) each = broadcast(c, cast_elements(c, each, DType::I64), shape);
    leading_ = shape.size();
    for (std::size_t axis = selection_.indices.size(); axis < selection_.view.rank(); ++axis) {
      shape.push_back(selection_.view.extent(axis));
      // The indices are checked only as they are used.
      c.code.guard_nonzero(shape.back(), "indices into an empty array");
    }
  }

  Reg address(Point point) const {
    std::vector<Reg> own;
    own.reserve(selection_.indices.size());
    for (const Variant& each : selection_.indices)
      own.push_back(checked_index(c_, each.formula->at(point.first(leading_), 0).re,
                                  selection_.view.extent(own.size())));
    own.insert(own.end(), point.begin() + static_cast<std::ptrdiff_t>(leading_), point.end());
    return address_of(c_, selection_.view, own);
  }

  Reg is_in_c_order() const {
    Reg all = cast_elements(c_, selection_.view, selection_.view.dtype()).formula->is_in_c_order;
    for (const Variant& each : selection_.indices) all = c_.code.both(all, each.formula->is_in_c_order);
    return all;
  }

  Shape shape;

 private:
  Compiler& c_;
  Selection selection_;
  std::size_t leading_;
};

// As a formula over the leading axes of the array.
Variant checked_mask(Compiler& c, const Selection& selection) {
  const Variant& mask = selection.indices[0];
  for (std::size_t axis = 0; axis < mask.rank(); ++axis)
    c.code.guard(c.code.compare("eq", mask.extent(axis), selection.view.extent(axis)),
                 "a mask of another shape");
  return cast_elements(c, mask, DType::Bool);
}

Variant compress(Compiler& c, const Selection& selection) {
  Emitter& code = c.code;
  const Variant& array = selection.view;
  const Variant mask = checked_mask(c, selection);
  require(mask.rank() == array.rank(), "a mask of rows");
  Variant result = new_array(c, array.dtype(), {element_count(c, shape_of(array))}, array.regs[kIsNdarray]);
  code.store(word(0), Emitter::scratch());
  for_each_point(c, shape_of(array), 0, [&](Point point, int /*lanes*/) {
    const Reg count = code.load(kWord, Emitter::scratch());
    store_elements(c, array.dtype(), address_of(c, result, {&count, 1}),
                   load_elements(c, array.dtype(), address_of(c, array, point)));
    code.store(code.add(count, code.widen(mask.formula->at(point, 0).truth)), Emitter::scratch());
  });
  result.regs[kFirstAxis] = code.bounded(code.load(kWord, Emitter::scratch()), {0, kLongestAxis});
  code.store(result.extent(0), result.regs[kOwner], descriptor_size(0));
  return result;
}

void note_write(Compiler& c, const Variant& array) {
  for (const std::string& region : array.regions) c.note(c.guesses.written, region);
  ++c.effects;
}

void overwrite(Compiler& c, DType dtype, const Reg& address, const Elements& elements) {
  // Hazard: a write to an element is undone with its iteration.
  log_bytes(c, address, size_of(dtype));
  store_elements(c, dtype, address, elements);
}

void overwrite_element(Compiler& c, const Variant& element, const Value& value) {
  const Value converted =
      c.each(value, [&](const Variant& number) { return as_element(c, number, element.dtype()); });
  note_write(c, element);
  overwrite(c, element.dtype(), element.regs[kData], elements_of(c, converted.only()));
}

// A formula of that dtype and shape.
Variant values_for(Compiler& c, const Variant& source, DType dtype, const Shape& shape) {
  if (source.is(Form::Number)) return broadcast(c, as_element(c, source, dtype), shape);
  return broadcast(c, cast_elements(c, source.has_elements() ? source : array_from(c, source, dtype), dtype),
                   shape);
}

void scatter(Compiler& c, Selection selection, const Variant& source) {
  const DType dtype = selection.view.dtype();
  note_write(c, selection.view);
  // The indices and the values may be among what is overwritten.
  for (Variant& each : selection.indices) each = copy_of(c, each);
  const Gather gather(c, std::move(selection));
  const Variant values = copy_of(c, values_for(c, source, dtype, gather.shape));
  for_each_point(c, gather.shape, 0, [&](Point point, int /*lanes*/) {
    reload_log(c);
    const Reg address = gather.address(point);
    overwrite(c, dtype, address, load_elements(c, dtype, address_of(c, values, point)));
  });
  reload_log(c);
  c.check_meter(kLog);
}

}  // namespace

Reg from_either_end(Compiler& c, const Reg& index, const Reg& length) {
  const Reg is_negative = c.code.compare("slt", index, 0);
  if (literal(is_negative) == 0) return index;
  Reg wrapped = c.code.add(index, length);
  if (is_literal(is_negative)) return wrapped;
  const std::optional<Word> likely = c.code.bounds(c.code.bounds(index).likely < 0 ? wrapped : index).likely;
  return c.code.bounded(c.code.select(is_negative, wrapped, index),
                        {.likely = c.code.bounds(index).likely ? likely : std::nullopt});
}

Progression indices_of(Compiler& c, const Variant& slice, const Reg& length) {
  Emitter& code = c.code;
  const Reg step = slice.items[2].is_none() ? word(1) : as_index(c, slice.items[2]);
  const bool is_forward = code.bounds(step).likely.value_or(1) > 0;
  code.guard(is_forward ? code.is_within(step, 1, INT32_MAX) : code.is_within(step, -INT32_MAX, -1),
             "a step that changes its sign");
  const Reg low = word(is_forward ? 0 : -1);
  const Reg high = is_forward ? length : code.add(length, -1);
  const auto bound = [&](const Value& given, const Reg& otherwise) {
    return given.is_none() ? otherwise
                           : code.least(code.most(from_either_end(c, as_index(c, given), length), low), high);
  };
  const Reg first = bound(slice.items[0], is_forward ? low : high);
  const Reg stop = bound(slice.items[1], is_forward ? high : low);
  Reg count = code.most(is_forward ? code.subtract(stop, first) : code.subtract(first, stop), word(0));
  if (const Reg size = code.magnitude(step); literal(size) != 1) {
    const Reg padded = code.add(code.add(count, size), -1);
    count = is_literal(padded) && is_literal(size)
                ? word(literal(padded).value_or(0) / literal(size).value_or(1))
                : code.bounded(code.builder.binary("udiv", padded, size), {0, kLongestAxis});
  }
  return {first, count, step};
}

Variant row_of(Compiler& c, const Variant& array, const Reg& index) {
  const Reg data = address_of(c, array, {&index, 1});
  if (array.rank() == 1) return number_from(c, array.dtype(), load_elements(c, array.dtype(), data));
  Variant row = array;
  row.key = array_key(array.dtype(), array.rank() - 1);
  row.regs.erase(row.regs.begin() + kFirstAxis, row.regs.begin() + kFirstAxis + 2);
  row.regs[kIdentity] = word(kNameless);
  row.regs[kData] = data;
  return row;
}

Variant index_array(Compiler& c, const Variant& array, const Value& key) {
  const Selection selection = select(c, array, key);
  const DType dtype = array.dtype();
  c.operations += 3;
  if (selection.is_element())
    return number_from(c, dtype, load_elements(c, dtype, selection.view.regs[kData]));
  if (selection.indices.empty()) return selection.view;
  if (selection.is_masked()) return compress(c, selection);
  const Gather gather(c, selection);
  const auto at = [&c, gather, dtype](Point point, int /*lanes*/) {
    return load_elements(c, dtype, gather.address(point));
  };
  return formula(dtype, gather.shape, array.regs[kIsNdarray], {at, 0, gather.is_in_c_order()});
}

void assign_to_index(Compiler& c, const Variant& array, const Value& key, const Value& value) {
  const Selection selection = select(c, array, key);
  c.operations += 3;
  if (selection.is_element()) return overwrite_element(c, selection.view, value);
  c.each(value, [&](const Variant& source) {
    if (selection.indices.empty()) {
      assign(c, selection.view, source);
    } else if (selection.is_masked()) {
      const Variant mask = checked_mask(c, selection);
      require(source.is(Form::Number) && mask.rank() == array.rank(),
              "an assignment of an array under a mask");
      assign(c, selection.view,
             apply(c, Op::Where, {mask, as_element(c, source, array.dtype()), selection.view}, Caller::Omnum)
                 .only());
    } else {
      scatter(c, selection, source);
    }
    return Value();
  });
}

bool update_element(Compiler& c, const Variant& array, const Value& key,
                    const std::function<Value(const Variant&)>& update) {
  const std::vector<Value> keys = key.as(Form::Tuple) != nullptr ? key.only().items : std::vector{key};
  if (keys.size() != array.rank() ||
      !std::ranges::all_of(keys, [](const Value& each) { return each.may_be(Form::Number); }))
    return false;
  const Variant element = select(c, array, key).view;
  c.operations += 6;
  overwrite_element(
      c, element,
      update(number_from(c, array.dtype(), load_elements(c, array.dtype(), element.regs[kData]))));
  return true;
}

void assign(Compiler& c, const Variant& target, const Variant& source) {
  const Shape shape = shape_of(target);
  const Variant values = values_for(c, source, target.dtype(), shape);
  note_write(c, target);
  // All values are computed before any is written, since they may come from the target.
  if (literal(small_count(c, shape)).value_or(kLongestAxis) <= kMostUnrolled &&
      std::ranges::all_of(shape, is_literal)) {
    std::vector<std::pair<Reg, Elements>> writes;
    for_each_point(c, shape, 0, [&](Point point, int /*lanes*/) {
      const Elements each = values.formula->at(point, 0);
      writes.emplace_back(address_of(c, target, point), each);
    });
    for (const auto& [address, each] : writes) overwrite(c, target.dtype(), address, each);
    return;
  }
  const Reg data = copy_of(c, values).regs[kData];
  describe(c, Emitter::scratch(), target);
  const Reg has_room = c.code.call(helpers::assign, Emitter::run(), Emitter::scratch(), data);
  c.code.guard(c.code.compare("ne", has_room, 0), "an iteration with many writes", Exit::TooLong);
  reload_log(c);
}

}  // namespace omnum::binding::loops
