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

// These cards load a vector only from a multiple of its size. So the two that hold it are loaded, and their words shifted.
// Each has a valid lane, and so lies within the allocation, whose size is a multiple of 16 bytes.
template <class T, int N> struct Vector;
template <int N, class T> static __device__ inline Vector<T, N> load_vector(const T* from, int valid = N) {
  constexpr int kBytes = N * sizeof(T), kWords = (kBytes + 3) / 4;
  struct alignas(4 * kWords) Words {
    unsigned at[kWords];
  };
  const unsigned skipped = (unsigned long long)from % sizeof(Words);
  const Words* const aligned = (const Words*)((const char*)from - skipped);
  Words low = aligned[0], high = {};
  if (skipped + valid * sizeof(T) > sizeof(Words)) high = aligned[1];
  unsigned words[2 * kWords];
#pragma unroll
  for (int i = 0; i < kWords; ++i) words[i] = low.at[i], words[kWords + i] = high.at[i];
#pragma unroll
  for (int step = kWords / 2; step > 0 && 4 * step >= sizeof(T); step /= 2) {
#pragma unroll
    for (int i = 0; i + step < 2 * kWords; ++i) words[i] = skipped & 4 * step ? words[i + step] : words[i];
  }
#pragma unroll
  for (int i = 0; i < kWords && sizeof(T) < 4; ++i)
    words[i] = ((unsigned long long)words[i + 1] << 32 | words[i]) >> 8 * (skipped % 4);
  Vector<T, N> vector;
  COPY_BYTES(&vector, words, kBytes);
  return vector;
}
template <int N, class T> static __device__ inline void store_vector(Vector<T, N> vector, T* to) {
  if ((unsigned long long)to % sizeof vector == 0) return (void)(*(Vector<T, N>*)to = vector);
#pragma unroll
  for (int i = 0; i < N; ++i) to[i] = vector.s[i];
}
