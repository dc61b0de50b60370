// One round of a stable radix sort, by the byte of each key at `shift`. A group has one of the `parts` of a row, of
// `chunk` keys. It first counts their digits. The counts lie by row, digit and part, so their scan says where each
// group's keys of each digit go.
#define DIGIT(key) ((int)(@radix_key(key) >> shift) & 255)
const Index row = group / parts * length, part = group % parts;
const Index begin = part * chunk, end = min(begin + chunk, length);
$global Index* const row_counts = counts + group / parts * parts * 256;

if (phase == COUNT) {
  // Each digit has several bins, since the keys of a warp often have the same one.
  $local uint* const bins = ($local uint*)spare;
  for (int i = item; i < 256 * BINS; i += GROUP) bins[i] = 0;
  $barrier;
  for (Index first = begin + item; first < end; first += TILE) {
    $U key[EACH];
#pragma unroll
    for (int k = 0; k < EACH; ++k) key[k] = keys_from[row + min(first + k * GROUP, end - 1)];
#pragma unroll
    for (int k = 0; k < EACH; ++k) {
      if (first + k * GROUP < end) atomic_add(bins + DIGIT(key[k]) * BINS + item % BINS, 1U);
    }
  }
  $barrier;
  for (int digit = item; digit < 256; digit += GROUP) {
    Index count = 0;
    for (int i = 0; i < BINS; ++i) count += bins[digit * BINS + i];
    row_counts[digit * parts + part] = count;
  }
  return;
}

// The counters share the memory of the tile and its origins, which are in registers meanwhile. There is one for each
// half digit and work-item. Two spare ones after each 16 put the work-items that add those up in different banks.
$local Index* const targets = ($local Index*)spare;
$local $U* const tile = ($local $U*)(targets + 256);
$local ushort* const origins = ($local ushort*)(tile + TILE);
$local ushort* const counters = ($local ushort*)tile;
#define COUNTER(n) ((n) + (n) / 16 * 2)
for (int digit = item; digit < 256; digit += GROUP)
  targets[digit] = digit + part == 0 ? 0 : row_counts[digit * parts + part - 1];

for (Index first = begin; first < end; first += TILE) {
  $U key[EACH];
  int rank[EACH];
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    const int i = k * GROUP + item;
    const $U loaded = keys_from[row + min(first + i, end - 1)];
    tile[i] = first + i < end ? loaded : ($U)LAST_KEY;
    if (POSITIONS) origins[i] = i;
  }
  $barrier;

  // The tile is sorted by the digit, four bits at a time, so that its keys go out in runs. To spare registers, a rank
  // has the key's origin in its lowest 12 bits, and for a while the number of its counter from bit 16 on.
#pragma unroll 1
  for (int bit = 0; bit < 8; bit += 4) {
#pragma unroll
    for (int k = 0; k < EACH; ++k) {
      key[k] = tile[item * EACH + k];
      rank[k] = POSITIONS ? origins[item * EACH + k] : 0;
    }
    $barrier;
#pragma unroll
    for (int i = 0; i < 16; ++i) counters[COUNTER(i * GROUP) + COUNTER(item)] = 0;
#pragma unroll
    for (int k = 0; k < EACH; ++k) {
      const int counter = (DIGIT(key[k]) >> bit & 15) * COUNTER(GROUP) + COUNTER(item);
      rank[k] |= counter << 16 | counters[counter]++ << 12;
    }
    $barrier;
    Index before = 0;
#pragma unroll
    for (int i = 0; i < 16; ++i) before += counters[18 * item + i];
    GROUP_SCAN(before, item)
#pragma unroll
    for (int i = 15; i >= 0; --i) counters[18 * item + i] = before -= counters[18 * item + i];
    $barrier;
#pragma unroll
    for (int k = 0; k < EACH; ++k) rank[k] = (rank[k] & 0xffff) + (counters[rank[k] >> 16] << 12);
    $barrier;
#pragma unroll
    for (int k = 0; k < EACH; ++k) {
      tile[rank[k] >> 12] = key[k];
      if (POSITIONS) origins[rank[k] >> 12] = rank[k] & 0xfff;
    }
    $barrier;
  }

  // While the tile goes out, a digit's target is where the tile's first key would go if all had that digit.
  // A rank now holds the key's digit, and above it that of the key before.
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    const int i = k * GROUP + item;
    key[k] = tile[i];
    rank[k] = DIGIT(key[k]) | DIGIT(tile[max(i - 1, 0)]) << 8;
    if ((rank[k] & 255) != rank[k] >> 8) targets[rank[k] & 255] -= i;
  }
  $barrier;
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    const int i = k * GROUP + item;
    if (i >= end - first) continue;  // Spelled as in the load, the test would be kept in registers since then.
    const Index target = row + targets[rank[k] & 255] + i;
    if (!POSITIONS || shift + 8 <= $top) keys_to[target] = key[k];
#if POSITIONS
    const Index position = shift == 0 ? first + origins[i] : positions_from[row + first + origins[i]];
    if (shift + 8 <= $top) positions_to[target] = position;
    else result[target] = position;
#endif
  }
  $barrier;
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    // Spelled as before, this test too would be kept in registers.
    if (((rank[k] ^ rank[k] >> 8) & 255) != 0) targets[rank[k] >> 8] += k * GROUP + item;
  }
  if (item == GROUP - 1) targets[rank[EACH - 1] & 255] += TILE;
}
