#include "execute/pipelining.h"

#include <utility>

#include "devices/registry.h"
#include "placement/cost_model.h"
#include "runtime/policy.h"

namespace omnum::execute {
namespace {

// A pipeline holds its dead buffers until it has run. It may hold so many bytes of them while more memory is taken.
constexpr std::size_t kMostHoardedBytes = 8 << 20;
constexpr std::int64_t kNotableBytes = 1 << 20;

bool suits_pipeline(const fusion::Job& job, const placement::Placement& placement) {
  return &placement.device == &devices::host_device() && !job.step.nests.empty() && !job.work().stream;
}

}  // namespace

void Pipelining::begin_with(const fusion::Job& job, const placement::Placement& placement) {
  if (policy::is_large(job.step.size) && suits_pipeline(job, placement))
    pipeline_ = devices::host_device().new_pipeline(placement::effort_of(job).traffic);
}

bool Pipelining::can_take(const fusion::Job& job, const placement::Placement& placement) const {
  if (!suits_pipeline(job, placement)) return false;
  std::vector<MemoryPtr> reused;
  bool takes_more = false;
  for (const fusion::PlannedBuffer& buffer : job.step.buffers) {
    if (buffer.input != fusion::kNoVertex) continue;
    const std::int64_t bytes = job.nodes[buffer.output]->bytes();
    takes_more |= reused.emplace_back(pipeline_->spare(bytes)) == nullptr && bytes >= kNotableBytes;
  }
  return !takes_more || pipeline_->spare_bytes() <= kMostHoardedBytes;
}

void Pipelining::note(EventPtr event, const placement::Placement& placement, std::int64_t size,
                      std::optional<trace::Span> span) {
  last_ = std::move(event);
  size_ += size;
  if (span || placement.usual_seconds > 0) timed_.push_back({placement, size, std::move(span)});
}

void Pipelining::finish(Lock& lock, Reason reason) {
  Pipelining ended = std::exchange(*this, {});
  if (!ended.last_) return;
  double start = trace::now();
  const std::int64_t before = stats().pipelined;
  lock.wait({ended.last_}, reason);
  const double seconds_each = (trace::now() - start) / static_cast<double>(ended.size_);
  for (auto& [placement, size, span] : ended.timed_) {
    const double seconds = seconds_each * static_cast<double>(size);
    placement::note_cpu_seconds(lock, placement, seconds);
    if (!span) continue;
    span->start = std::exchange(start, start + seconds);
    span->seconds = seconds;
    if (stats().pipelined != before) span->tier += ", in a pipeline";
    trace::add(*std::move(span));
  }
}

}  // namespace omnum::execute
