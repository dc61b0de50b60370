#include "module.h"

#include <dlfcn.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <csetjmp>
#include <cstring>
#include <memory>
#include <span>

#include "machine.h"

namespace stand_in {
namespace {

// NOLINTBEGIN(modernize-avoid-setjmp-longjmp): swapcontext would make a system call at each switch.

// A thread of a block, on a stack of its own.
struct Fiber {
  enum State : std::uint8_t { Ready, AtShuffle, AtBarrier, Ended };
  State state = Ended;
  int word = 0, mask = 0;
  bool has_started = false;
  std::jmp_buf place{};
  std::vector<std::byte> stack = std::vector<std::byte>(256 << 10);
};

std::jmp_buf scheduler;
Fiber* running = nullptr;
const std::function<void()>* thread_body = nullptr;

void pause_at(Fiber::State state) {
  require(running != nullptr, "a barrier or a shuffle in a kernel that seemed to have none");
  running->state = state;
  if (_setjmp(running->place) == 0) _longjmp(scheduler, 1);
}

void fiber_main() {
  for (;; pause_at(Fiber::Ended)) (*thread_body)();
}

void resume(Fiber& fiber) {
  running = &fiber;
  if (_setjmp(scheduler) != 0) {
    running = nullptr;
    return;
  }
  if (fiber.has_started) _longjmp(fiber.place, 1);
  fiber.has_started = true;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fiber.stack.data(), .ss_flags = 0, .ss_size = fiber.stack.size()};
  makecontext(&context, fiber_main, 0);
  setcontext(&context);
}

// NOLINTEND(modernize-avoid-setjmp-longjmp)

int shuffle(int word, int mask) {
  running->word = word;
  running->mask = mask;
  pause_at(Fiber::AtShuffle);
  return running->word;
}

// True if all are in the state, and false if none is.
bool are_all(std::span<Fiber> fibers, Fiber::State state, const char* misuse) {
  const auto count = std::ranges::count(fibers, state, &Fiber::state);
  require(count == 0 || count == std::ssize(fibers), misuse);
  return count > 0;
}

std::size_t count_of(Extents extents) { return std::size_t{extents.x} * extents.y * extents.z; }

Extents position(std::size_t number, Extents extents) {
  return {static_cast<unsigned>(number % extents.x), static_cast<unsigned>(number / extents.x % extents.y),
          static_cast<unsigned>(number / extents.x / extents.y)};
}

void run_warp(std::span<Fiber> lanes, unsigned first, Thread& thread) {
  std::vector<int> words(lanes.size());
  while (true) {
    for (unsigned i = 0; i < lanes.size(); ++i) {
      thread.thread = position(first + i, thread.threads);
      resume(lanes[i]);
      words[i] = lanes[i].word;
    }
    if (!are_all(lanes, Fiber::AtShuffle, "only part of a warp came to a shuffle")) return;
    for (unsigned i = 0; i < lanes.size(); ++i) {
      require((i ^ lanes[i].mask) < lanes.size(), "a shuffle beyond the warp");
      lanes[i].word = words[i ^ lanes[i].mask];
    }
  }
}

// Each warp runs as far ahead of the others as it can, so a missing barrier gives a wrong answer.
void run_block(unsigned threads, Thread& thread) {
  static auto& all = *new std::vector<Fiber>;
  constexpr unsigned kLargestBlock = 1024;
  require(threads <= kLargestBlock, "a block larger than a card has");
  // Stacks are made only as they are needed, and a fiber must not move.
  all.reserve(kLargestBlock);
  if (all.size() < threads) all.resize(threads);
  const std::span fibers(all.data(), threads);
  const unsigned width = thread.warp_size;
  do {
    for (unsigned first = 0; first < threads; first += width)
      run_warp(fibers.subspan(first, std::min(width, threads - first)), first, thread);
  } while (are_all(fibers, Fiber::AtBarrier, "only part of a block came to a barrier"));
}

}  // namespace

Module::Module(const std::string& library) {
  if (library.empty()) return;
  std::string path = setting("FOLDER", "/tmp") + "/module-XXXXXX";
  const int file = mkstemp(path.data());
  require(write(file, library.data(), library.size()) == std::ssize(library),
          "a module could not be written");
  close(file);
  handle_ = dlopen(path.c_str(), RTLD_NOW);
  unlink(path.c_str());
  require(handle_ != nullptr, dlerror());
  kernel_ = static_cast<const Kernel*>(dlsym(handle_, "stand_in_kernel"));
}

Module::~Module() {
  if (handle_ != nullptr) dlclose(handle_);
}

Launch Module::capture(Extents blocks, Extents threads, void** arguments) const {
  Launch launch{blocks, threads, current_device(), {}};
  if (kernel_ == nullptr) return launch;
  require(count_of(threads) <= kernel_->most_threads, "a block beyond the kernel's launch bounds");
  for (const int* size = kernel_->parameters; *size != 0; ++size)
    std::memcpy(launch.arguments.emplace_back().data(), *arguments++, *size < 0 ? sizeof(void*) : *size);
  return launch;
}

void Module::run(Launch launch) const {
  if (kernel_ == nullptr) return;
  std::vector<void*> arguments;
  for (auto& argument : launch.arguments) {
    if (kernel_->parameters[arguments.size()] < 0)
      argument[0] =
          std::bit_cast<std::uint64_t>(translate(std::bit_cast<void*>(argument[0]), 1, launch.device));
    arguments.push_back(argument.data());
  }
  Thread& thread = *kernel_->running;
  thread = {
      {},     {}, launch.threads, launch.blocks, setting("WARP", 32), [] { pause_at(Fiber::AtBarrier); },
      shuffle};
  const std::function<void()> body = [&] { kernel_->run(arguments.data()); };
  thread_body = &body;
  // Blocks run in no promised order, and last to first is the least expected.
  for (std::size_t block = count_of(launch.blocks); block-- > 0;) {
    thread.block = position(block, launch.blocks);
    if (kernel_->cooperates) run_block(count_of(launch.threads), thread);
    for (std::size_t i = 0; !kernel_->cooperates && i < count_of(launch.threads); ++i) {
      thread.thread = position(i, launch.threads);
      body();
    }
  }
  thread_body = nullptr;
}

}  // namespace stand_in
