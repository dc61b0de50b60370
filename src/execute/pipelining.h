// Consecutive jobs of a plan that the CPU gets together, so that it can take their data through its caches once.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "placement/placement.h"
#include "runtime/trace.h"

namespace omnum::execute {

class Pipelining {
 public:
  // Null while no job has been started that way.
  Pipeline* pipeline() const { return pipeline_.get(); }
  bool has_work() const { return last_ != nullptr; }

  // Starts a pipeline, if the job is large enough for one.
  void begin_with(const fusion::Job& job, const placement::Placement& placement);
  // False if the pipeline has to end before the job.
  bool can_take(const fusion::Job& job, const placement::Placement& placement) const;
  void note(EventPtr event, const placement::Placement& placement, std::int64_t size,
            std::optional<trace::Span> span);

  // Waits for all that it has taken. Their time is shared out by their sizes.
  void finish(Lock& lock, Reason reason);

 private:
  struct Taken {
    placement::Placement placement;
    std::int64_t size;
    std::optional<trace::Span> span;
  };

  std::unique_ptr<Pipeline> pipeline_;
  EventPtr last_;
  std::vector<Taken> timed_;
  std::int64_t size_ = 0;
};

}  // namespace omnum::execute
