// An open CUDA or HIP device, but for the little in which the two differ.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "backends/cuda_like/blas.h"
#include "backends/cuda_like/fft.h"
#include "backends/gpu/driver.h"

namespace omnum::cuda_like {

// One for each device, counted as the vendor counts them. Throws Unavailable if there is none.
struct Listed {
  int ordinal = 0;
  int device = 0;  // the driver's handle
  gpu::Facts facts;
};
std::vector<Listed> list_devices(const DriverApi& api);

// What the two dialects share: C++ with OpenCL C's built-in functions. The prelude defines what preamble.cu says that it needs.
emit::Dialect make_dialect(std::string_view extension, const std::string& prelude);

// Its objects refer to it, and it lasts as long as the process.
class Driver : public gpu::Driver {
 public:
  void follow(Event& command) override;
  NativeHandles native() const override;

  gpu::Module compile(const std::string& source, const std::string& options, std::string* binary) override;
  gpu::Module load(const std::string& binary, const std::string& options) override;

  gpu::Handle allocate(std::size_t bytes) override;
  gpu::Handle allocate_pinned(std::size_t bytes) override;
  std::optional<std::int64_t> free_memory() override;
  gpu::Place place_of(const Memory& memory, Range touched, bool written) override;

  EventPtr write(void* buffer, std::size_t offset, const void* from, std::size_t bytes) override;
  EventPtr read(void* to, void* buffer, std::size_t offset, std::size_t bytes) override;
  EventPtr run(const gpu::Module& module, std::span<const gpu::Argument> arguments,
               const gpu::Grid& grid) override;
  MarkPtr mark() override;
  EventPtr multiply(const MatrixProduct& product, std::span<const gpu::Place> places) override;
  bool prefers_library() const override { return true; }
  std::optional<gpu::TransformPlan> plan_transform(const gpu::LibraryTransform& what) override;
  EventPtr transform(const gpu::LibraryTransform& what, const gpu::TransformPlan& plan, bool is_inverse,
                     std::span<void* const> pointers) override;
  void finish() override;

  bool owns(const void* pointer) override;
  void wait_for_others() override;
  std::string product_library() override;
  std::string transform_library() override;

 protected:
  Driver(const DriverApi& api, const CompilerApi& compiler, int ordinal)
      : api_(api), compiler_(compiler), ordinal_(ordinal) {}
  // The last step of construction.
  void create_stream();
  // For a sibling, whose callers ask after each command.
  void mark_each_command() { batch_length_ = 1; }

  // What a thread's calls go to: a context in CUDA, a device in HIP. Other libraries rely on it too, so we put it back.
  using Context = std::intptr_t;
  virtual Context own_context() const = 0;
  virtual Status get_context(Context& context) const = 0;
  virtual Status set_context(Context context) const = 0;

  // These throw Unavailable, saying what to install.
  virtual Blas open_blas(StreamId stream) = 0;
  virtual std::unique_ptr<Fft> open_fft(StreamId stream) = 0;

 private:
  class Current;
  class Marker;
  class TimedMark;

  template <class Command> EventPtr enqueue(const char* doing, bool is_kernel, const Command& command);
  // Records the marker, unless it has been. Later commands get another.
  void close(const Marker& marker);
  // Once, with the context current. `problem` says why it failed.
  template <class Open> void open_library(std::once_flag& once, std::string& problem, const Open& open);
  template <class Id> gpu::Handle own(Id id, Status (*release)(Id), bool on_any_stream = false);
  Blas* blas();
  Fft* fft();

  DriverApi api_;
  CompilerApi compiler_;
  int ordinal_;
  StreamId stream_ = nullptr;
  // Kernels in a row share one event, which is recorded after the last of them, or when somebody asks for it.
  std::recursive_mutex batch_mutex_;
  std::shared_ptr<Marker> batch_;
  int batched_ = 0, batch_length_ = 16;
  std::mutex blas_mutex_;
  std::once_flag blas_opened_;
  std::optional<Blas> blas_;
  std::string blas_problem_;
  std::once_flag fft_opened_;
  std::unique_ptr<Fft> fft_;
  std::string fft_problem_;
};

}  // namespace omnum::cuda_like
