#include "backends/cpu/routines/recurrence.h"

#include <bit>

#include "backends/cpu/interpreter/running_sum.h"
#include "backends/cpu/loops.h"
#include "backends/cpu/thread_pool.h"
#include "runtime/host_allocator.h"

namespace omnum::cpu {
namespace {

// So many steps of the widest tile fit the L1 cache beside the lines that they come from.
constexpr std::int64_t kSteps = 64;

class Filter {
 public:
  Filter(const Routine& routine, std::span<std::byte* const> operands)
      : what_(std::get<Recurrence>(routine.what)),
        strides_(routine.operands[0].layout.strides),
        dtype_(routine.dtype()),
        size_(size_of(dtype_)),
        operands_(operands) {}

  std::int64_t scratch_bytes() const { return (kSteps + what_.states()) * kWidestRecurrence * size_; }

  // `width` is a power of two.
  void run(std::int64_t line, std::int64_t width, std::byte* scratch) const {
    const Move gather = loops().gather(dtype_);
    const Move scatter = loops().scatter(dtype_);
    const RecurrenceLoop filter = loops().recurrence(dtype_, width);
    std::byte* const states = scratch + kSteps * kWidestRecurrence * size_;
    const Block of_states{what_.states(), width, what_.lines, 1};
    const auto [to_line, to_step] = what_.result_strides();
    // A move is quickest along a row.
    const auto block = [&](std::int64_t steps, std::int64_t along, std::int64_t across) {
      return width == 1 ? Block{1, steps, 0, along} : Block{steps, width, along, across};
    };
    gather(states, operands_[2] + line * size_, of_states);
    for (std::int64_t step = 0; step < what_.length; step += kSteps) {
      const std::int64_t steps = std::min(kSteps, what_.length - step);
      gather(scratch, operands_[0] + (line * strides_[0] + step * strides_[1]) * size_,
             block(steps, strides_[1], strides_[0]));
      filter(what_, scratch, steps, operands_[1], states);
      scatter(operands_[3] + (line * to_line + step * to_step) * size_, scratch,
              block(steps, to_step, to_line));
    }
    scatter(operands_[3] + (what_.lines * what_.length + line) * size_, states, of_states);
  }

 private:
  const Recurrence& what_;
  const Dims& strides_;
  DType dtype_;
  std::int64_t size_;
  std::span<std::byte* const> operands_;
};

}  // namespace

void filter_on_host(const Routine& routine, std::span<std::byte* const> operands) {
  const Filter filter(routine, operands);
  const std::int64_t lines = std::get<Recurrence>(routine.what).lines;
  const auto threads = static_cast<int>(std::min<std::int64_t>(lines, threads_for(routine.size())));
  const std::size_t bytes = whole_lines(filter.scratch_bytes());
  const MemoryPtr scratch = allocate_host(threads * bytes);
  parallel_for(threads, threads, [&](std::int64_t part, int worker) {
    const Range own = share(lines, threads, part);
    for (std::int64_t line = own.begin; line < own.end;) {
      const auto fitting =
          static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(own.end - line)));
      const std::int64_t width = std::min(fitting, kWidestRecurrence);
      filter.run(line, width, scratch->address() + worker * bytes);
      line += width;
    }
  });
}

}  // namespace omnum::cpu
