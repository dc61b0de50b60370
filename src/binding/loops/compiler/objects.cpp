// Attributes and items, by the type of what has them.
#include <algorithm>

#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/language.h"
#include "binding/loops/compiler/memory.h"
#include "binding/loops/compiler/numbers.h"
#include "binding/object/own_objects.h"
#include "binding/object/scalars.h"

namespace omnum::binding::loops {
namespace {

bool is_bound(const Variant& variant) { return !variant.is(Form::Unset); }

Variant method_of(const Variant& object, const std::string& name) {
  return {.form = Form::BuiltinMethod, .items = {object}, .name = name};
}

std::size_t slot_in_module(Compiler& c, const Syntax& site, PyObject* module) {
  PyObject* const names = PyModule_GetDict(module);
  require(_PyType_Lookup(Py_TYPE(module), site.payload.ptr()) == nullptr,
          format("the attribute `{}` of a module", site.name));
  // Our modules get each of NumPy's names when it is first asked for.
  if (std::string_view(PyModule_GetName(module)).starts_with("omnum")) nb::hasattr(module, site.payload);
  return c.outer_slot(Place::Global, names, site.payload.ptr());
}

Value attribute_of_array(Compiler& c, const Variant& elements, const std::string& name) {
  const bool is_complex = kind_of(elements.dtype()) == kComplex;
  if (name != "shape" && name != "size" && name != "ndim" && name != "dtype" && name != "T" &&
      name != "real" && (name != "imag" || !is_complex))
    return method_of(elements.is(Form::Formula) && name == "dot" ? computed(c, elements).only() : elements,
                     name);
  const Variant array = computed(c, elements).only();
  if (name == "size") return python_int(element_count(c, shape_of(array)));
  if (name == "ndim") return python_int(word(static_cast<Word>(array.rank())));
  if (name == "dtype") return known(descr_of(array.dtype()));
  Shape shape = shape_of(array);
  if (name == "shape") {
    std::vector<Value> extents(shape.size());
    std::ranges::transform(shape, extents.begin(), python_int);
    return tuple(std::move(extents));
  }
  std::vector<Reg> strides(array.rank());
  for (std::size_t axis = 0; axis < array.rank(); ++axis) strides[axis] = array.stride(axis);
  if (name == "T")
    return view_of(array, array.regs[kData], {shape.rbegin(), shape.rend()},
                   {strides.rbegin(), strides.rend()});
  if (!is_complex) return array;
  const DType part = real_of(array.dtype());
  Variant view =
      view_of(array, c.code.add(array.regs[kData], name == "imag" ? size_of(part) : 0), shape, strides);
  view.key = array_key(part, array.rank());
  return view;
}

Value attribute_of_number(const Variant& value, const std::string& name) {
  if (name != "real" && name != "imag") return method_of(value, name);
  require(value.dtype() != DType::Bool, "a part of a bool");
  if (kind_of(value.dtype()) == kComplex)
    return number(real_of(value.dtype()), value.is_python(), name == "real" ? value.re() : value.im());
  const Reg zero = is_inexact(value.dtype()) ? cpu::jit::real(value.re().type, 0) : word(0);
  return name == "real" ? value : number(value.dtype(), value.is_python(), zero);
}

Member member_for(Compiler& c, const Value& key) {
  if (PyObject* const name = text_if_constant(c, key)) return {Place::NamedEntry, name};
  if (key.only().key == kText) return {Place::NamedEntry, nullptr, key.only().regs[0]};
  const Variant* const pair = key.as(Form::Tuple);
  require(key.may_be(Form::Number) || (pair != nullptr && pair->items.size() == 2),
          "a key that is no string, integer or pair of integers");
  if (pair == nullptr) return {Place::NumberedEntry, nullptr, as_index(c, key)};
  const Reg first = as_index(c, pair->items[0]);
  return {Place::PairedEntry, nullptr, first, as_index(c, pair->items[1])};
}

// A Range's start and step, which are far from overflowing.
Reg range_part(Compiler& c, const Variant& range, std::size_t i) {
  const Reg part = as_index(c, range.items[i]);
  const Word most = i == 2 ? INT32_MAX : kLongestAxis;
  c.code.guard(c.code.is_within(part, -most, most), "a huge range");
  const Bounds known = c.code.bounds(part);
  return c.code.bounded(c.code.copy(part),
                        {std::max(known.least, -most), std::min(known.most, most), known.likely});
}

Value slice_of_sequence(Compiler& c, const Syntax& site, const Variant& sequence, const Variant& slice) {
  const Progression picked = indices_of(c, slice, length_of(c, sequence));
  if (sequence.key == kList)
    return call_library(
        c, "list_slice",
        {site, {sequence, python_int(picked.first), python_int(picked.count), python_int(picked.step)}});
  require(sequence.is(Form::Tuple) && is_literal(picked.first) && is_literal(picked.count) &&
              is_literal(picked.step),
          format("a slice of {}", sequence.description()));
  std::vector<Value> items(literal(picked.count).value_or(0));
  for (Word i = 0; i < std::ssize(items); ++i)
    items[i] = sequence.items[literal(picked.first).value_or(0) + i * literal(picked.step).value_or(0)];
  return tuple(std::move(items));
}

}  // namespace

Value attribute_of(Compiler& c, const Syntax& site, const Variant& object) {
  const std::string missing = format("the attribute `{}` of {}", site.name, object.description());
  if (object.has_elements()) return attribute_of_array(c, object, site.name);
  if (object.is(Form::Number)) return attribute_of_number(object, site.name);
  if (object.is(Form::List) || object.key == kDict) return method_of(object, site.name);
  if (object.is(Form::Known) && PyModule_Check(object.object()))
    return c.narrow(c.read(slot_in_module(c, site, object.object())), is_bound, missing);
  // A ufunc's methods.
  if (object.is(Form::Known) && is_function(object.object()) && site.name == "outer" &&
      nb::hasattr(object.object(), site.payload))
    return constant_value(c, nb::getattr(object.object(), site.payload));
  require(object.is(Form::Object) && object.key >= kAddresses, missing);
  Value value = c.narrow(load_member(c, object, {Place::Attribute, site.payload.ptr()}), is_bound, missing);
  if (!value.may_be(Form::Property)) return value;
  return c.each(value, [&](const Variant& each) -> Value {
    return each.is(Form::Property) ? call(c, each.items[0].only(), {site, {each.items[1]}}) : each;
  });
}

void set_attribute(Compiler& c, const Syntax& site, const Variant& object, const Value& value) {
  ++c.effects;
  if (object.is(Form::Known) && Py_IS_TYPE(object.object(), &PyModule_Type)) {
    check_storable(value);
    if (value) c.write(slot_in_module(c, site, object.object()), named(c, value));
    return;
  }
  require(object.is(Form::Object) && object.key >= kAddresses,
          format("a write to an attribute of {}", object.description()));
  store_member(c, object, {Place::Attribute, site.payload.ptr()}, value);
}

Value entry_of(Compiler& c, const Variant& dict, const Value& key) {
  return c.each(key, [&](const Variant& each) { return load_member(c, dict, member_for(c, each)); });
}

Value item_of(Compiler& c, const Syntax& site, const Variant& container, const Value& key) {
  if (container.is(Form::Array)) return index_array(c, container, key);
  if (container.key == kDict)
    return c.narrow(entry_of(c, container, key), is_bound, "a key that a dict lacks");
  require(container.is(Form::List) || container.is(Form::Tuple) || container.is(Form::Range) ||
              container.key == kText,
          format("an item of {}", container.description()));
  if (const Variant* const slice = key.as(Form::Slice)) return slice_of_sequence(c, site, container, *slice);
  if (container.is(Form::List)) return list_item(c, container, as_index(c, key));
  const Reg length = length_of(c, container);
  const Reg index = from_either_end(c, as_index(c, key), length);
  // Hazard: an index beyond a tuple's end is the interpreter's to refuse.
  c.code.guard(c.code.compare("ult", index, length), "an index that is out of range");
  return item_at(c, container, index);
}

void set_item(Compiler& c, const Variant& container, const Value& key, const Value& value) {
  if (container.is(Form::Array)) return assign_to_index(c, container, key, value);
  ++c.effects;
  if (container.key == kList) return set_list_item(c, container, as_index(c, key), value);
  require(container.key == kDict, format("a write to an item of {}", container.description()));
  const Value kept = named(c, value);
  c.each(key,
         [&](const Variant& each) { return store_member(c, container, member_for(c, each), kept), Value(); });
}

Reg length_of(Compiler& c, const Variant& sequence) {
  Emitter& code = c.code;
  if (sequence.has_elements()) return computed(c, sequence).only().extent(0);
  if (sequence.is(Form::Tuple)) return word(std::ssize(sequence.items));
  if (sequence.is(Form::List)) return list_size(c, sequence);
  if (sequence.key == kText) return length_of_text(c, sequence);
  require(sequence.is(Form::Range), format("the items of {}", sequence.description()));
  const Reg start = range_part(c, sequence, 0);
  const Reg span = code.subtract(range_part(c, sequence, 1), start);
  const Reg step = range_part(c, sequence, 2);
  const Reg size = code.magnitude(step);
  Reg distance =
      code.most(code.select(code.compare("sgt", step, 0), span, code.subtract(word(0), span)), word(0));
  if (literal(size) == 1) return distance;
  return code.bounded(code.builder.binary("udiv", code.add(code.add(distance, size), -1), size),
                      {0, 2 * kLongestAxis});
}

Value item_at(Compiler& c, const Variant& sequence, const Reg& index) {
  Emitter& code = c.code;
  if (sequence.is(Form::Array)) return row_of(c, sequence, index);
  if (sequence.is(Form::List)) return list_item(c, sequence, index);
  if (sequence.key == kText) return character_at(c, sequence, index);
  if (sequence.is(Form::Tuple)) {
    require(!sequence.items.empty(), "an item of an empty tuple");
    if (const std::optional<Word> known = literal(index)) return sequence.items.at(*known);
    Value item = sequence.items[0];
    for (Word i = 1; i < std::ssize(sequence.items); ++i)
      item = select(c, code.compare("eq", index, i), sequence.items[i], item);
    return item;
  }
  // `length_of` has checked a range's parts.
  const Reg start = as_index(c, sequence.items[0]);
  const Reg step = as_index(c, sequence.items[2]);
  const Bounds from = code.bounds(start);
  const Bounds to = code.bounds(as_index(c, sequence.items[1]));
  const Word least =
      code.bounds(step).least > 0
          ? from.least
          : std::min(from.least,
                     code.bounds(step).most < 0 && to.least < INT64_MAX ? to.least + 1 : to.least);
  const Reg item = code.copy(code.add(start, code.multiply(index, step)));
  return python_int(code.bounded(item, {std::max(least, -kLongestAxis), kLongestAxis, from.likely}));
}

std::vector<Value> unpack(Compiler& c, const Variant& sequence, std::size_t count) {
  // Hazard: a sequence of another length is the interpreter's to refuse.
  c.code.guard(c.code.compare("eq", length_of(c, sequence), static_cast<Word>(count)),
               "a sequence of another length than its targets");
  std::vector<Value> items(count);
  for (Word i = 0; i < std::ssize(items); ++i) items[i] = item_at(c, sequence, word(i));
  return items;
}

}  // namespace omnum::binding::loops
