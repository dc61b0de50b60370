#include "backends/gpu/compiler.h"

#include "backends/gpu/library.h"
#include "ir/error.h"
#include "runtime/background.h"
#include "runtime/disk_cache.h"
#include "runtime/faults.h"
#include "runtime/trace.h"

namespace omnum::gpu {
namespace {

// Each holds a driver's program, of some hundreds of kilobytes.
constexpr std::size_t kMostKnown = 2048;
constexpr std::size_t kLongestLog = 2000;

}  // namespace

Compiler::Request Compiler::request_for(const std::string& source, bool fast_math) const {
  const std::string options = driver_.options(fast_math);
  return {source, options, "// " + facts_.identity + "\n// " + options + "\n" + source, stores,
          !Uncounted::is_in_force()};
}

Module Compiler::remember(const std::string& key, Module module) {
  const std::scoped_lock lock(mutex_);
  if (known_.size() >= kMostKnown) known_.clear();
  return known_[key] = std::move(module);
}

Module Compiler::find(const Request& request) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = known_.find(request.key); found != known_.end()) return found->second;
  }
  disk_cache::dump(request.key, driver_.dialect().extension);
  const std::optional<std::string> binary = disk_cache::load(request.key);
  try {
    return binary ? remember(request.key, driver_.load(*binary, request.options)) : Module{};
  } catch (const Unavailable&) {
    return {};
  }
}

Module Compiler::from_source(const Request& request) {
  if (request.is_counted) ++stats().compiles;
  const double start = trace::now();
  try {
    std::string binary;
    const bool keeps = request.is_stored && disk_cache::is_writable();
    Module module = driver_.compile(request.source, request.options, keeps ? &binary : nullptr);
    if (!binary.empty()) disk_cache::store(request.key, binary);
    if (trace::is_on) trace::add({.kind = "compile", .start = start});
    return remember(request.key, std::move(module));
  } catch (const Unavailable& error) {
    throw CompileError(error.what());
  }
}

EventPtr Compiler::preparation(const std::string& source, bool fast_math) {
  std::erase_if(prepared_, [](const auto& entry) { return entry.second->done(); });
  if (prepared_.size() >= kMostKnown) prepared_.clear();
  const Request request = request_for(source, fast_math);
  if (const auto found = prepared_.find(request.key); found != prepared_.end()) return found->second;
  if (failed_.contains(source) || find(request).kernel) return nullptr;
  return prepared_[request.key] = background::preparation([this, request] { from_source(request); });
}

Module Compiler::compile_or_throw(const std::string& source, bool fast_math) {
  refuse_after_fork();
  const Request request = request_for(source, fast_math);
  if (const auto found = prepared_.find(request.key); found != prepared_.end()) found->second->wait();
  Module module = find(request);
  return module.kernel ? module : from_source(request);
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
