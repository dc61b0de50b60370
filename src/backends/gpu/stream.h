// An open GPU: its driver, and all that lives in it.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "backends/emit/launch.h"
#include "backends/gpu/compiler.h"
#include "backends/gpu/method.h"
#include "backends/gpu/pool.h"
#include "backends/gpu/queue.h"
#include "backends/gpu/staging.h"

namespace omnum::gpu {

// A kernel's source depends on its strides too, so each variant is compiled at its first launch.
struct GpuProgram final : Program {
  explicit GpuProgram(Kernel source = {}) : kernel(std::move(source)) {}

  Kernel kernel;
  mutable std::vector<std::pair<emit::Variant, Module>> variants;
};

class GpuStream final : public Stream {
 public:
  // The device is asked for the programs of thin products.
  GpuStream(Device& device, const Facts& facts, std::unique_ptr<Driver> driver);

  EventPtr launch(std::vector<LoopNest> nests, std::vector<MemoryPtr> buffers, Events after) override;
  EventPtr multiply(MatrixProduct product, std::vector<MemoryPtr> buffers, Events after) override;
  EventPtr run(Routine routine, std::vector<MemoryPtr> buffers, Events after) override;
  EventPtr upload(MemoryPtr to, MemoryPtr from, std::size_t bytes, Events after) override;
  EventPtr download(MemoryPtr to, MemoryPtr from, std::size_t offset, std::size_t bytes,
                    Events after) override;
  MarkPtr mark(Events after) override;
  std::pair<EventPtr, double> exercise(DType dtype, std::int32_t steps, Events after) override;
  void synchronize() override { queue_.finish(); }

  // Throws Unsupported if the device can't do it that way. With `specialised`, even a small product gets the code of
  // a large one.
  EventPtr multiply_by(const Method& method, bool specialised, const MatrixProduct& product,
                       std::vector<MemoryPtr> buffers, const Events& after);

  const emit::Target& target() const { return facts_.target; }
  Driver& driver() { return *driver_; }
  Compiler& compiler() { return compiler_; }
  Pool& pool() { return pool_; }

  // For benchmarks: enqueues a kernel that is written by hand, whose parameters are (out, in, int size).
  EventPtr launch_source(const std::string& source, const std::vector<MemoryPtr>& buffers, std::int64_t bytes,
                         std::int32_t size, const Grid& grid);

 private:
  // The buffers of one launch.
  struct Binding {
    std::vector<Place> places;
    std::vector<std::int64_t> starts;
  };

  // One kernel, with all that it needs but its buffers.
  struct Ready {
    emit::Launch launch;
    Module module;
    MemoryPtr scratch;
    std::vector<MemoryPtr> spilled;  // for each pass
  };

  using Plan = std::function<emit::Launch(const emit::Target&)>;
  using Write = std::function<std::string(const emit::Launch&)>;

  Binding bind(const std::vector<MemoryPtr>& buffers, std::span<const Range> touched,
               const std::vector<bool>& written);
  Ready prepare(const GpuProgram& program, const Plan& plan, const Write& write);
  EventPtr multiply_tiled(const emit::Tiling& tiling, bool specialised, const MatrixProduct& product,
                          std::vector<MemoryPtr> buffers, const Events& after);
  Binding bind(const MatrixProduct& product, const std::vector<MemoryPtr>& buffers, std::int64_t parts = 1);
  MemoryPtr spill(const emit::Pass& pass);
  EventPtr enqueue(const Ready& ready, std::size_t pass, const Binding& binding);
  EventPtr submit(const std::vector<Ready>& all, const Binding& binding, std::vector<MemoryPtr> buffers,
                  const Events& after);

  Device& device_;
  const Facts& facts_;
  std::unique_ptr<Driver> driver_;
  Queue queue_;
  Compiler compiler_;
  Pool pool_;
  Staging staging_;
  std::array<GpuProgram, kDTypeCount> products_, peaks_;
  std::unordered_map<std::uint64_t, GpuProgram> routines_;  // by structure
};

}  // namespace omnum::gpu
