// Long work on the host can pause, so that whoever waits for it can heed Ctrl-C. The next wait resumes it.
#pragma once

#include <exception>
#include <utility>

namespace omnum {

struct Paused : std::exception {};

// While one lives, a wait on its thread may throw Paused.
class MayPause {
 public:
  MayPause() : before_(std::exchange(is_allowed, true)) {}
  MayPause(const MayPause&) = delete;
  MayPause& operator=(const MayPause&) = delete;
  ~MayPause() { is_allowed = before_; }

  static void here() {
    if (is_allowed) throw Paused();
  }

 private:
  static inline thread_local bool is_allowed = false;
  bool before_;
};

}  // namespace omnum
