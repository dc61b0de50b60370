// Values in memory: the items of runtime/items.h, the cells and lists that hold them, and the undo log.
#pragma once

#include "binding/loops/compiler/compiler.h"

namespace omnum::binding::loops {

// Comes before so many bytes are overwritten: up to 8, or whole words.
void log_bytes(Compiler& c, const Reg& address, Word count);
// Comes after a helper that may have added to the log.
void reload_log(Compiler& c);
// From the arena, in whole words.
Reg allocate(Compiler& c, const Reg& bytes);

// The value must be one that `check_storable` passes. Nothing is logged.
void store_item(Compiler& c, const Reg& item, const Value& value);
void check_storable(const Value& value);
// Exits unless the item fits the pattern.
Value load_item(Compiler& c, const Reg& item, const Value& pattern, Exit::Kind kind,
                const std::string& region);
// In the prologue, for the type that the sample has. `find` gives the item's address.
Value load_input(Compiler& c, const Item& sample, const std::string& region,
                 const std::function<Reg()>& find);
// Gives each new view in it an identity, so that all names for it will have one object.
Value named(Compiler& c, const Value& value);

Value load_variable(Compiler& c, const Variable& variable);
void store_variable(Compiler& c, const Variable& variable, const Value& value);
Value load_builtin(Compiler& c, PyObject* globals, PyObject* name);

// A cell of an object. `a` and `b` are the numbers that it goes by, unless it has a name.
struct Member {
  Place place;
  PyObject* name = nullptr;
  Reg a = word(0), b = word(0);
};
// It may be unset.
Value load_member(Compiler& c, const Variant& holder, const Member& member);
// With a null value, it only checks that it could.
void store_member(Compiler& c, const Variant& holder, const Member& member, const Value& value);

Variant new_list(Compiler& c, const std::string& region, std::span<const Value> items);
Reg list_size(Compiler& c, const Variant& list);
// The index may count from the end.
Value list_item(Compiler& c, const Variant& list, const Reg& index);
void set_list_item(Compiler& c, const Variant& list, const Reg& index, const Value& value);
void append(Compiler& c, const Variant& list, const Value& value);
Value pop_last(Compiler& c, const Variant& list);
Value items_pattern(Compiler& c, const Variant& list);

}  // namespace omnum::binding::loops
