#include "dispatch/habits.h"

#include <array>

#include "runtime/settings.h"

namespace omnum::schedule {
namespace {

// By default 384 KB an operand. From there a second thread repays the plan.
constexpr std::int64_t kBytesPerSmallElement = 12;
constexpr int kCheap = 8;  // A costlier operation has half that limit.
constexpr unsigned kTimesAlone = 16;
constexpr unsigned kTimesBetweenTrials = 64;

struct Habit {
  std::uint64_t key = 0;
  unsigned times = 0;
};

constinit std::array<Habit, 64> habits{};

// A newcomer takes the place of whatever had its slot.
unsigned& times_alone(const Formula& formula, std::int64_t size) {
  const std::uint64_t key = static_cast<std::uint64_t>(size) << 16U |
                            static_cast<unsigned>(formula.op) << 8U | index_of(formula.dtype);
  Habit& habit = habits[key * 0x9E3779B97F4A7C15ULL >> 58U];
  if (habit.key != key) habit = {key, 0};
  return habit.times;
}

}  // namespace

bool allows_habits(const Context& context) {
  return context.stream == nullptr && leaves_on_cpu(context) &&
         (context.device != nullptr || !context.force_deferred);
}

std::int64_t lone_size(const Context& context, std::int64_t size, DType dtype) {
  if (size < settings().min_size || !allows_habits(context)) return size;
  return std::min(size, size / kBytesPerSmallElement * size_of(dtype));
}

bool may_have_habit(const Formula& formula, std::int64_t size) {
  const std::int64_t weight = info(formula.op).cost <= kCheap ? 1 : 2;
  return size / kBytesPerSmallElement * size_of(formula.dtype) < settings().min_size / weight;
}

bool runs_alone(const Locked& /*lock*/, const Formula& formula, std::int64_t size) {
  if (!may_have_habit(formula, size)) return false;
  unsigned& times = times_alone(formula, size);
  if (times < kTimesAlone) return false;
  return ++times % kTimesBetweenTrials != 0;
}

void forget_habits(const Locked& /*lock*/) { habits = {}; }

void note_fusion(const Node& root, const Job& job) {
  const bool is_alone = job.fused.size() == (root.work()->kind == PendingOp::Update ? 1 : 0);
  const auto note = [&](const PendingOp& work) {
    const Formula formula{work.op, work.operands, ""};
    if (work.kind != PendingOp::Map || !may_have_habit(formula, work.layout.size())) return;
    unsigned& times = times_alone(formula, work.layout.size());
    times = is_alone ? times + 1 : 0;
  };
  note(*root.work());
  for (const Node* value : job.fused) note(*value->work());
}

}  // namespace omnum::schedule
