// What each operation of ir/ops.def does on a GPU, and the helpers that kernels are made of.
//
// A line "//: names : kinds" opens a function, which serves those names for those kinds of dtype: bool, signed,
// unsigned, float and complex. The first that matches is used. With "name=builtin", $fn is the builtin. After the
// kinds, "scalar" has vectors done lane by lane, and "scalar32" those of float32; "fast" is only for float32 under
// fast_math.
//
// $T is the type, a vector or a scalar, and $S its element. With as many lanes: $B is a boolean, which is 0 or 1;
// $I and $U are the signed and unsigned integers of $T's width; $W is the type in which $T's arithmetic wraps.
// $R is the real part of a complex number, which is never a vector, and $C(x, y) makes one. $N is the number of
// lanes, or nothing; $x selects the first; $top is the highest bit. $0 and $1 are constants of $T, and $(1.5) one of
// $S or $R. $global and $barrier are the dialect's, and $local marks a pointer to local memory. @name is another function
// for the same type. truth$N makes a $B of a comparison.

// Comparison. Complex numbers are in lexical order, and a NaN in either part fails every test.

//: equal=== not_equal=!= less=< less_equal=<= greater=> greater_equal=>= : bsuf
$B $self($T a, $T b) { return truth$N(a $fn b); }
//: equal : c
$B $self($T a, $T b) { return a.x == b.x && a.y == b.y; }
//: not_equal : c
$B $self($T a, $T b) { return !@equal(a, b); }
//: less : c
$B $self($T a, $T b) { return (a.x < b.x && !isnan(a.y) && !isnan(b.y)) || (a.x == b.x && a.y < b.y); }
//: less_equal : c
$B $self($T a, $T b) { return @less(a, b) || @equal(a, b); }
//: greater : c
$B $self($T a, $T b) { return @less(b, a); }
//: greater_equal : c
$B $self($T a, $T b) { return @less_equal(b, a); }

//: isnan isinf isfinite signbit : f
$B $self($T a) { return truth$N($fn(a)); }
//: isnan=0 isinf=0 isfinite=1 : bsu
$B $self($T a) { return ($B)$fn; }
//: isnan isinf : c
$B $self($T a) { return $fn(a.x) || $fn(a.y); }
//: isfinite : c
$B $self($T a) { return isfinite(a.x) && isfinite(a.y); }

// In memory, any byte but zero is true.
//: truth_of_byte : b
$T $self($T a) { return min(a, $1); }

//: where : bsuf
$T $self($B c, $T a, $T b) { return convert_$I(c) != ($I)0 ? a : b; }
//: where : c
$T $self($B c, $T a, $T b) { return c ? a : b; }

//: maximum=max minimum=min fmax=max fmin=min : bsu
$T $self($T a, $T b) { return $fn(a, b); }
//: maximum=>= minimum=<= : f
$T $self($T a, $T b) { return a $fn b || isnan(a) ? a : b; }
//: fmax=>= fmin=<= : f
$T $self($T a, $T b) { return a $fn b || isnan(b) ? a : b; }
//: maximum : c
$T $self($T a, $T b) { return @greater_equal(a, b) || @isnan(a) ? a : b; }
//: minimum : c
$T $self($T a, $T b) { return @less_equal(a, b) || @isnan(a) ? a : b; }
//: fmax : c
$T $self($T a, $T b) { return @greater_equal(a, b) || @isnan(b) ? a : b; }
//: fmin : c
$T $self($T a, $T b) { return @less_equal(a, b) || @isnan(b) ? a : b; }

// In a search, a NaN beats every number.

//: argmax : bsufc
$B $self($T a, $T b) { return @greater(a, b) | @less_boolean(@isnan(b), @isnan(a)); }
//: argmin : bsufc
$B $self($T a, $T b) { return @less(a, b) | @less_boolean(@isnan(b), @isnan(a)); }
//: less_boolean : bsufc
$B $self($B a, $B b) { return truth$N(a < b); }

// In a sort, NaNs come last: complex numbers go by which parts are NaN, and then by the others.
//: sorts_before : bsuf
$B $self($T a, $T b) { return a < b || (@isnan(b) && !@isnan(a)); }
// From an element's bits, a number that orders it as `sorts_before` does.
//: radix_key : bu
$U $self($U a) { return a; }
//: radix_key : s
$U $self($U a) { return a ^ ($U)1 << $top; }
//: radix_key : f
$U $self($U a) {
  const $U sign = ($U)1 << $top, size = a & ~sign, infinity = ($U)($top == 31 ? 0x7f800000UL : 0x7ffUL << 52);
  return size > infinity ? ~($U)0 : a == size ? sign + size : sign - size;
}
// The same, but -0 comes before +0, so that the element can be told from its key. All NaNs are one.
//: distinct_key from_distinct_key : bsu
$U $self($U a) { return @radix_key(a); }
//: distinct_key : f
$U $self($U a) { return @radix_key(a) - (a >> $top != 0 && @radix_key(a) != ~($U)0); }
//: from_distinct_key : f
$U $self($U a) { return a >> $top != 0 ? a ^ ($U)1 << $top : ~a; }
//: sorts_before : c
$B $self($T a, $T b) {
  const int first = 2 * (a.x != a.x) + (a.y != a.y), second = 2 * (b.x != b.x) + (b.y != b.y);
  return first != second ? first < second : a.x < b.x || (!(a.x > b.x) && a.y < b.y);
}

