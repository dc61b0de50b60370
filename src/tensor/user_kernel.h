// A kernel that a user wrote, with the checks of its arguments.
#pragma once

#include <map>
#include <tuple>

#include "backends/emit/user_source.h"
#include "backends/gpu/driver.h"
#include "tensor/tensor.h"

namespace omnum::tensor {

class UserKernel {
 public:
  // The language is "portable", "opencl", "cuda" or "hip". The others are as for emit::UserSource.
  UserKernel(std::string source, const std::string& name, const std::string& language,
             const std::string& definitions);

  const std::string& name() const { return source_.name(); }

  struct Launch {
    Dims grid;                 // work-items, which are rounded up to whole groups
    Dims group;                // If it is empty, there are exactly so many.
    Device* device = nullptr;  // for arrays that are on none. Null for the best that knows the language.
    UserStream* stream = nullptr;
    bool fast_math = false;
  };

  // Nothing has changed if it throws.
  void launch(std::span<const Operand> arguments, const Launch& how);

 private:
  Device& choose_device(std::span<const Operand> arguments, const Launch& how) const;
  emit::TypeChoices choose_types(std::span<const Operand> arguments) const;
  std::string about(const emit::UserParameter& parameter) const;
  void check_array(const emit::UserParameter& parameter, std::optional<DType> dtype,
                   const Array& array) const;
  gpu::Module module_for(Device& device, const emit::TypeChoices& types, bool fast_math);

  std::string language_;
  emit::UserSource source_;
  // It needs the graph's lock.
  std::map<std::tuple<Device*, emit::TypeChoices, bool>, gpu::Module> modules_;
};

}  // namespace omnum::tensor
