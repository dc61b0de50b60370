static __device__ inline float half_to_float(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
static __device__ inline unsigned short float_to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
static __device__ inline int shuffle_word(int word, int mask) { return __shfl_xor_sync(0xffffffffU, word, mask); }

#define COPY_BYTES memcpy
template <class T, int N> struct Lanes {
  typedef T Type[N];
};
