// A work-item has one part of one line. On the way up it leaves the part's total in `totals`, which are lines of their
// own. On the way down, once those are scanned, it scans the part from the total before it.
const Index part = place / inner % parts, count = min(chunk, length - part * chunk);
const Index first = (place / inner / parts * length + part * chunk) * inner + place % inner;
const bool carries = phase == DOWN && part > 0;
const $T carry = carries ? totals[place - inner] : $0;
$T run = $0;
for (Index i = 0; i < count; ++i) {
  const $T next = @truth_of_byte(from[first + i * inner]);
  run = i == 0 ? next : $fn(run, next);
  if (phase == DOWN) to[first + i * inner] = carries ? $fn(carry, run) : run;
}
if (phase == UP) totals[place] = run;
