#include "devices/startup.h"

#include <algorithm>
#include <set>

#include "backends/gpu/library.h"
#include "devices/calibration.h"
#include "devices/registry.h"
#include "runtime/background.h"
#include "runtime/faults.h"
#include "runtime/system.h"
#include "runtime/trace.h"

namespace omnum::devices {
namespace {

// Seconds between two looks at whether the program has started a driver.
constexpr double kLookInterval = 0.25;

// Under the graph's lock.
struct Startup {
  bool has_begun = false, has_searched = false;
  int tasks = 0;
  bool has_other_library = false, has_started_driver = false;
  double next_look = 0;
  // The measurements that were begun: of a device's products in one precision, or of all else.
  std::set<std::pair<const Device*, std::optional<std::size_t>>> measured;
  std::vector<std::string> notices;  // They wait for one of the program's threads.
};

Startup& startup() {
  static auto* const instance = new Startup;
  return *instance;
}

// A child that is forked while a task is paused may see `tasks` stay above zero, and then keeps to the CPU.
void begin(std::function<void()> task) {
  ++startup().tasks;
  background::run([task = std::move(task)] {
    task();
    const Lock lock;
    --startup().tasks;
    std::ranges::move(take_notices(), std::back_inserter(startup().notices));
  });
}

void measure(Device& gpu, std::optional<std::size_t> products) try {
  if (products) {
    const double rate = product_rate_of(gpu, *products);
    if (const Lock lock; gpu.rates) gpu.rates->products[*products] = rate;
  } else {
    const DeviceRates rates = rates_of(gpu);
    const Lock lock;
    gpu.rates = rates;
  }
} catch (const std::exception&) {
  const Lock lock;
  gpu.capabilities.is_gpu = false;  // It can't be measured, so it is used only when it is asked for.
}

void begin_measuring(Device& gpu, std::optional<std::size_t> products) {
  if (startup().measured.emplace(&gpu, products).second) begin([&gpu, products] { measure(gpu, products); });
}

// Of those that were found, one that can give NumPy's bits if there is such a one. Null if none opens.
Device* open_best() {
  std::vector<DeviceEntry> gpus = usable_gpus(Lock());
  std::ranges::stable_sort(gpus, std::greater{}, [](const DeviceEntry& entry) {
    const Capabilities& can = entry.device->capabilities;
    return std::tuple{entry.is_open, can.has_subnormals && can.has_exact_division, can.has_float64};
  });
  const auto opened =
      std::ranges::find_if(gpus, [](const DeviceEntry& entry) { return open_device(*entry.device); });
  return opened != gpus.end() ? opened->device : nullptr;
}

void open_one() {
  Device* gpu = open_best();
  for (const std::string_view family : kFamilies) {
    background::checkpoint();
    if (gpu != nullptr || !system::may_have_gpu()) continue;
    if (!search_family(family))
      report_notice("no " + std::string(family) +
                    " device is used, as listing them crashed or hung in a trial");
    background::checkpoint();
    gpu = open_best();
  }
  const Lock lock;
  startup().has_searched = true;
  if (gpu != nullptr) begin_measuring(*gpu, std::nullopt);
}

}  // namespace

bool may_have_gpu(const Locked& lock) {
  const auto is_searched = [&](std::string_view family) { return was_searched(lock, family); };
  return (system::may_have_gpu() && !startup().has_searched && !gpu::was_forked() &&
          !std::ranges::all_of(kFamilies, is_searched)) ||
         !usable_gpus(lock).empty() || !startup().notices.empty();
}

std::vector<Device*> ready_gpus(const Locked& lock, std::optional<std::size_t> products, bool may_open) {
  Startup& all = startup();
  for (std::string& notice : std::exchange(all.notices, {})) report_notice(std::move(notice));
  std::vector<Device*> ready;
  for (const DeviceEntry& entry : usable_gpus(lock)) {
    if (!entry.is_open) continue;
    may_open = false;
    Device& gpu = *entry.device;
    if (!gpu.rates) {
      begin_measuring(gpu, std::nullopt);
    } else if (products && gpu.rates->products[*products] == 0) {
      begin_measuring(gpu, products);
    } else {
      ready.push_back(&gpu);
    }
  }
  if (may_open && !gpu::was_forked() && !leaves_drivers_to_others(lock) &&
      !std::exchange(all.has_begun, true))
    begin(open_one);
  return ready;
}

void note_other_gpu_library(const Locked& /*lock*/) { startup().has_other_library = true; }

bool leaves_drivers_to_others(const Locked& /*lock*/) {
  Startup& all = startup();
  if (!all.has_other_library || all.has_begun || all.has_started_driver) return false;
  if (const double now = trace::now(); now >= all.next_look) {
    all.next_look = now + kLookInterval;
    all.has_started_driver = system::can_start_gpu_driver_freely();
  }
  return !all.has_started_driver;
}

bool is_starting_up(const Locked& /*lock*/) { return startup().tasks > 0; }

}  // namespace omnum::devices
