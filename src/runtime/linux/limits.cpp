#include "runtime/system_limits.h"

#include <link.h>
#include <sched.h>
#include <strings.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>
#include <vector>

#include "runtime/linux/control_groups.h"
#include "runtime/system.h"

namespace omnum::system {
namespace {

namespace fs = std::filesystem;

// Empty if it can't be read.
std::string contents_of(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// Without a limit a file has "max" or -1.
void tighten(GroupLimits& limits, const fs::path& group) {
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (std::size_t bytes = 0; std::ifstream(group / name) >> bytes)
      limits.memory = std::min(limits.memory.value_or(bytes), bytes);
  }
  std::istringstream bandwidth(contents_of(group / "cpu.max") + contents_of(group / "cpu.cfs_quota_us") +
                               " " + contents_of(group / "cpu.cfs_period_us"));
  if (std::int64_t quota = 0, period = 0; bandwidth >> quota >> period && quota > 0 && period > 0) {
    const auto count = static_cast<int>(std::min<std::int64_t>((quota - 1) / period + 1, INT_MAX));
    limits.processors = std::min(limits.processors.value_or(count), count);
  }
}

const GroupLimits& own_group_limits() {
  static const GroupLimits limits = read_group_limits("/proc/self/cgroup", "/sys/fs/cgroup");
  return limits;
}

// Of a process's main thread.
cpu_set_t affinity_of(pid_t process) {
  cpu_set_t allowed;
  if (sched_getaffinity(process, sizeof allowed, &allowed) == 0) return allowed;
  CPU_ZERO(&allowed);
  for (unsigned i = 0; i < std::thread::hardware_concurrency(); ++i) CPU_SET(i, &allowed);
  return allowed;
}

// GNU's runtime pins the main thread as it is loaded. Its places are what the process had before. The other runtimes pin
// it only when they first run, and a question would start them.
void add_openmp_places(cpu_set_t& processors) {
  std::string path;
  const auto find = [](dl_phdr_info* object, std::size_t /*size*/, void* found) {
    if (!fs::path(object->dlpi_name).filename().string().starts_with("libgomp")) return 0;
    *static_cast<std::string*>(found) = object->dlpi_name;
    return 1;
  };
  void* const library = dl_iterate_phdr(find, &path) != 0 ? loaded_library(path) : nullptr;
  if (library == nullptr) return;
  const auto places = reinterpret_cast<int (*)()>(find_symbol(library, "omp_get_num_places"));
  const auto size_of = reinterpret_cast<int (*)(int)>(find_symbol(library, "omp_get_place_num_procs"));
  const auto list = reinterpret_cast<void (*)(int, int*)>(find_symbol(library, "omp_get_place_proc_ids"));
  for (int place = 0; places != nullptr && size_of != nullptr && list != nullptr && place < places();
       ++place) {
    std::vector<int> members(size_of(place));
    list(place, members.data());
    for (const int member : members) CPU_SET(member, &processors);
  }
}

// If OpenMP has been told to bind threads: the processors that the process had without that.
const std::optional<cpu_set_t>& processors_before_binding() {
  static const auto processors = []() -> std::optional<cpu_set_t> {
    const auto binds = [](const char* variable) {
      const char* const value = std::getenv(variable);
      return value != nullptr && *value != 0 && strcasecmp(value, "false") != 0 &&
             strcasecmp(value, "disabled") != 0;
    };
    if (std::ranges::none_of(std::array{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"},
                             binds))
      return std::nullopt;
    cpu_set_t all = affinity_of(getpid());
    add_openmp_places(all);
    return all;
  }();
  return processors;
}

cpu_set_t own_processors() {
  const std::optional<cpu_set_t>& unbound = processors_before_binding();
  return unbound ? *unbound : affinity_of(getpid());
}

int count_within_quota(const cpu_set_t& processors) {
  return std::clamp(CPU_COUNT(&processors), 1, own_group_limits().processors.value_or(INT_MAX));
}

// A process's name and command, without the numbers by which the workers of one pool differ.
std::string kind_of_process(const std::string& id) {
  std::string text = contents_of("/proc/" + id + "/comm") + contents_of("/proc/" + id + "/cmdline");
  std::erase_if(text, [](char c) { return c >= '0' && c <= '9'; });
  return text;
}

const pid_t kLoadingProcess = getpid();

// Empty if it can't be told.
std::string parent_of(const std::string& id) {
  const std::string status = contents_of("/proc/" + id + "/status");
  std::string parent;
  if (const std::size_t at = status.find("\nPPid:"); at != std::string::npos)
    std::istringstream(status.substr(at + 6)) >> parent;
  return parent;
}

bool is_worker(const std::string& id) {
  const std::string command = contents_of("/proc/" + id + "/cmdline");
  return (id == "self" && getpid() != kLoadingProcess) ||
         command.find("from multiprocessing.") != std::string::npos ||
         (!command.empty() && command == contents_of("/proc/" + parent_of(id) + "/cmdline"));
}

// The others are its parent's children of the same kind. So it need not matter how they were started, nor whether the
// parent has imported omnum. That may be a worker too.
int workers_beside(const std::string& id) {
  if (!is_worker(id)) return 1;
  const std::string parent = parent_of(id);
  const std::string own_kind = kind_of_process(id);
  int count = 0;
  std::error_code error;
  for (fs::directory_iterator thread("/proc/" + parent + "/task", error), end; !error && thread != end;
       thread.increment(error)) {
    std::ifstream children(thread->path() / "children");
    for (std::string child; children >> child;) count += kind_of_process(child) == own_kind ? 1 : 0;
  }
  return std::min(std::max(count, 1) * workers_beside(parent), CPU_SETSIZE);
}

}  // namespace

GroupLimits read_group_limits(const std::string& memberships, const std::string& mount) {
  GroupLimits limits;
  // A container may see its own group at the root, under whatever name the host has for it.
  for (const char* root : {"", "cpu", "memory"}) tighten(limits, fs::path(mount) / root);
  std::ifstream lines(memberships);
  for (std::string id, controllers, path;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    // Version 1 has a tree for each controller, and version 2 has one with no name.
    for (const std::string root : {"", "cpu", "memory"}) {
      if (("," + controllers + ",").find("," + root + ",") == std::string::npos) continue;
      for (fs::path group = fs::path(path).relative_path(); !group.empty(); group = group.parent_path())
        tighten(limits, fs::path(mount) / root / group);
    }
  }
  return limits;
}

std::size_t physical_memory() {
  static const auto bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return bytes;
}

std::size_t usable_memory() {
  return std::min(physical_memory(), own_group_limits().memory.value_or(SIZE_MAX));
}

std::optional<std::size_t> address_space_limit() {
  rlim_t least = RLIM_INFINITY;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) least = std::min(least, limit.rlim_cur);
  }
  return least != RLIM_INFINITY ? std::optional<std::size_t>(least) : std::nullopt;
}

int usable_processors() { return count_within_quota(own_processors()); }

bool is_worker() { return is_worker("self"); }

int share_of_processors(int ranks) {
  const cpu_set_t own = own_processors();
  // Whoever started them may have bound each to a part already. So it is the starter's processors that are divided.
  cpu_set_t all = affinity_of(getppid());
  CPU_OR(&all, &all, &own);
  return std::clamp(count_within_quota(all) / ranks / workers_beside("self"), 1, count_within_quota(own));
}

void leave_openmp_place() {
  if (const std::optional<cpu_set_t>& all = processors_before_binding())
    sched_setaffinity(0, sizeof *all, &*all);
}

}  // namespace omnum::system
