#include "execute/evaluator.h"

#include <algorithm>

#include "devices/registry.h"
#include "devices/startup.h"
#include "fusion/plan_cache.h"
#include "placement/placement.h"
#include "runtime/policy.h"
#include "runtime/system.h"

namespace omnum::execute {
namespace {

// A level of fusion takes over 1 KB of stack, and a launch needs some more beside.
constexpr std::size_t kStackPerLevel = 4 << 10;

fusion::PlanningOptions options_for(const Locked& lock, const fusion::Batch& batch) {
  // An Update needs two levels to reach its operands.
  fusion::PlanningOptions options{.max_depth = static_cast<std::uint16_t>(std::clamp<std::size_t>(
                                      system::stack_left() / kStackPerLevel, 2, fusion::kMaxFusionDepth)),
                                  .cpu = &devices::host_device()};
  for (const Node* node : batch.pending()) {
    const PendingOp& work = *node->pending();
    if (work.kind != Operation::Reduce) continue;
    const Device* const likely = placement::likely_gpu(lock, work.device);
    options.reduces_on_gpu |= likely != nullptr && likely->capabilities.is_gpu;
    options.may_have_gpu = options.may_have_gpu || (work.device == nullptr && devices::may_have_gpu(lock));
  }
  return options;
}

}  // namespace

std::unique_ptr<Evaluator::Workspace>& Evaluator::idle_workspaces() {
  static auto* const first = new std::unique_ptr<Workspace>;
  return *first;
}

Evaluator::Evaluator(Lock& lock, std::span<Node* const> goals, bool takes_siblings)
    : lock_(lock), work_(std::move(idle_workspaces())), takes_siblings_(takes_siblings) {
  if (!work_) work_ = std::make_unique<Workspace>();
  idle_workspaces() = std::move(work_->next);
  for (Node* goal : goals) work_->goals.push_back(goal->weak_from_this());
}

Evaluator::~Evaluator() {
  work_->goals.clear();
  work_->next = std::move(idle_workspaces());
  idle_workspaces() = std::move(work_);
}

bool Evaluator::advance() {
  auto& [goals, pending_goals, batch, key, next] = *work_;
  pending_goals.clear();
  for (const std::weak_ptr<Node>& goal : goals) {
    // Its owners keep it alive for as long as the graph stays locked.
    Node* const node = goal.lock().get();
    if (node != nullptr && node->pending() != nullptr &&
        !(skips_waiting_ && node->pending()->waits_after_out_of_memory))
      pending_goals.push_back(node);
  }
  if (pending_goals.empty()) return false;

  const bool is_for_gpu = placement::likely_gpu(lock_, pending_goals.back()->pending()->device) != nullptr;
  batch.collect(pending_goals, takes_siblings_, is_open_ended_, is_for_gpu);
  policy::lone_work.note_batch(batch.pending().size() == 1 && !is_for_gpu &&
                               batch.pending()[0]->pending()->kind == Operation::Map);
  if (batch.pending().size() == 1 && run_unplanned(batch, nullptr)) return true;
  key.describe(batch, options_for(lock_, batch));
  fusion::plan_cache::PlanPtr plan = fusion::plan_cache::find(key);
  if (!plan && run_unplanned(batch, &key)) return true;
  if (!plan) plan = new_plan(key);
  for (const fusion::Step& step : plan->steps) {
    const bool is_last = &step == &plan->steps.back() && batch.demand_of(step.root) == fusion::Demand::Now;
    if (!run({step, batch.nodes(), key.bindings}, is_last)) break;
  }
  end_plan();
  return true;
}

}  // namespace omnum::execute
