// What both ends of a transform's pass do, whichever way its butterflies go. A line has `length / radix` pieces, whose
// elements lie that far apart. A group loads some neighbouring pieces, transforms them, and stores their elements `span` apart.
#define TIMES(a, b) $C(fma((a).x, (b).x, -(a).y * (b).y), fma((a).x, (b).y, (a).y * (b).x))
#define CONJUGATE(a) $C((a).x, 0 - (a).y)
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

// Neighbouring work-items take neighbours in memory: elements of one piece, or else the same element of several.
#define LOADS_ALONG (inner == 1 && pieces == 1)
#define STORES_ALONG (inner == 1 && span == 1)
#define COLUMN(is_along) ((is_along) ? item / team : item & (width - 1))
#define FIRST(is_along) ((is_along) ? item & (team - 1) : item >> width_bits)
#define LOCATE(is_along) \
  const int column = COLUMN(is_along), first = FIRST(is_along); \
  const Index number = group * width + column, piece = number / inner % pieces, finished = piece % span; \
  const Index outer = number / inner / pieces, within = number % inner;

// Element `r` of the work-item's piece.
#define LOAD(value, r) { \
  const Index i = piece + (r) * pieces; \
  const bool is_mirrored = (phase & READS_HALF) && 2 * i > points; \
  const Index source = is_mirrored ? points - i : i; \
  value = zero; \
  if (phase & MAKES_FILTER) { \
    const Index distance = min(i, length - i); \
    value.x = distance < points ? 1 : 0; \
    CHIRP(value, distance) \
    value = CONJUGATE(value); \
  } else if (number < items && source >= 0 && source < given && (i < points || !(phase & CHIRPS_FIRST))) { \
    const long at = outer * outer_stride + source * stride + within * inner_stride; \
    if (at_from == IN_INPUT) value = INPUT(at); \
    else if (at_from < 0) value = RESULT(at); \
    else value = (($global const $T*)(scratch + at_from))[at]; \
    if ((phase & READS_HALF) && (i == 0 || 2 * i == points)) value.y = 0; \
    if (is_mirrored != ((phase & CONJUGATES_FIRST) != 0)) value = CONJUGATE(value); \
    if (phase & CHIRPS_FIRST) CHIRP(value, i) \
    if (phase & FILTERS) { \
      const $T weight = (($global const $T*)(scratch + at_filter))[i], product = TIMES(value, weight); \
      value = CONJUGATE(product); \
    } \
  } \
  if (span > 1) TURN(value, at_twiddles, finished * (r)) \
}

#define STORE(transformed, r) { \
  const Index i = (piece - finished) * radix + finished + (r) * span; \
  if (number < items && i < kept) { \
    $T value = transformed; \
    if (phase & CHIRPS_LAST) { \
      value = CONJUGATE(value); \
      CHIRP(value, i) \
    } \
    value = value * scale; \
    if (phase & CONJUGATES_LAST) value = CONJUGATE(value); \
    if ((phase & WRITES_HALF) && (i == 0 || 2 * i == points)) value.y = 0; \
    const Index at = (outer * kept + i) * inner + within; \
    if (at_to < 0) result[at] = OUTPUT(value); \
    else (($global $T*)(scratch + at_to))[at] = value; \
  } \
}
