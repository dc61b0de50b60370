#include "fusion/batch.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace omnum::fusion {
namespace {

// Siblings are looked for among so many nodes on each side of the goal, and may depend on as many.
constexpr int kSiblingReach = 64;
// An old version of so many bytes is worth freeing early, by running readers that are so much smaller.
constexpr std::int64_t kLargeBytes = 64 << 10, kMuchSmaller = 8;

// Up to this share of the pending nodes, sorting them is quicker than picking them from the list of all.
constexpr std::size_t kFewToSort = 4;

// A place in a loop's step is known by so many nodes before it.
constexpr std::size_t kStepContext = 32;
// Several steps make one batch until it has so many nodes, and so many that end a kernel anyway.
constexpr std::size_t kShortestStep = 48, kLeastUnfused = 4;
constexpr std::uint64_t kHashFactor = 0x9E3779B97F4A7C15;

constinit std::uint64_t last_walk = 0;
// The context of the place at which the present loop's steps end.
constinit std::uint64_t step_context = 0;
constinit std::size_t step_length = kUsualBatch;

std::uint64_t code_of(const Node& node) {
  return std::bit_cast<std::uint64_t, OperationCode>(*node.pending()) * kHashFactor +
         node.pending()->layout.rank();
}

// True if it can only be done in its target's memory, so that the target's readers must come first.
bool is_in_place(const Node& node) {
  return node.pending()->updates() && !node.pending()->may_move(node.bytes());
}

// A number that tells the place before `next` from other places in a loop's step, and is the same at each step.
std::uint64_t landmark(Node* const* next) {
  constexpr std::ptrdiff_t kContext = 8;
  std::uint64_t hash = 0;
  for (const Node* node : std::span(next - kContext, next + 1)) hash = (hash ^ code_of(*node)) * kHashFactor;
  return hash;
}

// Such as `i + 1`. While it is pending its range follows from that of `i`, and once stored it would have to be measured.
bool is_shifted_index(const PendingOp& work) {
  const auto is_array = [](const Input& input) { return input.node != nullptr; };
  return work.kind == PendingOp::Map && work.operands == DType::I64 &&
         (work.op == Op::Add || work.op == Op::Subtract) && std::ranges::count_if(work.inputs, is_array) == 1;
}

}  // namespace

std::size_t expected_batch() { return step_length; }

void Batch::begin_walk() {
  walk_ = ++last_walk;
  nodes_.clear();
  demands_.clear();
}

// Adds the node and all that it depends on. Until `finish`, a mark's vertex is the node's demand.
void Batch::add(Node& node, Demand demand) {
  if (!contains(node)) {
    node.mark = {walk_, 0, 0};
    stack_.assign(1, &node);
  }
  node.mark.vertex = std::max(node.mark.vertex, static_cast<VertexId>(demand));
  while (!stack_.empty()) {
    nodes_.push_back(stack_.back());
    stack_.pop_back();
    for (const Input& input : nodes_.back()->pending()->inputs) {
      if (!input.node || contains(*input.node)) continue;
      input.node->mark = {walk_, 0, 0};
      if (input.node->pending() != nullptr) stack_.push_back(input.node.get());
    }
  }
}

// Some readers that no goal depends on must run too: those of memory that is about to be overwritten, and small ones
// that would keep a large old version alive.
void Batch::add_readers_in_the_way() {
  const auto has_other_readers = [&](const Node& node) {
    return node.readers().size() > 1 &&
           !std::ranges::all_of(node.readers(), [&](const Node* reader) { return contains(*reader); });
  };
  for (std::size_t done = 0; done < nodes_.size();) {
    const Node& node = *nodes_[done++];  // The list grows meanwhile.
    const auto& inputs = node.pending()->inputs;
    if (is_in_place(node) && has_other_readers(*inputs[0].node)) {
      for (Node* reader : lasting_readers(*inputs[0].node, node.id() - 1)) {
        // Hazard: a write in place is planned with the readers of its target.
        if (!contains(*reader)) add(*reader, Demand::Now);
      }
    }
    for (const Input& input : inputs) {
      Node* const old = input.node.get();
      if (old == nullptr || old->held() || old->bytes() < kLargeBytes || old->mark.readers != 0) continue;
      old->mark.readers = 1;  // It has been looked at.
      if (!has_other_readers(*old)) continue;
      for (Node* reader : lasting_readers(*old, newest_goal_)) {
        if (!contains(*reader) && reader->bytes() * kMuchSmaller <= old->bytes() &&
            !reader->pending()->waits_after_out_of_memory)
          add(*reader, Demand::Now);
      }
    }
  }
}

// True if it shares an input with the batch, and needs little else.
bool Batch::is_cheap_sibling(const Node& node) const {
  bool shares = false;
  SmallVector<const Node*, kSiblingReach> reached{&node};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    const PendingOp& work = *reached[i]->pending();
    if (work.is_opaque() || work.waits_after_out_of_memory || reached.size() > kSiblingReach) return false;
    for (const Input& input : work.inputs) {
      const Node* const from = input.node.get();
      if (from == nullptr) continue;
      shares |= contains(*from);
      if (!contains(*from) && from->pending() != nullptr && std::ranges::count(reached, from) == 0)
        reached.push_back(from);
    }
  }
  return shares;
}

