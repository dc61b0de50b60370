// Foreign code may keep the address of an array that it was given, and use it in a later call.
//
// To share such a buffer for good would end its fusion. But a library can use an address only while it runs. So work on
// the buffer is deferred as usual, and settled when that library is next entered.
#pragma once

#include <atomic>

#include "graph/buffer.h"
#include "graph/lock.h"

namespace omnum::execute {

// Call it while the buffer is exported.
void note_lent(Buffer& buffer, Libraries libraries);

// The buffer, which was lent, is about to have pending work, or a copy on a device.
void note_unsettled(const Locked& lock, Buffer& buffer);

// All to which an unsettled buffer was lent. Every foreign call reads it, so that takes no lock.
inline constinit std::atomic<Libraries> unsettled_libraries{0};

// Runs the pending readers and writers of all that was lent to them, and leaves the contents at the address that they had.
void settle_for(Libraries libraries);

}  // namespace omnum::execute
