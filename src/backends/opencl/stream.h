// An open OpenCL device: its context, and all that lives in it.
#pragma once

#include <memory>
#include <vector>

#include "backends/emit/launch.h"
#include "backends/opencl/compiler.h"
#include "backends/opencl/memory.h"
#include "backends/opencl/queue.h"
#include "backends/opencl/staging.h"

namespace omnum::opencl {

// A kernel's source depends on its strides too, so each variant is compiled at its first launch.
struct OpenClProgram final : Program {
  explicit OpenClProgram(Kernel source) : kernel(std::move(source)) {}

  Kernel kernel;
  mutable std::vector<std::pair<emit::Variant, std::shared_ptr<const Compiled>>> variants;
};

class OpenClStream final : public Stream {
 public:
  // The device is asked for the programs of thin products.
  OpenClStream(Device& device, const Facts& facts);

  EventPtr launch(std::vector<LoopNest> nests, std::vector<MemoryPtr> buffers, Events after) override;
  EventPtr multiply(MatrixProduct product, std::vector<MemoryPtr> buffers, Events after) override;
  EventPtr upload(MemoryPtr to, MemoryPtr from, std::size_t bytes, Events after) override;
  EventPtr download(MemoryPtr to, MemoryPtr from, std::size_t offset, std::size_t bytes,
                    Events after) override;
  void synchronize() override { queue_.finish(); }

  bool shares_host_memory() const { return shares_host_memory_; }
  Pool& pool() { return pool_; }

  // For benchmarks: enqueues a kernel that is written by hand, whose parameters are (out, in, int size).
  EventPtr launch_source(const std::string& source, const std::vector<MemoryPtr>& buffers, std::int64_t bytes,
                         std::int32_t size, std::span<const size_t> items);

 private:
  struct Binding;
  struct Ready;

  bool sees_host_memory();
  Binding bind(const std::vector<MemoryPtr>& buffers, std::span<const Range> touched,
               const std::vector<bool>& written);
  template <class Plan, class Write> Ready prepare(const OpenClProgram& program, const Plan& plan,
                                                   const Write& write);
  EventHandle enqueue(const Ready& ready, std::size_t pass, const Binding& binding);
  EventPtr submit(const std::vector<Ready>& all, const Binding& binding, std::vector<MemoryPtr> buffers,
                  const Events& after);

  Device& device_;
  const Facts& facts_;
  ContextHandle context_;
  Queue queue_;
  Compiler compiler_;
  Pool pool_;
  Staging staging_;
  bool shares_host_memory_ = false;
  std::array<std::unique_ptr<OpenClProgram>, kDTypeCount> products_;
};

}  // namespace omnum::opencl
