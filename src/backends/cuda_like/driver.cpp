#include "backends/cuda_like/driver.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <charconv>
#include <climits>
#include <iterator>
#include <sstream>

namespace omnum::cuda_like {
namespace {

constexpr const char* kPreamble =
#include "preamble.cu.inc"
    ;

// Every kernel is compiled with a bound on its groups, and so allows as many work-items as it asks for.
constexpr std::int64_t kLargestGroup = 1024;
// A multiple of any vector's size. The drivers' allocations start at one.
constexpr std::uintptr_t kAlignment = 256;

// The address is "domain:bus:device.function".
std::optional<int> bus_of(const DriverApi& api, int device) {
  std::array<char, 32> address{};
  if (!api.succeeded(api.device_bus(address.data(), address.size() - 1, device))) return std::nullopt;
  const char* const colon = std::find(address.data(), &address.back() - 1, ':');
  int bus = 0;
  return std::from_chars(colon + 1, &address.back(), bus, 16).ec == std::errc{} ? std::optional(bus)
                                                                                : std::nullopt;
}

// The largest of up to 256 work-items that divides the grid.
std::array<std::int64_t, 3> group_for(const std::array<std::int64_t, 3>& items) {
  std::array<std::int64_t, 3> group{};
  std::int64_t room = 256;
  for (std::size_t axis = 0; axis < 3; room /= group[axis++]) {
    group[axis] = std::min<std::int64_t>(room, axis == 2 ? 64 : room);
    while (items[axis] % group[axis] != 0) --group[axis];
  }
  return group;
}

gpu::Facts describe(const DriverApi& api, int device) {
  constexpr const char* kDoing = "asking about a device";
  std::array<char, 256> name{};
  std::size_t memory = 0;
  int processors = 0;
  int threads = 0;
  api.check(api.device_name(name.data(), name.size() - 1, device), kDoing);
  api.check(api.device_memory(&memory, device), kDoing);
  api.check(api.device_attribute(&processors, api.processors, device), kDoing);
  api.check(api.device_attribute(&threads, api.resident_threads, device), kDoing);
  // Twice the work-items that it holds at once even out their finishing times.
  return {.description = name.data(),
          .capabilities = {.is_gpu = true,
                           .memory = static_cast<std::int64_t>(memory),
                           .has_pointers = true,
                           .card = {.bus = bus_of(api, device)}},
          .target = {.units = processors,
                     .widening = 4,
                     .parameter_bytes = 3840,
                     .resident_items = std::int64_t{2} * processors * threads}};
}

}  // namespace

std::vector<Listed> list_devices(const DriverApi& api) {
  int count = 0;
  if (const Status status = api.count_devices(&count); status != api.no_device)
    api.check(status, "counting the devices");
  if (count <= 0) throw Unavailable("the driver has no device");
  std::vector<Listed> all(count);
  for (int ordinal = 0; Listed& each : all) {
    each.ordinal = ordinal++;
    api.check(api.device(&each.device, each.ordinal), "finding a device");
    each.facts = describe(api, each.device);
  }
  return all;
}

emit::Dialect make_dialect(std::string_view extension, const std::string& prelude) {
  // In a namespace, our names hide the vendor's.
  return {.extension = extension,
          .preamble = "namespace omnum {\n" + prelude + kPreamble,
          .epilogue = "}  // namespace omnum\n",
          .function = "static __device__ inline",
          .local = "__shared__",
          .restrict = "__restrict__",
          .item_in_group = "threadIdx.x",
          .group = "blockIdx.x",
          .second_group = "blockIdx.y",
          .barrier = "__syncthreads()",
          .signed_byte = "schar",
          .vector = "Vector<{},{}>",
          .lane = ".s[0x{}]",
          .construct = "{}",
          .load = "load_vector<{0}>({1})",
          .store = "store_vector({2}, {1})",
          .has_shuffles = true};
}

// While it lives, this thread's calls go to the device.
class Driver::Current : public NonCopyable {
 public:
  explicit Current(const Driver& driver) : driver_(driver) {
    gpu::refuse_after_fork();
    driver.api_.check(driver.get_context(before_), "finding the current context");
    if (before_ != driver.own_context())
      driver.api_.check(driver.set_context(driver.own_context()), "choosing the device");
  }
  // A thread with no context keeps the first card's, which CUDA's runtime would give it anyway.
  ~Current() override {
    if (before_ != driver_.own_context() && (before_ != 0 || driver_.ordinal_ != 0))
      driver_.api_.succeeded(driver_.set_context(before_));
  }

