// A work-item counts one part of the mask. Once the counts are scanned, it writes what that part picks.
const Index first = place * chunk, end = min(first + chunk, length);
Index count = phase == DOWN && place > 0 ? totals[place - 1] : 0;
for (Index i = first; i < end; ++i) {
  if (p0[i] == 0) continue;
  if (phase == DOWN && count < kept) result[count] = PICKED(i);
  ++count;
}
if (phase == UP) totals[place] = count;
