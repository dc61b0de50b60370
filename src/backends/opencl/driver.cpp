#include "backends/opencl/driver.h"

#include <algorithm>
#include <bit>
#include <mutex>

#include "backends/gpu/compiler.h"
#include "backends/opencl/clblast.h"
#include "ir/error.h"
#include "runtime/host_allocator.h"
#include "runtime/lazy_event.h"

namespace omnum::opencl {
namespace {

using gpu::Handle;
using gpu::Module;

// Integrated GPUs use host memory in place only in whole pages.
constexpr std::int64_t kPage = 4096;

constexpr const char* kIncrement = R"(
__kernel void omnum_kernel(__global uchar* bytes) { bytes[get_global_id(0)] += 1; }
)";

class Command final : public Event {
 public:
  explicit Command(EventId event) : event_(event) {}

  EventId id() const { return event_.get(); }

  bool done() const override {
    Status status = cl::COMPLETE + 1;
    api().GetEventInfo(event_.get(), cl::EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    return status == cl::COMPLETE;
  }

  void wait() override {
    EventId event = event_.get();
    if (const Status status = api().WaitForEvents(1, &event); status != cl::SUCCESS)
      throw Unavailable("an OpenCL device failed while it worked (error " + std::to_string(status) + ")");
  }

  // On the device's clock, in nanoseconds. Zero if the driver does not say.
  std::uint64_t end_time() const {
    std::uint64_t time = 0;
    api().GetEventProfilingInfo(event_.get(), cl::PROFILING_COMMAND_END, sizeof time, &time, nullptr);
    return time;
  }

 private:
  EventHandle event_;
};

class TimedMark final : public Mark {
 public:
  explicit TimedMark(std::shared_ptr<Command> marker) : marker_(std::move(marker)) { event = marker_; }

  std::uint64_t time() const { return marker_->end_time(); }
  double seconds_since(const Mark& earlier) const override {
    return static_cast<double>(
               static_cast<std::int64_t>(time() - dynamic_cast<const TimedMark&>(earlier).time())) /
           1e9;
  }

 private:
  std::shared_ptr<Command> marker_;
};

std::string binary_of(ProgramId program) {
  size_t size = 0;
  if (api().GetProgramInfo(program, cl::PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr) != cl::SUCCESS)
    return "";
  std::string binary(size, '\0');
  char* start = binary.data();
  const Status status = api().GetProgramInfo(program, cl::PROGRAM_BINARIES, sizeof start, &start, nullptr);
  return status == cl::SUCCESS ? binary : "";
}

// OpenCL keeps a released object for as long as a command uses it.
class OpenClDriver final : public gpu::Driver {
 public:
  OpenClDriver(DeviceId device, const gpu::Facts& facts, bool has_unified_memory)
      : device_(device),
        facts_(facts),
        context_(create<ContextHandle>("clCreateContext", api().CreateContext, nullptr, 1, &device, nullptr,
                                       nullptr)),
        queue_(new_queue()),
        uses_host_memory_(has_unified_memory && sees_host_memory()) {}

  explicit OpenClDriver(const OpenClDriver* first)
      : device_(first->device_),
        facts_(first->facts_),
        context_(first->context_),
        queue_(new_queue()),
        uses_host_memory_(first->uses_host_memory_) {}

  std::unique_ptr<gpu::Driver> sibling() override { return std::make_unique<OpenClDriver>(this); }

  void follow(Event& command) override {
    const auto* const own = dynamic_cast<const Command*>(&command);
    if (own == nullptr) return command.wait();
    EventId event = own->id();
    check(api().EnqueueBarrierWithWaitList(queue_.get(), 1, &event, nullptr), "clEnqueueBarrierWithWaitList");
  }

  NativeHandles native() const override {
    return {std::bit_cast<std::uintptr_t>(context_.get()), std::bit_cast<std::uintptr_t>(device_),
            std::bit_cast<std::uintptr_t>(queue_.get())};
  }

