#include "devices/calibration.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "backends/cpu/eager.h"
#include "graph/lock.h"
#include "ir/error.h"
#include "runtime/background.h"
#include "runtime/disk_cache.h"
#include "runtime/host_allocator.h"
#include "runtime/trace.h"

namespace omnum::devices {
namespace {

// More than a processor's caches hold, and little enough for any card.
constexpr std::int64_t kTrialBytes = std::int64_t{64} << 20U;
constexpr int kChainLength = 48;
// So many launches in a row hide the one wait at their end.
constexpr int kLaunches = 32;
constexpr double kConstant = 0.7;
// The trials' kernels may be on disk already.
constexpr double kLeastCompileSeconds = 0.05;

// Loads buffer 1, applies `x * c + c` so many times, and stores to buffer 0.
struct Chain {
  Chain(DType dtype, std::int64_t count, int length) {
    kernel = {.rank = 1,
              .code = {{.code = Code::Load, .dtype = dtype}, {.code = Code::Constant, .dtype = dtype}},
              .buffer_of_access = {1, 0}};
    Register last = 0;
    for (int i = 0; i < 2 * length; ++i)
      last = add({.code = Code::Apply,
                  .dtype = dtype,
                  .op = i % 2 == 0 ? Op::Multiply : Op::Add,
                  .operands = {last, 1}});
    kernel.stores = {{last, 1}};
    arguments = {{count}, {{0, {1}}, {0, {1}}}, {cpu::convert(Scalar::of(kConstant), dtype)}};
  }
  Register add(const Instruction& instruction) {
    kernel.code.push_back(instruction);
    return static_cast<Register>(kernel.code.size() - 1);
  }
  LoopNest on(Device& device) {
    arguments.fp_warning_masks.resize(kernel.code.size());
    return {device.program_for(kernel), arguments};
  }
  EventPtr launch(Device& device, std::vector<MemoryPtr> buffers, Events after = {}) {
    return device.default_stream().launch({{on(device)}}, std::move(buffers), std::move(after));
  }

  Kernel kernel;
  KernelArguments arguments;
};

// From its enqueuing to its end.
template <class Enqueue> double seconds_for(const Enqueue& enqueue) {
  background::checkpoint();
  double start = 0;
  EventPtr event;
  {
    const Lock lock;
    start = trace::now();
    event = enqueue();
  }
  event->wait();
  return trace::now() - start;
}

// The first run touches the memory.
template <class Enqueue> double best_seconds_for(const Enqueue& enqueue) {
  seconds_for(enqueue);
  return std::min({seconds_for(enqueue), seconds_for(enqueue), seconds_for(enqueue)});
}

// So that nothing is compiled while the graph is locked.
template <class Precompile> void wait_until_compiled(const Precompile& precompile) {
  while (true) {
    const Events compiles = precompile(Lock());
    if (compiles.empty()) return;
    for (const EventPtr& event : compiles) {
      background::checkpoint();
      event->wait();
    }
  }
}

// Two buffers, the first of which holds ordinary numbers as float32 and as float64.
struct Bench {
  Bench(Device& device, std::int64_t most)
      : bytes(std::min({most, device.capabilities.memory / 4, device.capabilities.largest_allocation}) /
              1024 * 1024) {
    if (bytes == 0) throw std::bad_alloc();
    host = allocate_host(bytes);
    std::memset(host->address(), 0x3f, bytes);
    in = send(device, host, bytes);
    out = device.allocate(bytes);
  }

