// What the engine has done, and for which line of the program: the profiler's raw material.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace omnum::trace {

// A place in the program, as a language binding numbers them. 0 is none.
using Origin = std::uint32_t;

struct Span {
  const char* kind = "";  // "kernel", "compile", "upload", "download", "run", "fallback" or "delegated"
  std::string name, device;
  double start = 0, seconds = 0;
  std::int64_t bytes = 0;
  Origin origin = 0;
  // The places whose work a kernel did, each with an estimate of its cost, in no unit.
  std::vector<std::pair<Origin, double>> shares;
  std::uint64_t thread = 0;
  std::string tier;        // of a kernel on the CPU
  double own_seconds = 0;  // less those of the spans within it
};

inline constinit std::atomic<bool> is_on{false};
// Where the calling thread is. It may be called with the graph locked, so it must run none of the program's code.
using FindOrigin = Origin (*)();
inline constinit FindOrigin find_origin = [] { return Origin{0}; };

inline Origin origin() { return is_on.load(std::memory_order_relaxed) ? find_origin() : 0; }

// Seconds on a steady clock.
double now();
// Unless it has its seconds, it has lasted from `span.start`, if it has one, until now. Without an origin, it gets the
// present one.
void add(Span span);
std::vector<Span> take();
// The total of this thread's spans so far.
double seconds_in_spans();

// While it lives, what this thread compiles and moves is put down to that place.
class Blame {
 public:
  explicit Blame(Origin origin);
  Blame(const Blame&) = delete;
  Blame& operator=(const Blame&) = delete;
  ~Blame();

 private:
  Origin before_;
};

}  // namespace omnum::trace
