#include "backends/gpu/stream.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "backends/emit/party.h"
#include "backends/emit/routine.h"
#include "backends/emit/source.h"
#include "backends/emit/text.h"
#include "ir/error.h"
#include "runtime/byte_ranges.h"
#include "runtime/host_allocator.h"
#include "runtime/lazy_event.h"

namespace omnum::gpu {
namespace {

constexpr int kLeastGroup = 32;
constexpr std::size_t kMostTables = 256;

void widen(Range& touched, const Layout& layout, DType dtype, Range offset_range = {0, 1}) {
  const Range bytes = in_bytes(reach(layout, offset_range), dtype);
  touched = touched.end == 0 ? bytes
                             : Range{std::min(touched.begin, bytes.begin), std::max(touched.end, bytes.end)};
}

const GpuProgram& program_of(const LoopNest& nest) { return static_cast<const GpuProgram&>(*nest.program); }

std::vector<emit::NestRef> refs_to(std::span<const LoopNest> nests) {
  std::vector<emit::NestRef> all;
  all.reserve(nests.size());
  for (const LoopNest& nest : nests) all.push_back({&program_of(nest).kernel, &nest.arguments, nest.follows});
  return all;
}

}  // namespace

GpuProgram::Compiled& GpuProgram::compiled(const emit::Variant& variant) const {
  const auto found = std::ranges::find(variants, variant, &Compiled::variant);
  return found != variants.end() ? *found : variants.emplace_back(Compiled{variant});
}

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

void GpuStream::follow(const Events& after, std::span<const MemoryPtr> memory,
                       std::span<const Place> places) {
  queue_.follow(after);
  for (const MemoryPtr& each : memory) {
    // Hazard: another stream follows a block's earlier owner.
    if (!is_default_ && each->earlier_use) queue_.follow({each->earlier_use});
  }
  driver_->refresh_copies(places);
}

EventPtr GpuStream::track(EventPtr event, const std::vector<MemoryPtr>& memory,
                          std::span<const Place> places) {
  if (EventPtr later = or_lost([&] { return driver_->write_back(places); })) event = std::move(later);
  bool holds = driver_->uses_host_memory();
  // Hazard: another stream holds its blocks.
  holds |= !is_default_;
  return queue_.track(std::move(event), holds ? memory : std::vector<MemoryPtr>{});
}

GpuStream::Binding GpuStream::bind(const std::vector<MemoryPtr>& buffers, std::span<const Range> touched,
                                   const std::vector<bool>& written) {
  Binding binding;
  binding.places.reserve(buffers.size());
  binding.starts.reserve(buffers.size());
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    binding.places.push_back(driver_->place_of(*buffers[i], touched[i], written[i]));
    binding.starts.push_back(binding.places.back().start);
  }
  return binding;
}

// A loop launches with the same table at each step.
MemoryPtr GpuStream::table_of(const emit::Table& table) {
  const auto& [key, make] = table;
  if (const auto found = tables_.find(key); found != tables_.end()) return found->second;
  const std::string bytes = make ? make() : key;
  const MemoryPtr host = allocate_host(bytes.size());
  std::memcpy(host->address(), bytes.data(), bytes.size());
  MemoryPtr memory = pool().allocate(bytes.size());
  upload(memory, host, {std::ssize(bytes)}, {});
  if (tables_.size() >= kMostTables) tables_.clear();
  // Only the default stream is told to let go of its tables.
  if (is_default_) tables_[key] = memory;
  return memory;
}

// A kernel with many registers may allow only smaller groups than the device does.
Ready GpuStream::prepare(const Recipe& recipe) {
  const auto& [program, plan, write] = recipe;
  for (emit::Target target = facts_.target; target.group_size >= kLeastGroup; target.group_size /= 2) {
    Ready ready{plan(target)};
    const emit::Variant& variant = ready.launch.variant;
    if (std::ranges::any_of(ready.launch.passes,
                            [&](const emit::Pass& pass) { return pass.groups[0] > target.most_groups; }))
      break;
    std::optional<Module>& module = program.compiled(variant).module;
    if (!module) module = compiler().compile(write(ready.launch), program.kernel.fast_math);
    ready.module = *module;
    if (!ready.module.kernel) break;
    if (ready.module.largest_group < variant.group_size) continue;

    if (variant.has_scratch()) ready.scratch = pool().allocate(ready.launch.scratch_bytes);
    for (std::size_t pass = 0; variant.spills && pass < ready.launch.passes.size(); ++pass)
      ready.tables.push_back(table_of({emit::spilled(ready.launch.passes[pass].parameters)}));
    if (variant.has_table) ready.tables.assign(ready.launch.passes.size(), table_of(ready.launch.table));
    return ready;
  }
  throw Unsupported("the device can't run this kernel");
}

