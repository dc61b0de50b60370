#include "schedule/spares.h"

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/host_memory.h"
#include "schedule/value.h"

namespace omnum::schedule {
namespace {

// With eight sizes to each power of two, the shelves hold under a megabyte.
constexpr std::int64_t kLargest = 16 << 10;
constexpr std::int64_t kLine = 64;

struct Shelf {
  std::array<BufferPtr, 4> buffers;
  std::size_t count = 0;
};

std::int64_t capacity_for(std::int64_t bytes) {
  const auto step = std::max<std::int64_t>(kLine, std::bit_floor(static_cast<std::uint64_t>(bytes)) / 8);
  return (bytes + step - 1) & -step;
}

Shelf& shelf_for(std::int64_t bytes) {
  static auto* const shelves = new std::array<Shelf, kLargest / kLine + 1>;
  return (*shelves)[capacity_for(bytes) / kLine];
}

}  // namespace

std::byte* Spares::take(const Locked& /*lock*/, BufferPtr& buffer, std::int64_t bytes) {
  const bool is_small = bytes <= kLargest;
  if (Shelf* const shelf = is_small ? &shelf_for(bytes) : nullptr; shelf != nullptr && shelf->count > 0) {
    buffer = std::move(shelf->buffers[--shelf->count]);
    buffer->bytes_ = bytes;
    buffer->value_->reuse(bytes);
  } else {
    MemoryPtr memory = allocate_host(is_small ? capacity_for(bytes) : bytes);
    buffer = std::make_shared<Buffer>(bytes);
    buffer->set_value(std::make_shared<Value>(bytes, Storage(bytes, std::move(memory))));
    buffer->is_reusable_ = is_small;
  }
  return buffer->value_->storage().host_if_ready(Intent::Write);
}

void Spares::offer(BufferPtr& buffer) noexcept {
  if (buffer.use_count() != 1) return;
  const Lock lock;
  if (!buffer->is_reusable_ || buffer->is_shared() || buffer->is_tensor || buffer->home != nullptr ||
      buffer->stream)
    return;
  Shelf& shelf = shelf_for(buffer->bytes_);
  if (shelf.count == shelf.buffers.size() || !buffer->value_->storage().is_plain()) return;
  // Hazard: a buffer is not reused under pending readers.
  if (buffer->value_.use_count() != 1) return;
  shelf.buffers[shelf.count++] = std::move(buffer);
}

}  // namespace omnum::schedule
