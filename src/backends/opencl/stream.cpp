#include "backends/opencl/stream.h"

#include <algorithm>
#include <cstring>

#include "backends/emit/product.h"
#include "backends/emit/source.h"
#include "ir/error.h"
#include "runtime/host_memory.h"
#include "runtime/lazy_event.h"

namespace omnum::opencl {
namespace {

// Less is copied straight from pageable memory: staging would add more latency than it saves.
constexpr std::size_t kLeastStaged = std::size_t{256} << 10U;
constexpr int kLeastGroup = 32;

constexpr const char* kIncrement = R"(
__kernel void omnum_kernel(__global uchar* bytes) { bytes[get_global_id(0)] += 1; }
)";

void widen(Range& touched, const Layout& layout, DType dtype) {
  const Range span = reach(layout);
  const Range bytes{span.begin * size_of(dtype), span.end * size_of(dtype)};
  touched = touched.end == 0 ? bytes
                             : Range{std::min(touched.begin, bytes.begin), std::max(touched.end, bytes.end)};
}

class Arguments {
 public:
  explicit Arguments(KernelId kernel) : kernel_(kernel) {}
  void add(BufferId buffer) { add(sizeof buffer, &buffer); }  // NOLINT(bugprone-sizeof-expression)
  void add(const Scalar& value) { add(size_of(value.dtype), value.data()); }

 private:
  void add(size_t size, const void* value) {
    check(api().SetKernelArg(kernel_, next_++, size, value), "clSetKernelArg");
  }

  KernelId kernel_;
  Count next_ = 0;
};

EventHandle run(QueueId queue, KernelId kernel, std::span<const size_t> items, const size_t* group) {
  EventId event = nullptr;
  check(api().EnqueueNDRangeKernel(queue, kernel, static_cast<Count>(items.size()), nullptr, items.data(),
                                   group, 0, nullptr, &event),
        "clEnqueueNDRangeKernel");
  return EventHandle(event);
}

}  // namespace

// The buffers of one launch. OpenCL keeps a released buffer for as long as a command uses it.
struct OpenClStream::Binding {
  std::vector<BufferId> buffers;
  std::vector<std::int64_t> starts;
  std::vector<BufferHandle> windows;
};

// One kernel, with all that it needs but its buffers.
struct OpenClStream::Ready {
  emit::Launch launch;
  std::shared_ptr<const Compiled> compiled;
  MemoryPtr scratch;
  std::vector<BufferHandle> spilled;  // for each pass
};

OpenClStream::OpenClStream(Device& device, const Facts& facts)
    : device_(device),
      facts_(facts),
      context_(create<ContextHandle>("clCreateContext", api().CreateContext, nullptr, 1, &facts.id, nullptr,
                                     nullptr)),
      queue_(context_.get(), facts.id),
      compiler_(context_.get(), facts),
      pool_(context_.get(), queue_.id(), facts.capabilities),
      staging_(context_.get(), queue_.id()),
      shares_host_memory_(facts.has_unified_memory && sees_host_memory()) {}

// OpenCL lets a driver keep a copy of host memory, which only a map would bring back. We do without maps, so we
// look: a kernel must see a later write of the host's, and the host must see the kernel's.
bool OpenClStream::sees_host_memory() {
  constexpr size_t kBytes = 64 << 10;
  const MemoryPtr memory = reserve_zeros(kBytes);
  const std::shared_ptr<const Compiled> increment = compiler_.compile(kIncrement, false);
  if (!increment->kernel) return false;
  const Window window = window_on(context_.get(), memory->address(), {0, kBytes}, true);
  Arguments(increment->kernel.get()).add(window.buffer.get());
  const std::span bytes(memory->address(), kBytes);
  return std::ranges::all_of(std::array{7, 40}, [&](int value) {
    std::ranges::fill(bytes, static_cast<std::byte>(value));
    run(queue_.id(), increment->kernel.get(), {&kBytes, 1}, nullptr);
    queue_.finish();
    return std::ranges::count(bytes, static_cast<std::byte>(value + 1)) == kBytes;
  });
}

