#include "backends/gpu/pool.h"

#include <algorithm>
#include <bit>

#include "backends/gpu/library.h"

namespace omnum::gpu {
namespace {

constexpr std::size_t kMostIdle = 512;
// A block of up to so many bytes serves any smaller array. A larger one serves those of at least half its size.
constexpr std::int64_t kSmallBlock = 16 << 10;
// Once a block fits, a better one is sought among so many more.
constexpr int kPatience = 16;

// Eight sizes to each power of two, so that arrays of nearly one size share blocks.
std::int64_t block_size(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 8, 16);
  return static_cast<std::int64_t>(std::max<std::size_t>((bytes + step - 1) / step * step, 1));
}

}  // namespace

class Pool::Lease final : public Memory {
 public:
  Lease(Pool& pool, Blocks& block) : pool_(pool) {
    block_.swap(block);
    address_ = static_cast<std::byte*>(block_.front().buffer.get());
    earlier_use = std::move(block_.front().last_use);
  }
  ~Lease() override {
    if (was_forked()) return;
    if (pool_.default_queue_ != nullptr) block_.front().last_use = pool_.default_queue_->last();
    const std::scoped_lock lock(pool_.mutex_);
    pool_.use_.used -= block_.front().bytes;
    pool_.use_.cached += block_.front().bytes;
    pool_.idle_.splice(pool_.idle_.begin(), block_);
    pool_.trim(pool_.allowance_);
  }

 private:
  Pool& pool_;
  Blocks block_;
};

void Pool::trim(std::int64_t most_idle) {
  for (; !idle_.empty() && (use_.cached > most_idle || idle_.size() > kMostIdle); idle_.pop_back()) {
    use_.cached -= idle_.back().bytes;
    freed_sizes_.push_back(idle_.back().bytes);
    if (freed_sizes_.size() > kMostIdle) freed_sizes_.pop_front();
  }
}

// A size that is new says that the program has moved on, and has less use for the old ones.
void Pool::note_miss(std::int64_t bytes) {
  if (const auto found = std::ranges::find(freed_sizes_, bytes); found != freed_sizes_.end()) {
    freed_sizes_.erase(found);
    allowance_ += bytes;
  } else {
    allowance_ = std::max(allowance_ - bytes / 2, limits_.memory / kIdleShare);
  }
  const std::optional<std::int64_t> free = driver_.free_memory();
  const std::int64_t spare =
      std::min(limits_.memory - use_.used, free ? *free + use_.cached : INT64_MAX) - bytes;
  // A card that is ours alone may fill up. On one that others have filled, half of what is left stays theirs.
  if (spare < limits_.memory - use_.used - bytes)
    allowance_ = std::min(allowance_, std::max(spare / 2, bytes));
  trim(std::min(allowance_, spare));
}

Pool::Blocks Pool::create_block(std::int64_t bytes) {
  Blocks block;
  block.push_back({driver_.allocate(bytes), bytes});
  return block;
}

MemoryPtr Pool::allocate(std::size_t bytes) {
  // Whole vectors, which a kernel may load for the sake of the last byte.
  bytes = 16 * std::max<std::int64_t>(divide_up(bytes, 16), 1);
  const auto exact = static_cast<std::int64_t>(bytes);
  const std::scoped_lock lock(mutex_);
  const std::int64_t room = std::min(limits_.memory - use_.used, limits_.largest_allocation);
  if (exact > room) throw std::bad_alloc();
  // Where memory is scarce, rounding up could be what makes a kernel's buffers not fit.
  const bool has_room = block_size(bytes) <= room / 16;
  std::int64_t size = has_room ? block_size(bytes) : exact;
  const std::int64_t largest = has_room ? std::max(2 * size, kSmallBlock) : size;

  // The smallest that fits, and of those the one that was used last.
  auto best = idle_.end();
  bool has_outgrown = false;
  for (auto [each, patience] = std::pair{idle_.begin(), kPatience}; each != idle_.end() && patience > 0;
       ++each) {
    if (each->bytes >= exact && each->bytes <= largest && (best == idle_.end() || each->bytes < best->bytes))
      best = each;
    has_outgrown |= each->bytes < exact && 4 * each->bytes >= 3 * exact;
    if (best != idle_.end()) patience = best->bytes <= size ? 0 : patience - 1;
  }
  Blocks block;
  if (best != idle_.end()) {
    block.splice(block.begin(), idle_, best);
    use_.cached -= block.front().bytes;
  } else {
    // An array that has just outgrown its block will most likely go on growing.
    if (has_outgrown && size <= room / 64) size = largest;
    note_miss(size);
    try {
      block = create_block(size);
    } catch (const std::bad_alloc&) {
      // Other programs have some of the card. Released blocks are freed only when their work has ended.
      trim(0);
      driver_.finish();
      block = create_block(size);
    }
  }
  const std::int64_t taken = block.front().bytes;
  MemoryPtr memory = std::make_shared<Lease>(*this, block);
  use_.used += taken;
  return memory;
}

void Pool::release_idle() {
  const std::scoped_lock lock(mutex_);
  trim(0);
}

MemoryUse Pool::use() {
  const std::scoped_lock lock(mutex_);
  return use_;
}

}  // namespace omnum::gpu
