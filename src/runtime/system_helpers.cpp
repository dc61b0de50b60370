#include "runtime/system_helpers.h"

#include <system_error>

namespace omnum::system {

std::optional<std::string> output_of(const std::vector<std::string>& command,
                                     std::chrono::seconds limit) try {
  Channel channel(command, {.keeps_errors = true});
  std::string output;
  std::string_view nothing;
  for (const auto end = std::chrono::steady_clock::now() + limit; std::chrono::steady_clock::now() < end;) {
    if (!channel.exchange(nothing, output, std::chrono::milliseconds(100))) return output;
  }
  return std::nullopt;
} catch (const std::system_error&) {
  return std::nullopt;
}

}  // namespace omnum::system
