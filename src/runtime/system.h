// Calls to the operating system. Each system has a folder beside this file, with all of its own code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace omnum::system {

extern const std::string_view kProgramSuffix, kLibrarySuffix;
// That of C functions, as LLVM's IR writes it. The triple is Linux's everywhere, so that one linker serves.
extern const std::string_view kCallingConvention;

// Text is bytes on Linux and UTF-8 on Windows, as Python's `os.fsencode` gives it. A path's own conversions from and to
// a string go through Windows' code page, so only these two may be used.
using Path = std::filesystem::path;
Path path_of(std::string_view text);
std::string text_of(const Path& path);

// Of the environment. Empty if it is not set.
std::string variable(const char* name);
std::vector<std::string> command_line(std::span<char* const> of_main);
// Ours, among the user's caches. Empty if the user has none.
Path cache_folder();

constexpr std::size_t kHugePage = std::size_t{2} << 20U;

// Zeroed pages, huge ones where the system has them. Null if there are none to be had.
void* map_pages(std::size_t bytes);
void unmap_pages(void* address, std::size_t bytes);
// Gives the pages of a mapping to one of another size, which spares the system from zeroing so many. The old mapping is gone,
// even if the result is null.
void* resize_pages(void* address, std::size_t bytes, std::size_t new_bytes);

// A copy of machine code at the start of a page. It is written first, and only then made executable.
class ExecutableCode {
 public:
  // Throws std::system_error where the system refuses that.
  explicit ExecutableCode(std::string_view code);
  ExecutableCode(const ExecutableCode&) = delete;
  ExecutableCode& operator=(const ExecutableCode&) = delete;
  ~ExecutableCode();

  void* address() const { return address_; }

 private:
  void* address_;
  std::size_t bytes_;
};

int current_processor();
// Keeps the calling thread off that one of its processors, in place of any that it avoided before.
void avoid_processor(int processor);

// The calling thread gets about a third as much of a busy processor as the others.
void lower_thread_priority();

// The bytes of stack that the calling thread has left. The largest size if that can't be told.
std::size_t stack_left();

// A library or a program that is mapped into the process.
struct LoadedObject {
  std::string path;  // empty for the program
  std::uintptr_t begin = UINTPTR_MAX, end = 0;
};
std::optional<LoadedObject> object_containing(const void* address);
// True for a loaded object's code and constants.
bool is_read_only(const void* address);

std::string host_name();
bool can_write(const Path& path);

// A private file or folder is the user's own, and no other user may write it or choose where it leads.
bool is_private(const Path& path);
std::optional<std::string> read_private_file(const Path& path);
// Its parent exists.
void make_private_folder(const Path& path);

// Waits until no other process holds one on the same path. Throws std::system_error.
class FileLock {
 public:
  explicit FileLock(const Path& path);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  std::intptr_t file_;
};

// Even after a power cut, the file has all of the old text or all of the new. Writers must take turns.
// Throws std::system_error.
void replace_file(const Path& path, std::string_view text);

// False if the machine shows no sign of any GPU driver.
bool may_have_gpu();

// True if no forked child could lose its card by that: CUDA or ROCm has started in this process, or there are no forks.
bool can_start_gpu_driver_freely();

// True if NVIDIA's driver would have to make a device file when it starts, for which it forks.
bool lacks_nvidia_files();

// It stays for the life of the process. Else null, and `problem` says why, unless there is no such file.
void* open_library(const Path& name, std::string& problem);
// Null unless the process has it already.
void* loaded_library(const Path& name);
void* find_symbol(void* library, const char* name);
// Each is empty if it can't be told.
Path path_of_library(void* library);
Path path_of_this_code();

void forbid_core_dumps();

// `before` hooks run in the reverse order of registration, the others in that order.
void around_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

}  // namespace omnum::system
