#include "backends/gpu/replay.h"

#include <algorithm>

namespace omnum::gpu {

Replay::Use::~Use() {
  for (Ready& ready : replay_.launches_) {
    ready.scratch.reset();
    std::ranges::fill(ready.tables, nullptr);
  }
}

bool Replay::has_places(std::span<const LoopNest> nests, std::span<const std::int64_t> starts) const {
  if (places_.empty() || !std::ranges::equal(starts, std::span(places_).first(starts.size()))) return false;
  const std::int64_t* recorded = &places_[starts.size()];
  return std::ranges::all_of(nests, [&](const LoopNest& nest) {
    return std::ranges::all_of(nest.arguments.accesses,
                               [&](const Access& access) { return access.offset == *recorded++; });
  });
}

bool Replay::rebind(std::span<const LoopNest> nests, std::span<const std::int64_t> starts, Pool& pool) {
  // Hazard: a launch is replayed only at the offsets that it was planned for.
  if (!has_places(nests, starts)) return false;
  auto table = tables_.begin();
  for (std::size_t i = 0; i < launches_.size(); ++i) {
    Ready& ready = launches_[i];
    const emit::Party& party = parties_[i];
    const auto still_follows = [&](std::size_t follower) {
      return emit::have_equal_constants(nests[follower].arguments, nests[party.leader].arguments);
    };
    if (ready.launch.variant.spills || !std::ranges::all_of(party.followers, still_follows)) return false;
    for (MemoryPtr& each : ready.tables) each = (table++)->lock();
    if (std::ranges::count(ready.tables, nullptr) > 0) return false;
    if (ready.launch.variant.has_scratch()) ready.scratch = pool.allocate(ready.launch.scratch_bytes);
    for (emit::Pass& pass : ready.launch.passes) {
      for (emit::Parameter& parameter : pass.parameters) {
        if (!parameter.is_constant()) continue;
        const std::size_t nest = parameter.rider < 0 ? party.leader : party.riders[parameter.rider];
        parameter.value = nests[nest].arguments.constants[parameter.number];
      }
    }
  }
  return true;
}

void Replay::record(std::span<const LoopNest> nests, std::span<const std::int64_t> starts,
                    std::vector<emit::Party> parties, std::vector<Ready> launches) {
  Replay recorded;
  recorded.places_.assign(starts.begin(), starts.end());
  for (const LoopNest& nest : nests) {
    for (const Access& access : nest.arguments.accesses) recorded.places_.push_back(access.offset);
  }
  for (const Ready& ready : launches)
    recorded.tables_.insert(recorded.tables_.end(), ready.tables.begin(), ready.tables.end());
  recorded.parties_ = std::move(parties);
  recorded.launches_ = std::move(launches);
  *this = std::move(recorded);
}

}  // namespace omnum::gpu
