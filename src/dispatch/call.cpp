#include "dispatch/call.h"

#include "backends/cpu/cpu_device.h"
#include "dispatch/habits.h"
#include "dispatch/small_buffer_cache.h"
#include "execute/evaluate.h"
#include "execute/kept_pointers.h"
#include "execute/streams.h"
#include "ir/error.h"
#include "runtime/host_allocator.h"
#include "runtime/settings.h"

namespace omnum::schedule {

Call::Call(const Context& context, std::int64_t size)
    : context_(context),
      is_eager_(size < settings().min_size && (!context.force_deferred || context.device == &cpu::device())) {
}

Call::Call(const Context& context, std::int64_t size, const Formula& formula) : Call(context, size) {
  if (!is_eager_ && allows_habits(context) && !trace::is_on) is_eager_ = runs_alone(lock_, formula, size);
}

cpu::HostArray Call::on_host(const View& view, const Dims& strides, Intent intent) {
  std::byte* const start =
      is_eager_ && view.buffer->home == nullptr ? view.buffer->host_if_ready(intent) : nullptr;
  is_eager_ = start != nullptr;
  return {is_eager_ ? start + view.layout.offset * size_of(view.dtype) : nullptr, view.dtype, &strides};
}

cpu::HostArray Call::allocate(View& result) const {
  return {SmallBufferCache::take(lock_, result.buffer, result.layout.size() * size_of(result.dtype)),
          result.dtype, &result.layout.strides};
}

std::unique_ptr<PendingOp> Call::work(PendingOp::Kind kind, DType dtype, const Layout& layout,
                                      const char* name) const {
  auto work = std::make_unique<PendingOp>();
  work->kind = kind;
  work->dtype = dtype;
  work->layout = layout;
  work->watch = {context_.faults, name};
  work->origin = trace::origin();
  work->device = context_.device;
  if (context_.stream != nullptr) work->stream = context_.stream->shared_from_this();
  work->fast_math = context_.fast_math;
  return work;
}

Input Call::input(const View& view, const Dims& strides) {
  // Hazard: shared memory is not deferred over.
  if (view.buffer->is_shared()) shared_.push_back(view.buffer.get());
  // Hazard: a library that may have kept an address sees pending work done.
  if (view.buffer->lent_to != 0) note_unsettled(lock_, *view.buffer);
  if (home_ == nullptr) home_ = view.buffer->home;
  return {view.buffer->value(), view.dtype, {view.layout.offset, strides}, {}};
}

BufferPtr Call::new_buffer(std::int64_t bytes) const {
  const Device* const device = context_.device != nullptr ? context_.device : home_;
  const bool fits_card =
      device != nullptr && !device->uses_host_memory() && bytes <= device->capabilities.memory;
  if (!fits_card && !could_ever_fit(bytes)) throw TooLarge();
  return std::make_shared<Buffer>(bytes);
}

void Call::record(Buffer& buffer, std::unique_ptr<PendingOp> work) {
  if (context_.device == nullptr && home_ != nullptr) {
    work->device = home_;
    // The value that an update assigns was made by this call too.
    if (work->kind == PendingOp::Update) work->inputs[1].value->work()->device = home_;
    if (!buffer.value()) buffer.home = home_;
  }
  work->target = &buffer;
  buffer.set_value(std::make_shared<Node>(buffer.bytes(), std::move(work)));
  if (touches_shared_memory()) finish_with_shared_memory(buffer);
  if (is_eager_) buffer.host(lock_, Intent::Read, Reason::SmallWork);
  enforce_caps(lock_);
}

void Call::record(View& result, std::unique_ptr<PendingOp> work) {
  result.buffer = new_buffer(result.layout.size() * size_of(result.dtype));
  record(*result.buffer, std::move(work));
}

void Call::finish_with_shared_memory(Buffer& buffer) {
  const std::weak_ptr<Node> recorded = buffer.value();
  try {
    for (const Buffer* shared : shared_) shared->hand_back(lock_);
  } catch (...) {
    // It can't be left for later, when the memory may have changed. A new result is dropped by our caller;
    // a write that has not begun is taken back.
    const NodePtr value = recorded.lock();
    const PendingOp* work = value == buffer.value() ? value->work() : nullptr;
    if (work != nullptr && work->updates() && value->readers().empty())
      buffer.set_value(work->inputs[0].value);
    for (const Buffer* shared : shared_) {
      if (Device* const device = shared->shared_device()) shared->value()->storage().trust_only(*device);
    }
    throw;
  }
}

}  // namespace omnum::schedule
