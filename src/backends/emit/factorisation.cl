// On the way up a team factorises a matrix in scratch memory, and each member takes every TEAM-th row. On the way down a
// work-item solves for one column, or copies one element of the factors to the result.
#if IS_COMPLEX
#define LESS_PRODUCT(c, a, b) \
  $C((c).x - fma((a).x, (b).x, -(a).y * (b).y), (c).y - fma((a).x, (b).y, (a).y * (b).x))
#define OVER(a, b) @divide(a, b)
#define CONJUGATE(a) $C((a).x, -(a).y)
#define MAGNITUDE(a) (fabs((a).x) + fabs((a).y))
#define REAL(a) (a).x
#define NUMBER(a) $C((double)(a), 0)
#else
#define LESS_PRODUCT(c, a, b) fma(-(a), b, c)
#define OVER(a, b) ((a) / (b))
#define CONJUGATE(a) (a)
#define MAGNITUDE(a) fabs(a)
#define REAL(a) (a)
#define NUMBER(a) (double)(a)
#endif
#if TEAM > 1
#define SYNCHRONISE $barrier
#else
#define SYNCHRONISE
#endif
#define GIVEN(i, j) p0[matrix * stride0_0 + (i) * stride0_1 + (j) * stride0_2]
#define AT(i, j) work[((j) * rows + (i)) * spacing]
#define ORIGIN(i) origins[(i) * spacing]

const Index number = group * GROUP + item;
const Index each = phase == UP ? TEAM : KIND == SOLVE ? sides : KIND == PIVOTS ? cols : rows * cols;
const Index matrix = number / each, member = number - matrix * each;
$global $T* const work = ($global $T*)scratch + matrix * (spacing == 1 ? rows * cols : 1);
$global int* const origins = ($global int*)(scratch + at_origins) + matrix * (spacing == 1 ? rows : 1);

if (phase == UP) {
  for (int i = member; i < rows; i += TEAM) {
    ORIGIN(i) = i;
    for (int j = 0; j < cols; ++j) AT(i, j) = KIND == CHOLESKY && j > i ? NUMBER(0) : GIVEN(i, j);
  }
  SYNCHRONISE;
  bool is_sound = true, is_odd = false;
  for (int k = 0; k < cols; ++k) {
#if KIND == CHOLESKY
    const double square = REAL(AT(k, k)), root = sqrt(square);
    is_sound = is_sound && square > fabs(REAL(GIVEN(k, k))) * (LEAST_SHARE * rows) + LEAST_PIVOT;
    SYNCHRONISE;
    for (int i = k + member; i < rows; i += TEAM) AT(i, k) = i == k ? NUMBER(root) : AT(i, k) / root;
    SYNCHRONISE;
    for (int i = k + 1 + member; i < rows; i += TEAM) {
      const $T factor = AT(i, k);
      for (int j = k + 1; j <= i; ++j) {
        const $T mirrored = CONJUGATE(AT(j, k));
        AT(i, j) = LESS_PRODUCT(AT(i, j), factor, mirrored);
      }
    }
#else
    double best = -1;
    int where = k;
    for (int i = k + member; i < rows; i += TEAM) {
      const double size = MAGNITUDE(AT(i, k));
      if (size > best) best = size, where = i;
    }
#if TEAM > 1
    $local double* const bests = ($local double*)memory;
    $local int* const wheres = ($local int*)(bests + TEAM);
    for (int half_team = TEAM / 2; half_team > 0; half_team /= 2) {
      if (item >= half_team && item < 2 * half_team) bests[item] = best, wheres[item] = where;
      SYNCHRONISE;
      if (item < half_team) {
        const double rival = bests[item + half_team];
        const int rivals = wheres[item + half_team];
        if (rival > best || (rival == best && rivals < where)) best = rival, where = rivals;
      }
    }
    if (item == 0) bests[0] = best, wheres[0] = where;
    SYNCHRONISE;
    best = bests[0], where = wheres[0];
#endif
    for (int j = member; j < cols; j += TEAM) {
      const $T upper = AT(k, j);
      AT(k, j) = AT(where, j);
      AT(where, j) = upper;
    }
    if (member == 0) {
      const int upper = ORIGIN(k);
      ORIGIN(k) = ORIGIN(where);
      ORIGIN(where) = upper;
      double sum = 0;
      for (int i = 0; KIND == SOLVE && i < rows; ++i) sum += MAGNITUDE(GIVEN(i, k));
      is_sound = is_sound && best > sum * (LEAST_SHARE * rows) + LEAST_PIVOT;
      is_odd = is_odd != (where != k);
    }
    SYNCHRONISE;
    // Below a zero pivot there are only zeros, which stay.
    const $T pivot = best == 0 ? NUMBER(1) : AT(k, k);
    for (int i = k + 1 + member; i < rows; i += TEAM) {
      const $T factor = OVER(AT(i, k), pivot);
      AT(i, k) = factor;
      for (int j = k + 1; j < cols; ++j) AT(i, j) = LESS_PRODUCT(AT(i, j), factor, AT(k, j));
    }
#endif
    SYNCHRONISE;
  }
  for (int i = member; KIND == LU && i < rows; i += TEAM) result[second_result + matrix * rows + i] = NUMBER(ORIGIN(i));
  if (member != 0) return;
  if (KIND == LU) result[third_result + matrix] = NUMBER(is_odd ? -1 : 1);
  if (KIND == PIVOTS && is_odd) AT(0, 0) = -AT(0, 0);
  if (KIND == SOLVE || KIND == CHOLESKY) result[second_result + matrix] = NUMBER(is_sound ? 0 : 1);
  return;
}

if (number >= items) return;
#if KIND == SOLVE
$global $T* const column = result + matrix * rows * sides + member;
for (int i = 0; i < rows; ++i) {
  $T rest = SIDE(ORIGIN(i));
  for (int j = 0; j < i; ++j) rest = LESS_PRODUCT(rest, AT(i, j), column[j * sides]);
  column[i * sides] = rest;
}
for (int i = rows - 1; i >= 0; --i) {
  $T rest = column[i * sides];
  for (int j = rows - 1; j > i; --j) rest = LESS_PRODUCT(rest, AT(i, j), column[j * sides]);
  column[i * sides] = OVER(rest, AT(i, i));
}
#else
result[number] = KIND == PIVOTS ? AT(member, member) : AT(member / cols, member % cols);
#endif
