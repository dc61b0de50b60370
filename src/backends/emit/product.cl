// Each group computes a square of the result, and each of its SIDE by SIDE work-items 4 by 4 of that, spread out so
// that neighbours write neighbours. Slabs of both operands pass through local memory.
const int x = item % SIDE, y = item / SIDE;
const Index top = group / squares * (4 * SIDE), left = group % squares * (4 * SIDE);
$T sums[4][4];
#pragma unroll
for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] = $0;

for (Index start = 0; start < k; start += DEPTH) {
  // Neighbours read along whichever axis is dense.
  for (int i = item; i < DEPTH * 4 * SIDE; i += SIDE * SIDE) {
    const int a_p = a_col == 1 ? i % DEPTH : i / (4 * SIDE), row = a_col == 1 ? i / DEPTH : i % (4 * SIDE);
    const int b_p = b_col == 1 ? i / (4 * SIDE) : i % DEPTH, col = b_col == 1 ? i % (4 * SIDE) : i / DEPTH;
    a_slab[a_p][row] = top + row < m && start + a_p < k ? @truth_of_byte(a[(top + row) * a_row + (start + a_p) * a_col]) : $0;
    b_slab[b_p][col] = left + col < n && start + b_p < k ? @truth_of_byte(b[(start + b_p) * b_row + (left + col) * b_col]) : $0;
  }
  $barrier;
  for (int p = 0; p < DEPTH; ++p) {
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      sums[i / 4][i % 4] = @multiply_add(a_slab[p][y + i / 4 * SIDE], b_slab[p][x + i % 4 * SIDE], sums[i / 4][i % 4]);
    }
  }
  $barrier;
}

#pragma unroll
for (int i = 0; i < 16; ++i) {
  const Index row = top + y + i / 4 * SIDE, col = left + x + i % 4 * SIDE;
  if (row < m && col < n) out[row * out_row + col * out_col] = sums[i / 4][i % 4];
}
