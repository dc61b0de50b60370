// Loops. An inner one is plain control flow. The outermost can pause at its head, where it stores its variables.
#include <algorithm>

#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/language.h"
#include "binding/loops/compiler/memory.h"
#include "binding/loops/compiler/numbers.h"

namespace omnum::binding::loops {
namespace {

// The items of an iterable, by their positions.
struct Walk {
  std::function<Reg(const Reg&)> has;
  std::function<Value(const Reg&)> at;
};

Walk walk_of_grid(Compiler& c, const Variant& grid) {
  const std::vector<Value> axes = grid.items[0].only().items;
  Shape lengths(axes.size());
  std::ranges::transform(axes, lengths.begin(), [&](const Value& axis) { return length_of(c, axis.only()); });
  const auto has = [&c, grid, count = element_count(c, lengths)](const Reg& k) {
    return c.code.compare("slt", c.code.add(grid.regs[0], k), count);
  };
  const auto at = [&c, grid, axes, lengths](const Reg& k) -> Value {
    std::vector<Value> point(axes.size());
    Reg rest = c.code.add(grid.regs[0], k);
    for (std::size_t axis = axes.size(); axis-- > 0;) {
      const Reg index = axis == 0 ? c.code.copy(rest) : c.code.builder.binary("urem", rest, lengths[axis]);
      point[axis] = item_at(c, axes[axis].only(), c.code.bounded(index, {0, kLongestAxis}));
      if (axis > 0) rest = c.code.builder.binary("udiv", rest, lengths[axis]);
    }
    const Variant& array = grid.items[1].only();
    require(grid.items[1].is_none() || array.is(Form::Array),
            format("the elements of {}", array.description()));
    return array.is(Form::Array) ? tuple({tuple(point), index_array(c, array, tuple(point))}) : tuple(point);
  };
  return {has, at};
}

Walk walk_of(Compiler& c, const Value& iterable) {
  const Variant source = computed(c, iterable).only();
  if (source.is(Form::Grid)) return walk_of_grid(c, source);
  if (source.is(Form::Zip)) {
    std::vector<Walk> parts;
    parts.reserve(source.items.size());
    for (const Value& each : source.items) parts.push_back(walk_of(c, each));
    const auto has = [&c, parts](const Reg& k) {
      Reg all = bit(true);
      for (const Walk& each : parts) all = c.code.both(all, each.has(k));
      return all;
    };
    const auto at = [parts](const Reg& k) {
      std::vector<Value> items(parts.size());
      std::ranges::transform(parts, items.begin(), [&](const Walk& each) { return each.at(k); });
      return tuple(std::move(items));
    };
    return {has, at};
  }
  const Variant sequence = source.is(Form::Cursor) ? source.items[0].only() : source;
  const Reg first = source.is(Form::Cursor) ? source.regs[0] : word(0);
  const bool is_forward = !source.is(Form::Cursor) || literal(source.regs[1]) == 1;
  const auto index = [&c, first, is_forward](const Reg& k) {
    return is_forward ? c.code.add(first, k) : c.code.subtract(first, k);
  };
  // A list may grow or shrink while it is gone through.
  const auto has = [&c, index, sequence, fixed = length_of(c, sequence)](const Reg& k) {
    return c.code.compare("ult", index(k), sequence.is(Form::List) ? length_of(c, sequence) : fixed);
  };
  return {has, [&c, index, sequence](const Reg& k) {
            return item_at(
                c, sequence,
                c.code.bounded(c.code.copy(index(k)), {0, kLongestAxis, c.code.bounds(index(k)).likely}));
          }};
}

// The variables that a loop assigns have a phi node for each of their registers, whose types are a guess.
class Head {
 public:
  Head(Compiler& c, const Syntax& loop, const Reg& first_position)
      : c_(c), patterns_(c.guesses.heads[c.path_of(loop)]), before_(c.code.block()) {
    Emitter& code = c.code;
    entry_ = c.variables;
    c.variables.resize(c.guesses.variables.size());
    const std::string name = name_ = code.new_block();
    code.jump(name);
    code.start(name);
    section_ = code.builder.new_section() - 1;
    const auto next = [&](RegType type) {
      return phis_.emplace_back(Reg{type, "%" + code.builder.fresh_name()});
    };
    position = code.bounded(next(kWord), {0, kLongestAxis, 0});
    on_entry_.push_back(first_position);
    for (auto& [slot, pattern] : patterns_) {
      const Value value = c.held_in(entry_, slot);
      if (!covers(pattern, value)) pattern = join(pattern, generalised(value));
      c.flatten(value, pattern, on_entry_);
      c.variables[slot] = Compiler::instantiate(pattern, next);
    }
    guessed_ = patterns_;
    at_head_ = c.variables;
  }

  bool has_changed(Meter meter) const { return !c_.variables[meter].is_same(at_head_[meter]); }

