// A forked child has only the forking thread and no driver. So at a fork no kernel is half run, no driver is half started,
// and the host has whatever "auto" had put on a GPU.
#pragma once

namespace omnum::execute {

// Registers the handlers.
bool prepare_for_forks() noexcept;

}  // namespace omnum::execute
