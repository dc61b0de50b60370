#include "runtime/trace.h"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>
#include <utility>

#include "runtime/background.h"

namespace omnum::trace {
namespace {

struct Log {
  std::mutex mutex;
  std::vector<Span> spans;
};

Log& log() {
  static auto* const instance = new Log;
  return *instance;
}

thread_local Origin blamed = 0;

// This thread's latest spans that lie within no other. A span is added when it ends, and so after those within it.
struct Outermost {
  static constexpr std::size_t kMost = 256;
  std::vector<std::pair<double, double>> spans;  // start and seconds
  double total_seconds = 0;

  double add(const Span& span) {
    double own = span.seconds;
    for (; !spans.empty() && spans.back().first >= span.start; spans.pop_back()) own -= spans.back().second;
    if (spans.size() == kMost) spans.erase(spans.begin(), spans.begin() + kMost / 2);
    spans.emplace_back(span.start, span.seconds);
    total_seconds += std::max(own, 0.0);
    return std::max(own, 0.0);
  }
};
thread_local Outermost outermost;

}  // namespace

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void add(Span span) {
  // The program has not waited for it.
  if (background::is_this_thread()) return;
  const double end = now();
  if (span.start == 0) span.start = end;
  if (span.seconds == 0) span.seconds = end - span.start;
  if (span.origin == 0) span.origin = blamed != 0 ? blamed : origin();
  span.own_seconds = outermost.add(span);
  span.thread = std::hash<std::thread::id>{}(std::this_thread::get_id());
  const std::scoped_lock lock(log().mutex);
  log().spans.push_back(std::move(span));
}

std::vector<Span> take() {
  const std::scoped_lock lock(log().mutex);
  return std::exchange(log().spans, {});
}

double seconds_in_spans() { return outermost.total_seconds; }

Blame::Blame(Origin origin) : before_(std::exchange(blamed, origin)) {}
Blame::~Blame() { blamed = before_; }

}  // namespace omnum::trace
