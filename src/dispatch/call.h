// One call into the scheduler: the rules that hold whatever its work is.
//
// Work that the policy calls small runs at once if its operands are ready on the host, and is else recorded. Small calls
// must not chain on pending work without end, as those of a loop over rows would, so one of them runs what it waits for.
#pragma once

#include <memory>

#include "backends/cpu/eager.h"
#include "dispatch/submit.h"
#include "graph/lock.h"
#include "graph/node.h"
#include "runtime/policy.h"

namespace omnum::dispatch {

using policy::Fusion;

// Holds the graph's lock, so any view that may be the last of its buffer must outlive it.
class Call {
 public:
  // `size` measures the work, in elements.
  Call(const Context& context, std::int64_t size, Fusion fusion = Fusion::Pays);

  // True while the work may still run at once: it is small, and all that was asked for was ready.
  bool is_eager() const { return is_eager_; }
  // For work that counts as small only if its operands are ready, and else fuses with them.
  void leave_operands_pending() { finishes_operands_ = false; }
  // For elementwise work, before its operands are asked for: see policy::LoneWork.
  void hurry_if_results_are_read_at_once(std::int64_t size, Op op);
  void defer() { is_eager_ = false; }
  cpu::HostArray on_host(const View& view, const Dims& strides, Intent intent);
  // Gives a new view its buffer, with memory.
  cpu::HostArray allocate(View& result) const;
  // A buffer with no value yet. Throws TooLarge if its contents could never be stored.
  BufferPtr new_buffer(std::int64_t bytes) const;

  std::unique_ptr<PendingOp> work(PendingOp::Kind kind, DType dtype, const Layout& layout,
                                  const char* name) const;
  // Each array that recorded work reads or writes is given to one of these.
  void note_use(const View& view);
  void add_input(PendingOp& work, const View& view, const Dims& strides);
  Input input(const View& view, const Dims& strides);
  bool touches_shared_memory() const { return !shared_.empty(); }

  // Makes the work the buffer's value, and runs whatever may not wait.
  void record(Buffer& buffer, std::unique_ptr<PendingOp> work);
  // The same for a new view, which gets its buffer.
  void record(View& result, std::unique_ptr<PendingOp> work);

 private:
  std::byte* finish_operand(const View& view, Intent intent);
  void evaluate_if_small_calls_pile_up(Buffer& buffer);
  void finish_with_shared_memory(Buffer& buffer);

  const Context& context_;
  bool is_eager_, is_small_;
  bool finishes_operands_;
  Device* home_ = nullptr;  // the first among the inputs
  SmallVector<Buffer*, 4> shared_;
  Lock lock_;
};

// A view that has no buffer yet.
inline View new_view(DType dtype, const Layout& layout) { return {nullptr, layout, dtype}; }

}  // namespace omnum::dispatch
