// A stable merge sort of rows that fit a tile. A group has `chunk` elements, which are whole rows. A work-item sorts EACH
// neighbours of a row in its registers. In each round it then makes the same part of the merger of two runs.
#define EACH_KEY _Pragma("unroll") for (int k = 0; k < EACH; ++k)
const Index begin = group * chunk;
const int count = min(chunk, items - begin), width = length, team = (width + EACH - 1) / EACH;
const int member = item % team, row = item / team * width, own = member * EACH;
const int valid = row < count ? min(width - own, (int)EACH) : 0;
$local $T* const tile = ($local $T*)spare;
$local ushort* const origins = ($local ushort*)(tile + TILE);
for (int i = item; i < count; i += GROUP) tile[i] = p0[begin + i];
$barrier;

$T key[EACH];
int origin[EACH];
EACH_KEY key[k] = tile[min(row + own + k, count - 1)], origin[k] = own + k;
// Only neighbours are swapped, which keeps equal keys in order.
#pragma unroll
for (int turn = 0; turn < EACH; ++turn) {
#pragma unroll
  for (int k = turn % 2; k + 1 < EACH; k += 2) {
    const $T a = key[k], b = key[k + 1];
    const int of_a = origin[k], of_b = origin[k + 1];
    const bool swaps = k + 1 < valid && @sorts_before(b, a);
    key[k] = @where(swaps, b, a), key[k + 1] = @where(swaps, a, b);
    origin[k] = swaps ? of_b : of_a, origin[k + 1] = swaps ? of_a : of_b;
  }
}

// A run is the keys of so many work-items.
for (int run = 1;; run *= 2) {
  $barrier;
  EACH_KEY if (k < valid) {
    tile[row + own + k] = key[k];
    if (POSITIONS) origins[row + own + k] = origin[k];
  }
  $barrier;
  if (run >= team) break;
  if (valid > 0) {
    const int left = row + (member & -(2 * run)) * EACH, start = row + own;
    const int middle = min(left + run * EACH, row + width), right = min(middle + run * EACH, row + width);
    // A search tells how much of each run comes before the work-item's part.
    int a = max(left, start - (right - middle)), most = min(start, middle);
    while (a < most) {
      const int guess = (a + most) / 2;
      if (@sorts_before(tile[middle + (start - guess - 1)], tile[guess])) most = guess;
      else a = guess + 1;
    }
    int b = middle + (start - a);
    $T first = tile[min(a, right - 1)], second = tile[min(b, right - 1)];
    EACH_KEY {
      const bool is_second = a >= middle || (b < right && @sorts_before(second, first));
      const int taken = is_second ? b++ : a++;
      key[k] = @where(is_second, second, first);
      if (POSITIONS) origin[k] = origins[min(taken, right - 1)];
      const $T next = tile[min(taken + 1, right - 1)];
      first = @where(is_second, first, next), second = @where(is_second, next, second);
    }
  }
}

#if POSITIONS
for (int i = item; i < count; i += GROUP) result[begin + i] = origins[i];
#else
for (int i = item; i < count; i += GROUP) result[begin + i] = tile[i];
#endif
