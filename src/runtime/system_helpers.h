// Programs that are started to serve us, in a way that the user's program can't notice.
//
// It has no descriptor of theirs, which it might close and reuse. Its waits and its SIGCHLD handler never meet them, even if
// it adopts orphans. They hold none of its files open, get no Ctrl-C, and end when it does.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace omnum::system {

// A helper's standard input and output.
class Channel {
 public:
  // The helper is ended after so long without an exchange, to give its memory back.
  static constexpr std::chrono::milliseconds kLongestIdle{2000};

  struct Options {
    bool has_least_priority = false;
    bool keeps_errors = false;  // Its standard error comes with its output.
  };

  // Throws std::system_error.
  Channel(const std::vector<std::string>& command, Options options);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  // Ends the helper, and waits a little for that.
  ~Channel();

  // Sends some of `unsent`, or receives some of the reply, or waits so long. False once the helper has ended.
  bool exchange(std::string_view& unsent, std::string& reply, std::chrono::milliseconds wait);

  struct Shared;

 private:
  std::shared_ptr<Shared> shared_;
};

// Runs a program, and gives all that it wrote. Nothing if it can't be started, or takes longer.
std::optional<std::string> output_of(const std::vector<std::string>& command, std::chrono::seconds limit);

}  // namespace omnum::system
