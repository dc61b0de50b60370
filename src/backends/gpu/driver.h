// What OpenCL, CUDA and HIP each provide. Pools, staging, caches and launches are built on it once, in this folder.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "backends/emit/target.h"
#include "ir/error.h"
#include "runtime/device.h"

namespace omnum::gpu {

// What a device says of itself before it is opened.
struct Facts {
  std::string description;
  std::string identity;  // it changes with the driver and the compiler
  Capabilities capabilities;
  emit::Target target;
};

// An object of the driver's. Letting go of it is safe even while queued work uses it.
using Handle = std::shared_ptr<void>;

struct Module {
  Handle kernel;
  std::int64_t largest_group = 0;
};

// How a kernel reaches some memory: the argument that it is given, and the byte in that at which the memory starts.
struct Place {
  void* buffer = nullptr;
  std::int64_t start = 0;
  Handle window;
  // The bytes of a window on foreign memory, of which the driver may work on a copy. Else none.
  Range copied;
  bool is_written = false;
};

using Argument = std::span<const std::byte>;

struct Grid {
  std::array<std::int64_t, 3> items;  // whole groups
  std::array<std::int64_t, 3> group;  // zeros leave it to the driver
};

// A batch of dense transforms, as the vendors' libraries take them. They do not scale.
struct LibraryTransform {
  Transform::Kind kind = Transform::Complex;
  DType precision = DType::F64;
  Dims lengths;  // of neighbouring axes, the outermost first
  std::int64_t batch = 1;
  bool is_interleaved = false;  // The batch is the innermost axis, and else the outermost.

  bool operator==(const LibraryTransform&) const = default;
};

struct TransformPlan {
  Handle handle;
  std::size_t work_bytes = 0;
  bool keeps_input = false;
};

// An open device with one queue, which runs in order. Any thread may call it.
//
// Calls throw std::bad_alloc for a lack of memory, and else Unavailable. A command that throws anything but
// DeviceLost has not been enqueued.
class Driver : public NonCopyable {
 public:
  // The same device, with a queue of its own. The two share memory and kernels.
  virtual std::unique_ptr<Driver> sibling() = 0;
  // Has the queue wait for a command of a sibling's, while the host goes on.
  virtual void follow(Event& command) = 0;
  virtual NativeHandles native() const = 0;

  virtual const emit::Dialect& dialect() const = 0;
  virtual std::string options(bool fast_math) const = 0;
  // Unless it is null, `binary` gets what `load` takes, or nothing.
  virtual Module compile(const std::string& source, const std::string& options, std::string* binary) = 0;
  virtual Module load(const std::string& binary, const std::string& options) = 0;

  virtual Handle allocate(std::size_t bytes) = 0;
  // Host memory that the card reaches at the bus's speed. The handle is its address.
  virtual Handle allocate_pinned(std::size_t bytes) = 0;
  // What no program has taken of the card, if the driver says.
  virtual std::optional<std::int64_t> free_memory() { return std::nullopt; }
  virtual bool uses_host_memory() const { return false; }
  // `touched` is known only to a driver that uses host memory.
  virtual Place place_of(const Memory& memory, Range touched, bool written) = 0;

  // These come before and after a command, and bring such copies and then the host up to date. The second gives null
  // if it had nothing to do.
  virtual void refresh_copies(std::span<const Place> /*places*/) {}
  virtual EventPtr write_back(std::span<const Place> /*places*/) { return nullptr; }

  virtual EventPtr write(void* buffer, std::size_t offset, const void* from, std::size_t bytes) = 0;
  virtual EventPtr read(void* to, void* buffer, std::size_t offset, std::size_t bytes) = 0;
  virtual EventPtr run(const Module& module, std::span<const Argument> arguments, const Grid& grid) = 0;
  virtual MarkPtr mark() = 0;
  // By a library. Null if there is none, or it can't do this product.
  virtual EventPtr multiply(const MatrixProduct& product, std::span<const Place> places) = 0;
  // True if the library is the vendor's, which is used unless the tuner has found better.
  virtual bool prefers_library() const = 0;
  // By a library too. Nothing if there is none, or it has no such transform. Planning may take seconds.
  virtual std::optional<TransformPlan> plan_transform(const LibraryTransform& /*what*/) {
    return std::nullopt;
  }
  // The pointers are to the input, the output and the work area. Null if it fails.
  virtual EventPtr transform(const LibraryTransform& /*what*/, const TransformPlan& /*plan*/,
                             bool /*is_inverse*/, std::span<void* const> /*pointers*/) {
    return nullptr;
  }
  virtual void finish() = 0;

  // As in Device.
  virtual bool owns(const void* /*pointer*/) { return false; }
  virtual void wait_for_others() {}
  virtual std::string product_library() = 0;
  virtual std::string transform_library() { return ""; }
};

// For work that has begun and can't be done again: any failure of `go_on` loses it.
template <class GoOn> auto or_lost(const GoOn& go_on) {
  try {
    return go_on();
  } catch (const std::exception& error) {
    throw DeviceLost(std::string("a GPU failed in the middle of its work, whose results are lost: ") +
                     error.what());
  }
}

template <class T> Argument argument(const T& value) { return std::as_bytes(std::span(&value, 1)); }

}  // namespace omnum::gpu
