#include "execute/evaluate.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "backends/cpu/cpu_device.h"
#include "dispatch/habits.h"
#include "execute/explain.h"
#include "execute/launch.h"
#include "execute/streams.h"
#include "ir/error.h"
#include "placement/eviction.h"
#include "placement/placement.h"
#include "runtime/faults.h"

namespace omnum::schedule {
namespace {

// Several kernels' worth: a longer record fuses no better.
constexpr std::size_t kMaxPending = 1024;
constexpr std::int64_t kMaxExcessBytes = std::int64_t{256} << 20U;

struct Goal {
  std::weak_ptr<Node> value;
  // Nobody has asked for it: it runs to keep the graph small. The goals above it on the stack are its inputs.
  bool is_optional;
};
using Stack = std::vector<Goal>;

// The oldest ends on top. In program order, memory is freed as early as NumPy would free it.
void push(Stack& stack, std::vector<Node*> values, bool are_optional = false) {
  std::ranges::sort(values, std::greater{}, &Node::id);
  for (Node* value : values) {
    if (!are_optional || !value->work()->is_starved) stack.push_back({value->weak_from_this(), are_optional});
  }
}

// After a lack of memory, leaves the optional goal that was under way pending. False if the work was asked for.
bool abandon_optional_goal(Stack& stack) {
  while (!stack.empty() && !stack.back().is_optional) stack.pop_back();
  if (stack.empty()) return false;
  if (const NodePtr value = stack.back().value.lock(); value && value->work() != nullptr)
    value->work()->is_starved = true;
  stack.pop_back();
  return true;
}

std::vector<Node*> held_before(std::uint64_t id) {
  std::vector<Node*> values;
  for (Node* value : pending_nodes()) {
    if (value->held() && value->id() < id) values.push_back(value);
  }
  return values;
}

// False if the job must be planned again: room was made for it, or `refused` has become its number, and then it is
// the CPU's.
bool try_launch(Lock& lock, Node& value, Job& job, const Placement& placement, EventPtr& event,
                std::uint64_t& refused) {
  Device& device = placement.device;
  bool is_full = false;
  try {
    const trace::Blame blame(value.work()->origin);
    event = launch(value, job, device, placement.only_if_compiled);
    return true;
  } catch (const std::bad_alloc&) {
    if (&device == &cpu::device()) throw;
    is_full = true;
  } catch (const Unsupported&) {
    if (&device == &cpu::device()) throw;
  } catch (const Unavailable& error) {
    if (&device == &cpu::device()) throw;
    report_notice(device.name() + " could not run a kernel, which runs on the CPU instead: " + error.what());
  }
  // Making room unlocks the graph, and the value may be gone by then.
  const std::uint64_t id = value.id();
  if (!is_full || !make_room(lock, device, value, plan_job(value))) refused = id;
  return false;
}

}  // namespace

void evaluate(Lock& lock, const std::vector<Node*>& values, Reason reason) {
  ++stats().runs[static_cast<std::size_t>(reason)];
  if (trace::is_on) trace::add({.kind = "run", .name = kReasonNames[static_cast<std::size_t>(reason)]});
  Stack stack;
  push(stack, values, reason == Reason::NodeCap || reason == Reason::MemoryCap);
  bool just_launched = false;
  std::uint64_t refused = 0;
  while (!stack.empty()) {
    // Its owners keep it alive for as long as the graph stays locked.
    Node* const value = stack.back().value.lock().get();
    if (value == nullptr || value->work() == nullptr) {
      stack.pop_back();
      continue;
    }
    if (std::exchange(just_launched, false)) {
      lock.check_interrupt();
      continue;
    }
    Job job = plan_job(*value);
    if (!job.needs.empty()) {
      push(stack, std::move(job.needs));
      continue;
    }
    const bool for_host = stack.size() == 1 && (reason == Reason::Export || reason == Reason::SharedMemory);
    const Placement placement =
        value->id() == refused ? Placement{cpu::device(), ""} : place(lock, *value, job, for_host);
    Device& device = placement.device;
    const double start = placement.usual_seconds > 0 ? trace::now() : 0;
    EventPtr event;
    const StreamPtr stream = value->work()->stream;
    std::optional<trace::Span> span;
    if (trace::is_on) span = describe(*value, job, device);
    if (&device == &cpu::device()) note_fusion(*value, job);
    try {
      if (!try_launch(lock, *value, job, placement, event, refused)) continue;
    } catch (const std::bad_alloc&) {
      if (abandon_optional_goal(stack)) continue;
      throw;
    }
    just_launched = true;
    // Steps on the way to one result may be kept alive by older results that nobody has asked for yet.
    if (excess_bytes() > kMaxExcessBytes) push(stack, held_before(value->id()), true);
    // So that its time is its own, a kernel that is traced is waited for.
    if (span && event) {
      lock.wait({event}, reason);
      trace::add(*std::move(span));
      if (start > 0) note_cpu_seconds(lock, placement, trace::now() - start);
      continue;
    }
    if (stream && event) {
      stream->note(lock, event, value->bytes());
      continue;
    }
    // Work in flight holds its host memory, so such a device may run only one kernel behind.
    if (&device != &cpu::device() && device.uses_host_memory())
      event = std::exchange(device.last_launch, event).lock();
    if (event && device.uses_host_memory()) lock.wait({event}, reason);
    if (event && start > 0) note_cpu_seconds(lock, placement, trace::now() - start);
  }
}

void evaluate_all(Lock& lock, Reason reason) {
  if (!pending_nodes().empty())
    evaluate(lock, held_before(std::numeric_limits<std::uint64_t>::max()), reason);
}

void enforce_caps(Lock& lock) {
  if (pending_nodes().size() > kMaxPending) evaluate_all(lock, Reason::NodeCap);
  if (excess_bytes() > kMaxExcessBytes) evaluate_all(lock, Reason::MemoryCap);
}

}  // namespace omnum::schedule
