#include "binding/loops/compiler/compiler.h"

#include <algorithm>

#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/memory.h"

namespace omnum::binding::loops {
namespace {

// The code grows with the product of its operands' types.
constexpr std::size_t kMostTypes = 8;

}  // namespace

Compiler::Compiler(Knowledge& of_loop, Guesses& so_far, Heap& samples, const cpu::jit::Target& target,
                   Mode asked)
    : code(target), knowledge(of_loop), guesses(so_far), heap(samples), mode(asked), variables(kMeters) {}

void Compiler::jump(Label& to, const Value& result) {
  if (!is_live) return;
  const Value brought = computed(*this, result);
  to.edges.push_back({code.block(), variables, brought});
  code.jump(to.name);
  is_live = false;
}

void Compiler::branch(const Reg& condition, Label& yes, Label& no, bool is_mostly_true) {
  if (is_literal(condition)) return jump(literal(condition) != 0 ? yes : no);
  for (Label* const each : {&yes, &no}) each->edges.push_back({code.block(), variables, {}});
  is_mostly_true ? code.branch_mostly(condition, yes.name, no.name)
                 : code.builder.branch(condition, yes.name, no.name);
  is_live = false;
}

Reg Compiler::tag_of(const Variant& variant) {
  std::vector<Variant>& all = guesses.tagged;
  const Word tag =
      std::ranges::find_if(all, [&](const Variant& each) { return each.is_like(variant); }) - all.begin();
  if (tag == std::ssize(all)) all.push_back(variant);
  return word(tag);
}

Reg Compiler::has_type(const Value& value, const Variant& variant) {
  return value.variants().size() == 1 ? bit(true) : code.compare("eq", value.tag(), tag_of(variant));
}

void Compiler::flatten(const Value& value, const Value& pattern, std::vector<Reg>& regs) {
  if (pattern.variants().size() > 1) {
    if (!value) regs.push_back(undefined(kWord));
    if (value) regs.push_back(value.variants().size() > 1 ? value.tag() : tag_of(value.only()));
  }
  for (const Variant& each : pattern.variants()) {
    const Variant* const own = value.find(each);
    for (std::size_t i = 0; i < each.regs.size(); ++i) {
      if (!is_literal(each.regs[i])) regs.push_back(own != nullptr ? own->regs[i] : each.regs[i]);
    }
    for (std::size_t i = 0; i < each.items.size(); ++i)
      flatten(own != nullptr ? own->items[i] : Value(), each.items[i], regs);
  }
}

Value Compiler::instantiate(const Value& pattern, const std::function<Reg(RegType)>& next) {
  if (!pattern) return {};
  const Reg tag = pattern.variants().size() > 1 ? next(kWord) : Reg();
  std::vector<Variant> all(pattern.variants().begin(), pattern.variants().end());
  for (Variant& each : all) {
    for (Reg& reg : each.regs) {
      if (!is_literal(reg)) reg = next(reg.type);
    }
    for (Value& item : each.items) item = instantiate(item, next);
  }
  return {std::move(all), tag};
}

Value Compiler::merge(const Label& label, const std::vector<Value>& incoming) {
  if (std::ranges::all_of(incoming, [&](const Value& each) { return each.is_same(incoming[0]); }))
    return incoming[0];
  Value pattern;
  for (const Value& each : incoming) pattern = join(pattern, each);
  std::vector<std::vector<Reg>> regs(incoming.size());
  for (std::size_t i = 0; i < incoming.size(); ++i) flatten(incoming[i], pattern, regs[i]);
  std::size_t position = 0;
  return instantiate(pattern, [&](RegType type) {
    const Reg& first = regs[0][position];
    std::vector<std::string> sources;
    Bounds known = code.bounds(first);
    bool is_one = true;
    for (std::size_t i = 0; i < regs.size(); ++i) {
      const Reg& reg = regs[i][position];
      sources.push_back(format("[{}, %{}]", reg.name, label.edges[i].block));
      is_one &= reg.name == first.name;
      known = {std::min(known.least, code.bounds(reg).least), std::max(known.most, code.bounds(reg).most),
               known.likely};
    }
    ++position;
    return is_one
               ? first
               : code.bounded(code.builder.value(type, "phi {} {}", type.text(), emit::join(sources)), known);
  });
}

Value Compiler::land(Label& label) {
  is_live = !label.edges.empty();
  if (!is_live) return {};
  code.start(label.name);
  std::vector<Value> incoming(label.edges.size());
  variables.assign(guesses.variables.size(), {});
  for (Label::Edge& edge : label.edges) edge.variables.resize(variables.size());
  for (std::size_t slot = 0; slot < variables.size(); ++slot) {
    const Value& first = label.edges[0].variables[slot];
    if (std::ranges::all_of(label.edges,
                            [&](const Label::Edge& edge) { return edge.variables[slot].is_same(first); })) {
      variables[slot] = first;
      continue;
    }
    for (std::size_t i = 0; i < incoming.size(); ++i) incoming[i] = held_in(label.edges[i].variables, slot);
    variables[slot] = merge(label, incoming);
  }
  std::ranges::transform(label.edges, incoming.begin(), &Label::Edge::result);
  return merge(label, incoming);
}

void Compiler::attempt(const std::function<void()>& work) {
  const Emitter::Mark mark = code.mark();
  try {
    work();
  } catch (const Stop& stop) {
    if (!last_stop || last_stop->why != stop.what())
      last_stop = {Exit::Doubt, stop.what(), code.file, code.line};
    code.rewind(mark);
    code.leave(stop.what());
    is_live = false;
  }
}

Value Compiler::land_or_stop(Label& label) {
  if (label.edges.empty()) stop_again();
  return land(label);
}

Value Compiler::choose(const Reg& condition, const std::function<Value()>& if_true,
                       const std::function<Value()>& if_false) {
  if (is_literal(condition)) return literal(condition) != 0 ? if_true() : if_false();
  Label yes = label();
  Label no = label();
  Label done = label();
  branch(condition, yes, no);
  land(yes);
  attempt([&] { jump(done, if_true()); });
  land(no);
  attempt([&] { jump(done, if_false()); });
  return land_or_stop(done);
}

Value Compiler::each(const Value& value, const std::function<Value(const Variant&)>& work) {
  const std::span<const Variant> all = value.variants();
  if (all.size() < 2) return work(value.only());
  require(all.size() <= kMostTypes, "a value that has too many types");
  Label done = label();
  for (const Variant& variant : all) {
    Label yes = label();
    Label no = label();
    branch(&variant == &all.back() ? bit(true) : has_type(value, variant), yes, no);
    land(yes);
    if (is_live) attempt([&] { jump(done, work(variant)); });
    land(no);
    if (!is_live) break;
  }
  return land_or_stop(done);
}

Value Compiler::each(const Value& a, const Value& b,
                     const std::function<Value(const Variant&, const Variant&)>& work) {
  if (a.is_same(b)) return each(a, [&](const Variant& x) { return work(x, x); });
  return each(a, [&](const Variant& x) { return each(b, [&](const Variant& y) { return work(x, y); }); });
}

Value Compiler::narrow(const Value& value, const std::function<bool(const Variant&)>& is_wanted,
                       std::string_view why) {
  if (std::ranges::all_of(value.variants(), is_wanted)) return value;
  std::vector<Variant> wanted;
  for (const Variant& each : value.variants()) {
    if (is_wanted(each)) wanted.push_back(each);
    // Hazard: a value of another type, such as a name that is not bound, is the interpreter's to deal with.
    if (!is_wanted(each)) code.guard(code.negate(has_type(value, each)), why);
  }
  require(!wanted.empty(), why);
  return {std::move(wanted), value.tag()};
}

std::size_t Compiler::local_slot(const std::string& name) {
  const auto [found, is_new] =
      guesses.slots.try_emplace(format("{} {}", activation().path, name), guesses.variables.size());
  if (is_new) guesses.variables.emplace_back();
  activation().slots.push_back(found->second);
  return found->second;
}

std::size_t Compiler::outer_slot(Place place, PyObject* holder, PyObject* name) {
  const std::string region = format(
      "{}:{}", place == Place::Frame ? 0 : 1 + knowledge.serial_of(word_of(holder)), nb::str(name).c_str());
  const auto [found, is_new] = guesses.slots.try_emplace(region, guesses.variables.size());
  if (is_new) guesses.variables.push_back({place, holder, name, region});
  return found->second;
}

Value Compiler::held_in(const Environment& from, std::size_t slot) const {
  if (slot < from.size() && from[slot]) return from[slot];
  return slot < loaded.size() && loaded[slot] ? loaded[slot] : Variant{};
}

Value Compiler::read(std::size_t slot) {
  const bool is_assigned = slot < variables.size() && variables[slot];
  const bool is_loaded = slot < loaded.size() && loaded[slot];
  if (guesses.variables[slot].place && !is_loaded && held_in(variables, slot).may_be(Form::Unset)) {
    guesses.variables[slot].is_read_first = true;
    loaded.resize(guesses.variables.size());
    loaded[slot] = load_variable(*this, guesses.variables[slot]);
    if (is_assigned) {
      // The loops' heads took it to be unset before the loop.
      for (auto& [loop, patterns] : guesses.heads) patterns.erase(slot);
      is_settled = false;
      return join(variables[slot], loaded[slot]);
    }
  }
  return held_in(variables, slot);
}

void Compiler::write(std::size_t slot, Value value) {
  const auto is_number = [](const Variant& each) { return each.is(Form::Number); };
  if (!std::ranges::all_of(value.variants(), is_number))
    escaped_to = std::min(escaped_to, guesses.variables[slot].place ? 0 : activations.size());
  variables.resize(guesses.variables.size());
  variables[slot] = std::move(value);
}

void Compiler::check_meter(Meter which) {
  constexpr std::array<std::string_view, kMeters> kWhy{
      "an iteration that takes long", "an iteration with many writes", "an iteration with many temporaries"};
  // Hazard: an iteration ends before it has filled the log or the arena, or has kept Ctrl-C waiting.
  code.guard(code.compare("sle", meter(which),
                          code.load(kWord, Emitter::run(), offset_of(which) + offsetof(Run::Meter, end))),
             kWhy[which], Exit::TooLong);
}

void Compiler::note_stored(const std::string& region, const Value& value) {
  Value& pattern = guesses.stored[region];
  if (covers(pattern, value)) return;
  pattern = join(pattern, generalised(value));
  is_settled = false;
}

}  // namespace omnum::binding::loops
