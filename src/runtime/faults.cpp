#include "runtime/faults.h"

#include <algorithm>
#include <string_view>
#include <utility>

namespace omnum {
namespace {

thread_local std::vector<Watch> reported;

}  // namespace

void report_faults(const Watch& watch, unsigned raised) {
  const unsigned faults = watch.faults & raised;
  if (faults == 0) return;
  // One entry a name, so the queue stays short even if nobody takes it.
  const auto same = std::ranges::find(reported, std::string_view(watch.name), &Watch::name);
  if (same == reported.end()) {
    reported.push_back({faults, watch.name});
  } else {
    same->faults |= faults;
  }
}

bool has_reported_faults() { return !reported.empty(); }

std::vector<Watch> take_reported_faults() { return std::exchange(reported, {}); }

}  // namespace omnum
