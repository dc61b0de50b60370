// What a back end provides: a device allocates and compiles, and its streams copy and launch.
#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/error.h"
#include "ir/routine.h"
#include "runtime/stats.h"

namespace omnum {

// A base for objects that are only ever held by pointer.
class NonCopyable {
 public:
  NonCopyable() = default;
  NonCopyable(const NonCopyable&) = delete;
  NonCopyable& operator=(const NonCopyable&) = delete;
  virtual ~NonCopyable() = default;
};

class Event;

// An allocation. Work that uses it holds a reference, so dropping it is always safe.
class Memory : public NonCopyable {
 public:
  // Only host memory may be read through this. On a device it is whatever the driver names the memory by.
  std::byte* address() const { return address_; }

  // True for memory that another library allocated. On the host, it may be a file's.
  virtual bool is_foreign() const { return false; }
  // The bytes that it could hold for a new owner. 0 unless it is a block of the host's pool.
  virtual std::size_t reusable_bytes() const { return 0; }

  // Other libraries that can reach it on its device. They may have work on it that we know nothing of.
  std::atomic<int> loans{0};
  // Work on the device's default stream that may still touch it for an earlier owner. Other streams must follow that.
  std::shared_ptr<Event> earlier_use;

 protected:
  std::byte* address_ = nullptr;
};

// The end of one copy or launch. Any thread may wait for it. Work need not start until one does.
class Event : public NonCopyable {
 public:
  virtual bool done() const = 0;
  // Without asking a driver, and so perhaps false though it is done.
  virtual bool is_known_done() const { return done(); }
  virtual void wait() = 0;
};

// A compiled kernel.
class Program : public NonCopyable {};

using MemoryPtr = std::shared_ptr<Memory>;
using EventPtr = std::shared_ptr<Event>;
using ProgramPtr = std::shared_ptr<const Program>;
using Events = std::vector<EventPtr>;

// A point in a stream's work, with the time at which the device passed it.
class Mark : public NonCopyable {
 public:
  // Both have passed, and are marks of one device.
  virtual double seconds_since(const Mark& earlier) const = 0;

  EventPtr event;
};

using MarkPtr = std::shared_ptr<Mark>;

// What a device has worked out for a nest's extents and strides, whatever its offsets and constants.
class NestPlan : public NonCopyable {
 public:
  // True if machine code that was made for it would run, on a device that otherwise interprets.
  virtual bool is_compiled() const { return false; }

  bool is_brief = false;  // `Device::run_now` takes it
};

// One loop nest, ready to run. Its accesses number the buffers that all nests of a launch share.
struct LoopNest {
  ProgramPtr program;
  KernelArguments arguments;
  std::shared_ptr<const NestPlan> plan;  // It may be null.
  bool follows = false;  // It and the later nests start only when the earlier ones have ended.
};

// The driver's own objects: in OpenCL a cl_context, a cl_device_id and a cl_command_queue; in CUDA and HIP a context
// (HIP has none), a device's number and a stream.
struct NativeHandles {
  std::uintptr_t context = 0, device = 0, queue = 0;
};

// So many bytes, from one offset of the source to one of the target.
struct Transfer {
  std::int64_t bytes = 0, from = 0, to = 0;
};

// Each call enqueues its work behind the events in `after`, which may be any device's, and returns.
// A call that throws anything but DeviceLost has enqueued nothing.
class Stream : public NonCopyable {
 public:
  // Until one `follows`, the nests write different elements, and none reads what another writes.
  virtual EventPtr launch(std::span<const LoopNest> nests, std::vector<MemoryPtr> buffers, Events after) = 0;
  // There is a buffer for each operand.
  virtual EventPtr run(Routine routine, std::vector<MemoryPtr> buffers, Events after) = 0;

  // By a library that sums in float32. `run` takes no such product. Null if there is none.
  virtual EventPtr multiply_float16(const MatrixProduct& /*product*/,
                                    const std::vector<MemoryPtr>& /*buffers*/, const Events& /*after*/) {
    return nullptr;
  }

  // An upload reads host memory and a download writes it.
  virtual EventPtr upload(MemoryPtr to, MemoryPtr from, Transfer part, Events after) = 0;
  virtual EventPtr download(MemoryPtr to, MemoryPtr from, Transfer part, Events after) = 0;
  virtual MarkPtr mark(Events after) = 0;
  // For finding the device's peak rate: multiplies and adds in registers, for a time that grows with `steps`.
  // It gives the number of multiply-adds too.
  // NOLINTBEGIN(performance-unnecessary-value-param): those that override it keep the events.
  virtual std::pair<EventPtr, double> measure_peak_flops(DType /*dtype*/, std::int32_t /*steps*/,
                                                         Events /*after*/) {
    throw Unsupported("this device's peak rate can't be measured");
  }
  // NOLINTEND(performance-unnecessary-value-param)
  virtual void synchronize() = 0;
  virtual NativeHandles native() { return {}; }
};

// Launches on the default stream, which the device may interleave so that data passes from one to the next through its
// caches. Those that are added before anybody waits share one event.
class Pipeline : public NonCopyable {
 public:
  virtual EventPtr launch(std::vector<LoopNest> nests, std::vector<MemoryPtr> buffers, Events after) = 0;
  // Memory of about this size that only those launches still hold, for the next one to write. Null if there is none.
  virtual MemoryPtr spare(std::size_t bytes) = 0;
  // Of all sizes.
  virtual std::size_t spare_bytes() = 0;
};

// What tells that two back ends have found the same card.
struct Card {
  static constexpr unsigned kAmd = 0x1002, kIntel = 0x8086, kNvidia = 0x10DE;