// Arithmetic. That of integers is done without a sign, so that it wraps and is never undefined.

//: wrap : su
$W $self($T a) { return convert_$W(a); }
//: add=| multiply=& logical_and=& logical_or=| logical_xor=^ : b
$T $self($T a, $T b) { return a $fn b; }
//: add=+ subtract=- multiply=* : su
$T $self($T a, $T b) { return convert_$T(@wrap(a) $fn @wrap(b)); }
//: divide : f fast
$T $self($T a, $T b) { return native_divide(a, b); }
//: add=+ subtract=- multiply=* divide=/ : f
$T $self($T a, $T b) { return a $fn b; }
//: add=+ subtract=- : c
$T $self($T a, $T b) { return a $fn b; }
//: multiply : c
$T $self($T a, $T b) { return $C(fma(a.x, b.x, -(a.y * b.y)), fma(a.x, b.y, a.y * b.x)); }
//: divide : c
$T $self($T a, $T b) {
  // Smith's method: scaling by the divisor's larger part keeps the intermediates in range.
  if (b.x == 0 && b.y == 0) return a / fabs(b.x);
  const bool is_flat = fabs(b.x) >= fabs(b.y);
  const $R ratio = is_flat ? b.y / b.x : b.x / b.y;
  const $R scale = 1 / (is_flat ? b.x + b.y * ratio : b.y + b.x * ratio);
  if (is_flat) return $C(a.x + a.y * ratio, a.y - a.x * ratio) * scale;
  return $C(a.x * ratio + a.y, a.y * ratio - a.x) * scale;
}

// For products of matrices and for fast_math: it may round once or twice.
//: multiply_add : f
$T $self($T a, $T b, $T c) {
// PoCL's own mad is never fused.
#ifdef POCL_DEVICE_ADDRESS_BITS
#pragma OPENCL FP_CONTRACT ON
  return a * b + c;
#else
  return mad(a, b, c);
#endif
}
//: multiply_add : bsuc
$T $self($T a, $T b, $T c) { return @add(@multiply(a, b), c); }

//: square : sufc
$T $self($T a) { return @multiply(a, a); }
//: negative : su
$T $self($T a) { return @subtract($0, a); }
//: negative : fc
$T $self($T a) { return -a; }
//: conjugate : c
$T $self($T a) { return $C(a.x, -a.y); }
//: absolute : s
$T $self($T a) { return a < $0 ? @negative(a) : a; }
//: absolute=fabs floor ceil trunc rint : f
$T $self($T a) { return $fn(a); }
//: rint : c
$T $self($T a) { return $C(rint(a.x), rint(a.y)); }
//: absolute : c
$R $self($T a) {
  const $R greater = fmax(fabs(a.x), fabs(a.y));
  return @isinf(a) || fmin(fabs(a.x), fabs(a.y)) < greater * $(0x1p-60) ? greater : hypot(a.x, a.y);
}
//: positive conjugate absolute floor ceil trunc truth_of_byte : bsufc
$T $self($T a) { return a; }

//: reciprocal : s
$T $self($T a) { return a == $0 ? @left_shift(($T)($top > 15), ($T)$top) : @quotient($1, a); }
//: reciprocal : u
$T $self($T a) { return @quotient($1, a); }
//: reciprocal : f
$T $self($T a) { return @divide($1, a); }
//: reciprocal : c
$T $self($T a) {
  const bool is_flat = fabs(a.y) <= fabs(a.x);
  const $R ratio = is_flat ? a.y / a.x : a.x / a.y;
  return is_flat ? $C(1, -ratio) / (a.x + a.y * ratio) : $C(ratio, -1) / (a.x * ratio + a.y);
}
//: inverse : c
$T $self($T a) { return a.x == 0 && a.y == 0 ? $C(1 / fabs(a.x), a.y / a.x) : @reciprocal(a); }

//: sign : suf
$T $self($T a) { return a > $0 ? $1 : a < $0 ? ($T)-1 : a == $0 ? $0 : a; }
//: sign : c
$T $self($T a) {
  const $R length = @absolute(a);
  if (isnan(length) || (isinf(a.x) && isinf(a.y))) return ($T)NAN;
  if (isinf(a.x)) return $C(copysign($(1.0), a.x), 0);
  if (isinf(length)) return $C(0, copysign($(1.0), a.y));
  return length == 0 ? $0 : a / length;
}

