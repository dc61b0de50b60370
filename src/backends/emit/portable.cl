// What the portable dialect adds to OpenCL C.

//: atomic_sum
#define OMNUM_SUM(T, Bits, exchange, space)                                             \
  static inline __attribute__((overloadable)) T atomic_sum(volatile space T* p, T a) { \
    union { T value; Bits bits; } before, after;                                        \
    for (Bits seen = 0;;) {                                                             \
      before.bits = seen;                                                               \
      after.value = before.value + a;                                                   \
      seen = exchange((volatile space Bits*)p, before.bits, after.bits);                \
      if (seen == before.bits) return before.value;                                     \
    }                                                                                   \
  }
#define OMNUM_WHOLE_SUM(T, add, space) \
  static inline __attribute__((overloadable)) T atomic_sum(volatile space T* p, T a) { return add(p, a); }
OMNUM_WHOLE_SUM(int, atomic_add, __global) OMNUM_WHOLE_SUM(int, atomic_add, __local)
OMNUM_WHOLE_SUM(uint, atomic_add, __global) OMNUM_WHOLE_SUM(uint, atomic_add, __local)
OMNUM_SUM(float, uint, atomic_cmpxchg, __global) OMNUM_SUM(float, uint, atomic_cmpxchg, __local)
#ifdef cl_khr_int64_base_atomics
OMNUM_WHOLE_SUM(long, atom_add, __global) OMNUM_WHOLE_SUM(long, atom_add, __local)
OMNUM_WHOLE_SUM(ulong, atom_add, __global) OMNUM_WHOLE_SUM(ulong, atom_add, __local)
#ifdef cl_khr_fp64
OMNUM_SUM(double, ulong, atom_cmpxchg, __global) OMNUM_SUM(double, ulong, atom_cmpxchg, __local)
#endif
#endif
