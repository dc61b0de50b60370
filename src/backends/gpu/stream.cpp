#include "backends/gpu/stream.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "backends/emit/routine.h"
#include "backends/emit/source.h"
#include "backends/emit/text.h"
#include "ir/error.h"
#include "runtime/host_memory.h"
#include "runtime/lazy_event.h"

namespace omnum::gpu {
namespace {

// Less is copied straight from pageable memory: staging would add more latency than it saves.
constexpr std::size_t kLeastStaged = std::size_t{256} << 10U;
constexpr int kLeastGroup = 32;

void widen(Range& touched, const Layout& layout, DType dtype, Range spread = {0, 1}) {
  const Range span = reach(layout, spread);
  const Range bytes{span.begin * size_of(dtype), span.end * size_of(dtype)};
  touched = touched.end == 0 ? bytes
                             : Range{std::min(touched.begin, bytes.begin), std::max(touched.end, bytes.end)};
}

}  // namespace

GpuStream::GpuStream(Device& device, const Facts& facts, std::unique_ptr<Driver> driver)
    : device_(device),
      facts_(facts),
      driver_(std::move(driver)),
      queue_(device, *driver_),
      staging_(*driver_),
      shared_(new Shared{{*driver_, facts}, {*driver_, facts.capabilities, &queue_}}),
      is_default_(true) {}

GpuStream::GpuStream(GpuStream* first)
    : device_(first->device_),
      facts_(first->facts_),
      driver_(first->driver_->sibling()),
      queue_(device_, *driver_),
      staging_(*driver_),
      shared_(first->shared_),
      is_default_(false) {}

void GpuStream::follow(const Events& after, std::span<const MemoryPtr> memory) {
  queue_.follow(after);
  for (const MemoryPtr& each : memory) {
    // Hazard: another stream follows a block's earlier owner.
    if (!is_default_ && each->earlier_use) queue_.follow({each->earlier_use});
  }
}

EventPtr GpuStream::track(EventPtr event, const std::vector<MemoryPtr>& memory) {
  // Hazard: another stream holds its blocks.
  const bool holds = !is_default_ || driver_->uses_host_memory();
  return queue_.track(std::move(event), holds ? memory : std::vector<MemoryPtr>{});
}

GpuStream::Binding GpuStream::bind(const std::vector<MemoryPtr>& buffers, std::span<const Range> touched,
                                   const std::vector<bool>& written) {
  Binding binding;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    binding.places.push_back(driver_->place_of(*buffers[i], touched[i], written[i]));
    binding.starts.push_back(binding.places.back().start);
  }
  return binding;
}

MemoryPtr GpuStream::spill(const emit::Pass& pass) {
  const std::size_t bytes = pass.parameters.size() * emit::kSpilledBytes;
  const MemoryPtr host = allocate_host(bytes);
  for (std::size_t i = 0; i < pass.parameters.size(); ++i)
    std::memcpy(host->address() + i * emit::kSpilledBytes, pass.parameters[i].value.data(),
                emit::kSpilledBytes);
  MemoryPtr memory = pool().allocate(bytes);
  upload(memory, host, bytes, {});
  return memory;
}

// A kernel with many registers may allow only smaller groups than the device does.
GpuStream::Ready GpuStream::prepare(const GpuProgram& program, const Plan& plan, const Write& write) {
  for (emit::Target target = facts_.target; target.group_size >= kLeastGroup; target.group_size /= 2) {
    Ready ready{plan(target)};
    const emit::Variant& variant = ready.launch.variant;
    if (std::ranges::any_of(ready.launch.passes,
                            [&](const emit::Pass& pass) { return pass.groups[0] > target.most_groups; }))
      break;
    auto found = std::ranges::find(program.variants, variant,
                                   [](const auto& entry) -> const emit::Variant& { return entry.first; });
    if (found == program.variants.end())
      found = program.variants.emplace(found, variant,
                                       compiler().compile(write(ready.launch), program.kernel.fast_math));
    ready.module = found->second;
    if (!ready.module.kernel) break;
    if (ready.module.largest_group < variant.group_size) continue;

    if (variant.has_scratch()) ready.scratch = pool().allocate(ready.launch.scratch_bytes);
    for (std::size_t pass = 0; variant.spills && pass < ready.launch.passes.size(); ++pass)
      ready.spilled.push_back(spill(ready.launch.passes[pass]));
    return ready;
  }
  throw Unsupported("the device can't run this kernel");
}

