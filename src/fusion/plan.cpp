#include "fusion/plan.h"

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "fusion/materialize.h"

namespace omnum::schedule {
namespace {

// A roll along three axes, read on both sides, makes 27.
constexpr std::size_t kMaxNests = 32;

using ValueSet = std::unordered_set<const Node*>;

// From `value` up through its readers, to those that must outlive the value numbered `limit`.
std::vector<Node*> lasting_readers(const Node& value, const ValueSet& leaving, std::uint64_t limit) {
  std::vector<Node*> found;
  ValueSet seen = leaving;
  for (std::vector<const Node*> stack{&value}; !stack.empty();) {
    const Node* next = stack.back();
    stack.pop_back();
    for (Node* reader : next->readers()) {
      if (!seen.insert(reader).second) continue;
      const bool lasts =
          reader->held() || !reader->work()->can_be_fused() ||
          std::ranges::any_of(reader->readers(), [&](const Node* later) { return later->id() > limit; });
      lasts ? found.push_back(reader) : stack.push_back(reader);
    }
  }
  return found;
}

// The target's axes in memory order, so that the last is a row.
Assignment in_memory_order(const Assignment& assignment) {
  Assignment sorted = assignment;
  sorted.target.shape = sorted.target.strides = sorted.access.strides = {};
  for (const std::int64_t axis : axes_by_stride(assignment.target)) {
    if (assignment.target.shape[axis] == 1) continue;
    sorted.target.shape.push_back(assignment.target.shape[axis]);
    sorted.target.strides.push_back(assignment.target.strides[axis]);
    sorted.access.strides.push_back(assignment.access.strides[axis]);
  }
  return sorted;
}

class Planner {
 public:
  explicit Planner(Node& root) : root_(root), work_(*root.work()) {}

  Job plan() {
    if (work_.kind == PendingOp::Update) {
      plan_update();
    } else if (!work_.can_be_fused()) {
      plan_opaque();
    } else {
      add(copy_of(root_, work_.layout));
      if (choose_outputs()) find_donor();
    }
    return std::move(job_);
  }

 private:
  Assignment copy_of(Node& source, const Layout& elements) const {
    return {elements, work_.dtype, &source, work_.dtype, {elements.offset, elements.strides}};
  }

  void add(const Assignment& whole) {
    for (std::vector<Assignment> parts{in_memory_order(whole)}; !parts.empty() && job_.needs.empty();) {
      Assignment part = std::move(parts.back());
      parts.pop_back();
      Nest nest = lower(root_, part, job_.nests.size() + parts.size() < kMaxNests);
      if (nest.cut) {
        const auto [axis, position] = *nest.cut;
        Assignment rest = part;
        rest.target.shape[axis] -= position;
        rest.target.offset += position * part.target.strides[axis];
        rest.access.offset += position * part.access.strides[axis];
        part.target.shape[axis] = position;
        parts.push_back(std::move(rest));
        parts.push_back(std::move(part));
      } else {
        job_.needs = nest.needs;
        job_.nests.push_back(std::move(nest));
      }
    }
  }

  // False if something must be stored first.
  bool choose_outputs() {
    if (!job_.needs.empty()) return false;
    std::vector<Node*>& fused = job_.fused;
    for (const Nest& nest : job_.nests) {
      for (const Visit& visit : nest.visits) {
        if (!visit.loaded && visit.value != &root_) fused.push_back(visit.value);
      }
    }
    std::ranges::sort(fused, std::greater{}, &Node::id);
    fused.erase(std::unique(fused.begin(), fused.end()), fused.end());
    choose_side_outputs(root_, job_);

    leaving_ = {&root_};
    for (const SideOutput& output : job_.side_outputs) leaving_.insert(output.value);
    for (const Node* value : fused) {
      if (ends_with_job(*value)) leaving_.insert(value);
    }
    return job_.needs.empty();
  }

  bool ends_with_job(const Node& value) const {
    return !value.held() && std::ranges::all_of(value.readers(), [&](const Node* reader) {
      return leaving_.contains(reader);
    });
  }

  // True if writing the root over `value` would change an element that is read at another point.
  bool would_clobber(const Node& value) const {
    for (const Nest& nest : job_.nests) {
      for (const Visit& visit : nest.visits) {
        if (visit.value != &value) continue;
        // Hazard: a lookup may read any element.
        if (visit.is_table) return true;
        if (size_of(visit.dtype) != size_of(work_.dtype)) return true;
        const Layout read{visit.access.offset, nest.arguments.extents, visit.access.strides};
        if (visit.access != nest.target && may_overlap(work_.layout, read)) return true;
      }
    }
    return false;
  }

  // An input that ends here lends its memory: it is in the cache already, and `x += 1` needs no second array.
  void find_donor() {
    for (const Visit& visit : job_.nests.front().visits) {
      Node& value = *visit.value;
      if (!visit.loaded || value.bytes() != root_.bytes()) continue;
      // Hazard: memory that was exported goes to no other array.
      if (value.anchor_of() != nullptr && value.anchor_of() != work_.target) continue;
      // Hazard: a donor has no other use.
      if (!ends_with_job(value)) continue;
      // Hazard: a donor is read only where it is written.
      if (would_clobber(value)) continue;
      job_.donor = &value;
      return;
    }
  }

  void plan_opaque() {
    for (const Input& input : work_.inputs) {
      if (input.value->work() != nullptr) job_.needs.push_back(input.value.get());
    }
    if (!job_.needs.empty() || !work_.updates()) return;
    job_.donor = work_.inputs[0].value.get();
    // Hazard: a scatter does not overtake pending readers.
    job_.needs = lasting_readers(*job_.donor, {&root_}, root_.id());
  }

  void plan_update() {
    Node& old = *work_.inputs[0].value;
    const Input& source = work_.inputs[1];
    const std::int64_t count = old.bytes() / size_of(work_.dtype);
    const bool may_move =
        !work_.must_stay && old.bytes() % size_of(work_.dtype) == 0 && 2 * work_.layout.size() > count;
    if (old.work() != nullptr && !may_move) {
      job_.needs = {&old};
      return;
    }
    add({work_.layout, work_.dtype, source.value.get(), source.dtype, source.access});
    if (!choose_outputs()) return;

    const bool overlaps = would_clobber(old);
    bool in_place = old.work() == nullptr;
    // Hazard: a write does not overtake its own reads.
    in_place &= !overlaps;
    // Hazard: a write does not overtake pending readers.
    in_place &= ends_with_job(old);
    if (in_place) {
      job_.donor = &old;
    } else if (may_move) {
      for (const Layout& rest : complement(work_.layout, count)) add(copy_of(old, rest));
      choose_outputs();
    } else {
      job_.needs = overlaps ? std::vector{source.value.get()} : lasting_readers(old, leaving_, root_.id());
      // Its other readers may be pieces that the job does not read, of a value that ends with it.
      if (job_.needs.empty()) job_.donor = &old;
    }
  }

  Node& root_;
  const PendingOp& work_;
  Job job_;
  ValueSet leaving_;  // the values that will have let go of their inputs when the job is launched
};

}  // namespace

Job plan_job(Node& root) { return Planner(root).plan(); }

std::vector<Node*> readers_to_run(const Node& value) {
  return lasting_readers(value, {}, std::numeric_limits<std::uint64_t>::max());
}

}  // namespace omnum::schedule
