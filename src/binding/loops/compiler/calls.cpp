// Calls. A Python function is inlined, and any other is known by its name.
#include <algorithm>

#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/language.h"
#include "binding/loops/compiler/memory.h"

namespace omnum::binding::loops {
namespace {

constexpr std::size_t kDeepestCall = 12;

nb::object python_side(const char* module, const char* name) {
  return nb::module_::import_(format("omnum._loops.{}", module).c_str()).attr(name);
}

// Empty if it has none that means anything to the compiler.
std::string name_of_callee(const Variant& callee) {
  return callee.is(Form::Known)
             ? nb::str(python_side("names", "name_of")(nb::handle(callee.object()))).c_str()
             : "";
}

Value default_for(Compiler& c, const Variant& function, const Definition& definition, std::size_t position) {
  const bool is_positional = position < definition.positional;
  const nb::handle kind = c.knowledge.intern(is_positional ? "__defaults__" : "__kwdefaults__");
  const std::string& name = definition.parameters[position];
  const std::string missing = format("a call that lacks the argument `{}`", name);
  if (definition.file.empty()) {
    const nb::object defaults = nb::getattr(python_side("library", definition.name.c_str()), kind);
    require(is_positional && !defaults.is_none() && definition.positional - position <= nb::len(defaults),
            missing);
    return constant_value(c, items_of(defaults)[nb::len(defaults) - (definition.positional - position)]);
  }
  const Variant defaults = load_member(c, function, {Place::Attribute, kind.ptr()}).only();
  if (is_positional) {
    require(defaults.is(Form::Tuple) && definition.positional - position <= defaults.items.size(), missing);
    return defaults.items[defaults.items.size() - (definition.positional - position)];
  }
  require(defaults.key == kDict, missing);
  return c.narrow(
      entry_of(c, defaults, constant_text(c, c.knowledge.intern(name.c_str()))),
      [](const Variant& each) { return !each.is(Form::Unset); }, missing);
}

// One for each parameter, and then the variadic one's tuple.
std::vector<Value> parameters_of(Compiler& c, const Variant& function, const Definition& definition,
                                 const Arguments& arguments) {
  const std::string unfit = format("a call whose arguments do not fit `{}`",
                                   definition.file.empty() ? arguments.callee : definition.name);
  const auto taken =
      static_cast<std::ptrdiff_t>(std::min(arguments.positional.size(), definition.positional));
  require(arguments.positional.size() <= definition.positional || !definition.variadic.empty(), unfit);
  std::vector<Value> values(arguments.positional.begin(), arguments.positional.begin() + taken);
  values.resize(definition.parameters.size());
  for (const auto& [name, value] : arguments.named) {
    const std::size_t position =
        std::ranges::find(definition.parameters, name) - definition.parameters.begin();
    require(position < values.size() && position >= definition.positional_only && !values[position], unfit);
    values[position] = value;
  }
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = values[i] ? computed(c, values[i]) : default_for(c, function, definition, i);
  if (definition.variadic.empty()) return values;
  std::vector<Value> rest(arguments.positional.begin() + taken, arguments.positional.end());
  for (Value& each : rest) each = computed(c, each);
  values.emplace_back(tuple(std::move(rest)));
  return values;
}

// While it lives, the function's names are in scope.
class Inlining {
 public:
  Inlining(Compiler& c, Activation& activation) : c_(c), file_(c.code.file), line_(c.code.line) {
    c.activations.push_back(&activation);
    if (!activation.definition->file.empty()) c.code.file = activation.definition->file;
  }
  Inlining(const Inlining&) = delete;
  Inlining& operator=(const Inlining&) = delete;
  ~Inlining() {
    c_.activations.pop_back();
    c_.code.file.swap(file_);
    c_.code.line = line_;
  }

