#include "placement/ledger.h"

#include <algorithm>
#include <atomic>

#include "devices/registry.h"
#include "placement/cost_model.h"
#include "runtime/background.h"
#include "runtime/trace.h"

namespace omnum::placement {
namespace {

// A loop's first steps on a card load kernels and allocate, for up to about so long.
constexpr double kSettlingSeconds = 0.05;
// Each try that loses makes the next wait so many times longer, so all of them lose a small share of the run.
constexpr double kBackOff = 4;
constexpr double kHighestHurdle = 60;

constinit std::atomic<double> unentered_seconds{0};
// Only the outermost timer of a thread counts.
constinit thread_local bool is_timing = false;

// No move costs more than sending all that the program holds there and back.
double round_trip_seconds(const Device& card) { return 2 * transfer_seconds(card, graph.held_bytes); }

}  // namespace

Ledger& ledger(const Locked& /*lock*/) {
  static constinit Ledger instance;
  return instance;
}

void Ledger::suppose_on_card(Node& node, bool is_result) {
  last_read_ = nullptr;
  node.shadow = {epoch_, is_result || (would_be_on_card(node) && node.shadow.is_away)};
}

// The debt is bounded, so that a later loop does not have to repay all that an earlier one would have lost.
void Ledger::note_saving(const Device& card, double seconds) {
  candidate_ = &card;
  balance_ = std::max(balance_ + seconds, -round_trip_seconds(card));
}

void Ledger::note_host_use(Node& node, Intent intent, std::int64_t bytes) {
  if (card_ != nullptr || candidate_ == nullptr || !would_be_on_card(node)) return;
  if (node.shadow.is_away) note_saving(*candidate_, -transfer_seconds(*candidate_, bytes));
  if (2 * bytes < node.bytes()) return;
  node.shadow.is_away = false;
  if (intent == Intent::Write) node.shadow = {};
}

void Ledger::note_element_read(Node& node, std::int64_t byte, std::int64_t reach) {
  if (last_read_ == &node && last_fetched_.intersects({byte, byte + 1})) return;
  last_read_ = &node;
  last_fetched_ = {byte - reach, byte + reach};
  note_host_use(node, Intent::Read, 1);
}

void Ledger::move_to(Device& card) {
  card_ = &card;
  balance_ = kSettlingSeconds + round_trip_seconds(card);
  gained_ = 0;
  unentered_seconds = 0;
  ++epoch_;
}

void Ledger::note_gain(double seconds) {
  if (card_ == nullptr) return;
  seconds -= unentered_seconds.exchange(0);
  // Until all of a loop's kernels are compiled, its data goes to and fro.
  if (seconds < 0 && background::is_preparing()) return;
  const double allowance = kSettlingSeconds + round_trip_seconds(*card_);
  gained_ += seconds;
  balance_ = std::min(balance_ + seconds, allowance);
  if (balance_ >= 0 && card_->is_usable()) return;
  hurdle_ = std::min(gained_ < 0 ? kBackOff * std::max(hurdle_, allowance) : allowance, kHighestHurdle);
  card_ = nullptr;
  balance_ = 0;
}

// Where a test has given the CPU's rates, no clock may sway a choice.
GpuTimer::GpuTimer(const Locked& lock, bool counts) {
  if (!counts || ledger(lock).card() == nullptr || is_timing || devices::host_device().rates) return;
  is_timing = true;
  start_ = trace::now();
}

GpuTimer::~GpuTimer() {
  if (start_ == 0) return;
  is_timing = false;
  unentered_seconds += trace::now() - start_;
}

}  // namespace omnum::placement
