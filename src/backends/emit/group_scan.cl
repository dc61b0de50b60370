// Turns each work-item's `value` into the JOIN of the `reach` values before it and its own. All of the group must call
// it. Afterwards SCANNED(i) is the result of work-item i. The steps take turns between two thirds of `sums`.
#define GROUP_SCAN(value, reach) { \
  for (int distance = 1, side = 0; distance < GROUP; distance *= 2, side ^= GROUP) { \
    sums[side + item] = value; \
    $barrier; \
    if (distance <= (reach)) value = JOIN(sums[side + item - distance], value); \
  } \
  SCANNED(item) = value; \
  $barrier; \
}
#define SCANNED(i) sums[2 * GROUP + (i)]
