// An open GPU: its driver, and all that lives in it.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "backends/gpu/compiler.h"
#include "backends/gpu/method.h"
#include "backends/gpu/pool.h"
#include "backends/gpu/queue.h"
#include "backends/gpu/replay.h"
#include "backends/gpu/staging.h"

namespace omnum::gpu {

// A kernel's source depends on its strides too, so each variant is compiled at its first launch.
struct GpuProgram final : Program {
  GpuProgram() = default;
  explicit GpuProgram(Kernel source) : kernel(std::move(source)) {}

  struct Compiled {
    emit::Variant variant;
    std::optional<Module> module;  // once a launch has needed it
    EventPtr compiling;            // if that was prepared for the background
  };
  Compiled& compiled(const emit::Variant& variant) const;

  Kernel kernel;
  mutable std::vector<Compiled> variants;
};

// A number, or an array, which is passed as a pointer to its first element.
struct UserArgument {
  Scalar number;
  std::optional<std::size_t> buffer;
  Range bytes;  // of the buffer
  bool written = false;
  std::int64_t alignment = 1;
};

class GpuStream final : public Stream {
 public:
  // The default stream. The device is asked for the programs of thin products.
  GpuStream(Device& device, const Facts& facts, std::unique_ptr<Driver> driver);
  // Another, which shares its pool and its kernels.
  explicit GpuStream(GpuStream* first);

  EventPtr launch(std::span<const LoopNest> nests, std::vector<MemoryPtr> buffers, Events after) override;
  EventPtr run(Routine routine, std::vector<MemoryPtr> buffers, Events after) override;
  EventPtr upload(MemoryPtr to, MemoryPtr from, Transfer part, Events after) override;
  EventPtr download(MemoryPtr to, MemoryPtr from, Transfer part, Events after) override;
  MarkPtr mark(Events after) override;
  std::pair<EventPtr, double> measure_peak_flops(DType dtype, std::int32_t steps, Events after) override;
  void synchronize() override { queue_.finish(); }
  NativeHandles native() override { return driver_->native(); }

  // Throws Unsupported if the device can't do it that way. With `specialised`, even a small product gets the code of
  // a large one.
  EventPtr multiply_float16(const MatrixProduct& product, const std::vector<MemoryPtr>& buffers,
                            const Events& after) override;
  EventPtr multiply_by(const Method& method, bool specialised, const MatrixProduct& product,
                       std::vector<MemoryPtr> buffers, const Events& after);

  // As in Device.
  Events precompile(std::span<const LoopNest> nests);
  Events precompile(const Routine& routine);
  void forget_tables() { tables_.clear(); }

  // What each would compile, for buffers that are aligned.
  std::string source_of(const Kernel& kernel, const KernelArguments& arguments) const;
  std::string source_of(const Routine& routine) const;

  const emit::Target& target() const { return facts_.target; }
  Driver& driver() { return *driver_; }
  Compiler& compiler() { return shared_->compiler; }
  Pool& pool() { return shared_->pool; }

  // A user's kernel. Each array among the arguments names one of the buffers.
  EventPtr run_module(const Module& module, std::span<const UserArgument> arguments, const Grid& grid,
                      std::vector<MemoryPtr> buffers, const Events& after);

 private:
  // The buffers of one launch.
  struct Binding {
    std::vector<Place> places;
    std::vector<std::int64_t> starts;
  };

  struct Shared {
    Compiler compiler;
    Pool pool;
    std::array<GpuProgram, kDTypeCount> products, peaks;
    std::unordered_map<std::uint64_t, GpuProgram> routines;  // by structure
    // For each dtype: the library's first product, and whether it had one.
    std::array<EventPtr, kDTypeCount> warm_ups;
    std::array<std::atomic<bool>, kDTypeCount> library_works{};
  };

  // A library's plan, which may be in the making.
  struct Planned {
    LibraryTransform what;
    EventPtr planning;
    std::shared_ptr<std::optional<TransformPlan>> plan;
  };

  // How one kernel is planned and written. It refers to its caller's arguments.
  struct Recipe {
    const GpuProgram& program;
    std::function<emit::Launch(const emit::Target&)> plan;
    std::function<std::string(const emit::Launch&)> write;
  };
  std::vector<Recipe> recipes_for(std::span<const LoopNest> nests, std::span<const emit::Party> parties,
                                  std::span<const std::int64_t> starts) const;
  std::vector<emit::Party> parties_of(std::span<const LoopNest> nests,
                                      std::span<const std::int64_t> starts) const;
  Recipe recipe_for(const Routine& routine, std::span<const std::int64_t> starts) const;
  Recipe recipe_for(const emit::Tiling& tiling, bool specialised, const MatrixProduct& product,
                    std::span<const std::int64_t> starts) const;

  Binding bind(const std::vector<MemoryPtr>& buffers, std::span<const Range> touched,
               const std::vector<bool>& written);
  Ready prepare(const Recipe& recipe);
  void precompile(const Recipe& recipe, Events& compiles);

  // A product has several methods, so it takes a path of its own: see stream_products.cpp.
  EventPtr multiply(const MatrixProduct& product, const std::vector<MemoryPtr>& buffers, const Events& after);
  Events precompile(const MatrixProduct& product);
  std::string source_of(const MatrixProduct& product) const;
  // Opens the library and has it load its kernels for that dtype.
  void warm_up_library(DType dtype);
  EventPtr multiply_tiled(const emit::Tiling& tiling, bool specialised, const MatrixProduct& product,
                          std::vector<MemoryPtr> buffers, const Events& after);
  Binding bind(const MatrixProduct& product, const std::vector<MemoryPtr>& buffers, std::int64_t parts = 1);

  // Transforms by a library: see stream_transforms.cpp. Each gives null if none is asked to do the routine.
  const Planned* planned_for(const Routine& routine);
  Recipe staging_recipe(const Routine& routine, std::span<const std::int64_t> starts) const;
  EventPtr transform_by_library(const Routine& routine, const Binding& binding,
                                const std::vector<MemoryPtr>& buffers, const Events& after);

  // These come before and after each command, with all the memory that it touches.
  void follow(const Events& after, std::span<const MemoryPtr> memory, std::span<const Place> places = {});
  EventPtr track(EventPtr event, const std::vector<MemoryPtr>& memory, std::span<const Place> places);
  MemoryPtr table_of(const emit::Table& table);
  EventPtr enqueue(const Ready& ready, std::size_t pass, const Binding& binding);
  EventPtr submit(const std::vector<Ready>& all, const Binding& binding, std::vector<MemoryPtr> buffers,
                  const Events& after);

  Device& device_;
  const Facts& facts_;
  std::unique_ptr<Driver> driver_;
  Queue queue_;
  Staging staging_;
  std::shared_ptr<Shared> shared_;
  std::unordered_map<std::string, MemoryPtr> tables_;
  std::list<Planned> transforms_;  // the latest first
  bool is_default_;
};

}  // namespace omnum::gpu
