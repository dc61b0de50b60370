// MT19937 from many places at once: see twister.h.
$global uint* const sequence = ($global uint*)scratch;
$global uint* const sums = sequence + LEAD * WORDS;
if (phase == JUMP) {
  // A work-item has one word of one part's first block, and one slice of the polynomial's terms.
  const Index place = group * GROUP + item, slice = place / WORDS;
  if (place >= items) return;
  $global const uint* const terms = ($global const uint*)table + slice * (WORDS / SLICES);
  $global const uint* from = sequence + WORDS + slice % SLICES * (WORDS / SLICES * 32) + place % WORDS;
  uint sum = 0;
  for (int i = 0; i < WORDS / SLICES; ++i, from += 32) {
    const uint bits = terms[i];
#pragma unroll
    for (int bit = 0; bit < 32; ++bit) sum ^= bits >> bit & 1 ? from[bit] : 0;
  }
  sums[place] = sum;
  return;
}

// A group has one part, whose last two blocks are in local memory.
#define TWIST(a, b) ((((a) & 0x80000000U) | ((b) & 0x7fffffffU)) >> 1 ^ (-((b) & 1U) & 0x9908b0dfU))
$local uint* old = ($local uint*)memory;
$local uint* next = old + WORDS;
$global uint* to = phase == LEAD_IN ? sequence : result + group * length * WORDS;
for (int i = item; i < WORDS; i += GROUP) {
  uint word = group == 0 ? p0[i] : 0;
  for (int slice = 0; group > 0 && slice < SLICES; ++slice) word ^= sums[((group - 1) * SLICES + slice) * WORDS + i];
  to[i] = old[i] = word;
}
for (Index left = min(length, blocks - group * length) - 1; left > 0; --left) {
  $barrier;
  to += WORDS;
  // A word needs the new one that is LAG before it, so a work-item has all those that lie so far apart.
  for (int i = item; i < LAG; i += GROUP) {
    uint word = old[i + WORDS - LAG];
#pragma unroll
    for (int turn = 0; turn < 3; ++turn) {
      const int at = i + turn * LAG;
      if (at >= WORDS) break;
      const uint second = at + 1 < WORDS ? old[at + 1] : old[WORDS - LAG] ^ TWIST(old[0], old[1]);
      to[at] = next[at] = word ^= TWIST(old[at], second);
    }
  }
  $local uint* const filled = next;
  next = old;
  old = filled;
}
