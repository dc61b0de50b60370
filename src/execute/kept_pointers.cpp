#include "execute/kept_pointers.h"

#include <memory>
#include <vector>

#include "execute/host_access.h"

namespace omnum::execute {
namespace {

struct Unsettled {
  std::weak_ptr<Buffer> buffer;
  Libraries lent_to;
};

std::vector<Unsettled>& unsettled(const Locked& /*lock*/) {
  static auto* const list = new std::vector<Unsettled>;
  return *list;
}

// Takes those that were lent to any of the libraries off the list.
void take_unsettled(Libraries libraries, std::vector<BufferPtr>& taken) {
  const Lock lock;
  taken.reserve(unsettled(lock).size());
  Libraries left = 0;
  std::erase_if(unsettled(lock), [&](const Unsettled& entry) {
    if ((entry.lent_to & libraries) == 0 && !entry.buffer.expired()) {
      left |= entry.lent_to;
      return false;
    }
    if (BufferPtr buffer = entry.buffer.lock()) taken.emplace_back(std::move(buffer))->is_unsettled = false;
    return true;
  });
  unsettled_libraries = left;
}

}  // namespace

void note_lent(Buffer& buffer, Libraries libraries) {
  const Lock lock;
  // An entry on the list names only the libraries that there were then.
  if ((libraries & ~buffer.lent_to) != 0) buffer.is_unsettled = false;
  buffer.lent_to |= libraries;
}

void note_unsettled(const Locked& lock, Buffer& buffer) {
  if (buffer.is_unsettled) return;
  unsettled(lock).push_back({buffer.weak_from_this(), buffer.lent_to});
  buffer.is_unsettled = true;
  unsettled_libraries |= buffer.lent_to;
}

void settle_for(Libraries libraries) {
  // Declared out here, since the last reference to a buffer must not go under the lock.
  std::vector<BufferPtr> buffers;
  take_unsettled(libraries, buffers);
  try {
    for (; !buffers.empty(); buffers.pop_back()) {
      // An export that lives may have brought only another part to the host.
      if (buffers.back()->shared_device() != nullptr) continue;
      const ByteRanges lent = (Lock(), buffers.back()->exported());
      const Export settled(buffers.back(), Intent::Write, lent);
    }
  } catch (...) {
    const Lock lock;
    for (const BufferPtr& buffer : buffers) note_unsettled(lock, *buffer);
    throw;
  }
}

}  // namespace omnum::execute
