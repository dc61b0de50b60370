// The memory that a compiled loop works on. It never changes a Python object: it has unboxed copies of those that it meets,
// which the heap writes back when the loop is left. So all that it does can be undone, by restoring bytes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "binding/object/python.h"
#include "ir/dtype.h"

namespace omnum::binding::loops {

using Word = std::int64_t;

inline Word word_of(const void* address) { return reinterpret_cast<Word>(address); }
template <class T> T* pointer_to(Word word) {
  return reinterpret_cast<T*>(word);  // NOLINT(performance-no-int-to-ptr): compiled code has only words.
}

// An unboxed value. Its key is its type, so one comparison checks that.
//
//   key                              a                  b
//   a number's                       the real part      the imaginary part. An integer is widened to 64 bits.
//   an array's                       its Descriptor
//   kList, kLongTuple                its List
//   a tuple's, kRange to kProperty   its parts          the object, if there is one
//   a draw's                         its Stream         the bound method
//   a function's                     the function       its globals
//   an instance's, kDict             the object         its CellCache
//   any other                        the object
struct Item {
  Word key = 0, a = 0, b = 0;
};

enum Key : std::uint8_t {
  kMissing,     // a name that is not bound
  kUnresolved,  // an item of a list that has not been looked at yet
  kOpaque,      // an object that can only be passed along
  kText,        // a string, whose hash has been computed
  kDict,
  kList,
  kLongTuple,
  kRange,
  kSlice,
  kMethod,    // a Python function and its `self`
  kProperty,  // the same, to be called at once
};
// Where the keys of each of these start. The last are addresses, with one of the tags below.
inline constexpr Word kNumbers = 32, kTuples = 64, kDraws = 128, kArrays = 512, kAddresses = 4096;
enum KeyTag : std::uint8_t { kItself, kInstanceOfClass, kFunctionWithCode, kTagBits };

inline constexpr int kMostAxes = 6, kLongestTuple = 16;

// Python's bool, int, float and complex are told from NumPy's by the lowest bit.
constexpr Word number_key(DType dtype, bool is_python = false) {
  return kNumbers + 2 * static_cast<Word>(dtype) + (is_python ? 1 : 0);
}
constexpr Word array_key(DType dtype, std::size_t rank) {
  return kArrays + 16 * static_cast<Word>(rank) + static_cast<Word>(dtype);
}
constexpr bool is_number_key(Word key) { return key >= kNumbers && key < kTuples; }
constexpr bool is_tuple_key(Word key) { return key >= kTuples && key < kDraws; }
constexpr bool is_draw_key(Word key) { return key >= kDraws && key < kArrays; }
constexpr bool is_array_key(Word key) { return key >= kArrays && key < kAddresses; }
constexpr DType dtype_in(Word key) {
  return static_cast<DType>(key < kArrays ? (key - kNumbers) / 2 : key % 16);
}
constexpr std::size_t rank_in(Word key) { return (key - kArrays) / 16; }
// The number of items that `a` points to.
constexpr Word parts_in(Word key) {
  if (is_tuple_key(key)) return key - kTuples;
  if (key == kRange || key == kSlice) return 3;
  return key == kMethod || key == kProperty ? 2 : 0;
}

enum Access : std::uint8_t { kNoAccess, kMayRead, kMayWrite };

// An array, of which only as many axes are stored as it has. Its owner describes the Python object that it is a view of, or
// else the temporary, which is dense and lies in the arena.
struct Descriptor {
  struct Axis {
    Word extent, stride;  // The stride counts bytes.
  };

  PyObject* object;  // in an owner. It is null until a temporary has been boxed.
  Word access;       // in an owner
  Descriptor* owner;
  Word identity;  // 0 for the owner itself. Views with equal ones are one object.
  std::byte* data;
  Word key;
  Word is_ndarray;
  Axis axes[kMostAxes];
};

// Of a Python list, only a window of items is unboxed, which grows as they are needed.
struct List {
  Word items;           // where item 0 would be
  Word size, capacity;  // There is room up to the capacity, and down to the floor.
  Word floor;
  Word before, after;  // the numbers of items on each side of the window
  PyObject* object;    // null for one that the loop has made
  Word is_written;

  Item& operator[](Word index) const {
    return *pointer_to<Item>(items + index * static_cast<Word>(sizeof(Item)));
  }
};

// A variable, an attribute, or an entry of a dict.
struct Cell {
  Item item;
  Word is_written = 0;
};
// The cells of one object that have been found, by the numbers that a loop has given their names.
inline constexpr int kCachedCells = 24;
using CellCache = std::array<Cell*, kCachedCells>;
// What holds it. A name is an interned string.
enum class Place : std::uint8_t { Frame, Global, Attribute, Closure, NamedEntry, NumberedEntry, PairedEntry };

// A record of the undo log has the old bytes, padded to whole words, and then their address with their count in its top bits.
inline constexpr int kLoggedCountShift = 48;

class Heap;

// What a compiled loop and the code that calls it share. One call runs a chunk of iterations.
struct Run {
  Word position;  // of the loop's iteration that is under way, counted from where it was entered
  Word limit;     // the position at which to pause
  // Each of these grows. At its `pause` the chunk ends, after the iteration. An iteration that passes its `end` is given up.
  struct Meter {
    Word now, pause, end;
  };
  Meter work;   // about one for each operation that the interpreter would have done
  Meter log;    // the address of the next record
  Meter arena;  // the address of the next temporary
  Item* cursor;
  Item* unexpected;  // after an exit for a type
  unsigned faults;   // those that helpers have taken from the processor
  Heap* heap;
};

// Any greater result of a chunk names an exit.
enum Outcome : std::uint8_t { kPaused, kExhausted, kBroken, kFirstExit };

using Entry = Word (*)(Run* run, const void* const* constants);

}  // namespace omnum::binding::loops