  const emit::Dialect& dialect() const override {
    static const emit::Dialect kOpenCl{
        .extension = ".cl",
        // OpenCL contracts a * b + c unless it is told not to.
        .preamble =
            "#pragma OPENCL FP_CONTRACT OFF\n"
            // Else some drivers print that they did not unroll a loop.
            "#pragma clang diagnostic ignored \"-Wpass-failed\"\n"
            "#ifdef cl_khr_int64_base_atomics\n#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : "
            "enable\n#endif\n",
        .float64_preamble = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n",
        .kernel = "__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void",
        .function = "static inline",
        .global = "__global",
        .local = "__local",
        .restrict = "restrict",
        .to_local = "__local",
        .item_in_group = "get_local_id(0)",
        .group = "get_group_id(0)",
        .second_group = "get_group_id(1)",
        .barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
        .signed_byte = "char",
        .vector = "{}{}",
        .lane = ".s{}",
        .construct = "({})",
        .load = "vload{0}(0, {1})",
        .store = "vstore{0}({2}, 0, {1})",
        .has_vector_arithmetic = true,
    };
    return kOpenCl;
  }

  std::string options(bool fast_math) const override {
    const std::string always = "-cl-std=CL1.2 -w";
    if (fast_math) return always + " -cl-mad-enable";
    // Without this, a GPU's float32 division is 2.5 ULP off.
    return always + (facts_.capabilities.has_exact_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
  }

  Module compile(const std::string& source, const std::string& options, std::string* binary) override {
    const char* text = source.c_str();
    const auto program = create<ProgramHandle>("clCreateProgramWithSource", api().CreateProgramWithSource,
                                               context_.get(), 1, &text, nullptr);
    Module module = build(program.get(), options);
    if (binary != nullptr) *binary = binary_of(program.get());
    return module;
  }

  Module load(const std::string& binary, const std::string& options) override {
    const char* start = binary.data();
    const size_t size = binary.size();
    const auto program = create<ProgramHandle>("clCreateProgramWithBinary", api().CreateProgramWithBinary,
                                               context_.get(), 1, &device_, &size, &start, nullptr);
    return build(program.get(), options);
  }

  Handle allocate(std::size_t bytes) override {
    Handle buffer = new_buffer(cl::MEM_READ_WRITE, bytes, nullptr);
    // Drivers allocate at the first use. A launch is too late to learn that they can't.
    if (auto* id = static_cast<BufferId>(buffer.get()); facts_.capabilities.is_gpu) {
      check(api().EnqueueMigrateMemObjects(queue_.get(), 1, &id, cl::MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0,
                                           nullptr, nullptr),
            "clEnqueueMigrateMemObjects");
    }
    return buffer;
  }

  Handle allocate_pinned(std::size_t bytes) override {
    Handle buffer = new_buffer(cl::MEM_READ_WRITE | cl::MEM_ALLOC_HOST_PTR, bytes, nullptr);
    return {buffer, create<void*>("clEnqueueMapBuffer", api().EnqueueMapBuffer, queue_.get(),
                                  static_cast<BufferId>(buffer.get()), 1, cl::MAP_READ | cl::MAP_WRITE, 0,
                                  bytes, 0, nullptr, nullptr)};
  }

  bool uses_host_memory() const override { return uses_host_memory_; }

  gpu::Place place_of(const Memory& memory, Range touched, bool written) override {
    if (!uses_host_memory_) return {memory.address()};
    if (touched.end == 0) return {};
    gpu::Place place = window_on(memory.address(), touched, written);
    // Rusticl, for one, copies memory that is a file's.
    if (memory.is_foreign()) place.copied = {place.start + touched.begin, place.start + touched.end};
    place.is_written = written;
    return place;
  }

  void refresh_copies(std::span<const gpu::Place> places) override {
    for (const gpu::Place& place : places) {
      if (place.copied.end > 0) map_and_unmap(place, cl::MAP_WRITE_INVALIDATE_REGION);
    }
  }

  EventPtr write_back(std::span<const gpu::Place> places) override {
    EventPtr last;
    for (const gpu::Place& place : places) {
      if (place.copied.end > 0 && place.is_written) last = map_and_unmap(place, cl::MAP_READ);
    }
    return last;
  }

  EventPtr write(void* buffer, std::size_t offset, const void* from, std::size_t bytes) override {
    return enqueue("clEnqueueWriteBuffer", api().EnqueueWriteBuffer, static_cast<BufferId>(buffer), 0, offset,
                   bytes, from);
  }

  EventPtr read(void* to, void* buffer, std::size_t offset, std::size_t bytes) override {
    return enqueue("clEnqueueReadBuffer", api().EnqueueReadBuffer, static_cast<BufferId>(buffer), 0, offset,
                   bytes, to);
  }

  // A kernel holds its arguments, so launches take turns: the scheduler's lock sees to that.
  EventPtr run(const Module& module, std::span<const gpu::Argument> arguments,
               const gpu::Grid& grid) override {
    auto* const kernel = static_cast<KernelId>(module.kernel.get());
    for (Count i = 0; i < arguments.size(); ++i)
      check(api().SetKernelArg(kernel, i, arguments[i].size(), arguments[i].data()), "clSetKernelArg");
    const auto sizes = [](const std::array<std::int64_t, 3>& each) {
      return std::bit_cast<std::array<size_t, 3>>(each);
    };
    return enqueue("clEnqueueNDRangeKernel", api().EnqueueNDRangeKernel, kernel, 3, nullptr,
                   sizes(grid.items).data(), grid.group[0] > 0 ? sizes(grid.group).data() : nullptr);
  }

  // Some drivers do not time a marker. There the host waits, and looks at its own clock.
  MarkPtr mark() override {
    const auto marker = [&] {
      return enqueue("clEnqueueMarkerWithWaitList", api().EnqueueMarkerWithWaitList);
    };
    if (!times_markers_) {
      const std::shared_ptr<Command> trial = marker();
      trial->wait();
      times_markers_ = trial->end_time() != 0;
    }
    if (*times_markers_) return std::make_shared<TimedMark>(marker());
    finish();
    auto mark = std::make_shared<HostMark>(Events{});
    mark->event->wait();
    return mark;
  }

  EventPtr multiply(const MatrixProduct& product, std::span<const gpu::Place> places) override {
    if (!multiply_by_clblast(queue_.get(), product, places)) return nullptr;
    return gpu::or_lost(
        [&] { return enqueue("clEnqueueMarkerWithWaitList", api().EnqueueMarkerWithWaitList); });
  }

  bool prefers_library() const override { return false; }
  std::string product_library() override { return clblast_path(); }

  // Mesa 22's clFinish does not wait for commands that were flushed. The queue is in order, so the last one tells.
  void finish() override {
    check(api().Finish(queue_.get()), "clFinish");
    std::unique_lock lock(mutex_);
    const EventPtr last = last_;
    lock.unlock();
    if (last) last->wait();
  }

 private:
  template <class Function, class... Arguments> std::shared_ptr<Command> enqueue(const char* call,
                                                                                 Function function,
                                                                                 Arguments... arguments) {
    EventId event = nullptr;
    check(function(queue_.get(), arguments..., 0, nullptr, &event), call);
    api().Flush(queue_.get());
    const std::scoped_lock lock(mutex_);
    return last_ = std::make_shared<Command>(event);
  }

  // Mapping a copy for reading updates the host, and unmapping it after a write updates the copy.
  EventPtr map_and_unmap(const gpu::Place& place, Flags purpose) {
    auto* const buffer = static_cast<BufferId>(place.buffer);
    void* const mapped =
        create<void*>("clEnqueueMapBuffer", api().EnqueueMapBuffer, queue_.get(), buffer, 0, purpose,
                      place.copied.begin, place.copied.end - place.copied.begin, 0, nullptr, nullptr);
    const auto unmap = [&] {
      return enqueue("clEnqueueUnmapMemObject", api().EnqueueUnmapMemObject, buffer, mapped);
    };
    try {
      return unmap();
    } catch (const Unavailable&) {
      // Mesa 22 knows of a mapping only once its command has run.
      enqueue("clEnqueueMarkerWithWaitList", api().EnqueueMarkerWithWaitList)->wait();
      return unmap();
    }
  }

  QueueHandle new_queue() {
    return create<QueueHandle>("clCreateCommandQueue", api().CreateCommandQueue, context_.get(), device_,
                               cl::QUEUE_PROFILING_ENABLE);
  }

  BufferHandle new_buffer(Flags flags, size_t bytes, void* host) {
    return create<BufferHandle>("clCreateBuffer", api().CreateBuffer, context_.get(), flags, bytes, host);
  }

  Module build(ProgramId program, const std::string& options) {
    if (const Status status = api().BuildProgram(program, 1, &device_, options.c_str(), nullptr, nullptr);
        status != cl::SUCCESS) {
      throw Unavailable("error " + std::to_string(status) + ". " +
                        text_of(api().GetProgramBuildInfo, program, device_, cl::PROGRAM_BUILD_LOG));
    }
    auto kernel = create<KernelHandle>("clCreateKernel", api().CreateKernel, program, emit::kEntryPoint);
    size_t largest = 0;
    api().GetKernelWorkGroupInfo(kernel.get(), device_, cl::KERNEL_WORK_GROUP_SIZE, sizeof largest, &largest,
                                 nullptr);
    return {std::move(kernel), static_cast<std::int64_t>(largest)};
  }

  // A buffer on the pages that hold some bytes of host memory.
  gpu::Place window_on(std::byte* origin, Range bytes, bool written) {
    const auto slack =
        static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(origin + bytes.begin) % kPage);
    const std::int64_t size = (slack + bytes.end - bytes.begin + kPage - 1) / kPage * kPage;
    const Handle window =
        new_buffer(cl::MEM_USE_HOST_PTR | (written ? cl::MEM_READ_WRITE : cl::MEM_READ_ONLY), size,
                   origin + bytes.begin - slack);
    return {window.get(), slack - bytes.begin, window};
  }

