#include "execute/launch.h"

#include <algorithm>

#include "devices/device_code.h"
#include "devices/registry.h"
#include "execute/arguments.h"
#include "execute/widened_product.h"
#include "graph/buffer.h"
#include "runtime/host_allocator.h"

namespace omnum::execute {
namespace {

// One for each buffer of the job that is new.
using Storages = std::vector<Storage, RecyclingAllocator<Storage>>;

// Fresh pages are zero already, and those that are never touched never take memory.
bool store_untouched_zeros(const fusion::Job& job) {
  const PendingOp& work = job.work();
  const bool is_zeros = work.kind == PendingOp::Map && work.op == Op::Cast && !work.inputs[0].node &&
                        work.inputs[0].constant.all_bits_zero() && job.step.buffers.size() == 1;
  MemoryPtr zeros = is_zeros ? allocate_untouched_zeros(job.root().bytes()) : nullptr;
  if (!zeros) return false;
  Storage storage(job.root().bytes(), std::move(zeros));
  commit(job, {&storage, 1});
  return true;
}

Intent intent_of(const fusion::PlannedBuffer& buffer) {
  return buffer.output != fusion::kNoVertex ? Intent::Write : Intent::Read;
}

// A brief kernel takes less time than its events would. False unless its buffers are idle on the host.
bool run_now(const fusion::Job& job, const fusion::DeviceCode& code, Storages& fresh) {
  SmallVector<std::byte*, 16> addresses;
  for (Storage* next = fresh.data(); const fusion::PlannedBuffer& buffer : job.step.buffers) {
    if (buffer.input == fusion::kNoVertex) {
      const std::int64_t bytes = job.nodes[buffer.output]->bytes();
      *next = Storage(bytes, allocate_host(bytes));
    }
    Storage& storage = buffer.input != fusion::kNoVertex ? job.nodes[buffer.input]->storage() : *next++;
    addresses.push_back(storage.host_if_ready(intent_of(buffer)));
    if (addresses.back() == nullptr) return false;
  }
  code.device->run_now(code.nests, {addresses.data(), addresses.size()});
  ++code.device->kernels_launched;
  return true;
}

EventPtr run(Device& device, Stream& stream, const Routine& routine, std::vector<MemoryPtr> buffers,
             Events after) {
  if (routine.product() == nullptr || routine.dtype() != DType::F16)
    return stream.run(routine, std::move(buffers), std::move(after));
  if (EventPtr event = stream.multiply_float16(*routine.product(), buffers, after)) return event;
  return multiply_widened(device, stream, *routine.product(), buffers, after);
}

EventPtr enqueue(const fusion::Job& job, const fusion::DeviceCode& code, Storages& fresh,
                 Pipeline* pipeline) {
  Arguments arguments(job.step.buffers.size());
  for (Storage* next = fresh.data(); const fusion::PlannedBuffer& buffer : job.step.buffers) {
    Storage& storage = buffer.input != fusion::kNoVertex ? job.nodes[buffer.input]->storage() : *next++;
    const Intent intent = intent_of(buffer);
    if (buffer.input == fusion::kNoVertex ||
        (intent == Intent::Read ? storage.is_on(code.device) : storage.is_only_on(code.device))) {
      arguments.append(storage, intent);
    } else {
      arguments.append(storage, intent, fusion::touched_bytes(job, &buffer - job.step.buffers.data()));
    }
  }
  const PendingOp& work = job.work();
  return arguments.submit(
      *code.device, work.stream.get(), [&](Stream& stream, std::vector<MemoryPtr> buffers, Events after) {
        if (pipeline != nullptr) return pipeline->launch(code.nests, std::move(buffers), std::move(after));
        return work.routine ? run(*code.device, stream, *work.routine, std::move(buffers), std::move(after))
                            : stream.launch(code.nests, std::move(buffers), std::move(after));
      });
}

}  // namespace

void commit(const fusion::Job& job, std::span<Storage> fresh) {
  // A node that stays pending loses its warning mask, so that recomputing it does not warn twice.
  for (const auto& [vertex, is_whole] : job.step.recomputed) {
    PendingOp& work = *job.nodes[vertex]->pending();
    ++work.times_computed;
    if (is_whole) work.fp_warning_mask.faults = 0;
  }
  // Storing one output may free another's donor, so each first takes its storage while it is still pending.
  struct Stored {
    fusion::VertexId vertex;
    Buffer* anchored;
  };
  SmallVector<Stored, 8> outputs;
  for (Storage* next = fresh.data(); const fusion::PlannedBuffer& buffer : job.step.buffers) {
    if (buffer.output == fusion::kNoVertex) continue;
    Node& output = *job.nodes[buffer.output];
    Node* const donor = buffer.input != fusion::kNoVertex ? job.nodes[buffer.input] : nullptr;
    output.storage() = std::move(donor != nullptr ? donor->storage() : *next++);
    output.was_reused = buffer.is_side;
    outputs.push_back({buffer.output, donor != nullptr ? donor->anchor_of() : nullptr});
  }
  // Oldest first, since a node may end when a later one lets go of it.
  std::ranges::sort(outputs, {}, &Stored::vertex);
  for (const auto& [vertex, anchored] : outputs) {
    Node& output = *job.nodes[vertex];
    output.store(std::move(output.storage()));
    // An output that has taken an anchor's memory becomes the anchor.
    if (anchored != nullptr) anchored->set_anchor(output.shared_from_this());
  }
}

EventPtr launch(const fusion::Job& job, Device& device, Pipeline* pipeline) {
  std::int64_t new_bytes = 0;
  Storages fresh;
  for (const fusion::PlannedBuffer& buffer : job.step.buffers) {
    for (const fusion::VertexId vertex : {buffer.input, buffer.output}) {
      if (vertex != fusion::kNoVertex && !device.uses_host_memory()) job.nodes[vertex]->touch();
    }
    if (buffer.input != fusion::kNoVertex) continue;
    const std::int64_t bytes = job.nodes[buffer.output]->bytes();
    fresh.emplace_back(bytes, pipeline != nullptr ? pipeline->spare(bytes) : nullptr);
    new_bytes += bytes;
  }
  EventPtr event;
  if (&device != &devices::host_device() || !store_untouched_zeros(job)) {
    const fusion::DeviceCode& code = devices::code_for(job, device);
    if (!code.is_brief || job.work().stream || pipeline != nullptr || !run_now(job, code, fresh))
      event = enqueue(job, code, fresh, pipeline);
    commit(job, fresh);
  }
  stats().bytes_allocated += new_bytes;
  return event;
}

}  // namespace omnum::execute
