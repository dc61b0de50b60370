// The graph of pending work.
//
// A node is one version of a buffer's contents, and never changes: it is either stored, or pending with the operation
// that would compute it. A write makes a new node, so readers of the old one need no ordering until the old one's
// memory is to be reused.
//
// Only buffers and pending readers own nodes; anything else holds a weak pointer across an unlock. So a node that is
// not held, is no anchor and has no readers is gone. The graph's lock guards all of this.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "graph/operation.h"
#include "graph/recycling.h"
#include "runtime/storage.h"
#include "runtime/trace.h"

namespace omnum {

class Buffer;
class Node;
namespace execute {
class UserStream;
}
struct KnownRange;
using NodePtr = std::shared_ptr<Node>;

// The elements of a node at each of the reader's indices, or one constant.
struct Input {
  NodePtr node;
  DType dtype = DType::Bool;
  std::int64_t offset = 0;
  Dims strides;
  Scalar constant;
};

struct PendingOp : Operation {
  PendingOp() {}  // NOLINT(modernize-use-equals-default): then make_unique would zero all of it first.
  static void* operator new(std::size_t bytes) { return allocate_recycled(bytes); }
  static void operator delete(void* block) noexcept { recycle(block, sizeof(PendingOp)); }

  std::vector<Input, RecyclingAllocator<Input>> inputs;
  Range offset_range{0, 1};  // It holds each of a Lookup's offsets.
  std::shared_ptr<const Routine> routine;

  trace::Origin origin = 0;
  std::shared_ptr<execute::UserStream> stream;
  const Buffer* target = nullptr;  // whose next version this is. It may be gone, so it is only compared.
  // The small calls that have been recorded behind it, or behind the nodes that led to it: see dispatch/call.h.
  int small_calls = 0;
  // It ran out of memory when nobody had asked for it, so it waits until somebody does.
  bool waits_after_out_of_memory = false;
  // Its device is only the default that OMNUM_DEVICE gave, so a run of small work may leave it.
  bool has_default_device = false;

  // Nodes are numbered as they are recorded, so nothing depends on a higher number.
  std::uint64_t id = 0;
  Node *older = nullptr, *newer = nullptr;  // among the pending nodes
};

// What the last walk of the graph that met a node has noted on it: see fusion/batch.h.
struct WalkMark {
  std::uint64_t walk = 0;
  std::int32_t vertex = 0;
  std::int32_t readers = 0;
};

class Node : public std::enable_shared_from_this<Node> {
 public:
  Node(std::int64_t bytes, Storage storage);
  Node(std::int64_t bytes, std::unique_ptr<PendingOp> pending);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  std::int64_t bytes() const { return bytes_; }
  // Null once it is stored.
  PendingOp* pending() const { return pending_.get(); }
  std::uint64_t id() const { return pending_ ? pending_->id : 0; }
  Storage& storage() { return storage_; }
  // Pending nodes, once for each input that they take from this one.
  const SmallVector<Node*, 4>& readers() const { return readers_; }

  // True while it is a buffer's current version.
  bool held() const { return held_; }
  void set_held(bool held);

  // The buffer whose anchor this is, or null: see Buffer::set_anchor.
  Buffer* anchor_of() const { return anchor_of_; }
  void set_anchor_of(Buffer* buffer);

  // Ends the pending state, and lets go of the inputs.
  void store(Storage storage);

  // Makes a stored node that is held and has no readers as good as new. Its memory is large enough.
  void reuse(std::int64_t bytes);

  // Notes that a device with memory of its own is about to use it.
  void touch();

  // What its kernels, and those that led to it, would have saved on another device since the host last read it.
  double seconds_lost = 0;
  // Where it would be if its loop had moved to a card: see placement/ledger.h.
  struct Shadow {
    std::uint32_t epoch = 0;
    bool is_away = false;  // The host would have no copy.
  } shadow;
  // The element reads and small kernels that it, and those that led to it, have had on a device since any large work.
  std::int64_t small_uses = 0;
  // The device that the program named for it, if it did.
  Device* named_device = nullptr;
  std::shared_ptr<KnownRange> known_range;
  WalkMark mark;
  // It was stored because it kept being recomputed.
  bool was_reused = false;

 private:
  void account(int sign) const;
  void drop_pending();

  bool held_ = false;
  std::int64_t bytes_;
  std::unique_ptr<PendingOp> pending_;
  Buffer* anchor_of_ = nullptr;
  SmallVector<Node*, 4> readers_;
  Storage storage_;
  std::optional<std::list<Node*>::iterator> residency_;
};

struct GraphTotals {
  Node *oldest = nullptr, *newest = nullptr;  // pending ones
  std::size_t pending = 0;
  // The bytes that only pending work keeps alive, less those that NumPy would have spent on its results.
  std::int64_t excess_bytes = 0;
  // What NumPy would hold now, and the most that it would have held.
  std::int64_t held_bytes = 0, most_held_bytes = 0;
  // It changes whenever a plan of pending work could become wrong.
  std::uint64_t version = 0;
};
inline constinit GraphTotals graph;

// The nodes that were touched, the one that was touched longest ago first.
const std::list<Node*>& resident_nodes();

// Returns the nodes to store so that nothing pending reads `node` any more. A temporary that only nodes up to number
// `limit` read is passed over for its readers, so that it stays fused.
std::vector<Node*> lasting_readers(const Node& node, std::uint64_t limit = UINT64_MAX);

}  // namespace omnum
