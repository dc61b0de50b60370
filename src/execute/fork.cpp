#include "execute/fork.h"

#include "devices/registry.h"
#include "graph/lock.h"
#include "graph/node.h"
#include "runtime/background.h"
#include "runtime/host_allocator.h"
#include "runtime/system.h"

namespace omnum::execute {
namespace {

// A driver forks only to run a helper program, and may do it under our own locks.
bool is_drivers_fork() { return devices::is_starting_driver() || background::is_this_thread(); }

// What the program itself has put on a device stays there.
void fetch_placed_values() {
  for (Node* node : resident_nodes()) {
    const Device* const there = node->storage().residence();
    const bool was_named = node->named_device != nullptr && !node->named_device->uses_host_memory();
    if (there == nullptr || !there->is_usable() || was_named || node->storage().is_lent()) continue;
    Events download;
    node->storage().acquire(nullptr, Intent::Read, download);
    for (const EventPtr& event : download) event->wait();
  }
}

void before_fork() {
  if (is_drivers_fork()) return;
  background::pause();
  devices::opening_mutex().lock();
  graph_mutex.lock();
  try {
    fetch_placed_values();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a child that reads the rest is told.
  }
  try {
    for (Device* device : devices::open_devices(Locked{})) device->synchronize();
  } catch (const std::exception&) {
    return;  // Whoever reads that device's results is told.
  }
}

template <void (*go_on)()> void after_fork() {
  if (is_drivers_fork()) return;
  graph_mutex.unlock();
  devices::opening_mutex().unlock();
  go_on();
}

}  // namespace

bool prepare_for_forks() noexcept {
  // The pool registers its hooks first, so it is locked last: the kernels that we wait for use it.
  host_pool_bytes();
  system::around_fork(before_fork, after_fork<background::resume>, after_fork<background::reset_in_child>);
  return true;
}

}  // namespace omnum::execute
