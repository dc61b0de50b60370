// The built-in functions of the portable dialect that cuda_like/preamble.cu does not have.

//: get_
typedef ulong size_t;
#define OMNUM_ALONG(name, of) \
  INLINE size_t name(uint axis) { return axis == 0 ? (uint)of.x : axis == 1 ? (uint)of.y : (uint)of.z; }
OMNUM_ALONG(get_local_id, threadIdx) OMNUM_ALONG(get_local_size, blockDim)
OMNUM_ALONG(get_group_id, blockIdx) OMNUM_ALONG(get_num_groups, gridDim)
INLINE size_t get_global_id(uint axis) { return get_group_id(axis) * get_local_size(axis) + get_local_id(axis); }
INLINE size_t get_global_size(uint axis) { return get_num_groups(axis) * get_local_size(axis); }

//: barrier
enum { CLK_LOCAL_MEM_FENCE = 1, CLK_GLOBAL_MEM_FENCE = 2 };
INLINE void barrier(int) { __syncthreads(); }

//: as_int
INLINE int as_int(float a) { return (int)as_uint(a); }

//: atomic_
#define OMNUM_ATOMIC(name, own) \
  template <class T, class U> INLINE T name(volatile T* p, U a) { return own((T*)p, (T)a); }
OMNUM_ATOMIC(atomic_add, atomicAdd) OMNUM_ATOMIC(atomic_sub, atomicSub) OMNUM_ATOMIC(atomic_xchg, atomicExch)
OMNUM_ATOMIC(atomic_min, atomicMin) OMNUM_ATOMIC(atomic_max, atomicMax) OMNUM_ATOMIC(atomic_and, atomicAnd)
OMNUM_ATOMIC(atomic_or, atomicOr) OMNUM_ATOMIC(atomic_xor, atomicXor)
template <class T> INLINE T atomic_inc(volatile T* p) { return atomicAdd((T*)p, (T)1); }
template <class T> INLINE T atomic_dec(volatile T* p) { return atomicSub((T*)p, (T)1); }
template <class T, class U, class V> INLINE T atomic_cmpxchg(volatile T* p, U expected, V a) {
  return atomicCAS((T*)p, (T)expected, (T)a);
}
template <class T> struct Summed { typedef T Type; };
template <> struct Summed<long long> { typedef unsigned long long Type; };
template <> struct Summed<ulong> { typedef unsigned long long Type; };
template <class T, class U> INLINE T atomic_sum(volatile T* p, U a) {
  return atomicAdd((typename Summed<T>::Type*)p, (typename Summed<T>::Type)(T)a);
}
