// Submitting all that is not elementwise.
#include "dispatch/submit.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "backends/cpu/cpu_device.h"
#include "backends/cpu/routines/matrix_product.h"
#include "backends/cpu/routines/transform.h"
#include "devices/registry.h"
#include "dispatch/call.h"
#include "eager/operations.h"
#include "execute/evaluate.h"
#include "placement/ledger.h"
#include "placement/placement.h"
#include "runtime/background.h"
#include "runtime/host_allocator.h"
#include "runtime/policy.h"

namespace omnum::dispatch {
namespace {

// A kernel has a buffer and a nest for each piece. More are joined in groups first.
constexpr std::size_t kMaxPieces = 256;
// So few stored pieces are worth recording, for the kernel that reads the whole.
constexpr std::size_t kFewPieces = 8;
// An access that is wrapped along more axes has too many affine pieces.
constexpr std::size_t kMaxRolledAxes = 4;

View record_pieces(const Context& context, DType dtype, std::span<const Piece> pieces, const Layout& layout) {
  View result = new_view(dtype, layout);
  Call call(context, layout.size());
  call.defer();
  auto work = call.work(PendingOp::Pieces, dtype, layout, "cast");
  for (const Piece& piece : pieces) {
    if (piece.view.layout.size() == 0) continue;
    work->boxes.push_back({piece.start, piece.view.layout.shape});
    call.add_input(*work, piece.view, piece.view.layout.strides);
  }
  call.record(result, std::move(work));
  return result;
}

// True if the node is elementwise work on a concatenation.
bool has_pieces(const Node& node, int depth = 3) {
  const PendingOp* const work = node.pending();
  if (work == nullptr || work->kind != PendingOp::Map)
    return work != nullptr && work->kind == PendingOp::Pieces;
  return depth > 0 && std::ranges::any_of(work->inputs, [&](const Input& input) {
           return input.node && has_pieces(*input.node, depth - 1);
         });
}

// A short reduction is elementwise work on its slices, which fuses with all around it. So few elements are combined in
// that order anyway. Dense rows are left to the kernels, which unroll them with whole loads, unless they cross pieces.
bool is_worth_unrolling(Reduction reduction, DType dtype, const View& source, Axes axes) {
  constexpr std::int64_t kMostUnrolled = 4;
  if (!std::has_single_bit(axes) || source.shape()[std::countr_zero(axes)] > kMostUnrolled ||
      gives_position(reduction) || dtype == DType::F16 || kind_of(dtype) == kComplex ||
      policy::is_small(source.size()))
    return false;
  // Which of two zeros is the greater depends on the order in which they meet.
  if (is_inexact(dtype) && (reduction == Reduction::Min || reduction == Reduction::Max)) return false;
  const Lock lock;
  if (!source.buffer->has_node() || source.buffer->node()->pending() == nullptr) return false;
  return source.layout.strides[std::countr_zero(axes)] != 1 || has_pieces(*source.buffer->node());
}

View unrolled(const Context& context, const Formula& formula, const View& source, std::size_t axis,
              const Layout& layout) {
  View slice{source.buffer, {source.layout.offset, layout.shape, source.layout.strides}, source.dtype};
  slice.layout.strides.erase(axis);
  const Source next{&slice, slice.layout.strides, {}};
  // A sum starts from +0, so it is never -0.
  View result = formula.op == Op::Add
                    ? compute(context, formula, {{{nullptr, {}, {{}, formula.dtype}}, next}}, layout)
                    : compute(context, {Op::Cast, formula.dtype, formula.name}, {&next, 1}, layout);
  for (std::int64_t i = 1; i < source.shape()[axis]; ++i) {
    slice.layout.offset += source.layout.strides[axis];
    result = compute(context, formula, {{{&result, layout.strides, {}}, next}}, layout);
  }
  return result;
}

// The pieces follow each other along one axis.
Piece joined(const Context& context, DType dtype, std::vector<Piece> pieces, const Layout& whole) {
  const Dims start = pieces.front().start;
  Dims shape = pieces.back().view.layout.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    for (Piece& piece : pieces) piece.start[axis] -= start[axis];
    shape[axis] += pieces.back().start[axis];
  }
  return {assemble(context, dtype, pieces, dense_layout(shape, axes_by_stride(whole))), start};
}

}  // namespace

