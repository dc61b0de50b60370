// Combines `value` with the element at bit `shift` of `word`, whatever others do to it meanwhile. An element of less
// than four bytes is part of a word. The first guess of the word may be wrong, and then the swap tells what it is.
union { $T value; $U bits; } cell;
bool is_seen = false;
for (Word expected = 0;; is_seen = true) {
  cell.bits = expected >> shift;
  cell.value = $fn(@truth_of_byte(cell.value), @truth_of_byte(value));
  const Word wanted = (expected & ~((Word)($U)-1 << shift)) | (Word)cell.bits << shift;
  if (is_seen && wanted == expected) break;
  const Word seen = SWAP(word, expected, wanted);
  if (seen == expected) break;
  expected = seen;
}
