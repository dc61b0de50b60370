// SciPy's special functions on a GPU, in the form that operations.cl describes.

//: lent_erf=erf lent_erfc=erfc : f scalar
$T $self($T a) { return $fn(a); }
//: lent_ndtr : f scalar
$T $self($T a) { return erfc(a * $(-0.70710678118654752440)) / 2; }
//: lent_log_ndtr : f scalar
$T $self($T a) {
  if (!(a < -1)) return log1p(-@lent_ndtr(-a));
  if (a > -12) return log(@lent_ndtr(a));
  // The asymptotic series, before the probability underflows.
  $T series = 1;
  for (int k = 16; k > 0; --k) series = 1 - (2 * k - 1) * series / (a * a);
  return -a * a / 2 - log(-a) - $(0.91893853320467274178) + log(series);
}

// The x for which erf(x) is a, and erfc(x) is b. Each is given where it has more digits, and neither is negative.
//: invert_erf : f scalar
$T $self($T a, $T b) {
  if (a == 0 || b == 0) return b == 0 ? ($T)INFINITY : a;
  if (a < $(1e-9)) return a * $(0.88622692545275801365);
  // Winitzki's estimate has under three digits right, and each step of Halley's method trebles them.
  const $T w = a < $(0.5) ? log1p(-a * a) : log(b) + log(2 - b), c = $(4.3307) + w / 2;
  $T x = sqrt(-w / $(0.147) / (sqrt(c * c - w / $(0.147)) + c));
  if (c < 0) x = sqrt(sqrt(c * c - w / $(0.147)) - c);
  if (a < $(0.5)) {
    for (int i = 0; i < 2; ++i) {
      const $T step = (erf(x) - a) * $(0.88622692545275801365) * exp(x * x);
      x -= step / (1 + x * step);
    }
    return x;
  }
  // In the tail it solves for the logarithm, which is nearly a parabola.
  for (int i = 0; i < 3; ++i) {
    const $T tail = @lent_log_ndtr(x * $(-1.41421356237309504880)) + $(0.69314718055994530942);
    const $T slope = $(1.12837916709551257390) * exp(-x * x - tail);
    const $T step = (x < 8 ? log(erfc(x) / b) : tail - log(b)) / slope;
    x += step / (1 + step * (slope / 2 - x));
  }
  return x;
}
//: lent_erfinv : f scalar
$T $self($T a) { return fabs(a) <= 1 ? copysign(@invert_erf(fabs(a), 1 - fabs(a)), a) : ($T)NAN; }
//: lent_erfcinv : f scalar
$T $self($T a) { return a >= 0 && a <= 2 ? copysign(@invert_erf(fabs(1 - a), fmin(a, 2 - a)), 1 - a) : ($T)NAN; }
//: lent_ndtri : f scalar
$T $self($T a) { return $0 - $(1.41421356237309504880) * @lent_erfcinv(2 * a); }

//: lent_expit : f scalar
$T $self($T a) { return 1 / (1 + exp(-a)); }
//: lent_log_expit : f scalar
$T $self($T a) { return a < 0 ? a - log1p(exp(a)) : -log1p(exp(-a)); }
//: lent_logit : f scalar
$T $self($T a) { return a < $(0.3) || a > $(0.65) ? log(a / (1 - a)) : log1p(2 * a - 1) - log1p(1 - 2 * a); }
//: lent_xlogy=log lent_xlog1py=log1p : f scalar
$T $self($T a, $T b) { return a == 0 && !isnan(b) ? $0 : a * $fn(b); }
//: lent_entr : f scalar
$T $self($T a) { return a < 0 ? ($T)-INFINITY : a == 0 ? $0 : -a * log(a); }

//: lent_gamma : f scalar
$T $self($T a) { return tgamma(a); }
//: lent_gammaln : f scalar
$T $self($T a) { return isinf(a) ? a : lgamma(a); }
//: lent_psi : f scalar
$T $self($T a) {
  if (a == 0) return -1 / a;
  if (a < 0 && a == floor(a)) return ($T)NAN;
  const $T pi = $(3.14159265358979323846);
  $T x = a < 0 ? 1 - a : a, below = a < 0 ? pi / tan(pi * (a - rint(a))) : $0;
  for (; x < 10; x += 1) below += 1 / x;
  const $T s = 1 / (x * x);
  const $T far = s * ($(1.0) / 132 - s * ($(691.0) / 32760 - s / 12));
  const $T series = s * ($(1.0) / 12 - s * ($(1.0) / 120 - s * ($(1.0) / 252 - s * ($(1.0) / 240 - far))));
  return log(x) - $(0.5) / x - series - below;
}

//: lent_j0=0 lent_j1=1 : f scalar
$T $self($T a) {
  const $T x = fabs(a);
  if (x < $(1e-9)) return $fn ? a / 2 : $1;
  $T result = 0;
  if (x < 25) {
    // Bessel's integral has a periodic integrand, so the midpoint rule is exact to the last bit.
    for (int k = 0; k < 16; ++k) {
      const $T s = sin((k + $(0.5)) * $(0.09817477042468103870));
      result += $fn ? s * sin(x * s) : cos(x * s);
    }
    result /= 16;
  } else {
    // Hankel's expansion.
    $T p = 0, q = 0, term = 1;
    for (int k = 1; k < 20; k += 2) {
      p += term;
      term *= (4 * $fn - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
      q += term;
      term *= ((2 * k + 1) * (2 * k + 1) - 4 * $fn) / (8 * (k + 1) * x);
    }
    const $T sum = sin(x) + cos(x), difference = sin(x) - cos(x);
    result = ($fn ? p * difference + q * sum : p * sum - q * difference) * $(0.56418958354775628695) / sqrt(x);
  }
  return $fn && a < 0 ? -result : result;
}
