#include "execute/evaluate.h"

#include <algorithm>

#include "devices/device_code.h"
#include "devices/registry.h"
#include "eager/nodes.h"
#include "execute/evaluator.h"
#include "execute/explain.h"
#include "execute/fork.h"
#include "execute/launch.h"
#include "execute/pipelining.h"
#include "execute/streams.h"
#include "fusion/plan_cache.h"
#include "fusion/touched_bytes.h"
#include "ir/error.h"
#include "placement/cost_model.h"
#include "placement/eviction.h"
#include "placement/ledger.h"
#include "placement/placement.h"
#include "runtime/background.h"
#include "runtime/faults.h"
#include "runtime/policy.h"

namespace omnum::execute {
namespace {

const bool kPrepared = prepare_for_forks();

// One batch, and some nodes after it: by then the program has dropped the names of the batch's temporaries.
std::size_t node_cap() { return fusion::expected_batch() + 2 * fusion::kBatchMargin; }

// With more names than this on the oldest batch's intermediates, the program is in the middle of a long expression.
constexpr int kFewNames = 16;
// The graph may keep more memory alive than NumPy would: a fixed amount, a share of what the program holds, and up to a
// limit the room that is left under NumPy's own peak.
constexpr std::int64_t kFreeExcessBytes = 16 << 20, kExcessShare = 8, kMostHeadroom = 256 << 20;
// An upload of so many bytes takes as long as Python lets one thread run.
constexpr std::int64_t kSlowUploadBytes = 8 << 20;

bool has_excess() {
  const std::int64_t headroom = std::min(graph.most_held_bytes - graph.held_bytes, kMostHeadroom);
  return graph.excess_bytes > kFreeExcessBytes + graph.held_bytes / kExcessShare + headroom;
}

// With `is_optional`, only those that it would help to store.
std::vector<Node*> held_before(std::uint64_t id, bool is_optional) {
  std::vector<Node*> nodes;
  for (Node* node = graph.oldest; node != nullptr && node->id() < id; node = node->pending()->newer) {
    const bool reads = std::ranges::any_of(node->pending()->inputs,
                                           [](const Input& input) { return input.node != nullptr; });
    if (node->held() && (!is_optional || (!node->pending()->waits_after_out_of_memory &&
                                          (reads || graph.pending > node_cap()))))
      nodes.push_back(node);
  }
  return nodes;
}

// True if the oldest batch would store many values only because they still have names, which may soon be gone.
bool is_within_long_expression() {
  if (graph.pending > fusion::kLongestBatch + 2 * fusion::kBatchMargin ||
      graph.pending <= fusion::kUsualBatch)
    return false;
  int names = 0;
  const Node* node = graph.oldest;
  for (std::size_t i = 0; i < fusion::kUsualBatch && names <= kFewNames; ++i, node = node->pending()->newer)
    names += node->held() && !node->readers().empty() && node->pending()->can_be_fused() ? 1 : 0;
  return names > kFewNames;
}

// Marks the job's outputs, and all that can't run before them.
void wait_for_memory(const fusion::Job& job) {
  const auto waits_after_out_of_memory = [](const Node* node) {
    return node != nullptr && node->pending() != nullptr && node->pending()->waits_after_out_of_memory;
  };
  job.for_each_output([](Node& output) { output.pending()->waits_after_out_of_memory = true; });
  for (Node* node = graph.oldest; node != nullptr; node = node->pending()->newer) {
    PendingOp& work = *node->pending();
    work.waits_after_out_of_memory |=
        std::ranges::any_of(
            work.inputs, [&](const Input& input) { return waits_after_out_of_memory(input.node.get()); }) ||
        (work.updates() && std::ranges::any_of(work.inputs[0].node->readers(), waits_after_out_of_memory));
  }
}

class Evaluation final : public Evaluator {
 public:
  // Nobody has asked for an optional one: it runs to keep the graph small.
  Evaluation(Lock& lock, std::span<Node* const> goals, Reason reason, bool is_optional)
      : Evaluator(lock, goals, goals.size() == 1 && (reason == Reason::Read || reason == Reason::Export)),
        reason_(reason) {
    skips_waiting_ = is_optional;
    is_open_ended_ = reason == Reason::NodeCap;
  }

  void finish() {
    while (advance()) {
    }
  }

