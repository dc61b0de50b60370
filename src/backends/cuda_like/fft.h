// Fourier transforms by cuFFT or hipFFT. The device's context must be current for each call, and when a plan is let go.
#pragma once

#include "backends/cuda_like/api.h"
#include "backends/gpu/driver.h"

namespace omnum::cuda_like {

class Fft : public NonCopyable {
 public:
  // Throws Unavailable.
  static std::unique_ptr<Fft> open(const gpu::Library& library, Vendor vendor, StreamId stream);

  virtual std::string path() const = 0;
  // As in Driver. The second is false if it fails, though some of the result may have been written.
  virtual std::optional<gpu::TransformPlan> plan(const gpu::LibraryTransform& what) const = 0;
  virtual bool run(const gpu::LibraryTransform& what, void* plan, bool is_inverse,
                   std::span<void* const> pointers) const = 0;
};

}  // namespace omnum::cuda_like
