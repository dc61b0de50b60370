#include "runtime/system.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <sstream>
#include <thread>

#include "runtime/windows/api.h"

// It needs the types of windows.h.
#include <shellapi.h>

namespace omnum::system {
namespace {

namespace fs = std::filesystem;

// In characters. No path and no variable is longer.
constexpr DWORD kLongestText = 32768;
constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

HMODULE module_containing(const void* address) {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                     static_cast<LPCWSTR>(address), &module);
  return module;
}

Handle open_file(const Path& path, DWORD access, DWORD disposition) {
  return owned(CreateFileW(path.c_str(), access, kShareAll, nullptr, disposition, FILE_FLAG_BACKUP_SEMANTICS,
                           nullptr));
}

// The loader takes a path only if it is absolute, and has backslashes.
Path for_loader(const Path& name) {
  std::error_code error;
  return name.has_parent_path() ? fs::absolute(name, error).make_preferred() : name;
}

}  // namespace

const std::string_view kProgramSuffix = ".exe", kLibrarySuffix = ".dll";
const std::string_view kCallingConvention = "win64cc ";

Path path_of(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), wide.data(),
                                  static_cast<int>(wide.size())));
  return wide;
}

std::string text_of(const Path& path) {
  const std::wstring& wide = path.native();
  std::string text(3 * wide.size(), '\0');
  text.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), static_cast<int>(wide.size()), text.data(),
                                  static_cast<int>(text.size()), nullptr, nullptr));
  return text;
}

std::string variable(const char* name) {
  const Path wide_name = path_of(name);
  std::wstring value(GetEnvironmentVariableW(wide_name.c_str(), nullptr, 0), L'\0');
  value.resize(GetEnvironmentVariableW(wide_name.c_str(), value.data(), static_cast<DWORD>(value.size())));
  return text_of(value);
}

// Those of `main` are in the system's code page, which may lack a path's characters.
std::vector<std::string> command_line(std::span<char* const> /*of_main*/) {
  int count = 0;
  LPWSTR* const wide = CommandLineToArgvW(GetCommandLineW(), &count);
  std::vector<std::string> words(count);
  std::transform(wide, wide + count, words.begin(), text_of);
  LocalFree(static_cast<void*>(wide));
  return words;
}

Path cache_folder() {
  const std::string local = variable("LOCALAPPDATA");
  return local.empty() ? Path() : path_of(local) / "omnum" / "cache";
}

