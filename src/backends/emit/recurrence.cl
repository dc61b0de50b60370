// A work-item filters one line, with the state of all sections in registers.
$T state[SECTIONS * ORDER];
#pragma unroll
for (int k = 0; k < SECTIONS * ORDER; ++k) state[k] = p2[k * items + place];
for (Index i = 0; i < length; ++i) {
  $T x = p0[place * from_line + i * from_step];
#pragma unroll
  for (int section = 0; section < SECTIONS; ++section) {
    $global const $T* const b = p1 + section * 2 * (ORDER + 1);
    $global const $T* const a = b + ORDER + 1;
    const int z = section * ORDER;
    const $T y = b[0] * x + state[z];
#pragma unroll
    for (int k = 1; k < ORDER; ++k)
      state[z + k - 1] = ADDS_STATE_LAST ? b[k] * x - a[k] * y + state[z + k] : state[z + k] + b[k] * x - a[k] * y;
    state[z + ORDER - 1] = b[ORDER] * x - a[ORDER] * y;
    x = y;
  }
  result[place * to_line + i * to_step] = x;
}
#pragma unroll
for (int k = 0; k < SECTIONS * ORDER; ++k) result[(length + k) * items + place] = state[k];
