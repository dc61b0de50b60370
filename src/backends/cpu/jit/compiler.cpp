#include "backends/cpu/jit/compiler.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "backends/cpu/jit/builder.h"
#include "backends/cpu/jit/generator.h"
#include "backends/cpu/loops.h"
#include "runtime/background.h"
#include "runtime/disk_cache.h"
#include "runtime/settings.h"
#include "runtime/system.h"
#include "runtime/system_limits.h"

namespace omnum::cpu::jit {
namespace {

// Compiling a function takes some 10 milliseconds, and starting the generator 100. While an idle processor does that, it
// costs the program nothing, and a fraction of it is enough to have spent. Else the function must repay it.
constexpr double kHotSeconds = 0.002, kUrgentSeconds = 0.01;
constexpr double kStartSeconds = 0.015;
// Longer IR would not be compiled within the time that an exit waits.
constexpr std::size_t kLongestAwaited = 200'000;
// Each holds a page of code and its IR.
constexpr std::size_t kMostFunctions = 1024;
// After so many failures in a row, it is the generator that is broken.
constexpr int kMostFailures = 3;

std::string cache_key(const std::string& ir) { return generator_identity() + ir; }

std::string known_problem() {
  if (settings().jit == Eagerness::Never) return "OMNUM_JIT is 0";
  if (target_named(loops().name) == nullptr) return std::string("it has no code for ") + loops().name;
  return settings().generator.empty() ? settings().why_no_generator : "";
}

}  // namespace

class Compiler {
 public:
  // Never destroyed. A forked child has not the thread that works on the queue, and starts afresh.
  static Compiler& get() {
    static Compiler* current = [] {
      // Python warns of a fork beside other threads, and the channel has one.
      system::around_fork([] { current->close_if_idle(); }, nullptr, [] { current = new Compiler; });
      // Else its process would be left for another to reap.
      std::atexit([] {
        background::stop();
        current->is_working_ = false;
        current->close_if_idle();
      });
      return new Compiler;
    }();
    return *current;
  }

  bool is_broken() const { return failures_ >= kMostFailures; }

