static __device__ inline float half_to_float(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
static __device__ inline unsigned short float_to_half(float value) {
  return __builtin_bit_cast(unsigned short, (_Float16)value);
}
static __device__ inline int shuffle_word(int word, int mask) { return __shfl_xor(word, mask); }

// HIP's own memcpy is a loop over bytes.
#define COPY_BYTES __builtin_memcpy

// Clang loads only its own vectors whole, and these cards do that from any address.
template <class T, int N> struct Lanes {
  typedef T Type __attribute__((vector_size(N * sizeof(T)), aligned(sizeof(T))));
};
template <class T, int N> struct Vector;
template <int N, class T> static __device__ inline Vector<T, N> load_vector(const T* from) {
  Vector<T, N> vector;
  vector.s = *(const typename Lanes<T, N>::Type*)from;
  return vector;
}
template <int N, class T> static __device__ inline void store_vector(Vector<T, N> vector, T* to) {
  *(typename Lanes<T, N>::Type*)to = vector.s;
}
