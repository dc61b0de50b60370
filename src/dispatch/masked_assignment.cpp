// `a[m] = f(a[m])` as `a = where(m, f(a), a)`: one pass, in place of a compaction, a kernel and a scatter.
#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "dispatch/call.h"
#include "execute/host_access.h"

namespace omnum::dispatch {
namespace {

// With a sparser mask, working on the picked elements alone is quicker.
constexpr std::int64_t kSparse = 8;
constexpr std::size_t kMostNodes = 32;

bool is_flat(const Input& input) { return input.offset == 0 && input.strides == Dims{1}; }

// Records the work behind the values again, for every element of the arrays that they were picked from.
class Widening {
 public:
  Widening(Call& call, const Input& mask, const Layout& layout) : call_(call), mask_(mask), layout_(layout) {}

  // Records nothing.
  bool can_widen(const Input& input, std::int64_t picked) {
    if (!input.node) return true;
    const PendingOp* const work = input.node->pending();
    if (work == nullptr || !is_flat(input) || input.dtype != work->dtype ||
        work->layout.shape != Dims{picked})
      return false;
    if (!widened_.try_emplace(input.node.get()).second) return true;
    can_fault_ |= work->kind == PendingOp::Map && work->fp_warning_mask.faults != 0;
    if (work->kind == PendingOp::Map) {
      return widened_.size() <= kMostNodes &&
             std::ranges::all_of(work->inputs, [&](const Input& each) { return can_widen(each, picked); });
    }
    const Compress* const compress = work->routine ? std::get_if<Compress>(&work->routine->what) : nullptr;
    // An older version may have a write pending, which comes after all its readers.
    return has_pick_ = compress != nullptr && !compress->gives_positions &&
                       compress->length == layout_.size() && work->inputs[1].node->held() &&
                       is_the_mask(work->inputs[0]);
  }

  // Only something that the mask has picked shows that the values are as many as it picks.
  bool has_pick() const { return has_pick_; }

  // Work on the other elements must not warn. So where it could, a picked element takes their place.
  bool find_substitute() {
    if (!can_fault_) return true;
    const std::byte* const start = mask_.node->storage().host_if_ready(Intent::Read);
    if (start == nullptr) return false;
    const std::span mask(start + mask_.offset, layout_.size());
    substitute_ =
        std::ranges::find_if(mask, [](std::byte each) { return each != std::byte{0}; }) - mask.begin();
    return true;
  }

  Input widen(const Input& input) {
    if (!input.node) return input;
    Input& known = widened_.at(input.node.get());
    if (known.node) return known;
    const PendingOp& work = *input.node->pending();
    if (work.kind != PendingOp::Map) return known = all_of(work.inputs[1]);
    auto copy = std::make_unique<PendingOp>(work);
    copy->layout = layout_;
    copy->is_write = false;
    copy->target = nullptr;
    for (Input& each : copy->inputs) each = widen(each);
    return known = as_input(std::move(copy));
  }

  std::unique_ptr<PendingOp> select(Input picked, Input otherwise) {
    auto work = call_.work(PendingOp::Map, picked.dtype, layout_, "cast");
    work->op = Op::Where;
    work->operands = picked.dtype;
    work->inputs = {mask_, std::move(picked), std::move(otherwise)};
    return work;
  }

  Input as_input(std::unique_ptr<PendingOp> work) const {
    const DType dtype = work->dtype;
    return {
        make_recycled<Node>(layout_.size() * size_of(dtype), std::move(work)), dtype, 0, layout_.strides, {}};
  }

 private:
  // A program often writes its mask out on both sides, as in `a[a > 0] = f(a[a > 0])`. On the host, to compare the two
  // takes a fraction of the time that a compaction does.
  bool is_the_mask(const Input& other) const {
    if (other.node == mask_.node && other.offset == mask_.offset) return true;
    const auto start = [](const Input& mask) {
      return mask.node->pending() == nullptr ? mask.node->storage().host_if_ready(Intent::Read) : nullptr;
    };
    return start(mask_) != nullptr && start(other) != nullptr &&
           std::memcmp(start(mask_) + mask_.offset, start(other) + other.offset, layout_.size()) == 0;
  }

  Input all_of(const Input& source) {
    Input all{source.node, source.dtype, source.offset, layout_.strides, {}};
    if (!can_fault_) return all;
    const std::int64_t offset = source.offset + substitute_;
    const std::byte* const start = source.node->storage().host_if_ready(Intent::Read);
    // As a constant, it lets the result be written in place.
    const Input one = start != nullptr
                          ? Input{nullptr,
                                  source.dtype,
                                  0,
                                  {},
                                  Scalar::load(source.dtype, start + offset * size_of(source.dtype))}
                          : Input{source.node, source.dtype, offset, Dims(layout_.rank()), {}};
    return as_input(select(all, one));
  }

  Call& call_;
  const Input& mask_;
  const Layout& layout_;
  std::unordered_map<const Node*, Input> widened_;
  bool can_fault_ = false, has_pick_ = false;
  std::int64_t substitute_ = 0;
};

}  // namespace

bool assign_where_picked(const Context& context, const View& target, const View& mask, const View& values) {
  const std::int64_t size = target.layout.size();
  if (values.layout.rank() != 1 || values.layout.size() * kSparse < size || size == 0 ||
      values.dtype != target.dtype || size * size_of(target.dtype) != target.buffer->bytes() ||
      !is_c_contiguous(target.layout) || !is_c_contiguous(mask.layout) ||
      mask.layout.shape != target.layout.shape)
    return false;
  execute::store(*mask.buffer);  // Else it would have to be, to be counted.
  const Layout layout = c_layout(target.layout.shape);
  Call call(context, size);
  call.defer();
  if (target.buffer->may_change_unseen() || mask.buffer->may_change_unseen() ||
      target.buffer->home != nullptr || values.buffer->host_if_ready(Intent::Read) != nullptr)
    return false;
  std::unique_ptr<PendingOp> work;
  {
    const Input picked{values.buffer->node(), values.dtype, values.layout.offset, values.layout.strides, {}};
    const Input condition = call.input(mask, layout.strides);
    Widening widening(call, condition, layout);
    if (!widening.can_widen(picked, values.layout.size()) || !widening.has_pick() ||
        !widening.find_substitute())
      return false;
    work = widening.select(widening.widen(picked), call.input(target, layout.strides));
  }
  work->is_write = true;
  call.record(*target.buffer, std::move(work));
  return true;
}

}  // namespace omnum::dispatch
