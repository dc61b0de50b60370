// A stable merge sort of rows that fit a tile. A group has `chunk` elements, which are whole rows. Each key stays with
// its work-item, which finds the key's place in the merger of two runs by a binary search of the other run.
const Index begin = group * chunk;
const int count = min(chunk, items - begin), width = length;
$local $T* const tile = ($local $T*)spare;
$T key[EACH];
int row[EACH], rank[EACH];
#pragma unroll
for (int k = 0; k < EACH; ++k) {
  const int i = min(k * GROUP + item, count - 1);
  key[k] = p0[begin + i];
  rank[k] = i % width;
  row[k] = i - rank[k];
}
for (int run = 1; run < width; run *= 2) {
  int ahead[EACH];
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    if (k * GROUP + item < count) tile[row[k] + rank[k]] = key[k];
    ahead[k] = 0;
  }
  $barrier;
  for (int step = run; step > 0; step /= 2) {
#pragma unroll
    for (int k = 0; k < EACH; ++k) {
      const int other = (rank[k] ^ run) & -run, guess = ahead[k] + step;
      if (guess > min(run, width - other)) continue;
      const $T rival = tile[row[k] + other + guess - 1];
      if (rank[k] & run ? !@sorts_before(key[k], rival) : @sorts_before(rival, key[k])) ahead[k] = guess;
    }
  }
#pragma unroll
  for (int k = 0; k < EACH; ++k) rank[k] = (rank[k] & ~run) + ahead[k];
  $barrier;
}

$local ushort* const origins = ($local ushort*)spare;
#pragma unroll
for (int k = 0; k < EACH; ++k) {
  if (k * GROUP + item >= count) continue;
  if (POSITIONS) origins[row[k] + rank[k]] = k * GROUP + item - row[k];
  else tile[row[k] + rank[k]] = key[k];
}
$barrier;
#if POSITIONS
for (int i = item; i < count; i += GROUP) result[begin + i] = origins[i];
#else
for (int i = item; i < count; i += GROUP) result[begin + i] = tile[i];
#endif
