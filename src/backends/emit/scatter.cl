// Combines `value` with the element at `byte` of `target`, whatever others do to it meanwhile. An element of less than
// four bytes is part of a word. The first guess of the word may be wrong, and then the swap tells what it is.
$global Word* const word = ($global Word*)(target + byte / sizeof(Word) * sizeof(Word));
const int shift = 8 * (byte % sizeof(Word));
union { $T value; $U bits; } cell;
for (Word expected = 0, seen;; expected = seen) {
  cell.bits = expected >> shift;
  cell.value = $fn(@truth_of_byte(cell.value), @truth_of_byte(value));
  seen = SWAP(word, expected, (expected & ~((Word)($U)-1 << shift)) | (Word)cell.bits << shift);
  if (seen == expected) break;
}
