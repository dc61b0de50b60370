// On the way up a team factorises a matrix in scratch memory, and each member takes every TEAM-th row. A wide matrix has a
// team for each strip of its columns, and a pass for each `step`: all teams apply the strip that the last pass finished to
// their own, and one of them then finishes its own. The right sides may be further strips.
//
// On the way down a work-item solves for one column, or copies one element of the factors to the result. Or else a team
// finishes a strip of right sides.
#if IS_COMPLEX
#define LESS_PRODUCT(c, a, b) \
  $C((c).x - fma((a).x, (b).x, -(a).y * (b).y), (c).y - fma((a).x, (b).y, (a).y * (b).x))
#define OVER(a, b) @divide(a, b)
#define CONJUGATE(a) $C((a).x, -(a).y)
#define MAGNITUDE(a) (fabs((a).x) + fabs((a).y))
#define REAL(a) (a).x
#define NUMBER(a) $C((double)(a), 0)
// AMD's compiler would keep a whole copy on the stack.
#define BY_PARTS(a) $C((a).x, (a).y)
#else
#define LESS_PRODUCT(c, a, b) fma(-(a), b, c)
#define OVER(a, b) ((a) / (b))
#define CONJUGATE(a) (a)
#define MAGNITUDE(a) fabs(a)
#define REAL(a) (a)
#define NUMBER(a) (double)(a)
#define BY_PARTS(a) (a)
#endif
#if TEAM > 1
#define SYNCHRONISE $barrier
#else
#define SYNCHRONISE
#endif
#define GIVEN(i, j) p0[matrix * stride0_0 + (i) * stride0_1 + (j) * stride0_2]
#define AT(i, j) work[((j) * rows + (i)) * spacing]
#define ORIGIN(i) records[(i) * spacing]
#define PIVOT(k) ORIGIN(rows + (k))
#define IS_ODD ORIGIN(2 * rows)
#define LEAST_SHARE (($global double*)(scratch + at_shares))[matrix]

// See Factorisation::least_margin. A pivot's share of its scale is taken times the least share before it, which bounds how
// far its error was magnified. That would put most wide matrices in doubt, and in those LAPACK does not meet an exact 0 by
// chance. Once a matrix is in doubt, its least share stays 0.
#define JUDGE(pivot, scale) { \
    const double ratio = (pivot) / (scale), share = ratio > 1 ? 1 : ratio; \
    const bool is_sound = (pivot) > LEAST_PIVOT && share * least_share > least_margin; \
    least_share = is_sound ? fmin(width < cols ? 1.0 : share, least_share) : 0; \
  }

#define EACH_HELD _Pragma("unroll") for (int e = 0; e < EACH; ++e)

// From row i of the strip, from column `left` on, takes the products of its own columns `begin` to `end` with those rows.
// It holds EACH elements meanwhile, so that no load waits for a store. Several products are summed before they meet the
// element, as in LAPACK: it is then rounded once a panel, not once a column, and wide matrices keep LAPACK's accuracy.
#define ELIMINATE(i, left, begin, end) \
  for (int j = left, right = KIND == CHOLESKY ? min(last, i + 1) : last; j < right; j += EACH) { \
    const bool is_sum = (end) - (begin) > 1; \
    $T held[EACH]; \
    EACH_HELD held[e] = is_sum ? NUMBER(0) : BY_PARTS(AT(i, min(j + e, right - 1))); \
    for (int q = begin; q < end; ++q) { \
      const $T factor = AT(i, q); \
      EACH_HELD { \
        const int col = min(j + e, right - 1); \
        const $T other = KIND == CHOLESKY ? CONJUGATE(AT(col, q)) : AT(q, col); \
        held[e] = LESS_PRODUCT(held[e], factor, other); \
      } \
    } \
    EACH_HELD if (is_sum) held[e] = held[e] + AT(i, min(j + e, right - 1)); \
    EACH_HELD if (j + e < right) AT(i, j + e) = held[e]; \
  }

const Index number = group * GROUP + item;
const bool has_teams = phase == UP || all_cols > cols;
const Index each = has_teams ? strips * TEAM : KIND == SOLVE ? sides : KIND == PIVOTS ? cols : rows * cols;
const Index matrix = number / each, within = number - matrix * each;
if (TEAM == 1 && number >= items) return;
$global $T* const work = ($global $T*)scratch + matrix * (spacing == 1 ? rows * all_cols : 1);
$global int* const records = ($global int*)(scratch + at_records) + matrix * (spacing == 1 ? 2 * rows + 1 : 1);
const int member = within % TEAM, strip = first_strip + within / TEAM, panels = (cols + width - 1) / width;
const int first = strip < panels ? strip * width : cols + (strip - panels) * width;
const int last = min(first + width, strip < panels ? cols : all_cols);

