// An allocator for the small objects that each recorded operation makes. They are freed in bursts of hundreds, which
// overflow malloc's own cache for each thread.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

namespace omnum {

void* allocate_recycled(std::size_t bytes);
// Any thread may free a block.
void recycle(void* block, std::size_t bytes) noexcept;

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
