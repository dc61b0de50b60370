// A helper has a hidden console, so it gets no Ctrl-C, and inherits no handle but its pipe. It is in a job, which ends it
// and its own children when our handle is closed, however this process ends.
#include <array>
#include <atomic>
#include <bit>
#include <utility>
#include <vector>

#include "runtime/system.h"
#include "runtime/system_helpers.h"
#include "runtime/windows/api.h"

namespace omnum::system {
namespace {

constexpr DWORD kPipeBytes = 1U << 16U;

// As the C runtime splits it again: backslashes are doubled only before a quotation mark.
std::wstring line_of(const std::vector<std::string>& command) {
  std::string line;
  for (const std::string& word : command) {
    std::size_t backslashes = 0;
    line += line.empty() ? "\"" : " \"";
    for (const char c : word) {
      if (c == '"') line.append(backslashes + 1, '\\');
      backslashes = c == '\\' ? backslashes + 1 : 0;
      line += c;
    }
    line.append(backslashes, '\\') += '"';
  }
  return path_of(line);
}

// The only handles that a new process inherits.
class Inheritance {
 public:
  explicit Inheritance(std::span<HANDLE> handles) {
    SIZE_T bytes = 0;
    InitializeProcThreadAttributeList(nullptr, 1, 0, &bytes);
    memory_.resize(bytes);
    InitializeProcThreadAttributeList(list(), 1, 0, &bytes);
    UpdateProcThreadAttribute(list(), 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                              static_cast<void*>(handles.data()), handles.size_bytes(), nullptr, nullptr);
  }
  Inheritance(const Inheritance&) = delete;
  Inheritance& operator=(const Inheritance&) = delete;
  ~Inheritance() { DeleteProcThreadAttributeList(list()); }

  LPPROC_THREAD_ATTRIBUTE_LIST list() {
    return reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(memory_.data());
  }

 private:
  std::vector<std::byte> memory_;
};

}  // namespace

struct Channel::Shared {
  Handle job = owned(CreateJobObjectW(nullptr, nullptr));
  Handle pipe;
  Handle finished = owned(CreateEventW(nullptr, TRUE, FALSE, nullptr));
  PTP_TIMER idle_timer = CreateThreadpoolTimer(
      [](PTP_CALLBACK_INSTANCE /*call*/, void* job, PTP_TIMER /*timer*/) { TerminateJobObject(job, 0); },
      job.get(), nullptr);

  // One transfer at a time is under way.
  enum class Transfer : std::uint8_t { None, Sending, Receiving } transfer = Transfer::None;
  OVERLAPPED progress{};
  std::array<char, kPipeBytes> bytes;

  Shared() = default;
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;
  ~Shared() {
    if (idle_timer != nullptr) {
      SetThreadpoolTimer(idle_timer, nullptr, 0, 0);
      WaitForThreadpoolTimerCallbacks(idle_timer, TRUE);
      CloseThreadpoolTimer(idle_timer);
    }
    // The system writes to `progress` and `bytes` until the transfer has ended.
    if (DWORD size = 0; transfer != Transfer::None && CancelIoEx(pipe.get(), &progress) != FALSE)
      GetOverlappedResult(pipe.get(), &progress, &size, TRUE);
  }

  // Only a named pipe can be waited on with a time limit. Gives the helper's end.
  Handle connect(SECURITY_ATTRIBUTES& inherited) {
    static std::atomic<unsigned> count{0};
    // A process may have several copies of this code, which the address tells apart.
    const std::wstring name = LR"(\\.\pipe\omnum-)" + std::to_wstring(GetCurrentProcessId()) + L'-' +
                              std::to_wstring(reinterpret_cast<std::uintptr_t>(&count)) + L'-' +
                              std::to_wstring(count++);
    pipe = owned(CreateNamedPipeW(name.c_str(),
                                  PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
                                  PIPE_REJECT_REMOTE_CLIENTS, 1, kPipeBytes, kPipeBytes, 0, nullptr));
    if (!pipe) return nullptr;
    return owned(
        CreateFileW(name.c_str(), GENERIC_READ | GENERIC_WRITE, 0, &inherited, OPEN_EXISTING, 0, nullptr));
  }

