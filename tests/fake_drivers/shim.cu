// What CUDA's and HIP's compilers predefine, for the host's compiler. The stand-in puts it before each source.
#include "thread.h"

static stand_in::Thread running;

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)
#define threadIdx running.thread
#define blockIdx running.block
#define blockDim running.threads
#define gridDim running.blocks
#define warpSize running.warp_size
#define __syncthreads running.barrier
#define memcpy __builtin_memcpy

#if STAND_IN_ROCM
inline int __shfl_xor(int word, int mask) { return running.shuffle(word, mask); }
#else
inline int __shfl_xor_sync(unsigned lanes, int word, int mask) {
  if (lanes != ~0U) __builtin_trap();
  return running.shuffle(word, mask);
}
#endif

struct alignas(16) float4 {
  float x, y, z, w;
};

#define UNARY(name)                                         \
  inline float name(float a) { return __builtin_##name##f(a); } \
  inline double name(double a) { return __builtin_##name(a); }
#define BINARY(name, Second, Wide)                                        \
  inline float name(float a, Second b) { return __builtin_##name##f(a, b); } \
  inline double name(double a, Wide b) { return __builtin_##name(a, b); }
#define TEST(name) template <class T> bool name(T a) { return __builtin_##name(a); }

UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(sqrt) UNARY(cbrt) UNARY(exp) UNARY(exp2)
UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(sinh) UNARY(cosh)
UNARY(tanh) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(asinh) UNARY(acosh) UNARY(atanh)
UNARY(erf) UNARY(erfc) UNARY(tgamma) UNARY(lgamma)
BINARY(fmin, float, double) BINARY(fmax, float, double) BINARY(fmod, float, double) BINARY(pow, float, double)
BINARY(atan2, float, double) BINARY(hypot, float, double) BINARY(copysign, float, double)
BINARY(nextafter, float, double) BINARY(ldexp, int, int)
TEST(isnan) TEST(isinf) TEST(isfinite) TEST(signbit)
inline float frexp(float a, int* b) { return __builtin_frexpf(a, b); }
inline double frexp(double a, int* b) { return __builtin_frexp(a, b); }
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }

#define sqrtf __builtin_sqrtf
#define exp2f __builtin_exp2f
#define __expf __builtin_expf
#define __logf __builtin_logf
#define __log2f __builtin_log2f
#define __log10f __builtin_log10f
#define __sinf __builtin_sinf
#define __cosf __builtin_cosf
#define __popcll __builtin_popcountll
inline float __fdividef(float a, float b) { return a * (1 / b); }
inline float __int_as_float(int a) { return __builtin_bit_cast(float, a); }
inline float __uint_as_float(unsigned a) { return __builtin_bit_cast(float, a); }
inline unsigned __float_as_uint(float a) { return __builtin_bit_cast(unsigned, a); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long)a * b >> 32; }
inline unsigned long __umul64hi(unsigned long a, unsigned long b) { return (unsigned __int128)a * b >> 64; }

// Threads take turns only at barriers and shuffles.
template <class T> T exchange(T* word, T next) {
  const T before = *word;
  *word = next;
  return before;
}
template <class T> T atomicAdd(T* word, T a) { return exchange(word, *word + a); }
template <class T> T atomicAnd(T* word, T a) { return exchange(word, *word & a); }
template <class T> T atomicSub(T* word, T a) { return exchange(word, *word - a); }
template <class T> T atomicOr(T* word, T a) { return exchange(word, *word | a); }
template <class T> T atomicXor(T* word, T a) { return exchange(word, *word ^ a); }
template <class T> T atomicExch(T* word, T a) { return exchange(word, a); }
template <class T> T atomicMin(T* word, T a) { return exchange(word, *word < a ? *word : a); }
template <class T> T atomicMax(T* word, T a) { return exchange(word, *word > a ? *word : a); }
template <class T> T atomicCAS(T* word, T expected, T a) { return exchange(word, *word == expected ? a : *word); }

template <class T> constexpr int kParameter = sizeof(T);
template <class T> constexpr int kParameter<T*> = -1;

template <auto kernel> struct Entry;
template <class... Parameter, void (*kernel)(Parameter...)> struct Entry<kernel> {
  static constexpr int kParameters[] = {kParameter<Parameter>..., 0};
  // Braces evaluate from left to right.
  Entry(Parameter... arguments) { kernel(arguments...); }
  static void run(void** arguments) { Entry{*(Parameter*)*arguments++...}; }
};
