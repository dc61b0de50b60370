// On Linux, a child that was made with no exit signal is hidden from `wait`, until it calls `exec`. So a helper's parent is a
// keeper: such a child, which never does. The keeper has descriptors of its own but shares our memory, and carries bytes
// between that and the helper's socket. A thread of ours only waits to reap it.
//
// The keeper runs on that thread's thread-local storage, and anybody may kill it. So it makes system calls and nothing
// else: it takes no lock, and allocates nothing.
#include "runtime/system_helpers.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <climits>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>

#include "runtime/system_limits.h"

// The sanitizers take the plain name for a fork.
extern "C" int __clone(int (*run)(void*), void* stack, int flags, void* argument, ...);  // NOLINT

namespace omnum::system {
namespace {

using std::chrono::milliseconds;

// A helper that has the least priority may need longer than this to end, and is then left to it.
constexpr milliseconds kLongestEnd{200};
// How often a keeper that waits for its helper looks whether it is still wanted.
constexpr int kLookMilliseconds = 5;

// Whose turn it is. Both sides sleep on this word.
enum Turn : std::uint8_t { kOurs, kToSend, kToReceive, kReceived, kClosing, kEnded };

}  // namespace

struct Channel::Shared {
  std::vector<std::string> command;
  std::vector<char*> words;
  Options options;
  pid_t owner = getpid();
  int start_error = 0;

  std::atomic<std::uint32_t> turn{kOurs};
  std::size_t size = 0;
  std::array<char, 1U << 16U> bytes;
  alignas(64) std::array<char, 1U << 17U> stack;

  bool pass(std::uint32_t from, Turn to) {
    if (!turn.compare_exchange_strong(from, to)) return false;
    syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, INT_MAX);
    return true;
  }

  // Gives the turn, which is still `present` if the time ran out.
  std::uint32_t wait_past(std::uint32_t present, milliseconds longest) {
    const timespec time{longest.count() / 1000, longest.count() % 1000 * 1'000'000};
    syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, present, &time);
    return turn;
  }
};

namespace {

using Shared = Channel::Shared;

// To count up to the limit of descriptors would take minutes in some containers.
void close_all_descriptors() {
  constexpr long kCloseRange = 436;  // from Linux 5.9 on
  if (syscall(kCloseRange, 0U, UINT_MAX, 0U) == 0) return;
  close(STDIN_FILENO);  // Then there is one to spare.
  const int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
  alignas(dirent64) std::array<char, 4096> entries;
  for (long size = 0; (size = syscall(SYS_getdents64, folder, entries.data(), entries.size())) > 0;) {
    for (long at = 0; at < size;) {
      const auto& entry = *reinterpret_cast<const dirent64*>(&entries[at]);
      int number = folder;
      std::from_chars(entry.d_name, entry.d_name + std::strlen(entry.d_name), number);
      if (number != folder) close(number);
      at += entry.d_reclen;
    }
  }
  close(folder);
}

// In a child that shares our memory until its `exec`. Its signals stay blocked.
int become_helper(void* argument) {
  auto& [shared, socket] = *static_cast<std::pair<Shared*, int>*>(argument);
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Unlike any niceness, this has its processor count as idle, so that our threads are still woken on it.
  if (const sched_param none{}; shared->options.has_least_priority) sched_setscheduler(0, SCHED_IDLE, &none);
  const int channel = fcntl(socket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  dup2(channel, STDIN_FILENO);
  dup2(channel, STDOUT_FILENO);
  const int errors = shared->options.keeps_errors ? channel : open("/dev/null", O_WRONLY);
  if (errors >= 0) dup2(errors, STDERR_FILENO);
  execv(shared->words[0], shared->words.data());
  shared->start_error = errno;
  return 1;
}

// False if the helper has ended, or is no longer wanted.
bool carry(Shared& shared, int socket, std::uint32_t turn) {
  for (std::size_t sent = 0; shared.turn == turn;) {
    pollfd wanted{socket, static_cast<short>(turn == kToSend ? POLLOUT : POLLIN), 0};
    if (poll(&wanted, 1, kLookMilliseconds) <= 0) continue;
    const ssize_t size =
        turn == kToSend ? send(socket, &shared.bytes[sent], shared.size - sent, MSG_NOSIGNAL | MSG_DONTWAIT)
                        : recv(socket, shared.bytes.data(), shared.bytes.size(), 0);
    if (size <= 0) return false;
    if (turn == kToReceive) return shared.size = size, shared.pass(turn, kReceived);
    sent += size;
    if (sent == shared.size) return shared.pass(turn, kOurs);
  }
  return false;
}

void serve(Shared& shared) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return void(shared.start_error = errno);
  std::pair start(&shared, ends[1]);
  // The lower half of the stack is the helper's.
  const pid_t helper = __clone(become_helper, &shared.stack[shared.stack.size() / 2],
                               CLONE_VM | CLONE_VFORK | SIGCHLD, &start);
  if (helper < 0) shared.start_error = errno;
  close(ends[1]);
  for (bool goes_on = helper > 0; goes_on;) {
    const std::uint32_t turn = shared.turn;
    if (turn == kToSend || turn == kToReceive) {
      goes_on = carry(shared, ends[0], turn);
    } else {
      const auto since = std::chrono::steady_clock::now();
      // What was received stays for as long as it has not been taken.
      goes_on =
          turn != kClosing && (shared.wait_past(turn, Channel::kLongestIdle) != kOurs || turn != kOurs ||
                               std::chrono::steady_clock::now() - since < Channel::kLongestIdle);
    }
  }
  close(ends[0]);
  if (helper < 0) return;
  kill(helper, SIGKILL);
  waitpid(helper, nullptr, 0);
}

int keep(void* argument) {
  Shared& shared = *static_cast<Shared*>(argument);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "omnum-keeper");
  setpgid(0, 0);
  close_all_descriptors();
  // If the program ignores SIGCHLD, the helper's number could be another's by the time that it is killed.
  signal(SIGCHLD, SIG_DFL);
  if (getppid() == shared.owner) serve(shared);
  return 0;
}

