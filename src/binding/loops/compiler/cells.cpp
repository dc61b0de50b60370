// Variables that outlive the loop, attributes, and the entries of dicts.
#include "binding/loops/compiler/memory.h"
#include "binding/loops/runtime/helpers.h"

namespace omnum::binding::loops {
namespace {

constexpr std::string_view kUnwritable = "a write to a new attribute or key, or to one that a class manages";

constexpr const char* kNamedEntries = "any entry with a name";

Reg find_cell(Compiler& c, const Reg& holder, const Member& member, bool writes) {
  const Reg a = member.name != nullptr ? c.code.constant(c.knowledge.keep(member.name)) : member.a;
  const Reg cell = c.code.call(helpers::cell, Emitter::run(), word(static_cast<Word>(member.place)), holder,
                               a, member.b, word(writes ? 1 : 0));
  return c.code.guard_nonzero(cell, kUnwritable);
}

Reg find_variable(Compiler& c, const Variable& variable, bool is_builtin = false) {
  const Reg holder = variable.holder != nullptr ? c.code.constant(variable.holder) : word(0);
  return find_cell(c, holder,
                   {variable.place.value_or(Place::Frame), variable.name, word(0), word(is_builtin ? 1 : 0)},
                   false);
}

void store_cell(Compiler& c, const Reg& cell, const Value& value) {
  log_bytes(c, cell, sizeof(Cell));
  store_item(c, cell, value);
  c.code.store(word(1), cell, offsetof(Cell, is_written));
}

// One member of one object.
class MemberAccess {
 public:
  MemberAccess(Compiler& c, const Variant& holder, const Member& member)
      : c_(c), holder_(holder), member_(member) {
    const bool is_numbered = member.name == nullptr && member.place != Place::Closure;
    if (member.name != nullptr) name_ = nb::repr(member.name).c_str();
    if (member.place == Place::Closure) name_ = member.a.name;
    region = format("{}.{}", c.knowledge.serial_of(holder.key), name_);
    if (const auto found = c.inputs.find(holder.regs[0].name); found != c.inputs.end())
      input_ = &found->second;
    has_fixed_cell = input_ != nullptr && !is_numbered;
    if (member.name != nullptr)
      (member.place == Place::Attribute ? c.attribute_names : c.key_names).insert(name_);
  }

  // Of this very cell, where that is fixed.
  std::string own_region() const { return format("{}.{}", input_->region, name_); }

  const Item& sample_in(PyObject* holder) const {
    const Word a = member_.name != nullptr ? word_of(member_.name) : literal(member_.a).value_or(0);
    return c_.heap.cell(member_.place, holder, a)->item;
  }
  const Item& own_sample() const { return sample_in(input_->object); }

  Reg cell(bool writes) {
    if (!has_fixed_cell) return cached_cell(writes);
    Reg& known = c_.cells[own_region() + (writes ? "=" : "")];
    const Emitter::Prologue prologue(c_.code);
    return known ? known : known = find_cell(c_, holder_.regs[0], member_, writes);
  }

  Value pattern() {
    Value all = join(c_.knowledge.contents[region], c_.guesses.stored[region]);
    const auto add = [&](const Item& item) {
      all = join(all, c_.knowledge.pattern_of(c_.heap, item, region));
    };
    for (const nb::object& holder :
         input_ != nullptr ? std::vector{nb::borrow(input_->object)} : c_.knowledge.samples[holder_.key]) {
      if (!name_.empty()) {
        add(sample_in(holder.ptr()));
        continue;
      }
      add({});
      constexpr int kSampledEntries = 12;
      Py_ssize_t position = 0;
      PyObject* value = nullptr;
      for (int i = 0; i < kSampledEntries && PyDict_Next(holder.ptr(), &position, nullptr, &value) != 0; ++i)
        add(c_.heap.unbox(value));
    }
    return all ? all : Variant{};
  }

