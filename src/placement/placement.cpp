#include "placement/placement.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "devices/device_code.h"
#include "devices/registry.h"
#include "devices/startup.h"
#include "placement/cost_model.h"
#include "runtime/background.h"
#include "runtime/settings.h"

namespace omnum::schedule {
namespace {

// Smaller work takes about as long as a launch, wherever it runs.
constexpr std::int64_t kLeastToMove = 100'000;
// A process with an open driver takes about this long to end, so its kernels must first have run for as long.
constexpr double kWorthOpening = 0.3;
// A bus moves so many bytes in the time of a round trip. The first few trips are free, as a loop's probes and boundaries.
constexpr std::int64_t kBytesPerTrip = 128 << 10, kFreeTrips = 16;
// On the device that OMNUM_DEVICE names, a run of small work must be so many times longer before its data leaves.
constexpr std::int64_t kPatienceIfNamed = 16;
// Atomic updates of one element take turns.
constexpr double kSecondsPerCollision = 5e-9;
constexpr std::size_t kMostKinds = 4096;
constexpr const char* kStaysWithData = "small work stays with its data";
constexpr const char* kComesHome = "a run of small work brings its data home";

// What is known of the jobs of one structure and about one size.
struct Kind {
  double slowness = 0;  // on the CPU, over an ordinary processor's time. It is 0 until one has run there.
  double seconds_lost = 0;
  std::optional<Events> compiles;  // that its best GPU lacks, once that has been asked
};

struct History {
  double cpu_seconds = 0;
  std::unordered_map<std::size_t, Kind> kinds;
};

History& history() {
  static auto* const instance = new History;
  return *instance;
}

// The CPU is not measured by trials, which would take the program's cores. Its jobs are timed as they run.
DeviceRates ordinary_cpu() {
  const double threads = settings().threads;
  return {.launch_seconds = 5e-6,
          .bandwidth = 10e9 * std::min(threads, 4.0),
          .arithmetic = {16e9 * threads, 8e9 * threads},
          .products = {50e9 * threads, 25e9 * threads}};
}

// Compiling starts once a GPU would have saved so many times as long as it takes. With many cores the program hardly
// misses one, and later runs gain too. With few, it must not lose more than a fifth of its time.
double patience_before_compiling() { return settings().threads > 5 ? 0.02 : 5.0 / settings().threads; }

double running_seconds(const DeviceRates& rates, const Workload& workload) {
  double arithmetic = 0;
  for (std::size_t i = 0; i < 2; ++i) {
    arithmetic += workload.arithmetic[i] / rates.arithmetic[i];
    if (workload.products[i] > 0) arithmetic += workload.products[i] / rates.products[i];
  }
  return rates.launch_seconds + std::max(workload.traffic / rates.bandwidth, arithmetic);
}

double transfer_seconds(const Device* device, std::int64_t bytes) {
  if (device == nullptr || device->uses_host_memory()) return 0;
  // Under "auto", data on a device that is not measured can only leave, so the time makes no difference.
  if (!device->rates) return 0;
  return device->rates->transfer_seconds + static_cast<double>(bytes) / device->rates->transfer_bandwidth;
}

struct Option {
  Device* device;
  double running;  // each time
  double moving;   // once
  double total() const { return running + moving; }
};

Option option_for(Device& device, double running, const Node& root, const Workload& workload, bool for_host) {
  Option option{&device, running, 0};
  bool arrives = workload.inputs.empty();
  for (Node* input : workload.inputs) {
    const Storage& storage = input->storage();
    if (storage.is_on(&device)) continue;
    arrives = true;
    option.moving += transfer_seconds(&device, input->bytes());
    if (!storage.is_on(nullptr)) option.moving += transfer_seconds(storage.residence(), input->bytes());
  }
  // What goes to a device must some day come back.
  if (for_host) option.running += transfer_seconds(&device, root.bytes());
  if (arrives)
    option.moving += transfer_seconds(&device, workload.side_bytes + (for_host ? 0 : root.bytes()));
  return option;
}

// Unasked, we take no device that would give other bits than NumPy's.
bool suits(const Device& device, const Workload& workload, bool fast_math) {
  const Capabilities& can = device.capabilities;
  const bool is_exact =
      (can.has_subnormals || !workload.uses_float32) && (can.has_exact_division || !workload.divides_float32);
  return can.is_gpu && can_run(device, workload) && !workload.is_sequential && (is_exact || fast_math);
}

std::int64_t missing_bytes(const Device* device, const Workload& workload) {
  std::int64_t bytes = 0;
  for (Node* input : workload.inputs) bytes += input->storage().is_on(device) ? 0 : input->bytes();
  return bytes;
}

template <class Visit> void each_node(const Job& job, const Workload& workload, const Visit& visit) {
  for (Node* input : workload.inputs) visit(*input);
  job.for_each_output(visit);
}

bool has_inputs_on_host(const Job& job) {
  return std::ranges::all_of(job.step.buffers, [&](const PlannedBuffer& buffer) {
    return buffer.input == kNoVertex || job.nodes[buffer.input]->storage().is_on(nullptr);
  });
}

void count_small_uses(const Job& job, const Workload& workload, bool is_small) {
  std::int64_t uses = 0;
  for (Node* input : workload.inputs) {
    // A run goes on once its data is home, or the work that was recorded meanwhile would take it back.
    if (is_small && (input->small_uses > 0 || !input->storage().is_on(nullptr)))
      uses = std::max(uses, input->small_uses + 1);
  }
  each_node(job, workload, [&](Node& node) { node.small_uses = uses; });
}

// Where the fewest bytes are missing, until a run of small work would have repaid bringing them home.
Placement place_small(const Node& root, const Workload& workload) {
  const std::int64_t away = missing_bytes(nullptr, workload);
  if (away > 0 && repays_fetching(root.small_uses, away)) return {host_device(), kComesHome};
  Device* best = &host_device();
  for (Node* input : workload.inputs) {
    Device* const there = input->storage().residence();
    if (there != nullptr && suits(*there, workload, root.pending()->fast_math) &&
        missing_bytes(there, workload) < missing_bytes(best, workload))
      best = there;
  }
  return {
      *best, kStaysWithData,
      best != &host_device() && best->rates && transfer_seconds(best, away) < best->rates->compile_seconds};
}

class Choice {
 public:
  Choice(const Job& job, const Workload& workload, bool is_rehearsal)
      : root_(job.root()),
        job_(job),
        demand_(workload),
        is_rehearsal_(is_rehearsal),
        key_(workload.structure * 64 + std::bit_width(static_cast<std::uint64_t>(workload.size))),
        kind_(history().kinds[key_]),
        usual_seconds_(running_seconds(host_device().rates.value_or(ordinary_cpu()), workload)) {}