EventPtr GpuStream::enqueue(const Ready& ready, std::size_t pass, const Binding& binding) {
  const emit::Pass& current = ready.launch.passes[pass];
  std::vector<void*> buffers;
  buffers.reserve(ready.launch.buffers.size() + 2);
  for (const emit::BufferUse& use : ready.launch.buffers)
    buffers.push_back(binding.places[use.buffer].buffer);
  if (ready.scratch) buffers.push_back(ready.scratch->address());
  if (!ready.spilled.empty()) buffers.push_back(ready.spilled[pass]->address());

  std::vector<Argument> arguments;
  arguments.reserve(buffers.size() + current.parameters.size());
  for (void* const& buffer : buffers) arguments.push_back(argument(buffer));
  for (const emit::Parameter& parameter : current.parameters) {
    if (ready.spilled.empty())
      arguments.push_back(argument(parameter.value.bits).first(size_of(parameter.value.dtype)));
  }
  const int group_size = ready.launch.variant.group_size;
  return driver_->run(ready.module, arguments,
                      {{group_size * current.groups[0], current.groups[1], 1}, {group_size, 1, 1}});
}

EventPtr GpuStream::submit(const std::vector<Ready>& all, const Binding& binding,
                           std::vector<MemoryPtr> buffers, const Events& after) {
  for (const Ready& ready : all) {
    if (is_default_) break;
    if (ready.scratch) buffers.push_back(ready.scratch);
    buffers.insert(buffers.end(), ready.spilled.begin(), ready.spilled.end());
  }
  follow(after, buffers);
  EventPtr last;
  for (const Ready& ready : all) {
    for (std::size_t pass = 0; pass < ready.launch.passes.size(); ++pass) {
      try {
        last = enqueue(ready, pass, binding);
      } catch (const DeviceLost&) {
        throw;
      } catch (const std::exception&) {
        if (!last) throw;
        // Part of a write may have been done in place, so the work can only go on. An idle device has the most room.
        last = or_lost([&] {
          queue_.finish();
          return enqueue(ready, pass, binding);
        });
      }
    }
  }
  return track(std::move(last), buffers);
}

EventPtr GpuStream::launch(std::vector<LoopNest> nests, std::vector<MemoryPtr> buffers, Events after) {
  std::vector<Range> touched(buffers.size());
  std::vector<bool> written(buffers.size());
  for (std::size_t n = 0; driver_->uses_host_memory() && n < nests.size(); ++n) {
    const Kernel& kernel = static_cast<const GpuProgram&>(*nests[n].program).kernel;
    const std::vector<emit::AccessUse> uses = emit::access_uses(kernel);
    for (std::size_t i = 0; i < uses.size(); ++i) {
      const Access& access = nests[n].arguments.accesses[i];
      if (uses[i].in_memory)
        widen(touched[kernel.buffer_of_access[i]],
              {access.offset, nests[n].arguments.extents, access.strides}, uses[i].dtype, access.spread);
      if (uses[i].written) written[kernel.buffer_of_access[i]] = true;
    }
  }
  const Binding binding = bind(buffers, touched, written);
  std::vector<Ready> all;
  for (const LoopNest& nest : nests) {
    const auto& program = static_cast<const GpuProgram&>(*nest.program);
    all.push_back(prepare(
        program,
        [&](const emit::Target& target) {
          return emit::plan_launch(program.kernel, nest.arguments, binding.starts, target);
        },
        [&](const emit::Launch& launch) {
          return emit::nest_source(program.kernel, launch, driver_->dialect());
        }));
  }
  return submit(all, binding, std::move(buffers), after);
}

