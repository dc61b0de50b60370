// Scans rows that lie end to end, `items` elements in all. A group has `chunk` of them. On the way up it leaves in
// `totals` the total of the last row's part in its chunk. On the way down it first joins those of the groups before it.
const Index begin = group * chunk, end = min(begin + chunk, items);
Total carry = LIFT(IDENTITY);
if (phase == UP) {
  for (Index first = max(begin, (end - 1) / length * length) + item; first < end; first += TILE) {
#pragma unroll
    for (int k = 0; k < EACH; ++k)
      carry = JOIN(carry, LIFT(first + k * GROUP < end ? from[first + k * GROUP] : IDENTITY));
  }
} else {
  for (Index other = begin / length * length / chunk + item; other < group; other += GROUP)
    carry = JOIN(carry, totals[other]);
}
GROUP_SCAN(carry, item)
carry = SCANNED(GROUP - 1);
if (phase == UP && item == 0) totals[group] = carry;

// A tile is read and written with neighbouring work-items on neighbouring elements. In between each has EACH in a row.
$local $T* const tile = ($local $T*)spare;
for (Index first = begin; phase == DOWN && first < end; first += TILE) {
#pragma unroll
  for (int k = 0; k < EACH; ++k)
    tile[k * GROUP + item] = first + k * GROUP + item < end ? from[first + k * GROUP + item] : IDENTITY;
  $barrier;

  const Index start = (first + item * EACH) % length;
  Total run = item == 0 ? carry : LIFT(IDENTITY);
  Index column = start - 1;
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    column = column + 1 == length ? 0 : column + 1;
    const Total next = LIFT(tile[item * EACH + k]);
    run = column == 0 ? next : JOIN(run, next);
  }
  GROUP_SCAN(run, min((Index)item, column / EACH))
  run = item == 0 ? carry : SCANNED(item - 1);
  carry = SCANNED(GROUP - 1);

  column = start - 1;
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    column = column + 1 == length ? 0 : column + 1;
    const Total next = LIFT(tile[item * EACH + k]);
    run = column == 0 ? next : JOIN(run, next);
    tile[item * EACH + k] = LOWER(run);
  }
  $barrier;
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    if (first + k * GROUP + item < end) to[first + k * GROUP + item] = tile[k * GROUP + item];
  }
}
