// The plans of the batches that have been seen, by their keys. The graph's lock guards it.
#pragma once

#include <memory>

#include "fusion/key.h"
#include "fusion/plan.h"

namespace omnum::fusion::plan_cache {

using PlanPtr = std::shared_ptr<const FusionPlan>;

// Null unless it has a plan for that key whose guards hold.
PlanPtr find(const Key& key);

// Makes a plan, after one for other sizes if it has that, and keeps it. Those that were used longest ago make room.
PlanPtr make(const Key& key);

// For a batch that has no plan: counts `work` against its key, and tells whether those counts have come to `price`.
// A key whose plans keep failing their guards has to pay more each time.
bool has_earned_plan(const Key& key, std::int64_t work, std::int64_t price);

std::size_t bytes();
void clear();

}  // namespace omnum::fusion::plan_cache
