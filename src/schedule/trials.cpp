#include "schedule/trials.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstring>
#include <limits>

#include "backends/cpu/cpu_device.h"
#include "backends/cpu/direct.h"
#include "ir/error.h"
#include "runtime/disk_cache.h"
#include "runtime/host_memory.h"

namespace omnum::schedule {
namespace {

// More than a processor's caches hold, and little enough for any card.
constexpr std::int64_t kTrialBytes = std::int64_t{64} << 20U;
constexpr int kChainLength = 48;

// Loads buffer 1, applies `x * x + x` or `x * c + c` so many times, and stores to buffer 0.
struct Chain {
  Chain(DType dtype, std::int64_t count, int length) {
    kernel = {.rank = 1,
              .code = {{.code = Code::Load, .dtype = dtype}, {.code = Code::Constant, .dtype = dtype}},
              .buffer_of_access = {1, 0}};
    ValueId last = 0;
    for (int i = 0; i < 2 * length; ++i)
      last = add({.code = Code::Apply,
                  .dtype = dtype,
                  .op = i % 2 == 0 ? Op::Multiply : Op::Add,
                  .operands = {last, 1}});
    kernel.stores = {{last, 1}};
    arguments = {{count}, {{0, {1}}, {0, {1}}}, {cpu::convert(Scalar::of(0.7), dtype)}};
  }
  ValueId add(const Instruction& instruction) {
    kernel.code.push_back(instruction);
    return static_cast<ValueId>(kernel.code.size() - 1);
  }
  EventPtr launch(Device& device, std::vector<MemoryPtr> buffers, Events after = {}) {
    arguments.watches.resize(kernel.code.size());
    return device.default_stream().launch({{device.program_for(kernel), arguments}}, std::move(buffers),
                                          std::move(after));
  }