void Batch::add_siblings(const Node& goal) {
  // Siblings must stay fewer than the shortest batch, or one could have nothing else.
  const std::size_t most = nodes_.size() + kSiblingReach;
  for (const auto next : {&PendingOp::older, &PendingOp::newer}) {
    Node* node = goal.pending()->*next;
    for (int i = 0; node != nullptr && i < kSiblingReach && nodes_.size() < most;
         ++i, node = node->pending()->*next) {
      if (node->held() && node->readers().empty() && !contains(*node) &&
          node->pending()->layout.shape == goal.pending()->layout.shape &&
          !is_shifted_index(*node->pending()) && is_cheap_sibling(*node))
        add(*node, Demand::Sibling);
    }
  }
}

void Batch::collect(std::span<Node* const> goals, bool takes_siblings, bool is_open_ended,
                    bool takes_one_step) {
  begin_walk();
  takes_one_step_ = takes_one_step;
  newest_goal_ = 0;
  for (Node* goal : goals) {
    add(*goal, Demand::Now);
    newest_goal_ = std::max(newest_goal_, goal->id());
  }
  if (takes_siblings && graph.pending > nodes_.size() && nodes_.size() <= kUsualBatch / 2)
    add_siblings(*goals.back());
  if (graph.pending > nodes_.size()) add_readers_in_the_way();
  if (nodes_.size() * kFewToSort < graph.pending) {
    std::ranges::sort(nodes_, {}, &Node::id);
  } else {
    nodes_.clear();
    for (Node* node = graph.oldest; node != nullptr; node = node->pending()->newer) {
      if (contains(*node)) nodes_.push_back(node);
    }
  }
  finish(is_open_ended);
}

// The place, up to `last`, at which the fewest bytes are live. Ties go by landmarks, so a loop is cut at the same place of
// its step each time, and meets the same plans and kernels wherever it was last interrupted.
std::size_t Batch::best_end(std::size_t last) {
  live_bytes_.assign(last + 2, 0);  // as changes, at first
  for (std::size_t i = 0; i < last; ++i) {
    std::size_t last_use = i;
    for (const Node* reader : nodes_[i]->readers()) {
      if (contains(*reader)) last_use = std::max<std::size_t>(last_use, reader->mark.readers);
    }
    live_bytes_[i + 1] += nodes_[i]->bytes();
    live_bytes_[std::min(last_use, last) + 1] -= nodes_[i]->bytes();
  }
  std::partial_sum(live_bytes_.begin(), live_bytes_.end(), live_bytes_.begin());
  const auto is_as_good = [&](std::size_t a, std::size_t b) {
    if (live_bytes_[a] != live_bytes_[b]) return live_bytes_[a] < live_bytes_[b];
    return landmark(&nodes_[a]) <= landmark(&nodes_[b]);
  };
  std::size_t best = kUsualBatch / 2;
  for (std::size_t end = best + 1; end <= kUsualBatch; ++end) best = is_as_good(end, best) ? end : best;
  std::size_t later = best;
  for (std::size_t end = kUsualBatch + 1; end <= last; ++end) later = is_as_good(later, end) ? later : end;
  return 2 * live_bytes_[later] <= live_bytes_[best] ? later : best;
}

// The first place at which a step of the present loop ends, or else `usual_end`. If that is a cut whose context recurs, it
// marks the steps from now on.
std::size_t Batch::end_of_step(std::size_t usual_end) {
  contexts_.assign(1, 0);
  // Each node's share of the hash is shifted out as the next ones come.
  for (const Node* node : nodes_)
    contexts_.push_back((contexts_.back() << (64 / kStepContext)) + (code_of(*node) >> 7U));
  if (usual_end < nodes_.size() && std::ranges::count(contexts_, step_context) < 2 &&
      std::ranges::count(contexts_, contexts_[usual_end]) > 1)
    step_context = contexts_[usual_end];
  std::size_t unfused = 0;
  for (std::size_t end = 1; end + kStepContext <= nodes_.size() && end < usual_end; ++end) {
    const PendingOp& work = *nodes_[end - 1]->pending();
    unfused += work.can_be_fused() && work.kind != PendingOp::Reduce ? 0 : 1;
    if (contexts_[end] == step_context && end >= kShortestStep && unfused >= kLeastUnfused) return end;
  }
  return usual_end;
}

// Cuts the list of nodes short, and numbers those that stay.
void Batch::finish(bool is_open_ended) {
  std::size_t end = nodes_.size();
  const bool is_too_long = end > (is_open_ended ? kUsualBatch : kLongestBatch);
  const bool may_have_steps = takes_one_step_ && end > kShortestStep;
  if (is_too_long || may_have_steps) {
    for (std::int32_t i = 0; Node* node : nodes_) node->mark.readers = i++;  // its place in the list
    if (is_too_long) end = best_end(std::clamp(end - kBatchMargin, kUsualBatch, kLongestBatch));
  }
  const std::size_t usual_end = std::exchange(end, may_have_steps ? end_of_step(end) : end);
  if (is_open_ended) step_length = end < usual_end ? std::min(end, kUsualBatch) : kUsualBatch;
  const auto is_past_end = [&](const Node* reader) {
    return contains(*reader) && std::cmp_greater_equal(reader->mark.readers, end);
  };
  for (const Node* node : std::span(nodes_).first(end)) {
    const bool is_read_later = end < nodes_.size() && std::ranges::any_of(node->readers(), is_past_end);
    demands_.push_back(
        std::max(static_cast<Demand>(node->mark.vertex), is_read_later ? Demand::Later : Demand::None));
  }
  nodes_.resize(end);
  walk_ = ++last_walk;
  for (VertexId vertex = 0; Node* node : nodes_) node->mark = {walk_, vertex++, 0};
}

}  // namespace omnum::fusion
