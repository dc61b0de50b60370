// The polynomials by which MT19937 jumps ahead.
#pragma once

#include <cstdint>
#include <string>

namespace omnum {

// For each k from 1 to `count`, the polynomial that leads from the sequence's second block to block number k * `length`.
// Each is a block's worth of 32-bit words, whose bit i says whether the words that lie i further on are in the sum.
std::string twister_jumps(std::int64_t length, std::int64_t count);

}  // namespace omnum
