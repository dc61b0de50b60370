#include "devices/product_trial.h"

#include <algorithm>
#include <cstring>

#include "backends/gpu/gpu_device.h"
#include "backends/gpu/stream.h"
#include "backends/gpu/tuning_file.h"
#include "devices/calibration.h"
#include "runtime/faults.h"
#include "runtime/host_allocator.h"

namespace omnum::devices {
namespace {

MemoryPtr copy_of(std::span<const std::byte> bytes, Device& device) {
  const MemoryPtr host = allocate_host(bytes.size());
  std::ranges::copy(bytes, host->address());
  return send(device, host, bytes.size());
}

EventPtr multiply_in_squares(Stream& stream, const MatrixProduct& whole, std::int64_t side,
                             const std::vector<MemoryPtr>& buffers, const Events& after) {
  const std::size_t cols = whole.out.rank() - 1;
  const auto cut = [&](Layout& layout, std::size_t axis, std::int64_t first) {
    layout.offset += first * layout.strides[axis];
    layout.shape[axis] = std::min(side, layout.shape[axis] - first);
  };
  EventPtr last;
  for (std::int64_t top = 0; top < whole.m(); top += side) {
    for (std::int64_t left = 0; left < whole.n(); left += side) {
      MatrixProduct square = whole;
      for (Layout* layout : {&square.a, &square.out}) cut(*layout, cols - 1, top);
      for (Layout* layout : {&square.b, &square.out}) cut(*layout, cols, left);
      (last = stream.run(as_routine(square), buffers, after))->wait();
    }
  }
  return last;
}

}  // namespace

ProductTrial::ProductTrial(Device& device, DType dtype, Layout a, std::span<const std::byte> a_bytes,
                           Layout b, std::span<const std::byte> b_bytes)
    : device_(device), product_{dtype, std::move(a), std::move(b)} {
  Dims shape = product_.a.shape;
  shape.back() = product_.b.shape.back();
  product_.out = c_layout(shape);
  buffers_ = {copy_of(a_bytes, device), copy_of(b_bytes, device), nullptr};
}

const emit::Target* ProductTrial::target() const {
  const gpu::GpuStream* const stream = gpu::stream_of(device_);
  return stream != nullptr ? &stream->target() : nullptr;
}

std::string ProductTrial::default_method() const {
  return target() != nullptr ? to_string(gpu::default_method(product_, *target())) : "library";
}

std::string ProductTrial::default_tiling() const {
  return target() != nullptr ? to_string(emit::default_tiling(product_, *target())) : "";
}

std::optional<std::string> ProductTrial::stored_method() const {
  const std::optional<gpu::Method> method = gpu::tuning_file::find(device_.identity(), product_);
  return method ? std::optional(to_string(*method)) : std::nullopt;
}

void ProductTrial::store(const std::string& method, const std::string& note) const {
  gpu::tuning_file::store(device_.identity(), product_, gpu::parse_method(method), note);
}

std::string ProductTrial::objection_to(const std::string& method) const try {
  if (target() == nullptr) return "";
  const gpu::Method parsed = gpu::parse_method(method);
  return parsed.kind == gpu::Method::Tiled ? emit::limit_passed(parsed.tiling, product_.dtype, *target())
                                           : "";
} catch (const InvalidArgument& error) {
  return error.what();
}

EventPtr ProductTrial::enqueue(const std::string& method, const Events& after) {
  if (gpu::GpuStream* const stream = gpu::stream_of(device_)) {
    const std::unique_ptr<bool, void (*)(bool*)> restore(&(stream->compiler().stores = false),
                                                         [](bool* stores) { *stores = true; });
    return stream->multiply_by(gpu::parse_method(method), true, product_, buffers_, after);
  }
  const std::size_t equals = method.find('=');
  const std::int64_t side = equals == std::string::npos ? INT32_MAX : std::stoi(method.substr(equals + 1));
  return multiply_in_squares(device_.default_stream(), product_, side, buffers_, after);
}

void ProductTrial::compute(const std::string& method, std::span<std::byte> result) {
  const Uncounted uncounted;
  const MemoryPtr host = allocate_host(result.size());
  std::memset(host->address(), 0xff, result.size());
  buffers_[2] = nullptr;
  buffers_[2] = send(device_, host, result.size());
  EventPtr done;
  try {
    done = enqueue(method, {});
  } catch (const Unsupported&) {
    // A compiler's complaint is the reason that this candidate failed, and no warning for the program.
    const std::vector<std::string> notices = take_notices();
    if (notices.empty()) throw;
    throw Unsupported(notices.back());
  }
  if (!device_.uses_host_memory())
    done = device_.default_stream().download(host, buffers_[2], {std::ssize(result)}, {done});
  done->wait();
  std::memcpy(result.data(), host->address(), result.size());
}

double ProductTrial::seconds(const std::string& method, int products) {
  ensure(buffers_[2] != nullptr, "a product was timed before it was checked");
  return device_seconds(device_, products, [&](const Events& after) { return enqueue(method, after); });
}

}  // namespace omnum::devices
