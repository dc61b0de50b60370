#include "binding/loops/compiler/value.h"

#include <algorithm>

namespace omnum::binding::loops {
namespace {

Variant joined(Variant a, const Variant& b) {
  for (std::size_t i = 0; i < a.regs.size(); ++i) {
    if (!is_literal(a.regs[i]) || a.regs[i].name != b.regs[i].name) a.regs[i] = undefined(a.regs[i].type);
  }
  for (std::size_t i = 0; i < a.items.size(); ++i) a.items[i] = join(a.items[i], b.items[i]);
  a.regions.insert(b.regions.begin(), b.regions.end());
  return a;
}

}  // namespace

bool Variant::is_like(const Variant& other) const {
  return form == other.form && key == other.key && globals == other.globals &&
         items.size() == other.items.size() && (form != Form::BuiltinMethod || name == other.name);
}

std::string Variant::description() const {
  switch (form) {
    case Form::Unset: return "a name that is not bound";
    case Form::Number: return format("a number ({})", name_of(dtype()));
    case Form::Array:
    case Form::Formula: return format("an array ({})", name_of(dtype()));
    case Form::Tuple: return "a tuple";
    case Form::List: return key == kList ? "a list" : "a long tuple";
    case Form::Range: return "a range";
    case Form::Slice: return "a slice";
    case Form::Object: return format("an object of type {}", name);
    case Form::Known:
      return object() == Py_None ? "None" : format("an object of type {}", Py_TYPE(object())->tp_name);
    case Form::Cursor:
    case Form::Grid:
    case Form::Zip: return "an iterator";
    default: return "a function";
  }
}

Value::Value(Variant only) {
  auto contents = std::make_shared<Contents>();
  contents->variants.push_back(std::move(only));
  contents_ = std::move(contents);
}

Value::Value(std::vector<Variant> variants, Reg tag)
    : contents_(std::make_shared<Contents>(Contents{std::move(variants), std::move(tag)})) {}

std::span<const Variant> Value::variants() const {
  return contents_ ? contents_->variants : std::span<const Variant>();
}

const Variant* Value::as(Form form) const {
  return variants().size() == 1 && variants()[0].is(form) ? variants().data() : nullptr;
}

const Variant& Value::only() const {
  require(static_cast<bool>(*this), "a call that lacks an argument");
  require(variants().size() == 1, "a value that has several types here");
  return variants()[0];
}

bool Value::may_be(Form form) const { return std::ranges::count(variants(), form, &Variant::form) > 0; }

const Variant* Value::find(const Variant& like) const {
  const std::span all = variants();
  const auto found = std::ranges::find_if(all, [&](const Variant& each) { return each.is_like(like); });
  return found != all.end() ? &*found : nullptr;
}

Value join(const Value& a, const Value& b) {
  if (!a && !b) return {};
  std::vector<Variant> all;
  for (const Variant& each : a.variants())
    all.push_back(joined(each, b.find(each) != nullptr ? *b.find(each) : each));
  for (const Variant& each : b.variants()) {
    if (a.find(each) == nullptr) all.push_back(joined(each, each));
  }
  return {std::move(all), undefined(kWord)};
}

Value generalised(const Value& value) {
  if (!value) return {};
  std::vector<Variant> all;
  for (Variant each : value.variants()) {
    for (std::size_t i = 0; i < each.regs.size(); ++i) {
      const bool is_part_of_type =
          i == 0 || (each.is(Form::Array) && i >= kFirstAxis) || each.is(Form::Cursor);
      if (!is_part_of_type || !is_literal(each.regs[i])) each.regs[i] = undefined(each.regs[i].type);
    }
    // A step decides the shape of the code, and seldom changes.
    const std::size_t changing = each.is(Form::Range) || each.is(Form::Slice) ? 2 : each.items.size();
    for (std::size_t i = 0; i < each.items.size(); ++i)
      each.items[i] = i < changing ? generalised(each.items[i]) : join(each.items[i], {});
    all.push_back(std::move(each));
  }
  return {std::move(all), undefined(kWord)};
}

bool covers(const Value& pattern, const Value& value) {
  return std::ranges::all_of(value.variants(), [&](const Variant& each) {
    const Variant* const like = pattern.find(each);
    const auto admits = [](const Reg& a, const Reg& b) { return !is_literal(a) || a.name == b.name; };
    return like != nullptr && std::ranges::equal(like->regs, each.regs, admits) &&
           std::ranges::equal(like->items, each.items, covers) &&
           std::ranges::includes(like->regions, each.regions);
  });
}

Variant number(DType dtype, Reg is_python, Reg re, Reg im) {
  Variant result{Form::Number, number_key(dtype), {std::move(is_python), std::move(re)}};
  if (kind_of(dtype) == kComplex) result.regs.push_back(std::move(im));
  return result;
}

Variant tuple(std::vector<Value> items) {
  require(items.size() <= kLongestTuple, "a long tuple");
  return {Form::Tuple, kTuples + std::ssize(items), {}, std::move(items)};
}

RegType type_of_number(DType dtype) {
  if (is_inexact(dtype)) return RegType::of(dtype, 0);
  return dtype == DType::Bool ? kBit : kWord;
}

}  // namespace omnum::binding::loops
