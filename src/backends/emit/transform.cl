// One pass of Stockham's transform, with a radix of up to a whole tile. A line has `length / radix` pieces, whose elements
// lie that far apart. A group loads some neighbouring pieces, transforms them in local memory by the same method with
// small radices, and stores their elements `span` apart.
#define TIMES(a, b) $C(fma((a).x, (b).x, -(a).y * (b).y), fma((a).x, (b).y, (a).y * (b).x))
#define CONJUGATE(a) $C((a).x, 0 - (a).y)
// Exact for numbers as small as a tile's, and far quicker than a division of integers.
#define QUOTIENT(a, reciprocal) (int)(((a) + 0.5f) * (reciprocal))
#define TURN(value, at, power) { \
  const Index whole = (power); \
  $T root = roots[at + (whole & (FINE - 1))]; \
  if (whole >= FINE) root = TIMES(root, roots[at + FINE + whole / FINE]); \
  value = TIMES(value, root); \
}
#define CHIRP(value, i) TURN(value, at_chirp, (ulong)(i) * (ulong)(i) % (ulong)(2 * points))
$global const $T* const roots = ($global const $T*)table;
const $T zero = $C(0, 0);

const int width = 1 << width_bits, team = GROUP >> width_bits;
const Index pieces = length / radix;
$local $T* tile = ($local $T*)memory;
$local $T* other = tile + sizeof memory / sizeof($T) / 2;
// Neighbouring work-items take neighbours in memory: elements of one piece, or else the same element of several.
#define LOCATE(is_along) \
  const int column = is_along ? item / team : item & (width - 1), first = is_along ? item & (team - 1) : item >> width_bits; \
  const Index number = group * width + column, piece = number / inner % pieces, finished = piece % span; \
  const Index outer = number / inner / pieces, within = number % inner;
{
  LOCATE(inner == 1 && pieces == 1)
  for (int r = first; r < radix; r += team) {
    const Index i = piece + r * pieces;
    const bool is_mirrored = (phase & READS_HALF) && 2 * i > points;
    const Index source = is_mirrored ? points - i : i;
    $T value = zero;
    if (phase & MAKES_FILTER) {
      const Index distance = min(i, length - i);
      value.x = distance < points ? 1 : 0;
      CHIRP(value, distance)
      value = CONJUGATE(value);
    } else if (number < items && source >= 0 && source < given && (i < points || !(phase & CHIRPS_FIRST))) {
      const long at = outer * outer_stride + source * stride + within * inner_stride;
      if (at_from == IN_INPUT) value = INPUT(at);
      else if (at_from < 0) value = RESULT(at);
      else value = (($global const $T*)(scratch + at_from))[at];
      if ((phase & READS_HALF) && (i == 0 || 2 * i == points)) value.y = 0;
      if (is_mirrored != ((phase & CONJUGATES_FIRST) != 0)) value = CONJUGATE(value);
      if (phase & CHIRPS_FIRST) CHIRP(value, i)
      if (phase & FILTERS) {
        const $T weight = (($global const $T*)(scratch + at_filter))[i], product = TIMES(value, weight);
        value = CONJUGATE(product);
      }
    }
    if (span > 1) TURN(value, at_twiddles, finished * r)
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

LOCATE(inner == 1 && span == 1)
for (int r = first; r < radix && number < items; r += team) {
  const Index i = (piece - finished) * radix + finished + r * span;
  if (i >= kept) break;
  $T value = tile[r * pitch + column];
  if (phase & CHIRPS_LAST) {
    value = CONJUGATE(value);
    CHIRP(value, i)
  }
  value = value * scale;
  if (phase & CONJUGATES_LAST) value = CONJUGATE(value);
  if ((phase & WRITES_HALF) && (i == 0 || 2 * i == points)) value.y = 0;
  const Index at = (outer * kept + i) * inner + within;
  if (at_to < 0) result[at] = OUTPUT(value);
  else (($global $T*)(scratch + at_to))[at] = value;
}