 private:
  Compiler& c_;
  std::string file_;
  int line_;
};

Value inline_call(Compiler& c, const Variant& function, const Arguments& arguments) {
  const Definition& definition = c.knowledge.definition_of(function.object());
  const bool recurs =
      !definition.file.empty() && std::ranges::count(c.activations, &definition, &Activation::definition) > 0;
  require(!recurs && c.activations.size() < kDeepestCall,
          format("the recursive function `{}`", definition.name));
  const std::vector<Value> values = parameters_of(c, function, definition, arguments);
  Activation activation{&definition,
                        format("{}:{}", c.path_of(arguments.site), c.knowledge.serial_of(function.key)),
                        function.globals, function, c.label()};
  const Inlining inlining(c, activation);
  for (std::size_t i = 0; i < values.size(); ++i) {
    require(definition.file.empty() || std::ranges::none_of(values[i].variants(), &Variant::is_iterator),
            "an iterator as an argument");
    c.write(c.local_slot(i < definition.parameters.size() ? definition.parameters[i] : definition.variadic),
            values[i]);
  }
  c.operations += definition.file.empty() ? 0 : 4;
  execute(c, definition.body);
  c.jump(activation.returned, none());
  for (Label::Edge& edge : activation.returned.edges) {
    for (const std::size_t slot : activation.slots) {
      if (slot < edge.variables.size()) edge.variables[slot] = {};
    }
  }
  return c.land_or_stop(activation.returned);
}

Value call_by_name(Compiler& c, const Variant& callee, const std::string& name, Arguments arguments) {
  const std::string_view last = std::string_view(name).substr(name.find('.') + 1);
  arguments.callee = name;
  std::optional<Value> result;
  if (name == "np.ndindex" || name == "np.ndenumerate" || name == "itertools.product") {
    result = grid(c, last, arguments);
  } else if (name.starts_with("np.")) {
    result = call_numpy(c, last, arguments);
  } else if (name.starts_with("numpy.")) {
    result = call_numpys_ufunc(c, callee.object(), arguments);
  } else if (name.starts_with("math.") || name.starts_with("cmath.")) {
    result = call_math(c, name, callee.object(), arguments);
  } else {
    result = call_builtin(c, name, arguments);
  }
  return result ? *result : call_library(c, name, arguments);
}

// These take a sequence's items at once, and keep no reference to it.
bool consumes_sequences(const std::string& name) {
  return name.starts_with("np.") || name == "min" || name == "max" || name == "sum" || name == "any" ||
         name == "all";
}

std::vector<Value> unpack_all(Compiler& c, const Value& sequence) {
  const Variant whole = computed(c, sequence).only();
  const std::optional<Word> length = literal(length_of(c, whole));
  require(length.has_value(), "`*` before a sequence whose length varies");
  return unpack(c, whole, length.value_or(0));
}

}  // namespace

std::vector<Value> Arguments::bind(std::initializer_list<std::string_view> parameters) const {
  require(positional.size() <= parameters.size(), format("`{}` with so many arguments", callee));
  std::vector<Value> values = positional;
  values.resize(parameters.size());
  for (const auto& [name, value] : named) {
    const std::size_t position = std::ranges::find(parameters, name) - parameters.begin();
    require(position < values.size() && !values[position], format("`{}` with `{}=`", callee, name));
    values[position] = value;
  }
  return values;
}

Value evaluate_call(Compiler& c, const Syntax& call) {
  Value callee = evaluate(c, call[0]);
  const std::string name = callee.variants().size() == 1 ? name_of_callee(callee.only()) : "";
  if (callee.as(Form::Known) != nullptr && (name.empty() || name[0] == '?'))
    throw Stop(format("a call of `{}`", name.substr(name.empty() ? 0 : 1)));
  const bool takes_generator = call.parts.size() > 1 && call[1].kind == Syntax::Generator &&
                               ((consumes_sequences(name) && !name.starts_with("np.")) || name == "list");
  std::vector<const Syntax*> expressions;
  for (const Syntax& each : std::span(call.parts).subspan(1)) {
    const bool is_wrapped =
        each.kind == Syntax::Keyword || each.kind == Syntax::Star || (takes_generator && expressions.empty());
    expressions.push_back(is_wrapped ? &each[0] : &each);
  }
  const Word effects = c.effects;
  const std::vector<Value> values = evaluate_all(c, expressions, consumes_sequences(name));
  // Hazard: `any` and `all` stop a generator as soon as they know, and `sum` takes each item before the next is made.
  require(!takes_generator || effects == c.effects ||
              (name != "any" && name != "all" && call.parts.size() == 2 &&
               !items_pattern(c, values[0].only()).may_be(Form::Array)),
          "a generator expression that has effects");
  require(effects == c.effects || !callee.may_be(Form::BuiltinMethod) ||
              !callee.only().items[0].may_be(Form::Formula),
          "a method of a temporary whose arguments have effects");
  Arguments arguments{call, {}};
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (call[i + 1].kind == Syntax::Keyword) {
      arguments.named.emplace_back(call[i + 1].name, values[i]);
    } else {
      std::ranges::copy(call[i + 1].kind == Syntax::Star ? unpack_all(c, values[i]) : std::vector{values[i]},
                        std::back_inserter(arguments.positional));
    }
  }
  if (!name.empty()) return call_by_name(c, callee.only(), name, arguments);
  return c.each(callee, [&](const Variant& each) { return loops::call(c, each, arguments); });
}

Value call(Compiler& c, const Variant& callee, Arguments arguments) {
  if (callee.is(Form::Method) || callee.is(Form::BuiltinMethod))
    arguments.positional.insert(arguments.positional.begin(), callee.items.back());
  switch (callee.form) {
    case Form::Function: {
      // The library has some of the standard library's functions in a form that can be compiled.
      const std::string name =
          nb::str(python_side("names", "name_of_code")(nb::handle(callee.object()))).c_str();
      return name.empty() ? inline_call(c, callee, arguments) : call_library(c, name, arguments);
    }
    case Form::Method:
      return c.each(callee.items[0], [&](const Variant& function) { return call(c, function, arguments); });
    case Form::Draw: return draw(c, callee, arguments);
    case Form::Known: return call_by_name(c, callee, name_of_callee(callee), arguments);
    case Form::BuiltinMethod: {
      const Variant& self = callee.items[0].only();
      arguments.callee = "." + callee.name;
      if (const auto result =
              (self.has_elements() ? call_array_method : call_method)(c, callee.name, arguments))
        return *result;
      require(self.has_elements() || self.key == kList,
              format("the method `{}` of {}", callee.name, self.description()));
      return call_library(c, (self.has_elements() ? "array." : "list.") + callee.name, arguments);
    }
    default:
      throw Stop(format("a call of {}", callee.key == (word_of(&PyType_Type) | kInstanceOfClass)
                                            ? "a class"
                                            : callee.description()));
  }
}

Value call_library(Compiler& c, const std::string& name, const Arguments& arguments) {
  const nb::object function = python_side("library", "find")(name.c_str());
  require(!function.is_none(), format("a call of `{}`", name.substr(name.starts_with('?') ? 1 : 0)));
  return inline_call(c, constant_value(c, function).only(), arguments);
}

}  // namespace omnum::binding::loops