bool leaves_on_cpu(const Context& context) {
  return context.device == nullptr || context.device == &cpu::device();
}

Device* likely_gpu(const Context& context) { return placement::likely_gpu(Lock(), context.device); }

bool transforms_widen() { return cpu::fft_library()->widens; }

View allocate(const Context& context, DType dtype, const Layout& layout) {
  View result = new_view(dtype, layout);
  Call call(context, layout.size(), Fusion::PaysLittle);
  // Large memory is taken when it is first used, and on the device that uses it.
  if (call.is_eager()) {
    call.allocate(result);
  } else {
    result.buffer = call.new_buffer(layout.size() * size_of(dtype));
    result.buffer->set_node(make_recycled<Node>(result.buffer->bytes(), Storage(result.buffer->bytes())));
    result.buffer->node()->named_device = context.device;
  }
  return result;
}

View indices(const Context& context, std::int64_t count) {
  const Layout layout = c_layout({count});
  if (count == 0) return allocate(context, DType::I64, layout);
  View result = new_view(DType::I64, layout);
  Call call(context, count);
  call.record(result, call.work(PendingOp::Indices, DType::I64, layout, "arange"));
  return result;
}

View reduce(const Context& context, Reduction reduction, DType dtype, const View& source, Axes axes,
            const Layout& layout, const char* name) {
  if (is_worth_unrolling(reduction, dtype, source, axes))
    return unrolled(context, {combining_op(reduction), dtype, name}, source, std::countr_zero(axes), layout);
  View result = new_view(gives_position(reduction) ? DType::I64 : dtype, layout);
  Call call(context, source.layout.size(), Fusion::PaysLittle);
  const cpu::HostArray in = call.on_host(source, source.layout.strides, Intent::Read);
  if (call.is_eager() &&
      eager::reduce({reduction, dtype, in, source.layout, axes, layout, {context.faults, name}},
                    [&] { return call.allocate(result); }))
    return result;
  if (!policy::is_small(source.layout.size())) call.defer();
  auto work = call.work(PendingOp::Reduce, result.dtype, layout, name);
  work->reduction = reduction;
  work->operands = dtype;
  Dims strides;
  for (std::size_t axis = 0; axis < source.layout.rank(); ++axis) {
    if (!has_axis(axes, axis)) strides.push_back(source.layout.strides[axis]);
  }
  for (const std::int64_t axis : axes_by_stride(source.layout)) {
    if (!has_axis(axes, axis) || source.layout.shape[axis] == 1) continue;
    work->along.push_back(source.layout.shape[axis]);
    strides.push_back(source.layout.strides[axis]);
  }
  call.add_input(*work, source, strides);
  call.record(result, std::move(work));
  return result;
}

View assemble(const Context& context, DType dtype, std::span<const Piece> pieces, const Layout& layout) {
  if (layout.size() == 0) return allocate(context, dtype, layout);
  const auto count = static_cast<std::int64_t>(pieces.size());
  {
    View result = new_view(dtype, layout);
    // Many small pieces are copied sooner than they are planned.
    Call call(context,
              pieces.size() > kFewPieces && leaves_on_cpu(context) ? layout.size() / count : layout.size(),
              Fusion::PaysLittle);
    SmallVector<cpu::HostArray, kFewPieces> parts;
    for (const Piece& piece : pieces)
      parts.push_back(call.on_host(piece.view, piece.view.layout.strides, Intent::Read));
    if (call.is_eager()) {
      const cpu::HostArray out = call.allocate(result);
      for (std::size_t i = 0; const auto& [view, start] : pieces) {
        const cpu::HostArray& part = parts[i++];
        if (view.layout.size() > 0)
          eager::copy_into(part, out, start, view.layout.shape, {context.faults, "cast"});
      }
      return result;
    }
  }
  if (pieces.size() <= kMaxPieces) return record_pieces(context, dtype, pieces, layout);
  std::vector<Piece> groups;
  for (std::size_t first = 0; first < pieces.size(); first += kMaxPieces) {
    const std::span group = pieces.subspan(first, std::min(kMaxPieces, pieces.size() - first));
    groups.push_back(joined(context, dtype, {group.begin(), group.end()}, layout));
  }
  return assemble(context, dtype, groups, layout);
}

