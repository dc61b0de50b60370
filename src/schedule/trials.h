// Work of our own on a device, past the record: to see that it is right, and how fast it is.
#pragma once

#include "runtime/device.h"

namespace omnum::schedule {

// Throws if a small kernel does not give the CPU's bits.
void check_device(Device& device);

// Measured once for each device and driver, which takes about a second, and then kept on disk.
const Profile& profile_of(Device& device);

// While it lives, compilations are not the program's.
class Uncounted : public Pinned {
 public:
  ~Uncounted() override { stats().compiles = compiles_; }

 private:
  std::int64_t compiles_ = stats().compiles;
};

}  // namespace omnum::schedule
