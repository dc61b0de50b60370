#include "runtime/host_allocator.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <list>
#include <mutex>
#include <new>

#include "runtime/settings.h"
#include "runtime/system.h"

namespace omnum {
namespace {

// From here on glibc's malloc maps and unmaps each block, or trims its heap after it.
constexpr std::size_t kSmallestPooled = std::size_t{64} << 10U;
constexpr std::size_t kMostBlocks = 256;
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

  // The most recently used block of this size: it is the likeliest to be in a cache.
  Blocks take(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    Blocks taken;
    if (const auto found = std::ranges::find(blocks_, bytes, &Block::bytes); found != blocks_.end()) {
      taken.splice(taken.begin(), blocks_, found);
      held_ -= bytes;
    }
    return taken;
  }

  void give(Blocks& block) {
    const std::size_t limit = host_pool_limit();
    const std::scoped_lock lock(mutex_);
    held_ += block.front().bytes;
    blocks_.splice(block.front().bytes > limit ? blocks_.end() : blocks_.begin(), block);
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
  void trim(std::size_t limit) {
    while (held_ > limit || blocks_.size() > kMostBlocks) {
      system::unmap_pages(blocks_.back().pages, blocks_.back().bytes);
      held_ -= blocks_.back().bytes;
      blocks_.pop_back();
    }
  }

  std::mutex mutex_;
  Blocks blocks_;
  std::size_t held_ = 0;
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

 private:
  Blocks block_;
};

class Reservation final : public Memory {
 public:
  explicit Reservation(std::size_t bytes) : block_(map_block(bytes).front()) {
    address_ = static_cast<std::byte*>(block_.pages);
  }
  ~Reservation() override { system::unmap_pages(block_.pages, block_.bytes); }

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

}  // namespace

MemoryPtr allocate_host(std::size_t bytes) {
  if (bytes < kSmallestPooled) return std::make_shared<HeapMemory>(bytes);
  Blocks block = Pool::instance().take(block_size(bytes));
  return std::make_shared<PooledMemory>(block.empty() ? map_block(block_size(bytes)) : std::move(block));
}

MemoryPtr allocate_untouched_zeros(std::size_t bytes) {
  if (bytes < kSmallestPooled) return nullptr;
  if (Blocks block = Pool::instance().take(block_size(bytes)); !block.empty()) {
    Pool::instance().give(block);
    return nullptr;
  }
  return std::make_shared<PooledMemory>(map_block(block_size(bytes)));
}

MemoryPtr reserve_zeros(std::size_t bytes) { return std::make_shared<Reservation>(block_size(bytes)); }

bool could_ever_fit(std::size_t bytes) {
  if (bytes <= system::physical_memory()) return true;
  // Swap space and the policy on overcommitting decide, so the system is asked. No page is touched.
  const std::size_t size = block_size(bytes);
  void* const pages = system::map_pages(size);
  if (pages != nullptr) system::unmap_pages(pages, size);
  return pages != nullptr;
}

std::size_t host_pool_limit() {
  const std::size_t limit = std::min(system::physical_memory() / 8, std::size_t{2} << 30U);
  return std::min<std::size_t>(limit, settings().memory_limit.value_or(INT64_MAX));
}

std::size_t host_pool_bytes() { return Pool::instance().held(); }

void release_host_pool() { Pool::instance().release(); }

}  // namespace omnum
