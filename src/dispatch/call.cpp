#include "dispatch/call.h"

#include "backends/cpu/cpu_device.h"
#include "devices/startup.h"
#include "dispatch/small_buffer_cache.h"
#include "execute/evaluate.h"
#include "execute/kept_pointers.h"
#include "execute/streams.h"
#include "ir/error.h"
#include "placement/placement.h"
#include "runtime/host_allocator.h"
#include "runtime/policy.h"

namespace omnum::dispatch {
namespace {

// Work that runs at once is the CPU's, so it may even where the CPU is insisted on.
bool may_run_at_once(const Context& context) {
  return !context.force_deferred || context.device == &cpu::device();
}

// True for the contents that `zeros` or `empty` gives.
bool is_blank(Node& node) {
  const PendingOp* const work = node.pending();
  if (work == nullptr) return node.readers().size() == 1;
  return work->kind == PendingOp::Map && work->op == Op::Cast && !work->inputs[0].node;
}

// Counts one small call that has to wait for the node. The boundaries of a large array are worth waiting for, since they
// join its kernel; so is the arithmetic on a small reduction. True once there have been more than those would make.
// On a card there are more, since the scalars for the corners are recorded too, and each cut costs a launch.
bool should_finish(Node& node, DType dtype, bool is_loop_on_card, int& small_calls) {
  constexpr int kMostSmallCalls = 12;
  constexpr int kMostSmallCallsOnCard = 96;
  if (PendingOp* const work = node.pending()) small_calls = std::max(small_calls, ++work->small_calls);
  if (is_loop_on_card) return small_calls > kMostSmallCallsOnCard;
  return small_calls > kMostSmallCalls || policy::is_middling(node.bytes() / size_of(dtype));
}

}  // namespace

Call::Call(const Context& context, std::int64_t size, Fusion fusion)
    : context_(context),
      is_eager_(policy::is_small(size, context.is_read_at_once ? Fusion::Impossible : fusion) &&
                may_run_at_once(context)),
      is_small_(is_eager_ && policy::is_small(size) && leaves_on_cpu(context)),
      finishes_operands_(is_small_ || (fusion == Fusion::Impossible && leaves_on_cpu(context))) {}

void Call::hurry_if_results_are_read_at_once(std::int64_t size, Op op) {
  is_eager_ = graph.pending == 0 && may_run_at_once(context_) && leaves_on_cpu(context_) &&
              policy::lone_work.take_credit(size, info(op).cost);
}

std::byte* Call::finish_operand(const View& view, Intent intent) {
  Node& node = *view.buffer->node();
  if (node.pending() == nullptr || !policy::is_middling(node.bytes() / size_of(view.dtype))) return nullptr;
  const int times_unlocked = lock_.times_unlocked();
  execute::evaluate_if_possible(lock_, {{&node}}, Reason::SmallWork);
  // Else the addresses of the operands before it may be stale.
  return lock_.times_unlocked() == times_unlocked ? view.buffer->host_if_ready(intent) : nullptr;
}

cpu::HostArray Call::on_host(const View& view, const Dims& strides, Intent intent) {
  const bool may_be_here = is_eager_ && view.buffer->home == nullptr;
  std::byte* start = may_be_here ? view.buffer->host_if_ready(intent) : nullptr;
  if (start == nullptr && may_be_here && finishes_operands_) start = finish_operand(view, intent);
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
  work->fp_warning_mask = {context_.faults, name};
  work->origin = trace::origin();
  work->device = context_.device;
  work->has_default_device = context_.device != nullptr && !context_.force_deferred;
  if (context_.stream != nullptr) work->stream = context_.stream->shared_from_this();
  work->fast_math = context_.fast_math;
  return work;
}

void Call::note_use(const View& view) {
  // Hazard: shared memory is not deferred over.
  if (view.buffer->is_shared()) shared_.push_back(view.buffer.get());
  // Hazard: a library that may have kept an address sees pending work done.
  if (view.buffer->lent_to != 0) execute::note_unsettled(lock_, *view.buffer);
  if (home_ == nullptr) home_ = view.buffer->home;
}

void Call::add_input(PendingOp& work, const View& view, const Dims& strides) {
  note_use(view);
  Input& input = work.inputs.emplace_back();
  input.node = view.buffer->node();
  input.dtype = view.dtype;
  input.offset = view.layout.offset;
  input.strides = strides;
}

Input Call::input(const View& view, const Dims& strides) {
  note_use(view);
  return {view.buffer->node(), view.dtype, view.layout.offset, strides, {}};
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
    // The node that an Update assigns may have been made by this call too.
    if (Node* const source = work->kind == PendingOp::Update ? work->inputs[1].node.get() : nullptr;
        source != nullptr && !source->held())
      source->pending()->device = home_;
    if (!buffer.node()) buffer.home = home_;
  }
  work->has_default_device &= home_ == nullptr;
  work->target = &buffer;
  buffer.set_node(make_recycled<Node>(buffer.bytes(), std::move(work)));
  if (touches_shared_memory()) finish_with_shared_memory(buffer);
  if (is_eager_) {
    execute::reach_on_host(lock_, buffer, Intent::Read, Reason::SmallWork);
  } else if (is_small_ && home_ == nullptr && buffer.node()->pending() != nullptr) {
    evaluate_if_small_calls_pile_up(buffer);
  }
  execute::enforce_caps(lock_);
}