  std::shared_ptr<Function> intern(std::string ir) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = functions_.find(ir); found != functions_.end()) return found->second;
    if (functions_.size() == kMostFunctions) functions_.clear();
    const auto function = std::make_shared<Function>(std::move(ir));
    if (const auto code = disk_cache::load(cache_key(function->ir_), disk_cache::Folder::Private)) {
      function->was_missed_ = code->empty();
      if (!code->empty()) attempt(*function, [&] { function->install(*code); });
      stats().jit_loaded += function->entry() != nullptr ? 1 : 0;
    }
    return functions_[function->ir_] = function;
  }

  void charge(const std::shared_ptr<Function>& function, double seconds, bool may_crowd) {
    const std::scoped_lock lock(mutex_);
    if (settings().jit == Eagerness::Always) return compile(*function);
    function->seconds_ += seconds;
    seconds_ += seconds;
    if (may_crowd) generator_.note_crowding(seconds);
    // An earlier run found no idle time for it, and this one would find none either.
    const bool is_overdue = function->was_missed_ && function->ir_.size() <= kLongestAwaited;
    if (is_overdue) generator_.hurry();
    if ((is_overdue || function->seconds_ >= (generator_.is_urgent() ? kUrgentSeconds : kHotSeconds)) &&
        std::exchange(function->queued_by_, this) != this)
      queue_.push_back(function);
    if ((is_overdue || seconds_ >= kStartSeconds) && !queue_.empty() && !is_working_)
      is_working_ = background::run([this] { work(); });
    // A program that is too short for the generator, and is run again, would else never get its code.
    if (is_working_ && is_overdue) background::ask_exit_to_wait(true);
  }

 private:
  void close_if_idle() {
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && !is_working_) generator_.close();
  }

  template <class Step> void attempt(Function& function, const Step& step) try {
    step();
    failures_ = 0;
  } catch (const std::exception&) {
    function.has_failed_ = true;
    ++failures_;
    ++stats().jit_failed;
  }

  void compile(Function& function) {
    if (function.entry() != nullptr || function.has_failed() || is_broken()) return;
    attempt(function, [&] {
      // Another process may have compiled it since we looked.
      const std::string key = cache_key(function.ir_);
      std::string code = disk_cache::load(key, disk_cache::Folder::Private).value_or("");
      const bool cached = !code.empty();
      disk_cache::dump(function.ir_, ".ll");
      if (!cached) code = generator_.compile(function.ir_);
      function.install(code);
      ++(cached ? stats().jit_loaded : stats().jit_generated);
      if (!cached) disk_cache::store(key, code, disk_cache::Folder::Private);
    });
  }

  // An empty entry in the cache tells a later run that this one ended before the code was ready.
  static void note_wanted(const Function& function) {
    const std::string key = cache_key(function.ir_);
    if (!disk_cache::load(key, disk_cache::Folder::Private))
      disk_cache::store(key, "", disk_cache::Folder::Private);
  }

  // The hottest first.
  void work() {
    bool has_tried = false;
    for (std::unique_lock lock(mutex_); (is_working_ = !queue_.empty()); lock.lock()) {
      if (const auto fresh = std::ranges::find(queue_, false, &Function::is_noted_); fresh != queue_.end()) {
        Function& function = **fresh;  // Only this thread takes it from the queue.
        function.is_noted_ = true;
        lock.unlock();
        if (!is_broken()) note_wanted(function);
        continue;
      }
      // Which is the hottest may change while the generator starts.
      if (!is_broken() && !generator_.is_open() && !std::exchange(has_tried, true)) {
        lock.unlock();
        generator_.open();
        continue;
      }
      const auto hottest = std::ranges::max_element(queue_, {}, &Function::seconds_);
      const std::shared_ptr<Function> function = std::move(*hottest);
      queue_.erase(hottest);
      lock.unlock();
      compile(*function);
      background::checkpoint();
    }
    background::ask_exit_to_wait(false);
    // A worker is ended without its exit handlers, and would leave the generator for another process to reap.
    if (system::is_worker()) close_if_idle();
  }

  std::mutex mutex_;
  std::unordered_map<std::string_view, std::shared_ptr<Function>> functions_;
  std::deque<std::shared_ptr<Function>> queue_;
  double seconds_ = 0;
  bool is_working_ = false;
  std::atomic<int> failures_{0};
  Generator generator_;  // the working thread's
};

std::shared_ptr<Function> Function::of(std::string ir) { return Compiler::get().intern(std::move(ir)); }

void Function::charge(const std::shared_ptr<Function>& function, double seconds, bool may_crowd) {
  Compiler::get().charge(function, seconds, may_crowd);
}

void Function::install(std::string_view code) {
  code_ = std::make_unique<system::ExecutableCode>(code);
  entry_.store(code_->address(), std::memory_order_release);
}

std::string_view& target_for_tests() {
  static std::string_view name;
  return name;
}

const Target* target() {
  if (settings().jit == Eagerness::Never || settings().generator.empty() || Compiler::get().is_broken())
    return nullptr;
  return target_named(target_for_tests().empty() ? loops().name : target_for_tests());
}

std::string problem() try {
  if (std::string known = known_problem(); !known.empty()) return known;
  const Target& host = *target_named(loops().name);
  Builder square;
  const Value x{{true, 64}, "%x"};
  square.line("ret {}", square.constrained("fmul", x.type, {x, x}, {"round.dynamic"}).typed());
  const system::ExecutableCode code(
      Generator(true).compile(square.module(host, "double @square(double %x)")));
  return reinterpret_cast<double (*)(double)>(code.address())(3) == 9 ? "" : "its code gave a wrong result";
} catch (const std::exception& error) {
  return error.what();
}

}  // namespace omnum::cpu::jit
