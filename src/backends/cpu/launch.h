// The loop nests behind one event: those of one launch, or of all the launches of a pipeline.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "backends/cpu/pipelines/band_schedule.h"

namespace omnum::cpu {

class Launch : public NonCopyable {
 public:
  // Takes the nests and the buffers, unless it has begun to run. After a throw it is as it was.
  bool append(std::vector<LoopNest>& nests, const std::vector<MemoryPtr>& buffers);

  // See Pipeline.
  MemoryPtr spare(std::size_t bytes);
  std::size_t spare_bytes();

  // After a pause it goes on where it was.
  void run();

 private:
  struct Part {
    std::vector<LoopNest> nests;
    std::vector<std::byte*> addresses;
    std::size_t first_run;
  };
  struct Buffer {
    MemoryPtr memory;
    bool is_written;
  };

  bool is_wanted() const;
  void run_next();

  std::mutex mutex_;  // It guards all until the run has begun.
  bool has_begun_ = false;
  std::vector<Part> parts_;
  std::vector<Buffer> buffers_;  // each once
  std::vector<NestRun> runs_;
  MemoryPtr memory_;  // The nests that run in turn share it.
  std::size_t memory_bytes_ = 0;
  std::size_t next_ = 0;
  std::unique_ptr<BandSchedule> schedule_;  // from the next run on
};

}  // namespace omnum::cpu
