#include "runtime/host_allocator.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <list>
#include <mutex>
#include <new>

#include "runtime/settings.h"
#include "runtime/system.h"
#include "runtime/system_limits.h"

namespace omnum {
namespace {

// From here on glibc's malloc maps and unmaps each block, or trims its heap after it.
constexpr std::size_t kSmallestPooled = std::size_t{64} << 10U;
constexpr std::size_t kMostBlocks = 256;
// What idle blocks may add to the peak, and the most that is kept, before any size has come back.
constexpr std::size_t kFirstAllowance = std::size_t{8} << 20U, kFirstLimit = std::size_t{256} << 20U;
// Freeing a block this large is worth a system call.
constexpr std::size_t kWorthAsking = std::size_t{1} << 20U, kShareOfAddressSpace = 64;
constexpr std::size_t kMostKeptReservation = std::size_t{32} << 20U;
constexpr std::size_t kCacheLine = 64;
// Blocks start at staggered lines. Else equal indices of all arrays would compete for one cache set.
constexpr std::size_t kStaggers = 8;
constexpr std::size_t kStaggerStep = 9 * kCacheLine;

struct Block {
  void* pages = nullptr;
  std::size_t bytes = 0;
};

// Eight sizes to each power of two, so that arrays of nearly one size share blocks.
std::size_t block_size(std::size_t bytes) {
  constexpr std::size_t kLargestPage = std::size_t{64} << 10U;
  const std::size_t needed = bytes + kStaggers * kStaggerStep;
  const std::size_t step = std::max(std::bit_floor(needed) / 8, kLargestPage);
  return (needed + step - 1) / step * step;
}

// Blocks travel as list nodes, so that giving one back allocates nothing.
using Blocks = std::list<Block>;

// It keeps sizes that come back. Until one has, idle blocks hardly raise the most memory that the process uses.
class Pool {
 public:
  Pool() {
    system::around_fork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                        [] { instance().mutex_.unlock(); });
  }
  static Pool& instance() {
    static auto* const pool = new Pool;
    return *pool;
  }

  // The most recently used block of this size: it is the likeliest to be in a cache. If there is none, idle blocks make room
  // for one. That is made from the pages of one of those if `may_be_resized`, and else the caller will map it.
  Blocks take(std::size_t bytes, bool may_be_resized) {
    const std::scoped_lock lock(mutex_);
    Blocks taken;
    if (const auto found = std::ranges::find(blocks_, bytes, &Block::bytes); found != blocks_.end()) {
      taken.splice(taken.begin(), blocks_, found);
      held_ -= bytes;
    } else if (auto* const dropped = std::ranges::find(dropped_, bytes); dropped != dropped_.end()) {
      *dropped = 0;
      allowance_ += bytes;
    }
    in_use_ += bytes;
    most_in_use_ = std::max(most_in_use_, in_use_);
    if (!taken.empty()) return taken;
    const std::size_t room = most_in_use_ - in_use_ + allowance_;
    if (may_be_resized && held_ > room) taken = resize_nearest(bytes);
    trim(room);
    return taken;
  }

  // For a block that could not be mapped.
  void cancel(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    most_in_use_ = in_use_ -= bytes;
  }

  void give(Blocks& block) {
    const std::size_t bytes = block.front().bytes;
    std::size_t limit = host_pool_limit();
    // NumPy's own allocations can't take our idle blocks back, so under such a limit there are few.
    if (const auto space = bytes >= kWorthAsking ? system::address_space_limit() : std::nullopt)
      limit = std::min(limit, *space / kShareOfAddressSpace);
    const std::scoped_lock lock(mutex_);
    limit = std::min(limit, kFirstLimit + allowance_);
    in_use_ -= bytes;
    held_ += bytes;
    blocks_.splice(bytes > limit ? blocks_.end() : blocks_.begin(), block);
    trim(limit);
  }

  void release() {
    const std::scoped_lock lock(mutex_);
    trim(0);
  }

  std::size_t held() {
    const std::scoped_lock lock(mutex_);
    return held_;
  }

 private:
  void note_dropped(std::size_t bytes) { held_ -= dropped_[drops_++ % dropped_.size()] = bytes; }

  // For a program whose sizes keep changing, as those of masked arrays do.
  Blocks resize_nearest(std::size_t bytes) {
    const auto distance = [&](const Block& each) {
      return static_cast<double>(std::max(each.bytes, bytes)) /
             static_cast<double>(std::min(each.bytes, bytes));
    };
    Blocks taken;
    taken.splice(taken.begin(), blocks_, std::ranges::min_element(blocks_, {}, distance));
    Block& block = taken.front();
    note_dropped(block.bytes);
    block = {system::resize_pages(block.pages, block.bytes, bytes), bytes};
    if (block.pages == nullptr) taken.clear();
    return taken;
  }

  void trim(std::size_t limit) {
    while (held_ > limit || blocks_.size() > kMostBlocks) {
      system::unmap_pages(blocks_.back().pages, blocks_.back().bytes);
      note_dropped(blocks_.back().bytes);
      blocks_.pop_back();
    }
  }

