// From a loop's syntax, and the values that it meets now, to a function of LLVM's IR.
#pragma once

#include <deque>
#include <map>

#include "backends/cpu/borrowed_loop.h"
#include "binding/loops/compiler/syntax.h"
#include "binding/loops/compiler/value.h"
#include "binding/loops/runtime/cursor.h"

namespace omnum::binding::loops {

// What the versions of one loop have learnt and need.
class Knowledge {
 public:
  // The type of an item, which is put in that region. It notes what its lists hold, and keeps its objects as samples.
  Value pattern_of(Heap& heap, Item item, const std::string& region, int depth = 0);
  // For an item that a version did not expect. False if a new version would not either.
  bool learn(Heap& heap, const Item& item, const std::string& region);

  // False once a class that a version was compiled for is gone, since another may then have its address.
  bool is_current() const;
  void forget_classes() { *this = {}; }
  PyObject* keep(nb::handle object);
  PyObject* intern(const char* name) { return keep(checked(PyUnicode_InternFromString(name))); }
  // Of a function's code. Throws Stop if it can't be read.
  const Definition& definition_of(PyObject* code);
  // A number for a key that is an address, which is the same in each run of the program.
  std::size_t serial_of(Word key);
  // Its place in a CellCache, which all versions agree on.
  Word number_of_cell(const std::string& name);

  // By region: what is there, and what the inputs of earlier versions were.
  std::map<std::string, Value> contents, inputs;
  // Some objects for each key. They are dropped after a compilation.
  std::map<Word, std::vector<nb::object>> samples;
  std::deque<cpu::BorrowedLoop> borrowed_loops;

 private:
  static Variant pattern_of_array(const Descriptor& array);
  void note_items(Heap& heap, List& list, const std::string& region, int depth);

  std::vector<nb::object> kept_, classes_;
  std::vector<Word> keys_;
  std::vector<std::string> cells_;
  std::map<PyObject*, Definition> definitions_;
};

// What the calling code has asked for, as far as it changes a loop's code.
struct Mode {
  Word large;  // A statement on so many elements is left to the fused kernels.
  bool
      is_strict;  // NumPy runs each call that could fault, and so gives it its bits: see functions/context.h.
  bool operator==(const Mode&) const = default;
};

struct Compiled {
  std::string ir;  // empty if no iteration could be run. The first exit then says why.
  std::vector<const void*> constants;
  std::vector<Exit> exits;
  std::string cursor_shape;
};

// Such as that of a loop that calls many methods, each with statements on arrays.
struct LongCode : std::exception {};

// The loop is the running frame's. Unless its code `may_be_long`, this throws LongCode as soon as it is.
Compiled compile(const Definition& loop, nb::handle iterator, Knowledge& knowledge,
                 const cpu::jit::Target& target, Mode mode, bool may_be_long);

}  // namespace omnum::binding::loops
