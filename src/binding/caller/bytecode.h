// The Python code that has called us: its next steps, and the entries of its frame.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "binding/object/python.h"

namespace omnum::binding::caller {

// What one instruction does, or a part of it. python/omnum/_bytecode.py makes these.
struct Step {
  enum Kind : std::uint8_t {
    Stop,  // anything else
    Null,
    Constant,
    Local,  // These have the variable's place in `count`.
    Cell,
    Assign,
    Global,  // These have the name in `value`.
    Name,
    Attribute,
    Copy,  // These have a distance from the top of the stack in `count`.
    Swap,
    Sequence,  // The rest take `count` entries from the stack.
    Slice,
    Subscript,
    Store,       // the value, the target and the index
    Arithmetic,  // + - * /, which a NumPy scalar does as an array does
    ArithmeticInPlace,
    Operator,  // any other
    OperatorInPlace,
    Call,
  };

  Kind kind = Stop;
  std::size_t count = 0;
  nb::object value;
  // Of a Call: the entries below its arguments. Of an Assign: the step of the variable's last use, if all of its uses come
  // straight after, and else 0.
  std::size_t head = 0;
  std::size_t positional = 0;  // of a Call's arguments
};

struct Code {
  struct Site {
    std::size_t step;
    std::size_t entries;  // that the frame has then: its variables, and then its stack
  };

  nb::object object;
  std::optional<bool> is_users;
  std::vector<Step> steps;              // They end with a Stop. Empty until the code has been read.
  std::unordered_map<int, Site> sites;  // by the offsets of their instructions
};

// The innermost frame, at the instruction that it is running.
class Frame {
 public:
  // Nothing on a Python that we do not know, or while a debugger or the like may run between any two instructions.
  static std::optional<Frame> running();

  std::span<const Step> steps() const { return code_->steps; }
  std::size_t step() const { return site_.step; }
  std::size_t entries() const { return site_.entries; }
  // It may be null.
  PyObject* entry(std::size_t place) const;

 private:
  Frame(std::shared_ptr<const Code> code, Code::Site site) : code_(std::move(code)), site_(site) {}

  std::shared_ptr<const Code> code_;
  Code::Site site_;
};

// Of the running instruction, or -1 if there is none.
int running_offset();

// The predicate takes a module's globals, and says whether its work on plain ndarrays is ours too. It may be null.
void set_users_predicate(nb::handle predicate);
// Its answer for the innermost frame, which is kept with that code.
bool is_users_code();

// True under a debugger, a coverage tool or a profiler, which must see every line and call. omnum's own profiler is none.
bool is_watched();

void bind_bytecode(nb::module_& module);

}  // namespace omnum::binding::caller
