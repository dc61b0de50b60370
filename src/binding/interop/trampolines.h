// A C function for each foreign one, which converts the arguments and then calls it.
//
// Python calls a method or a slot through a bare pointer, with nothing to say which it was. So each needs an address of
// its own. runtime/trampoline_table.h has those.
#pragma once

#include <cstdint>

#include "binding/interop/libraries.h"

namespace omnum::binding {

// The forms of function that Python calls. Only the parameters that are named in full are looked at.
enum class Signature : std::uint8_t {
  Nullary,      // PyObject* (self, _): a getter, METH_NOARGS
  Unary,        // PyObject* (self, argument): METH_O, METH_VARARGS, a subscript
  Keywords,     // PyObject* (self, arguments, keywords): METH_VARARGS | METH_KEYWORDS, tp_call, tp_new
  Operator,     // PyObject* (left, right, _)
  Fast,         // PyObject* (self, arguments, count): METH_FASTCALL
  Vectorcall,   // PyObject* (self, arguments, count, names): METH_FASTCALL | METH_KEYWORDS too
  WithClass,    // PyObject* (self, _, arguments, count, names): METH_METHOD
  Index,        // PyObject* (self, key): only the key itself or the items of its tuple are looked at
  IndexStatus,  // int (self, key, _): the same
  UnaryStatus,  // int (self, argument, _): a setter, `in`
  BinaryStatus  // int (self, first, second): tp_init, an assignment by a subscript
};

// False on a processor for which none are assembled.
bool has_trampolines();

bool is_trampoline(const void* function);

// Equal arguments give the same address, since Python and its extensions compare slots. If all trampolines are taken, this
// gives `function` itself.
void* trampoline_to(void* function, Signature signature, const Library& library);

// For a slot that gives an object. If foreign code has called it, the trampoline converts that.
void* converting_trampoline_to(void* function);
// Any other function is given back as it is.
void* behind_converting_trampoline(void* function);

}  // namespace omnum::binding
