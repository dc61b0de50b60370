// A buffer is the identity that views share. Its contents are a sequence of nodes.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "graph/lock.h"
#include "ir/layout.h"
#include "ir/scalar.h"
#include "runtime/storage.h"

namespace omnum {

class Node;
namespace execute {
class DeviceExport;
class Export;
class UserStream;
}  // namespace execute
namespace dispatch {
class SmallBufferCache;
}

// A set of foreign libraries, a bit for each: see execute/kept_pointers.h.
using Libraries = std::uint64_t;

class Buffer : public std::enable_shared_from_this<Buffer> {
 public:
  // A tiny buffer has its contents within itself, and gets a node only when one is asked for. So a long list of tiny
  // arrays takes little more memory than NumPy's.
  static constexpr std::int64_t kMostTinyBytes = 128, kSmallerTinyBytes = 40;  // There are two capacities.
  static std::shared_ptr<Buffer> make_tiny(std::int64_t bytes);

  // The graph must not be locked when the last reference goes.
  explicit Buffer(std::int64_t bytes) : bytes_(bytes) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::int64_t bytes() const { return bytes_; }

  // True while others can reach the memory. Then no work on it outlasts the call that asked for it.
  bool is_shared() const { return sharers_ > 0; }
  std::byte* shared_address() const { return address_; }
  // Null unless they reach it on a device: see execute/device_export.h.
  Device* shared_device() const { return is_shared() && extras_ ? extras_->shared_device : nullptr; }

  // All that follows needs the graph's lock.

  // Its current version. It is null only in a new buffer that has not been given one.
  const std::shared_ptr<Node>& node() const {
    if (is_tiny_) make_node();
    return node_;
  }
  bool has_node() const { return !is_tiny_; }
  void set_node(std::shared_ptr<Node> node);

  // The anchor is the stored version whose host memory was exported. Since an address may outlive its export, the buffer
  // keeps that memory for life and gives it to no other array. Later versions are free to live elsewhere, so that they
  // still fuse, and the next export copies the contents back.
  Node* anchor() const { return extras_ ? extras_->anchor.get() : nullptr; }
  void set_anchor(std::shared_ptr<Node> node);

  // The stream on which a tensor was last written, if the program named one.
  std::shared_ptr<execute::UserStream> stream() const { return extras_ ? extras_->stream : nullptr; }
  void set_stream(std::shared_ptr<execute::UserStream> stream);

  // The host's bytes if they can be used this instant, else null.
  std::byte* host_if_ready(Intent intent) const;
  // The same, for a caller that touches only that part.
  std::byte* host_if_ready(Intent intent, const ByteRanges& part) const;
  // The bytes that others can reach on the host, while it is shared there or lent.
  ByteRanges exported() const { return extras_ ? extras_->exported : ByteRanges::all(); }
  // Its home, or the device on which the program had it computed, while it is there.
  Device* named_device() const;
  // True if others may write it with no export to say so. Then nothing may be remembered of its contents.
  bool may_change_unseen() const { return is_shared() || lent_to != 0; }

  // Where the program has put it. Under "auto", work on it runs there, and the results have the same home.
  Device* home = nullptr;
  // The libraries that have had its host address, and whether it has been used since they last ran.
  Libraries lent_to = 0;
  bool is_unsettled = false;
  // A tensor's home never changes, and none means the host.
  bool is_tensor = false;

 private:
  friend class execute::Export;
  friend class execute::DeviceExport;
  friend class dispatch::SmallBufferCache;
  static constexpr int kForever = 1 << 30;

  // What few buffers have.
  struct Extras {
    std::shared_ptr<Node> anchor;
    std::shared_ptr<execute::UserStream> stream;
    Device* shared_device = nullptr;
    ByteRanges exported = ByteRanges::all();
    std::shared_ptr<NonCopyable> permanent_loan;
  };
  Extras& extras();
  void make_node() const;
  Storage* storage_if_ready(Intent intent) const;

  mutable bool is_tiny_ = false;
  mutable bool is_reusable_ = false;  // It still has its first node, whose memory has the size of its class.
  std::atomic<int> sharers_{0};
  std::int64_t bytes_;
  mutable std::shared_ptr<Node> node_;
  std::byte* address_ = nullptr;  // of the contents, while it is tiny or shared
  std::unique_ptr<Extras> extras_;
};

using BufferPtr = std::shared_ptr<Buffer>;

struct View {
  BufferPtr buffer;
  Layout layout;
  DType dtype = DType::Bool;

  const Dims& shape() const { return layout.shape; }
  std::size_t rank() const { return layout.rank(); }
  std::int64_t size() const { return layout.size(); }
};

// A buffer whose contents are in `memory`. If others can reach that, keep an Export of the buffer.
BufferPtr adopt(MemoryPtr memory, std::int64_t bytes);

// True if reading it takes no work and no copy, and the program has not put it elsewhere.
bool is_on_host(const Buffer& buffer);

}  // namespace omnum