 private:
  // A plan costs as much as it saves in a few runs on arrays of nearly large size, and in more on smaller ones. So a
  // batch of small nodes runs unfused until it has come back that often. That also serves loops whose shapes change.
  bool run_unplanned(const fusion::Batch& batch, const fusion::Key* key) override {
    std::int64_t largest = 0;
    for (const Node* node : batch.pending())
      largest = std::max(largest, placement::work_size(*node->pending()));
    if (policy::is_large(largest) ||
        (key != nullptr && fusion::plan_cache::has_earned_plan(*key, largest, policy::price_of_plan())))
      return false;
    return eager::run_nodes(batch.pending()) > 0;
  }

  fusion::plan_cache::PlanPtr new_plan(const fusion::Key& key) override {
    return fusion::plan_cache::make(key);
  }

  bool run(const fusion::Job& job, bool is_last) override {
    version_ = graph.version;
    if (std::exchange(has_waited_, false)) lock_.check_interrupt();
    if (is_void()) return false;
    const bool for_host = is_last && (reason_ == Reason::Export || reason_ == Reason::SharedMemory);
    const placement::Placement placement = job.root().id() == refused_
                                               ? placement::Placement{devices::host_device(), ""}
                                               : placement::place(lock_, job, for_host);
    const trace::Blame blame(job.work().origin);
    if (pipelining_.pipeline() != nullptr && !pipelining_.can_take(job, placement)) end_plan();
    if (is_void()) return false;
    const placement::GpuTimer timer(lock_, placement.is_automatic);
    try {
      if (placement.fetches_all) {
        Events downloads;  // The job waits for them.
        job.for_each_input([&](Node& input) { input.storage().acquire(nullptr, Intent::Read, downloads); });
      }
      if (pipelining_.pipeline() == nullptr && reason_ != Reason::SharedMemory)
        pipelining_.begin_with(job, placement);
      return &placement.device == &devices::host_device() ? launch_and_wait(job, placement)
                                                          : run_on_gpu(job, placement);
    } catch (const std::bad_alloc&) {
      // The job is tried again, once the pipeline has let go of its memory.
      if (pipelining_.has_work()) return false;
      if (!skips_waiting_ || is_void() || has_launched_) throw;
      // A job that comes back is in the way of a goal that does not read it.
      if (job.work().waits_after_out_of_memory) drop_goals();
      wait_for_memory(job);
      return false;
    }
  }

  void end_plan() override {
    if (pipelining_.pipeline() == nullptr) return;
    pipelining_.finish(lock_, reason_);
    lock_.check_interrupt();
  }

  bool is_void() const { return graph.version != version_; }

  // Compiling and uploading may take a second, in which the program's other threads go on. False if the CPU should not
  // wait for the compiler.
  bool prepare(const fusion::Job& job, const placement::Placement& placement) {
    Device& device = placement.device;
    fusion::DeviceCode& code = devices::code_for(job, device);
    Events compiles;
    const auto ask = [&] { compiles = devices::precompile(job, device); };
    if (!code.is_compiled) {
      lock_.block_in(ask);
    } else if (placement.only_if_compiled && job.work().routine) {
      ask();  // A routine's details are no part of its plan.
    }
    if (!compiles.empty() && placement.only_if_compiled) return background::start(compiles), false;
    lock_.wait(compiles, reason_);
    code.is_compiled = true;
    for (std::size_t i = 0; i < job.step.buffers.size() && !is_void() && !job.work().stream; ++i) {
      const fusion::VertexId vertex = job.step.buffers[i].input;
      Node* const input = vertex != fusion::kNoVertex ? job.nodes[vertex] : nullptr;
      if (input == nullptr || input->bytes() < kSlowUploadBytes || input->storage().is_on(&device)) continue;
      const ByteRanges needed = fusion::touched_bytes(job, i).needed;
      if (input->storage().missing_bytes(&device, needed) < kSlowUploadBytes) continue;
      input->touch();
      lock_.block_in([&] {
        Events after;
        input->storage().acquire(&device, Intent::Read, after, needed);
      });
    }
    return true;
  }

