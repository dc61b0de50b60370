#include "runtime/system.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <span>
#include <system_error>
#include <thread>

namespace omnum::system {
namespace {

bool is_private(const struct stat& file) {
  return !S_ISLNK(file.st_mode) && file.st_uid == geteuid() && (file.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// As exec takes them.
std::vector<char*> words_of(const std::vector<std::string>& command) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return words;
}

void reap(pid_t child) {
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace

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

std::size_t physical_memory() {
  static const auto bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return bytes;
}

std::size_t usable_memory() {
  static const std::size_t bytes = [] {
    std::size_t least = physical_memory();
    // A container sees its own group at the root, in either version. "max" is no number.
    for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
      if (std::size_t limit = 0; std::ifstream(path) >> limit) least = std::min(least, limit);
    }
    return least;
  }();
  return bytes;
}

std::optional<std::size_t> address_space_limit() {
  rlim_t least = RLIM_INFINITY;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) least = std::min(least, limit.rlim_cur);
  }
  return least != RLIM_INFINITY ? std::optional<std::size_t>(least) : std::nullopt;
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

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

bool can_write(const char* path) { return access(path, W_OK) == 0; }

bool is_private(const char* path) {
  struct stat file{};
  return lstat(path, &file) == 0 && is_private(file);
}

// The file that was opened is the one that is checked, whatever happens to its name meanwhile.
std::optional<std::string> read_private_file(const char* path) {
  const int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  std::optional<std::string> text;
  if (struct stat facts{}; fstat(file, &facts) == 0 && is_private(facts)) {
    text.emplace(facts.st_size, '\0');
    if (read(file, text->data(), text->size()) != facts.st_size) text.reset();
  }
  close(file);
  return text;
}

void make_private_folder(const char* path) { mkdir(path, S_IRWXU); }

FileLock::FileLock(const std::string& path) : file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  // Another user's lock file can still be locked.
  if (file_ < 0 && access(path.c_str(), R_OK) == 0) file_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file_ < 0) throw std::system_error(errno == ENOENT ? EACCES : errno, std::generic_category());
  // A file system without locks is no reason to lose the work.
  while (flock(file_, LOCK_EX) != 0 && errno == EINTR) {
  }
}

FileLock::~FileLock() {
  flock(file_, LOCK_UN);  // A child that was forked meanwhile has the file open too.
  close(file_);
}

void replace_file(const std::string& path, std::string_view text) {
  const std::string unfinished = path + ".part";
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

// Each opens a device file as it starts, which a mere listing of the cards does not.
bool has_started_gpu_driver() {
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

void* open_library(const std::string& name, std::string& problem) {
  void* const library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) problem = dlerror();
  return library;
}

void* loaded_library(const std::string& name) {
  return dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
}

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

std::string path_of_library(void* library) {
  const link_map* map = nullptr;
  return dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

std::string path_of_this_code() {
  Dl_info where{};
  return dladdr(reinterpret_cast<void*>(&path_of_this_code), &where) != 0 ? where.dli_fname : "";
}

std::optional<std::string> output_of(const std::vector<std::string>& command, std::chrono::seconds limit) {
  std::vector<char*> words = words_of(command);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return std::nullopt;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int file : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&files, ends[1], file);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const bool started = posix_spawn(&child, words[0], &files, nullptr, words.data(), environ) == 0;
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]);

  std::string output;
  bool ended = false;
  for (const auto end = std::chrono::steady_clock::now() + limit;
       started && !ended && std::chrono::steady_clock::now() < end;) {
    pollfd wanted{ends[0], POLLIN, 0};
    if (poll(&wanted, 1, 100) <= 0) continue;
    std::array<char, 4096> part{};
    const ssize_t size = read(ends[0], part.data(), part.size());
    ended = size == 0;
    output.append(part.data(), std::max<ssize_t>(size, 0));
  }
  close(ends[0]);
  if (started && !ended) kill(child, SIGKILL);
  if (started) reap(child);
  return ended ? std::optional(output) : std::nullopt;
}

void forbid_core_dumps() { prctl(PR_SET_DUMPABLE, 0); }

Channel::Channel(const std::vector<std::string>& command, bool has_least_priority) {
  std::vector<char*> words = words_of(command);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "no channel could be opened");
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int file : {STDIN_FILENO, STDOUT_FILENO})
    posix_spawn_file_actions_adddup2(&files, ends[1], file);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t options;
  posix_spawnattr_init(&options);
  posix_spawnattr_setflags(&options, POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawn(&child_, words[0], &files, &options, words.data(), environ);
  posix_spawnattr_destroy(&options);
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]);
  if (error != 0) {
    close(ends[0]);
    throw std::system_error(error, std::generic_category(), command[0] + " could not be started");
  }
  socket_ = ends[0];
  // Unlike any niceness, this has its processor count as idle, so that our threads are still woken on it.
  if (const sched_param none{}; has_least_priority) sched_setscheduler(child_, SCHED_IDLE, &none);
}

Channel::~Channel() {
  close(socket_);
  if (child_ == 0 || waitpid(child_, nullptr, WNOHANG) != 0) return;
  kill(child_, SIGKILL);
  reap(child_);
}

bool Channel::exchange(std::string_view& unsent, std::string& reply, std::chrono::milliseconds wait) {
  if (child_ != 0 && waitpid(child_, nullptr, WNOHANG) != 0) child_ = 0;
  pollfd wanted{socket_, static_cast<short>(unsent.empty() ? POLLIN : POLLOUT), 0};
  if (poll(&wanted, 1, static_cast<int>(wait.count())) <= 0) return true;
  ssize_t size = 0;
  if (!unsent.empty()) {
    size = send(socket_, unsent.data(), unsent.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    unsent.remove_prefix(std::max<ssize_t>(size, 0));
  } else {
    std::array<char, 4096> part{};
    size = recv(socket_, part.data(), part.size(), MSG_DONTWAIT);
    reply.append(part.data(), std::max<ssize_t>(size, 0));
  }
  return size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}

void around_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

}  // namespace omnum::system
