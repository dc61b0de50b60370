#include "placement/placement.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "devices/device_code.h"
#include "devices/registry.h"
#include "devices/startup.h"
#include "fusion/touched_bytes.h"
#include "graph/buffer.h"
#include "placement/cost_model.h"
#include "placement/ledger.h"
#include "runtime/background.h"
#include "runtime/policy.h"
#include "runtime/thread_count.h"

namespace omnum::placement {
namespace {

// Work that takes one core less is light: it takes about as long as a launch, wherever it runs.
constexpr double kLightSeconds = 20e-6;
// A process with an open driver takes about this long to end, so its kernels must first have run for as long.
constexpr double kWorthOpening = 0.3;
// A bus moves so many bytes in the time of a round trip. The first few trips are free, as a loop's probes and boundaries.
constexpr std::int64_t kBytesPerTrip = 128 << 10, kFreeTrips = 16;
// On its loop's card, or the device that OMNUM_DEVICE names, a run of small work must be so many times longer before its data leaves.
constexpr std::int64_t kPatienceOnCard = 16;
// Atomic updates of one element take turns.
constexpr double kSecondsPerCollision = 5e-9;
constexpr int kLanes = 8;
constexpr std::size_t kMostKinds = 4096;
constexpr const char* kStaysWithData = "small work stays with its data";
constexpr const char* kCostsLeast = "it costs least there";
constexpr const char* kNotYetRepaid = "a quicker device would not yet repay moving the data";

// What is known of the jobs of one structure and about one size.
struct Kind {
  double slowness = 0;  // on the CPU, over an ordinary processor's time. It is 0 until one has run there.
  std::optional<Events> compiles;  // that its best GPU lacks, once that has been asked
  bool is_compiling = false;
  std::uint64_t last_met = 0;
};

struct History {
  double cpu_seconds = 0;
  // What a card would have saved, less what has been spent on compiling for it.
  double unspent_savings = 0;
  // Jobs are numbered as they are met.
  std::uint64_t jobs = 0, last_uncompiled = 0;
  std::unordered_map<std::size_t, Kind> kinds;
};

History& history() {
  static auto* const instance = new History;
  return *instance;
}

// A kernel is compiled for each time that a card would have saved so many times as long as that takes. With many cores
// the program hardly misses one, and later runs gain too. With few, it must not lose more than a fifth of its time.
double patience_before_compiling() { return thread_count() > 5 ? 0.02 : 5.0 / thread_count(); }

Placement coming_home() {
  return {.device = devices::host_device(),
          .why = "a run of small work brings its data home",
          .fetches_all = true};
}

// Unasked, we take no device that would give other bits than NumPy's.
bool suits(const Device& device, const fusion::Effort& effort, bool fast_math) {
  const Capabilities& can = device.capabilities;
  const bool is_exact =
      (can.has_subnormals || !effort.uses_float32) && (can.has_exact_division || !effort.divides_float32);
  return can.is_gpu && can_run(device, effort) && !effort.is_sequential && (is_exact || fast_math);
}

// Of the job's whole inputs.
std::int64_t bytes_away(const fusion::Job& job) {
  std::int64_t bytes = 0;
  job.for_each_input([&](Node& input) { bytes += input.storage().missing_bytes(nullptr); });
  return bytes;
}

// Others may write it, so it is uploaded at each use.
bool is_volatile(const Node& node) { return node.anchor_of() != nullptr && node.anchor_of()->is_shared(); }

void count_small_uses(const fusion::Job& job, bool is_small) {
  std::int64_t uses = 0;
  job.for_each_input([&](Node& input) {
    // A run goes on once its data is home, or the work that was recorded meanwhile would take it back.
    if (is_small && (input.small_uses > 0 || !input.storage().is_on(nullptr)))
      uses = std::max(uses, input.small_uses + 1);
  });
  const auto note = [&](Node& node) { node.small_uses = uses; };
  job.for_each_input(note);
  job.for_each_output(note);
}

// Where the fewest bytes are missing, until a run of light work would have repaid bringing them home.
Placement place_light(const fusion::Job& job, const fusion::Effort& effort, bool is_loop_on_card) {
  const std::int64_t away = bytes_away(job);
  if (repays_fetching(job.root().small_uses / (is_loop_on_card ? kPatienceOnCard : 1), away))
    return coming_home();
  Device* best = &devices::host_device();
  // A download makes the host wait, and an upload does not. The card's next kernel would want the result, too.
  std::int64_t least = fusion::missing_bytes(job, best);
  if (least > 0 || is_loop_on_card) least += kBytesPerTrip;
  job.for_each_input([&](Node& input) {
    Device* const there = input.storage().residence();
    if (there != nullptr && there != best && suits(*there, effort, job.work().fast_math) &&
        fusion::missing_bytes(job, there) < least) {
      best = there;
      least = fusion::missing_bytes(job, there);
    }
  });
  const bool is_gpu = best != &devices::host_device();
  return {.device = *best,
          .why = kStaysWithData,
          .only_if_compiled =
              is_gpu && best->rates && transfer_seconds(*best, away) < best->rates->compile_seconds,
          .is_automatic = is_gpu};
}

// The seconds that one job would take on each side.
struct Quote {
  Device* card = nullptr;
  double on_cpu = 0, on_card = 0;    // each time, with the transfers that would recur
  double fetching = 0, sending = 0;  // once, of the inputs that the host or the card lacks
  double returning = 0;              // of the results, unless their inputs are on the card already

