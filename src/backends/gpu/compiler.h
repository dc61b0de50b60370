// From source to kernels, by way of a cache in memory and one on disk.
#pragma once

#include <mutex>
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

  // An event that compiles it when it is waited for, on any thread. Null if there is no need: `compile` would return at once.
  EventPtr preparation(const std::string& source, bool fast_math);

  // The tuner turns this off for its candidates: on some drivers, asking for a binary compiles a second time.
  bool stores = true;

 private:
  struct Request {
    std::string source, options, key;
    bool is_stored, is_counted;
  };
  Request request_for(const std::string& source, bool fast_math) const;
  // From memory or from disk. Else it has no kernel.
  Module find(const Request& request);
  Module from_source(const Request& request);
  Module remember(const std::string& key, Module module);

  Driver& driver_;
  const Facts& facts_;
  // Callers take turns, so only `known_` is shared with the background.
  std::mutex mutex_;
  std::unordered_map<std::string, Module> known_;
  std::unordered_map<std::string, EventPtr> prepared_;
  std::unordered_set<std::string> failed_;
};

}  // namespace omnum::gpu
