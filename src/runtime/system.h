// Every call to the operating system. A port replaces system.cpp.
#pragma once

#include <cstddef>

namespace omnum::system {

// Zeroed pages, huge ones where the system has them. Null if there are none to be had.
void* map_pages(std::size_t bytes);
void unmap_pages(void* address, std::size_t bytes);

std::size_t physical_memory();

// The processors that this process may use: its affinity, within its container's quota.
int usable_processors();

// `before` hooks run in the reverse order of registration, the others in that order.
void around_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

}  // namespace omnum::system
