// A device for tests, as unforgiving as the interface allows. Its memory is its own and starts as garbage.
// Work runs only when it is waited for, and then after nothing but the events that it was given.
#pragma once

#include "runtime/device.h"
#include "runtime/exported.h"

// It is named "test", and has `cpu` run its kernels.
OMNUM_EXPORTED omnum::Device* omnum_make_delayed_device(omnum::Device* cpu);

// After so many more calls that succeed, one allocation, compilation or submission throws std::bad_alloc.
// With a negative count, none does.
OMNUM_EXPORTED void omnum_delayed_device_fail_after(int calls);
// The same, but all later calls fail too, until the function above is called.
OMNUM_EXPORTED void omnum_delayed_device_fail_from(int calls);