  Placement make(const Locked& lock, bool for_host) {
    const bool is_timed = kind_.slowness > 0 && !host_device().rates;
    const double on_cpu = usual_seconds_ * (is_timed ? kind_.slowness : 1);
    const bool is_worth_opening = history().cpu_seconds + on_cpu >= kWorthOpening;
    std::optional<std::size_t> products;
    if (demand_.products[0] + demand_.products[1] > 0) products = demand_.products[0] > 0 ? 0 : 1;

    std::vector options{option_for(host_device(), on_cpu, root_, demand_, for_host)};
    const std::vector<Device*> gpus = ready_gpus(lock, products, is_worth_opening && !is_rehearsal_);
    for (Device* gpu : gpus) {
      if (!gpu->rates || !suits(*gpu, demand_, root_.pending()->fast_math)) continue;
      const double running =
          std::max(running_seconds(*gpu->rates, demand_), demand_.collisions * kSecondsPerCollision);
      options.push_back(option_for(*gpu, running, root_, demand_, for_host));
    }
    if (options.size() > 1) return cheapest(options);
    if (!gpus.empty()) return stay("no GPU can give NumPy's result");
    return stay(is_starting_up(lock) || is_worth_opening
                    ? "no GPU is ready yet"
                    : "the program has not yet worked enough to repay opening a driver");
  }

 private:
  Placement stay(const char* why) const { return {host_device(), why, false, key_, usual_seconds_}; }