// Large pages need a privilege that users lack.
void* map_pages(std::size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void unmap_pages(void* address, std::size_t /*bytes*/) { VirtualFree(address, 0, MEM_RELEASE); }

// No call moves pages, or frees a part of an allocation.
void* resize_pages(void* address, std::size_t bytes, std::size_t /*new_bytes*/) {
  unmap_pages(address, bytes);
  return nullptr;
}

ExecutableCode::ExecutableCode(std::string_view code)
    : address_(map_pages(code.size())), bytes_(code.size()) {
  if (address_ == nullptr) throw std::bad_alloc();
  std::memcpy(address_, code.data(), bytes_);
  if (DWORD before = 0; VirtualProtect(address_, bytes_, PAGE_EXECUTE_READ, &before) == FALSE) {
    const std::error_code error = last_error();
    unmap_pages(address_, bytes_);
    throw std::system_error(error, "the system refuses executable memory");
  }
  FlushInstructionCache(GetCurrentProcess(), address_, bytes_);
}

ExecutableCode::~ExecutableCode() { unmap_pages(address_, bytes_); }

int current_processor() { return static_cast<int>(GetCurrentProcessorNumber()); }

// Windows wakes a thread on an idle processor if there is one.
void avoid_processor(int /*processor*/) {}

// Any lower priority would starve the thread while the program is busy, and the program may be waiting for it.
void lower_thread_priority() {}

std::size_t stack_left() {
  ULONG_PTR lowest = 0;
  ULONG_PTR highest = 0;
  GetCurrentThreadStackLimits(&lowest, &highest);
  const std::size_t left = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - lowest;
  return left < highest - lowest ? left : SIZE_MAX;
}

std::optional<LoadedObject> object_containing(const void* address) {
  const HMODULE module = module_containing(address);
  if (module == nullptr) return std::nullopt;
  const auto* const image = reinterpret_cast<const char*>(module);
  const auto& headers = *reinterpret_cast<const IMAGE_NT_HEADERS*>(
      image + reinterpret_cast<const IMAGE_DOS_HEADER*>(image)->e_lfanew);
  const auto begin = reinterpret_cast<std::uintptr_t>(image);
  return LoadedObject{module != GetModuleHandleW(nullptr) ? text_of(path_of_library(module)) : "", begin,
                      begin + headers.OptionalHeader.SizeOfImage};
}

bool is_read_only(const void* address) {
  MEMORY_BASIC_INFORMATION region{};
  return VirtualQuery(address, &region, sizeof region) != 0 && region.Type == MEM_IMAGE &&
         (region.Protect & (PAGE_READONLY | PAGE_EXECUTE | PAGE_EXECUTE_READ)) != 0;
}

std::string host_name() { return variable("COMPUTERNAME"); }

bool can_write(const Path& path) { return open_file(path, FILE_WRITE_DATA, OPEN_EXISTING) != nullptr; }

// Windows keeps other users out of a profile, and lets them write nearly anywhere else.
bool is_private(const Path& path) {
  std::error_code error;
  const Path real = fs::canonical(path, error);
  return !error && std::ranges::any_of(std::array{"USERPROFILE", "LOCALAPPDATA"}, [&](const char* name) {
    const Path own = fs::canonical(path_of(variable(name)), error);
    return !error && !variable(name).empty() && std::ranges::mismatch(own, real).in1 == own.end();
  });
}

std::optional<std::string> read_private_file(const Path& path) {
  std::ostringstream text;
  if (!is_private(path) || !(text << std::ifstream(path, std::ios::binary).rdbuf())) return std::nullopt;
  return std::move(text).str();
}

void make_private_folder(const Path& path) { CreateDirectoryW(path.c_str(), nullptr); }

FileLock::FileLock(const Path& path) {
  Handle file = open_file(path, GENERIC_READ, OPEN_ALWAYS);
  if (!file) throw std::system_error(last_error());
  // A file system without locks is no reason to lose the work.
  OVERLAPPED start{};
  LockFileEx(file.get(), LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &start);
  file_ = reinterpret_cast<std::intptr_t>(file.release());
}

FileLock::~FileLock() {
  const Handle file(reinterpret_cast<HANDLE>(file_));  // NOLINT(performance-no-int-to-ptr)
  UnlockFile(file.get(), 0, 0, 1, 0);
}

void replace_file(const Path& path, std::string_view text) {
  // A file can't be replaced while a reader or a virus scanner has it open.
  constexpr int kMostTries = 100;
  constexpr std::chrono::milliseconds kPause{20};
  const Path unfinished = Path(path) += ".part";
  const auto write = [&] {
    const Handle file = open_file(unfinished, GENERIC_WRITE, CREATE_ALWAYS);
    DWORD written = 0;
    return file &&
                   WriteFile(file.get(), text.data(), static_cast<DWORD>(text.size()), &written, nullptr) !=
                       FALSE &&
                   FlushFileBuffers(file.get()) != FALSE
               ? std::error_code()
               : last_error();
  };
  std::error_code error = write();
  for (int tries = error ? 0 : kMostTries; tries > 0; --tries, std::this_thread::sleep_for(kPause)) {
    if (MoveFileExW(unfinished.c_str(), path.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) !=
        FALSE)
      return;
    error = last_error();
  }
  DeleteFileW(unfinished.c_str());
  throw std::system_error(error);
}

// A card's driver puts one of these into the system's folder.
bool may_have_gpu() {
  static const bool answer = [] {
    std::array<wchar_t, MAX_PATH> folder{};
    GetSystemDirectoryW(folder.data(), folder.size());
    std::error_code error;
    return std::ranges::any_of(std::array{"OpenCL.dll", "nvcuda.dll"}, [&](const char* name) {
      return fs::exists(Path(folder.data()) / name, error);
    });
  }();
  return answer;
}

bool can_start_gpu_driver_freely() { return true; }

bool lacks_nvidia_files() { return false; }

// The current folder and PATH are not searched, since anybody may have put a library there.
void* open_library(const Path& name, std::string& problem) {
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);  // Else a damaged library would bring up a window.
  const DWORD places =
      LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (name.has_parent_path() ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);
  const HMODULE library = LoadLibraryExW(for_loader(name).c_str(), nullptr, places);
  const std::error_code why = last_error();
  SetThreadErrorMode(mode, nullptr);
  if (std::error_code error; library == nullptr && (why.value() != ERROR_MOD_NOT_FOUND ||
                                                    (name.has_parent_path() && fs::exists(name, error))))
    problem = text_of(name) + ": " + why.message();
  return library;
}

void* loaded_library(const Path& name) {
  HMODULE library = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN, for_loader(name).c_str(), &library);
  return library;
}

void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

Path path_of_library(void* library) {
  std::wstring path(kLongestText, L'\0');
  path.resize(GetModuleFileNameW(static_cast<HMODULE>(library), path.data(), kLongestText));
  return path;
}

Path path_of_this_code() {
  return path_of_library(module_containing(reinterpret_cast<const void*>(&path_of_this_code)));
}

void forbid_core_dumps() { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX); }

void around_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

// Our threads outlive any call, so a program that frees the library must not unload it.
[[maybe_unused]] static void* const kPinned = loaded_library(path_of_this_code());

}  // namespace omnum::system