  unsigned vendor = 0;     // on the PCI bus
  std::optional<int> bus;  // Not every driver says.

  bool may_be(const Card& other) const {
    return vendor != 0 && vendor == other.vendor && (!bus || !other.bus || bus == other.bus);
  }
};

struct Capabilities {
  bool is_gpu = false;  // Only a GPU is chosen without being asked for.
  bool has_float64 = true;
  bool has_exact_division = true;   // and square root, in float32
  bool has_subnormals = true;       // in float32
  std::int64_t memory = INT64_MAX;  // what we may use of it
  std::int64_t largest_allocation = INT64_MAX;
  bool has_wrapped_loads = false;
  bool multiplies_float16 = false;  // if its vendor's library is installed
  bool has_pointers = false;        // Its memory has addresses, which other libraries understand.
  Card card;
};

// Measured speeds, in seconds and in units a second. Those in pairs are for 32 bits and for 64.
struct DeviceRates {
  double launch_seconds = 0;
  double compile_seconds = 0;
  double bandwidth = 1;
  std::array<double, 2> arithmetic{1, 1};
  std::array<double, 2> products{};  // Each is 0 until the program has a product for it.
  double transfer_seconds = 0;
  double transfer_bandwidth = 1;
};

struct MemoryUse {
  std::int64_t used = 0;
  std::int64_t cached = 0;
};

class Device : public NonCopyable {
 public:
  explicit Device(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  virtual std::string description() const = 0;
  // It differs wherever speeds or compiled code would.
  virtual std::string identity() const { return description(); }

  // Comes once, before all that follows.
  virtual void open() {}
  // False in a forked child, if the driver does not survive that.
  virtual bool is_usable() const { return true; }

  // True if kernels work directly on host memory, so that nothing is ever copied.
  virtual bool uses_host_memory() const = 0;
  // Throws std::bad_alloc.
  virtual MemoryPtr allocate(std::size_t bytes) = 0;
  virtual MemoryUse memory_use() { return {}; }
  virtual void release_cached_memory() {}

  // These are for a device that has pointers. The second waits for every library's work on it.
  virtual bool owns(const void* /*pointer*/) { return false; }
  virtual void wait_for_others() {}

  // Whose code multiplies matrices, and why if that is not the vendor's. Finding out may take seconds.
  virtual std::string product_library() { return ""; }
  // The same for Fourier transforms.
  virtual std::string transform_library() { return ""; }

  virtual ProgramPtr compile(const Kernel& kernel) = 0;
  virtual std::shared_ptr<const NestPlan> plan(const LoopNest& /*nest*/) { return nullptr; }
  // Runs brief nests on the calling thread, on host memory that no other work is using. After a throw nothing is written.
  virtual void run_now(std::span<const LoopNest> /*nests*/, std::span<std::byte* const> /*buffers*/) {
    throw InternalError("this device has no brief nests");
  }
  // For people to read.
  virtual std::string source_of(const Kernel& kernel, const KernelArguments& arguments) = 0;
  virtual std::string source_of(const Routine& routine) {
    return routine.product() != nullptr ? "// The host's BLAS, or for integers a blocked loop\n"
                                        : "// A routine of the CPU engine\n";
  }
  // These give what the work's launch would first have to compile or load, as preparations: see background.h. Callers
  // take turns.
  virtual Events precompile(std::span<const LoopNest> /*nests*/) { return {}; }
  virtual Events precompile(const Routine& /*routine*/) { return {}; }
  virtual Stream& default_stream() = 0;
  // Null unless one would pay, from a launch that moves so many bytes on.
  virtual std::unique_ptr<Pipeline> new_pipeline(double /*bytes*/) { return nullptr; }

  // Another stream, which runs beside the default one. Null if the device has no more.
  virtual std::unique_ptr<Stream> create_stream() { return nullptr; }

  // A stream besides the default one, which goes to the next caller once all copies of the pointer have gone. So no
  // stream is ever destroyed, whatever is in flight. Callers take turns.
  std::shared_ptr<Stream> lease_stream();
  // Waits for all its streams, or for all but the default one.
  void synchronize();
  void synchronize_side_streams();

  // `compile`, once for each structure. Callers take turns: the scheduler's lock sees to that.
  ProgramPtr program_for(const Kernel& kernel);

  Capabilities capabilities;
  Counter kernels_launched{0};
  // The products that it has run, by the text of their method. Those that the tuner chose start with "tuned: ".
  std::map<std::string, std::int64_t> products_launched;
  // The scheduler's.
  std::weak_ptr<Event> last_launch;
  std::optional<DeviceRates> rates;

 private:
  struct SideStream {
    std::unique_ptr<Stream> stream;
    std::atomic<int> leases{0};
  };

  std::string name_;
  // A card runs no more than so many side by side. Beyond that, leases share.
  std::array<SideStream, 32> side_streams_;
  std::atomic<std::size_t> side_stream_count_{0};
  std::unordered_map<Kernel, ProgramPtr, KernelHash> programs_;
};

}  // namespace omnum
