// Submitting elementwise work and writes.
#include <algorithm>
#include <array>
#include <cstring>

#include "dispatch/call.h"
#include "dispatch/overlap.h"
#include "runtime/policy.h"

namespace omnum::dispatch {
namespace {

// A shared operand this much smaller than the work is copied, so that the work can still wait and fuse.
constexpr std::int64_t kWorthCopying = 8;

using HostArrays = std::array<cpu::HostArray, kMaxArity>;

// Sources, some of which have been replaced by views of their own.
class Sources {
 public:
  explicit Sources(std::span<const Source> given) : all_(given) {}
  Sources(const Sources&) = delete;
  Sources& operator=(const Sources&) = delete;
  ~Sources() = default;

  std::span<const Source> all() const { return all_; }
  bool are_as_given() const { return !own_; }

  // Work on shared memory ends within its call, so nothing later can fuse with it.
  Fusion fusion(const View* target) const {
    const auto is_shared = [](const View* view) { return view != nullptr && view->buffer->is_shared(); };
    return is_shared(target) || std::ranges::any_of(all_, is_shared, &Source::view) ? Fusion::PaysLittle
                                                                                    : Fusion::Pays;
  }

  void replace(std::size_t i, View view, const Dims& strides) {
    if (!own_) {
      own_ = std::make_unique<Own>();
      std::ranges::copy(all_, own_->sources.begin());
      all_ = {own_->sources.data(), all_.size()};
    }
    own_->views[i] = std::move(view);
    own_->sources[i] = {&own_->views[i], strides, {}};
  }

  void replace_by_copy(Context context, std::size_t i, const Dims& shape) {
    context.borrowed = nullptr;
    const Source& source = all_[i];
    Layout distinct{0, shape, source.strides};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (source.strides[axis] == 0) distinct.shape[axis] = 1;
    }
    View copy = compute(context, {Op::Cast, source.view->dtype, "cast"}, {&source, 1},
                        dense_layout(distinct.shape, axes_by_stride(distinct)));
    Dims strides = copy.layout.strides;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (source.strides[axis] == 0) strides[axis] = 0;
    }
    replace(i, std::move(copy), strides);
  }

  void copy_small_shared(const Context& context, const Dims& shape, std::int64_t size) {
    for (std::size_t i = 0; !policy::is_small(size) && i < all_.size(); ++i) {
      const Source& source = all_[i];
      if (source.view != nullptr && source.view->buffer->is_shared() &&
          footprint({0, source.strides}, shape, DType::U8) * kWorthCopying <= size &&
          (policy::is_large(size) || likely_gpu(context) != nullptr)) {
        replace_by_copy(context, i, shape);
      }
    }
  }

 private:
  struct Own {
    std::array<Source, kMaxArity> sources;
    std::array<View, kMaxArity> views;
  };
  std::span<const Source> all_;
  std::unique_ptr<Own> own_;
};

// The graph keeps versions of one buffer apart. It knows nothing of two buffers on one memory, and work
// that runs at once passes it by.
void separate(const Context& context, Sources& sources, const View& target, bool may_be_eager) {
  for (std::size_t i = 0; i < sources.all().size(); ++i) {
    const Source& source = sources.all()[i];
    const Overlap found = overlap_of(source, target);
    if (found == Overlap::None) continue;
    const bool same_buffer = source.view->buffer == target.buffer;
    if (found == Overlap::Exact) {
      if (!same_buffer)
        sources.replace(i, {target.buffer, target.layout, source.view->dtype}, target.layout.strides);
      continue;
    }
    bool must_copy = false;
    // Hazard: small work does not overtake its own reads.
    must_copy |= same_buffer && may_be_eager;
    // Hazard: two buffers may be one memory.
    must_copy |= !same_buffer;
    if (must_copy) sources.replace_by_copy(context, i, target.layout.shape);
  }
}

