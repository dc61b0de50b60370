// From IR to machine code: when the code is worth making, and where it is kept.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "backends/cpu/jit/target.h"
#include "runtime/device.h"
#include "runtime/system.h"

namespace omnum::cpu::jit {

// The one function of a module of IR, which all who have that IR share.
class Function : public NonCopyable {
 public:
  // It starts with its code, if the disk cache has that.
  static std::shared_ptr<Function> of(std::string ir);

  explicit Function(std::string ir) : ir_(std::move(ir)) {}

  const std::string& ir() const { return ir_; }
  // Null until it is compiled.
  const void* entry() const { return entry_.load(std::memory_order_acquire); }
  bool has_failed() const { return has_failed_; }

  // Counts time that an interpreter spends in its place. Once that would repay it, it is compiled in the background.
  // `may_crowd` is for work that can take every processor.
  static void charge(const std::shared_ptr<Function>& function, double seconds, bool may_crowd = false);

 private:
  friend class Compiler;

  void install(std::string_view code);

  std::string ir_;
  std::unique_ptr<system::ExecutableCode> code_;
  std::atomic<const void*> entry_{nullptr};
  std::atomic<bool> has_failed_{false};
  // These are under the compiler's mutex.
  bool is_noted_ = false;    // in the cache, as wanted
  bool was_missed_ = false;  // by an earlier run, which noted it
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
