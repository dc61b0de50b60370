// A type's slots, each by its offset in a heap type, which is how a slot wrapper names it too.
#pragma once

#include <map>

#include "binding/object/python.h"

namespace omnum::binding {

inline void** pointer_at(void* start, std::size_t offset) {
  return reinterpret_cast<void**>(static_cast<char*>(start) + offset);
}

// A static type's tables may lie in read-only memory, or be another type's too. So one that is to be written is copied first.
template <class Table>
void** slot_in(Table*& table, std::size_t offset, const PyTypeObject* type, bool is_to_write) {
  if (table == nullptr) return nullptr;
  static auto& copies = *new std::map<const PyTypeObject*, Table>;
  if (is_to_write && (type->tp_flags & Py_TPFLAGS_HEAPTYPE) == 0)
    table = &copies.try_emplace(type, *table).first->second;
  return pointer_at(table, offset);
}

// Null if the type has no such table.
inline void** find_slot(PyTypeObject* type, std::size_t offset, bool is_to_write = false) {
  if (constexpr std::size_t kStart = offsetof(PyHeapTypeObject, as_sequence); offset >= kStart)
    return slot_in(type->tp_as_sequence, offset - kStart, type, is_to_write);
  if (constexpr std::size_t kStart = offsetof(PyHeapTypeObject, as_mapping); offset >= kStart)
    return slot_in(type->tp_as_mapping, offset - kStart, type, is_to_write);
  if (constexpr std::size_t kStart = offsetof(PyHeapTypeObject, as_number); offset >= kStart)
    return slot_in(type->tp_as_number, offset - kStart, type, is_to_write);
  return pointer_at(type, offset);
}

inline void* read_slot(PyTypeObject* type, std::size_t offset) {
  void** const place = type != nullptr ? find_slot(type, offset) : nullptr;
  return place != nullptr ? *place : nullptr;
}

}  // namespace omnum::binding
