// The machine code of tile functions: when it is worth making, and where it is kept.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "backends/cpu/jit/tile_function.h"
#include "runtime/device.h"
#include "runtime/system.h"

namespace omnum::cpu::jit {

// One tile function, which all plans that have it share.
class Function : public NonCopyable {
 public:
  // It starts with its code, if the disk cache has that.
  static std::shared_ptr<Function> of(const TileFunction& source);

  explicit Function(const TileFunction& source);

  const std::string& ir() const { return ir_; }
  // Null until it is compiled.
  Entry entry() const { return entry_.load(std::memory_order_acquire); }
  bool has_failed() const { return has_failed_; }

  // Counts time that the interpreter spends in its place. Once that would repay it, it is compiled in the background.
  static void charge(const std::shared_ptr<Function>& function, double seconds);

 private:
  friend class Compiler;

  void install(std::string_view code);

  std::string ir_;
  std::unique_ptr<system::ExecutableCode> code_;
  std::atomic<Entry> entry_{nullptr};
  std::atomic<bool> has_failed_{false};
  // These two are under the compiler's mutex.
  double seconds_ = 0;
  const void* queued_by_ = nullptr;
};

// The target of the loops in use. Null if there is known to be no JIT.
const Target* target();
// It takes that one's place, unless it is empty.
std::string_view& target_for_tests();

// Why there is no JIT, or else empty. To find out, it compiles a function and runs it.
std::string problem();

}  // namespace omnum::cpu::jit
