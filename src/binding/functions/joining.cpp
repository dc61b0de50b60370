// Functions that join arrays along an axis.
#include "array/joining.h"

#include "array/creation.h"
#include "array/views.h"
#include "binding/array/scalars.h"
#include "binding/functions/ufuncs.h"

namespace omnum::binding {
namespace {

template <auto join> nb::object joined(Reader& read, const Call& call) {
  const Parameters given(read, call, {"arrays", "axis", "out"});
  read.require(call.positional > 0);
  std::vector<Array> parts = read.arrays(given[0]);
  const bool flattens = join == array::concatenate && given[1].is(Py_None);
  const std::int64_t axis = flattens ? 0 : read.integer(given[1], 0);
  const Array* const target = is_given(given[2]) ? &read.target(given[2]) : nullptr;
  const Context* const context = read.context(false);
  if (context == nullptr) return {};
  for (Array& part : parts) {
    if (flattens) part = array::reshape(*context, part, {-1});
  }
  return deliver(*context, join(*context, parts, axis), given[2], target);
}

constexpr NamedNative kNatives[] = {
    {"concatenate", joined<array::concatenate>},
    {"stack", joined<array::stack>},
};

}  // namespace

std::span<const NamedNative> joining_natives() { return kNatives; }

}  // namespace omnum::binding
