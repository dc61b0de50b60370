#include "runtime/device.h"

namespace omnum {
namespace {

// A few megabytes. A program that keeps making new structures gains nothing from a larger cache.
constexpr std::size_t kMaxPrograms = 2048;

}  // namespace

ProgramPtr Device::program_for(const Kernel& kernel) {
  if (const auto found = programs_.find(kernel); found != programs_.end()) return found->second;
  ProgramPtr program = compile(kernel);
  if (programs_.size() >= kMaxPrograms) programs_.clear();
  programs_.emplace(kernel, program);
  return program;
}

}  // namespace omnum
