// A step's launches as they were last bound. A steady loop changes only its scalars and its memory, so it replays them
// and plans nothing.
#pragma once

#include "backends/emit/party.h"
#include "backends/gpu/pool.h"

namespace omnum::gpu {

// One kernel, with all that it needs but its buffers.
struct Ready {
  emit::Launch launch;
  Module module;
  MemoryPtr scratch;
  std::vector<MemoryPtr> tables;  // for each pass
};

class Replay {
 public:
  // Between two uses it holds none of the device's memory.
  class Use : public NonCopyable {
   public:
    explicit Use(Replay& replay) : replay_(replay) {}
    ~Use() override;

   private:
    Replay& replay_;
  };

  // Gives the launches the nests' constants, and their memory. False if the nests need other launches.
  bool rebind(std::span<const LoopNest> nests, std::span<const std::int64_t> starts, Pool& pool);
  // There is a launch for each party.
  void record(std::span<const LoopNest> nests, std::span<const std::int64_t> starts,
              std::vector<emit::Party> parties, std::vector<Ready> launches);

  const std::vector<Ready>& launches() const { return launches_; }

 private:
  bool has_places(std::span<const LoopNest> nests, std::span<const std::int64_t> starts) const;

  std::vector<std::int64_t> places_;  // the starts, and then each access's offset
  std::vector<emit::Party> parties_;
  std::vector<Ready> launches_;
  std::vector<std::weak_ptr<Memory>> tables_;  // of all launches, in order
};

// That of a step's first nest has the step's replay.
struct GpuPlan final : NestPlan {
  mutable Replay replay;
};

}  // namespace omnum::gpu
