// Work that the program should not wait for: starting drivers, compiling and measuring. It runs on threads of its own,
// in steps. A fork or an exit waits for the steps that are under way, since no driver survives being left in the middle.
#pragma once

#include <functional>

#include "runtime/device.h"

namespace omnum::background {

// A task that throws is dropped. So is one for which there is no thread, or that comes after `stop`: that gives false.
bool run(std::function<void()> task);

// One step that a launch would otherwise do. Whoever waits for the event does it, if it has not begun. A failure is
// dropped: the launch will meet it again.
EventPtr preparation(std::function<void()> step);
// Has those done in the background, at a lower priority than the program's.
void start(const Events& preparations);
// True while any of those has not ended.
bool is_preparing();

// Between two steps of a task, where it holds no lock. It ends the task by an exception once the process is exiting.
void checkpoint();
bool is_this_thread();

// Pauses nest. In a forked child there are no tasks, and nothing is paused.
void pause();
void resume();
void reset_in_child();
void stop();
// While this is asked for, `stop` first gives the tasks a fraction of a second to end.
void ask_exit_to_wait(bool should_wait);

// For tests and benchmarks.
void wait_until_idle();

}  // namespace omnum::background
