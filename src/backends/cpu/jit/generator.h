// The code generator: a program that turns modules of IR into machine code. It has a process of its own, so that neither
// its crashes, nor its memory, nor its copy of LLVM can harm ours.
//
// It talks on its standard input and output. A request is a length of four bytes and a module. The reply is a byte that
// is 1 for success, a length, and either code that runs at the start of any page, or a message. It ends when the
// channel does.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/system_helpers.h"

namespace omnum::cpu::jit {

// It differs wherever the code might. Empty if there is no generator.
const std::string& generator_identity();

// True while some thread waits for code.
bool is_generating();

class Generator {
 public:
  explicit Generator(bool is_urgent = false) : is_urgent_(is_urgent) {}

  // Until then it has the least priority. It becomes urgent for good, if the program leaves no processor idle.
  bool is_urgent() const { return is_urgent_; }
  void hurry() { is_urgent_ = true; }
  // Counts kernels that may have taken every processor, and so have kept the generator from answering.
  void note_crowding(double seconds) { crowded_seconds_ += seconds; }

  // Throws Unavailable if the generator refuses the module, or dies. In the background, it lets forks and the exit by.
  std::string compile(std::string_view module);

  bool is_open() const { return channel_ != nullptr; }
  // Starts its process, and waits until that has loaded LLVM. A failure shows at the next `compile`.
  void open();
  // Ends its process. The next module starts another.
  void close() { channel_.reset(); }

 private:
  std::optional<std::string> exchange(std::string_view module);

  std::unique_ptr<system::Channel> channel_;
  std::atomic<bool> is_urgent_;
  std::atomic<double> crowded_seconds_{0};  // since the last request
  bool has_least_priority_ = false;
};

}  // namespace omnum::cpu::jit