// Integer division. Dividing by zero gives zero, and the lowest value by -1 gives itself.

//: quotient : s
$T $self($T a, $T b) {
  const $T divisor = b == $0 || b == ($T)-1 ? $1 : b;
  return b == divisor ? ($T)(a / divisor) : @multiply(a, b);
}
//: quotient floor_divide : u
$T $self($T a, $T b) { return b == $0 ? $0 : ($T)(a / max(b, $1)); }
//: fmod : su
$T $self($T a, $T b) { return b == $0 ? $0 : @subtract(a, @multiply(@quotient(a, b), b)); }
//: remainder : su
$T $self($T a, $T b) {
  const $T left = @fmod(a, b);
  return left != $0 && (left < $0) != (b < $0) ? @add(left, b) : left;
}
//: floor_divide : s
$T $self($T a, $T b) {
  const $T left = @fmod(a, b);
  return @subtract(@quotient(a, b), left != $0 && (left < $0) != (b < $0) ? $1 : $0);
}

//: fmod : f scalar
$T $self($T a, $T b) { return fmod(a, b); }
//: remainder : f
$T $self($T a, $T b) {
  const $T left = @fmod(a, b);
  return left == $0 ? copysign($0, b) : (left < $0) != (b < $0) ? left + b : left;
}
//: floor_divide : f
$T $self($T a, $T b) {
  const $T left = @fmod(a, b);
  const $T nearly = (a - left) / b - (left != $0 && (left < $0) != (b < $0) ? $1 : $0);
  const $T below = floor(nearly);
  return b == $0 ? a / b : nearly == $0 ? copysign($0, a / b) : nearly - below > $(0.5) ? below + $1 : below;
}

//: power : su scalar
$T $self($T a, $T b) {
  $T result = 1;
  for ($U bits = b; bits != 0; bits >>= 1, a = @multiply(a, a)) result = bits & 1 ? @multiply(result, a) : result;
  return result;
}
//: gcd : su scalar
$T $self($T a, $T b) {
  $U x = @absolute(a);
  for ($U y = @absolute(b); y != 0;) {
    const $U left = x % y;
    x = y;
    y = left;
  }
  return x;
}
//: lcm : su scalar
$T $self($T a, $T b) { return @multiply(($U)@absolute(a) / max(($U)@gcd(a, b), ($U)1), @absolute(b)); }

// Bits. A count that is negative or too large shifts every bit out.

//: bitwise_and=& bitwise_or=| bitwise_xor=^ : bsu
$T $self($T a, $T b) { return a $fn b; }
//: invert logical_not : b
$T $self($T a) { return a ^ $1; }
//: invert : su
$T $self($T a) { return ~a; }
//: left_shift : su
$T $self($T a, $T b) { return @wrap(b) <= ($W)$top ? convert_$T(@wrap(a) << @wrap(b)) : $0; }
//: right_shift : s
$T $self($T a, $T b) { return a >> (@wrap(b) <= ($W)$top ? b : ($T)$top); }
//: right_shift : u
$T $self($T a, $T b) { return b <= ($T)$top ? ($T)(a >> b) : $0; }
//: bitwise_count : su
$B $self($T a) { return convert_$B(popcount(convert_$U(@absolute(a)))); }

// Functions

//: sqrt exp exp2 log log2 log10 sin cos tan : f fast
$T $self($T a) { return native_$fn(a); }

// A GPU does a vector lane by lane anyway. PoCL 3.1's vector forms of these are wrong: float32 sin, cos and tan
// beside a huge angle, and pow of a subnormal or to a huge power.
//: sin cos tan : f scalar32
$T $self($T a) { return $fn(a); }
//: power=pow : f scalar
$T $self($T a, $T b) { return $fn(a, b); }

