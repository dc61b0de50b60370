// What a job asks of whichever device runs it, and how long that takes.
#pragma once

#include "fusion/job.h"

namespace omnum::placement {

fusion::Effort effort_of(const fusion::Job& job);

// The number of elements of elementwise work that would take as long.
std::int64_t work_size(const PendingOp& work);

// False if the device lacks a dtype, or could not hold the buffers even with nothing else on it.
bool can_run(const Device& device, const fusion::Effort& effort);

// The CPU is not measured by trials, which would take the program's cores. Its jobs are timed as they run, against these.
DeviceRates ordinary_cpu(int threads);

double running_seconds(const DeviceRates& rates, const fusion::Effort& effort);
// Either way between the host and the device, with the wait for it.
double transfer_seconds(const Device& device, std::int64_t bytes);

}  // namespace omnum::placement
