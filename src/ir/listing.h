// Kernels and routines as text, for people.
#pragma once

#include <string>

#include "ir/kernel.h"

namespace omnum {

const char* name_of(Reduction reduction);
std::string listing(const Kernel& kernel, const KernelArguments& arguments);

}  // namespace omnum