  // OpenCL lets a driver keep a copy of host memory, which only a map would bring back. For our own memory we do
  // without maps, so we look: a kernel must see a later write of the host's, and the host must see the kernel's.
  bool sees_host_memory() {
    constexpr std::int64_t kBytes = 64 << 10;
    const MemoryPtr memory = reserve_zeros(kBytes);
    const Module increment = gpu::Compiler(*this, facts_).compile(kIncrement, false);
    if (!increment.kernel) return false;
    const gpu::Place window = window_on(memory->address(), {0, kBytes}, true);
    const std::span bytes(memory->address(), kBytes);
    return std::ranges::all_of(std::array{7, 40}, [&](int value) {
      std::ranges::fill(bytes, static_cast<std::byte>(value));
      run(increment, {{gpu::argument(window.buffer)}}, {{kBytes, 1, 1}, {}});
      finish();
      return std::ranges::count(bytes, static_cast<std::byte>(value + 1)) == kBytes;
    });
  }

  DeviceId device_;
  const gpu::Facts& facts_;
  std::shared_ptr<OpaqueContext> context_;
  QueueHandle queue_;
  std::mutex mutex_;
  std::shared_ptr<Command> last_;
  std::optional<bool> times_markers_;
  bool uses_host_memory_;
};

}  // namespace

std::unique_ptr<gpu::Driver> open_driver(DeviceId device, const gpu::Facts& facts, bool has_unified_memory) {
  return std::make_unique<OpenClDriver>(device, facts, has_unified_memory);
}

}  // namespace omnum::opencl