  void check_no_alias() const {
    // Hazard: equal strings have cells of their own.
    require(!has_varying_name() || !c_.guesses.written.contains(kNamedEntries),
            "a string that varies as a key, beside a write to a dict");
    // Hazard: an object's attributes and its `__dict__` have cells of their own.
    require(!c_.guesses.written.contains(name_) || !c_.attribute_names.contains(name_) ||
                !c_.key_names.contains(name_),
            "a name that is written, and is both an attribute and a key");
  }
  void note_written() {
    c_.note(c_.guesses.written, region);
    if (member_.name != nullptr) c_.note(c_.guesses.written, name_);
    if (member_.place == Place::NamedEntry) c_.note(c_.guesses.written, kNamedEntries);
  }

  std::string region;  // of this member in all objects of the class
  bool has_fixed_cell;

  bool has_varying_name() const { return member_.place == Place::NamedEntry && member_.name == nullptr; }

 private:
  Reg cached_cell(bool writes) {
    const auto find = [&] { return find_cell(c_, holder_.regs[0], member_, writes); };
    const Word number = member_.name != nullptr && holder_.regs.size() > 1
                            ? c_.knowledge.number_of_cell(name_ + (writes ? "=" : ""))
                            : kCachedCells;
    if (number >= kCachedCells) return find();
    const Reg cached = c_.code.load(kWord, holder_.regs[1], 8 * number);
    return c_.code.unless_rarely(cached, c_.code.compare("eq", cached, 0), [&] {
      const Reg found = find();
      c_.code.store(found, holder_.regs[1], 8 * number);
      return found;
    });
  }

  Compiler& c_;
  const Variant& holder_;
  const Member& member_;
  std::string name_;
  const Input* input_ = nullptr;
};

}  // namespace

Value load_variable(Compiler& c, const Variable& variable) {
  const Item& sample =
      c.heap.cell(variable.place.value_or(Place::Frame), variable.holder, word_of(variable.name))->item;
  return load_input(c, sample, variable.region, [&] { return find_variable(c, variable); });
}

Value load_builtin(Compiler& c, PyObject* globals, PyObject* name) {
  const Item& sample = c.heap.cell(Place::Global, globals, word_of(name), 1)->item;
  const std::string region =
      format("{}:built-in {}", c.knowledge.serial_of(word_of(globals)), nb::str(name).c_str());
  return load_input(c, sample, region,
                    [&] { return find_variable(c, {Place::Global, globals, name}, true); });
}

void store_variable(Compiler& c, const Variable& variable, const Value& value) {
  // The next chunk loads it again.
  if (variable.is_read_first) {
    c.note_stored(variable.region, value);
    // So does the loop's next run, before which it has often been set to one of Python's numbers.
    const std::vector<std::string>& integers = c.activations[0]->definition->integer_names;
    const Variant as_float = python_float(undefined(kDouble));
    const Variant as_int = python_int(undefined(kWord));
    const bool is_integer = std::ranges::count(integers, nb::str(variable.name).c_str()) > 0;
    if (value.find(as_int) != nullptr || (is_integer && value.may_be(Form::Number)))
      c.note_stored(variable.region, as_int);
    if (value.find(as_float) != nullptr && !is_integer) c.note_stored(variable.region, as_float);
  }
  c.each(value, [&](const Variant& variant) {
    if (!variant.is(Form::Unset)) store_cell(c, find_variable(c, variable), variant);
    return Value();
  });
}

Value load_member(Compiler& c, const Variant& holder, const Member& member) {
  MemberAccess access(c, holder, member);
  access.check_no_alias();
  bool is_constant = access.has_fixed_cell;
  // Hazard: an attribute that the loop writes is read each time.
  if (c.guesses.written.contains(access.region)) is_constant = false;
  if (is_constant)
    return load_input(c, access.own_sample(), access.own_region(), [&] { return access.cell(false); });
  return load_item(c, access.cell(false), access.pattern(), Exit::OtherItem, access.region);
}

void store_member(Compiler& c, const Variant& holder, const Member& member, const Value& value) {
  check_storable(value);
  MemberAccess access(c, holder, member);
  const Reg cell = access.cell(true);
  if (!value) return;
  access.note_written();
  access.check_no_alias();
  const Value kept = named(c, value);
  c.note_stored(access.region, kept);
  store_cell(c, cell, kept);
  if (kept.as(Form::Number) == nullptr) c.escaped_to = 0;
}

}  // namespace omnum::binding::loops
