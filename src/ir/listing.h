// Kernels and routines as text, for people.
#pragma once

#include <string>

#include "ir/kernel.h"
#include "ir/routine.h"

namespace omnum {

const char* name_of(Reduction reduction);
const char* name_of(const Routine& routine);
std::string listing(const Kernel& kernel, const KernelArguments& arguments);

}  // namespace omnum
