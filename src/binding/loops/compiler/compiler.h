// The state of one pass over a loop. A pass types the loop and writes its code at once, by running it on `Value`s. Where it
// finds that a guess was too narrow, such as a variable's type at a loop's head, it widens the guess, and another pass follows.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "binding/loops/compiler/compile.h"

namespace omnum::binding::loops {

// A value for each variable. A null one has not been assigned.
using Environment = std::vector<Value>;

// The first variables are the meters of a Run.
enum Meter : std::uint8_t { kWork, kLog, kArena, kMeters };
constexpr Word offset_of(Meter meter) { return offsetof(Run, work) + meter * sizeof(Run::Meter); }

struct Variable {
  // For one that outlives the loop, which is in a cell. It is loaded before the loop and stored after it.
  std::optional<Place> place;
  PyObject *holder = nullptr, *name = nullptr;
  std::string region;
  bool is_read_first = false;  // Its value from before the loop may be needed.
};

// What outlasts a pass. All of it only grows, so the passes end.
struct Guesses {
  std::vector<Variable> variables{kMeters};
  std::unordered_map<std::string, std::size_t> slots;
  // For each loop, the patterns of the variables that it assigns.
  std::map<std::string, std::map<std::size_t, Value>> heads;
  std::map<std::string, Value> stored;  // by region
  std::set<std::string> written;        // regions of arrays and of attributes
  std::set<std::string> writing;        // expressions that write to an array
  std::vector<Variant> tagged;
};

// A block that code jumps to, with what each jump brings.
struct Label {
  struct Edge {
    std::string block;
    Environment variables;
    Value result;
  };
  std::string name;
  std::vector<Edge> edges;
};

struct LoopLabels {
  Label next, broken;
  bool may_break = true;
};

// A function that is being inlined, or else the frame that has the loop.
struct Activation {
  const Definition* definition;
  std::string path;  // the calls that lead to it; empty for the frame
  PyObject* globals;
  Variant function = {};
  Label returned = {};
  std::vector<LoopLabels*> loops;
  std::vector<std::size_t> slots;
};

// An object that a register of the prologue had when the loop was compiled.
struct Input {
  PyObject* object;
  std::string region;
};

class Compiler {
 public:
  Compiler(Knowledge& of_loop, Guesses& so_far, Heap& samples, const cpu::jit::Target& target, Mode asked);

  // Control flow. After a jump or an exit nothing is live, until a label that has edges is landed on.

  Label label() { return {code.new_block()}; }
  void jump(Label& to, const Value& result = {});
  void branch(const Reg& condition, Label& yes, Label& no, bool is_mostly_true = false);
  // Gives the merged result.
  Value land(Label& label);
  // If the work throws Stop, an exit takes its place.
  void attempt(const std::function<void()>& work);
  // For a caller to which nothing is left, since all of its ways have stopped.
  [[noreturn]] void stop_again() const { throw Stop(last_stop ? last_stop->why : "a loop that never ends"); }
  // Lands on a label, and throws the last Stop again if that has no edges.
  Value land_or_stop(Label& label);
  Value choose(const Reg& condition, const std::function<Value()>& if_true,
               const std::function<Value()>& if_false);
  // Branches on the value's type.
  Value each(const Value& value, const std::function<Value(const Variant&)>& work);
  Value each(const Value& a, const Value& b,
             const std::function<Value(const Variant&, const Variant&)>& work);
  // Exits unless it has one of the types that are wanted.
  Value narrow(const Value& value, const std::function<bool(const Variant&)>& is_wanted,
               std::string_view why);
  Reg has_type(const Value& value, const Variant& variant);

  // The registers that a value has for a pattern's undefined ones, and back.
  void flatten(const Value& value, const Value& pattern, std::vector<Reg>& regs);
  static Value instantiate(const Value& pattern, const std::function<Reg(RegType)>& next);

  // Variables.

  Activation& activation() { return *activations.back(); }
  std::size_t local_slot(const std::string& name);
  std::size_t outer_slot(Place place, PyObject* holder, PyObject* name);
  // What it has here. That may be unset.
  Value held_in(const Environment& from, std::size_t slot) const;
  Value read(std::size_t slot);
  void write(std::size_t slot, Value value);
  Reg meter(Meter which) const { return variables[which].only().re(); }
  void set_meter(Meter which, Reg value) { variables[which] = python_int(std::move(value)); }
  void add_work(const Reg& amount) { set_meter(kWork, code.add(meter(kWork), amount)); }

  // Exits if it has passed its end.
  void check_meter(Meter which);

  // Names a place in the source, as it is inlined here.
  std::string path_of(const Syntax& node) { return format("{}/{}", activation().path, node.serial); }
  // Adds to one of the guesses.
  void note(std::set<std::string>& set, const std::string& name) { is_settled &= !set.insert(name).second; }
  void note_stored(const std::string& region, const Value& value);

  Emitter code;
  Knowledge& knowledge;
  Guesses& guesses;
  Heap& heap;  // of the running program, from which types are read
  const Mode mode;
  bool may_be_long = true;  // see `compile`

  Environment variables, loaded;
  std::vector<Activation*> activations;
  bool is_live = true;
  bool is_settled = true;
  std::optional<Exit> last_stop;

  std::unordered_map<std::string, Input> inputs;     // by register
  std::unordered_map<std::string, Value> hoisted;    // what the prologue has read
  std::unordered_map<std::string, Reg> cells;        // whose addresses it has
  std::unordered_map<std::string, PyObject*> texts;  // that are constants, by register
  std::set<std::string> attribute_names, key_names;  // that the loop reads or writes

  Word operations = 0;  // in the present loop's body
  Word effects = 0;     // writes and draws
  // The shallowest activation that has been given something which may point into the arena.
  std::size_t escaped_to = SIZE_MAX;

 private:
  Reg tag_of(const Variant& variant);
  Value merge(const Label& label, const std::vector<Value>& incoming);
};

}  // namespace omnum::binding::loops
