// A stable merge sort. In the first pass a work-item finds one key's place in its run, by counting.
if (width == 0) {
  const Index row = place / length * length, own = place - row, first = own / RUN * RUN;
  const $T key = p0[place];
  Index rank = first;
  for (Index i = first; i < min(first + RUN, length); ++i)
    rank += i < own ? !@sorts_before(key, p0[row + i]) : @sorts_before(p0[row + i], key);
  to[row + rank] = key;
  if (POSITIONS) positions_to[row + rank] = own;
  return;
}
// In each later one it writes a piece of two runs' merger. A search tells how much of each run comes before that.
const Index pieces = (length + PIECE - 1) / PIECE, row = place / pieces * length, start = place % pieces * PIECE;
const Index left = start & -(2 * width), middle = min(left + width, length), right = min(middle + width, length);
Index a = max(left, start - (right - middle)), most = min(start, middle);
while (a < most) {
  const Index guess = (a + most) / 2;
  if (@sorts_before(from[row + middle + (start - guess - 1)], from[row + guess])) most = guess;
  else a = guess + 1;
}
for (Index b = middle + (start - a), i = start; i < min(start + PIECE, right); ++i) {
  const bool is_second = a == middle || (b < right && @sorts_before(from[row + b], from[row + a]));
  const Index taken = row + (is_second ? b++ : a++);
  to[row + i] = from[taken];
  if (POSITIONS) positions_to[row + i] = positions_from[taken];
}
