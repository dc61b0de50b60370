// Submitting all that is not elementwise.
#include "dispatch/submit.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/cpu_device.h"
#include "backends/cpu/matrix_product.h"
#include "devices/registry.h"
#include "dispatch/call.h"
#include "dispatch/habits.h"
#include "execute/evaluate.h"
#include "placement/cost_model.h"
#include "runtime/background.h"
#include "runtime/host_allocator.h"
#include "runtime/settings.h"

namespace omnum::schedule {
namespace {

// Each piece multiplies the nests of a kernel that reads the whole. More are written one by one.
constexpr std::size_t kMaxFusedPieces = 8;
// Up to here, transposing a small source into rows takes less time than planning a kernel.
constexpr std::int64_t kWorthTransposing = 2048;
// From so many results on, a loop across them beats a loop for each.
constexpr std::int64_t kWideEnough = 8;

// The source's elements with one contiguous row for each result, and the rows in the results' order.
Layout in_rows(const Layout& source, Axes axes, const Layout& result) {
  Layout rows{source.offset, source.shape, Dims(source.rank())};
  std::int64_t length = 1;
  const Dims order = axes_by_stride(source);
  for (std::size_t i = order.size(); i-- > 0;) {
    if (has_axis(axes, order[i]))
      rows.strides[order[i]] = std::exchange(length, length * source.shape[order[i]]);
  }
  for (std::size_t axis = 0, kept = 0; axis < source.rank(); ++axis) {
    if (!has_axis(axes, axis)) rows.strides[axis] = result.strides[kept++] * length;
  }
  return rows;
}

// The transpose of those rows.
Layout in_columns(Layout rows, Axes axes, std::int64_t results) {
  const std::int64_t length = rows.size() / results;
  for (std::size_t axis = 0; axis < rows.rank(); ++axis)
    rows.strides[axis] = has_axis(axes, axis) ? rows.strides[axis] * results : rows.strides[axis] / length;
  return rows;
}

// False if that takes a kernel.
bool try_reduce_eagerly(Call& call, Reduction reduction, DType dtype, const View& source, Axes axes,
                        View& result, const FpWarningMask& watch) {
  cpu::HostArray in = call.on_host(source, source.layout.strides, Intent::Read);
  if (!call.is_eager() || dtype == DType::F16) return false;
  const Layout rows = in_rows(source.layout, axes, result.layout);
  const std::int64_t size = rows.size();
  const std::int64_t results = result.layout.size();
  const bool is_packed = same_elements(rows, source.layout);
  if (!is_packed && results >= kWideEnough && source.dtype == dtype &&
      same_elements(in_columns(rows, axes, results), source.layout)) {
    cpu::reduce_columns_eagerly(reduction, in, call.allocate(result), size / results, results, watch);
    return true;
  }
  MemoryPtr packed;
  if (!is_packed || !cpu::can_reduce_eagerly(reduction, source.dtype, dtype)) {
    if (size > kWorthTransposing && !has_axis(axes, axes_by_stride(source.layout).back())) return false;
    packed = allocate_host(size * size_of(dtype));
    const cpu::HostArray copy{packed->address(), dtype, &rows.strides};
    cpu::apply_eagerly(Op::Cast, dtype, {&in, 1}, copy, rows.shape, watch);
    in = copy;
  }
  cpu::reduce_eagerly(reduction, in, call.allocate(result), results, size / results, watch);
  return true;
}

}  // namespace

bool leaves_on_cpu(const Context& context) {
  return context.device == nullptr || context.device == &cpu::device();
}

View allocate(const Context& context, DType dtype, const Layout& layout) {
  View result = new_view(dtype, layout);
  Call call(context, layout.size());
  // Large memory is taken when it is first used, and on the device that uses it.
  if (call.is_eager()) {
    call.allocate(result);
  } else {
    result.buffer = call.new_buffer(layout.size() * size_of(dtype));
    result.buffer->set_value(std::make_shared<Node>(result.buffer->bytes(), Storage(result.buffer->bytes())));
    result.buffer->value()->named_device = context.device;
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
            const Layout& layout) {
  View result = new_view(gives_position(reduction) ? DType::I64 : dtype, layout);
  Call call(context, lone_size(context, source.layout.size(), source.dtype));
  if (try_reduce_eagerly(call, reduction, dtype, source, axes, result, {context.faults, "reduce"}))
    return result;
  if (source.layout.size() >= settings().min_size) call.defer();
  auto work = call.work(PendingOp::Reduce, result.dtype, layout, "reduce");
  work->reduction = reduction;
  work->operands = dtype;
  Dims strides;
  for (std::size_t axis = 0; axis < source.layout.rank(); ++axis) {
    if (!has_axis(axes, axis)) strides.push_back(source.layout.strides[axis]);
  }
  for (const std::int64_t axis : axes_by_stride(source.layout)) {
    if (!has_axis(axes, axis) || source.layout.shape[axis] == 1) continue;
    work->reduced.push_back(source.layout.shape[axis]);
    strides.push_back(source.layout.strides[axis]);
  }
  work->inputs.push_back(call.input(source, strides));
  call.record(result, std::move(work));
  return result;
}

View assemble(const Context& context, DType dtype, std::span<const Piece> pieces, const Layout& layout) {
  const bool is_small =
      layout.size() < settings().min_size && (!context.force_deferred || context.device == &cpu::device()) &&
      std::ranges::all_of(pieces, [](const Piece& piece) { return is_on_host(*piece.view.buffer); });
  // Unless it is filled on the host, it must not start there.
  Context placing = context;
  placing.force_deferred |= !is_small;
  if (is_small || layout.size() == 0 || pieces.size() > kMaxFusedPieces) {
    View result = allocate(placing, dtype, layout);
    View part = result;
    for (const Piece& piece : pieces) {
      part.layout.shape = piece.view.layout.shape;
      part.layout.offset = 0;
      for (std::size_t axis = 0; axis < layout.rank(); ++axis)
        part.layout.offset += piece.start[axis] * layout.strides[axis];
      const Source source{&piece.view, piece.view.layout.strides, {}};
      compute_into(context, {Op::Cast, dtype, "cast"}, {&source, 1}, part);
    }
    return result;
  }
  View result = new_view(dtype, layout);
  Call call(placing, layout.size());
  auto work = call.work(PendingOp::Pieces, dtype, layout, "cast");
  for (const Piece& piece : pieces) {
    if (piece.view.layout.size() == 0) continue;
    work->boxes.push_back({piece.start, piece.view.layout.shape});
    work->inputs.push_back(call.input(piece.view, piece.view.layout.strides));
  }
  call.record(result, std::move(work));
  return result;
}

View multiply(const Context& context, const View& a, const View& b, const Layout& layout, const char* name) {
  if (layout.size() == 0) return allocate(context, a.dtype, layout);
  View result = new_view(a.dtype, layout);
  const MatrixProduct product{a.dtype, a.layout, b.layout, layout, {context.faults, name}, context.fast_math};
  Call call(context, product_size(product));
  std::byte* const left = call.on_host(a, a.layout.strides, Intent::Read).data;
  std::byte* const right = call.on_host(b, b.layout.strides, Intent::Read).data;
  if (call.is_eager()) {
    const std::int64_t bytes = size_of(a.dtype);
    cpu::multiply_on_host(product, left - a.layout.offset * bytes, right - b.layout.offset * bytes,
                          call.allocate(result).data);
    return result;
  }
  auto work = call.work(PendingOp::Product, a.dtype, layout, name);
  work->product = std::make_shared<MatrixProduct>(product);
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
  evaluate(lock, {result.buffer->value().get()}, Reason::Read);
  return result;
}

void submit_all() {
  Lock lock;
  evaluate_all(lock, Reason::Synchronize);
}

void synchronize() {
  submit_all();
  wait_for_devices();
}

void wait_for_devices() {
  const std::vector<Device*> devices = open_devices(Lock());
  wait_attentively([&] {
    for (Device* device : devices) device->synchronize();
  });
}

void prepare_for_exit() {
  embedder().while_blocked(background::stop);
  const std::vector<Device*> devices = open_devices(Lock());
  embedder().while_blocked([&] {
    for (Device* device : devices)
      device == &cpu::device() ? device->synchronize_side_streams() : device->synchronize();
  });
}

void release_memory() {
  wait_for_devices();
  const Lock lock;
  for (Device* device : open_devices(lock)) {
    for (Node* value : resident_nodes()) {
      if (!value->storage().is_on(device)) value->storage().vacate(*device);
    }
    device->release_cached_memory();
  }
}

}  // namespace omnum::schedule