View roll(const Context& context, const View& source, const Dims& shifts, const Layout& layout) {
  if (layout.size() == 0) return allocate(context, source.dtype, layout);
  Dims now = shifts;
  Dims later(shifts.size());
  for (std::size_t axis = 0, rolled = 0; axis < shifts.size(); ++axis) {
    if (shifts[axis] != 0 && ++rolled > kMaxRolledAxes) std::swap(now[axis], later[axis]);
  }
  if (now != shifts) return roll(context, roll(context, source, now, layout), later, layout);

  View result = new_view(source.dtype, layout);
  Call call(context, layout.size(), source.buffer->is_shared() ? Fusion::PaysLittle : Fusion::Pays);
  const cpu::HostArray in = call.on_host(source, source.layout.strides, Intent::Read);
  if (call.is_eager()) {
    eager::roll(in, call.allocate(result), layout.shape, shifts);
    return result;
  }
  auto work = call.work(PendingOp::Roll, source.dtype, layout, "roll");
  work->along = shifts;
  call.add_input(*work, source, source.layout.strides);
  call.record(result, std::move(work));
  return result;
}

View multiply(const Context& context, const View& a, const View& b, const Layout& layout, const char* name) {
  if (layout.size() == 0) return allocate(context, a.dtype, layout);
  View result = new_view(a.dtype, layout);
  const MatrixProduct product{a.dtype, a.layout, b.layout, layout, {context.faults, name}, context.fast_math};
  Call call(context, work_size(product), Fusion::Impossible);
  std::byte* const left = call.on_host(a, a.layout.strides, Intent::Read).data;
  std::byte* const right = call.on_host(b, b.layout.strides, Intent::Read).data;
  if (call.is_eager()) {
    const std::int64_t bytes = size_of(a.dtype);
    cpu::multiply_on_host(product, left - a.layout.offset * bytes, right - b.layout.offset * bytes,
                          call.allocate(result).data);
    return result;
  }
  auto work = call.work(PendingOp::Opaque, a.dtype, layout, name);
  work->routine = std::make_shared<Routine>(as_routine(product));
  work->inputs = {call.input(a, a.layout.strides), call.input(b, b.layout.strides)};
  call.record(result, std::move(work));
  return result;
}

View copy_to(Context context, Device& device, const View& source, const Layout& layout) {
  context.device = &device;
  context.force_deferred = true;
  const Source only{&source, source.layout.strides, {}};
  View result = compute(context, {Op::Cast, source.dtype, "cast"}, {&only, 1}, layout);
  Lock lock;
  result.buffer->home = &device == &cpu::device() ? nullptr : &device;
  execute::evaluate(lock, *result.buffer->node(), Reason::Read);
  return result;
}

void submit_all() {
  Lock lock;
  execute::evaluate_all(lock, Reason::Synchronize);
}

void synchronize() {
  submit_all();
  wait_for_devices();
  // What follows may be another phase of the program.
  const Lock lock;
  policy::lone_work = {};
}

void wait_for_devices() {
  const std::vector<Device*> devices = devices::open_devices(Lock());
  const placement::GpuTimer timer(Lock{});
  wait_attentively([&] {
    for (Device* device : devices) device->synchronize();
  });
}

void prepare_for_exit() {
  embedder().while_blocked(background::stop);
  const std::vector<Device*> devices = devices::open_devices(Lock());
  embedder().while_blocked([&] {
    for (Device* device : devices)
      device == &cpu::device() ? device->synchronize_side_streams() : device->synchronize();
  });
}

void release_memory() {
  wait_for_devices();
  const Lock lock;
  for (Device* device : devices::open_devices(lock)) {
    for (Node* value : resident_nodes()) {
      if (!value->storage().is_on(device)) value->storage().vacate(*device);
    }
    device->release_cached_memory();
  }
}

}  // namespace omnum::dispatch
