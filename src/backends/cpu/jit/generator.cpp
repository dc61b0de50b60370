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
// A module takes some 10 milliseconds, and starting the generator 100. A program that has kept every processor busy for so
// long can spare those. So can one that has run so many seconds of fused kernels, which have saved it about as much.
constexpr std::chrono::milliseconds kIdlePatience{500};
constexpr double kMostCrowdedSeconds = 0.05;
constexpr std::chrono::seconds kPatience{60};

using Length = std::uint32_t;
constexpr std::size_t kHeaderBytes = 1 + sizeof(Length);

// It is a time, so that neither a fork nor an exception can leave it standing.
std::atomic<std::chrono::steady_clock::time_point>& last_wait() {
  static std::atomic<std::chrono::steady_clock::time_point> time;
  return time;
}

bool is_whole(const std::string& reply) {
  Length length = 0;
  if (reply.size() >= kHeaderBytes) std::memcpy(&length, &reply[1], sizeof length);
  return reply.size() == kHeaderBytes + length;
}

}  // namespace

bool is_generating() { return std::chrono::steady_clock::now() - last_wait().load() < 5 * kLongestWait; }

const std::string& generator_identity() {
  static const auto* const identity = [] {
    auto* const text = new std::string;
    for (const std::filesystem::path& path : settings().generator_files) {
      std::error_code error;
      *text += std::to_string(std::filesystem::file_size(path, error)) + " " +
               std::to_string(static_cast<std::int64_t>(
                   std::filesystem::last_write_time(path, error).time_since_epoch().count())) +
               "\n";
    }
    return text;
  }();
  return *identity;
}

std::optional<std::string> Generator::exchange(std::string_view module) {
  if (!channel_) {
    has_least_priority_ = !is_urgent_;
    channel_ = std::make_unique<system::Channel>(
        settings().generator, system::Channel::Options{.has_least_priority = has_least_priority_});
  }
  crowded_seconds_ = 0;
  const auto length = static_cast<Length>(module.size());
  const std::string request =
      std::string(reinterpret_cast<const char*>(&length), sizeof length).append(module);
  std::string_view unsent = request;
  std::string reply;
  const auto end = std::chrono::steady_clock::now() + (has_least_priority_ ? kIdlePatience : kPatience);
  for (; !is_whole(reply); background::checkpoint()) {
    const bool is_late = (last_wait() = std::chrono::steady_clock::now()) > end ||
                         (has_least_priority_ && (is_urgent_ || crowded_seconds_ > kMostCrowdedSeconds));
    if (!is_late && channel_->exchange(unsent, reply, kLongestWait)) continue;
    // One that gets no processor is slow even to end, so it is waited for last.
    const std::unique_ptr ending = std::move(channel_);
    if (!is_late || !has_least_priority_) return std::nullopt;
    // A process can't raise its priority again, so another takes its place.
    hurry();
    return exchange(module);
  }
  return reply;
}

void Generator::open() try { exchange("; nothing"); } catch (const std::exception&) {
  close();
}

std::string Generator::compile(std::string_view module) {
  std::optional<std::string> reply = exchange(module);
  // It may have ended because it was idle.
  if (!reply) reply = exchange(module);
  if (!reply) throw Unavailable("the code generator ended without an answer");
  if (reply->front() != 1) throw Unavailable(reply->substr(kHeaderBytes));
  return reply->substr(kHeaderBytes);
}

}  // namespace omnum::cpu::jit
