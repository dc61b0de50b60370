#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/language.h"
#include "binding/loops/compiler/memory.h"

namespace omnum::binding::loops {
namespace {

// So much code would take LLVM a tenth of a second, and over a second.
constexpr std::size_t kLongInstructions = 4'000, kMostInstructions = 40'000;

void assign_to_name(Compiler& c, const Syntax& name, const Value& value) {
  const std::size_t slot = slot_of(c, name);
  if (c.guesses.variables[slot].place) {
    check_storable(value);
    ++c.effects;
  }
  if (c.guesses.variables[slot].place == Place::Frame && c.activations[0]->definition->is_shared(name.name))
    c.note(c.guesses.written, "cell " + name.name);
  require(std::ranges::none_of(value.variants(), &Variant::is_iterator), "an iterator that is kept");
  c.write(slot, named(c, value));
}

void assignment(Compiler& c, const Syntax& statement) {
  const Syntax& first = statement[1];
  // A formula that goes straight into an array needs no temporary of its own.
  if (statement.parts.size() == 2 && first.kind == Syntax::Index) {
    const std::vector<Value> parts = evaluate_all(c, {&statement[0], &first[0], &first[1]});
    c.each(computed(c, parts[1]),
           [&](const Variant& container) { return set_item(c, container, parts[2], parts[0]), Value(); });
    return;
  }
  const Value value = named(c, evaluate(c, statement[0]));
  for (const Syntax& target : std::span(statement.parts).subspan(1)) assign_to(c, target, value);
}

void update_item(Compiler& c, const Syntax& statement, const Variant& container, const Value& key) {
  const auto updated = [&](const Value& old) {
    return operate_in_place(c, statement, old, evaluate(c, statement[1]));
  };
  if (container.is(Form::Array) && update_element(c, container, key, updated)) return;
  const Value found = item_of(c, statement, container, key);
  const Value old = computed(c, found);
  const Value result = updated(old);
  // A view has been written where it lies.
  const bool is_view = container.is(Form::Array) && old.as(Form::Array) != nullptr &&
                       literal(old.only().regs[kIdentity]) == kNameless;
  if (!is_view) set_item(c, container, key, result);
}

void update(Compiler& c, const Syntax& statement) {
  const Syntax& target = statement[0];
  if (target.kind == Syntax::Index) {
    const std::vector<Value> parts = evaluate_all(c, {&target[0], &target[1]});
    const Value key = computed(c, parts[1]);
    c.each(computed(c, parts[0]),
           [&](const Variant& container) { return update_item(c, statement, container, key), Value(); });
  } else if (target.kind == Syntax::Attribute) {
    c.each(evaluate(c, target[0]), [&](const Variant& object) {
      const Value old = attribute_of(c, target, object);
      const Word effects = c.effects;
      const Value operand = evaluate(c, statement[1]);
      const bool is_unchanged = old.as(Form::Array) != nullptr && effects == c.effects;
      const Value result = operate_in_place(c, statement, old, operand);
      set_attribute(c, target, object, is_unchanged ? Value() : result);
      return Value();
    });
  } else {
    const Value old = evaluate(c, target);
    const Word effects = c.effects;
    const Value operand = evaluate(c, statement[1]);
    const bool is_unchanged =
        (old.as(Form::Array) != nullptr || old.as(Form::List) != nullptr) && effects == c.effects;
    const Value result = operate_in_place(c, statement, old, operand);
    if (!is_unchanged) assign_to(c, target, result);
  }
}

// Frees the temporaries of a statement that has kept none of them.
void releasing(Compiler& c, const std::function<void()>& work) {
  const Value before = c.variables[kArena];
  const std::size_t earlier = std::exchange(c.escaped_to, SIZE_MAX);
  const auto restore = [&](Compiler* owner) { owner->escaped_to = std::min(owner->escaped_to, earlier); };
  const std::unique_ptr<Compiler, decltype(restore)> scope(&c, restore);
  work();
  // Hazard: a temporary that a variable or a list has outlasts its statement.
  if (c.escaped_to <= c.activations.size()) return;
  c.variables[kArena] = before;
}

void branch_on(Compiler& c, const Syntax& statement) {
  Label yes = c.label();
  Label no = c.label();
  Label done = c.label();
  test(c, statement[0], yes, no);
  for (std::size_t arm = 1; Label* const label : {&yes, &no}) {
    c.land(*label);
    execute(c, statement[arm++]);
    c.jump(done);
  }
  c.land(done);
}

void execute_one(Compiler& c, const Syntax& statement) {
  if (!c.may_be_long && c.code.builder.size() > kLongInstructions) throw LongCode();
  require(c.code.builder.size() < kMostInstructions, "more code than is worth compiling");
  switch (statement.kind) {
    case Syntax::Evaluate: return releasing(c, [&] { computed(c, evaluate(c, statement[0])); });
    case Syntax::Assign: return releasing(c, [&] { assignment(c, statement); });
    case Syntax::Update: return releasing(c, [&] { update(c, statement); });
    case Syntax::If: return branch_on(c, statement);
    case Syntax::While:
    case Syntax::For: return run_loop(c, statement);
    case Syntax::Continue: return c.jump(c.activation().loops.back()->next);
    case Syntax::Break:
      require(c.activation().loops.back()->may_break, "a `break` of a loop that has an `else`");
      return c.jump(c.activation().loops.back()->broken);
    case Syntax::Return:
      require(c.activations.size() > 1, "a `return`");
      return c.jump(c.activation().returned, evaluate(c, statement[0]));
    default: throw Stop(statement.name);
  }
}

}  // namespace

void execute(Compiler& c, const Syntax& statement) {
  if (statement.kind == Syntax::Block) {
    for (const Syntax& each : statement.parts) execute(c, each);
  } else if (c.is_live) {
    if (!c.activation().definition->file.empty()) c.code.line = statement.line;
    ++c.operations;
    c.attempt([&] { execute_one(c, statement); });
  }
}

void assign_to(Compiler& c, const Syntax& target, const Value& value) {
  switch (target.kind) {
    case Syntax::Local:
    case Syntax::Global:
    case Syntax::Free: return assign_to_name(c, target, value);
    case Syntax::Attribute:
      c.each(evaluate(c, target[0]),
             [&](const Variant& object) { return set_attribute(c, target, object, value), Value(); });
      return;
    case Syntax::Index: {
      const std::vector<Value> parts = evaluate_all(c, {&target[0], &target[1]});
      c.each(computed(c, parts[0]),
             [&](const Variant& container) { return set_item(c, container, parts[1], value), Value(); });
      return;
    }
    case Syntax::Tuple:
    case Syntax::List: {
      const Value items = c.each(
          value, [&](const Variant& sequence) { return tuple(unpack(c, sequence, target.parts.size())); });
      for (std::size_t i = 0; i < target.parts.size(); ++i) assign_to(c, target[i], items.only().items[i]);
      return;
    }
    default: throw Stop(target.kind == Syntax::Unsupported ? target.name : "a starred target");
  }
}

}  // namespace omnum::binding::loops
