// The old contents of all that a chunk has overwritten. Compiled code adds records too: items.h has their format.
#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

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

// Elements that lie apart have a record with a count of 0, before whose address is this.
struct StridedRecord {
  Word count, stride, size;
};

// Overwrites elements that lie `stride` bytes apart. False, with nothing done, if the log is full.
template <class T> [[nodiscard]] bool log_and_scatter(Run& run, std::byte* target, Word stride,
                                                      const std::byte* source, Word count) {
  constexpr Word kSize = sizeof(T);
  if (run.log.now + count * kSize > run.log.end) return false;
  auto* const old = pointer_to<std::byte>(run.log.now);
  for (Word i = 0; i < count; ++i) {
    std::memcpy(old + i * kSize, target + i * stride, kSize);
    std::memcpy(target + i * stride, source + i * kSize, kSize);
  }
  run.log.now += whole_words(count * kSize);
  *pointer_to<StridedRecord>(std::exchange(run.log.now, run.log.now + sizeof(StridedRecord) + 8)) = {
      count, stride, kSize};
  pointer_to<Word>(run.log.now)[-1] = word_of(target);
  return true;
}

inline void undo_strided(Run& run, std::byte* target) {
  const auto [count, stride, size] = *pointer_to<StridedRecord>(run.log.now -= sizeof(StridedRecord) + 8);
  run.log.now -= whole_words(count * size);
  for (Word i = count; i-- > 0;)
    std::memcpy(target + i * stride, pointer_to<void>(run.log.now + i * size), size);
}

inline void undo_until(Run& run, Word start) {
  while (run.log.now > start) {
    const Word trailer = pointer_to<Word>(run.log.now)[-1];
    const Word count = trailer >> kLoggedCountShift;
    if (count == 0) {
      undo_strided(run, pointer_to<std::byte>(trailer));
      continue;
    }
    run.log.now -= whole_words(count) + 8;
    std::memcpy(pointer_to<void>(trailer - (count << kLoggedCountShift)), pointer_to<void>(run.log.now),
                count);
  }
}

}  // namespace omnum::binding::loops
