#include "backends/cpu/jit/generator.h"

#include <chrono>
#include <cstring>
#include <filesystem>

#include "ir/error.h"
#include "runtime/background.h"
#include "runtime/settings.h"

namespace omnum::cpu::jit {
namespace {

// The longest that a fork or the exit waits for us.
constexpr std::chrono::milliseconds kLongestWait{2};
// A module takes some 20 milliseconds, and starting the generator 200.
constexpr std::chrono::seconds kPatience{60};

using Length = std::uint32_t;
constexpr std::size_t kHeaderBytes = 1 + sizeof(Length);

bool is_whole(const std::string& reply) {
  Length length = 0;
  if (reply.size() >= kHeaderBytes) std::memcpy(&length, &reply[1], sizeof length);
  return reply.size() == kHeaderBytes + length;
}

}  // namespace

const std::string& generator_identity() {
  static const auto* const identity = [] {
    auto* const text = new std::string;
    for (const std::string& path : settings().generator_files) {
      std::error_code error;
      *text += std::to_string(std::filesystem::file_size(path, error)) + " " +
               std::to_string(std::filesystem::last_write_time(path, error).time_since_epoch().count()) +
               "\n";
    }
    return text;
  }();
  return *identity;
}

std::optional<std::string> Generator::exchange(std::string_view module) {
  if (!channel_) channel_.emplace(settings().generator);
  const auto length = static_cast<Length>(module.size());
  const std::string request =
      std::string(reinterpret_cast<const char*>(&length), sizeof length).append(module);
  std::string_view unsent = request;
  std::string reply;
  for (const auto end = std::chrono::steady_clock::now() + kPatience; !is_whole(reply);
       background::checkpoint()) {
    if (std::chrono::steady_clock::now() > end || !channel_->exchange(unsent, reply, kLongestWait)) {
      channel_.reset();
      return std::nullopt;
    }
  }
  return reply;
}

std::string Generator::compile(std::string_view module) {
  const bool was_running = channel_.has_value();
  std::optional<std::string> reply = exchange(module);
  if (!reply && was_running) reply = exchange(module);  // It may have ended because it was idle.
  if (!reply) throw Unavailable("the code generator ended without an answer");
  if (reply->front() != 1) throw Unavailable(reply->substr(kHeaderBytes));
  return reply->substr(kHeaderBytes);
}

}  // namespace omnum::cpu::jit
