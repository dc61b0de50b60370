// A work-item leaps to its first output by doubling, and from there by a leap that the host has worked out.
#define MULTIPLY_ADD(to, a, b, c) { \
  const ulong low = a##_low * b##_low + c##_low; \
  to##_high = mul_hi(a##_low, b##_low) + a##_low * b##_high + a##_high * b##_low + c##_high + (low < c##_low); \
  to##_low = low; \
}
const ulong zero_low = 0, zero_high = 0;
const Index first = place * spacing;
for (Index steps = first + 1; steps != 0; steps /= 2) {
  if (steps % 2 == 1) MULTIPLY_ADD(state, state, factor, addend)
  MULTIPLY_ADD(addend, addend, factor, addend)
  MULTIPLY_ADD(factor, factor, factor, zero)
}
for (Index i = first, left = each; i < count && left > 0; i += stride, --left) {
  const ulong folded = state_high ^ state_low, turn = state_high >> 58;
  const ulong bits = folded >> turn | folded << (-turn & 63);
  result[i] = OUTPUT(bits);
  MULTIPLY_ADD(state, state, leap_factor, leap_addend)
}
