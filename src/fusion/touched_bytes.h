// The bytes of a job's buffers that its work touches, so that no others need cross the bus.
#pragma once

#include <functional>

#include "fusion/job.h"
#include "runtime/byte_ranges.h"

namespace omnum::fusion {

// An access counts as all from its lowest element to its highest.
struct TouchedBytes {
  ByteRanges needed;  // what it reads, and what lies between the elements that it writes
  ByteRanges written;
};

// `buffer` is an index into the step's.
TouchedBytes touched_bytes(const Job& job, std::size_t buffer);

// The bytes that `device` would be sent for the job, or with null the host. Each input that lacks any is visited with
// their count.
void for_each_missing(const Job& job, const Device* device,
                      const std::function<void(Node&, std::int64_t)>& visit);
std::int64_t missing_bytes(const Job& job, const Device* device);

}  // namespace omnum::fusion
