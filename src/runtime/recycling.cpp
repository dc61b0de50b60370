#include "runtime/recycling.h"

#include <array>
#include <new>

namespace omnum {
namespace {

// malloc adds 8 bytes to a request and rounds up to 16, so the classes are 8 short of such sizes.
constexpr std::size_t kStep = 16, kHeader = 8, kClasses = 32;
// More than the graph has nodes. A sanitizer must see each block freed.
#if defined(__SANITIZE_ADDRESS__)
constexpr std::size_t kMostKept = 0;
#else
constexpr std::size_t kMostKept = 1024;
#endif

struct FreeBlock {
  FreeBlock* next;
};

struct FreeList {
  FreeBlock* first = nullptr;
  std::size_t room = 0;
};

// It has no destructor, so it can still be used while its thread ends.
struct FreeLists {
  std::array<FreeList, kClasses> by_size;
  bool was_opened = false;
};
constinit thread_local FreeLists lists;

// Gives the thread's lists room, and empties them when it ends.
struct Opening {
  Opening() noexcept {
    for (FreeList& list : lists.by_size) list.room = kMostKept;
  }
  Opening(const Opening&) = delete;
  Opening& operator=(const Opening&) = delete;
  ~Opening() {
    for (FreeList& list : lists.by_size) {
      while (list.first != nullptr) ::operator delete(std::exchange(list.first, list.first->next));
      list.room = 0;
    }
  }
};

std::size_t class_of(std::size_t bytes) { return (bytes + kHeader - 1) / kStep; }

}  // namespace

void* allocate_recycled(std::size_t bytes) {
  const std::size_t size_class = class_of(bytes);
  if (size_class >= kClasses) return ::operator new(bytes);
  FreeList& list = lists.by_size[size_class];
  if (list.first != nullptr) {
    ++list.room;
    return std::exchange(list.first, list.first->next);
  }
  if (!std::exchange(lists.was_opened, true)) {
    thread_local const Opening opening;
  }
  return ::operator new((size_class + 1) * kStep - kHeader);
}

void recycle(void* block, std::size_t bytes) noexcept {
  const std::size_t size_class = class_of(bytes);
  FreeList* const list = size_class < kClasses ? &lists.by_size[size_class] : nullptr;
  if (list == nullptr || list->room == 0) return ::operator delete(block);
  --list->room;
  list->first = new (block) FreeBlock{list->first};
}

}  // namespace omnum
