// Where a `for` loop's iterator stands, so that compiled code can take its items by their positions.
#pragma once

#include <string>
#include <vector>

#include "binding/loops/runtime/heap.h"

namespace omnum::binding::loops {

// True for the types of iterable that may have a cursor.
bool may_have_cursor(nb::handle iterable);

class Cursor {
 public:
  // The letters of a shape. A zip's is followed by the number of its parts, and then by their shapes.
  static constexpr char kForward = 'f', kBackward = 'b', kEnumerate = 'e', kZip = 'z', kGrid = 'g';

  // False if the iterator is of another kind, or at its end. A `while` loop has none.
  bool read(Heap& heap, nb::handle iterator);
  // Moves the iterator on. The heap must have been written back, since the loop may have lengthened a list.
  void advance(Word count) const;
  void clear() { leaves_.clear(); }

  const std::string& shape() const { return shape_; }
  // In the order of the shape: for a sequence, itself and the index of its next item; for `enumerate`, its next number;
  // for a Grid, its axes, its array and its index.
  std::vector<Item>& items() { return items_; }

 private:
  struct Leaf {
    nb::object iterator;
    Word index, step;  // The step is 0 for `enumerate` and for a Grid.
  };

  bool read_part(Heap& heap, nb::handle iterator);

  std::string shape_;
  std::vector<Item> items_;
  std::vector<Leaf> leaves_;
};

}  // namespace omnum::binding::loops