 private:
  const Driver& driver_;
  Context before_ = 0;
};

class Driver::Marker final : public Event {
 public:
  Marker(Driver& driver, int flags) : driver_(driver), api_(driver.api_) {
    api_.check(api_.create_event(&event_, flags), "creating an event");
  }
  ~Marker() override {
    succeeds([&] { return api_.destroy_event(event_); });
  }

  EventId id() const { return event_; }
  // The device's context is current.
  EventId recorded() const { return driver_.close(*this), event_; }

  bool done() const override {
    if (!is_done_ && succeeds([&] { return api_.query_event(recorded()); })) is_done_ = true;
    return is_done_;
  }
  void wait() override {
    if (is_done_) return;
    const Current current(driver_);
    api_.check(api_.wait_for_event(recorded()), "the GPU's work");
    is_done_ = true;
  }

 private:
  template <class Call> bool succeeds(const Call& call) const noexcept try {
    const Current current(driver_);
    return api_.succeeded(call());
  } catch (const std::exception&) {
    return false;
  }

  Driver& driver_;
  const DriverApi& api_;
  EventId event_ = nullptr;
  mutable std::atomic<bool> is_done_{false};
};

class Driver::TimedMark final : public Mark {
 public:
  explicit TimedMark(Driver& driver) : driver_(driver), marker_(std::make_shared<Marker>(driver, 0)) {
    driver.api_.check(driver.api_.record_event(marker_->id(), driver.stream_), "recording an event");
    event = marker_;
  }

  double seconds_since(const Mark& earlier) const override {
    const Current current(driver_);
    float milliseconds = 0;
    driver_.api_.check(
        driver_.api_.elapsed(&milliseconds, dynamic_cast<const TimedMark&>(earlier).marker_->id(),
                             marker_->id()),
        "timing two events");
    return milliseconds / 1e3;
  }

