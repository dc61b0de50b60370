// Entering a compiled loop from its frame, and leaving it with the frame as the interpreter would have it.
//
// The loop runs in chunks of iterations. A chunk that ends well is committed, by forgetting its undo log. One that meets
// an exit is undone, and run again up to the iteration before. So is one that has raised a floating-point flag, whose
// iteration is found by halving. The interpreter then runs that iteration, with its own errors and warnings.
#pragma once

#include "binding/loops/site.h"

namespace omnum::binding::loops {

struct Visit {
  enum Ending : std::uint8_t {
    Exhausted,  // The iterator has no more items.
    Broken,     // by a `break`, or by the test of a `while`
    Paused,     // to free memory, or to let others run
    Exited,     // The next iteration is the interpreter's.
    Unfit,      // No version is for these types.
  };
  Ending ending = Unfit;
  Word iterations = 0, work = 0;
  Exit exit = {};
  double seconds_waiting = 0;  // for pending work, which the interpreter would have waited for too
};

// It moves the version that it uses to the front. `faults` are the floating-point faults that would show.
Visit run_compiled(std::vector<std::shared_ptr<const Version>>& versions, Knowledge& knowledge,
                   nb::handle iterator, Mode mode, unsigned faults);

// True in the finalisers that leaving a loop may run.
bool is_in_compiled_loop();

// Runs signal handlers, and gives other threads a turn. False if the interpreter has more to attend to.
bool let_others_run();

}  // namespace omnum::binding::loops