EventPtr GpuStream::run(Routine routine, std::vector<MemoryPtr> buffers, Events after) {
  std::vector<Range> touched(buffers.size());
  for (std::size_t i = 0; const Routine::Operand& operand : routine.operands)
    widen(touched[i++], operand.layout, operand.dtype, operand.spread);
  std::vector<bool> written(buffers.size());
  written.back() = true;
  const Binding binding = bind(buffers, touched, written);
  std::vector<Ready> all;
  all.push_back(prepare(
      shared_->routines[emit::structure_of(routine)],
      [&](const emit::Target& target) { return emit::plan_routine(routine, binding.starts, target); },
      [&](const emit::Launch& launch) { return emit::routine_source(routine, launch, driver_->dialect()); }));
  return submit(all, binding, std::move(buffers), after);
}

EventPtr GpuStream::upload(MemoryPtr to, MemoryPtr from, std::size_t bytes, Events after) {
  follow(after, {&to, 1});
  std::vector held(is_default_ ? 0 : 1, to);
  if (bytes >= kLeastStaged)
    return queue_.track(staging_.upload(to->address(), from->address(), bytes), held);
  held.push_back(from);
  return queue_.track(driver_->write(to->address(), 0, from->address(), bytes), held);
}

// The host has a part in it, so it is done by the thread that waits. Whatever would write the source waits too.
EventPtr GpuStream::download(MemoryPtr to, MemoryPtr from, std::size_t offset, std::size_t bytes,
                             Events after) {
  const auto copy = [=, this] {
    if (bytes >= kLeastStaged) return staging_.download(to->address(), from->address(), offset, bytes);
    queue_.track(driver_->read(to->address(), from->address(), offset, bytes), {to})->wait();
  };
  return std::make_shared<LazyEvent>(copy, std::move(after));
}

std::string GpuStream::source_of(const Kernel& kernel, const KernelArguments& arguments) const {
  const std::vector<std::int64_t> starts(kernel.buffer_of_access.size() + 1);
  return emit::nest_source(kernel, emit::plan_launch(kernel, arguments, starts, target()),
                           driver_->dialect());
}

std::string GpuStream::source_of(const Routine& routine) const try {
  const std::vector<std::int64_t> starts(routine.operands.size());
  return emit::routine_source(routine, emit::plan_routine(routine, starts, target()), driver_->dialect());
} catch (const Unsupported& error) {
  return emit::format("// The CPU will run it, as {}\n", error.what());
}

MarkPtr GpuStream::mark(Events after) {
  queue_.follow(after);
  MarkPtr mark = driver_->mark();
  mark->event = queue_.track(mark->event, {});
  return mark;
}

// An OpenCL kernel can't be given a pointer into a buffer, so its source takes each array's start as one more parameter.
EventPtr GpuStream::run_module(const Module& module, std::span<const UserArgument> arguments,
                               const Grid& grid, std::vector<MemoryPtr> buffers, const Events& after) {
  std::vector<Range> touched(buffers.size());
  std::vector<bool> written(buffers.size());
  for (const UserArgument& each : arguments) {
    if (!each.buffer || each.bytes.end == each.bytes.begin) continue;
    widen(touched[*each.buffer], {each.bytes.begin, {each.bytes.end - each.bytes.begin}, {1}}, DType::U8);
    if (each.written) written[*each.buffer] = true;
  }
  const Binding binding = bind(buffers, touched, written);

  const bool has_pointers = facts_.capabilities.has_pointers;
  std::vector<std::intptr_t> handles(arguments.size());
  std::vector<std::int64_t> starts(arguments.size());
  std::vector<Argument> values;
  std::vector<Argument> more;
  for (std::size_t i = 0; const UserArgument& each : arguments) {
    if (each.buffer) {
      const Place& place = binding.places[*each.buffer];
      starts[i] = place.start + each.bytes.begin;
      if (starts[i] % each.alignment != 0)
        throw InvalidArgument(
            emit::format("argument {} must start at a multiple of {} bytes", i + 1, each.alignment));
      handles[i] = std::bit_cast<std::intptr_t>(place.buffer) + (has_pointers ? starts[i] : 0);
      if (!has_pointers) more.push_back(argument(starts[i]));
    }
    values.push_back(each.buffer ? argument(handles[i])
                                 : argument(each.number.bits).first(size_of(each.number.dtype)));
    ++i;
  }
  values.insert(values.end(), more.begin(), more.end());
  follow(after, buffers);
  return track(driver_->run(module, values, grid), buffers);
}

}  // namespace omnum::gpu