OpenClStream::Binding OpenClStream::bind(const std::vector<MemoryPtr>& buffers,
                                         std::span<const Range> touched, const std::vector<bool>& written) {
  Binding binding{std::vector<BufferId>(buffers.size()), std::vector<std::int64_t>(buffers.size())};
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (!shares_host_memory_) {
      binding.buffers[i] = buffer_of(*buffers[i]);
    } else if (touched[i].end > 0) {
      Window window = window_on(context_.get(), buffers[i]->address(), touched[i], written[i]);
      binding.buffers[i] = binding.windows.emplace_back(std::move(window.buffer)).get();
      binding.starts[i] = window.start;
    }
  }
  return binding;
}

// A kernel with many registers may allow only smaller groups than the device does.
template <class Plan, class Write> OpenClStream::Ready OpenClStream::prepare(const OpenClProgram& program,
                                                                             const Plan& plan,
                                                                             const Write& write) {
  for (emit::Target target = facts_.target; target.group_size >= kLeastGroup; target.group_size /= 2) {
    Ready ready{plan(target)};
    const emit::Variant& variant = ready.launch.variant;
    auto found = std::ranges::find(program.variants, variant,
                                   [](const auto& entry) -> const emit::Variant& { return entry.first; });
    if (found == program.variants.end())
      found = program.variants.emplace(found, variant,
                                       compiler_.compile(write(ready.launch), program.kernel.fast_math));
    ready.compiled = found->second;
    if (!ready.compiled->kernel) break;
    if (std::cmp_less(ready.compiled->largest_group, variant.group_size)) continue;

    if (variant.family == emit::Variant::Reduce) ready.scratch = pool_.allocate(ready.launch.scratch_bytes);
    for (std::size_t pass = 0; variant.spills && pass < ready.launch.passes.size(); ++pass) {
      std::vector<std::array<std::uint64_t, 2>> values;
      static_assert(sizeof values[0] == emit::kSpilledBytes);
      for (const emit::Parameter& parameter : ready.launch.passes[pass].parameters)
        values.push_back(parameter.value.bits);
      ready.spilled.push_back(create<BufferHandle>("clCreateBuffer", api().CreateBuffer, context_.get(),
                                                   cl::MEM_READ_ONLY | cl::MEM_COPY_HOST_PTR,
                                                   values.size() * emit::kSpilledBytes, values.data()));
    }
    return ready;
  }
  throw Unsupported("the device can't run this kernel");
}

EventHandle OpenClStream::enqueue(const Ready& ready, std::size_t pass, const Binding& binding) {
  const emit::Pass& current = ready.launch.passes[pass];
  Arguments arguments(ready.compiled->kernel.get());
  for (const emit::BufferUse& use : ready.launch.buffers) arguments.add(binding.buffers[use.buffer]);
  if (ready.scratch) arguments.add(buffer_of(*ready.scratch));
  if (ready.spilled.empty()) {
    for (const emit::Parameter& parameter : current.parameters) arguments.add(parameter.value);
  } else {
    arguments.add(ready.spilled[pass].get());
  }
  const std::array<size_t, 2> group{static_cast<size_t>(ready.launch.variant.group_size), 1};
  const std::array<size_t, 2> items{group[0] * current.groups[0], static_cast<size_t>(current.groups[1])};
  return run(queue_.id(), ready.compiled->kernel.get(), items, group.data());
}

EventPtr OpenClStream::submit(const std::vector<Ready>& all, const Binding& binding,
                              std::vector<MemoryPtr> buffers, const Events& after) {
  queue_.follow(after);
  EventHandle last;
  try {
    for (const Ready& ready : all) {
      for (std::size_t pass = 0; pass < ready.launch.passes.size(); ++pass)
        last = enqueue(ready, pass, binding);
    }
  } catch (const std::exception& error) {
    if (!last) throw;
    // Part of a write may have been done in place, so the work can't be given to another device.
    queue_.finish();
    throw DeviceLost(device_.name() + " failed in the middle of a kernel: " + error.what());
  }
  if (!shares_host_memory_) buffers.clear();
  return queue_.track(std::move(last), std::move(buffers));
}