  bool start(const std::vector<std::string>& command, Options options) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
    SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits, sizeof limits);
    SECURITY_ATTRIBUTES inherited{.nLength = sizeof inherited, .bInheritHandle = TRUE};
    const Handle nowhere =
        owned(CreateFileW(L"NUL", GENERIC_WRITE, FILE_SHARE_WRITE, &inherited, OPEN_EXISTING, 0, nullptr));
    const Handle theirs = connect(inherited);
    if (!theirs || !nowhere || idle_timer == nullptr) return false;

    std::array handles{theirs.get(), nowhere.get()};
    Inheritance inheritance(handles);
    STARTUPINFOEXW startup{.StartupInfo = {.cb = sizeof startup,
                                           .dwFlags = STARTF_USESTDHANDLES,
                                           .hStdInput = theirs.get(),
                                           .hStdOutput = theirs.get(),
                                           .hStdError = (options.keeps_errors ? theirs : nowhere).get()},
                           .lpAttributeList = inheritance.list()};
    const DWORD flags = CREATE_NO_WINDOW | CREATE_SUSPENDED | EXTENDED_STARTUPINFO_PRESENT |
                        (options.has_least_priority ? IDLE_PRIORITY_CLASS : 0);
    PROCESS_INFORMATION started{};
    if (CreateProcessW(path_of(command[0]).c_str(), line_of(command).data(), nullptr, nullptr, TRUE, flags,
                       nullptr, nullptr, &startup.StartupInfo, &started) == FALSE)
      return false;
    const Handle process(started.hProcess);
    const Handle thread(started.hThread);
    // Without a job it still ends when the pipe does.
    AssignProcessToJobObject(job.get(), process.get());
    ResumeThread(thread.get());
    return true;
  }

  bool begin_transfer(std::string_view& unsent) {
    const auto size = static_cast<DWORD>(unsent.copy(bytes.data(), bytes.size()));
    unsent.remove_prefix(size);
    progress = {.hEvent = finished.get()};
    const BOOL is_done = size > 0 ? WriteFile(pipe.get(), bytes.data(), size, nullptr, &progress)
                                  : ReadFile(pipe.get(), bytes.data(), kPipeBytes, nullptr, &progress);
    if (is_done == FALSE && GetLastError() != ERROR_IO_PENDING) return false;
    transfer = size > 0 ? Transfer::Sending : Transfer::Receiving;
    return true;
  }

  void end_helper_after(std::chrono::milliseconds delay) const {
    // A negative time is one from now, in tenths of a microsecond.
    auto time = std::bit_cast<FILETIME>(-10'000 * delay.count());
    SetThreadpoolTimer(idle_timer, &time, 0, 0);
  }
};

Channel::Channel(const std::vector<std::string>& command, Options options)
    : shared_(std::make_shared<Shared>()) {
  if (shared_->start(command, options)) return;
  const std::error_code error = last_error();
  throw std::system_error(error, command[0] + " could not be started");
}

Channel::~Channel() = default;

bool Channel::exchange(std::string_view& unsent, std::string& reply, std::chrono::milliseconds wait) {
  using enum Shared::Transfer;
  Shared& shared = *shared_;
  shared.end_helper_after(wait + kLongestIdle);
  if (shared.transfer == None && !shared.begin_transfer(unsent)) return false;
  if (WaitForSingleObject(shared.finished.get(), static_cast<DWORD>(wait.count())) == WAIT_TIMEOUT)
    return true;
  DWORD size = 0;
  const bool is_done = GetOverlappedResult(shared.pipe.get(), &shared.progress, &size, TRUE) != FALSE;
  if (std::exchange(shared.transfer, None) == Receiving) reply.append(shared.bytes.data(), size);
  return is_done;
}

}  // namespace omnum::system
