// The old contents of all that a chunk has overwritten. Compiled code adds records too: items.h has their format.
#pragma once

#include <algorithm>
#include <cstring>

#include "binding/loops/runtime/items.h"

namespace omnum::binding::loops {

constexpr Word whole_words(Word bytes) { return (bytes + 7) & -8; }

// False if the log is full.
[[nodiscard]] inline bool log_bytes(Run& run, const void* address, Word count) {
  constexpr Word kLongest = 1 << 14;
  if (run.log.now + count > run.log.end) return false;
  for (Word done = 0; done < count; done += kLongest) {
    const Word part = std::min(count - done, kLongest);
    std::memcpy(pointer_to<void>(run.log.now), static_cast<const std::byte*>(address) + done, part);
    run.log.now += whole_words(part) + 8;
    pointer_to<Word>(run.log.now)[-1] = (word_of(address) + done) | part << kLoggedCountShift;
  }
  return true;
}

inline void undo_until(Run& run, Word start) {
  while (run.log.now > start) {
    const Word trailer = pointer_to<Word>(run.log.now)[-1];
    const Word count = trailer >> kLoggedCountShift;
    run.log.now -= whole_words(count) + 8;
    std::memcpy(pointer_to<void>(trailer - (count << kLoggedCountShift)), pointer_to<void>(run.log.now), count);
  }
}

}  // namespace omnum::binding::loops
