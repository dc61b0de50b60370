// A tile function as a module of LLVM's IR. It is vectorised already, and needs no optimising pass.
#pragma once

#include <string>

#include "backends/cpu/jit/tile_function.h"

namespace omnum::cpu::jit {

// The module has one function, an Entry, which calls nothing.
std::string emit_ir(const TileFunction& function);

}  // namespace omnum::cpu::jit
