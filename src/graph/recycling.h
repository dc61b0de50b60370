// An allocator for the small objects that each recorded operation makes. They are freed in bursts of hundreds, which
// overflow malloc's own cache for each thread. The graph's lock guards it.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <utility>

namespace omnum {

namespace recycling {

// malloc adds 8 bytes to a request and rounds up to 16, so the size classes are 8 short of such sizes.
inline constexpr std::size_t kStep = 16, kHeader = 8, kClasses = 32;
// For each class: more than the graph has nodes. A sanitizer must see each block freed.
#if defined(__SANITIZE_ADDRESS__)
inline constexpr std::size_t kMostKept = 0;
#else
inline constexpr std::size_t kMostKept = 1024;
#endif

struct FreeBlock {
  FreeBlock* next;
};
struct FreeList {
  FreeBlock* first = nullptr;
  std::size_t length = 0;
};
inline constinit std::array<FreeList, kClasses> free_lists;

constexpr std::size_t class_of(std::size_t bytes) { return (bytes + kHeader - 1) / kStep; }

}  // namespace recycling

inline void* allocate_recycled(std::size_t bytes) {
  using namespace recycling;
  const std::size_t size_class = class_of(bytes);
  if (size_class >= kClasses) return ::operator new(bytes);
  FreeList& list = free_lists[size_class];
  if (list.first == nullptr) return ::operator new((size_class + 1) * kStep - kHeader);
  --list.length;
  return std::exchange(list.first, list.first->next);
}

inline void recycle(void* block, std::size_t bytes) noexcept {
  using namespace recycling;
  const std::size_t size_class = class_of(bytes);
  if (size_class >= kClasses || free_lists[size_class].length == kMostKept) return ::operator delete(block);
  FreeList& list = free_lists[size_class];
  ++list.length;
  list.first = new (block) FreeBlock{list.first};
}

template <class T> struct RecyclingAllocator {
  using value_type = T;

  RecyclingAllocator() = default;
  template <class Other> RecyclingAllocator(const RecyclingAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_recycled(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept { recycle(block, count * sizeof(T)); }
  bool operator==(const RecyclingAllocator& /*other*/) const { return true; }
};

template <class T, class... Arguments> std::shared_ptr<T> make_recycled(Arguments&&... arguments) {
  return std::allocate_shared<T>(RecyclingAllocator<T>(), std::forward<Arguments>(arguments)...);
}

}  // namespace omnum
