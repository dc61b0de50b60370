#include "schedule/explain.h"

#include <algorithm>
#include <map>

#include "backends/emit/text.h"
#include "backends/gpu/gpu_device.h"
#include "backends/gpu/stream.h"
#include "ir/listing.h"
#include "schedule/demand.h"
#include "schedule/launch.h"
#include "schedule/placement.h"

namespace omnum::schedule {
namespace {

std::string label_of(const Work& work) {
  if (work.kind == Work::Map && work.op != Op::Cast) return info(work.op).name;
  if (work.kind == Work::Map) return work.inputs[0].value ? "copy" : "fill";
  if (work.kind == Work::Reduce) return name_of(work.reduction);
  if (work.kind == Work::Opaque) return name_of(*work.routine);
  if (work.kind == Work::Update) return "assign";
  return work.kind == Work::Pieces ? "concatenate" : work.watch.name;
}

// The copies of all pending values, since those beside the one in question decide what is stored.
class Rehearsal {
 public:
  Rehearsal() {
    const std::vector pending(pending_values().begin(), pending_values().end());
    for (Value* value : pending) {
      auto work = std::make_unique<Work>(*value->work());
      for (Input& input : work->inputs) {
        if (input.value) input.value = copy_of(*input.value);
      }
      remember(*value, std::make_shared<Value>(value->bytes(), std::move(work)));
    }
  }

  ValuePtr copy_of(Value& value) {
    const auto found = copies_.find(&value);
    return found != copies_.end()
               ? found->second
               : remember(value, std::make_shared<Value>(value.bytes(), value.storage().outline()));
  }

  // From now on, as in the record, a value that is not held lives only through its readers.
  void let_go() {
    std::erase_if(copies_, [](const auto& entry) { return !entry.second->held(); });
  }

 private:
  ValuePtr remember(Value& value, const ValuePtr& copy) {
    copy->set_held(value.held());
    copy->seconds_lost = value.seconds_lost;
    copy->small_uses = value.small_uses;
    copy->was_reused = value.was_reused;
    return copies_[&value] = copy;
  }

  std::map<const Value*, ValuePtr> copies_;
};

std::string source_of(const Work& work, const Job& job, Device& device) {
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

void pretend_to_store(Value& value, Device& device) {
  Storage storage(value.bytes());
  storage.note_use(&device, Intent::Write, nullptr);
  value.store(std::move(storage));
}

}  // namespace

trace::Span describe(const Value& root, const Job& job, const Device& device) {
  trace::Span span{.kind = "kernel",
                   .device = device.name(),
                   .bytes = static_cast<std::int64_t>(demand_of(root, job).traffic),
                   .origin = root.work()->origin};
  std::vector<const Value*> values(job.fused.rbegin(), job.fused.rend());
  values.push_back(&root);
  std::vector<std::string> labels;
  for (const Value* value : values) {
    const Work& work = *value->work();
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
  std::vector<std::weak_ptr<Value>> stack{rehearsal.copy_of(*buffer.value())};
  rehearsal.let_go();
  std::vector<PlannedKernel> kernels;
  while (!stack.empty()) {
    const ValuePtr value = stack.back().lock();
    if (!value || value->work() == nullptr) {
      stack.pop_back();
      continue;
    }
    Job job = plan_job(*value);
    std::ranges::sort(job.needs, std::greater{}, &Value::id);
    for (Value* need : job.needs) stack.push_back(need->weak_from_this());
    if (!job.needs.empty()) continue;

    const Placement placement = place(lock, *value, job, stack.size() == 1, true);
    Device& device = placement.device;
    const trace::Span span = describe(*value, job, device);
    const std::int64_t elements = demand_of(*value, job).size;
    if (!job.nests.empty()) rehearse_launch(*value, job);
    kernels.push_back({span.name, span.device, placement.why, source_of(*value->work(), job, device),
                       elements, span.bytes});
    std::vector<ValuePtr> stored;
    stored.reserve(job.side_outputs.size() + 1);
    for (const SideOutput& output : job.side_outputs) stored.push_back(output.value->shared_from_this());
    stored.push_back(value);
    for (const ValuePtr& each : stored) pretend_to_store(*each, device);
  }
  return kernels;
}

}  // namespace omnum::schedule
