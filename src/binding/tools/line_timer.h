// Wall time by the line of the program, for the thread that opened a profile. It is what the spans of runtime/trace.h leave.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

// It does nothing under a debugger or another tracer.
void start_line_timer();
void stop_line_timer();

// For each line since the last call, the members of `Stays` in omnum/_profile/lines.py.
nb::list take_line_times();

}  // namespace omnum::binding
