// Every call to the operating system. A port replaces system.cpp.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>

namespace omnum::system {

// Zeroed pages, huge ones where the system has them. Null if there are none to be had.
void* map_pages(std::size_t bytes);
void unmap_pages(void* address, std::size_t bytes);

std::size_t physical_memory();

// The processors that this process may use: its affinity, within its container's quota.
int usable_processors();

std::string host_name();
bool can_write(const char* path);

// False if the machine has no device file of any GPU driver, and nobody has pointed OpenCL elsewhere.
bool may_have_gpu();

// The first of these that loads, for the life of the process. Else null, and `problem` is that of the first.
void* open_library(std::initializer_list<const char*> names, std::string& problem);
void* find_symbol(void* library, const char* name);

// `before` hooks run in the reverse order of registration, the others in that order.
void around_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

}  // namespace omnum::system