 private:
  const Driver& driver_;
  std::shared_ptr<Marker> marker_;
};

void Driver::follow(Event& command) {
  const auto* const marker = dynamic_cast<const Marker*>(&command);
  if (marker == nullptr) return command.wait();
  const Current current(*this);
  api_.check(api_.follow_event(stream_, marker->recorded(), 0), "ordering two streams");
}

NativeHandles Driver::native() const {
  return {.context = api_.vendor == Vendor::Cuda ? static_cast<std::uintptr_t>(own_context()) : 0,
          .device = static_cast<std::uintptr_t>(ordinal_),
          .queue = std::bit_cast<std::uintptr_t>(stream_)};
}

MarkPtr Driver::mark() {
  const Current current(*this);
  return std::make_shared<TimedMark>(*this);
}

void Driver::create_stream() {
  const Current current(*this);
  api_.check(api_.create_stream(&stream_, api_.non_blocking), "creating a stream");
}

// Neither vendor promises to wait for the work that uses what is released. What can't be released safely is left.
template <class Id> gpu::Handle Driver::own(Id id, Status (*release)(Id), bool on_any_stream) {
  return {id, [this, release, on_any_stream](Id unwanted) noexcept {
            try {
              const Current current(*this);
              on_any_stream ? wait_for_others() : finish();
              api_.succeeded(release(unwanted));
            } catch (const std::exception&) {
              return;
            }
          }};
}

// An event that was never recorded counts as done, so after a failure the work itself is waited for.
void Driver::close(const Marker& marker) {
  const std::scoped_lock lock(batch_mutex_);
  if (batch_.get() != &marker) return;
  if (!api_.succeeded(api_.record_event(marker.id(), stream_))) gpu::or_lost([&] { finish(); });
  batch_.reset();
}

// The host reads nothing that a kernel wrote but through a copy, so only a copy's event is a fence for it.
template <class Command> EventPtr Driver::enqueue(const char* doing, bool is_kernel, const Command& command) {
  const Current current(*this);
  const std::scoped_lock lock(batch_mutex_);
  if (batch_ && (!is_kernel || batched_ >= batch_length_)) close(*std::shared_ptr(batch_));
  if (!batch_) {
    batch_ = std::make_shared<Marker>(*this, api_.without_timing | (is_kernel ? api_.without_fence : 0));
    batched_ = 0;
  }
  std::shared_ptr<Marker> marker = batch_;
  batched_ = is_kernel ? batched_ + 1 : batch_length_;
  api_.check(command(), doing);
  if (batched_ >= batch_length_) close(*marker);
  return marker;
}

gpu::Module Driver::compile(const std::string& source, const std::string& options, std::string* binary) {
  std::istringstream text(options);
  const std::vector<std::string> words{std::istream_iterator<std::string>(text), {}};
  std::vector<const char*> pointers(words.size());
  std::ranges::transform(words, pointers.begin(), &std::string::c_str);

  ProgramId id = nullptr;
  Status status = compiler_.create(&id, source.c_str(), "omnum.cu", 0, nullptr, nullptr);
  const auto destroy = [&](ProgramId program) { compiler_.destroy(&program); };
  const std::unique_ptr<OpaqueProgram, decltype(destroy)> program(id, destroy);
  const auto fetch = [&](const auto& get_size, const auto& get) {
    std::size_t size = 0;
    if (get_size(id, &size) != api_.success || size == 0) return std::string();
    std::string bytes(size, '\0');
    return get(id, bytes.data()) == api_.success ? bytes : "";
  };
  if (status == api_.success)
    status = compiler_.compile(id, static_cast<int>(pointers.size()), pointers.data());
  const std::string code = status == api_.success ? fetch(compiler_.binary_size, compiler_.binary) : "";
  if (code.empty())
    throw Unavailable("status " + std::to_string(status) + ". " +
                      (program ? fetch(compiler_.log_size, compiler_.log) : ""));
  if (binary != nullptr) *binary = code;
  return load(code, options);
}

gpu::Module Driver::load(const std::string& binary, const std::string& /*options*/) {
  // HIP may read the image as late as the first launch.
  struct Loaded {
    std::string image;
    gpu::Handle module;
  };
  const auto loaded = std::make_shared<Loaded>(Loaded{binary});
  const Current current(*this);
  ModuleId module = nullptr;
  api_.check(api_.load_module(&module, loaded->image.c_str()), "loading a kernel");
  loaded->module = own(module, api_.unload_module, true);
  FunctionId kernel = nullptr;
  api_.check(api_.find_kernel(&kernel, module, emit::kEntryPoint), "finding a kernel");
  return {{loaded, kernel}, kLargestGroup};
}

gpu::Handle Driver::allocate(std::size_t bytes) {
  const Current current(*this);
  void* pointer = nullptr;
  api_.check(api_.allocate(&pointer, bytes), "allocating memory");
  return own(pointer, api_.free);
}

gpu::Handle Driver::allocate_pinned(std::size_t bytes) {
  const Current current(*this);
  void* pointer = nullptr;
  api_.check(api_.allocate_pinned(&pointer, bytes, 0), "allocating pinned memory");
  return own(pointer, api_.free_pinned);
}

std::optional<std::int64_t> Driver::free_memory() {
  if (api_.memory_info == nullptr) return std::nullopt;
  const Current current(*this);
  std::size_t free = 0;
  std::size_t total = 0;
  return api_.succeeded(api_.memory_info(&free, &total)) ? std::optional<std::int64_t>(free) : std::nullopt;
}

// Another library's array may start anywhere, and the emitter must know how it is aligned.
gpu::Place Driver::place_of(const Memory& memory, Range /*touched*/, bool /*written*/) {
  const auto start =
      static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(memory.address()) % kAlignment);
  return {memory.address() - start, start};
}

EventPtr Driver::write(void* buffer, std::size_t offset, const void* from, std::size_t bytes) {
  return enqueue("an upload", false,
                 [&] { return api_.upload(static_cast<std::byte*>(buffer) + offset, from, bytes, stream_); });
}

