// Submitting lookups and routines.
#include <algorithm>

#include "backends/cpu/routines/routines.h"
#include "dispatch/call.h"
#include "execute/evaluate.h"

namespace omnum::dispatch {
namespace {

// The last of the views is written. It has a buffer only if the routine updates it.
void submit(const Context& context, Routine routine, std::span<View> views, const char* name,
            Range offset_range = {0, 1}) {
  routine.fp_warning_mask = {context.faults, name};
  routine.operands.reserve(views.size());
  for (const View& view : views) routine.operands.push_back({view.layout, view.dtype, {0, 1}});
  routine.operands.back().offset_range = offset_range;
  View& result = views.back();
  const std::span inputs = views.first(views.size() - 1);

  Call call(context, routine.size(), Fusion::Impossible);
  SmallVector<std::byte*, 3> starts;
  const auto reach_on_host = [&](const View& view, Intent intent) {
    std::byte* const first = call.on_host(view, view.layout.strides, intent).data;
    starts.push_back(first != nullptr ? first - view.layout.offset * size_of(view.dtype) : nullptr);
  };
  for (const View& input : inputs) reach_on_host(input, Intent::Read);
  if (routine.updates()) reach_on_host(result, Intent::Write);
  if (call.is_eager()) {
    if (!routine.updates()) starts.push_back(call.allocate(result).data);
    return cpu::run_on_host(routine, {starts.data(), starts.size()});
  }
  auto work = call.work(routine.updates() ? PendingOp::Scatter : PendingOp::Opaque, result.dtype,
                        result.layout, name);
  // What is updated comes first, as in an Update.
  if (routine.updates()) call.add_input(*work, result, result.layout.strides);
  for (const View& input : inputs) call.add_input(*work, input, input.layout.strides);
  work->routine = std::make_shared<Routine>(std::move(routine));
  result.buffer ? call.record(*result.buffer, std::move(work)) : call.record(result, std::move(work));
}

}  // namespace

View look_up(const Context& context, const View& offsets, const View& table, Range offset_range,
             const Layout& layout) {
  if (layout.size() == 0) return allocate(context, table.dtype, layout);
  View result = new_view(table.dtype, layout);
  Call call(context, layout.size(), Fusion::PaysLittle);
  const cpu::HostArray where = call.on_host(offsets, offsets.layout.strides, Intent::Read);
  const cpu::HostArray from = call.on_host(table, table.layout.strides, Intent::Read);
  if (call.is_eager()) {
    cpu::look_up_eagerly(where, from, call.allocate(result), layout.shape);
    return result;
  }
  auto work = call.work(PendingOp::Lookup, table.dtype, layout, "take");
  work->inputs = {call.input(offsets, offsets.layout.strides), call.input(table, table.layout.strides)};
  work->offset_range = offset_range;
  call.record(result, std::move(work));
  return result;
}

View run(const Context& context, const Routine& routine, std::initializer_list<View> inputs, DType dtype,
         const Layout& layout, const char* name) {
  if (layout.size() == 0) return allocate(context, dtype, layout);
  std::vector<View> views;
  views.reserve(inputs.size() + 1);
  views.assign(inputs);
  views.push_back(new_view(dtype, layout));
  submit(context, routine, views, name);
  return std::move(views.back());
}

void scatter(const Context& context, const Scatter& what, std::span<View> operands, Range offset_range) {
  submit(context, {what}, operands, what.combination ? info(combining_op(*what.combination)).name : "",
         offset_range);
}

}  // namespace omnum::dispatch