  // Goes round again, if the end of the body is live.
  void close() {
    std::vector<Reg> again;
    if (c_.is_live) {
      widen();
      again.push_back(c_.code.add(position, 1));
      for (const auto& [slot, pattern] : guessed_) c_.flatten(c_.held_in(c_.variables, slot), pattern, again);
      c_.code.jump(name_);
    }
    c_.code.builder.in(section_, [&] {
      for (std::size_t i = 0; i < phis_.size(); ++i) {
        c_.code.builder.line("{} = phi {} [{}, %{}]{}", phis_[i].name, phis_[i].type.text(),
                             on_entry_[i].name, before_,
                             c_.is_live ? format(", [{}, %{}]", again[i].name, c_.code.block()) : "");
      }
      return true;
    });
    c_.is_live = false;
  }

  // Where the guess was too narrow this pass is lost, but what follows the loop can go on with the wider types.
  void pass_on_types() {
    c_.variables.resize(c_.guesses.variables.size());
    for (const auto& [slot, pattern] : widened_)
      c_.variables[slot] = join(c_.held_in(c_.variables, slot), pattern);
  }

  Reg position;

 private:
  void widen() {
    at_head_.resize(c_.variables.size());
    for (std::size_t slot = 0; slot < c_.variables.size(); ++slot) {
      const Value& value = c_.variables[slot];
      if (value.is_same(at_head_[slot]) ||
          (guessed_.contains(slot) && covers(guessed_[slot], c_.held_in(c_.variables, slot))))
        continue;
      const Value so_far = patterns_.contains(slot) ? patterns_[slot] : generalised(c_.held_in(entry_, slot));
      widened_[slot] = patterns_[slot] = join(so_far, generalised(c_.held_in(c_.variables, slot)));
      c_.is_settled = false;
    }
  }