std::span<const cpu::HostArray> on_host(Call& call, std::span<const Source> sources, HostArrays& arrays) {
  for (std::size_t i = 0; i < sources.size() && call.is_eager(); ++i) {
    const Source& source = sources[i];
    auto* constant = static_cast<std::byte*>(const_cast<void*>(source.constant.data()));
    arrays[i] = source.view != nullptr ? call.on_host(*source.view, source.strides, Intent::Read)
                                       : cpu::HostArray{constant, source.constant.dtype, nullptr};
  }
  return {arrays.data(), sources.size()};
}

// The caller's loop, if it has a place for one, holds only for the strides that it gave.
void run_at_once(const Context& context, const Formula& formula, std::span<const cpu::HostArray> operands,
                 const cpu::HostArray& out, const Dims& shape, KeptLoop* kept) {
  const FpWarningMask fp_warning_mask{context.faults, formula.name};
  if (kept == nullptr)
    return cpu::apply_eagerly(formula.op, formula.dtype, operands, out, shape, fp_warning_mask);
  if (!*kept || !(*kept)->is_current()) kept->emplace(formula.op, formula.dtype, operands, out, shape);
  if (shape.size() == 1) (*kept)->set_length(shape[0]);
  (*kept)->run(operands, out, fp_warning_mask);
}

// A dense block that moves within its buffer needs no copy between, at any size. False unless it is that, and ready.
bool move_within_buffer(const Context& context, const Source& source, const View& target) {
  if (source.view->buffer != target.buffer || !leaves_on_cpu(context) || !is_c_contiguous(target.layout) ||
      !same_elements({target.layout.offset, target.shape(), source.strides}, target.layout))
    return false;
  Call call(context, 1);
  call.leave_operands_pending();
  const std::byte* const from = call.on_host(*source.view, source.strides, Intent::Read).data;
  std::byte* const to = call.on_host(target, target.layout.strides, Intent::Write).data;
  if (call.is_eager()) std::memmove(to, from, target.size() * size_of(target.dtype));
  return call.is_eager();
}

std::unique_ptr<PendingOp> map_work(Call& call, const Formula& formula, std::span<const Source> sources,
                                    const Layout& layout) {
  auto work = call.work(PendingOp::Map, result_dtype(formula.op, formula.dtype), layout, formula.name);
  work->op = formula.op;
  work->operands = formula.dtype;
  work->inputs.reserve(sources.size());
  for (const Source& source : sources) {
    if (source.view != nullptr) {
      call.add_input(*work, *source.view, source.strides);
    } else {
      work->inputs.push_back({nullptr, source.constant.dtype, 0, {}, source.constant});
    }
  }
  return work;
}

void record_write(Call& call, const Formula& formula, std::span<const Source> sources, const View& target) {
  const Layout& layout = target.layout;
  Buffer& buffer = *target.buffer;
  const DType dtype = result_dtype(formula.op, formula.dtype);
  const Layout dense =
      layout.rank() == 1 ? Layout{0, layout.shape, {1}} : dense_layout(layout.shape, axes_by_stride(layout));
  const auto is_shared = [](const Source& source) {
    return source.view != nullptr && source.view->buffer->is_shared();
  };
  const bool replaces_all = dtype == target.dtype && layout.size() * size_of(dtype) == buffer.bytes() &&
                            same_elements(dense, layout) && !buffer.is_shared() &&
                            std::ranges::none_of(sources, is_shared);
  if (replaces_all) {
    auto map = map_work(call, formula, sources, dense);
    map->is_write = true;
    call.note_use(target);
    return call.record(buffer, std::move(map));
  }
  auto update = call.work(PendingOp::Update, target.dtype, layout, formula.name);
  // Hazard: shared memory stays where it is.
  update->must_stay = buffer.is_shared();
  update->inputs.reserve(2);
  call.add_input(*update, target, layout.strides);
  // A copy from the target's own buffer has a node, which can be stored first if the two overlap.
  const View* const copied = formula.op == Op::Cast ? sources[0].view : nullptr;
  if (copied != nullptr && copied->dtype == dtype && copied->buffer != target.buffer) {
    call.add_input(*update, *copied, sources[0].strides);
  } else {
    NodePtr result =
        make_recycled<Node>(layout.size() * size_of(dtype), map_work(call, formula, sources, dense));
    update->inputs.push_back({std::move(result), dtype, 0, dense.strides, {}});
  }
  call.record(buffer, std::move(update));
}

}  // namespace

