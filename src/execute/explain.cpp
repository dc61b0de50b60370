#include "execute/explain.h"

#include <algorithm>
#include <map>

#include "devices/device_code.h"
#include "execute/evaluator.h"
#include "execute/launch.h"
#include "fusion/unwrap.h"
#include "ir/listing.h"
#include "placement/cost_model.h"
#include "placement/placement.h"

namespace omnum::execute {
namespace {

std::string label_of(const PendingOp& work) {
  if (work.routine) return work.routine->name();
  switch (work.kind) {
    case PendingOp::Map:
      if (work.op != Op::Cast) return info(work.op).name;
      return work.inputs[0].node ? "copy" : "fill";
    case PendingOp::Reduce: return name_of(work.reduction);
    case PendingOp::Update: return "assign";
    case PendingOp::Roll: return "roll";
    case PendingOp::Pieces: return "concatenate";
    default: return work.fp_warning_mask.name;
  }
}

// In additions. A load or a store counts as one.
double cost_of(const PendingOp& work) {
  const int each = 1 + (work.kind == PendingOp::Map ? info(work.op).cost : 1);
  return static_cast<double>(placement::work_size(work)) * each;
}

// Copies of all pending nodes, since those beside the one in question decide what is stored.
class GraphCopy {
 public:
  GraphCopy() {
    const std::uint64_t last = graph.newest != nullptr ? graph.newest->id() : 0;
    for (Node* node = graph.oldest; node != nullptr && node->id() <= last; node = node->pending()->newer) {
      auto work = std::make_unique<PendingOp>(*node->pending());
      for (Input& input : work->inputs) {
        if (input.node) input.node = copy_of(*input.node);
      }
      remember(*node, make_recycled<Node>(node->bytes(), std::move(work)));
    }
  }

  // From now on, as in the graph, a copy that is not held lives only through its readers.
  Node& let_go_of_all_but(Node& node) {
    Node& copy = *copy_of(node);
    std::erase_if(copies_, [](const auto& entry) { return !entry.second->held(); });
    return copy;
  }

 private:
  NodePtr copy_of(Node& node) {
    const auto found = copies_.find(&node);
    return found != copies_.end()
               ? found->second
               : remember(node, make_recycled<Node>(node.bytes(), node.storage().outline()));
  }

  NodePtr remember(Node& node, const NodePtr& copy) {
    copy->set_held(node.held());
    copy->seconds_lost = node.seconds_lost;
    copy->shadow = node.shadow;
    copy->small_uses = node.small_uses;
    copy->was_reused = node.was_reused;
    return copies_[&node] = copy;
  }

  std::map<const Node*, NodePtr> copies_;
};

std::string source_of(const fusion::Job& job, Device& device) {
  if (job.work().routine) return device.source_of(*job.work().routine);
  std::string source;
  for (const fusion::PlannedNest& nest :
       device.capabilities.has_wrapped_loads ? job.step.nests : fusion::without_wraps(job.step.nests)) {
    KernelArguments arguments = nest.arguments;
    devices::bind(nest, job.bindings, arguments);
    source += device.source_of(nest.kernel, arguments);
  }
  return source;
}

// It notes each job, and only pretends to run it.
class Rehearsal final : public Evaluator {
 public:
  Rehearsal(Lock& lock, Node& goal) : Evaluator(lock, {{&goal}}, true) {}

  std::vector<PlannedKernel> kernels;

 private:
  std::shared_ptr<const fusion::FusionPlan> new_plan(const fusion::Key& key) override {
    return std::make_shared<fusion::FusionPlan>(
        fusion::make_plan(fusion::Subgraph(key.words(), key.bindings)));
  }

  bool run(const fusion::Job& job, bool is_last) override {
    const placement::Placement placement = placement::place(lock_, job, is_last, true);
    Device& device = placement.device;
    const trace::Span span = describe(job, device);
    kernels.push_back({span.name, span.device, placement.why, job.step.why, source_of(job, device),
                       placement::effort_of(job).size, span.bytes, devices::tier_of(job.step, device)});
    std::vector<Storage> fresh;
    for (const fusion::PlannedBuffer& buffer : job.step.buffers) {
      if (buffer.output == fusion::kNoVertex) continue;
      Storage& storage = buffer.input != fusion::kNoVertex
                             ? job.nodes[buffer.input]->storage()
                             : fresh.emplace_back(job.nodes[buffer.output]->bytes());
      storage.note_use(&device, Intent::Write, nullptr);
    }
    commit(job, fresh);
    return true;
  }
};

}  // namespace

trace::Span describe(const fusion::Job& job, const Device& device) {
  trace::Span span{.kind = "kernel",
                   .device = device.name(),
                   .bytes = static_cast<std::int64_t>(placement::effort_of(job).traffic),
                   .origin = job.work().origin};
  std::vector<std::string> labels;
  for (const fusion::VertexId vertex : job.step.computed) {
    const PendingOp& work = *job.nodes[vertex]->pending();
    if (const std::string label = label_of(work); std::ranges::count(labels, label) == 0) {
      span.name += (labels.empty() ? "" : ", ") + label;
      labels.push_back(label);
    }
    auto share = std::ranges::find(span.shares, work.origin, &std::pair<trace::Origin, double>::first);
    if (share == span.shares.end()) share = span.shares.insert(share, {work.origin, 0});
    share->second += cost_of(work);
  }
  span.start = trace::now();
  return span;
}

std::vector<PlannedKernel> explain(const Buffer& buffer) {
  Lock lock;
  GraphCopy copy;
  Rehearsal rehearsal(lock, copy.let_go_of_all_but(*buffer.node()));
  while (rehearsal.advance()) {
  }
  return std::move(rehearsal.kernels);
}

}  // namespace omnum::execute
