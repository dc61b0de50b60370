// One matrix product on one device, past the graph, for the tuner to run by any method. Callers hold the lock.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "backends/emit/target.h"
#include "runtime/device.h"

namespace omnum::devices {

// A method is given by its text. The CPU has "library", and "library block=N", which takes squares of the result in turn.
class ProductTrial {
 public:
  // The bytes are all those that the layouts of a and b reach. The result is in C's order.
  ProductTrial(Device& device, DType dtype, Layout a, std::span<const std::byte> a_bytes, Layout b,
               std::span<const std::byte> b_bytes);

  const MatrixProduct& product() const { return product_; }
  // Null for the CPU.
  const emit::Target* target() const;

  std::string default_method() const;
  // Even where the default is a reduction. Empty for the CPU.
  std::string default_tiling() const;
  std::optional<std::string> stored_method() const;
  void store(const std::string& method, const std::string& note) const;
  // Why the device can't run a method, as far as that is known without compiling. Else empty.
  std::string objection_to(const std::string& method) const;

  // An element that the method does not write comes out with all bits set. Throws if it fails.
  void compute(const std::string& method, std::span<std::byte> result);
  // By the device's clock, for one of so many products in a row.
  double seconds(const std::string& method, int products);

 private:
  EventPtr enqueue(const std::string& method, const Events& after);

  Device& device_;
  MatrixProduct product_;
  std::vector<MemoryPtr> buffers_;
};

}  // namespace omnum::devices
