// Strings, which a loop can index, compare and use as keys. It makes none but single characters.
#include "binding/loops/compiler/language.h"
#include "binding/loops/runtime/helpers.h"

namespace omnum::binding::loops {

Variant text(Reg object) {
  return {.form = Form::Object, .key = kText, .regs = {std::move(object)}, .name = "str"};
}

Variant constant_text(Compiler& c, nb::handle string) {
  PyObject_Hash(string.ptr());
  const Reg object = c.code.constant(c.knowledge.keep(string));
  c.texts[object.name] = string.ptr();
  return text(object);
}

PyObject* text_if_constant(Compiler& c, const Value& value) {
  const auto found =
      value.as(Form::Object) != nullptr ? c.texts.find(value.only().regs[0].name) : c.texts.end();
  return found != c.texts.end() ? found->second : nullptr;
}

Reg length_of_text(Compiler& c, const Variant& string) {
  return c.code.bounded(c.code.load(kWord, string.regs[0], offsetof(PyASCIIObject, length)),
                        {0, INT64_MAX / 2});
}

Variant character_at(Compiler& c, const Variant& string, const Reg& index) {
  return text(c.code.guard_nonzero(c.code.call(helpers::character, Emitter::run(), string.regs[0], index),
                                   "a lack of memory"));
}

// Each string that the heap has met has its hash.
Reg are_equal_texts(Compiler& c, const Variant& a, const Variant& b) {
  Emitter& code = c.code;
  const auto hash = [&](const Variant& string) {
    return code.load(kWord, string.regs[0], offsetof(PyASCIIObject, hash));
  };
  const Reg is_same = code.compare("eq", a.regs[0], b.regs[0]);
  const Reg first = hash(a);
  const Reg may_be_equal = code.builder.binary("xor", is_same, code.compare("eq", first, hash(b)));
  return code.unless_rarely(is_same, may_be_equal, [&] {
    return code.compare("eq", code.call(helpers::compare_texts, a.regs[0], b.regs[0]), 0);
  });
}

}  // namespace omnum::binding::loops
