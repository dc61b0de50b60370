#include "placement/eviction.h"

#include <algorithm>

#include "placement/cost_model.h"

namespace omnum::schedule {

bool make_room(Lock& lock, Device& device, const Node& root, const Job& job) {
  if (device.uses_host_memory()) return false;
  const Workload workload = workload_of(root, job);
  std::int64_t wanted = workload.new_bytes - (device.capabilities.memory - device.memory_use().used);
  for (Node* input : workload.inputs) wanted += input->storage().occupies(device) ? 0 : input->bytes();

  Events downloads;
  std::vector<std::weak_ptr<Node>> leaving;
  for (Node* value : resident_nodes()) {
    if (!value->storage().occupies(device) || std::ranges::binary_search(workload.inputs, value)) continue;
    if (value->storage().is_lent()) continue;
    if (value->storage().is_on(&device)) value->storage().acquire(nullptr, Intent::Read, downloads);
    leaving.push_back(value->weak_from_this());
    if (wanted <= value->bytes()) break;
    wanted -= value->bytes();
  }
  lock.wait(downloads);
  for (const std::weak_ptr<Node>& each : leaving) {
    // Its owners keep it alive for as long as the graph stays locked.
    if (Node* value = each.lock().get()) value->storage().vacate(device);
  }
  return !leaving.empty();
}

}  // namespace omnum::schedule
