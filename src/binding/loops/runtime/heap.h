// The unboxed copies of the Python objects that a compiled loop meets, from its entry until it is left.
#pragma once

#include <memory_resource>
#include <vector>

#include "binding/loops/runtime/frame.h"
#include "binding/loops/runtime/items.h"
#include "binding/loops/runtime/streams.h"
#include "ir/scalar.h"

namespace omnum::binding::loops {

// Nothing here runs Python code, until `clear` drops its references.
class Heap {
 public:
  Heap() = default;
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap() { clear(); }

  Item unbox(nb::handle object);
  void resolve(Item& item) {
    if (item.key == kUnresolved) item = unbox(pointer_to<PyObject>(item.a));
  }
  // Temporaries that are one object in the program become one object.
  nb::object box(const Item& item);

  // `a` is the name, the number of a closure's cell, or with `b` a dict's key. With `writes`, the result is null unless a
  // write would do no more than replace the value.
  Cell* cell(Place place, PyObject* holder, Word a, Word b = 0, bool writes = false);

  // Widens a list's window to that item, which is within its size.
  void reach(List& list, Word index);
  // Memory that lasts until `clear`.
  template <class T> T* allocate(Word count = 1) {
    bytes_ += count * static_cast<Word>(sizeof(T));
    return static_cast<T*>(memory_.allocate(count * sizeof(T), alignof(T)));
  }
  Word bytes() const { return bytes_; }

  // Gives the program's objects what has been written to their copies.
  void write_back();
  void clear();

  Streams streams;
  // An omnum array that compiled code could not have, because work on it is pending or it is on another device.
  nb::handle awaited;
  Access awaited_access = kNoAccess;

 private:
  struct Address {
    Place place;
    PyObject* holder;
    Word a, b;
    bool operator==(const Address&) const = default;
  };
  struct Slot {
    Cell cell;
    Address address;
    bool is_writable;
  };

  Slot* find(const Address& address, bool& is_new);
  void fill(Slot& slot);
  void fill_attribute(Slot& slot);
  void store(const Slot& slot, nb::handle value);

  PyObject* keep(nb::handle object) { return held_.emplace_back(nb::borrow(object)).ptr(); }
  Item compound(Word key, std::span<PyObject* const> parts, nb::handle object);
  Item unbox_array(nb::handle object);
  Item unbox_list(nb::handle object);
  Item unbox_other(nb::handle object);

  nb::object box_array(Descriptor& array);
  nb::object box_list(List& list);
  void write_back(const List& list);

  // Most visits need no more, and so fault in no new pages.
  static constexpr std::size_t kFirstBlockBytes = 2 << 20;
  std::unique_ptr<std::byte[]> first_block_ = std::make_unique_for_overwrite<std::byte[]>(kFirstBlockBytes);
  std::pmr::monotonic_buffer_resource memory_{first_block_.get(), kFirstBlockBytes};
  Word bytes_ = 0;
  std::vector<nb::object> held_;
  // Cells are found through a table with open addressing. A list is there too, as a cell that has no name.
  std::vector<Slot*> slots_, table_;
  std::vector<List*> lists_;
  FrameVariables frame_;
};

// Gives a list other memory, with room for the items from `floor` to just under `capacity`.
void move_window(List& list, Word floor, Word capacity, Item* memory);

// A number's item, and back.
Item item_of(const Scalar& number, bool is_python);
Scalar scalar_in(const Item& item);

}  // namespace omnum::binding::loops
