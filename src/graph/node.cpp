#include "graph/node.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace omnum {
namespace {

struct Lists {
  std::list<Node*> resident;
  // Inputs on their way out. A loop frees them, so that a deep graph can't overflow the stack.
  std::vector<NodePtr> released;
  bool is_releasing = false;
};

Lists& lists() {
  static auto* const instance = new Lists;
  return *instance;
}

constinit std::uint64_t last_id = 0;

}  // namespace

Node::Node(std::int64_t bytes, Storage storage) : bytes_(bytes), storage_(std::move(storage)) { account(+1); }

Node::Node(std::int64_t bytes, std::unique_ptr<PendingOp> pending)
    : named_device(pending->device), bytes_(bytes), pending_(std::move(pending)) {
  pending_->id = ++last_id;
  pending_->older = graph.newest;
  pending_->newer = nullptr;
  (graph.newest != nullptr ? graph.newest->pending_->newer : graph.oldest) = this;
  graph.newest = this;
  ++graph.pending;
  for (const Input& input : pending_->inputs) {
    if (input.node) input.node->readers_.push_back(this);
  }
  account(+1);
}

Node::~Node() {
  account(-1);
  if (residency_) lists().resident.erase(*residency_);
  if (pending_) drop_pending();
}

void Node::touch() {
  std::list<Node*>& all = lists().resident;
  if (!residency_) residency_ = all.insert(all.end(), this);
  all.splice(all.end(), all, *residency_);
}

// Each change of a node's state is made between a call with -1 and one with +1.
void Node::account(int sign) const {
  if (pending_ || !readers_.empty()) ++graph.version;
  const std::int64_t bytes = sign * bytes_;
  if (!pending_) {
    if (held_) graph.held_bytes += bytes;
    // Running the graph would not free an anchor.
    if (!held_ && anchor_of_ == nullptr) graph.excess_bytes += bytes;
  } else if (held_) {
    // NumPy's zeros take no memory until they are written.
    const bool is_fill =
        pending_->kind == PendingOp::Map && pending_->op == Op::Cast && !pending_->inputs[0].node;
    graph.excess_bytes -= is_fill ? 0 : bytes;
    graph.held_bytes += is_fill ? 0 : bytes;
  } else if (pending_->is_opaque() && !pending_->updates()) {
    // A kernel needs all its unfused inputs at once, so those count before they are computed.
    graph.excess_bytes += bytes;
  }
  graph.most_held_bytes = std::max(graph.most_held_bytes, graph.held_bytes);
}

void Node::set_held(bool held) {
  account(-1);
  held_ = held;
  account(+1);
}

void Node::set_anchor_of(Buffer* buffer) {
  account(-1);
  anchor_of_ = buffer;
  account(+1);
}

void Node::store(Storage storage) {
  account(-1);
  storage_ = std::move(storage);
  drop_pending();
  account(+1);
  // The CPU may have written in place to a part of what a device has.
  if (!residency_ && storage_.residence() != nullptr) touch();
}

void Node::reuse(std::int64_t bytes) {
  graph.held_bytes += bytes - std::exchange(bytes_, bytes);
  storage_.resize(bytes);
  seconds_lost = 0;
  shadow = {};
  small_uses = 0;
  named_device = nullptr;
  known_range.reset();
}

void Node::drop_pending() {
  const std::unique_ptr<PendingOp> work = std::move(pending_);
  (work->older != nullptr ? work->older->pending_->newer : graph.oldest) = work->newer;
  (work->newer != nullptr ? work->newer->pending_->older : graph.newest) = work->older;
  --graph.pending;
  Lists& all = lists();
  for (Input& input : work->inputs) {
    if (!input.node) continue;
    auto& readers = input.node->readers_;
    readers.erase(std::ranges::find(readers, this) - readers.begin());
    if (input.node.use_count() == 1 && input.node->pending_) all.released.push_back(std::move(input.node));
    input.node.reset();
  }
  if (all.released.empty() || std::exchange(all.is_releasing, true)) return;
  while (!all.released.empty()) {
    const NodePtr next = std::move(all.released.back());
    all.released.pop_back();
  }
  all.is_releasing = false;
}

const std::list<Node*>& resident_nodes() { return lists().resident; }

std::vector<Node*> lasting_readers(const Node& node, std::uint64_t limit) {
  std::vector<Node*> found;
  std::unordered_set<const Node*> seen;
  for (std::vector<const Node*> stack{&node}; !stack.empty();) {
    const Node* next = stack.back();
    stack.pop_back();
    for (Node* reader : next->readers()) {
      if (reader->id() > limit || !seen.insert(reader).second) continue;
      const bool lasts =
          reader->held() || !reader->pending()->can_be_fused() ||
          std::ranges::any_of(reader->readers(), [&](const Node* later) { return later->id() > limit; });
      lasts ? found.push_back(reader) : stack.push_back(reader);
    }
  }
  return found;
}

}  // namespace omnum
