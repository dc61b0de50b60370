// The local variables of the Python frame that is running.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding::loops {

// Before Python 3.13 they are reached through a snapshot, which this takes when it is first needed.
class FrameVariables {
 public:
  // Null if it is not bound.
  nb::object get(nb::handle name);
  void set(nb::handle name, nb::handle value);
  // Has what was set take effect, and lets go of the snapshot.
  void close();

 private:
  nb::handle mapping();

  nb::object mapping_;
  bool is_changed_ = false;
};

}  // namespace omnum::binding::loops
