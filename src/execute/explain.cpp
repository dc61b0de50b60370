#include "execute/explain.h"

#include <algorithm>
#include <map>

#include "backends/emit/text.h"
#include "backends/gpu/gpu_device.h"
#include "backends/gpu/stream.h"
#include "execute/launch.h"
#include "ir/listing.h"
#include "placement/cost_model.h"
#include "placement/placement.h"

namespace omnum::schedule {
namespace {

std::string label_of(const PendingOp& work) {
  if (work.kind == PendingOp::Map && work.op != Op::Cast) return info(work.op).name;
  if (work.kind == PendingOp::Map) return work.inputs[0].value ? "copy" : "fill";
  if (work.kind == PendingOp::Reduce) return name_of(work.reduction);
  if (work.kind == PendingOp::Opaque) return name_of(*work.routine);
  if (work.kind == PendingOp::Update) return "assign";
  return work.kind == PendingOp::Pieces ? "concatenate" : work.watch.name;
}

// The copies of all pending values, since those beside the one in question decide what is stored.
class Rehearsal {
 public:
  Rehearsal() {
    const std::vector pending(pending_nodes().begin(), pending_nodes().end());
    for (Node* value : pending) {
      auto work = std::make_unique<PendingOp>(*value->work());
      for (Input& input : work->inputs) {
        if (input.value) input.value = copy_of(*input.value);
      }
      remember(*value, std::make_shared<Node>(value->bytes(), std::move(work)));
    }
  }

  NodePtr copy_of(Node& value) {
    const auto found = copies_.find(&value);
    return found != copies_.end()
               ? found->second
               : remember(value, std::make_shared<Node>(value.bytes(), value.storage().outline()));
  }

  // From now on, as in the graph, a value that is not held lives only through its readers.
  void let_go() {
    std::erase_if(copies_, [](const auto& entry) { return !entry.second->held(); });
  }

 private:
  NodePtr remember(Node& value, const NodePtr& copy) {
    copy->set_held(value.held());
    copy->seconds_lost = value.seconds_lost;
    copy->small_uses = value.small_uses;
    copy->was_reused = value.was_reused;
    return copies_[&value] = copy;
  }

  std::map<const Node*, NodePtr> copies_;
};

std::string source_of(const PendingOp& work, const Job& job, Device& device) {
  gpu::GpuStream* const stream = gpu::stream_of(device);
  if (work.product)
    return stream != nullptr ? stream->source_of(*work.product)
                             : "// The host's BLAS, or for integers a blocked loop\n";
  if (work.routine)
    return stream != nullptr ? stream->source_of(*work.routine) : "// A routine of the CPU engine\n";
  std::string source;
  for (const Nest& nest : job.nests)
    source += stream != nullptr ? stream->source_of(nest.kernel, nest.arguments)
                                : listing(nest.kernel, nest.arguments);
  return source;
}

void pretend_to_store(Node& value, Device& device) {
  Storage storage(value.bytes());
  storage.note_use(&device, Intent::Write, nullptr);
  value.store(std::move(storage));
}

}  // namespace

trace::Span describe(const Node& root, const Job& job, const Device& device) {
  trace::Span span{.kind = "kernel",
                   .device = device.name(),
                   .bytes = static_cast<std::int64_t>(workload_of(root, job).traffic),
                   .origin = root.work()->origin};
  std::vector<const Node*> values(job.fused.rbegin(), job.fused.rend());
  values.push_back(&root);
  std::vector<std::string> labels;
  for (const Node* value : values) {
    const PendingOp& work = *value->work();
    if (const std::string label = label_of(work); std::ranges::count(labels, label) == 0)
      labels.push_back(label);
    if (work.origin != span.origin && std::ranges::count(span.fused, work.origin) == 0)
      span.fused.push_back(work.origin);
  }
  span.name = emit::join(labels);
  span.start = trace::now();
  return span;
}

std::vector<PlannedKernel> explain(const Buffer& buffer) {
  const Lock lock;
  Rehearsal rehearsal;
  std::vector<std::weak_ptr<Node>> stack{rehearsal.copy_of(*buffer.value())};
  rehearsal.let_go();
  std::vector<PlannedKernel> kernels;
  while (!stack.empty()) {
    const NodePtr value = stack.back().lock();
    if (!value || value->work() == nullptr) {
      stack.pop_back();
      continue;
    }
    Job job = plan_job(*value);
    std::ranges::sort(job.needs, std::greater{}, &Node::id);
    for (Node* need : job.needs) stack.push_back(need->weak_from_this());
    if (!job.needs.empty()) continue;

    const Placement placement = place(lock, *value, job, stack.size() == 1, true);
    Device& device = placement.device;
    const trace::Span span = describe(*value, job, device);
    const std::int64_t elements = workload_of(*value, job).size;
    if (!job.nests.empty()) rehearse_launch(*value, job);
    kernels.push_back({span.name, span.device, placement.why, source_of(*value->work(), job, device),
                       elements, span.bytes});
    std::vector<NodePtr> stored;
    stored.reserve(job.side_outputs.size() + 1);
    for (const SideOutput& output : job.side_outputs) stored.push_back(output.value->shared_from_this());
    stored.push_back(value);
    for (const NodePtr& each : stored) pretend_to_store(*each, device);
  }
  return kernels;
}

}  // namespace omnum::schedule
