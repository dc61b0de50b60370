#include <algorithm>

#include "binding/loops/compiler/compile.h"

namespace omnum::binding::loops {
namespace {

// An axis up to so long is guessed to keep its length, so that work along it is unrolled.
constexpr Word kShortLastAxis = 8, kShortAxis = 4;
// So many of a list's items are looked at, down to this depth.
constexpr Word kSampledItems = 12;
constexpr int kSampledDepth = 4;
constexpr std::size_t kMostSamples = 12;

Form form_of_compound(Word key) {
  switch (key) {
    case kRange: return Form::Range;
    case kSlice: return Form::Slice;
    case kMethod: return Form::Method;
    case kProperty: return Form::Property;
    default: return Form::Tuple;
  }
}

}  // namespace

PyObject* Knowledge::keep(nb::handle object) {
  if (std::ranges::none_of(kept_, [&](nb::handle each) { return each.is(object); }))
    kept_.push_back(nb::borrow(object));
  return object.ptr();
}

bool Knowledge::is_current() const {
  return std::ranges::none_of(classes_, [](nb::handle reference) { return reference().is_none(); });
}

std::size_t Knowledge::serial_of(Word key) {
  const std::size_t serial = std::ranges::find(keys_, key) - keys_.begin();
  if (serial == keys_.size()) keys_.push_back(key);
  return serial;
}

Word Knowledge::number_of_cell(const std::string& name) {
  const Word number = std::ranges::find(cells_, name) - cells_.begin();
  if (number == std::ssize(cells_)) cells_.push_back(name);
  return number;
}

const Definition& Knowledge::definition_of(PyObject* code) {
  if (const auto found = definitions_.find(code); found != definitions_.end()) return found->second;
  const nb::object read =
      nb::module_::import_("omnum._loops.reading").attr("read_function")(nb::handle(code));
  if (PyUnicode_Check(read.ptr())) throw Stop(nb::str(read).c_str());
  return definitions_[keep(code)] = read_definition(read);
}

Variant Knowledge::pattern_of_array(const Descriptor& array) {
  Variant result{Form::Array,
                 array.key,
                 {bit(array.is_ndarray != 0), undefined(kWord), undefined(kWord), undefined(kWord)}};
  const std::size_t rank = rank_in(array.key);
  result.regs.resize(kFirstAxis + 2 * rank, undefined(kWord));
  Word dense = size_of(dtype_in(array.key));  // 0 once it is not known
  for (std::size_t axis = rank; axis-- > 0;) {
    const auto [extent, stride] = array.axes[axis];
    const bool is_short = extent > 0 && extent <= (axis == rank - 1 ? kShortLastAxis : kShortAxis);
    if (is_short) result.regs[kFirstAxis + 2 * axis] = word(extent);
    if (stride == dense && dense != 0) result.regs[kFirstAxis + 2 * axis + 1] = word(stride);
    dense = is_short && stride == dense ? stride * extent : 0;
  }
  return result;
}

void Knowledge::note_items(Heap& heap, List& list, const std::string& region, int depth) {
  const Word count = std::min(list.size, depth < 2 ? kSampledItems : 2);
  for (Word i = 0; i < count; ++i) {
    const Word index = count > 1 ? i * (list.size - 1) / (count - 1) : 0;
    const bool is_unboxed = index >= list.before && index < list.size - list.after;
    if (!is_unboxed && index >= std::ssize(items_of(list.object))) continue;
    const Item item = is_unboxed ? list[index] : heap.unbox(items_of(list.object)[index]);
    const Value pattern = pattern_of(heap, item, region + "[]", depth + 1);
    if (!covers(contents[region + "[]"], pattern))
      contents[region + "[]"] = join(contents[region + "[]"], pattern);
  }
}

Value Knowledge::pattern_of(Heap& heap, Item item, const std::string& region, int depth) {
  heap.resolve(item);
  const Word key = item.key;
  if (key == kMissing) return Variant{};
  if (is_number_key(key)) {
    const Reg part = undefined(type_of_number(dtype_in(key)));
    return number(dtype_in(key), bit(key % 2 == 1), part, part);
  }
  if (is_draw_key(key)) return Variant{Form::Draw, key, {undefined(kWord), undefined(kWord)}};
  if (is_array_key(key) || key == kList || key == kLongTuple) {
    if (!is_array_key(key) && depth < kSampledDepth)
      note_items(heap, *pointer_to<List>(item.a), region, depth);
    Variant result = is_array_key(key) ? pattern_of_array(*pointer_to<Descriptor>(item.a))
                                       : Variant{Form::List, key, {undefined(kWord)}};
    result.regions = {region};
    return result;
  }
  if (parts_in(key) > 0 || key == kTuples) {
    Variant result{form_of_compound(key), key};
    for (Word i = 0; i < parts_in(key); ++i)
      result.items.push_back(
          pattern_of(heap, pointer_to<Item>(item.a)[i], format("{}.{}", region, i), depth + 1));
    const Item* const step = key == kRange || key == kSlice ? pointer_to<Item>(item.a) + 2 : nullptr;
    if (step != nullptr && step->key == number_key(DType::I64, true) && (step->a == 1 || step->a == -1))
      result.items[2] = python_int(word(step->a));
    return result;
  }
  if (key >= kAddresses && (key & kTagBits) == kItself) return known(keep(pointer_to<PyObject>(key)));
  const nb::handle object = pointer_to<PyObject>(item.a);
  std::vector<nb::object>& known_ones = samples[key];
  if (key != kText && known_ones.size() < kMostSamples &&
      std::ranges::none_of(known_ones, [&](nb::handle each) { return each.is(object); }))
    known_ones.push_back(nb::borrow(object));
  Variant result{Form::Object, key, {undefined(kWord)}};
  result.name = Py_TYPE(object.ptr())->tp_name;
  if (key == kDict || (key >= kAddresses && (key & kTagBits) == kInstanceOfClass))
    result.regs.push_back(undefined(kWord));
  if (key < kAddresses) return result;
  if ((key & kTagBits) == kFunctionWithCode) {
    result.form = Form::Function;
    result.globals = pointer_to<PyObject>(item.b);
    keep(result.object());
  } else if (const std::size_t count = keys_.size(); serial_of(key) == count) {
    // A class would keep its module's variables alive.
    classes_.push_back(checked(PyWeakref_NewRef(result.object(), nullptr)));
  }
  return result;
}

bool Knowledge::learn(Heap& heap, const Item& item, const std::string& region) {
  const Value pattern = pattern_of(heap, item, region);
  const bool is_new = !covers(contents[region], pattern);
  contents[region] = join(contents[region], pattern);
  return is_new;
}

}  // namespace omnum::binding::loops
