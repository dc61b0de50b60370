// From source to kernels, by way of a cache in memory and one on disk.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "backends/gpu/driver.h"

namespace omnum::gpu {

class Compiler {
 public:
  Compiler(Driver& driver, const Facts& facts) : driver_(driver), facts_(facts) {}

  // A source that does not compile has no kernel. It is reported as a notice, and not tried again.
  Module compile(const std::string& source, bool fast_math);
  // Throws CompileError with the compiler's log instead.
  Module compile_or_throw(const std::string& source, bool fast_math);

  // The tuner turns this off for its candidates: on some drivers, asking for a binary compiles a second time.
  bool stores = true;

 private:
  Module from_disk(const std::string& key, const std::string& options) const;
  Module from_source(const std::string& source, const std::string& options, const std::string& key) const;

  Driver& driver_;
  const Facts& facts_;
  std::unordered_map<std::string, Module> known_;
  std::unordered_set<std::string> failed_;
};

}  // namespace omnum::gpu
