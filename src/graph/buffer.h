// A buffer is the identity that views share. Its contents are a sequence of values.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "ir/layout.h"
#include "ir/scalar.h"
#include "runtime/storage.h"

namespace omnum::schedule {

class Lock;
class UserStream;
class Node;

// A set of foreign libraries, a bit for each: see kept_pointers.h.
using Libraries = std::uint64_t;

class Buffer : public std::enable_shared_from_this<Buffer> {
 public:
  // The graph must not be locked when the last reference goes.
  explicit Buffer(std::int64_t bytes) : bytes_(bytes) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::int64_t bytes() const { return bytes_; }

  // True while others can reach the memory. Then no work on it outlasts the call that asked for it.
  bool is_shared() const { return sharers_ > 0; }
  std::byte* shared_address() const { return address_; }
  // Null unless they reach it on a device: see lending.h.
  Device* shared_device() const { return is_shared() ? device_ : nullptr; }

  // These need the graph's lock.
  // Where the program has put it. Under "auto", work on it runs there, and the results have the same home.
  Device* home = nullptr;
  // A tensor's home never changes, and none means the host.
  bool is_tensor = false;
  // The one on which a tensor was last written, if the program named one.
  std::shared_ptr<UserStream> stream;
  // Those that have had its host address, and whether it has been used since they last ran.
  Libraries lent_to = 0;
  bool is_unsettled = false;
  // True if others may write it with no export to say so. Then nothing may be remembered of its contents.
  bool may_change_unseen() const { return is_shared() || lent_to != 0; }
  const std::shared_ptr<Node>& value() const { return value_; }
  void set_value(std::shared_ptr<Node> value);
  // The anchor is the stored version whose host memory was exported. Since an address may outlive its export, the buffer
  // keeps that memory for life and gives it to no other array. Later versions are free to live elsewhere, so that they
  // still fuse, and the next export copies the contents back.
  void set_anchor(std::shared_ptr<Node> value);
  // The host's bytes if they can be used this instant, else null.
  std::byte* host_if_ready(Intent intent) const;
  // Runs and waits for all that stands in the way of `host_if_ready`.
  std::byte* host(Lock& lock, Intent intent, Reason reason) const;
  // Runs and waits for all work on it, and leaves the device with the only copy.
  MemoryPtr settle_on(Lock& lock, Device& device, Reason reason) const;
  // Finishes all work on a shared buffer, and leaves its contents where the others look for them.
  void hand_back(Lock& lock) const;
  // Its home, or the device on which the program had it computed, while it is there.
  Device* named_device() const;

 private:
  friend class Export;
  friend class DeviceExport;
  friend class SmallBufferCache;
  static constexpr int kForever = 1 << 30;

  // As `host`, but in the anchor's memory if there is one.
  std::byte* host_at_anchor(Lock& lock, Intent intent);

  std::int64_t bytes_;
  std::shared_ptr<Node> value_, anchor_;
  std::atomic<int> sharers_{0};
  std::byte* address_ = nullptr;
  Device* device_ = nullptr;
  std::shared_ptr<NonCopyable> permanent_loan_;
  bool is_reusable_ = false;  // It still has the value that SmallBufferCache gave it.
};

using BufferPtr = std::shared_ptr<Buffer>;

struct View {
  BufferPtr buffer;
  Layout layout;
  DType dtype = DType::Bool;
};

// A buffer whose contents are in `memory`. If others can reach that, keep an Export of the buffer.
BufferPtr adopt(MemoryPtr memory, std::int64_t bytes);

// Lets others at a buffer's memory, which stays filled, current and in place for as long as this lives.
// While the buffer is shared on a device, the host can have only a snapshot of it.
class Export {
 public:
  Export(BufferPtr buffer, Intent intent);
  Export(const Export&) = delete;
  Export& operator=(const Export&) = delete;
  ~Export();

  const BufferPtr& buffer() const { return buffer_; }
  std::byte* address() const { return snapshot_ ? snapshot_->address() : buffer_->address_; }

  bool is_snapshot() const { return snapshot_ != nullptr; }
  // Copies a snapshot to the device.
  void write_back();

  // For an address that goes to code which may write there, and may remember it: anchors the buffer.
  void hand_out();
  // For a raw pointer, whose users can't be counted: the buffer is shared for the rest of its life.
  void make_permanent();

 private:
  BufferPtr buffer_;
  MemoryPtr snapshot_;
};

// The device that has, or will compute, the contents. To tell that under "auto", it may have to run the work.
Device& device_of(const Buffer& buffer);

// True if reading it takes no work and no copy, and the program has not put it elsewhere.
bool is_on_host(const Buffer& buffer);

// True if it has been computed, and its device fails to give it back.
bool is_lost(const Buffer& buffer);

// `offset` counts elements of `dtype`.
Scalar read_element(const Buffer& buffer, DType dtype, std::int64_t offset);

}  // namespace omnum::schedule