void run_keeper(Shared& shared) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  leave_openmp_place();
  if (const pid_t keeper = __clone(keep, shared.stack.data() + shared.stack.size(), CLONE_VM, &shared);
      keeper > 0) {
    while (syscall(SYS_wait4, keeper, nullptr, __WCLONE, nullptr) < 0 && kill(keeper, 0) == 0) {
    }
  } else {
    serve(shared);  // Emulators lack such children. There the helper is a plain one.
  }
  while (!shared.pass(shared.turn, kEnded)) {
  }
}

}  // namespace

Channel::Channel(const std::vector<std::string>& command, Options options)
    : shared_(std::make_shared<Shared>()) {
  shared_->command = command;
  for (std::string& word : shared_->command) shared_->words.push_back(word.data());
  shared_->words.push_back(nullptr);
  shared_->options = options;
  std::thread([shared = shared_] { run_keeper(*shared); }).detach();
}

Channel::~Channel() {
  if (shared_->owner != getpid()) return;
  for (std::uint32_t turn = 0; (turn = shared_->turn) != kEnded && !shared_->pass(turn, kClosing);) {
  }
  shared_->wait_past(kClosing, kLongestEnd);
}

bool Channel::exchange(std::string_view& unsent, std::string& reply, milliseconds wait) {
  Shared& shared = *shared_;
  if (shared.turn == kOurs) {
    shared.size = unsent.copy(shared.bytes.data(), shared.bytes.size());
    unsent.remove_prefix(shared.size);
    shared.pass(kOurs, shared.size > 0 ? kToSend : kToReceive);
  }
  std::uint32_t turn = shared.turn;
  if (turn == kToSend || turn == kToReceive) turn = shared.wait_past(turn, wait);
  if (turn == kReceived) {
    reply.append(shared.bytes.data(), shared.size);
    shared.pass(kReceived, kOurs);
  }
  if (turn == kEnded && shared.start_error != 0)
    throw std::system_error(shared.start_error, std::generic_category(),
                            shared.command[0] + " could not be started");
  return turn != kEnded;
}

}  // namespace omnum::system
