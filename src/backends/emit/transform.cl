// One pass of Stockham's transform, of any radix up to a tile. Its butterflies go between two tiles of local memory.
// Exact for numbers as small as a tile's, and far quicker than a division of integers.
#define QUOTIENT(a, reciprocal) (int)(((a) + 0.5f) * (reciprocal))
$local $T* tile = ($local $T*)memory;
$local $T* other = tile + sizeof memory / sizeof($T) / 2;
{
  LOCATE(LOADS_ALONG)
  for (int r = first; r < radix; r += team) {
    $T value;
    LOAD(value, r)
    tile[r * pitch + column] = value;
  }
}
$barrier;

int done = 1;
for (ulong rest = radices; rest != 0; rest >>= 8) {
  const int p = rest & 255, count = radix / p, step = count / done, apart = count * pitch, together = done * pitch;
  const float per_done = 1.0f / done, per_count = 1.0f / count;
  const int column = item & (width - 1);
  // A work-item has a whole butterfly of 2 or 4, and one output of any other.
  for (int each = item >> width_bits; each < (p % 2 == 0 ? count : radix); each += team) {
    const int output = QUOTIENT(each, per_count), j = each - output * count, k = j - QUOTIENT(j, per_done) * done;
    $local const $T* const from = tile + j * pitch + column;
    $local $T* const to = other + ((j - k) * p + k) * pitch + column;
    const int turn = (k + output * done) * step;
    const $T a = from[0];
    $T b = from[apart];
    TURN(b, at_roots, turn)
    if (p == 2) {
      to[0] = a + b;
      to[together] = a - b;
    } else if (p == 4) {
      $T c = from[2 * apart], d = from[3 * apart];
      TURN(c, at_roots, 2 * turn)
      TURN(d, at_roots, 3 * turn)
      const $T turned = $C(b.y - d.y, d.x - b.x);
      to[0] = (a + c) + (b + d);
      to[together] = (a - c) + turned;
      to[2 * together] = (a + c) - (b + d);
      to[3 * together] = (a - c) - turned;
    } else {
      // Four sums take turns, which halves the error of a long butterfly.
      $T sum = a, second = b, third = zero, fourth = zero;
      for (int q = 2, power = turn; q < p; ++q) {
        power += power + turn < radix ? turn : turn - radix;
        $T term = from[q * apart];
        TURN(term, at_roots, power)
        term = term + fourth;
        fourth = third, third = second, second = sum, sum = term;
      }
      to[output * together] = (sum + second) + (third + fourth);
    }
  }
  $local $T* const filled = other;
  other = tile;
  tile = filled;
  done *= p;
  $barrier;
}

LOCATE(STORES_ALONG)
for (int r = first; r < radix; r += team) STORE(tile[r * pitch + column], r)
