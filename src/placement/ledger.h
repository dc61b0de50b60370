// Whether the program's present loop belongs on the CPU or on a card.
//
// No job can tell that alone. One step rarely repays an upload, though the loop does; and a kernel that is quicker on a
// card may cost more in the waits around it. So all jobs, transfers and waits go into one account:
//
// - While the loop is on the CPU, the account has what the card would have saved, by the cost model. Each node knows
//   whether it would be there by now, so an array's upload counts once, and a read of a result each time.
// - While it is on the card, the account has what the CPU took for such jobs, less the time that the host now spends on
//   the card. If that runs out the loop comes back, and the next try must promise four times as much.
#pragma once

#include "graph/lock.h"
#include "graph/node.h"

namespace omnum::placement {

// Under the graph's lock.
class Ledger {
 public:
  // Where the loop is, or null for the CPU.
  Device* card() const { return card_; }

  // The rest of these are for a loop on the CPU.

  bool would_be_on_card(const Node& node) const { return node.shadow.epoch == epoch_; }
  // The card would have a copy of the node. For a result, it would have the only one.
  void suppose_on_card(Node& node, bool is_result);
  void note_saving(const Device& card, double seconds);
  // The host uses so many bytes of the node.
  void note_host_use(Node& node, Intent intent, std::int64_t bytes);
  // It reads one element at that byte. On a card, that would bring those within `reach` too.
  void note_element_read(Node& node, std::int64_t byte, std::int64_t reach);

  // True if a move that costs so much besides would by now have paid.
  bool has_earned(double seconds) const { return balance_ > seconds + hurdle_; }
  // True if one job that gains so much is reason enough.
  bool is_worth(double seconds) const { return seconds > hurdle_; }
  void move_to(Device& card);

  // For a loop on the card: enters a gain or a loss, with the times that GpuTimer has taken. It may undo the move.
  void note_gain(double seconds);

 private:
  Device* card_ = nullptr;
  const Device* candidate_ = nullptr;  // the card that the savings are for
  const Node* last_read_ = nullptr;    // since the last job. It is only compared.
  Range last_fetched_;
  double balance_ = 0;
  double hurdle_ = 0;        // what a move must promise, since the last was undone
  double gained_ = 0;        // since the move
  std::uint32_t epoch_ = 1;  // Marks on nodes from before the last move mean nothing.
};

Ledger& ledger(const Locked& lock);

// While it lives, the host's time goes to a card: to launches, waits or transfers. It may outlive the lock.
class GpuTimer {
 public:
  explicit GpuTimer(const Locked& lock, bool counts = true);
  GpuTimer(const GpuTimer&) = delete;
  GpuTimer& operator=(const GpuTimer&) = delete;
  ~GpuTimer();

 private:
  double start_ = 0;
};

}  // namespace omnum::placement