if (phase == UP) {
  const int begin = (step - 1) * width, end = min(step * width, cols);
  for (int i = member; step == 0 && i < rows; i += TEAM) {
    if (strip == 0) ORIGIN(i) = i;
    for (int j = first; j < last; ++j)
      AT(i, j) = j >= cols ? SIDE(i, j - cols) : KIND == CHOLESKY && j > i ? NUMBER(0) : GIVEN(i, j);
  }
  for (int j = first + member; KIND != CHOLESKY && step > 0 && strip != step - 1 && j < last; j += TEAM) {
    for (int k = begin; k < end; ++k) {
      const $T upper = BY_PARTS(AT(k, j));
      AT(k, j) = AT(PIVOT(k), j);
      AT(PIVOT(k), j) = upper;
    }
    for (int i = begin + 1; strip >= step && i < end; ++i) {
      $T rest = AT(i, j);
      for (int k = begin; k < i; ++k) rest = LESS_PRODUCT(rest, AT(i, k), AT(k, j));
      AT(i, j) = rest;
    }
  }
  SYNCHRONISE;
  for (int i = end + member; step > 0 && strip >= step && i < rows; i += TEAM) ELIMINATE(i, first, begin, end)
  SYNCHRONISE;
  if (strip != step || strip >= panels) return;

  double least_share = step == 0 || member != 0 ? 1 : LEAST_SHARE;
  bool is_odd = step > 0 && member == 0 && IS_ODD;
  for (int k = first; k < last; ++k) {
#if KIND == CHOLESKY
    const double square = REAL(AT(k, k)), root = sqrt(square);
    JUDGE(square, fabs(REAL(GIVEN(k, k))))
    SYNCHRONISE;
    for (int i = k + member; i < rows; i += TEAM) AT(i, k) = i == k ? NUMBER(root) : AT(i, k) / root;
    SYNCHRONISE;
    for (int i = k + 1 + member; i < rows; i += TEAM) ELIMINATE(i, k + 1, k, k + 1)
#else
    double best = -1, sum = 0;
    int where = k;
    for (int i = k + member; i < rows; i += TEAM) {
      const double size = MAGNITUDE(AT(i, k));
      if (size > best) best = size, where = i;
    }
    for (int i = member; KIND != LU && i < rows; i += TEAM) sum += MAGNITUDE(GIVEN(i, k));
#if TEAM > 1
    $local double* const bests = ($local double*)memory;
    $local double* const sums = bests + TEAM;
    $local int* const wheres = ($local int*)(sums + TEAM);
    for (int half_team = TEAM / 2; half_team > 0; half_team /= 2) {
      if (item >= half_team && item < 2 * half_team) bests[item] = best, sums[item] = sum, wheres[item] = where;
      SYNCHRONISE;
      if (item < half_team) {
        const double rival = bests[item + half_team];
        const int rivals = wheres[item + half_team];
        if (rival > best || (rival == best && rivals < where)) best = rival, where = rivals;
        sum += sums[item + half_team];
      }
    }
    if (item == 0) bests[0] = best, wheres[0] = where;
    SYNCHRONISE;
    best = bests[0], where = wheres[0];
#endif
    for (int j = first + member; j < last; j += TEAM) {
      const $T upper = BY_PARTS(AT(k, j));
      AT(k, j) = AT(where, j);
      AT(where, j) = upper;
    }
    if (member == 0) {
      const int upper = ORIGIN(k);
      ORIGIN(k) = ORIGIN(where);
      ORIGIN(where) = upper;
      if (width < all_cols) PIVOT(k) = where;
      JUDGE(best * rows, sum)
      is_odd = is_odd != (where != k);
    }
    SYNCHRONISE;
    // Below a zero pivot there are only zeros, which stay.
    const $T pivot = best == 0 ? NUMBER(1) : AT(k, k);
    for (int i = k + 1 + member; i < rows; i += TEAM) {
      AT(i, k) = OVER(AT(i, k), pivot);
      ELIMINATE(i, k + 1, k, k + 1)
    }
#endif
    SYNCHRONISE;
  }
  for (int i = member; KIND == LU && last == cols && i < rows; i += TEAM)
    result[second_result + matrix * rows + i] = NUMBER(ORIGIN(i));
  if (member != 0) return;
  LEAST_SHARE = least_share, IS_ODD = is_odd;
  if (KIND == LU) result[third_result + matrix] = NUMBER(is_odd ? -1 : 1);
  if (KIND != LU) result[second_result + matrix] = NUMBER(least_share > 0 ? 0 : 1);
  return;
}

#if KIND == SOLVE
if (has_teams) {
  for (int begin = (panels - 1) * width; begin >= 0; begin -= width) {
    const int end = min(begin + width, cols);
    for (int j = first + member; j < last; j += TEAM) {
      for (int i = end - 1; i >= begin; --i) {
        $T rest = AT(i, j);
        for (int k = end - 1; k > i; --k) rest = LESS_PRODUCT(rest, AT(i, k), AT(k, j));
        result[(matrix * rows + i) * sides + (j - cols)] = AT(i, j) = OVER(rest, AT(i, i));
      }
    }
    SYNCHRONISE;
    for (int i = member; i < begin; i += TEAM) ELIMINATE(i, first, begin, end)
    SYNCHRONISE;
  }
  return;
}
#endif
if (number >= items) return;
#if KIND == SOLVE
$global $T* const column = result + matrix * rows * sides + within;
for (int i = 0; i < rows; ++i) {
  $T rest = SIDE(ORIGIN(i), within);
  for (int j = 0; j < i; ++j) rest = LESS_PRODUCT(rest, AT(i, j), column[j * sides]);
  column[i * sides] = rest;
}
for (int i = rows - 1; i >= 0; --i) {
  $T rest = column[i * sides];
  for (int j = rows - 1; j > i; --j) rest = LESS_PRODUCT(rest, AT(i, j), column[j * sides]);
  column[i * sides] = OVER(rest, AT(i, i));
}
#elif KIND == PIVOTS
result[number] = within == 0 && IS_ODD ? -AT(0, 0) : AT(within, within);
#else
result[number] = AT(within / cols, within % cols);
#endif
