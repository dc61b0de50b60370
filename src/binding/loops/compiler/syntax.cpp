#include "binding/loops/compiler/syntax.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "ir/error.h"

namespace omnum::binding::loops {
namespace {

constexpr std::array<std::string_view, Syntax::Unsupported + 1> kKindNames{
    "constant", "local",     "global", "free",     "attribute", "index",      "slice",  "tuple",
    "list",     "operator",  "not",    "and",      "or",        "choose",     "call",   "keyword",
    "star",     "generator", "do",     "block",    "evaluate",  "assign",     "update", "if",
    "while",    "for",       "break",  "continue", "return",    "unsupported"};

std::string text_of(nb::handle string) { return nb::str(string).c_str(); }

std::vector<std::string> texts_of(nb::handle strings) {
  std::vector<std::string> all;
  for (const nb::handle each : strings) all.push_back(text_of(each));
  return all;
}

// A node is (kind, line, payload, *parts).
Syntax read_node(nb::handle tuple, int& count) {
  const std::span<PyObject*> fields = items_of(tuple);
  const auto* const kind = std::ranges::find(kKindNames, text_of(fields[0]));
  ensure(kind != kKindNames.end(), "a node of a loop has an unknown kind");
  Syntax node{static_cast<Syntax::Kind>(kind - kKindNames.begin()), nb::cast<int>(nb::handle(fields[1])),
              count++};
  node.has_calls = node.kind == Syntax::Call || node.kind == Syntax::Attribute;
  PyObject* payload = Py_NewRef(fields[2]);
  if (PyUnicode_CheckExact(payload)) PyUnicode_InternInPlace(&payload);
  node.payload = nb::steal(payload);
  if (PyUnicode_CheckExact(payload) && node.kind != Syntax::Constant) node.name = text_of(payload);
  for (PyObject* const part : fields.subspan(3))
    node.has_calls |= node.parts.emplace_back(read_node(part, count)).has_calls;
  return node;
}

}  // namespace

Definition read_definition(nb::handle definition) {
  int count = 0;
  return {.file = text_of(definition.attr("file")),
          .name = text_of(definition.attr("name")),
          .is_in_function = nb::cast<bool>(definition.attr("is_in_function")),
          .parameters = texts_of(definition.attr("parameters")),
          .free_names = texts_of(definition.attr("free_names")),
          .shared_names = texts_of(definition.attr("shared_names")),
          .integer_names = texts_of(definition.attr("integer_names")),
          .positional_only = nb::cast<std::size_t>(definition.attr("positional_only")),
          .positional = nb::cast<std::size_t>(definition.attr("positional")),
          .variadic = text_of(definition.attr("variadic")),
          .body = read_node(nb::object(definition.attr("body")), count)};
}

}  // namespace omnum::binding::loops
