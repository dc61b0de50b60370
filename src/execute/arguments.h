// The memory of a launch, and the events around it. The graph is locked.
#pragma once

#include <algorithm>
#include <vector>

#include "execute/streams.h"
#include "fusion/touched_bytes.h"
#include "runtime/lazy_event.h"
#include "runtime/storage.h"

namespace omnum::execute {

class Arguments {
 public:
  explicit Arguments(std::size_t count) { uses_.reserve(count); }

  void append(Storage& storage, Intent intent,
              fusion::TouchedBytes touched = {ByteRanges::all(), ByteRanges::all()}) {
    uses_.push_back({&storage, intent, std::move(touched)});
  }

  template <class Enqueue> EventPtr submit(Device& device, UserStream* named, const Enqueue& enqueue) {
    Stream& stream = named != nullptr ? named->on(Locked{}, device) : device.default_stream();
    Events after;
    std::vector<MemoryPtr> buffers;
    buffers.reserve(uses_.size());
    for (const Use& use : uses_)
      buffers.push_back(use.storage->acquire(&device, use.intent, after, use.touched.needed, &stream));
    EventPtr event;
    try {
      event = enqueue(stream, std::move(buffers), std::move(after));
    } catch (const DeviceLost& error) {
      // A write may be half done, so whoever reads it, or would do it again, gets this error.
      event = std::make_shared<LazyEvent>([error] { throw DeviceLost(error.what()); }, Events{});
      for (const Use& use : uses_) {
        if (use.intent == Intent::Write)
          use.storage->note_use(&device, use.intent, event, use.touched.written);
      }
      throw;
    }
    for (const Use& use : uses_) use.storage->note_use(&device, use.intent, event, use.touched.written);
    ++device.kernels_launched;
    return event;
  }

 private:
  struct Use {
    Storage* storage;
    Intent intent;
    fusion::TouchedBytes touched;
  };
  std::vector<Use, RecyclingAllocator<Use>> uses_;
};

}  // namespace omnum::execute
