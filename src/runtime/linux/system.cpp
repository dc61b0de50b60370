#include "runtime/system.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <span>
#include <system_error>

namespace omnum::system {
namespace {

bool is_private(const struct stat& file) {
  return !S_ISLNK(file.st_mode) && file.st_uid == geteuid() && (file.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

const std::string_view kProgramSuffix, kLibrarySuffix = ".so";
const std::string_view kCallingConvention;

Path path_of(std::string_view text) { return text; }
std::string text_of(const Path& path) { return path; }

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> command_line(std::span<char* const> of_main) {
  return {of_main.begin(), of_main.end()};
}

Path cache_folder() {
  if (const Path caches = variable("XDG_CACHE_HOME"); !caches.empty()) return caches / "omnum";
  const Path home = variable("HOME");
  return home.empty() ? home : home / ".cache/omnum";
}

void* map_pages(std::size_t bytes) {
  // Only aligned stretches get huge pages, so map more and trim both ends.
  const std::size_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* mapped = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  if (slack == 0) return mapped;
  const std::size_t head = (kHugePage - reinterpret_cast<std::uintptr_t>(mapped) % kHugePage) % kHugePage;
  char* aligned = static_cast<char*>(mapped) + head;
  if (head > 0) munmap(mapped, head);
  munmap(aligned + bytes, slack - head);
  madvise(aligned, bytes, MADV_HUGEPAGE);
  return aligned;
}

void unmap_pages(void* address, std::size_t bytes) { munmap(address, bytes); }

void* resize_pages(void* address, std::size_t bytes, std::size_t new_bytes) {
  if (new_bytes < bytes) {
    unmap_pages(static_cast<char*>(address) + new_bytes, bytes - new_bytes);
    return address;
  }
  // Huge pages move whole only to a place that is aligned, as a new mapping is.
  void* const place = map_pages(new_bytes);
  if (place != nullptr && mremap(address, bytes, new_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place) {
    if (new_bytes >= kHugePage) madvise(place, new_bytes, MADV_HUGEPAGE);
    return place;
  }
  // The failure may have unmapped `place`, and another thread may have those addresses by now. So it is left as it is.
  unmap_pages(address, bytes);
  return nullptr;
}

ExecutableCode::ExecutableCode(std::string_view code)
    : address_(map_pages(code.size())), bytes_(code.size()) {
  if (address_ == nullptr) throw std::bad_alloc();
  std::memcpy(address_, code.data(), bytes_);
  if (mprotect(address_, bytes_, PROT_READ | PROT_EXEC) != 0) {
    const int error = errno;
    unmap_pages(address_, bytes_);
    throw std::system_error(error, std::generic_category(), "the system refuses executable memory");
  }
  __builtin___clear_cache(static_cast<char*>(address_), static_cast<char*>(address_) + bytes_);
}

ExecutableCode::~ExecutableCode() { unmap_pages(address_, bytes_); }

int current_processor() { return sched_getcpu(); }

void avoid_processor(int processor) {
  thread_local cpu_set_t allowed;
  thread_local cpu_set_t chosen;
  cpu_set_t present;
  if (processor < 0 || sched_getaffinity(0, sizeof present, &present) != 0) return;
  // Any other set than our last is one that the user has given.
  if (!CPU_EQUAL(&present, &chosen)) allowed = present;
  chosen = allowed;
  CPU_CLR(processor, &chosen);
  if (CPU_COUNT(&chosen) > 0) sched_setaffinity(0, sizeof chosen, &chosen);
}

// On Linux each thread has its own niceness.
void lower_thread_priority() { [[maybe_unused]] const int niceness = nice(5); }

std::size_t stack_left() {
  struct Extent {
    std::uintptr_t lowest = 0;
    std::size_t size = 0;
  };
  thread_local const Extent stack = [] {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return Extent{};
    void* lowest = nullptr;
    std::size_t size = 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return Extent{reinterpret_cast<std::uintptr_t>(lowest), size};
  }();
  // A coroutine may run on a stack of its own.
  const std::size_t left = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - stack.lowest;
  return left < stack.size ? left : SIZE_MAX;
}

std::optional<LoadedObject> object_containing(const void* address) {
  // dladdr would also search the object's symbols one by one, which takes a millisecond in a large library.
  struct Search {
    std::uintptr_t address, begin = 0, end = 0;
    const char* path = nullptr;
  } search{reinterpret_cast<std::uintptr_t>(address)};
  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* data) {
    Search& wanted = *static_cast<Search*>(data);
    wanted = {wanted.address, UINTPTR_MAX, 0, object->dlpi_name};
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD) continue;
      wanted.begin = std::min(wanted.begin, object->dlpi_addr + segment.p_vaddr);
      wanted.end = std::max(wanted.end, object->dlpi_addr + segment.p_vaddr + segment.p_memsz);
    }
    return wanted.begin <= wanted.address && wanted.address < wanted.end ? 1 : 0;
  };
  if (dl_iterate_phdr(visit, &search) == 0) return std::nullopt;
  return LoadedObject{search.path, search.begin, search.end};
}

bool is_read_only(const void* address) {
  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* wanted) {
    const auto protects = [&](const auto& segment) {
      const bool is_protected =
          segment.p_type == PT_GNU_RELRO || (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0);
      return is_protected &&
             reinterpret_cast<std::uintptr_t>(wanted) - (object->dlpi_addr + segment.p_vaddr) <
                 segment.p_memsz;
    };
    return std::ranges::any_of(std::span(object->dlpi_phdr, object->dlpi_phnum), protects) ? 1 : 0;
  };
  return dl_iterate_phdr(visit, const_cast<void*>(address)) != 0;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

bool can_write(const Path& path) { return access(path.c_str(), W_OK) == 0; }

bool is_private(const Path& path) {
  struct stat file{};
  return lstat(path.c_str(), &file) == 0 && is_private(file);
}

// The file that was opened is the one that is checked, whatever happens to its name meanwhile.
std::optional<std::string> read_private_file(const Path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  std::optional<std::string> text;
  if (struct stat facts{}; fstat(file, &facts) == 0 && is_private(facts)) {
    text.emplace(facts.st_size, '\0');
    if (read(file, text->data(), text->size()) != facts.st_size) text.reset();
  }
  close(file);
  return text;
}

void make_private_folder(const Path& path) { mkdir(path.c_str(), S_IRWXU); }

FileLock::FileLock(const Path& path) {
  int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  // Another user's lock file can still be locked.
  if (file < 0 && access(path.c_str(), R_OK) == 0) file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) throw std::system_error(errno == ENOENT ? EACCES : errno, std::generic_category());
  // A file system without locks is no reason to lose the work.
  while (flock(file, LOCK_EX) != 0 && errno == EINTR) {
  }
  file_ = file;
}

FileLock::~FileLock() {
  const auto file = static_cast<int>(file_);
  flock(file, LOCK_UN);  // A child that was forked meanwhile has the file open too.
  close(file);
}

void replace_file(const Path& path, std::string_view text) {
  const std::string unfinished = path.native() + ".part";
  const int file = open(unfinished.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (struct stat old{}; file >= 0 && stat(path.c_str(), &old) == 0) fchmod(file, old.st_mode);
  for (ssize_t written = 0; file >= 0 && !text.empty() && (written >= 0 || errno == EINTR);) {
    written = write(file, text.data(), text.size());
    text.remove_prefix(std::max<ssize_t>(written, 0));
  }
  const bool is_done =
      file >= 0 && text.empty() && fsync(file) == 0 && rename(unfinished.c_str(), path.c_str()) == 0;
  const int error = errno;
  if (file >= 0) close(file);
  if (is_done) return;
  unlink(unfinished.c_str());
  throw std::system_error(error, std::generic_category());
}

bool may_have_gpu() {
  constexpr std::array kFiles{"/dev/dri", "/dev/kfd",   "/dev/nvidiactl", "/dev/nvgpu",
                              "/dev/dxg", "/dev/mali0", "/dev/kgsl-3d0"};
  static const bool answer =
      std::ranges::any_of(kFiles, [](const char* path) { return access(path, F_OK) == 0; }) ||
      std::getenv("OCL_ICD_VENDORS") != nullptr || std::getenv("OCL_ICD_FILENAMES") != nullptr;
  return answer;
}

// Each driver opens a device file as it starts, which a mere listing of the cards does not.
bool can_start_gpu_driver_freely() {
  std::error_code error;
  for (std::filesystem::directory_iterator open("/proc/self/fd", error), end; !error && open != end;
       open.increment(error)) {
    std::error_code closed;
    const std::filesystem::path name = std::filesystem::read_symlink(*open, closed).filename();
    if (name == "nvidia-uvm" || name == "kfd" || name == "dxg") return true;
  }
  return false;
}

bool lacks_nvidia_files() {
  constexpr std::array kFiles{"/dev/nvidiactl", "/dev/nvidia-uvm"};
  return access("/proc/driver/nvidia", F_OK) == 0 &&
         std::ranges::any_of(kFiles, [](const char* path) { return access(path, F_OK) != 0; });
}

void* open_library(const Path& name, std::string& problem) {
  void* const library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library != nullptr) return library;
  const std::string why = dlerror();
  const bool is_there = name.has_parent_path() && access(name.c_str(), F_OK) == 0;
  if (is_there || !why.starts_with(name.native() + ": cannot open")) problem = why;
  return nullptr;
}

void* loaded_library(const Path& name) { return dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD); }

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

Path path_of_library(void* library) {
  const link_map* map = nullptr;
  return dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

Path path_of_this_code() {
  Dl_info where{};
  return dladdr(reinterpret_cast<void*>(&path_of_this_code), &where) != 0 ? where.dli_fname : "";
}

void forbid_core_dumps() { prctl(PR_SET_DUMPABLE, 0); }

void around_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

}  // namespace omnum::system
