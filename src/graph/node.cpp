#include "graph/node.h"

#include <algorithm>
#include <utility>

namespace omnum::schedule {
namespace {

struct Graph {
  std::list<Node*> pending, resident;
  std::uint64_t last_id = 0;
  std::int64_t excess = 0;
  // Inputs on their way out. A loop frees them, so that a deep graph can't overflow the stack.
  std::vector<NodePtr> released;
  bool releasing = false;
};

Graph& graph() {
  static auto* const instance = new Graph;
  return *instance;
}

}  // namespace

Node::Node(std::int64_t bytes, Storage storage) : bytes_(bytes), storage_(std::move(storage)) { account(+1); }

Node::Node(std::int64_t bytes, std::unique_ptr<PendingOp> work)
    : bytes_(bytes), id_(++graph().last_id), work_(std::move(work)) {
  named_device = work_->device;
  position_ = graph().pending.insert(graph().pending.end(), this);
  for (const Input& input : work_->inputs) {
    if (input.value) input.value->readers_.push_back(this);
  }
  account(+1);
}

Node::~Node() {
  account(-1);
  if (residency_) graph().resident.erase(*residency_);
  if (work_) drop_work();
}

void Node::touch() {
  std::list<Node*>& all = graph().resident;
  if (!residency_) residency_ = all.insert(all.end(), this);
  all.splice(all.end(), all, *residency_);
}

void Node::account(int sign) const {
  // Running the graph would not free an anchor.
  if (anchor_of_ != nullptr) return;
  // A kernel needs all its unfused inputs at once, so those count before they are computed.
  const bool will_be_stored = work_ && !held_ && !work_->can_be_fused() && !work_->updates();
  if (held_ == (work_ != nullptr) || will_be_stored) graph().excess += sign * (held_ ? -bytes_ : bytes_);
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
  drop_work();
  account(+1);
}

void Node::drop_work() {
  Graph& all = graph();
  all.pending.erase(position_);
  const std::unique_ptr<PendingOp> work = std::move(work_);
  for (Input& input : work->inputs) {
    if (!input.value) continue;
    auto& readers = input.value->readers_;
    readers.erase(std::ranges::find(readers, this) - readers.begin());
    all.released.push_back(std::move(input.value));
  }
  if (std::exchange(all.releasing, true)) return;
  while (!all.released.empty()) {
    const NodePtr next = std::move(all.released.back());
    all.released.pop_back();
  }
  all.releasing = false;
}

const std::list<Node*>& pending_nodes() { return graph().pending; }

const std::list<Node*>& resident_nodes() { return graph().resident; }

std::int64_t excess_bytes() { return graph().excess; }

}  // namespace omnum::schedule
