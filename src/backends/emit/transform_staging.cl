// Leaves the input of a transform in scratch memory, as a library wants it.
const Index i = place / inner % length;
$T value = $C(0, 0);
if (i < given) value = INPUT(place / inner / length * outer_stride + i * stride + place % inner * inner_stride);
// A library may make anything of a spectrum that is not Hermitian.
if ((phase & READS_HALF) && (i == 0 || 2 * i == points)) value.y = 0;
if (FROM_REAL) (($global $R*)(scratch + at_to))[place] = value.x * scale;
else (($global $T*)(scratch + at_to))[place] = value * scale;
