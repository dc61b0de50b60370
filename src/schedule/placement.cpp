#include "schedule/placement.h"

#include <algorithm>

#include "backends/cpu/cpu_device.h"
#include "ir/error.h"
#include "schedule/demand.h"
#include "schedule/devices.h"
#include "schedule/trials.h"

namespace omnum::schedule {
namespace {

// Smaller work takes about as long as a launch, wherever it runs.
constexpr std::int64_t kLeastToMove = 100'000;
// A kernel is compiled once for all the runs of a program, so one launch bears only a share of that.
constexpr double kShareOfCompiling = 0.02;
// Opening a driver takes a few tenths of a second. A program must first have worked for a tenth as long, by the
// figures of an ordinary desktop processor.
constexpr double kWorthOpening = 0.03;
constexpr Profile kOrdinaryCpu{.bandwidth = 20e9, .arithmetic = {60e9, 30e9}, .products = {200e9, 100e9}};

double running_seconds(const Profile& profile, const Demand& demand) {
  double arithmetic = 0;
  for (std::size_t i = 0; i < 2; ++i)
    arithmetic += demand.arithmetic[i] / profile.arithmetic[i] + demand.products[i] / profile.products[i];
  return static_cast<double>(demand.launches) * profile.launch_seconds +
         std::max(demand.traffic / profile.bandwidth, arithmetic);
}

double transfer_seconds(Device* device, std::int64_t bytes) {
  if (device == nullptr || device->uses_host_memory()) return 0;
  // Under "auto", data on a device that is no GPU can only leave, so the time makes no difference.
  if (!device->profile) return 0;
  return device->profile->transfer_seconds + static_cast<double>(bytes) / device->profile->transfer_bandwidth;
}

struct Option {
  Device* device;
  double running;  // each time
  double moving;   // once
  double total() const { return running + moving; }
};

Option option_for(Device& device, const Value& root, const Demand& demand, bool for_host) {
  const Profile& profile = profile_of(device);
  Option option{&device, running_seconds(profile, demand), 0};
  bool arrives = demand.inputs.empty();
  for (Value* input : demand.inputs) {
    const Storage& storage = input->storage();
    if (storage.is_on(&device)) continue;
    arrives = true;
    option.moving += transfer_seconds(&device, input->bytes());
    if (!storage.is_on(nullptr)) option.moving += transfer_seconds(storage.residence(), input->bytes());
  }
  // What goes to a device must some day come back.
  if (for_host || arrives)
    (for_host ? option.running : option.moving) += transfer_seconds(&device, root.bytes());
  // Data that is there already is not sent back to save a compilation: a loop would have it go to and fro.
  if (arrives && !device.structures_met.contains(demand.structure))
    option.moving += kShareOfCompiling * profile.compile_seconds;
  return option;
}

// Unasked, we take no device that would give other bits than NumPy's.
bool suits(const Device& device, const Demand& demand, bool fast_math) {
  const Capabilities& can = device.capabilities;
  const bool is_exact =
      (can.has_subnormals || !demand.uses_float32) && (can.has_exact_division || !demand.divides_float32);
  return can.is_gpu && can_run(device, demand) && !demand.is_sequential && (is_exact || fast_math);
}

// Where the fewest bytes are missing.
Device& with_its_data(const Demand& demand, bool fast_math) {
  const auto missing_on = [&](const Device* device) {
    std::int64_t bytes = 0;
    for (Value* input : demand.inputs) bytes += input->storage().is_on(device) ? 0 : input->bytes();
    return bytes;
  };
  Device* best = &cpu::device();
  for (Value* input : demand.inputs) {
    Device* const there = input->storage().residence();
    if (there != nullptr && suits(*there, demand, fast_math) && missing_on(there) < missing_on(best))
      best = there;
  }
  return *best;
}

// One step of a loop rarely repays the move, though the loop does. So the data stays until that has cost as much
// as moving would, which is never worse than twice the best choice.
Placement cheapest(const std::vector<Option>& options, Value& root, const Demand& demand) {
  const Option& now = *std::ranges::min_element(options, {}, &Option::total);
  const Option& in_the_end = *std::ranges::min_element(options, {}, &Option::running);
  double lost = 0;
  for (const Value* input : demand.inputs) lost = std::max(lost, input->seconds_lost);
  lost += now.running - in_the_end.running;
  const bool moves = lost > in_the_end.moving - now.moving;
  root.seconds_lost = moves ? 0 : lost;
  for (Value* input : demand.inputs) input->seconds_lost = root.seconds_lost;
  if (&now == &in_the_end) return {*now.device, "it costs least there"};
  if (moves) return {*in_the_end.device, "staying has by now cost as much as moving"};
  return {*now.device, "a quicker device would not yet repay moving the data"};
}

Placement place_freely(const Locked& lock, Value& root, const Demand& demand, bool for_host,
                       bool is_rehearsal) {
  const bool fast_math = root.work()->fast_math;
  if (demand.size < kLeastToMove) return {with_its_data(demand, fast_math), "small work stays with its data"};
  static double seconds_worked = 0;
  const double with_this = seconds_worked + running_seconds(kOrdinaryCpu, demand);
  if (!is_rehearsal) seconds_worked = with_this;
  const auto is_gpu = [](const Device* device) { return device->capabilities.is_gpu; };
  if (with_this < kWorthOpening && std::ranges::none_of(open_devices(lock), is_gpu))
    return {cpu::device(), "the program has not yet worked enough to repay opening a driver"};

  std::vector<Option> options;
  for (Device* gpu : open_gpus(lock)) {
    try {
      if (suits(*gpu, demand, fast_math)) options.push_back(option_for(*gpu, root, demand, for_host));
    } catch (const std::exception&) {
      gpu->capabilities.is_gpu = false;  // It can't be measured, so it is used only when it is asked for.
    }
  }
  if (options.empty()) return {cpu::device(), "no GPU can give NumPy's result"};
  options.insert(options.begin(), option_for(cpu::device(), root, demand, for_host));
  const Placement chosen = cheapest(options, root, demand);
  if (!is_rehearsal) chosen.device.structures_met.insert(demand.structure);
  return chosen;
}

}  // namespace

Placement place(const Locked& lock, Value& root, const Job& job, bool for_host, bool is_rehearsal) {
  constexpr const char* kAsked = "the program named it";
  Device* const requested = root.work()->device;
  if (requested == &cpu::device()) return {cpu::device(), kAsked};
  if (requested == nullptr && !may_have_gpu(lock)) return {cpu::device(), "there is no GPU"};
  const Demand demand = demand_of(root, job);
  if (requested == nullptr) return place_freely(lock, root, demand, for_host, is_rehearsal);
  if (can_run(*requested, demand)) return {*requested, kAsked};
  return {cpu::device(), "the device that the program named lacks the dtype or the memory"};
}

}  // namespace omnum::schedule
