// Finds the keys that a sort would leave at some places of long rows, a byte a round from the top. A search is the bytes
// that are known of its key, and its rank among the keys that begin with them. A group has one of the `parts` of a row. In
// each round it takes the searches on by the last round's counts, and then counts the next byte of the keys that still match.
//
// Round -1 clears the counts, and the last one only writes the keys.
#define BYTES (int)sizeof($T)
const Index row = group / parts, part = group % parts;
$global uint* const all_counts = ($global uint*)scratch + row * (BYTES * places * 256);
$global ulong* const searches = ($global ulong*)(scratch + at_searches) + row * (BYTES * places * 2);
if (turn < 0) {
  for (int i = part * GROUP + item; i < BYTES * places * 256; i += parts * GROUP) all_counts[i] = 0;
  return;
}

// Searches that know the same bytes share the counts of the first of them.
$local $U* const known = ($local $U*)memory;
$local uint* const bins = ($local uint*)(($local ulong*)memory + MOST_PLACES);
for (int i = item; i < places * 256; i += GROUP) bins[i] = turn > 0 ? all_counts[(turn - 1) * places * 256 + i] : 0;
$barrier;
if (item < places) {
  const Index place = PLACE(item);
  ulong bytes = 0, rank = place;
  if (turn > 0) {
    $global const ulong* const earlier = searches + (turn - 1) * places * 2;
    bytes = earlier[2 * item], rank = earlier[2 * item + 1];
    int first = 0, digit = 0;
    while (earlier[2 * first] != bytes) ++first;
    for (; digit < 255 && rank >= bins[first * 256 + digit]; ++digit) rank -= bins[first * 256 + digit];
    bytes = bytes << 8 | digit;
  }
  known[item] = bytes;
  if (part == 0 && turn == BYTES) (($global $U*)result)[row * length + place] = @from_distinct_key(bytes);
  else if (part == 0) searches[(turn * places + item) * 2] = bytes, searches[(turn * places + item) * 2 + 1] = rank;
}
if (turn == BYTES) return;
$barrier;
for (int i = item; i < places * 256; i += GROUP) bins[i] = 0;
$barrier;

// Many keys have the same first bytes, so a work-item counts a run of equal digits by itself.
const int shift = 8 * (BYTES - 1 - turn);
const Index end = min((part + 1) * chunk, length);
int last_bin = 0;
uint run = 0;
for (Index first = part * chunk + item; first < end; first += TILE) {
  $U key[EACH];
#pragma unroll
  for (int k = 0; k < EACH; ++k) key[k] = (($global const $U*)p0)[row * length + min(first + k * GROUP, end - 1)];
#pragma unroll
  for (int k = 0; k < EACH; ++k) {
    const $U top = @distinct_key(key[k]) >> shift;
    int search = 0;
    while (search < places && known[search] != top >> 8) ++search;
    if (search == places || first + k * GROUP >= end) continue;
    const int bin = search * 256 + (int)(top & 255);
    if (bin != last_bin) atomic_add(bins + last_bin, run), last_bin = bin, run = 0;
    ++run;
  }
}
if (run > 0) atomic_add(bins + last_bin, run);
$barrier;
for (int i = item; i < places * 256; i += GROUP) {
  if (bins[i] != 0) atomic_add(all_counts + turn * places * 256 + i, bins[i]);
}
