#include "dispatch/small_buffer_cache.h"

#include <algorithm>
#include <array>
#include <bit>

#include "graph/node.h"
#include "runtime/host_allocator.h"

namespace omnum::dispatch {
namespace {

// With eight sizes to each power of two, the classes hold under a megabyte.
constexpr std::int64_t kLargest = 16 << 10;
constexpr std::int64_t kLine = 64;

struct SizeClass {
  std::array<BufferPtr, 4> buffers;
  std::size_t count = 0;
};

std::int64_t capacity_for(std::int64_t bytes) {
  const auto step = std::max<std::int64_t>(kLine, std::bit_floor(static_cast<std::uint64_t>(bytes)) / 8);
  return (bytes + step - 1) & -step;
}

SizeClass& size_class_for(std::int64_t bytes) {
  static auto* const size_classes = new std::array<SizeClass, kLargest / kLine + 1>;
  return (*size_classes)[capacity_for(bytes) / kLine];
}

// For the buffers that have their contents within themselves.
SizeClass& tiny_class_for(std::int64_t bytes) {
  static auto* const size_classes = new std::array<SizeClass, 2>;
  return (*size_classes)[bytes > Buffer::kSmallerTinyBytes ? 1 : 0];
}

}  // namespace

std::byte* SmallBufferCache::take(const Locked& /*lock*/, BufferPtr& buffer, std::int64_t bytes) {
  const bool is_small = bytes <= kLargest;
  if (SizeClass* const tiny = bytes <= Buffer::kMostTinyBytes ? &tiny_class_for(bytes) : nullptr;
      tiny != nullptr && tiny->count > 0) {
    buffer = std::move(tiny->buffers[--tiny->count]);
    buffer->bytes_ = bytes;
    return buffer->address_;
  }
  if (SizeClass* const size_class = is_small ? &size_class_for(bytes) : nullptr;
      size_class != nullptr && size_class->count > 0) {
    buffer = std::move(size_class->buffers[--size_class->count]);
    buffer->bytes_ = bytes;
    buffer->node_->reuse(bytes);
  } else if (bytes <= Buffer::kMostTinyBytes) {
    buffer = Buffer::make_tiny(bytes);
    return buffer->address_;
  } else {
    MemoryPtr memory = allocate_host(is_small ? capacity_for(bytes) : bytes);
    buffer = std::make_shared<Buffer>(bytes);
    buffer->set_node(make_recycled<Node>(bytes, Storage(bytes, std::move(memory))));
    buffer->is_reusable_ = is_small;
  }
  return buffer->node_->storage().host_if_ready(Intent::Write);
}

void SmallBufferCache::offer(BufferPtr& buffer) noexcept {
  if (buffer.use_count() != 1 || !(buffer->is_reusable_ || buffer->is_tiny_)) return;
  const Lock lock;
  if (buffer->is_shared() || buffer->is_tensor || buffer->home != nullptr || buffer->stream()) return;
  SizeClass& size_class = buffer->is_tiny_ ? tiny_class_for(buffer->bytes_) : size_class_for(buffer->bytes_);
  if (size_class.count == size_class.buffers.size()) return;
  if (!buffer->is_tiny_ && !buffer->node_->storage().is_plain()) return;
  // Hazard: a buffer is not reused under pending readers.
  if (!buffer->is_tiny_ && buffer->node_.use_count() != 1) return;
  size_class.buffers[size_class.count++] = std::move(buffer);
}

}  // namespace omnum::dispatch
