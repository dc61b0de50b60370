// Matrix products by cuBLAS or rocBLAS. The device's context must be current for each call.
#pragma once

#include <span>

#include "backends/cuda_like/api.h"
#include "backends/gpu/driver.h"
#include "runtime/device.h"

namespace omnum::cuda_like {

class Blas {
 public:
  // Throws Unavailable.
  Blas(const gpu::Library& library, Vendor vendor, StreamId stream);

  std::string path() const { return path_; }

  // False if it has no such product, or fails. Some of the result may have been written even so.
  bool multiply(const MatrixProduct& product, std::span<const gpu::Place> places);

 private:
  BlasApi api_;
  BlasId handle_ = nullptr;
  std::string path_;
};

}  // namespace omnum::cuda_like
