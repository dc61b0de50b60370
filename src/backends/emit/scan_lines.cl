// A work-item has one part of one line. On the way up it leaves the part's total in `totals`, which are lines of their
// own. On the way down, once those are scanned, it scans the part from the total before it.
const Index part = place / inner % parts, count = min(chunk, length - part * chunk);
const Index first = (place / inner / parts * length + part * chunk) * inner + place % inner;
const bool carries = phase == DOWN && part > 0;
const $T carry = carries ? totals[place - inner] : $0;
$T run = $0;
// Several loads are in flight at once, since none has to wait for a store.
for (Index batch = 0; batch < count; batch += 8) {
  $T next[8];
#pragma unroll
  for (int k = 0; k < 8; ++k) next[k] = @truth_of_byte(from[first + min(batch + k, count - 1) * inner]);
#pragma unroll
  for (int k = 0; k < 8; ++k) {
    if (batch + k >= count) continue;
    run = batch + k == 0 ? next[k] : $fn(run, next[k]);
    if (phase == DOWN) to[first + (batch + k) * inner] = carries ? $fn(carry, run) : run;
  }
}
if (phase == UP) totals[place] = run;
