#include "eager/nodes.h"

#include <numeric>

#include "backends/cpu/cpu_device.h"
#include "backends/cpu/routines/routines.h"
#include "eager/operations.h"
#include "graph/buffer.h"
#include "runtime/host_allocator.h"

namespace omnum::eager {
namespace {

class NodeRun {
 public:
  explicit NodeRun(Node& node) : node_(node), work_(*node.pending()) {}

  bool run() {
    if ((work_.device != nullptr && work_.device != &cpu::device()) || work_.stream || work_.fast_math)
      return false;
    if (!reach_inputs() || !compute()) return false;
    Node* const old = work_.updates() ? work_.inputs[0].node.get() : donor_;
    Buffer* const anchored = old != nullptr ? old->anchor_of() : nullptr;
    node_.store(old != nullptr ? std::move(old->storage()) : Storage(node_.bytes(), std::move(memory_)));
    if (anchored != nullptr) anchored->set_anchor(node_.shared_from_this());
    return true;
  }

 private:
  bool reach_inputs() {
    for (const Input& input : work_.inputs) {
      if (!input.node) {
        inputs_.push_back({static_cast<std::byte*>(const_cast<void*>(input.constant.data())), input.dtype});
        continue;
      }
      const bool is_written = work_.updates() && inputs_.empty();
      // Hazard: a write without a plan does not overtake pending readers.
      if (is_written && input.node->readers().size() > 1) return false;
      std::byte* const start = input.node->storage().host_if_ready(is_written ? Intent::Write : Intent::Read);
      if (start == nullptr) return false;
      inputs_.push_back({start + input.offset * size_of(input.dtype), input.dtype, &input.strides});
    }
    return true;
  }

  std::byte* start_of(std::size_t input) const {
    return inputs_[input].data - work_.inputs[input].offset * size_of(inputs_[input].dtype);
  }

  cpu::HostArray allocate() {
    memory_ = allocate_host(node_.bytes());
    return {memory_->address(), work_.dtype, &work_.layout.strides};
  }

  // An input that ends here and is laid out like the result lends its memory, as in `x += 1`.
  cpu::HostArray allocate_in_place() {
    for (const Input& input : work_.inputs) {
      Node* const node = input.node.get();
      if (node == nullptr || input.dtype != work_.dtype || node->bytes() != node_.bytes() ||
          input.offset != 0 || input.strides != work_.layout.strides)
        continue;
      // Hazard: a donor without a plan has no other use.
      if (node->held() || node->readers().size() > 1) continue;
      std::byte* const start =
          node->anchor_of() == nullptr ? node->storage().host_if_ready(Intent::Write) : nullptr;
      if (start == nullptr) continue;
      donor_ = node;
      return {start, work_.dtype, &work_.layout.strides};
    }
    return allocate();
  }

  bool compute() {
    const Dims& shape = work_.layout.shape;
    const std::span<const cpu::HostArray> operands(inputs_.data(), inputs_.size());
    switch (work_.kind) {
      case PendingOp::Map:
        if (!cpu::can_apply_eagerly(work_.op, work_.operands, operands, work_.dtype)) return false;
        cpu::apply_eagerly(work_.op, work_.operands, operands, allocate_in_place(), shape,
                           work_.fp_warning_mask);
        break;
      case PendingOp::Indices: {
        auto* const first = reinterpret_cast<std::int64_t*>(allocate().data);
        std::iota(first, first + shape[0], std::int64_t{0});
        break;
      }
      case PendingOp::Reduce: return compute_reduction();
      case PendingOp::Roll: roll(inputs_[0], allocate(), shape, work_.along); break;
      case PendingOp::Pieces: {
        const cpu::HostArray out = allocate();
        for (std::size_t i = 0; i < inputs_.size(); ++i)
          copy_into(inputs_[i], out, work_.boxes[i].start, work_.boxes[i].shape, work_.fp_warning_mask);
        break;
      }
      case PendingOp::Update: copy_into(inputs_[1], inputs_[0], {}, shape, work_.fp_warning_mask); break;
      case PendingOp::Lookup: cpu::look_up_eagerly(inputs_[0], inputs_[1], allocate(), shape); break;
      default: compute_routine();
    }
    return true;
  }

  bool compute_reduction() {
    Layout source{0, work_.layout.shape, work_.inputs[0].strides};
    for (const std::int64_t extent : work_.along) source.shape.push_back(extent);
    const Axes axes = all_axes(source.rank()) & ~all_axes(work_.layout.rank());
    return reduce(
        {work_.reduction, work_.operands, inputs_[0], source, axes, work_.layout, work_.fp_warning_mask},
        [this] { return allocate(); });
  }

  void compute_routine() {
    SmallVector<std::byte*, 3> starts;
    for (std::size_t i = work_.updates() ? 1 : 0; i < inputs_.size(); ++i) starts.push_back(start_of(i));
    starts.push_back(work_.updates() ? start_of(0) : allocate().data);
    cpu::run_on_host(*work_.routine, {starts.data(), starts.size()});
  }

  Node& node_;
  const PendingOp& work_;
  SmallVector<cpu::HostArray, kMaxArity> inputs_;
  MemoryPtr memory_;
  Node* donor_ = nullptr;
};

}  // namespace

std::size_t run_nodes(std::span<Node* const> nodes) {
  std::size_t done = 0;
  try {
    while (done < nodes.size() && NodeRun(*nodes[done]).run()) ++done;
  } catch (const std::bad_alloc&) {
    return done;  // The node's launch meets it again, and knows whether anybody has asked for the node.
  }
  return done;
}

}  // namespace omnum::eager
