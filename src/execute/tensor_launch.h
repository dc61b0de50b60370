// Work that is given to its device at the call, as that of tensors and of users' kernels is.
#pragma once

#include <functional>
#include <span>

#include "execute/streams.h"
#include "graph/buffer.h"

namespace omnum::execute {

// A tensor's. Any other buffer becomes one where the program has put it, or else on the host.
Device& home_of(Buffer& buffer);

// Makes the buffer a tensor on that device, and launches its pending work.
void launch_as_tensor(Buffer& buffer, Device& device, UserStream* stream);

// A copy of the whole buffer on another device. It takes no kernel.
BufferPtr transfer(const BufferPtr& source, Device& to, UserStream* stream);

struct BufferUse {
  Buffer* buffer;
  bool written;
};

using Enqueue = std::function<EventPtr(Stream&, std::vector<MemoryPtr>, Events)>;

// For a kernel that we know nothing of, but which buffers it reads and writes. No buffer comes twice.
void launch_foreign(const std::string& name, Device& device, UserStream* stream,
                    std::span<const BufferUse> uses, const Enqueue& enqueue);

}  // namespace omnum::execute
