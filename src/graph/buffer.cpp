#include "graph/buffer.h"

#include <algorithm>

#include "graph/node.h"
#include "runtime/host_allocator.h"

namespace omnum {
namespace {

template <std::size_t capacity> struct TinyBuffer : Buffer {
  using Buffer::Buffer;
  std::array<std::byte, capacity> contents;
};

template <std::size_t capacity> std::pair<BufferPtr, std::byte*> tiny_buffer(std::int64_t bytes) {
  auto buffer = std::make_shared<TinyBuffer<capacity>>(bytes);
  std::byte* const contents = buffer->contents.data();
  return {std::move(buffer), contents};
}

}  // namespace

BufferPtr Buffer::make_tiny(std::int64_t bytes) {
  auto [buffer, contents] =
      bytes <= kSmallerTinyBytes ? tiny_buffer<kSmallerTinyBytes>(bytes) : tiny_buffer<kMostTinyBytes>(bytes);
  buffer->address_ = contents;
  buffer->is_tiny_ = true;
  return std::move(buffer);
}

void Buffer::make_node() const {
  MemoryPtr memory = allocate_host(kMostTinyBytes);
  std::copy_n(address_, bytes_, memory->address());
  node_ = make_recycled<Node>(bytes_, Storage(bytes_, std::move(memory)));
  node_->set_held(true);
  is_tiny_ = false;
  is_reusable_ = true;
}

Buffer::~Buffer() {
  if (extras_) extras_->permanent_loan.reset();
  if (!node_) return;
  const Lock lock;
  set_anchor(nullptr);
  set_node(nullptr);
}

Buffer::Extras& Buffer::extras() {
  if (!extras_) extras_ = std::make_unique<Extras>();
  return *extras_;
}

void Buffer::set_node(NodePtr node) {
  is_tiny_ = is_reusable_ = false;
  if (node_) node_->set_held(false);
  node_ = std::move(node);
  if (node_) node_->set_held(true);
}

void Buffer::set_anchor(NodePtr node) {
  if (!node && !extras_) return;
  NodePtr& anchor = extras().anchor;
  if (anchor) anchor->set_anchor_of(nullptr);
  anchor = std::move(node);
  if (anchor) anchor->set_anchor_of(this);
}

void Buffer::set_stream(std::shared_ptr<execute::UserStream> stream) {
  if (stream || extras_) extras().stream = std::move(stream);
}

inline Storage* Buffer::storage_if_ready(Intent intent) const {
  if (node_->pending() != nullptr) return nullptr;
  // Hazard: a host write waits for pending readers.
  if (intent == Intent::Write && !node_->readers().empty()) return nullptr;
  // Hazard: a host write outdates the known range.
  if (intent == Intent::Write) node_->known_range.reset();
  return &node_->storage();
}

std::byte* Buffer::host_if_ready(Intent intent) const {
  if (is_tiny_) return address_;
  Storage* const storage = storage_if_ready(intent);
  return storage != nullptr ? storage->host_if_ready(intent) : nullptr;
}

std::byte* Buffer::host_if_ready(Intent intent, const ByteRanges& part) const {
  if (is_tiny_ || part.is_all()) return host_if_ready(intent);
  Storage* const storage = storage_if_ready(intent);
  return storage != nullptr ? storage->host_if_ready(intent, part) : nullptr;
}

Device* Buffer::named_device() const {
  if (is_tiny_) return home;
  if (node_->pending() != nullptr) return node_->named_device != nullptr ? node_->named_device : home;
  return home != nullptr || !node_->storage().is_on(node_->named_device) ? home : node_->named_device;
}

BufferPtr adopt(MemoryPtr memory, std::int64_t bytes) {
  auto buffer = std::make_shared<Buffer>(bytes);
  const Lock lock;
  buffer->set_node(make_recycled<Node>(bytes, Storage(bytes, std::move(memory))));
  return buffer;
}

bool is_on_host(const Buffer& buffer) {
  const Lock lock;
  return buffer.home == nullptr && buffer.host_if_ready(Intent::Read) != nullptr;
}

}  // namespace omnum
