// The record of pending work, as a graph of values.
//
// A value is one version of a buffer's contents, and never changes: it is either stored, or pending with
// the work that would compute it. A write makes a new value, so readers of the old one need no ordering
// until the old one's memory is to be reused.
//
// Only buffers and pending readers own values; anything else holds a weak pointer across an unlock. So a value that is
// not held, is no anchor and has no readers is gone. All of this is guarded by the graph's lock.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "ir/kernel.h"
#include "runtime/storage.h"
#include "runtime/trace.h"

namespace omnum::schedule {

class Buffer;
class UserStream;
class Node;
struct Bounds;
using NodePtr = std::shared_ptr<Node>;

// The elements of a value, or one constant.
struct Input {
  NodePtr value;
  DType dtype = DType::Bool;
  Access access;  // from the reader's indices
  Scalar constant;
};

// Part of an array: `shape` elements from index `start`.
struct Box {
  Dims start, shape;
};

struct PendingOp {
  enum Kind : std::uint8_t {
    Map,      // `op` on the inputs, which are first cast to `operands`
    Indices,  // 0, 1, 2...
    Reduce,   // of input 0 cast to `operands`; its access has the reduced axes after the result's
    Pieces,   // each box from its input
    Update,   // input 0, with `layout` overwritten by input 1
    Product,  // of two stacks of matrices
    Lookup,   // of input 1, at the offsets of input 0
    Opaque,   // a routine on the inputs. One that updates has its target first.
  };

  Kind kind = Map;
  DType dtype = DType::Bool;
  Layout layout;  // dense and ascending, except an Update's
  std::vector<Input> inputs;

  Op op = Op::Cast;
  Reduction reduction = Reduction::Sum;
  DType operands = DType::Bool;
  Dims reduced;
  std::vector<Box> boxes;
  std::shared_ptr<const MatrixProduct> product;
  std::shared_ptr<const Routine> routine;

  FpWarningMask watch;
  trace::Origin origin = 0;
  Device* device = nullptr;
  std::shared_ptr<UserStream> stream;
  const Buffer* target = nullptr;  // whose next version this is. It may be gone, so it is only compared.
  bool fast_math = false;
  bool is_starved =
      false;  // it ran out of memory when nobody had asked for it, so it waits until somebody does
  bool must_stay = false;  // an Update of memory that others can reach
  bool is_write = false;   // a new version of an existing buffer, so surely no temporary
  int times_computed = 0;  // within other values' kernels

  bool can_be_fused() const { return kind != Update && kind != Product && kind != Opaque; }
  bool updates() const { return kind == Update || (routine && routine->updates()); }
};

class Node : public std::enable_shared_from_this<Node> {
 public:
  Node(std::int64_t bytes, Storage storage);
  Node(std::int64_t bytes, std::unique_ptr<PendingOp> work);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  std::int64_t bytes() const { return bytes_; }
  // Values are numbered as they are recorded, so nothing depends on a higher number.
  std::uint64_t id() const { return id_; }
  PendingOp* work() const { return work_.get(); }
  Storage& storage() { return storage_; }
  // Pending values, once for each input that they take from this one.
  const SmallVector<Node*, 2>& readers() const { return readers_; }

  // True while it is a buffer's current version.
  bool held() const { return held_; }
  void set_held(bool held);

  // The buffer whose anchor this is, or null: see Buffer::set_anchor.
  Buffer* anchor_of() const { return anchor_of_; }
  void set_anchor_of(Buffer* buffer);

  // Ends the pending state, and lets go of the inputs.
  void store(Storage storage);

  // Makes a stored value that is held and has no readers as good as new. Its memory is large enough.
  void reuse(std::int64_t bytes) {
    bytes_ = bytes;
    storage_.resize(bytes);
    seconds_lost = 0;
    small_uses = 0;
    named_device = nullptr;
    bounds.reset();
  }

  // Notes that a device with memory of its own is about to use it.
  void touch();

  // What its kernels, and those that led to it, would have saved on another device since the host last read it.
  double seconds_lost = 0;

  // The element reads and small kernels that it, and those that led to it, have had on a device since any large work.
  std::int64_t small_uses = 0;

  // The device that the program named for it, if it did.
  Device* named_device = nullptr;

  std::shared_ptr<Bounds> bounds;
  // It was stored because recomputing it had become a habit.
  bool was_reused = false;

 private:
  void account(int sign) const;
  void drop_work();

  std::int64_t bytes_;
  std::uint64_t id_ = 0;
  Storage storage_;
  std::unique_ptr<PendingOp> work_;
  SmallVector<Node*, 2> readers_;
  std::list<Node*>::iterator position_;
  std::optional<std::list<Node*>::iterator> residency_;
  Buffer* anchor_of_ = nullptr;
  bool held_ = false;
};

// Oldest first.
const std::list<Node*>& pending_nodes();

// Those that were touched, the one that was touched longest ago first.
const std::list<Node*>& resident_nodes();

// The bytes that only pending work keeps alive, less those that NumPy would have spent on its results.
std::int64_t excess_bytes();

}  // namespace omnum::schedule
