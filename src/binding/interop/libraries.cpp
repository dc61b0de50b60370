#include "binding/interop/libraries.h"

#include <map>
#include <memory>

#include "runtime/system.h"

namespace omnum::binding {
namespace {

struct Mapping {
  std::uintptr_t begin = 0, end = 0;
  std::unique_ptr<Library> library;

  bool contains(const void* code) const {
    const auto address = reinterpret_cast<std::uintptr_t>(code);
    return begin <= address && address < end;
  }
};

// These references are never dropped.
nb::handle bit_policy, card_policy;

nb::object decoded(const std::string& path) { return checked(PyUnicode_DecodeFSDefault(path.c_str())); }

Mapping classify(const system::LoadedObject& object) {
  Mapping mapping{object.begin, object.end, nullptr};
  if (mapping.contains(reinterpret_cast<const void*>(PyType_Type.tp_call)) ||
      mapping.contains(reinterpret_cast<const void*>(&classify)))
    return mapping;
  if (const nb::object bit = bit_policy(decoded(object.path)); !bit.is_none())
    mapping.library = std::make_unique<Library>(Library{object.path, nb::cast<Libraries>(bit)});
  return mapping;
}

}  // namespace

bool Library::reads_cards() const {
  if (!reads_cards_answer) reads_cards_answer = !path.empty() && nb::cast<bool>(card_policy(decoded(path)));
  return reads_cards_answer.value_or(false);
}

void set_library_policy(nb::callable bit_of, nb::callable reads_cards) {
  bit_policy = bit_of.release();
  card_policy = reads_cards.release();
}

const Library* foreign_library(const void* code) {
  // By their ends. Python never unloads an extension, so an entry stays true.
  static auto& mappings = *new std::map<std::uintptr_t, Mapping>;
  if (code == nullptr) return nullptr;
  const auto next = mappings.upper_bound(reinterpret_cast<std::uintptr_t>(code));
  if (next != mappings.end() && next->second.contains(code)) return next->second.library.get();
  const std::optional<system::LoadedObject> object = system::object_containing(code);
  if (!object) return nullptr;
  return mappings.try_emplace(object->end, classify(*object)).first->second.library.get();
}

}  // namespace omnum::binding
