// A loop or a function, as omnum/_loops/reading.py gives it: a tree of a few kinds of node, to which the rest of Python's
// syntax has been lowered.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "binding/object/python.h"

namespace omnum::binding::loops {

struct Syntax {
  // Beside each kind are its payload, if any, and then its parts.
  enum Kind : std::uint8_t {
    Constant,   // the object
    Local,      // the name
    Global,     // the name
    Free,       // the name
    Attribute,  // the name; the object
    Index,      // the object, the key
    Slice,      // start, stop, step
    Tuple,      // the items
    List,       // the items
    Operator,   // the ufunc's name, or "is" or "in"; the operands
    Not,        // the operand
    And,        // two operands
    Or,         // two operands
    Choose,     // the test, the value if true, the value if false
    Call,       // the function, the arguments
    Keyword,    // the name; the value
    Star,       // the value to unpack
    Generator,  // the list that a generator expression would give
    Do,         // the names of its temporaries; a block, and then its value

    Block,     // the statements
    Evaluate,  // the expression
    Assign,    // the value, the targets
    Update,    // the ufunc's name; the target, the value
    If,        // the test, the body, the `else`
    While,     // the test, the body, the `else`
    For,       // the iterable, the body, the `else`, the target
    Break,
    Continue,
    Return,       // the value
    Unsupported,  // what it is, in words
  };

  Kind kind;
  int line;
  int serial;  // within its tree
  bool has_calls = false;
  nb::object payload;
  std::string name;  // the payload, if that is a string
  std::vector<Syntax> parts;

  const Syntax& operator[](std::size_t i) const { return parts[i]; }
};

// A function, or a loop with the function that it is in.
struct Definition {
  std::string file;  // empty for the library, whose lines mean nothing to a user
  std::string name;
  bool is_in_function;
  // The `shared` names are those that closures have too.
  std::vector<std::string> parameters, free_names, shared_names;
  // Those that the code around a loop sets to an integer, as a sum is at its start.
  std::vector<std::string> integer_names;
  std::size_t positional_only = 0, positional = 0;
  std::string variadic;
  Syntax body;

  bool is_shared(const std::string& variable) const { return std::ranges::count(shared_names, variable) > 0; }
};

// From an omnum._loops.reading.Definition.
Definition read_definition(nb::handle definition);

}  // namespace omnum::binding::loops
