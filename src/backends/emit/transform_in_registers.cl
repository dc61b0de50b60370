// One pass of Stockham's transform, whose radix is a power of two. A work-item holds 16 elements of its piece, `team` apart,
// and takes them through four levels of butterflies. Local memory serves only to swap elements between such stages, eight
// bytes at a time, so a tile has 16 elements for each work-item in either precision.
#define EACH_HELD _Pragma("unroll") for (int e = 0; e < 16; ++e)
#define REVERSED(e) (((e) & 1) << 3 | ((e) & 2) << 1 | ((e) & 4) >> 1 | (e) >> 3)
// Places that are any power of two apart fall in different banks.
#define BANKED(at) ((at) ^ (((at) >> 4 ^ (at) >> 8) & 15))
#define SWAP(Part, part) \
  EACH_HELD { \
    const int r = ((first - k + (e & (15 >> levels)) * team) << levels) + k + done * (REVERSED(e) & ((1 << levels) - 1)); \
    (($local Part*)memory)[BANKED(column * radix + r)] = held[e] part; \
  } \
  $barrier; \
  EACH_HELD held[e] part = (($local Part*)memory)[BANKED(next_column * radix + next_first + e * team)]; \
  $barrier;

$T held[16];
{
  LOCATE(LOADS_ALONG)
  EACH_HELD LOAD(held[e], first + e * team)
}
{
  const int next_column = COLUMN(STORES_ALONG), next_first = FIRST(STORES_ALONG);
  int column = COLUMN(LOADS_ALONG), first = FIRST(LOADS_ALONG);
  // Transforms of length `done` are finished. The first stage has the levels that are left over.
  int done = 1, levels = radix & 0x2222 ? 1 : radix & 0x4444 ? 2 : radix & 0x8888 ? 3 : 4;
  while (true) {
    const int k = first & (done - 1), step = radix / done;
#pragma unroll
    for (int level = 0; level < 4; ++level) {
      if (level >= levels) break;
      const int apart = 8 >> level;
      EACH_HELD {
        if (e & apart) continue;
        const $T root = roots[at_roots + (k + done * (REVERSED(e) & ((1 << level) - 1))) * (step >> (level + 1))];
        const $T turned = TIMES(held[e | apart], root);
        held[e | apart] = held[e] - turned;
        held[e] = held[e] + turned;
      }
    }
    if (done << levels == radix) break;
#if IS_SINGLE
    SWAP($T, )
#else
    SWAP($R, .x)
    SWAP($R, .y)
#endif
    column = next_column, first = next_first;
    done <<= levels, levels = 4;
  }
}
LOCATE(STORES_ALONG)
EACH_HELD STORE(held[e], first + REVERSED(e) * team)