  double saving() const { return on_cpu - on_card; }
  double gain_now() const { return saving() + fetching - sending; }
};

class Choice {
 public:
  Choice(const Locked& lock, const fusion::Job& job, const fusion::Effort& effort, bool for_host,
         bool is_rehearsal)
      : lock_(lock),
        job_(job),
        effort_(effort),
        for_host_(for_host),
        is_rehearsal_(is_rehearsal),
        rehearsed_(ledger(lock)),
        ledger_(is_rehearsal ? rehearsed_ : ledger(lock)),
        key_(effort.structure * 64 + std::bit_width(static_cast<std::uint64_t>(effort.size))),
        kind_(history().kinds[key_]),
        usual_seconds_(
            running_seconds(devices::host_device().rates.value_or(ordinary_cpu(thread_count())), effort) *
            (effort.is_scalar_on_cpu ? kLanes * thread_count() : 1)),
        cpu_seconds_(usual_seconds_ *
                     (kind_.slowness > 0 && !devices::host_device().rates ? kind_.slowness : 1)) {}

  Placement make() {
    const bool is_worth_opening = history().cpu_seconds + cpu_seconds_ >= kWorthOpening;
    std::optional<std::size_t> products;
    if (effort_.products[0] + effort_.products[1] > 0) products = effort_.products[0] > 0 ? 0 : 1;
    const std::vector<Device*> gpus =
        devices::ready_gpus(lock_, products, is_worth_opening && !is_rehearsal_);
    std::optional<Quote> best;
    for (Device* gpu : gpus) {
      if (!gpu->rates || !suits(*gpu, effort_, job_.work().fast_math)) continue;
      const Quote quote = quote_for(*gpu, *gpu->rates);
      if (!best || quote.gain_now() > best->gain_now()) best = quote;
    }
    ledger_.note_gain(0);
    if (best) return ledger_.card() != nullptr ? within_loop_on_card(*best) : within_loop_on_cpu(*best);
    if (!gpus.empty()) return stay("no GPU can give NumPy's result");
    if (devices::leaves_drivers_to_others(lock_))
      return stay("another GPU library is loaded, and has not started the driver");
    return stay(devices::is_starting_up(lock_) || is_worth_opening
                    ? "no GPU is ready yet"
                    : "the program has not yet worked enough to repay opening a driver");
  }

 private:
  Quote quote_for(Device& card, const DeviceRates& rates) const {
    Quote quote{&card, cpu_seconds_,
                std::max(running_seconds(rates, effort_), effort_.collisions * kSecondsPerCollision)};
    if (for_host_) quote.on_card += transfer_seconds(card, job_.root().bytes());
    fusion::for_each_missing(job_, &card, [&](Node& input, std::int64_t bytes) {
      (is_volatile(input) ? quote.on_card : quote.sending) += transfer_seconds(card, bytes);
    });
    fusion::for_each_missing(job_, nullptr, [&](Node& /*input*/, std::int64_t bytes) {
      quote.fetching += transfer_seconds(card, bytes);
    });
    if (quote.fetching == 0 && !for_host_) quote.returning = transfer_seconds(card, effort_.output_bytes);
    return quote;
  }

  Placement stay(const char* why) const {
    return {.device = devices::host_device(), .why = why, .kind = key_, .usual_seconds = usual_seconds_};
  }

  static bool repays_compiling(const Quote& quote) {
    return quote.gain_now() > quote.card->rates.value_or(DeviceRates{}).compile_seconds;
  }

  Placement go(const Quote& quote, const char* why) {
    ledger_.note_gain(cpu_seconds_);
    note_lost(0);
    return {.device = *quote.card,
            .why = why,
            .only_if_compiled = !repays_compiling(quote),
            .is_automatic = true};
  }

  // Notes on the job's nodes what staying on the CPU has cost their line so far.
  void note_lost(double seconds) const {
    const auto note = [&](Node& node) { node.seconds_lost = seconds; };
    job_.for_each_input(note);
    job_.for_each_output(note);
  }
  double lost_with(const Quote& quote) const {
    double lost = 0;
    job_.for_each_input([&](const Node& input) { lost = std::max(lost, input.seconds_lost); });
    return std::max(lost + quote.saving() + quote.fetching, 0.0);
  }

  // Temporaries follow the loop. An array that the host has joins it once staying has cost as much as moving would.
  Placement within_loop_on_card(const Quote& quote) {
    const double rejoining = for_host_ ? 0 : transfer_seconds(*quote.card, effort_.new_bytes);
    if (quote.gain_now() + rejoining > 0) return go(quote, kCostsLeast);
    const double lost = lost_with(quote);
    if (quote.saving() + quote.fetching > 0 && lost > quote.sending) return go(quote, "its loop runs there");
    note_lost(lost);
    ledger_.note_gain(-quote.fetching);
    return stay(quote.saving() > 0 ? kNotYetRepaid : kCostsLeast);
  }