  Compiler& c_;
  std::map<std::size_t, Value>& patterns_;
  std::map<std::size_t, Value> guessed_, widened_;
  Environment entry_, at_head_;
  std::string before_, name_;
  cpu::jit::Builder::Section section_;
  std::vector<Reg> phis_, on_entry_;
};

// From the loop's test to the jump back. False if no iteration ends, by any way but an exit.
bool run_body(Compiler& c, const Syntax& loop, const std::optional<Walk>& walk, Head& head,
              LoopLabels& labels, Label& ended) {
  const Word outer_operations = std::exchange(c.operations, 1);
  const std::size_t returns = c.activation().returned.edges.size();
  Label body = c.label();
  if (walk) c.branch(walk->has(head.position), body, ended);
  if (!walk) test(c, loop[0], body, ended);
  const bool may_skip = body.edges.empty() && !ended.edges.empty();
  c.land(body);
  c.activation().loops.push_back(&labels);
  if (walk && c.is_live) c.attempt([&] { assign_to(c, loop[3], walk->at(head.position)); });
  execute(c, loop[1]);
  c.activation().loops.pop_back();
  c.jump(labels.next);
  c.land(labels.next);
  const bool goes_round = c.is_live;
  if (goes_round) {
    c.add_work(word(c.operations));
    if (!c.activation().definition->file.empty()) c.code.line = loop.line;
    // The outermost loop pauses instead.
    for (const Meter meter : {kWork, kLog, kArena}) {
      if (head.has_changed(meter) && &loop != &c.activations[0]->definition->body) c.check_meter(meter);
    }
  }
  c.operations = outer_operations;
  head.close();
  return goes_round || may_skip || !labels.broken.edges.empty() ||
         c.activation().returned.edges.size() > returns;
}

Value read_cursor(Compiler& c, Cursor& cursor, std::string_view& shape, Word& taken) {
  const auto next_item = [&] {
    const Word index = taken++;
    return load_input(c, cursor.items()[index], format("cursor {}", index), [&] {
      return c.code.add(c.code.load(kWord, Emitter::run(), offsetof(Run, cursor)),
                        index * static_cast<Word>(sizeof(Item)));
    });
  };
  const char letter = shape.front();
  shape.remove_prefix(1);
  if (letter == Cursor::kEnumerate) {
    const Variant numbers{
        Form::Range, kRange, {}, {next_item(), python_int(word(kLongestAxis)), python_int(word(1))}};
    return Variant{Form::Zip, 0, {}, {numbers, read_cursor(c, cursor, shape, taken)}};
  }
  if (letter == Cursor::kGrid) {
    const std::vector<Value> items{next_item(), next_item()};
    return Variant{Form::Grid, 0, {next_item().only().re()}, items};
  }
  if (letter == Cursor::kZip) {
    Variant zip{Form::Zip, 0, {}, std::vector<Value>(shape.front())};
    shape.remove_prefix(1);
    for (Value& each : zip.items) each = read_cursor(c, cursor, shape, taken);
    return zip;
  }
  const Value sequence = next_item();
  return Variant{
      Form::Cursor, 0, {next_item().only().re(), word(letter == Cursor::kForward ? 1 : -1)}, {sequence}};
}

void finish_chunk(Compiler& c, const Reg& outcome) {
  for (std::size_t slot = kMeters; slot < c.variables.size(); ++slot) {
    const Variable variable = c.guesses.variables[slot];
    if (variable.place && c.variables[slot]) store_variable(c, variable, Value(c.variables[slot]));
  }
  for (const Meter meter : {kWork, kArena}) c.code.store(c.meter(meter), Emitter::run(), offset_of(meter));
  c.code.builder.line("ret {}", outcome.typed());
}

}  // namespace

Value grid(Compiler& c, std::string_view kind, const Arguments& arguments) {
  require(arguments.named.empty() && !arguments.positional.empty(),
          format("`{}` with such arguments", arguments.callee));
  const Value array = kind == "ndenumerate" ? computed(c, arguments.one()) : none();
  std::vector<Value> axes = kind == "product" ? arguments.positional : std::vector<Value>();
  for (const Value& each : axes)
    require(each.as(Form::Range) != nullptr || each.as(Form::Tuple) != nullptr,
            "a product of other than ranges and tuples");
  Shape shape;
  if (kind == "ndindex")
    shape = extents_in(c, arguments.positional.size() == 1 ? arguments.one() : tuple(arguments.positional));
  if (array.as(Form::Array) != nullptr) shape = shape_of(array.only());
  for (const Reg& extent : shape)
    axes.emplace_back(
        Variant{Form::Range, kRange, {}, {python_int(word(0)), python_int(extent), python_int(word(1))}});
  require(!axes.empty(), format("`{}` with such arguments", arguments.callee));
  return Variant{Form::Grid, 0, {word(0)}, {tuple(std::move(axes)), array}};
}

void run_loop(Compiler& c, const Syntax& loop) {
  std::optional<Walk> walk;
  if (loop.kind == Syntax::For) walk = walk_of(c, evaluate(c, loop[0]));
  // Its temporary lasts as long as the loop.
  c.escaped_to = std::min(c.escaped_to, c.activations.size());
  Head head(c, loop, word(0));
  LoopLabels labels{c.label(), c.label()};
  Label ended = c.label();
  if (!run_body(c, loop, walk, head, labels, ended)) c.stop_again();
  c.land(ended);
  if (c.is_live) head.pass_on_types();
  execute(c, loop[2]);
  c.jump(labels.broken);
  c.land(labels.broken);
}

bool run_outermost_loop(Compiler& c, const Syntax& loop, Cursor& cursor) {
  Emitter& code = c.code;
  std::optional<Walk> walk;
  if (loop.kind == Syntax::For) {
    std::string_view shape = cursor.shape();
    Word taken = 0;
    walk = walk_of(c, read_cursor(c, cursor, shape, taken));
  }
  for (const Meter meter : {kWork, kLog, kArena})
    c.set_meter(meter, code.load(kWord, Emitter::run(), offset_of(meter)));
  Head head(c, loop, code.load(kWord, Emitter::run(), offsetof(Run, position)));
  code.store(head.position, Emitter::run(), offsetof(Run, position));
  Label paused = c.label();
  const auto pause_at = [&](const Reg& now, Word offset) {
    Label onward = c.label();
    c.branch(code.compare("slt", now, code.load(kWord, Emitter::run(), offset)), onward, paused, true);
    c.land(onward);
  };
  pause_at(head.position, offsetof(Run, limit));
  for (const Meter meter : {kWork, kLog, kArena}) {
    if (c.guesses.heads[c.path_of(loop)].contains(meter))
      pause_at(c.meter(meter), offset_of(meter) + offsetof(Run::Meter, pause));
  }
  // The interpreter can be told that the loop is over, but not to skip its `else`.
  LoopLabels labels{c.label(), c.label(), loop[2].parts.empty()};
  Label ended = c.label();
  if (!run_body(c, loop, walk, head, labels, ended) || labels.next.edges.empty()) return false;
  Label done = c.label();
  for (Label* const way : {&paused, &ended, &labels.broken}) {
    c.land(*way);
    if (!c.is_live) continue;
    const bool is_over = way == &labels.broken || (way == &ended && !walk);
    if (is_over) code.store(code.add(head.position, 1), Emitter::run(), offsetof(Run, position));
    const Outcome short_of_the_end = way == &paused ? kPaused : kExhausted;
    c.jump(done, python_int(word(is_over ? kBroken : short_of_the_end)));
  }
  const Reg outcome = c.land(done).only().re();
  head.pass_on_types();
  finish_chunk(c, outcome);
  return true;
}

}  // namespace omnum::binding::loops