void GpuStream::precompile(const Recipe& recipe, Events& compiles) {
  const emit::Launch launch = recipe.plan(facts_.target);
  GpuProgram::Compiled& compiled = recipe.program.compiled(launch.variant);
  if (compiled.module) return;
  if (!compiled.compiling) {
    const std::string source = recipe.write(launch);
    compiled.compiling = compiler().preparation(source, recipe.program.kernel.fast_math);
    // It was cached, and the launch need not write the source again.
    if (!compiled.compiling) compiled.module = compiler().compile(source, recipe.program.kernel.fast_math);
  }
  if (compiled.compiling && !compiled.compiling->done()) compiles.push_back(compiled.compiling);
}

std::vector<emit::Party> GpuStream::parties_of(std::span<const LoopNest> nests,
                                               std::span<const std::int64_t> starts) const {
  return emit::form_parties(refs_to(nests), starts, target());
}

std::vector<GpuStream::Recipe> GpuStream::recipes_for(std::span<const LoopNest> nests,
                                                      std::span<const emit::Party> parties,
                                                      std::span<const std::int64_t> starts) const {
  std::vector<Recipe> recipes;
  for (const emit::Party& party : parties) {
    const GpuProgram& program = program_of(nests[party.leader]);
    recipes.push_back({program,
                       [=, &party](const emit::Target& limits) {
                         return emit::plan_party(refs_to(nests), party, starts, limits);
                       },
                       [&](const emit::Launch& launch) {
                         return emit::nest_source(program.kernel, launch, driver_->dialect());
                       }});
  }
  return recipes;
}

GpuStream::Recipe GpuStream::recipe_for(const Routine& routine, std::span<const std::int64_t> starts) const {
  return {
      shared_->routines[emit::structure_of(routine)],
      [&routine, starts](const emit::Target& limits) { return emit::plan_routine(routine, starts, limits); },
      [&](const emit::Launch& launch) { return emit::routine_source(routine, launch, driver_->dialect()); }};
}

// Our own buffers start aligned.
Events GpuStream::precompile(std::span<const LoopNest> nests) {
  std::size_t buffers = 0;
  for (const LoopNest& nest : nests) {
    const Kernel& kernel = program_of(nest).kernel;
    buffers = std::max<std::size_t>(buffers, std::ranges::max(kernel.buffer_of_access) + 1);
  }
  const std::vector<std::int64_t> starts(buffers);
  Events compiles;
  const std::vector<emit::Party> parties = parties_of(nests, starts);
  for (const Recipe& recipe : recipes_for(nests, parties, starts)) precompile(recipe, compiles);
  return compiles;
}

Events GpuStream::precompile(const Routine& routine) {
  if (routine.product() != nullptr) return precompile(*routine.product());
  const std::vector<std::int64_t> starts(routine.operands.size());
  Events compiles;
  const Planned* const planned = planned_for(routine);
  const bool is_planning = planned != nullptr && !planned->planning->done();
  if (is_planning) compiles.push_back(planned->planning);
  const bool has_library = is_planning || (planned != nullptr && planned->plan->has_value());
  precompile(has_library ? staging_recipe(routine, starts) : recipe_for(routine, starts), compiles);
  return compiles;
}

EventPtr GpuStream::enqueue(const Ready& ready, std::size_t pass, const Binding& binding) {
  const emit::Pass& current = ready.launch.passes[pass];
  SmallVector<void*, 32> buffers;
  for (const emit::BufferUse& use : ready.launch.buffers)
    buffers.push_back(binding.places[use.buffer].buffer);
  if (ready.scratch) buffers.push_back(ready.scratch->address());
  if (!ready.tables.empty()) buffers.push_back(ready.tables[pass]->address());

  SmallVector<Argument, 128> arguments;
  for (void* const& buffer : buffers) arguments.push_back(argument(buffer));
  for (const emit::Parameter& parameter : current.parameters) {
    if (!ready.launch.variant.spills)
      arguments.push_back(argument(parameter.value.bits).first(size_of(parameter.value.dtype)));
  }
  const int group_size = ready.launch.variant.group_size;
  return driver_->run(ready.module, {arguments.data(), arguments.size()},
                      {{group_size * current.groups[0], current.groups[1], 1}, {group_size, 1, 1}});
}

