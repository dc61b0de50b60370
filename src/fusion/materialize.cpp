#include "fusion/materialize.h"

#include <algorithm>

#include "backends/cpu/cpu_device.h"
#include "devices/startup.h"
#include "graph/lock.h"

namespace omnum::schedule {
namespace {

// Writing to new memory moves each byte twice: in, and out again.
constexpr double kStorePrice = 2;
// However cheap a value is, each use through the scheduler costs a plan.
constexpr int kMostRecomputations = 3;
// A value so much smaller than the loop, such as a row's mean, costs next to nothing to store.
constexpr std::int64_t kMuchSmaller = 8;

// What a value would take to compute again, once this job's side outputs are stored.
struct RecomputeCost {
  double cost = 0;
  bool pins_memory = false;  // it alone keeps stored inputs alive
  bool is_habit = false;     // part of it was computed before, as in a loop that reads each step's result
};

bool is_whole(const Nest& nest, const Visit& visit) {
  Layout moving{visit.access.offset, {}, {}};
  Axes still = 0;
  for (std::size_t axis = 0; axis < nest.kernel.rank; ++axis) {
    const std::int64_t extent = nest.arguments.extents[axis];
    if (extent > 1 && visit.access.strides[axis] == 0) {
      still |= axis_bit(axis);
    } else {
      moving.shape.push_back(extent);
      moving.strides.push_back(visit.access.strides[axis]);
    }
  }
  return (still == 0 || still == nest.kernel.reduced) && covers(moving, visit.value->work()->layout.size());
}

class Keeper {
 public:
  Keeper(const Node& root, Job& job) : root_(root), job_(job) {}

  void consider_nest(std::size_t index) {
    const Nest& nest = job_.nests[index];
    std::vector<RecomputeCost> outlooks(nest.visits.size());
    for (std::size_t i = 0; i < nest.visits.size(); ++i) {
      const Visit& visit = nest.visits[i];
      RecomputeCost& outlook = outlooks[i] = outlook_of(nest, visit, outlooks);
      if (visit.loaded || visit.value == &root_) continue;
      if (!is_kept(visit.value)) {
        const bool whole = is_whole(nest, visit);
        if (!is_worth_keeping(nest, visit, outlook, whole)) continue;
        whole ? job_.side_outputs.push_back({visit.value, index, i}) : job_.needs.push_back(visit.value);
      }
      outlook = {.cost = bytes_of(visit)};
    }
  }

 private:
  static double bytes_of(const Visit& visit) {
    return static_cast<double>(visit.elements * size_of(visit.dtype));
  }

  bool is_kept(const Node* value) const {
    return std::ranges::find(job_.side_outputs, value, &SideOutput::value) != job_.side_outputs.end();
  }

  static RecomputeCost outlook_of(const Nest& nest, const Visit& visit,
                                  const std::vector<RecomputeCost>& earlier) {
    const Node& value = *visit.value;
    if (visit.loaded) return {visit.own_cost, !value.held(), !value.held() && value.was_reused};
    RecomputeCost outlook{visit.own_cost, false, value.work()->times_computed > 0};
    for (const int input : visit.inputs) {
      if (input == Visit::kNone) continue;
      outlook.cost += earlier[input].cost;
      outlook.is_habit |= earlier[input].is_habit;
      outlook.pins_memory |= earlier[input].pins_memory && !nest.visits[input].value->held();
    }
    return outlook;
  }

  // A GPU adds in an order that follows the kernel's shape. So there a sum is computed whole and once, or it could be
  // seen with two values.
  static bool rounds_by_kernel(const PendingOp& work) {
    return work.kind == PendingOp::Reduce && is_float_sum(work.reduction, work.operands) &&
           (work.device != nullptr ? work.device != &cpu::device() : may_have_gpu(Locked{}));
  }

  // True if it may be asked for again, by the program or through a reader that stays pending.
  bool outlives_job(const Node& value) const {
    std::vector<const Node*> reached{&value};
    for (std::size_t i = 0; i < reached.size(); ++i) {
      if (reached[i]->held() || std::ranges::find(job_.fused, reached[i]) == job_.fused.end()) return true;
      for (const Node* reader : reached[i]->readers()) {
        if (reader != &root_ && std::ranges::find(reached, reader) == reached.end())
          reached.push_back(reader);
      }
    }
    return false;
  }

  bool is_worth_keeping(const Nest& nest, const Visit& visit, const RecomputeCost& outlook,
                        bool whole) const {
    const Node& value = *visit.value;
    const PendingOp& work = *value.work();
    if (rounds_by_kernel(work) && (!whole || outlives_job(value))) return true;
    int later_uses = 0;
    for (const Node* reader : value.readers()) {
      if (reader == &root_ || std::ranges::find(job_.fused, reader) != job_.fused.end()) continue;
      if (whole && !reader->work()->can_be_fused()) return true;
      ++later_uses;
    }
    if (!value.held() && later_uses == 0) return false;
    if (work.times_computed >= kMostRecomputations && outlook.cost > visit.own_cost) return true;
    if (whole && (work.is_write || (outlook.pins_memory && outlook.is_habit))) return true;
    if (whole && visit.elements * kMuchSmaller <= product(nest.arguments.extents)) return true;
    // A name alone promises no further use: it may be a temporary on the interpreter's stack. So the value
    // is stored once recomputing has cost, or is about to cost, as much as storing.
    const double extra = outlook.cost - bytes_of(visit);
    return extra * (work.times_computed + later_uses) > kStorePrice * bytes_of(visit);
  }

  const Node& root_;
  Job& job_;
};

}  // namespace

void choose_side_outputs(const Node& root, Job& job) {
  job.side_outputs.clear();
  Keeper keeper(root, job);
  for (std::size_t nest = 0; nest < job.nests.size(); ++nest) keeper.consider_nest(nest);
}

}  // namespace omnum::schedule