  // A job that the device refuses becomes the CPU's.
  bool run_on_gpu(const fusion::Job& job, const placement::Placement& placement) {
    Device& device = placement.device;
    const std::uint64_t id = job.root().id();
    has_launched_ = false;
    try {
      if (prepare(job, placement)) return !is_void() && launch_and_wait(job, placement);
    } catch (const std::bad_alloc&) {
      if (has_launched_) throw;
      if (is_void() || placement::make_room(lock_, device, job)) return false;
    } catch (const Unsupported&) {
      if (has_launched_) throw;
    } catch (const Unavailable& error) {
      if (has_launched_) throw;
      report_notice(device.name() +
                    " could not run a kernel, which runs on the CPU instead: " + error.what());
    }
    refused_ = id;
    return !is_void() && launch_and_wait(job, {devices::host_device(), ""});
  }

  bool launch_and_wait(const fusion::Job& job, const placement::Placement& placement) {
    Device& device = placement.device;
    const double start = placement.usual_seconds > 0 ? trace::now() : 0;
    const StreamPtr stream = job.work().stream;
    const std::int64_t bytes = job.root().bytes();
    const std::uint64_t id = job.root().id();
    std::optional<trace::Span> span;
    if (trace::is_on) span = describe(job, device);
    const std::int64_t before = device.kernels_launched;
    has_launched_ = false;
    EventPtr event = launch(job, device, pipelining_.pipeline());
    has_launched_ = true;
    const bool is_pipelined = event && pipelining_.pipeline() != nullptr;
    has_waited_ |= event && !is_pipelined;
    version_ = graph.version;
    if (span) span->tier = devices::tier_of(job.step, device);

    if (is_pipelined) {
      pipelining_.note(std::move(event), placement, job.step.size, std::exchange(span, std::nullopt));
    } else if (event && span) {
      lock_.wait({event}, reason_);  // So that its time is its own.
    } else if (event && stream) {
      stream->note(lock_, event, bytes);
    } else if (event && device.uses_host_memory()) {
      // Work in flight holds its host memory, so such a device may run only one kernel behind.
      if (&device != &devices::host_device()) event = std::exchange(device.last_launch, event).lock();
      if (event) lock_.wait({event}, reason_);
    }
    if (span && device.kernels_launched != before) trace::add(*std::move(span));
    if (start > 0 && !stream && !is_pipelined)
      placement::note_cpu_seconds(lock_, placement, trace::now() - start);

    // Steps on the way to one result may be kept alive by older results that nobody has asked for yet.
    if (const std::vector<Node*> older =
            has_excess() && !skips_waiting_ ? held_before(id, true) : std::vector<Node*>{};
        !older.empty())
      Evaluation(lock_, older, reason_, true).finish();
    return !is_void();
  }

  Reason reason_;
  Pipelining pipelining_;
  std::uint64_t version_ = 0;  // of the graph, as the plan expects it
  std::uint64_t refused_ = 0;  // the root whose job a device has refused
  bool has_launched_ = false;  // the job in hand
  bool has_waited_ = false;
};

void count_run(Reason reason) {
  ++stats().runs[static_cast<std::size_t>(reason)];
  if (trace::is_on) trace::add({.kind = "run", .name = kReasonNames[static_cast<std::size_t>(reason)]});
}

}  // namespace

void evaluate(Lock& lock, std::span<Node* const> goals, Reason reason) {
  count_run(reason);
  Evaluation(lock, goals, reason, false).finish();
}

void evaluate(Lock& lock, Node& goal, Reason reason) { evaluate(lock, {{&goal}}, reason); }

void evaluate_if_possible(Lock& lock, std::span<Node* const> goals, Reason reason) {
  count_run(reason);
  Evaluation(lock, goals, reason, true).finish();
}

void evaluate_all(Lock& lock, Reason reason) {
  if (graph.pending > 0) evaluate(lock, held_before(UINT64_MAX, false), reason);
}

void enforce_caps(Lock& lock) {
  // A long expression is looked at again only when the graph has grown by some nodes.
  static constinit std::size_t next_look = 0;
  if (graph.pending <= node_cap()) {
    next_look = 0;
  } else if (graph.pending > next_look && is_within_long_expression()) {
    next_look = graph.pending + fusion::kBatchMargin / 2;
  } else if (graph.pending > next_look) {
    next_look = 0;
    count_run(Reason::NodeCap);
    Evaluation oldest(lock, held_before(UINT64_MAX, true), Reason::NodeCap, true);
    while (graph.pending > node_cap() - fusion::kBatchMargin / 2 && oldest.advance() &&
           !is_within_long_expression()) {
    }
  }
  if (has_excess()) evaluate_if_possible(lock, held_before(UINT64_MAX, true), Reason::MemoryCap);
}

}  // namespace omnum::execute
