#include "runtime/system.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <thread>

namespace omnum::system {

void* map_pages(std::size_t bytes) {
  // Only aligned stretches get huge pages, so map more and trim both ends.
  constexpr std::size_t kHugePage = std::size_t{2} << 20U;
  const std::size_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* mapped = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  if (slack == 0) return mapped;
  const std::size_t head = (kHugePage - reinterpret_cast<std::uintptr_t>(mapped) % kHugePage) % kHugePage;
  char* aligned = static_cast<char*>(mapped) + head;
  if (head > 0) munmap(mapped, head);
  munmap(aligned + bytes, slack - head);
#ifdef MADV_HUGEPAGE
  madvise(aligned, bytes, MADV_HUGEPAGE);
#endif
  return aligned;
}

void unmap_pages(void* address, std::size_t bytes) { munmap(address, bytes); }

std::size_t physical_memory() {
  static const auto bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return bytes;
}

int usable_processors() {
  int count = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream limit("/sys/fs/cgroup/cpu.max"); limit >> quota >> period && period > 0) {
    count = std::min(count, static_cast<int>((quota + period - 1) / period));
  }
#endif
  return std::max(count, 1);
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

bool can_write(const char* path) { return access(path, W_OK) == 0; }

bool may_have_gpu() {
  constexpr std::array kFiles{"/dev/dri", "/dev/kfd",   "/dev/nvidiactl", "/dev/nvgpu",
                              "/dev/dxg", "/dev/mali0", "/dev/kgsl-3d0"};
  static const bool answer =
      std::ranges::any_of(kFiles, [](const char* path) { return access(path, F_OK) == 0; }) ||
      std::getenv("OCL_ICD_VENDORS") != nullptr || std::getenv("OCL_ICD_FILENAMES") != nullptr;
  return answer;
}

void* open_library(std::initializer_list<const char*> names, std::string& problem) {
  for (const char* name : names) {
    if (void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL)) return library;
    if (problem.empty()) problem = dlerror();
  }
  return nullptr;
}

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

void around_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

}  // namespace omnum::system