  // One step of a loop rarely repays the move, though the loop does. So the data stays until that has cost as much
  // as moving would, which is never worse than twice the best choice.
  Placement cheapest(const std::vector<Option>& options) {
    const Option& now = *std::ranges::min_element(options, {}, &Option::total);
    const Option& in_the_end = *std::ranges::min_element(options, {}, &Option::running);
    double lost = 0;
    for (const Node* input : demand_.inputs) lost = std::max(lost, input->seconds_lost);
    lost += now.running - in_the_end.running;
    const bool moves = lost > in_the_end.moving - now.moving;
    const Option& chosen = moves ? in_the_end : now;
    const bool is_compiled = look_after_compiling(in_the_end, options[0].running - in_the_end.running);

    const std::optional<DeviceRates>& rates = chosen.device->rates;
    const bool is_gpu = &chosen != options.data();
    const bool is_patient = is_gpu && rates && options[0].total() - chosen.total() > rates->compile_seconds;
    // A loop's data would go to and fro between the kernels that are compiled and those that are not.
    const bool would_leave = missing_bytes(nullptr, demand_) == 0;
    const bool waits = is_gpu && !is_patient && would_leave && (!is_compiled || background::is_preparing());
    each_node(job_, demand_, [&](Node& node) { node.seconds_lost = moves && !waits ? 0 : lost; });
    if (waits) return stay("its kernels are not compiled yet");

    const char* why = "a quicker device would not yet repay moving the data";
    if (moves) why = "staying has by now cost as much as moving";
    if (&now == &in_the_end) why = "it costs least there";
    return is_gpu ? Placement{*chosen.device, why, !is_patient} : stay(why);
  }

  // False if the best GPU is known to lack the job's kernels.
  bool look_after_compiling(const Option& best, double saving) {
    const std::optional<DeviceRates>& rates = best.device->rates;
    if (is_rehearsal_ || best.device == &host_device() || !rates) return true;
    if (!kind_.compiles) kind_.compiles = precompile(job_, *best.device);
    std::erase_if(*kind_.compiles, [](const EventPtr& event) { return event->done(); });
    kind_.seconds_lost += saving;
    if (kind_.seconds_lost > patience_before_compiling() * rates->compile_seconds)
      background::start(*kind_.compiles);
    return kind_.compiles->empty();
  }

  Node& root_;
  const Job& job_;
  const Workload& demand_;
  bool is_rehearsal_;
  std::size_t key_;
  Kind& kind_;
  double usual_seconds_;
};

}  // namespace

Placement place(const Locked& lock, const Job& job, bool for_host, bool is_rehearsal) {
  const Node& root = job.root();
  constexpr const char* kAsked = "the program named it";
  Device* const requested = root.pending()->device;
  if (requested == &host_device()) return {host_device(), kAsked};
  const std::int64_t size = job.step.nests.empty() ? work_size(job.work()) : job.step.size;
  if (requested == nullptr && size < kLeastToMove && has_inputs_on_host(job))
    return {host_device(), kStaysWithData};
  if (requested == nullptr && !may_have_gpu(lock)) return {host_device(), "there is no GPU"};
  const Workload workload = workload_of(job);
  const bool is_small = workload.size < (requested != nullptr ? settings().min_size : kLeastToMove);
  count_small_uses(job, workload, is_small);
  if (is_small && root.pending()->has_default_device &&
      repays_fetching(root.small_uses / kPatienceIfNamed, missing_bytes(nullptr, workload)))
    return {host_device(), kComesHome};
  if (requested != nullptr) {
    if (can_run(*requested, workload)) return {*requested, kAsked};
    return {host_device(), "the device that the program named lacks the dtype or the memory"};
  }
  if (is_small) return place_small(root, workload);
  if (history().kinds.size() >= kMostKinds) history().kinds.clear();
  return Choice(job, workload, is_rehearsal).make(lock, for_host);
}

void note_cpu_seconds(const Locked& /*lock*/, const Placement& placement, double seconds) {
  if (placement.usual_seconds == 0) return;
  history().cpu_seconds += seconds;
  // One slow run may have waited for a download, or for another program.
  double& slowness = history().kinds[placement.kind].slowness;
  const double now = seconds / placement.usual_seconds;
  slowness = slowness == 0 || now < slowness ? now : std::min(now, 1.25 * slowness);
}

bool repays_fetching(std::int64_t trips, std::int64_t bytes) {
  return trips > kFreeTrips + bytes / kBytesPerTrip;
}

bool repays_staying(const Device& gpu, double operations, double launches, std::int64_t bytes) {
  if (!gpu.rates) return true;
  const double rate = gpu.rates->products[1] > 0 ? gpu.rates->products[1] : gpu.rates->arithmetic[1];
  return launches * gpu.rates->launch_seconds + operations / rate <
         operations / ordinary_cpu().products[1] + 2 * transfer_seconds(&gpu, bytes);
}

}  // namespace omnum::schedule
