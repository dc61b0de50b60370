#include <algorithm>
#include <bit>
#include <map>
#include <string_view>

#include "runtime/system_limits.h"
#include "runtime/windows/api.h"

// It needs the types of windows.h.
#include <tlhelp32.h>

namespace omnum::system {
namespace {

// The others are its parent's children that run the same program. In a virtual environment too, since multiprocessing
// starts the interpreter itself there, and not its launcher.
int workers_beside() {
  std::map<DWORD, std::pair<DWORD, std::wstring>> kinds;
  const Handle all = owned(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0));
  PROCESSENTRY32W each{.dwSize = sizeof each};
  for (BOOL found = Process32FirstW(all.get(), &each); found != FALSE;
       found = Process32NextW(all.get(), &each))
    kinds[each.th32ProcessID] = {each.th32ParentProcessID, each.szExeFile};
  const auto own = kinds[GetCurrentProcessId()];
  return static_cast<int>(std::ranges::count(kinds, own, &decltype(kinds)::value_type::second));
}

}  // namespace

std::size_t physical_memory() {
  static const std::size_t bytes = [] {
    MEMORYSTATUSEX status{.dwLength = sizeof status};
    GlobalMemoryStatusEx(&status);
    return status.ullTotalPhys;
  }();
  return bytes;
}

std::size_t usable_memory() { return std::min(physical_memory(), address_space_limit().value_or(SIZE_MAX)); }

// A job's limit is on committed memory, and an allocation beyond it fails, as under `ulimit -d`.
std::optional<std::size_t> address_space_limit() {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION job{};
  QueryInformationJobObject(nullptr, JobObjectExtendedLimitInformation, &job, sizeof job, nullptr);
  const DWORD flags = job.BasicLimitInformation.LimitFlags;
  const std::size_t least =
      std::min((flags & JOB_OBJECT_LIMIT_PROCESS_MEMORY) != 0 ? job.ProcessMemoryLimit : SIZE_MAX,
               (flags & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0 ? job.JobMemoryLimit : SIZE_MAX);
  return least != SIZE_MAX ? std::optional(least) : std::nullopt;
}

// A mask covers one group of up to 64 processors. A process that nobody has confined may use every group.
int usable_processors() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  return std::max(
      own == all ? static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)) : std::popcount(own), 1);
}

bool is_worker() {
  return std::wstring_view(GetCommandLineW()).find(L"--multiprocessing-fork") != std::wstring_view::npos;
}

int share_of_processors(int ranks) {
  return std::max(usable_processors() / ranks / (is_worker() ? workers_beside() : 1), 1);
}

// A new thread has the affinity of its process, and not that of the thread that made it.
void leave_openmp_place() {}

}  // namespace omnum::system
