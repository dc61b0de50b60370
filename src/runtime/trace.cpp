#include "runtime/trace.h"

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
  span.thread = std::hash<std::thread::id>{}(std::this_thread::get_id());
  const std::scoped_lock lock(log().mutex);
  log().spans.push_back(std::move(span));
}

std::vector<Span> take() {
  const std::scoped_lock lock(log().mutex);
  return std::exchange(log().spans, {});
}

Blame::Blame(Origin origin) : before_(std::exchange(blamed, origin)) {}
Blame::~Blame() { blamed = before_; }

}  // namespace omnum::trace
