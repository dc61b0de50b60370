#include "execute/launch.h"

#include <algorithm>

#include "backends/cpu/cpu_device.h"
#include "execute/arguments.h"
#include "graph/buffer.h"
#include "ir/error.h"
#include "placement/cost_model.h"
#include "runtime/background.h"
#include "runtime/host_allocator.h"

namespace omnum::schedule {
namespace {

// A root that has taken an anchor's memory becomes the anchor.
void store_root(Node& root, Storage storage, Buffer* anchored) {
  root.store(std::move(storage));
  if (anchored != nullptr) anchored->set_anchor(root.shared_from_this());
}

Buffer* anchored_by_donor(const Job& job) { return job.donor != nullptr ? job.donor->anchor_of() : nullptr; }

EventPtr launch_opaque(Node& root, const Job& job, Storage& result, Device& device) {
  const PendingOp& work = *root.work();
  Arguments arguments;
  for (const Input& input : std::span(work.inputs).subspan(work.updates() ? 1 : 0))
    arguments.append(input.value->storage(), Intent::Read);
  arguments.append(result, Intent::Write);
  EventPtr event = arguments.submit(
      device, root.work()->stream.get(), [&](Stream& stream, std::vector<MemoryPtr> buffers, Events after) {
        return work.product ? stream.multiply(*work.product, std::move(buffers), std::move(after))
                            : stream.run(*work.routine, std::move(buffers), std::move(after));
      });
  stats().bytes_allocated += job.donor != nullptr ? 0 : root.bytes();
  store_root(root, std::move(result), anchored_by_donor(job));
  return event;
}

// Fresh pages are zero already, and those that are never touched never take memory.
bool store_untouched_zeros(Node& root, const Device& device) {
  const PendingOp& work = *root.work();
  const bool is_zeros = work.kind == PendingOp::Map && work.op == Op::Cast && !work.inputs[0].value &&
                        work.inputs[0].constant.all_bits_zero();
  MemoryPtr zeros = is_zeros && &device == &cpu::device() ? allocate_untouched_zeros(root.bytes()) : nullptr;
  if (!zeros) return false;
  stats().bytes_allocated += root.bytes();
  root.store(Storage(root.bytes(), std::move(zeros)));
  return true;
}

void add_store(Nest& nest, Register value, const Access& access, std::uint16_t buffer) {
  nest.kernel.stores.push_back({value, static_cast<std::uint16_t>(nest.arguments.accesses.size())});
  nest.arguments.accesses.push_back(access);
  nest.kernel.buffer_of_access.push_back(buffer);
}

// A value that stays pending has had its say: computing it again must not warn again.
void note_computed(const Job& job) {
  for (Node* value : job.fused) ++value->work()->times_computed;
  for (const Nest& nest : job.nests) {
    for (const Visit& visit : nest.visits) {
      if (!visit.loaded && visit.elements >= visit.value->work()->layout.size())
        visit.value->work()->watch.faults = 0;
    }
  }
}

// Where a job's results go.
struct Outputs {
  Outputs(const Node& root, const Job& job)
      : fresh(root.bytes()), result(job.donor != nullptr ? job.donor->storage() : fresh) {}

  Storage fresh;
  Storage& result;
  std::vector<Storage> sides;
};

// Gives the nests their buffers and their stores.
Arguments complete_nests(Job& job, Outputs& outputs) {
  Arguments arguments;
  for (Nest& nest : job.nests) {
    for (Node* value : nest.access_values) {
      nest.kernel.buffer_of_access.push_back(value != nullptr ? arguments.add(value->storage(), Intent::Read)
                                                              : 0);
    }
  }
  outputs.sides.reserve(job.side_outputs.size());
  for (const SideOutput& output : job.side_outputs) {
    Nest& nest = job.nests[output.nest];
    const Visit& visit = nest.visits[output.visit];
    add_store(nest, visit.result, visit.access,
              arguments.add(outputs.sides.emplace_back(output.value->bytes()), Intent::Write));
  }
  for (Nest& nest : job.nests) {
    add_store(nest, nest.result, nest.target, arguments.add(outputs.result, Intent::Write));
    simplify_loops(nest.kernel, nest.arguments);
  }
  return arguments;
}

std::vector<LoopNest> take_nests(Job& job, Device& device) {
  std::vector<LoopNest> nests;
  nests.reserve(job.nests.size());
  for (Nest& nest : job.nests) nests.push_back({device.program_for(nest.kernel), std::move(nest.arguments)});
  return nests;
}

Events compiles_for(const PendingOp& work, std::span<const LoopNest> nests, Device& device) {
  if (work.product) return device.precompile(*work.product);
  return work.routine ? device.precompile(*work.routine) : device.precompile(nests);
}

}  // namespace

Events precompile(Node& root, Job job, Device& device) try {
  Outputs outputs(root, job);
  complete_nests(job, outputs);
  return compiles_for(*root.work(), take_nests(job, device), device);
} catch (const std::exception&) {
  return {};  // The launch will meet it again.
}

void rehearse_launch(Node& root, Job& job) {
  Outputs outputs(root, job);
  complete_nests(job, outputs);
  note_computed(job);
}

EventPtr launch(Node& root, Job& job, Device& device, bool only_if_compiled) {
  if (!device.uses_host_memory()) {
    for (Node* input : workload_of(root, job).inputs) input->touch();
    for (const SideOutput& output : job.side_outputs) output.value->touch();
    root.touch();
  }
  if (!job.nests.empty() && store_untouched_zeros(root, device)) return nullptr;

  Outputs outputs(root, job);
  Arguments arguments = complete_nests(job, outputs);
  std::vector<LoopNest> nests = take_nests(job, device);
  if (const Events compiles = only_if_compiled ? compiles_for(*root.work(), nests, device) : Events{};
      !compiles.empty()) {
    background::start(compiles);
    throw Unsupported("it is being compiled");
  }
  if (nests.empty()) return launch_opaque(root, job, outputs.result, device);

  std::vector<NodePtr> side_values;  // Storing one may drop the last reader of another.
  side_values.reserve(job.side_outputs.size());
  for (const SideOutput& output : job.side_outputs) side_values.push_back(output.value->shared_from_this());
  EventPtr event = arguments.submit(
      device, root.work()->stream.get(), [&](Stream& stream, std::vector<MemoryPtr> buffers, Events after) {
        return stream.launch(std::move(nests), std::move(buffers), std::move(after));
      });

  note_computed(job);
  stats().bytes_allocated += job.donor != nullptr ? 0 : root.bytes();
  Storage taken = std::move(outputs.result);
  Buffer* const anchored = anchored_by_donor(job);
  for (std::size_t i = 0; i < side_values.size(); ++i) {
    Node& value = *side_values[i];
    stats().bytes_allocated += value.bytes();
    value.was_reused = true;
    value.store(std::move(outputs.sides[i]));
  }
  store_root(root, std::move(taken), anchored);
  return event;
}

}  // namespace omnum::schedule
