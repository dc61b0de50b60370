// What the emitter takes from OpenCL C, in the C++ of CUDA and HIP. It includes no header, since users have none.
// The vendor's prelude has defined half_to_float, float_to_half, shuffle_word, COPY_BYTES, Lanes, load_vector and
// store_vector.

typedef signed char schar;
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef long long slong;
typedef unsigned long long ulong;
typedef ushort half;
// A plain `long` has 32 bits on Windows, so no kernel has one: see `widen_longs`.
static_assert(sizeof(slong) == 8 && sizeof(ulong) == sizeof(void*), "omnum's integers and pointers have 64 bits");

#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#endif
#define INLINE static __device__ inline

// It has no arithmetic: the emitter writes that lane by lane.
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
  typename Lanes<T, N>::Type s;
  Vector() = default;
  __device__ explicit Vector(T all) {
#pragma unroll
    for (int i = 0; i < N; ++i) s[i] = all;
  }
  template <class... Rest> __device__ Vector(T first, T second, Rest... rest) : s{first, second, (T)rest...} {}
};

template <class T> struct alignas(2 * sizeof(T)) Pair {
  T x, y;
  Pair() = default;
  __device__ explicit Pair(T both) : x(both), y(both) {}
  __device__ Pair(T first, T second) : x(first), y(second) {}
  __device__ Pair operator-() const { return Pair(-x, -y); }
  __device__ Pair operator+(Pair other) const { return Pair(x + other.x, y + other.y); }
  __device__ Pair operator-(Pair other) const { return Pair(x - other.x, y - other.y); }
  __device__ Pair operator*(T factor) const { return Pair(x * factor, y * factor); }
  __device__ Pair operator/(T divisor) const { return Pair(x / divisor, y / divisor); }
};
typedef Pair<float> float2;
typedef Pair<double> double2;
INLINE float2 convert_float2(double2 a) { return float2(a.x, a.y); }
INLINE double2 convert_double2(float2 a) { return double2(a.x, a.y); }

#define CONVERT(To) \
  template <class T> INLINE To convert_##To(T a) { return (To)a; }
CONVERT(schar) CONVERT(uchar) CONVERT(short) CONVERT(ushort) CONVERT(int) CONVERT(uint) CONVERT(slong) CONVERT(ulong)
CONVERT(float) CONVERT(double)
#define convert_long convert_slong

// From a float, whose cast would be undefined out of range.
#define SATURATE(To, least, most) \
  template <class T> INLINE To convert_##To##_sat(T a) { return a >= (T)(most) ? (most) : a > (T)(least) ? (To)a : (least); }
SATURATE(int, -0x7fffffff - 1, 0x7fffffff)
SATURATE(slong, -0x7fffffffffffffffLL - 1, 0x7fffffffffffffffLL)
SATURATE(ulong, 0ULL, ~0ULL)
#define convert_long_sat convert_slong_sat

template <class T> INLINE T min(T a, T b) { return b < a ? b : a; }
template <class T> INLINE T max(T a, T b) { return a < b ? b : a; }
template <class T> INLINE T clamp(T a, T least, T most) { return fmin(fmax(a, least), most); }
template <class T> INLINE T mad(T a, T b, T c) { return fma(a, b, c); }
template <class T> INLINE int popcount(T a) { return __popcll(a); }
INLINE uint mul_hi(uint a, uint b) { return __umulhi(a, b); }
INLINE ulong mul_hi(ulong a, ulong b) { return __umul64hi(a, b); }
INLINE uint as_uint(float a) { return __float_as_uint(a); }
INLINE float as_float(uint a) { return __uint_as_float(a); }
INLINE uint atomic_add(uint* word, uint a) { return atomicAdd(word, a); }
INLINE uint atomic_and(uint* word, uint a) { return atomicAnd(word, a); }
INLINE uint atomic_max(uint* word, uint a) { return atomicMax(word, a); }
INLINE uint atomic_cmpxchg(uint* word, uint expected, uint a) { return atomicCAS(word, expected, a); }
template <class T> INLINE void atomic_add_real(T* to, T a) { atomicAdd(to, a); }
INLINE ulong atom_add(ulong* word, ulong a) { return atomicAdd(word, a); }
INLINE ulong atom_cmpxchg(ulong* word, ulong expected, ulong a) { return atomicCAS(word, expected, a); }

INLINE float vload_half(int index, const half* from) { return half_to_float(from[index]); }
INLINE void vstore_half_rte(float a, int index, half* to) { to[index] = float_to_half(a); }

INLINE float native_divide(float a, float b) { return __fdividef(a, b); }
INLINE float native_sqrt(float a) { return sqrtf(a); }
INLINE float native_exp(float a) { return __expf(a); }
INLINE float native_exp2(float a) { return exp2f(a); }
INLINE float native_log(float a) { return __logf(a); }
INLINE float native_log2(float a) { return __log2f(a); }
INLINE float native_log10(float a) { return __log10f(a); }
INLINE float native_sin(float a) { return __sinf(a); }
INLINE float native_cos(float a) { return __cosf(a); }
INLINE float native_tan(float a) { return __fdividef(__sinf(a), __cosf(a)); }

// The value of the lane whose number differs from this one's by the bits of `mask`. All of the warp must call it.
template <class T> INLINE T shuffle_xor(T value, int mask) {
  int words[(sizeof value + 3) / 4] = {};
  COPY_BYTES(words, &value, sizeof value);
#pragma unroll
  for (int i = 0; i < (int)sizeof words / 4; ++i) words[i] = shuffle_word(words[i], mask);
  COPY_BYTES(&value, words, sizeof value);
  return value;
}