EventPtr GpuStream::submit(const std::vector<Ready>& all, const Binding& binding,
                           std::vector<MemoryPtr> buffers, const Events& after) {
  for (const Ready& ready : all) {
    if (is_default_) break;
    if (ready.scratch) buffers.push_back(ready.scratch);
    buffers.insert(buffers.end(), ready.tables.begin(), ready.tables.end());
  }
  follow(after, buffers, binding.places);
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
  return track(std::move(last), buffers, binding.places);
}

EventPtr GpuStream::launch(std::span<const LoopNest> nests, std::vector<MemoryPtr> buffers, Events after) {
  std::vector<Range> touched(buffers.size());
  std::vector<bool> written(buffers.size());
  for (std::size_t n = 0; driver_->uses_host_memory() && n < nests.size(); ++n) {
    const Kernel& kernel = program_of(nests[n]).kernel;
    const std::vector<emit::AccessUse> uses = emit::access_uses(kernel);
    for (std::size_t i = 0; i < uses.size(); ++i) {
      const Access& access = nests[n].arguments.accesses[i];
      if (uses[i].in_memory)
        widen(touched[kernel.buffer_of_access[i]],
              {access.offset, nests[n].arguments.extents, access.strides}, uses[i].dtype,
              access.offset_range);
      if (uses[i].written) written[kernel.buffer_of_access[i]] = true;
    }
  }
  const Binding binding = bind(buffers, touched, written);
  Replay unkept;
  Replay& replay = is_default_ && nests[0].plan ? static_cast<const GpuPlan&>(*nests[0].plan).replay : unkept;
  const Replay::Use use(replay);
  if (!replay.rebind(nests, binding.starts, pool())) {
    std::vector<emit::Party> parties = parties_of(nests, binding.starts);
    std::vector<Ready> all;
    for (const Recipe& recipe : recipes_for(nests, parties, binding.starts)) all.push_back(prepare(recipe));
    replay.record(nests, binding.starts, std::move(parties), std::move(all));
  }
  return submit(replay.launches(), binding, std::move(buffers), after);
}

EventPtr GpuStream::run(Routine routine, std::vector<MemoryPtr> buffers, Events after) {
  if (routine.product() != nullptr) return multiply(*routine.product(), buffers, after);
  std::vector<Range> touched(buffers.size());
  for (std::size_t i = 0; const Routine::Operand& operand : routine.operands)
    widen(touched[i++], operand.layout, operand.dtype, operand.offset_range);
  std::vector<bool> written(buffers.size());
  written.back() = true;
  const Binding binding = bind(buffers, touched, written);
  if (EventPtr event = transform_by_library(routine, binding, buffers, after)) return event;
  return submit({prepare(recipe_for(routine, binding.starts))}, binding, std::move(buffers), after);
}

EventPtr GpuStream::upload(MemoryPtr to, MemoryPtr from, Transfer part, Events after) {
  follow(after, {&to, 1});
  std::vector held(is_default_ ? 0 : 1, to);
  const std::byte* const first = from->address() + part.from;
  if (part.bytes >= Staging::kLeastInChunks)
    return queue_.track(staging_.upload(to->address(), part.to, first, part.bytes), held);
  held.push_back(from);
  return queue_.track(driver_->write(to->address(), part.to, first, part.bytes), held);
}

// The host has a part in it, so it is done by the thread that waits. Whatever would write the source waits too.
EventPtr GpuStream::download(MemoryPtr to, MemoryPtr from, Transfer part, Events after) {
  if (part.bytes >= Staging::kLeastInChunks) {
    return std::make_shared<LazyEvent>(
        [=, this] { staging_.download(to->address() + part.to, from->address(), part.from, part.bytes); },
        std::move(after));
  }
  // A small one queues behind its kernels, so that the host waits only once.
  const auto copy = [=, this, after = std::move(after)] {
    queue_.follow(after);
    staging_.download_small(to->address() + part.to, from->address(), part.from, part.bytes,
                            [&](EventPtr copied) { queue_.track(std::move(copied), {})->wait(); });
  };
  return std::make_shared<LazyEvent>(copy, Events{});
}

std::string GpuStream::source_of(const Kernel& kernel, const KernelArguments& arguments) const {
  const std::vector<std::int64_t> starts(kernel.buffer_of_access.size() + 1);
  return emit::nest_source(kernel, emit::plan_launch(kernel, arguments, starts, target()),
                           driver_->dialect());
}

std::string GpuStream::source_of(const Routine& routine) const try {
  if (routine.product() != nullptr) return source_of(*routine.product());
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
  follow(after, buffers, binding.places);
  return track(driver_->run(module, values, grid), buffers, binding.places);
}

}  // namespace omnum::gpu
