// A group computes one block of the result, over one part of k. A work-item has ROWS neighbouring rows of each panel,
// and VECTORS vectors of columns, spread out so that neighbours have neighbouring ones.
#define ITEMS (GROUP_M * GROUP_N)
#define TURNS (A_BLOCK != A_PANEL || B_BLOCK != B_PANEL)
#define UNROLLED _Pragma("unroll")
#define EACH_SUM UNROLLED for (int i = 0; i < ROWS; ++i) UNROLLED for (int j = 0; j < VECTORS; ++j)
#define SHARE(X) ((X##_CHUNKS + ITEMS - 1) / ITEMS)
#define EACH_CHUNK(X) \
  for (uint share = 0, chunk = item; share < SHARE(X); ++share, chunk += ITEMS) \
    if (X##_CHUNKS % ITEMS == 0 || chunk < X##_CHUNKS)
#define FETCH_A(start) A_fetch(a + (start) * a_col, a_row, a_col, rows, min(end - (start), (Index)DEPTH), chunk)
#define FETCH_B(start) B_fetch(b + (start) * b_row, b_col, b_row, cols, min(end - (start), (Index)DEPTH), chunk)
// A sum's place in the block, in the turn whose panel starts at `top` and `left`.
#define ROW(i) (top + y * ROWS + (i))
#define COL(j) (left + (x + (j) * GROUP_N) * LANES)
#define OUT(i, j) (out + (ROW(i) * out_row + COL(j) * out_col))
// Adds the sums to the result, or with `is_first` replaces it. A tile at an edge goes element by element. On a CPU
// that loop stays rolled, which saves most of the time to compile. On a GPU it would put the tile in memory.
#if ITEMS == 1
#define AT_EDGE _Pragma("nounroll")
#else
#define AT_EDGE UNROLLED
#endif
#define WRITE_SUMS(is_first) \
  if (OUT_WHOLE && ROW(ROWS - 1) < rows && COL(VECTORS - 1) + LANES <= cols) { \
    if (!(is_first)) EACH_SUM sums[i][j] = @add(sums[i][j], OUT_LOAD(OUT(i, j))); \
    EACH_SUM OUT_STORE(OUT(i, j), sums[i][j]); \
  } else { \
    union { $T whole[ROWS * VECTORS]; $S lanes[ROWS * VECTORS * LANES]; } tile; \
    EACH_SUM tile.whole[i * VECTORS + j] = sums[i][j]; \
    AT_EDGE for (int i = 0; i < ROWS; ++i) AT_EDGE for (int j = 0; j < VECTORS; ++j) AT_EDGE for (int l = 0; l < LANES; ++l) { \
      if (ROW(i) >= rows || COL(j) + l >= cols) continue; \
      const $S sum = tile.lanes[(i * VECTORS + j) * LANES + l]; \
      OUT(i, j)[l * out_col] = (is_first) ? sum : ADD(sum, OUT(i, j)[l * out_col]); \
    } \
  }

const int x = (uint)item % GROUP_N, y = (uint)item / GROUP_N;
const Index part = group / blocks, first_row = group % blocks / across * A_BLOCK, first_col = group % across * B_BLOCK;
const Index begin = part * part_length, end = min(begin + part_length, k);
const int rows = min(m - first_row, (Index)A_BLOCK), cols = min(n - first_col, (Index)B_BLOCK);
a += first_row * a_row;
b += first_col * b_col;
out += part * out_part + first_row * out_row + first_col * out_col;

$T sums[ROWS][VECTORS];
EACH_SUM sums[i][j] = $0;
#if A_STAGED
LOCAL $S a_slab[A_SLAB] __attribute__((aligned(SLAB_ALIGNMENT)));
#endif
#if B_STAGED
LOCAL $S b_slab[B_SLAB] __attribute__((aligned(SLAB_ALIGNMENT)));
#endif
#if A_STAGED && PREFETCH
A_Chunk a_next[SHARE(A)];
UNROLLED EACH_CHUNK(A) a_next[share] = FETCH_A(begin);
#endif
#if B_STAGED && PREFETCH
B_Chunk b_next[SHARE(B)];
UNROLLED EACH_CHUNK(B) b_next[share] = FETCH_B(begin);
#endif

for (Index start = begin; start < end; start += DEPTH) {
  // Slabs are filled up with zeros, so that a GPU's steps are all alike and unroll whole.
#if A_STAGED && B_STAGED && !TURNS
  const int depth = DEPTH;
#else
  const int depth = min(end - start, (Index)DEPTH);
#endif
#if A_STAGED && PREFETCH
  UNROLLED EACH_CHUNK(A) A_deposit(a_slab, chunk, a_next[share]);
#elif A_STAGED
  EACH_CHUNK(A) if (A_P(chunk) < depth) A_deposit(a_slab, chunk, FETCH_A(start));
#endif
#if B_STAGED && PREFETCH
  UNROLLED EACH_CHUNK(B) B_deposit(b_slab, chunk, b_next[share]);
#elif B_STAGED
  EACH_CHUNK(B) if (B_P(chunk) < depth) B_deposit(b_slab, chunk, FETCH_B(start));
#endif
#if ITEMS > 1 && (A_STAGED || B_STAGED)
  $barrier;
#endif
#if A_STAGED && PREFETCH
  if (start + DEPTH < end) UNROLLED EACH_CHUNK(A) a_next[share] = FETCH_A(start + DEPTH);
#endif
#if B_STAGED && PREFETCH
  if (start + DEPTH < end) UNROLLED EACH_CHUNK(B) b_next[share] = FETCH_B(start + DEPTH);
#endif

  for (int left = 0; left < (TURNS ? cols : 1); left += B_PANEL) {
    for (int top = 0; top < (TURNS ? rows : 1); top += A_PANEL) {
#if TURNS
      EACH_SUM sums[i][j] = $0;
#endif
      // An operand that is not staged is read where it lies, and its last line stands in for those beyond.
#if A_STAGED
      TO_LOCAL const $S* a_panel = a_slab + (top / A_PANEL * DEPTH * A_PITCH + y * ROWS);
#define READ_A(i) a_panel[p * A_PITCH + (i)]
#else
      $global const $S* a_lines[ROWS];
      UNROLLED for (int i = 0; i < ROWS; ++i) a_lines[i] = a + (min(ROW(i), rows - 1) * a_row + start * a_col);
#define READ_A(i) TRUTH(a_lines[i][p * a_col])
#endif
#if B_STAGED
      TO_LOCAL const $S* b_panel = b_slab + (left / B_PANEL * DEPTH * B_PITCH + x * LANES);
#define EACH_WAY
#define READ_B(j) *(TO_LOCAL const $T*)(b_panel + (p * B_PITCH + (j) * GROUP_N * LANES))
#else
      // The loop is written out for tiles within b and for those at its edge, so that it has no test within.
      const bool is_whole = B_WHOLE && COL(VECTORS - 1) + LANES <= cols;
#define EACH_WAY UNROLLED for (int whole = 0; whole < 2; ++whole) if (whole == is_whole)
#define READ_B(j) @truth_of_byte(whole \
    ? B_LOAD(b + ((start + p) * b_row + COL(j) * b_col)) \
    : GATHER(b + ((start + p) * b_row + min(COL(j), cols - 1) * b_col), b_col, max(cols - COL(j), 1)))
#endif
      EACH_WAY {
#pragma unroll UNROLL
        for (int p = 0; p < depth; ++p) {
          $T of_b[VECTORS];
          UNROLLED for (int j = 0; j < VECTORS; ++j) of_b[j] = READ_B(j);
          EACH_SUM sums[i][j] = @multiply_add(($T)(READ_A(i)), of_b[j], sums[i][j]);
        }
      }
#if TURNS
      // The registers are wanted for the next turn, so between steps the result holds the sums.
      WRITE_SUMS(start == begin)
#endif
    }
  }
#if ITEMS > 1 && (A_STAGED || B_STAGED)
  $barrier;
#endif
}

#if !TURNS
const int top = 0, left = 0;
WRITE_SUMS(true)
#endif