//: sqrt cbrt exp exp2 expm1 log log2 log10 log1p sinh cosh tanh : f
$T $self($T a) { return $fn(a); }
//: arcsin=asin arccos=acos arctan=atan arcsinh=asinh arccosh=acosh arctanh=atanh : f
$T $self($T a) { return $fn(a); }
// NVIDIA's hypot overflows for the greatest number and a tiny one.
//: hypot : f
$T $self($T a, $T b) {
  const $T greater = fmax(fabs(a), fabs(b));
  return fmin(fabs(a), fabs(b)) < greater * $(0x1p-60) ? greater : hypot(a, b);
}
//: arctan2=atan2 copysign nextafter : f
$T $self($T a, $T b) { return $fn(a, b); }
//: small_power : f
$T $self($T a, $T b) {
  // Within 2 ULP, where pow may be 16 off and takes ten times as long.
  if (b$x == 3) return a * a * a;
  return b$x == 4 ? (a * a) * (a * a) : @power(a, b);
}
// A partial product that neither overflows nor underflows, in any order: a mantissa and an exponent, as a complex number.
//: scaled : c
$T $self($R a) {
  int exponent = 0;
  const $R mantissa = frexp(a, &exponent);
  return $C(mantissa, ($R)(isfinite(a) ? exponent : 0));
}
//: scaled_product : c
$T $self($T a, $T b) {
  const $R product = a.x * b.x;
  const bool is_low = fabs(product) < $(0.5);
  return $C(is_low ? product + product : product, a.y + b.y - ($R)is_low);
}
//: unscaled : c
$R $self($T a) { return ldexp(a.x, (int)clamp(a.y, $(-9999.0), $(9999.0))); }
//: ldexp : f
$T $self($T a, $T b) { return ldexp(a, convert_int$N(clamp(b, $(-9999.0), $(9999.0)))); }
//: logaddexp : f
$T $self($T a, $T b) { return a == b ? a + $(0.693147180559945309417) : @maximum(a, b) + @log1p(@exp(-fabs(a - b))); }
//: logaddexp2 : f
$T $self($T a, $T b) { return a == b ? a + $1 : @maximum(a, b) + $(1.442695040888963407360) * @log1p(@exp2(-fabs(a - b))); }

//: sqrt : c
$T $self($T a) {
  if (isinf(a.y)) return $C(INFINITY, a.y);
  if (isinf(a.x)) return a.x < 0 ? $C(fabs(a.y - a.y), copysign(a.x, a.y)) : $C(a.x, copysign(a.y - a.y, a.y));
  if (a.x == 0 && a.y == 0) return $C(0, a.y);
  // Scaled by an even power of two, so that the sum neither overflows nor loses bits.
  const $R size = fmax(fabs(a.x), fabs(a.y));
  const $R scale = size > $(0x1p100) ? $(0.25) : size < $(0x1p-100) ? $(0x1p30) : $(1.0);
  const $T z = a * (scale * scale);
  const $R larger = sqrt((fabs(z.x) + hypot(z.x, z.y)) / 2) / scale;
  const $R smaller = fabs(a.y) / (2 * larger);
  return a.x >= 0 ? $C(larger, copysign(smaller, a.y)) : $C(smaller, copysign(larger, a.y));
}
//: exp : c
$T $self($T a) {
  if (a.y == 0) return $C(exp(a.x), a.y);
  if (isinf(a.x) && !isfinite(a.y)) return a.x < 0 ? $C(0, copysign($(0.0), a.y)) : $C(a.x, NAN);
  const $T turn = $C(cos(a.y), sin(a.y));
  // In two steps where the length alone would overflow.
  return isinf(exp(a.x)) ? turn * exp(a.x / 2) * exp(a.x / 2) : turn * exp(a.x);
}

// Philox4x32-10: words 0 and 1, or 2 and 3, for a counter's halves and a key.
//: philox_low=0 philox_high=1 : u scalar
$T $self($T a, $T b, $T k) {
  uint x0 = a, x1 = a >> 32, x2 = b, x3 = b >> 32, k0 = k, k1 = k >> 32;
#pragma unroll
  for (int round = 0; round < 10; ++round, k0 += 0x9E3779B9U, k1 += 0xBB67AE85U) {
    const ulong left = (ulong)x0 * 0xD2511F53U, right = (ulong)x2 * 0xCD9E8D57U;
    x0 = (uint)(right >> 32) ^ x1 ^ k0;
    x2 = (uint)(left >> 32) ^ x3 ^ k1;
    x1 = right;
    x3 = left;
  }
  return $fn ? x2 | (ulong)x3 << 32 : x0 | (ulong)x1 << 32;
}
//: philox_below : u scalar
$T $self($T a, $T b, $T k) {
  // Lemire's method: the high half of the product is uniform once a few low halves are rejected.
  for ($T attempt = 0;; ++attempt) {
    const $T bits = @philox_low(a, attempt, k);
    if (b == 0) return bits;
    if (bits * b >= b || bits * b >= -b % b) return mul_hi(bits, b);
  }
}

// float16 is held as its bits.

//: from_half : f scalar
float $self(ushort a) { return vload_half(0, (const half*)&a); }
//: to_half : f scalar
ushort $self($T a) {
  // Rounded to odd, a float keeps all that the second rounding needs to know.
  const float near = a;
  const uint odd = (as_uint(near) - (fabs(near) > fabs(a))) | (near != a);
  ushort bits;
  vstore_half_rte(as_float(odd), 0, (half*)&bits);
  return bits;
}

// n / d for n under half the range, from a magic number and a shift: see `Divisor`.

//: divide_by : s
$T $self($T n, $U magic, int shift) { return (mul_hi(($U)n, magic) + ($U)n) >> shift; }
