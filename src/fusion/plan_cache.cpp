#include "fusion/plan_cache.h"

#include <algorithm>
#include <list>
#include <unordered_map>

namespace omnum::fusion::plan_cache {
namespace {

// The plans of some hundred long batches, or of some thousand short ones.
constexpr std::size_t kMaxBytes = 16 << 20;
constexpr std::size_t kMaxPlansForKey = 8, kMostNotes = 4096;
// A device's code for a nest, with the CPU's tile plan, takes about twice as much as the nest.
constexpr std::size_t kCopies = 3;

struct Entry {
  std::uint64_t hash = 0;
  std::vector<std::uint64_t> words;
  std::vector<PlanPtr> plans;  // the newest first
  int times_planned = 0;
  std::size_t bytes = 0;
};

struct Cache {
  std::list<Entry> entries;  // the one that was used last comes first
  std::unordered_multimap<std::uint64_t, std::list<Entry>::iterator> by_hash;
  std::size_t bytes = 0;
  // The work that was done without a plan, by the hash of its key.
  std::unordered_map<std::uint64_t, std::int64_t> tallies;
  // The last plan for batches that are alike, by their likeness.
  std::unordered_map<std::uint64_t, std::weak_ptr<const FusionPlan>> precedents;
};

// A table that is full starts afresh. With fixed slots, two batches of one loop could evict each other at every step.
template <class Table> auto& note_in(Table& table, std::uint64_t hash) {
  if (table.size() == kMostNotes && !table.contains(hash)) table.clear();
  return table[hash];
}

Cache& cache() {
  static auto* const instance = new Cache;
  return *instance;
}

Entry* entry_for(const Key& key) {
  Cache& all = cache();
  for (auto [each, end] = all.by_hash.equal_range(key.hash); each != end; ++each) {
    if (!std::ranges::equal(each->second->words, key.words())) continue;
    all.entries.splice(all.entries.begin(), all.entries, each->second);
    return &all.entries.front();
  }
  return nullptr;
}

std::size_t bytes_of(const Entry& entry) {
  std::size_t bytes = sizeof(Entry) + entry.words.size() * sizeof(std::uint64_t);
  for (const PlanPtr& plan : entry.plans) {
    bytes += plan->guards.bytes() + plan->outline.size() * 2 * sizeof(Decision) +
             plan->steps.size() * kCopies * sizeof(Step);
    for (const Step& step : plan->steps) {
      for (const PlannedNest& nest : step.nests)
        bytes += kCopies *
                 (sizeof(PlannedNest) + (nest.sources.size() + nest.kernel.code.size()) * sizeof(Access));
    }
  }
  return bytes;
}

void drop_oldest(Cache& all) {
  const Entry& oldest = all.entries.back();
  auto each = all.by_hash.equal_range(oldest.hash).first;
  while (&*each->second != &oldest) ++each;
  all.by_hash.erase(each);
  all.bytes -= oldest.bytes;
  all.entries.pop_back();
}

}  // namespace

PlanPtr find(const Key& key) {
  const Entry* const entry = entry_for(key);
  if (entry == nullptr) return nullptr;
  const auto found = std::ranges::find_if(
      entry->plans, [&](const PlanPtr& plan) { return plan->guards.hold(key.bindings); });
  return found != entry->plans.end() ? *found : nullptr;
}

PlanPtr make(const Key& key) {
  Cache& all = cache();
  Subgraph graph(key.words(), key.bindings);
  std::weak_ptr<const FusionPlan>& precedent = note_in(all.precedents, likeness_of(graph));
  // A plan for the very same key has failed its guards, so the offsets call for other decisions.
  const PlanPtr earlier = entry_for(key) == nullptr ? precedent.lock() : nullptr;
  const Outline none;
  PlanPtr plan = std::make_shared<FusionPlan>(make_plan(std::move(graph), earlier ? earlier->outline : none));
  precedent = plan;
  ++(plan->is_refitted ? stats().refits : stats().plans);
  if (entry_for(key) == nullptr) {
    std::list<Entry> added{{key.hash, {key.words().begin(), key.words().end()}}};
    all.by_hash.emplace(key.hash, added.begin());
    all.entries.splice(all.entries.begin(), added);
  }
  Entry& entry = all.entries.front();
  entry.plans.insert(entry.plans.begin(), plan);
  if (entry.plans.size() > kMaxPlansForKey) entry.plans.pop_back();
  ++entry.times_planned;
  all.bytes -= std::exchange(entry.bytes, bytes_of(entry));
  all.bytes += entry.bytes;
  while (all.bytes > kMaxBytes) drop_oldest(all);
  return plan;
}

bool has_earned_plan(const Key& key, std::int64_t work, std::int64_t price) {
  constexpr int kMostDoublings = 16;
  std::int64_t& tally = note_in(cache().tallies, key.hash);
  tally += work;
  const Entry* const entry = entry_for(key);
  if (tally >> std::min(entry != nullptr ? entry->times_planned : 0, kMostDoublings) < price) return false;
  tally = 0;
  return true;
}

std::size_t bytes() { return cache().bytes; }

void clear() { cache() = {}; }

}  // namespace omnum::fusion::plan_cache
