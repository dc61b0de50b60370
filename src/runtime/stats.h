// Running totals, for `omnum.stats()`. Each device counts its own kernels.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <iterator>

namespace omnum {

// Why pending work was run.
enum class Reason : std::uint8_t { Read, Export, SharedMemory, Synchronize, SmallWork, NodeCap, MemoryCap };
inline constexpr const char* kReasonNames[] = {"read",       "export",   "shared memory", "synchronize",
                                               "small work", "node cap", "memory cap"};

using Counter = std::atomic<std::int64_t>;

struct Stats {
  Counter compiles{0};
  Counter plans{0}, refits{0};
  Counter bytes_to_device{0};
  Counter bytes_to_host{0};
  Counter bytes_allocated{0};  // for the results of kernels
  std::array<Counter, std::size(kReasonNames)> runs{};
  // The CPU's kernels by their tier, and those of either tier that a pipeline interleaved.
  Counter interpreted{0}, compiled{0}, pipelined{0};
  // The functions of its second tier: from the generator, from the disk cache, and refused.
  Counter jit_generated{0}, jit_loaded{0}, jit_failed{0};
  // Python's loops: the versions that were compiled, the iterations that those ran, and those that they left to the interpreter.
  Counter loops_compiled{0}, loop_iterations{0}, loop_exits{0};
};

// While it lives, what this thread has compiled is not the program's.
class Uncounted {
 public:
  Uncounted() { ++depth; }
  Uncounted(const Uncounted&) = delete;
  Uncounted& operator=(const Uncounted&) = delete;
  ~Uncounted() { --depth; }

  static bool is_in_force() { return depth > 0; }

 private:
  static inline thread_local int depth = 0;
};

inline Stats& stats() {
  static Stats totals;
  return totals;
}

}  // namespace omnum
