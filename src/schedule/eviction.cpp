#include "schedule/eviction.h"

#include <algorithm>

#include "schedule/demand.h"

namespace omnum::schedule {

bool make_room(Lock& lock, Device& device, const Value& root, const Job& job) {
  if (device.uses_host_memory()) return false;
  const Demand demand = demand_of(root, job);
  std::int64_t wanted = demand.new_bytes - (device.capabilities.memory - device.memory_use().used);
  for (Value* input : demand.inputs) wanted += input->storage().occupies(device) ? 0 : input->bytes();

  Events downloads;
  std::vector<std::weak_ptr<Value>> leaving;
  for (Value* value : resident_values()) {
    if (!value->storage().occupies(device) || std::ranges::binary_search(demand.inputs, value)) continue;
    if (value->storage().is_lent()) continue;
    if (value->storage().is_on(&device)) value->storage().acquire(nullptr, Intent::Read, downloads);
    leaving.push_back(value->weak_from_this());
    if (wanted <= value->bytes()) break;
    wanted -= value->bytes();
  }
  lock.wait(downloads);
  for (const std::weak_ptr<Value>& each : leaving) {
    // Its owners keep it alive for as long as the record stays locked.
    if (Value* value = each.lock().get()) value->storage().vacate(device);
  }
  return !leaving.empty();
}

}  // namespace omnum::schedule
