// From OpenCL C to kernels, by way of a cache in memory and one on disk.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "backends/opencl/facts.h"

namespace omnum::opencl {

const emit::Dialect& dialect();

struct Compiled {
  ProgramHandle program;
  KernelHandle kernel;  // null if the source did not compile
  std::size_t largest_group = 0;
};

class Compiler {
 public:
  Compiler(ContextId context, const Facts& facts) : context_(context), facts_(facts) {}

  // A source that does not compile is reported as a notice, and not tried again.
  std::shared_ptr<const Compiled> compile(const std::string& source, bool fast_math);

 private:
  Compiled finish(ProgramHandle program, const std::string& options, std::string& log) const;
  Compiled from_binary(const std::string& binary, const std::string& options) const;
  Compiled from_source(const std::string& source, const std::string& options, const std::string& key) const;

  ContextId context_;
  const Facts& facts_;
  std::unordered_map<std::string, std::shared_ptr<const Compiled>> known_;
};

}  // namespace omnum::opencl
