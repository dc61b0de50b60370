#include "backends/gpu/gpu_device.h"

#include "backends/gpu/library.h"
#include "backends/gpu/stream.h"
#include "runtime/host_allocator.h"
#include "runtime/settings.h"

namespace omnum::gpu {
namespace {

class GpuDevice final : public Device {
 public:
  GpuDevice(std::string name, Facts facts, Opener open)
      : Device(std::move(name)), facts_(std::move(facts)), open_(std::move(open)) {
    capabilities = facts_.capabilities;
  }

  std::string description() const override { return facts_.description; }
  std::string identity() const override { return facts_.identity; }

  void open() override {
    stream_ = std::make_unique<GpuStream>(*this, facts_, open_(facts_));
    is_open_ = true;
  }
  bool is_usable() const override { return !was_forked(); }

  bool uses_host_memory() const override { return is_open_ && stream_->driver().uses_host_memory(); }
  MemoryPtr allocate(std::size_t bytes) override {
    if (uses_host_memory()) return allocate_host(bytes);
    try {
      return stream_->pool().allocate(bytes);
    } catch (const std::bad_alloc&) {
      if (!has_other_streams_) throw;
      synchronize();  // They hold their blocks until their work is seen to have ended.
      return stream_->pool().allocate(bytes);
    }
  }
  MemoryUse memory_use() override { return is_open_ && is_usable() ? stream_->pool().use() : MemoryUse{}; }
  void release_cached_memory() override {
    if (!is_open_ || !is_usable()) return;
    stream_->forget_tables();
    stream_->pool().release_idle();
  }

  bool owns(const void* pointer) override { return stream_->driver().owns(pointer); }
  // In OpenCL, others work on our own queues.
  void wait_for_others() override {
    capabilities.has_pointers ? stream_->driver().wait_for_others() : synchronize();
  }
  std::string transform_library() override { return stream_->driver().transform_library(); }
  std::string product_library() override { return stream_->driver().product_library(); }

  ProgramPtr compile(const Kernel& kernel) override { return std::make_shared<GpuProgram>(kernel); }
  std::shared_ptr<const NestPlan> plan(const LoopNest& /*nest*/) override {
    return std::make_shared<GpuPlan>();
  }
  Events precompile(std::span<const LoopNest> nests) override { return stream_->precompile(nests); }
  Events precompile(const Routine& routine) override { return stream_->precompile(routine); }
  std::string source_of(const Kernel& kernel, const KernelArguments& arguments) override {
    return stream_->source_of(kernel, arguments);
  }
  std::string source_of(const Routine& routine) override { return stream_->source_of(routine); }
  GpuStream& default_stream() override { return *stream_; }
  std::unique_ptr<Stream> create_stream() override {
    has_other_streams_ = true;
    return std::make_unique<GpuStream>(stream_.get());
  }

 private:
  Facts facts_;
  Opener open_;
  std::atomic<bool> is_open_{false};  // It may be opened in the background.
  bool has_other_streams_ = false;
  std::unique_ptr<GpuStream> stream_;
};

}  // namespace

std::unique_ptr<Device> make_device(std::string name, Facts facts, Opener open) {
  // A tenth is left to the driver and the display.
  std::int64_t& memory = facts.capabilities.memory;
  memory = std::min(memory / 10 * 9, settings().memory_limit.value_or(memory));
  return std::make_unique<GpuDevice>(std::move(name), std::move(facts), std::move(open));
}

GpuStream* stream_of(Device& device) { return dynamic_cast<GpuStream*>(&device.default_stream()); }

}  // namespace omnum::gpu
