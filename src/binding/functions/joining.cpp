// Functions that join arrays along an axis.
#include "array/joining.h"

#include "array/creation.h"
#include "array/views.h"
#include "binding/functions/ufuncs.h"
#include "binding/object/scalars.h"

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

// Each has at least one axis. A number is an array of its own dtype, as `asarray` makes it.
std::vector<Array> parts_of(Reader& read, std::span<PyObject* const> objects) {
  std::vector<Array> parts;
  parts.reserve(objects.size());
  for (PyObject* object : objects) {
    const array::Operand operand = read.operand(object);
    if (read.is_refused()) break;
    if (operand.array == nullptr) {
      parts.push_back(array::full(current_context(false), c_layout({1}), operand.scalar));
    } else {
      parts.push_back(*operand.array);
      if (parts.back().rank() == 0) parts.back().layout = array::with_new_axis(parts.back().layout, 0);
    }
  }
  return parts;
}

enum class Stacking : std::uint8_t { Horizontal, Vertical, Columns, Depth };

template <Stacking how> nb::object stacked(Reader& read, const Call& call) {
  if (call.size() != 1 || call.positional != 1 || !is_list_or_tuple(call.values[0])) return {};
  // The copy keeps them alive if another thread empties the list while we wait.
  const nb::object objects = checked(PySequence_Tuple(call.values[0]));
  std::vector<Array> parts = parts_of(read, items_of(objects));
  const Context* const context = read.context(false);
  if (context == nullptr || parts.empty()) return {};
  for (Array& part : parts) {
    if (how != Stacking::Horizontal && part.rank() == 1)
      part.layout = array::with_new_axis(part.layout, how == Stacking::Columns ? 1 : 0);
    if (how == Stacking::Depth && part.rank() == 2) part.layout = array::with_new_axis(part.layout, 2);
  }
  if (how == Stacking::Depth) return wrap(array::concatenate(*context, parts, 2));
  return wrap(array::concatenate(*context, parts, how == Stacking::Vertical || parts[0].rank() == 1 ? 0 : 1));
}

nb::object append(Reader& read, const Call& call) {
  const Parameters given(read, call, {"arr", "values", "axis"});
  if (!given[0] || !given[1]) return {};
  const bool flattens = !is_given(given[2]);
  std::vector<Array> parts = flattens ? parts_of(read, {{given[0].ptr(), given[1].ptr()}})
                                      : std::vector{read.array(given[0]), read.array(given[1])};
  const std::int64_t axis = flattens ? 0 : read.integer(given[2], 0);
  const Context* const context = read.context(false);
  if (context == nullptr) return {};
  for (Array& part : parts) {
    if (flattens && part.rank() > 1) part = array::reshape(*context, part, {-1});
  }
  return wrap(array::concatenate(*context, parts, axis));
}

constexpr NamedNative kNatives[] = {
    {"concatenate", joined<array::concatenate>},
    {"stack", joined<array::stack>},
    {"hstack", stacked<Stacking::Horizontal>},
    {"vstack", stacked<Stacking::Vertical>},
    {"column_stack", stacked<Stacking::Columns>},
    {"dstack", stacked<Stacking::Depth>},
    {"append", append},
};

}  // namespace

std::span<const NamedNative> joining_natives() { return kNatives; }

}  // namespace omnum::binding
