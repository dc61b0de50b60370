#include "backends/cpu/jit/tile_function.h"

#include <unordered_map>

#include "backends/cpu/jit/emit.h"

namespace omnum::cpu::jit {

// To write the IR takes longer than to plan the loop, so each thread remembers the functions that it has met.
std::shared_ptr<Function> function_for(const TileFunction& source) {
  constexpr std::size_t kMostRemembered = 1024;
  const auto hash = [](const TileFunction& function) { return KernelHash{}({.code = function.code}); };
  thread_local std::unordered_map<TileFunction, std::weak_ptr<Function>, decltype(hash)> remembered;
  if (remembered.size() == kMostRemembered) remembered.clear();
  std::weak_ptr<Function>& known = remembered[source];
  std::shared_ptr<Function> function = known.lock();
  if (!function) known = function = Function::of(emit_ir(source));
  return function;
}

}  // namespace omnum::cpu::jit