View compute(const Context& context, const Formula& formula, std::span<const Source> given,
             const Layout& layout) {
  View result = new_view(formula.dtype, layout);
  compute(context, formula, given, result, nullptr);
  return result;
}

void compute(const Context& context, const Formula& formula, std::span<const Source> given, View& result,
             KeptLoop* kept) {
  const DType dtype = result.dtype = result_dtype(formula.op, formula.dtype);
  const Layout& layout = result.layout;
  const std::int64_t size = layout.size();
  if (size == 0) return static_cast<void>(result = allocate(context, dtype, layout));
  Sources sources(given);
  sources.copy_small_shared(context, layout.shape, size);
  Call call(context, size, sources.fusion(nullptr));
  if (!call.is_eager()) call.hurry_if_results_are_read_at_once(size, formula.op);
  HostArrays arrays;
  const auto operands = on_host(call, sources.all(), arrays);
  if (call.is_eager() && cpu::can_apply_eagerly(formula.op, formula.dtype, operands, dtype)) {
    run_at_once(context, formula, operands, call.allocate(result), layout.shape,
                sources.are_as_given() ? kept : nullptr);
  } else {
    call.record(result, map_work(call, formula, sources.all(), layout));
  }
}

void compute_into(const Context& context, const Formula& formula, std::span<const Source> given,
                  const View& target, KeptLoop* kept) {
  const std::int64_t size = target.size();
  if (size == 0) return;
  if (formula.op == Op::Cast && given[0].view != nullptr && given[0].view->dtype == target.dtype &&
      formula.dtype == target.dtype) {
    // `a[s] += v` ends by assigning a[s] to itself.
    const Overlap overlap = overlap_of(given[0], target);
    if (overlap == Overlap::Exact ||
        (overlap == Overlap::Partial && move_within_buffer(context, given[0], target)))
      return;
  }
  Sources sources(given);
  // A run of a vector is written in loops that soon read it again.
  const bool is_run = target.layout.rank() == 1 && target.layout.strides[0] == 1 &&
                      size * size_of(target.dtype) < target.buffer->bytes();
  const Fusion fusion = is_run ? Fusion::PaysLittle : sources.fusion(&target);
  if (const bool may_be_eager = policy::is_small(size, fusion); may_be_eager || target.buffer->is_shared())
    separate(context, sources, target, may_be_eager);
  sources.copy_small_shared(context, target.shape(), size);
  Call call(context, size, fusion);
  HostArrays arrays;
  const auto operands = on_host(call, sources.all(), arrays);
  const cpu::HostArray out = call.on_host(target, target.layout.strides, Intent::Write);
  if (call.is_eager() && cpu::can_apply_eagerly(formula.op, formula.dtype, operands, target.dtype)) {
    run_at_once(context, formula, operands, out, target.shape(), sources.are_as_given() ? kept : nullptr);
  } else {
    record_write(call, formula, sources.all(), target);
  }
}

void write_element(const Context& context, const BufferPtr& buffer, std::int64_t offset,
                   const Scalar& value) {
  {
    // A copy of one number has no bits of a device's own, so no device is insisted on.
    const Lock lock;
    if (std::byte* start = policy::is_small(1) ? buffer->host_if_ready(Intent::Write) : nullptr) {
      value.store(start + offset * size_of(value.dtype));
      return;
    }
  }
  const Source source{nullptr, {}, value};
  compute_into(context, {Op::Cast, value.dtype, "cast"}, {&source, 1},
               {buffer, {offset, {}, {}}, value.dtype});
}

}  // namespace omnum::dispatch