  Placement within_loop_on_cpu(const Quote& quote) {
    const bool is_loop_compiled = look_after_compiling(quote);
    ledger_.note_saving(*quote.card, supposed_saving(quote));
    const bool pays_alone = ledger_.is_worth(quote.gain_now() - quote.returning);
    const bool pays_as_loop =
        quote.saving() > 0 && ledger_.has_earned(transfer_seconds(*quote.card, effort_.output_bytes));
    if (!pays_alone && !pays_as_loop) return stay(quote.saving() > 0 ? kNotYetRepaid : kCostsLeast);
    // A loop's data would go to and fro between the kernels that are compiled and those that are not.
    const bool can_wait = !pays_alone || (quote.fetching == 0 && !repays_compiling(quote));
    if (can_wait && (!is_loop_compiled || background::is_preparing()))
      return stay("its kernels are not compiled yet");
    ledger_.move_to(*quote.card);
    return go(quote, pays_alone ? kCostsLeast : "staying has by now cost its loop as much as moving");
  }

  // What the job would have saved, had its loop moved when the ledger began. Its nodes are marked as if it had.
  double supposed_saving(const Quote& quote) const {
    // The host's read enters its own cost.
    double saving = quote.saving() + (for_host_ ? transfer_seconds(*quote.card, job_.root().bytes()) : 0);
    fusion::for_each_missing(job_, quote.card, [&](Node& input, std::int64_t bytes) {
      if (is_volatile(input) || ledger_.would_be_on_card(input)) return;
      saving -= transfer_seconds(*quote.card, bytes);
      if (2 * bytes >= input.bytes()) ledger_.suppose_on_card(input, false);
    });
    job_.for_each_output([&](Node& output) { ledger_.suppose_on_card(output, true); });
    note_lost(lost_with(quote));
    return saving;
  }

  // True if the card has the kernels of all jobs that were met since the last of this kind.
  bool look_after_compiling(const Quote& quote) {
    if (is_rehearsal_) return true;
    History& all = history();
    if (!kind_.compiles) kind_.compiles = devices::precompile(job_, *quote.card);
    std::erase_if(*kind_.compiles, [](const EventPtr& event) { return event->done(); });
    const std::uint64_t met_before = std::exchange(kind_.last_met, ++all.jobs);
    all.unspent_savings = std::max(all.unspent_savings + quote.saving(), 0.0);
    if (kind_.compiles->empty()) return met_before > all.last_uncompiled || all.last_uncompiled == 0;
    all.last_uncompiled = all.jobs;
    const double price =
        patience_before_compiling() * quote.card->rates.value_or(DeviceRates{}).compile_seconds;
    if (!kind_.is_compiling && all.unspent_savings > price) {
      all.unspent_savings -= price;
      kind_.is_compiling = true;
      background::start(*kind_.compiles);
    }
    return false;
  }

  const Locked& lock_;
  const fusion::Job& job_;
  const fusion::Effort& effort_;
  bool for_host_, is_rehearsal_;
  Ledger rehearsed_;
  Ledger& ledger_;
  std::size_t key_;
  Kind& kind_;
  double usual_seconds_, cpu_seconds_;
};

}  // namespace

Placement place(const Locked& lock, const fusion::Job& job, bool for_host, bool is_rehearsal) {
  constexpr const char* kAsked = "the program named it";
  Device* const requested = job.work().device;
  if (requested == &devices::host_device()) return {devices::host_device(), kAsked};
  if (requested == nullptr && !devices::may_have_gpu(lock) && bytes_away(job) == 0)
    return {devices::host_device(), "there is no GPU"};
  const fusion::Effort effort = effort_of(job);
  if (requested != nullptr) {
    const bool is_small = policy::is_small(effort.size);
    count_small_uses(job, is_small);
    if (is_small && job.work().has_default_device &&
        repays_fetching(job.root().small_uses / kPatienceOnCard, bytes_away(job)))
      return coming_home();
    if (can_run(*requested, effort)) return {*requested, kAsked};
    return {devices::host_device(),
            "the device that the program named lacks the dtype, the operation or the memory"};
  }
  const bool is_light = running_seconds(ordinary_cpu(1), effort) < kLightSeconds;
  if (is_light && bytes_away(job) == 0) return {devices::host_device(), kStaysWithData};
  count_small_uses(job, is_light);
  if (is_light) return place_light(job, effort, ledger(lock).card() != nullptr);
  if (history().kinds.size() >= kMostKinds) history().kinds.clear();
  return Choice(lock, job, effort, for_host, is_rehearsal).make();
}

Device* likely_gpu(const Locked& lock, Device* named) {
  if (named != nullptr) return named != &devices::host_device() ? named : nullptr;
  Device* const card = ledger(lock).card();
  return card != nullptr && card->is_usable() ? card : nullptr;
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
         operations / ordinary_cpu(thread_count()).products[1] + 2 * transfer_seconds(gpu, bytes);
}

}  // namespace omnum::placement