void Call::record(View& result, std::unique_ptr<PendingOp> work) {
  result.buffer = new_buffer(result.layout.size() * size_of(result.dtype));
  const auto is_on_host = [](const Buffer* buffer) { return buffer->shared_device() == nullptr; };
  if (context_.borrowed != nullptr && std::ranges::all_of(shared_, is_on_host)) {
    for (Buffer* buffer : std::exchange(shared_, {}))
      context_.borrowed->push_back(buffer->shared_from_this());
  }
  record(*result.buffer, std::move(work));
}

void Call::evaluate_if_small_calls_pile_up(Buffer& buffer) {
  Node& recorded = *buffer.node();
  PendingOp& work = *recorded.pending();
  SmallVector<Node*, 8> goals;
  bool should_evaluate = false;
  const bool is_loop_on_card = placement::likely_gpu(lock_, context_.device) != nullptr;
  const auto consider = [&](const Input& input) {
    if (!input.node) return;
    const bool is_pending = input.node->pending() != nullptr;
    const bool is_written = work.updates() && &input == work.inputs.data();
    if (!is_pending && !is_written) return;
    should_evaluate |= should_finish(*input.node, input.dtype, is_loop_on_card, work.small_calls);
    // There is no kernel to join, and without a GPU no doubt where its memory should be.
    should_evaluate |= is_written && is_blank(*input.node) && !devices::may_have_gpu(lock_);
    if (is_pending && input.node->held()) goals.push_back(input.node.get());
  };
  std::ranges::for_each(work.inputs, consider);
  if (const Node* const source = work.kind == PendingOp::Update ? work.inputs[1].node.get() : nullptr;
      source != nullptr && !source->held() && source->pending() != nullptr)
    std::ranges::for_each(source->pending()->inputs, consider);
  goals.push_back(&recorded);
  if (should_evaluate) execute::evaluate_if_possible(lock_, {goals.data(), goals.size()}, Reason::SmallWork);
}

void Call::finish_with_shared_memory(Buffer& buffer) {
  const std::weak_ptr<Node> recorded = buffer.node();
  try {
    for (const Buffer* shared : shared_) {
      try {
        execute::hand_back(lock_, *shared);
      } catch (const std::bad_alloc&) {
        // If only the download has failed, a later one would undo what others write meanwhile. So it is tried again.
        if (buffer.node()->pending() != nullptr) throw;
        execute::hand_back(lock_, *shared);
      }
    }
  } catch (...) {
    // It can't be left for later, when the memory may have changed. A new result is dropped by our caller;
    // a write that has not begun is taken back.
    const NodePtr value = recorded.lock();
    const PendingOp* work = value == buffer.node() ? value->pending() : nullptr;
    if (work != nullptr && work->updates() && value->readers().empty()) buffer.set_node(work->inputs[0].node);
    for (const Buffer* shared : shared_) {
      if (Device* const device = shared->shared_device()) shared->node()->storage().trust_only(*device);
    }
    throw;
  }
}

}  // namespace omnum::dispatch