  Kernel kernel;
  KernelArguments arguments;
};

// The results of a multiply-add, which must not be contracted, and then their greatest.
std::vector<std::byte> run_check(Device& device, std::int64_t count) {
  Chain chain(DType::F32, count, 1);
  chain.kernel.reduced = 1;
  chain.kernel.stores.push_back({chain.add({.code = Code::Reduce,
                                            .dtype = DType::F32,
                                            .reduction = Reduction::Max,
                                            .operands = {chain.kernel.stores[0].value}}),
                                 2});
  chain.kernel.buffer_of_access.push_back(0);
  chain.arguments.accesses.push_back({count, {0}});

  const std::size_t bytes = (count + 1) * sizeof(float);
  const MemoryPtr host = allocate_host(bytes);
  for (std::int64_t i = 0; i <= count; ++i)
    reinterpret_cast<float*>(host->address())[i] = static_cast<float>(i * 37 % 1009) / 7 - 9;
  const MemoryPtr out = device.allocate(bytes);
  const EventPtr done = chain.launch(device, {out, send(device, host, bytes)});
  (device.uses_host_memory() ? done : device.default_stream().download(host, out, 0, bytes, {done}))->wait();
  const std::byte* const result = (device.uses_host_memory() ? out : host)->address();
  return {result, result + bytes};
}

template <class Work> double seconds_for(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work()->wait();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The first run compiles and touches the memory.
template <class Work> double best_seconds_for(const Work& work) {
  seconds_for(work);
  return std::min({seconds_for(work), seconds_for(work), seconds_for(work)});
}

Profile measure(Device& device) {
  const std::int64_t bytes =
      std::min({kTrialBytes, device.capabilities.memory / 4, device.capabilities.largest_allocation}) / 1024 *
      1024;
  if (bytes == 0) throw std::bad_alloc();
  // As float32 or as float64, these bytes are an ordinary number.
  const MemoryPtr host = allocate_host(bytes);
  std::memset(host->address(), 0x3f, bytes);
  const MemoryPtr in = send(device, host, bytes);
  const MemoryPtr out = device.allocate(bytes);
  Stream& stream = device.default_stream();
  const auto chain_seconds = [&](DType dtype, std::int64_t count, int length) {
    return best_seconds_for(
        [&, chain = Chain(dtype, count, length)] { return Chain(chain).launch(device, {out, in}); });
  };

  Profile profile;
  profile.compile_seconds = seconds_for([&] { return Chain(DType::F32, 1, 7).launch(device, {out, in}); });
  profile.launch_seconds = chain_seconds(DType::F32, 1, 0);
  profile.bandwidth = 2 * static_cast<double>(bytes) / chain_seconds(DType::F32, bytes / 4, 0);
  for (const DType dtype : {DType::F32, DType::F64}) {
    if (dtype == DType::F64 && !device.capabilities.has_float64) continue;
    const std::int64_t count = bytes / size_of(dtype);
    const std::size_t precision = dtype == DType::F64 ? 1 : 0;
    profile.arithmetic[precision] =
        2.0 * kChainLength * static_cast<double>(count) / chain_seconds(dtype, count, kChainLength);
    const auto side =
        std::min<std::int64_t>(std::lround(std::sqrt(count)) - 1, device.capabilities.is_gpu ? 1024 : 512);
    const Layout square = c_layout({side, side});
    const double seconds =
        best_seconds_for([&] { return stream.multiply({dtype, square, square, square}, {in, in, out}, {}); });
    profile.products[precision] = 2 * std::pow(side, 3) / seconds;
  }
  if (!device.uses_host_memory()) {
    profile.transfer_seconds = best_seconds_for([&] { return stream.download(host, in, 0, 8, {}); });
    const double both_ways = best_seconds_for(
        [&] { return stream.download(host, in, 0, bytes, {stream.upload(in, host, bytes, {})}); });
    profile.transfer_bandwidth = 2 * static_cast<double>(bytes) / both_ways;
  }
  return profile;
}

}  // namespace

MemoryPtr send(Device& device, const MemoryPtr& host, std::size_t bytes) {
  if (device.uses_host_memory()) return host;
  MemoryPtr memory = device.allocate(bytes);
  device.default_stream().upload(memory, host, bytes, {})->wait();
  return memory;
}

double device_seconds(Device& device, int runs, const std::function<EventPtr(Events after)>& enqueue) {
  Stream& stream = device.default_stream();
  const MarkPtr start = stream.mark({});
  EventPtr last = start->event;
  for (int run = 0; run < runs; ++run) last = enqueue({last});
  const MarkPtr end = stream.mark({last});
  end->event->wait();
  return end->seconds_since(*start) / runs;
}

// Each trial grows until it takes long enough to time, so that a simulator gets through too.
Roofline measure_roofline(Device& device, DType dtype) {
  constexpr double kLongEnough = 0.03;
  const Uncounted uncounted;
  const auto best_of = [&](const std::function<EventPtr(Events)>& work) {
    work({})->wait();
    return std::max(std::min({device_seconds(device, 1, work), device_seconds(device, 1, work),
                              device_seconds(device, 1, work)}),
                    1e-9);
  };
  Roofline roofline;
  for (std::int32_t steps = 1; steps < 1 << 28; steps *= 4) {
    double count = 0;
    const double seconds = best_of([&](Events after) {
      EventPtr event;
      std::tie(event, count) = device.default_stream().exercise(dtype, steps, std::move(after));
      return event;
    });
    roofline.multiply_adds = std::max(roofline.multiply_adds, count / seconds);
    if (seconds > kLongEnough) break;
  }
  const std::int64_t most =
      std::min({4 * kTrialBytes, device.capabilities.memory / 4, device.capabilities.largest_allocation});
  for (std::int64_t bytes = 4096; bytes <= most; bytes *= 4) {
    const MemoryPtr host = allocate_host(bytes);
    std::memset(host->address(), 0x3f, bytes);
    const std::vector buffers{device.allocate(bytes), send(device, host, bytes)};
    const double seconds = best_of([&](Events after) {
      return Chain(DType::F32, bytes / 4, 0).launch(device, buffers, std::move(after));
    });
    // The last one, since the smaller ones fit a cache.
    roofline.bytes = 2 * static_cast<double>(bytes) / seconds;
    if (seconds > kLongEnough) break;
  }
  return roofline;
}

void check_device(Device& device) {
  // Under a tiny OMNUM_MEMORY_LIMIT the check shrinks, and in the end no kernel would fit anyway.
  const std::int64_t count = std::min<std::int64_t>(1001, device.capabilities.memory / 64);
  if (count > 1 && run_check(device, count) != run_check(cpu::device(), count))
    throw Unavailable("it gave a wrong answer in a short check");
}

const Profile& profile_of(Device& device) {
  if (device.profile) return *device.profile;
  using Bytes = std::array<char, sizeof(Profile)>;
  const std::string key = "profile 2; " + device.identity() + "; " +
                          (device.uses_host_memory() ? "shared" : "separate") + "; " +
                          std::to_string(std::min(device.capabilities.memory, 4 * kTrialBytes));
  Bytes bytes{};
  if (const auto kept = disk_cache::load(key); kept && kept->size() == bytes.size()) {
    std::ranges::copy(*kept, bytes.begin());
  } else {
    const Uncounted uncounted;
    const auto products = device.products_launched;
    bytes = std::bit_cast<Bytes>(measure(device));
    device.products_launched = products;
    disk_cache::store(key, {bytes.data(), bytes.size()});
  }
  return device.profile.emplace(std::bit_cast<Profile>(bytes));
}

}  // namespace omnum::schedule
