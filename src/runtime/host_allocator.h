// Host allocations. Large blocks are kept for reuse: page faults are much of NumPy's time.
#pragma once

#include <cstddef>

#include "runtime/device.h"

namespace omnum {

// These throw std::bad_alloc.
MemoryPtr allocate_host(std::size_t bytes);
// True if it is a block such as `allocate_host` would give for so many bytes.
bool fits_exactly(const Memory& memory, std::size_t bytes);

// Zeroed memory that costs nothing until it is touched. Null if to fill a block would be quicker.
MemoryPtr allocate_untouched_zeros(std::size_t bytes);

// The same from the system, past the pool: for addresses that will most likely never be touched.
MemoryPtr reserve_zeros(std::size_t bytes);

// False if the system would refuse so many bytes however much were free, as it would NumPy's request for them.
bool could_ever_fit(std::size_t bytes);

// The most that the pool keeps: an eighth of the machine's memory or the container's, 2 GiB, or OMNUM_MEMORY_LIMIT if that is less.
std::size_t host_pool_limit();
std::size_t host_pool_bytes();
void release_host_pool();

}  // namespace omnum
