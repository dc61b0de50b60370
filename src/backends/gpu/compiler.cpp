#include "backends/gpu/compiler.h"

#include "ir/error.h"
#include "runtime/disk_cache.h"
#include "runtime/faults.h"
#include "runtime/trace.h"

namespace omnum::gpu {
namespace {

// Each holds a driver's program, of some hundreds of kilobytes.
constexpr std::size_t kMostKnown = 2048;
constexpr std::size_t kLongestLog = 2000;

}  // namespace

Module Compiler::from_disk(const std::string& key, const std::string& options) const {
  const std::optional<std::string> binary = disk_cache::load(key);
  try {
    return binary ? driver_.load(*binary, options) : Module{};
  } catch (const Unavailable&) {
    return {};
  }
}

Module Compiler::from_source(const std::string& source, const std::string& options,
                             const std::string& key) const {
  ++stats().compiles;
  const double start = trace::now();
  try {
    std::string binary;
    Module module = driver_.compile(source, options, stores && disk_cache::is_writable() ? &binary : nullptr);
    if (!binary.empty()) disk_cache::store(key, binary);
    if (trace::is_on) trace::add({.kind = "compile", .start = start});
    return module;
  } catch (const Unavailable& error) {
    throw CompileError(error.what());
  }
}

Module Compiler::compile_or_throw(const std::string& source, bool fast_math) {
  const std::string options = driver_.options(fast_math);
  const std::string key = "// " + facts_.identity + "\n// " + options + "\n" + source;
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  disk_cache::dump(key, driver_.dialect().extension);
  Module module = from_disk(key, options);
  if (!module.kernel) module = from_source(source, options, key);
  if (known_.size() >= kMostKnown) known_.clear();
  return known_[key] = std::move(module);
}

Module Compiler::compile(const std::string& source, bool fast_math) {
  if (failed_.contains(source)) return {};
  try {
    return compile_or_throw(source, fast_math);
  } catch (const CompileError& error) {
    failed_.insert(source);
    report_notice(facts_.description + " could not compile a kernel, which runs on the CPU instead: " +
                  std::string(error.what()).substr(0, kLongestLog));
    return {};
  }
}

}  // namespace omnum::gpu