  std::mutex mutex_;
  Blocks blocks_;
  std::size_t held_ = 0, in_use_ = 0, most_in_use_ = 0;
  // The sizes of the last blocks that were unmapped. Each that is asked for again lets the pool keep as much more.
  std::array<std::size_t, 32> dropped_{};
  std::size_t drops_ = 0, allowance_ = kFirstAllowance;
};

Blocks map_block(std::size_t bytes) {
  Blocks block{{nullptr, bytes}};
  void*& pages = block.front().pages;
  pages = system::map_pages(bytes);
  if (pages == nullptr) {
    Pool::instance().release();
    pages = system::map_pages(bytes);
  }
  if (pages == nullptr) throw std::bad_alloc();
  return block;
}

class PooledMemory final : public Memory {
 public:
  explicit PooledMemory(Blocks block) : block_(std::move(block)) {
    static std::atomic<std::size_t> turn{0};
    address_ = static_cast<std::byte*>(block_.front().pages) + turn++ % kStaggers * kStaggerStep;
  }
  ~PooledMemory() override { Pool::instance().give(block_); }

  std::size_t reusable_bytes() const override { return block_.front().bytes - kStaggers * kStaggerStep; }

 private:
  Blocks block_;
};

MemoryPtr map_for_pool(std::size_t bytes) try {
  return std::make_shared<PooledMemory>(map_block(bytes));
} catch (const std::bad_alloc&) {
  Pool::instance().cancel(bytes);
  throw;
}

class Reservation final : public Memory {
 public:
  explicit Reservation(std::size_t bytes) : block_(map_block(bytes).front()) {
    address_ = static_cast<std::byte*>(block_.pages);
  }
  ~Reservation() override { system::unmap_pages(block_.pages, block_.bytes); }

  std::size_t bytes() const { return block_.bytes; }

 private:
  Block block_;
};

class HeapMemory final : public Memory {
 public:
  // Aligned by hand: aligned_alloc is several times slower than malloc.
  explicit HeapMemory(std::size_t bytes) : start_(new std::byte[bytes + kCacheLine]) {
    address_ = start_.get() + (kCacheLine - reinterpret_cast<std::uintptr_t>(start_.get()) % kCacheLine);
  }

 private:
  std::unique_ptr<std::byte[]> start_;
};

// An untouched page that is read and then written faults twice, and the second fault interrupts every thread. That is a
// fifth of the time of some short programs. So the first blocks that are too small for huge pages are filled instead.
// The budget bounds what that costs a program which would have left them untouched.
bool is_better_filled(std::size_t bytes) {
  constexpr std::size_t kBudget = std::size_t{24} << 20U;
  static std::atomic<std::size_t> asked{0};
  return bytes < system::kHugePage && (asked += bytes) <= kBudget;
}

}  // namespace

MemoryPtr allocate_host(std::size_t bytes) {
  if (bytes < kSmallestPooled) return std::make_shared<HeapMemory>(bytes);
  Blocks block = Pool::instance().take(block_size(bytes), true);
  return block.empty() ? map_for_pool(block_size(bytes)) : std::make_shared<PooledMemory>(std::move(block));
}

bool fits_exactly(const Memory& memory, std::size_t bytes) {
  return memory.reusable_bytes() != 0 && block_size(memory.reusable_bytes()) == block_size(bytes);
}

MemoryPtr allocate_untouched_zeros(std::size_t bytes) {
  if (bytes < kSmallestPooled || is_better_filled(bytes)) return nullptr;
  Blocks block = Pool::instance().take(block_size(bytes), false);
  if (block.empty()) return map_for_pool(block_size(bytes));
  Pool::instance().give(block);
  return nullptr;
}

// To map and unmap one takes longer than most calls that want it, so each thread keeps one that is not large.
MemoryPtr reserve_zeros(std::size_t bytes) {
  if (bytes > kMostKeptReservation) return std::make_shared<Reservation>(block_size(bytes));
  thread_local std::shared_ptr<Reservation> kept;
  if (kept.use_count() != 1 || kept->bytes() < bytes) kept = std::make_shared<Reservation>(block_size(bytes));
  return kept;
}

bool could_ever_fit(std::size_t bytes) {
  if (bytes <= system::physical_memory()) return true;
  // Swap space and the policy on overcommitting decide, so the system is asked. No page is touched.
  const std::size_t size = block_size(bytes);
  void* const pages = system::map_pages(size);
  if (pages != nullptr) system::unmap_pages(pages, size);
  return pages != nullptr;
}

std::size_t host_pool_limit() {
  const std::size_t limit = std::min(system::usable_memory() / 8, std::size_t{2} << 30U);
  return std::min<std::size_t>(limit, settings().memory_limit.value_or(INT64_MAX));
}

std::size_t host_pool_bytes() { return Pool::instance().held(); }

void release_host_pool() { Pool::instance().release(); }

}  // namespace omnum
