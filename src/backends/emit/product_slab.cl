// Stages one step of an operand in local memory. A line is a row of a or a column of b, and p counts along k.
//
// A slab holds panel after panel, each as DEPTH rows of PITCH, so that a turn reads one panel from end to end.
// It is filled in chunks: vectors along whichever axis of the operand is dense, with neighbours taking neighbours.
#define $self_SLAB ($self_BLOCK / $self_PANEL * DEPTH * $self_PITCH)
#define $self_CHUNKS ($self_BLOCK * DEPTH / $self_LANES)
#define $self_ACROSS (($self_ALONG_K ? DEPTH : $self_BLOCK) / $self_LANES)
#define $self_LINE(chunk) ($self_ALONG_K ? (chunk) / $self_ACROSS : (chunk) % $self_ACROSS * $self_LANES)
#define $self_P(chunk) ($self_ALONG_K ? (chunk) % $self_ACROSS * $self_LANES : (chunk) / $self_ACROSS)
typedef union { $T whole; $S lanes[$self_LANES]; } $self_Chunk;

// What lies beyond `lines` or `depth` is zero.
FUNCTION $self_Chunk $self_fetch($global const $S* from, Index line_stride, Index k_stride, int lines, int depth, uint chunk) {
  const int line = $self_LINE(chunk), p = $self_P(chunk);
  const int valid = line >= lines || p >= depth ? 0 : $self_ALONG_K ? depth - p : lines - line;
  $self_Chunk value;
  if ($self_WHOLE && valid >= $self_LANES) {
    value.whole = $self_LOAD(from + (line * line_stride + p * k_stride));
  } else {
#pragma unroll
    for (int i = 0; i < $self_LANES; ++i)
      value.lanes[i] = i < valid ? from[line * line_stride + p * k_stride + i] : ($S)0;
  }
  return value;
}

FUNCTION void $self_deposit(TO_LOCAL $S* slab, uint chunk, $self_Chunk value) {
  const uint line = $self_LINE(chunk);
  slab += (line / $self_PANEL * DEPTH + $self_P(chunk)) * $self_PITCH + line % $self_PANEL;
  value.whole = @truth_of_byte(value.whole);
  if ($self_ALONG_K) {
#pragma unroll
    for (int i = 0; i < $self_LANES; ++i) slab[i * $self_PITCH] = value.lanes[i];
  } else {
    *(TO_LOCAL $T*)slab = value.whole;
  }
}

