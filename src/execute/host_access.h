// Getting at a buffer's contents from outside the graph, after whatever work stands in the way.
#pragma once

#include "graph/buffer.h"

namespace omnum::execute {

// Runs and waits for all that stands in the way of `Buffer::host_if_ready`.
std::byte* reach_on_host(Lock& lock, const Buffer& buffer, Intent intent, Reason reason,
                         const ByteRanges& part = ByteRanges::all());
// Runs and waits for all work on the buffer, and leaves the device with the only copy.
MemoryPtr settle_on(Lock& lock, const Buffer& buffer, Device& device, Reason reason);
// Finishes all work on a shared buffer, and leaves its contents where the others look for them.
void hand_back(Lock& lock, const Buffer& buffer);
// The work on all of them is planned together.
void hand_back(std::span<const BufferPtr> buffers);

// Has the contents computed once, for work whose passes must agree.
void store(const Buffer& buffer);

// What others can reach through a view: its own bytes if that saves a large transfer, and else all.
ByteRanges reachable_through(const View& view);

// Lets others at a part of a buffer's memory, which stays filled, current and in place for as long as this lives.
// While the buffer is shared on a device, the host can have only a snapshot of it.
class Export {
 public:
  Export(BufferPtr buffer, Intent intent, ByteRanges part = ByteRanges::all());
  Export(const Export&) = delete;
  Export& operator=(const Export&) = delete;
  ~Export();

  const BufferPtr& buffer() const { return buffer_; }
  std::byte* address() const { return snapshot_ ? snapshot_->address() : buffer_->address_; }

  bool is_snapshot() const { return snapshot_ != nullptr; }
  // Copies a snapshot to the device.
  void write_back();

  // For code that may reach past the part.
  void widen();
  // For an address that goes to code which may write there, and may remember it: anchors the buffer.
  void hand_out();
  // For a raw pointer, whose users can't be counted: the buffer is shared for the rest of its life.
  void make_permanent();

 private:
  void note_part();

  BufferPtr buffer_;
  ByteRanges part_;
  MemoryPtr snapshot_;
};

// The device that has, or will compute, the contents. To tell that under "auto", it may have to run the work.
Device& device_of(const Buffer& buffer);
// The same, but pending work is taken to run where the present loop does, and stays free to fuse with what follows.
Device& likely_device_of(const Buffer& buffer);

// True if it has been computed, and its device fails to give it back.
bool is_lost(const Buffer& buffer);

// `offset` counts elements of `dtype`.
Scalar read_element(const Buffer& buffer, DType dtype, std::int64_t offset);
// The same if the host has it this instant.
std::optional<Scalar> element_if_ready(const Buffer& buffer, DType dtype, std::int64_t offset);

}  // namespace omnum::execute
