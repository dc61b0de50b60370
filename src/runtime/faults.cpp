#include "runtime/faults.h"

#include <algorithm>
#include <string_view>
#include <utility>

namespace omnum {
namespace {

thread_local std::vector<FpWarningMask> reported;
thread_local std::vector<std::string> notices;
// Trivial, so that the test on every call needs no guard.
thread_local bool any_reports = false;

void set_any_reports(bool now) {
  if (std::exchange(any_reports, now) != now) threads_with_reports += now ? 1 : -1;
}

}  // namespace

void report_faults(const FpWarningMask& fp_warning_mask, unsigned raised) {
  const unsigned faults = fp_warning_mask.faults & raised;
  if (faults == 0) return;
  set_any_reports(true);
  // One entry a name, so the queue stays short even if nobody takes it.
  const auto same = std::ranges::find(reported, std::string_view(fp_warning_mask.name), &FpWarningMask::name);
  if (same == reported.end()) {
    reported.push_back({faults, fp_warning_mask.name});
  } else {
    same->faults |= faults;
  }
}

void report_notice(std::string text) {
  set_any_reports(true);
  notices.push_back(std::move(text));
}

bool this_thread_has_reports() { return any_reports; }

std::vector<FpWarningMask> take_reported_faults() {
  set_any_reports(!notices.empty());
  return std::exchange(reported, {});
}

std::vector<std::string> take_notices() {
  set_any_reports(!reported.empty());
  return std::exchange(notices, {});
}

}  // namespace omnum
