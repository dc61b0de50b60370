// A job's nests as one device runs them. They are made once for each step of a plan, and kept with it.
#pragma once

#include "fusion/job.h"

namespace omnum::devices {

// Gives a copy of the nest's arguments its offsets and constants.
void bind(const fusion::PlannedNest& planned, const fusion::Bindings& bindings, KernelArguments& arguments);

// With the job's offsets and constants, which last until the graph is unlocked.
fusion::DeviceCode& code_for(const fusion::Job& job, Device& device);

// "compiled" or "interpreted", as the step would now run. Empty on a GPU, and for a product or a routine.
const char* tier_of(const fusion::Step& step, const Device& device);

// What the job's launch would first have to compile: see Device::precompile.
Events precompile(const fusion::Job& job, Device& device);

}  // namespace omnum::devices
