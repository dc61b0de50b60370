#include "runtime/device.h"

#include <algorithm>
#include <span>

namespace omnum {
namespace {

// A few megabytes. A program that keeps making new structures gains nothing from a larger cache.
constexpr std::size_t kMaxPrograms = 2048;

}  // namespace

ProgramPtr Device::program_for(const Kernel& kernel) {
  if (const auto found = programs_.find(kernel); found != programs_.end()) return found->second;
  ProgramPtr program = compile(kernel);
  if (programs_.size() >= kMaxPrograms) programs_.clear();
  programs_.emplace(kernel, program);
  return program;
}

std::shared_ptr<Stream> Device::lease_stream() {
  const std::span made(side_streams_.data(), side_stream_count_);
  auto chosen = std::ranges::min_element(made, {}, [](const SideStream& each) { return each.leases.load(); });
  SideStream* side = made.empty() ? nullptr : &*chosen;
  if ((side == nullptr || side->leases > 0) && made.size() < side_streams_.size()) {
    if (std::unique_ptr<Stream> stream = create_stream()) {
      side = &side_streams_[made.size()];
      side->stream = std::move(stream);
      ++side_stream_count_;
    }
  }
  if (side == nullptr) return {&default_stream(), [](Stream* /*kept*/) {}};
  ++side->leases;
  return {side->stream.get(), [side](Stream* /*kept*/) { --side->leases; }};
}

void Device::synchronize() {
  default_stream().synchronize();
  synchronize_side_streams();
}

void Device::synchronize_side_streams() {
  for (std::size_t i = 0; i < side_stream_count_; ++i) side_streams_[i].stream->synchronize();
}

}  // namespace omnum
