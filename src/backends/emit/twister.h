// MT19937 as passes of one kernel. Its recurrence is linear over the field of two elements, so the block that lies n words
// ahead is a sum of shifted copies of the sequence: those that are the terms of x^n, modulo the recurrence's polynomial
// (Haramoto and others, 2008). One pass makes enough of the sequence for that, one takes the sums, and in the last each
// group goes on from its own block.
#pragma once

#include "backends/emit/launch.h"
#include "ir/routine.h"

namespace omnum::emit {

enum TwisterPhase : std::uint8_t { kLeadIn, kJump, kContinue };
// The blocks that the sums read: the first, whose first word is not wholly the recurrence's, 32 for the terms, and one more.
inline constexpr int kLeadBlocks = 34;
// So many work-items share each sum.
inline constexpr int kJumpSlices = 39;

Launch plan_twister(const Routine& routine, std::span<const std::int64_t> starts, const Target& target);

}  // namespace omnum::emit
