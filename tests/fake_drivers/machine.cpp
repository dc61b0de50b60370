#include "machine.h"

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <sstream>
#include <vector>

namespace stand_in {
namespace {

// A pointer lies in the first half of a reserved range, and its bytes at the same place in the second.
constexpr std::size_t kHalf = std::size_t{1} << 38U;
constexpr std::size_t kPage = 64 << 10, kAlignment = 256;

struct Allocation {
  std::size_t bytes;
  int device;
};

struct Machine {
  std::mutex mutex;
  std::byte* next = static_cast<std::byte*>(
      mmap(nullptr, 2 * kHalf, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  std::map<const std::byte*, Allocation, std::greater<>> live;
  std::size_t used = 0;
  std::vector<Stream*> streams;
  std::string failure;
  long matches = 0;
  std::map<std::string, long> calls;
};

Machine& machine() {
  static auto* const instance = new Machine;
  return *instance;
}

std::size_t round_up(std::size_t bytes, std::size_t step) { return (bytes + step - 1) / step * step; }

// An allocation ends as near to a page that faults as its alignment lets it.
void map_pages(std::byte* pointer, std::size_t bytes, int protection) {
  const std::size_t whole = round_up(bytes, kPage);
  std::byte* const first = pointer + kHalf + round_up(bytes, kAlignment) - whole;
  require(mmap(first, whole, protection, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == first,
          "mmap failed");
}

int injected_status(const char* name) {
  Machine& all = machine();
  if (const std::string failure = setting("FAIL", ""); failure != all.failure) {
    all.failure = failure;
    all.matches = 0;
  }
  if (all.failure.empty()) return 0;
  std::string which;
  long first = 0;
  long count = 0;
  int status = 0;
  std::istringstream(all.failure) >> which >> first >> count >> status;
  if (which != name && which != "*") return 0;
  const long number = all.matches++;
  if (number < first || number >= first + count) return 0;
  if (number == first) std::fprintf(stderr, "stand-in: %s is made to fail\n", name);
  return status;
}

}  // namespace

void refuse(const char* misuse) {
  std::fprintf(stderr, "stand-in: misuse: %s\n", misuse);
  std::abort();
}

std::string setting(const std::string& name, const std::string& otherwise) {
  const char* const value = std::getenv(("STAND_IN_" + name).c_str());
  return value != nullptr ? value : otherwise;
}

int setting(const std::string& name, int otherwise) {
  return std::stoi(setting(name, std::to_string(otherwise)));
}

void count(const char* name) { ++machine().calls[name]; }

int call(const char* name, const std::function<int()>& body) {
  const std::scoped_lock lock(machine().mutex);
  count(name);
  count("*");
  int status = injected_status(name);
  if (status == 0) status = body();
  if (status != 0) last_error() = status;
  return status;
}

int& last_error() {
  thread_local int status = 0;
  return status;
}

std::size_t free_bytes() {
  const std::size_t left = static_cast<std::size_t>(setting("FREE_MIB", 4096)) << 20U;
  return left - std::min(left, machine().used);
}

int& current_device() {
  thread_local int device = setting("FIRST_DEVICE", -1);
  return device;
}

void* allocate(std::size_t bytes) {
  Machine& all = machine();
  require(current_device() >= 0 && bytes > 0, "an allocation with no context or no size");
  if (bytes > free_bytes()) return nullptr;
  // No address is given twice, so a stale one is always caught.
  all.next += round_up(bytes, kPage) + kPage;
  std::byte* const pointer = all.next - round_up(bytes, kAlignment);
  map_pages(pointer, bytes, PROT_READ | PROT_WRITE);
  std::memset(pointer + kHalf, 0xFF, bytes);
  all.live[pointer] = {bytes, current_device()};
  all.used += bytes;
  return pointer;
}

void release(void* pointer) {
  const auto found = machine().live.find(static_cast<std::byte*>(pointer));
  require(found != machine().live.end(), "freed memory that is not allocated");
  require(found->second.device == current_device(), "freed memory in the wrong context");
  map_pages(static_cast<std::byte*>(pointer), found->second.bytes, PROT_NONE);
  machine().used -= found->second.bytes;
  machine().live.erase(found);
}

int owner_of(const void* pointer) {
  const auto* const at = static_cast<const std::byte*>(pointer);
  const auto found = machine().live.lower_bound(at);
  return found != machine().live.end() && at < found->first + found->second.bytes ? found->second.device : -1;
}

std::byte* translate(const void* pointer, std::size_t bytes, int device) {
  auto* const at = static_cast<std::byte*>(const_cast<void*>(pointer));
  require(owner_of(at) >= 0 && owner_of(at + bytes - 1) >= 0, "used memory that is freed, or out of range");
  require(owner_of(at) == device, "used memory in the wrong context");
  return at + kHalf;
}

Stream::Stream() : device_(current_device()) {
  require(device_ >= 0, "a stream with no context");
  machine().streams.push_back(this);
}

void Stream::require_current() const {
  require(device_ == current_device(), "used a stream in the wrong context");
}

void Stream::enqueue(std::function<void()> work) {
  require_current();
  waiting_.push_back(std::move(work));
}

void Stream::run_until(std::size_t count) {
  for (; done_ < count; ++done_, waiting_.pop_front()) waiting_.front()();
}

void finish_device() {
  require(current_device() >= 0, "a synchronisation with no context");
  for (Stream* stream : machine().streams) {
    if (stream->device() == current_device()) stream->run_until(stream->enqueued());
  }
}

}  // namespace stand_in

long stand_in_calls(const char* name) {
  const std::scoped_lock lock(stand_in::machine().mutex);
  return stand_in::machine().calls[name];
}