  std::int64_t bytes;
  MemoryPtr host, in, out;
};

DeviceRates measure(Device& device) {
  const Bench bench(device, kTrialBytes);
  const std::int64_t bytes = bench.bytes;
  std::vector chains{Chain(DType::F32, 1, 0), Chain(DType::F32, bytes / 4, 0),
                     Chain(DType::F32, bytes / 4, kChainLength)};
  if (device.capabilities.has_float64) chains.emplace_back(DType::F64, bytes / 8, kChainLength);
  DeviceRates rates;
  std::vector<double> seconds;
  for (Chain& chain : chains) {
    const double start = trace::now();
    wait_until_compiled([&](const Locked&) { return device.precompile({{chain.on(device)}}); });
    rates.compile_seconds = std::max({rates.compile_seconds, trace::now() - start, kLeastCompileSeconds});
    seconds.push_back(best_seconds_for([&] { return chain.launch(device, {bench.out, bench.in}); }));
  }
  rates.launch_seconds = best_seconds_for([&] {
                           EventPtr last;
                           for (int i = 0; i < kLaunches; ++i)
                             last = chains[0].launch(device, {bench.out, bench.in});
                           return last;
                         }) /
                         kLaunches;
  const auto without_launch = [&](std::size_t i) {
    return std::max(seconds[i] - seconds[0], seconds[i] / 2);
  };
  rates.bandwidth = 2 * static_cast<double>(bytes) / without_launch(1);
  for (std::size_t i = 2; i < chains.size(); ++i)
    rates.arithmetic[i - 2] =
        2.0 * kChainLength * static_cast<double>(chains[i].arguments.extents[0]) / without_launch(i);
  if (!device.uses_host_memory()) {
    Stream& stream = device.default_stream();
    rates.transfer_seconds = best_seconds_for([&] { return stream.download(bench.host, bench.in, {8}, {}); });
    // A download does its work in the wait, which the graph's lock is not held for.
    rates.transfer_bandwidth = static_cast<double>(bytes) / best_seconds_for([&] {
                                 return stream.download(bench.host, bench.in, {bytes}, {});
                               });
  }
  return rates;
}

double measure_products(Device& device, DType dtype) {
  constexpr std::int64_t kSide = 1024;
  const Bench bench(device, kSide * kSide * size_of(dtype));
  const auto side = static_cast<std::int64_t>(std::sqrt(bench.bytes / size_of(dtype)));
  const Layout square = c_layout({side, side});
  const Routine product = as_routine({dtype, square, square, square});
  wait_until_compiled([&](const Locked&) { return device.precompile(product); });
  return 2 * std::pow(side, 3) / best_seconds_for([&] {
           return device.default_stream().run(product, {bench.in, bench.in, bench.out}, {});
         });
}

template <class Measure> auto kept_on_disk(const Device& device, const std::string& what,
                                           const Measure& measure) {
  using Figures = decltype(measure());
  using Bytes = std::array<char, sizeof(Figures)>;
  const std::string key = what + "; " + device.identity() + "; " +
                          (device.uses_host_memory() ? "shared" : "separate") + "; " +
                          std::to_string(std::min(device.capabilities.memory, 4 * kTrialBytes));
  Bytes bytes{};
  if (const auto kept = disk_cache::load(key); kept && kept->size() == bytes.size()) {
    std::ranges::copy(*kept, bytes.begin());
  } else {
    const Uncounted uncounted;
    bytes = std::bit_cast<Bytes>(measure());
    disk_cache::store(key, {bytes.data(), bytes.size()});
  }
  return std::bit_cast<Figures>(bytes);
}

}  // namespace

MemoryPtr send(Device& device, const MemoryPtr& host, std::int64_t bytes) {
  if (device.uses_host_memory()) return host;
  MemoryPtr memory = device.allocate(bytes);
  device.default_stream().upload(memory, host, {bytes}, {})->wait();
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
      std::tie(event, count) = device.default_stream().measure_peak_flops(dtype, steps, std::move(after));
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

// The results of a multiply-add, which must not be contracted, and then their greatest.
void check_device(Device& device) {
  // Under a tiny OMNUM_MEMORY_LIMIT the check shrinks, and in the end no kernel would fit anyway.
  const std::int64_t count = std::min<std::int64_t>(1001, device.capabilities.memory / 64);
  if (count <= 1) return;
  Chain chain(DType::F32, count, 1);
  chain.kernel.reduced = 1;
  chain.kernel.stores.push_back({chain.add({.code = Code::Reduce,
                                            .dtype = DType::F32,
                                            .reduction = Reduction::Max,
                                            .operands = {chain.kernel.stores[0].value}}),
                                 2});
  chain.kernel.buffer_of_access.push_back(0);
  chain.arguments.accesses.push_back({count, {0}});

  const std::int64_t bytes = (count + 1) * size_of(DType::F32);
  const MemoryPtr host = allocate_host(bytes);
  const std::span values(reinterpret_cast<float*>(host->address()), count + 1);
  std::vector<float> wanted;
  for (std::int64_t i = 0; i <= count; ++i) {
    values[i] = static_cast<float>(i * 37 % 1009) / 7 - 9;
    const auto constant = static_cast<float>(kConstant);
    wanted.push_back(i < count ? values[i] * constant + constant : std::ranges::max(wanted));
  }
  const MemoryPtr out = device.allocate(bytes);
  const EventPtr done = chain.launch(device, {out, send(device, host, bytes)});
  (device.uses_host_memory() ? done : device.default_stream().download(host, out, {bytes}, {done}))->wait();
  if (std::memcmp((device.uses_host_memory() ? out : host)->address(), wanted.data(), bytes) != 0)
    throw Unavailable("it gave a wrong answer in a short check");
}

DeviceRates rates_of(Device& device) {
  return kept_on_disk(device, "rates 4", [&] { return measure(device); });
}

DeviceCosts measure_costs(Device& device) {
  const Uncounted uncounted;
  DeviceCosts costs{measure(device)};
  const Bench bench(device, kTrialBytes);
  Chain tiny(DType::F32, 1, 0);
  costs.wait_seconds = best_seconds_for([&] { return tiny.launch(device, {bench.out, bench.in}); });
  if (device.uses_host_memory()) return costs;
  costs.upload_bandwidth = static_cast<double>(bench.bytes) / best_seconds_for([&] {
                             return device.default_stream().upload(bench.out, bench.host, {bench.bytes}, {});
                           });
  const Lock lock;
  device.release_cached_memory();
  std::array<MemoryPtr, 8> blocks;
  const double start = trace::now();
  for (MemoryPtr& block : blocks) block = device.allocate(bench.bytes / blocks.size());
  costs.allocation_seconds = (trace::now() - start) / blocks.size();
  return costs;
}

double product_rate_of(Device& device, std::size_t precision) {
  const DType dtype = precision == 0 ? DType::F32 : DType::F64;
  return kept_on_disk(device, std::string("products of ").append(name_of(dtype)),
                      [&] { return measure_products(device, dtype); });
}

}  // namespace omnum::devices
