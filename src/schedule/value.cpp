#include "schedule/value.h"

#include <algorithm>
#include <utility>

namespace omnum::schedule {
namespace {

struct Ledger {
  std::list<Value*> pending, resident;
  std::uint64_t last_id = 0;
  std::int64_t excess = 0;
  // Inputs on their way out. A loop frees them, so that a deep graph can't overflow the stack.
  std::vector<ValuePtr> released;
  bool releasing = false;
};

Ledger& ledger() {
  static auto* const instance = new Ledger;
  return *instance;
}

}  // namespace

Value::Value(std::int64_t bytes, Storage storage) : bytes_(bytes), storage_(std::move(storage)) {
  account(+1);
}

Value::Value(std::int64_t bytes, std::unique_ptr<Work> work)
    : bytes_(bytes), id_(++ledger().last_id), work_(std::move(work)) {
  named_device = work_->device;
  position_ = ledger().pending.insert(ledger().pending.end(), this);
  for (const Input& input : work_->inputs) {
    if (input.value) input.value->readers_.push_back(this);
  }
  account(+1);
}

Value::~Value() {
  account(-1);
  if (residency_) ledger().resident.erase(*residency_);
  if (work_) drop_work();
}

void Value::touch() {
  std::list<Value*>& all = ledger().resident;
  if (!residency_) residency_ = all.insert(all.end(), this);
  all.splice(all.end(), all, *residency_);
}

void Value::account(int sign) const {
  // Running the record would not free an anchor.
  if (anchor_of_ != nullptr) return;
  // A kernel needs all its unfused inputs at once, so those count before they are computed.
  const bool will_be_stored = work_ && !held_ && !work_->can_be_fused() && !work_->updates();
  if (held_ == (work_ != nullptr) || will_be_stored) ledger().excess += sign * (held_ ? -bytes_ : bytes_);
}

void Value::set_held(bool held) {
  account(-1);
  held_ = held;
  account(+1);
}

void Value::set_anchor_of(Buffer* buffer) {
  account(-1);
  anchor_of_ = buffer;
  account(+1);
}

void Value::store(Storage storage) {
  account(-1);
  storage_ = std::move(storage);
  drop_work();
  account(+1);
}

void Value::drop_work() {
  Ledger& all = ledger();
  all.pending.erase(position_);
  const std::unique_ptr<Work> work = std::move(work_);
  for (Input& input : work->inputs) {
    if (!input.value) continue;
    auto& readers = input.value->readers_;
    readers.erase(std::ranges::find(readers, this) - readers.begin());
    all.released.push_back(std::move(input.value));
  }
  if (std::exchange(all.releasing, true)) return;
  while (!all.released.empty()) {
    const ValuePtr next = std::move(all.released.back());
    all.released.pop_back();
  }
  all.releasing = false;
}

const std::list<Value*>& pending_values() { return ledger().pending; }

const std::list<Value*>& resident_values() { return ledger().resident; }

std::int64_t excess_bytes() { return ledger().excess; }

}  // namespace omnum::schedule