EventPtr Driver::read(void* to, void* buffer, std::size_t offset, std::size_t bytes) {
  return enqueue("a download", false,
                 [&] { return api_.download(to, static_cast<std::byte*>(buffer) + offset, bytes, stream_); });
}

EventPtr Driver::run(const gpu::Module& module, std::span<const gpu::Argument> arguments,
                     const gpu::Grid& grid) {
  SmallVector<void*, 128> values(arguments.size());
  std::ranges::transform(arguments, values.begin(),
                         [](gpu::Argument each) { return const_cast<std::byte*>(each.data()); });
  const auto group = grid.group[0] > 0 ? grid.group : group_for(grid.items);
  const std::array groups{grid.items[0] / group[0], grid.items[1] / group[1], grid.items[2] / group[2]};
  if (groups[0] > INT_MAX || std::max(groups[1], groups[2]) > 65535)
    throw Unsupported("a grid has at most 2**31 - 1 groups along its first axis, and 65535 along the others");
  return enqueue("a launch", true, [&] {
    return api_.launch(static_cast<FunctionId>(module.kernel.get()), groups[0], groups[1], groups[2],
                       group[0], group[1], group[2], 0, stream_, values.data(), nullptr);
  });
}

template <class Open> void Driver::open_library(std::once_flag& once, std::string& problem,
                                                const Open& open) {
  std::call_once(once, [&] {
    const Current current(*this);
    try {
      open();
    } catch (const Unavailable& error) {
      problem = error.what();
      api_.forget_error();
    }
  });
}

Blas* Driver::blas() {
  open_library(blas_opened_, blas_problem_, [&] { blas_ = open_blas(stream_); });
  return blas_ ? &*blas_ : nullptr;
}

Fft* Driver::fft() {
  open_library(fft_opened_, fft_problem_, [&] { fft_ = open_fft(stream_); });
  return fft_.get();
}

std::optional<gpu::TransformPlan> Driver::plan_transform(const gpu::LibraryTransform& what) {
  if (fft() == nullptr) return std::nullopt;
  const Current current(*this);
  std::optional<gpu::TransformPlan> plan = fft()->plan(what);
  api_.forget_error();
  // Like memory, it is let go only once the work that uses it has ended.
  const auto release = +[](gpu::Handle* inner) { return delete inner, Status{0}; };
  if (plan) {
    void* const id = plan->handle.get();
    plan->handle = {own(new gpu::Handle(std::move(plan->handle)), release), id};
  }
  return plan;
}

EventPtr Driver::transform(const gpu::LibraryTransform& what, const gpu::TransformPlan& plan, bool is_inverse,
                           std::span<void* const> pointers) {
  const Current current(*this);
  if (!fft()->run(what, plan.handle.get(), is_inverse, pointers)) return api_.forget_error(), nullptr;
  return gpu::or_lost([&] { return enqueue("a transform", true, [&] { return api_.success; }); });
}

std::string Driver::transform_library() {
  return fft() != nullptr ? fft()->path() : "omnum's kernel, as " + fft_problem_;
}

EventPtr Driver::multiply(const MatrixProduct& product, std::span<const gpu::Place> places) {
  if (!is_inexact(product.dtype) || blas() == nullptr) return nullptr;
  // A first product may take long to load its kernels, so other commands are not held up meanwhile.
  const Current current(*this);
  const std::scoped_lock lock(blas_mutex_);
  if (!blas()->multiply(product, places)) return api_.forget_error(), nullptr;
  return gpu::or_lost([&] { return enqueue("a product", true, [&] { return api_.success; }); });
}

std::string Driver::product_library() {
  return blas() != nullptr ? blas()->path() : "omnum's kernel, as " + blas_problem_;
}

void Driver::finish() {
  const Current current(*this);
  api_.check(api_.finish_stream(stream_), "the GPU's work");
}

bool Driver::owns(const void* pointer) {
  const Current current(*this);
  int ordinal = -1;
  return api_.succeeded(api_.pointer_attribute(&ordinal, api_.owning_device, pointer)) && ordinal == ordinal_;
}

void Driver::wait_for_others() {
  const Current current(*this);
  api_.check(api_.finish_device(), "the GPU's work");
}

}  // namespace omnum::cuda_like
