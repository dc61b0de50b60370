// A group has `chunk` elements of the mask. On the way up it leaves their count in `totals`. On the way down it adds
// those of the groups before it. Then it lists each tile's picks, so that neighbouring work-items write neighbours.
const Index begin = group * chunk, end = min(begin + chunk, items);
Index done = 0;
if (phase == UP) {
  for (Index first = begin + item; first < end; first += TILE) {
#pragma unroll
    for (int k = 0; k < EACH; ++k) done += (first + k * GROUP < end ? p0[first + k * GROUP] : 0) != 0;
  }
} else {
  for (Index other = item; other < group; other += GROUP) done += totals[other];
}
GROUP_SCAN(done, item)
done = SCANNED(GROUP - 1);
if (phase == UP && item == 0) totals[group] = done;

$local ushort* const picks = ($local ushort*)spare;
$local uchar* const mask = spare + 2 * TILE;
for (Index first = begin; phase == DOWN && first < end; first += TILE) {
#pragma unroll
  for (int k = 0; k < EACH; ++k)
    mask[k * GROUP + item] = first + k * GROUP + item < end ? p0[first + k * GROUP + item] : 0;
  $barrier;
  uint own = 0;
#pragma unroll
  for (int k = 0; k < EACH; ++k) own |= (uint)(mask[item * EACH + k] != 0) << k;
  Index slot = popcount(own);
  GROUP_SCAN(slot, item)
  const Index count = min(SCANNED(GROUP - 1), kept - done);
#pragma unroll
  for (int k = EACH - 1; k >= 0; --k) {
    if (own >> k & 1) picks[--slot] = item * EACH + k;
  }
  $barrier;
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    if (k * GROUP + item < count) result[done + k * GROUP + item] = PICKED(first + picks[k * GROUP + item]);
  }
  done += count;
}
