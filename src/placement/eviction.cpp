#include "placement/eviction.h"

#include <unordered_set>

#include "placement/cost_model.h"

namespace omnum::placement {

bool make_room(Lock& lock, Device& device, const fusion::Job& job) {
  if (device.uses_host_memory()) return false;
  std::int64_t wanted = effort_of(job).new_bytes - (device.capabilities.memory - device.memory_use().used);
  std::unordered_set<const Node*> inputs;
  job.for_each_input([&](Node& input) {
    if (inputs.insert(&input).second && !input.storage().occupies(device)) wanted += input.bytes();
  });

  Events downloads;
  std::vector<std::weak_ptr<Node>> leaving;
  for (Node* node : resident_nodes()) {
    if (!node->storage().occupies(device) || inputs.contains(node)) continue;
    if (node->storage().is_lent()) continue;
    if (!node->storage().is_on(nullptr)) node->storage().acquire(nullptr, Intent::Read, downloads);
    leaving.push_back(node->weak_from_this());
    if (wanted <= node->bytes()) break;
    wanted -= node->bytes();
  }
  lock.wait(downloads);
  for (const std::weak_ptr<Node>& each : leaving) {
    // Its owners keep it alive for as long as the graph stays locked.
    if (Node* node = each.lock().get()) node->storage().vacate(device);
  }
  return !leaving.empty();
}

}  // namespace omnum::placement
