#include "binding/loops/compiler/compile.h"

#include "binding/loops/compiler/language.h"

namespace omnum::binding::loops {
namespace {

// Few loops need more than five.
constexpr int kMostPasses = 40;

}  // namespace

Compiled compile(const Definition& loop, nb::handle iterator, Knowledge& knowledge,
                 const cpu::jit::Target& target, Mode mode, bool may_be_long) {
  const auto refusal = [&](const std::string& why) {
    return Compiled{.exits = {{Exit::Doubt, why, loop.file, loop.body.line}}};
  };
  Heap heap;
  heap.streams.may_run_python = true;
  Cursor cursor;
  if (!cursor.read(heap, iterator)) return refusal("its iterator");
  Guesses guesses;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    Compiler c(knowledge, guesses, heap, target, mode);
    c.may_be_long = may_be_long;
    Activation frame{&loop, "", PyEval_GetGlobals()};
    c.activations.push_back(&frame);
    c.code.file = loop.file;
    c.code.line = loop.body.line;
    for (std::size_t slot = 0; slot < guesses.variables.size(); ++slot) {
      if (guesses.variables[slot].is_read_first) c.read(slot);
    }
    try {
      if (!run_outermost_loop(c, loop.body, cursor) && (c.is_settled || pass > 0))
        return c.last_stop ? Compiled{.exits = {*c.last_stop}}
                           : refusal("a body that always leaves the loop");
    } catch (const Stop& stop) {
      return refusal(stop.what());
    }
    if (c.is_settled)
      return {c.code.finish(), std::move(c.code.constants), std::move(c.code.exits), cursor.shape()};
  }
  return refusal("types that keep changing");
}

}  // namespace omnum::binding::loops
