// How "auto" comes by a GPU: it finds, opens and measures one in the background, while the CPU does the work.
#pragma once

#include <optional>
#include <vector>

#include "graph/lock.h"

namespace omnum::devices {

// False if it is sure that "auto" will have none.
bool may_have_gpu(const Locked& lock);

// Those that are open and have rates, with the rate of products in that precision if one is given. It starts on
// whatever an open GPU lacks of that. If none is open and `may_open`, it starts on one.
std::vector<Device*> ready_gpus(const Locked& lock, std::optional<std::size_t> products, bool may_open);

// Says that the process has another library for GPUs. Once a driver has started, no forked child can use it, and such a
// library's workers are often forked. So "auto" then starts none, and waits until the program has.
void note_other_gpu_library(const Locked& lock);
bool leaves_drivers_to_others(const Locked& lock);

// True while "auto" is opening or measuring a GPU.
bool is_starting_up(const Locked& lock);

}  // namespace omnum::devices
