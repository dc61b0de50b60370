// Objects from which foreign code can get arrays later: by calling them, by their attributes, or by iterating.
//
// None is wrapped, since libraries compare callbacks and test types. A Python function gets another `vectorcall`, and any
// other object's type gets other slots. That slows them, so it lasts only while foreign code has the object.
#pragma once

#include <array>

#include "binding/object/python.h"

namespace omnum::binding {

// `is_watched` takes a type, and says whether its instances count.
void set_provider_policy(nb::callable is_watched);

// The version tags of types whose instances need nothing done, each at its own place. No tag is ever used twice.
inline constinit std::array<unsigned, 1024> settled_types{};

[[gnu::always_inline]] inline bool is_settled(const PyTypeObject* type) {
  const unsigned tag = type->tp_version_tag;
  return (type->tp_flags & Py_TPFLAGS_HAVE_GC) == 0 ||
         (settled_types[tag % settled_types.size()] == tag && tag != 0);
}

// False if nothing more need be done for it. It runs no Python code.
bool needs_watching(PyObject* object);

// While it lives, what the object gives to foreign code is converted.
class Watch {
 public:
  explicit Watch(nb::handle object);
  Watch(Watch&&) noexcept = default;
  ~Watch();

  // False if it has nothing to undo.
  bool is_temporary() const { return target_.is_valid(); }
  void make_permanent();

 private:
  nb::object target_;  // a function or a type
};

}  // namespace omnum::binding
