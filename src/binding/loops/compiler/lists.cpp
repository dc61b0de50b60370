// Lists, whether the program's or made within the loop.
#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/memory.h"
#include "binding/loops/runtime/helpers.h"

namespace omnum::binding::loops {
namespace {

constexpr Word kItemSize = sizeof(Item);
constexpr Word kLeastCapacity = 8;

Reg field(Compiler& c, const Variant& list, Word offset) { return c.code.load(kWord, list.regs[0], offset); }

Reg address_at(Compiler& c, const Variant& list, const Reg& index) {
  return c.code.add(field(c, list, offsetof(List, items)), c.code.multiply(index, kItemSize));
}

Reg find_item(Compiler& c, const Variant& list, const Reg& index) {
  Emitter& code = c.code;
  const Reg size = list_size(c, list);
  const Reg i = from_either_end(c, index, size);
  const Reg before = field(c, list, offsetof(List, before));
  const Reg unboxed = code.subtract(code.subtract(size, field(c, list, offsetof(List, after))), before);
  code.rarely(code.compare("uge", code.subtract(i, before), unboxed), [&] {
    code.guard_nonzero(code.call(helpers::reach, Emitter::run(), list.regs[0], i),
                       "an index that is out of range");
  });
  reload_log(c);
  return address_at(c, list, i);
}

Value admitted(Compiler& c, const Variant& list, const Value& value) {
  check_storable(value);
  const Value kept = named(c, value);
  for (const std::string& region : list.regions) c.note_stored(region + "[]", kept);
  c.escaped_to = 0;
  return kept;
}

void mark_written(Compiler& c, const Variant& list) {
  require(list.key == kList, "a write to a tuple");
  c.code.store(word(1), list.regs[0], offsetof(List, is_written));
}

void set_size(Compiler& c, const Variant& list, const Reg& size) {
  log_bytes(c, c.code.add(list.regs[0], offsetof(List, size)), sizeof(Word));
  c.code.store(size, list.regs[0], offsetof(List, size));
}

Value load_from(Compiler& c, const Variant& list, const Reg& item) {
  const Value pattern = items_pattern(c, list);
  if (!std::ranges::all_of(pattern.variants(), [](const Variant& each) { return each.is(Form::Number); })) {
    c.code.rarely(c.code.compare("eq", c.code.load(kWord, item), kUnresolved), [&] {
      c.code.guard_nonzero(c.code.call(helpers::resolve, Emitter::run(), item), "a lack of memory");
    });
  }
  return load_item(c, item, pattern, Exit::OtherItem, *list.regions.begin() + "[]");
}

}  // namespace

Value items_pattern(Compiler& c, const Variant& list) {
  Value all;
  for (const std::string& region : list.regions)
    all = join(all, join(c.knowledge.contents[region + "[]"], c.guesses.stored[region + "[]"]));
  return all;
}

Variant new_list(Compiler& c, const std::string& region, std::span<const Value> items) {
  const Word capacity = std::max(std::ssize(items), kLeastCapacity);
  const Reg header = allocate(c, word(static_cast<Word>(sizeof(List)) + capacity * kItemSize));
  const Variant list{Form::List, kList, {header}, {}, {region}};
  const Reg first = c.code.add(header, sizeof(List));
  c.code.store(first, header, offsetof(List, items));
  c.code.store(word(std::ssize(items)), header, offsetof(List, size));
  c.code.store(word(capacity), header, offsetof(List, capacity));
  for (const Word offset :
       {offsetof(List, floor), offsetof(List, before), offsetof(List, after), offsetof(List, object)})
    c.code.store(word(0), header, offset);
  for (Word i = 0; i < std::ssize(items); ++i)
    store_item(c, c.code.add(first, i * kItemSize), admitted(c, list, items[i]));
  return list;
}

Reg list_size(Compiler& c, const Variant& list) {
  return c.code.bounded(field(c, list, offsetof(List, size)), {0, kLongestAxis});
}

Value list_item(Compiler& c, const Variant& list, const Reg& index) {
  return load_from(c, list, find_item(c, list, index));
}

void set_list_item(Compiler& c, const Variant& list, const Reg& index, const Value& value) {
  const Value kept = admitted(c, list, value);
  const Reg item = find_item(c, list, index);
  mark_written(c, list);
  log_bytes(c, item, kItemSize);
  store_item(c, item, kept);
}

void append(Compiler& c, const Variant& list, const Value& value) {
  Emitter& code = c.code;
  const Value kept = admitted(c, list, value);
  const Reg size = list_size(c, list);
  const Reg is_full = code.compare("sge", size, field(c, list, offsetof(List, capacity)));
  const Reg needs_room = code.either(is_full, code.compare("ne", field(c, list, offsetof(List, after)), 0));
  c.set_meter(kArena, code.unless_rarely(c.meter(kArena), needs_room, [&] {
    code.store(c.meter(kArena), Emitter::run(), offsetof(Run, arena));
    code.guard_nonzero(code.call(helpers::make_room, Emitter::run(), list.regs[0]), "a lack of memory");
    return code.load(kWord, Emitter::run(), offsetof(Run, arena));
  }));
  reload_log(c);
  mark_written(c, list);
  set_size(c, list, code.add(size, 1));
  store_item(c, address_at(c, list, size), kept);
}

Value pop_last(Compiler& c, const Variant& list) {
  const Reg item = find_item(c, list, word(-1));
  mark_written(c, list);
  // Hazard: an item that is popped comes back with an undo, though an `append` has overwritten it.
  log_bytes(c, item, kItemSize);
  set_size(c, list, c.code.add(list_size(c, list), -1));
  return load_from(c, list, item);
}

}  // namespace omnum::binding::loops