EventPtr OpenClStream::launch(std::vector<LoopNest> nests, std::vector<MemoryPtr> buffers, Events after) {
  std::vector<Range> touched(buffers.size());
  std::vector<bool> written(buffers.size());
  for (std::size_t n = 0; shares_host_memory_ && n < nests.size(); ++n) {
    const Kernel& kernel = static_cast<const OpenClProgram&>(*nests[n].program).kernel;
    const std::vector<emit::AccessUse> uses = emit::access_uses(kernel);
    for (std::size_t i = 0; i < uses.size(); ++i) {
      const Access& access = nests[n].arguments.accesses[i];
      if (uses[i].in_memory)
        widen(touched[kernel.buffer_of_access[i]],
              {access.offset, nests[n].arguments.extents, access.strides}, uses[i].dtype);
      if (uses[i].written) written[kernel.buffer_of_access[i]] = true;
    }
  }
  const Binding binding = bind(buffers, touched, written);
  std::vector<Ready> all;
  for (const LoopNest& nest : nests) {
    const auto& program = static_cast<const OpenClProgram&>(*nest.program);
    all.push_back(prepare(
        program,
        [&](const emit::Target& target) {
          return emit::plan_launch(program.kernel, nest.arguments, binding.starts, target);
        },
        [&](const emit::Launch& launch) { return emit::nest_source(program.kernel, launch, dialect()); }));
  }
  return submit(all, binding, std::move(buffers), after);
}

EventPtr OpenClStream::multiply(MatrixProduct product, std::vector<MemoryPtr> buffers, Events after) {
  if (auto nest = emit::as_reduction(product)) {
    return launch({{device_.program_for(nest->first), std::move(nest->second)}}, std::move(buffers),
                  std::move(after));
  }
  std::array<Range, 3> touched;
  for (std::size_t i = 0; const Layout* layout : {&product.a, &product.b, &product.out})
    widen(touched[i++], *layout, product.dtype);
  const Binding binding = bind(buffers, touched, {false, false, true});
  std::unique_ptr<OpenClProgram>& program = products_[index_of(product.dtype)];
  if (!program) program = std::make_unique<OpenClProgram>(Kernel{});
  std::vector<Ready> all;
  all.push_back(prepare(
      *program,
      [&](const emit::Target& target) { return emit::plan_product(product, binding.starts, target); },
      [&](const emit::Launch& launch) { return emit::product_source(product.dtype, launch, dialect()); }));
  return submit(all, binding, std::move(buffers), after);
}

EventPtr OpenClStream::upload(MemoryPtr to, MemoryPtr from, std::size_t bytes, Events after) {
  queue_.follow(after);
  // The last bytes always go directly, and their event stands for all.
  const std::size_t staged = bytes < kLeastStaged ? 0 : bytes - 1;
  staging_.upload(buffer_of(*to), from->address(), staged);
  EventId event = nullptr;
  check(api().EnqueueWriteBuffer(queue_.id(), buffer_of(*to), 0, staged, bytes - staged,
                                 from->address() + staged, 0, nullptr, &event),
        "clEnqueueWriteBuffer");
  return queue_.track(EventHandle(event), {std::move(from)});
}

// The host has a part in it, so it is done by the thread that waits. Whatever would write the source waits too.
EventPtr OpenClStream::download(MemoryPtr to, MemoryPtr from, std::size_t offset, std::size_t bytes,
                                Events after) {
  const auto copy = [=, this] {
    if (bytes >= kLeastStaged) return staging_.download(to->address(), buffer_of(*from), offset, bytes);
    check(api().EnqueueReadBuffer(queue_.id(), buffer_of(*from), 1, offset, bytes, to->address(), 0, nullptr,
                                  nullptr),
          "clEnqueueReadBuffer");
  };
  return std::make_shared<LazyEvent>(copy, std::move(after));
}

EventPtr OpenClStream::launch_source(const std::string& source, const std::vector<MemoryPtr>& buffers,
                                     std::int64_t bytes, std::int32_t size, std::span<const size_t> items) {
  const std::shared_ptr<const Compiled> compiled = compiler_.compile(source, false);
  if (!compiled->kernel) throw InvalidArgument("the kernel does not compile");
  const Binding binding = bind(buffers, {{{0, bytes}, {0, bytes}}}, {true, false});
  ensure(binding.starts[0] == 0 && binding.starts[1] == 0, "a kernel written by hand needs whole pages");
  Arguments arguments(compiled->kernel.get());
  for (BufferId buffer : binding.buffers) arguments.add(buffer);
  arguments.add(Scalar::load(DType::I32, &size));
  return queue_.track(run(queue_.id(), compiled->kernel.get(), items, nullptr), buffers);
}

}  // namespace omnum::opencl
