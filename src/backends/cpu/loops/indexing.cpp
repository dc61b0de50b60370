// Loops whose addresses depend on data: lookups, updates at offsets and compression. And scans.
#include "backends/cpu/loops/operations.h"

namespace omnum::cpu::OMNUM_ISA {
namespace {

// So many elements ahead, a line arrives from memory about when it is wanted.
constexpr int64_t kAhead = 32;

template <class T> void look_up(void* packed, const void* table, const Block& block, const int64_t* offsets,
                                const Block& of_offsets) {
  auto* __restrict to = static_cast<T*>(packed);
  const auto [rows, cols, row_stride, col_stride] = block;
  const int64_t next_offsets = of_offsets.row_stride;
  const auto* const first = static_cast<const T*>(table);
  if (of_offsets.col_stride == 0 && col_stride == 1) {
    return with_length(cols, [&, rows = rows, row_stride = row_stride](auto length) {
      for (int64_t r = 0; r < rows; ++r)
        __builtin_memcpy(to + r * length, first + r * row_stride + offsets[r * next_offsets],
                         length * sizeof(T));
    });
  }
  for (int64_t r = 0; r < rows; ++r, to += cols, offsets += next_offsets) {
    const T* const from = first + r * row_stride;
    if (of_offsets.col_stride == 1 && col_stride == 0) {
#pragma GCC unroll 4
      for (int64_t c = 0; c < cols; ++c) to[c] = from[offsets[c]];
    } else if (of_offsets.col_stride == 0) {
      const T* next = from + *offsets;
#pragma GCC unroll 4
      for (int64_t c = 0; c < cols; ++c, next += col_stride) {
        to[c] = *next;
        asm("" : "+r"(next));  // Keeps the loop scalar, as in moves.cpp.
      }
    } else {
      for (int64_t c = 0; c < cols; ++c) to[c] = from[c * col_stride + offsets[c * of_offsets.col_stride]];
    }
  }
}

struct Replace {
  template <class T> static T apply(T /*old*/, T value) { return value; }
};

template <Op op> struct Combine {
  template <class T> static T apply(T old, T value) {
    return element_of(Operation<op>::apply(value_of(old), value_of(value)));
  }
};

struct AddWider {
  static float apply(float old, double value) { return static_cast<float>(old + value); }
};

template <class T, class How, class Value = T> void update(void* target, int64_t step, const int64_t* offsets,
                                                           const void* values, const Block& block) {
  auto* __restrict const to = static_cast<T*>(target);
  const auto* __restrict from = static_cast<const Value*>(values);
  const auto [rows, cols, row_stride, col_stride] = block;
  int64_t r = 0;
  for (; cols == 1 && r + kAhead < rows; ++r, from += row_stride) {
    __builtin_prefetch(to + offsets[r + kAhead], 1);
    to[offsets[r]] = How::apply(to[offsets[r]], *from);
  }
  for (; r < rows; ++r, from += row_stride) {
    T* const row = to + offsets[r];
    if (r + kAhead / 4 < rows) __builtin_prefetch(to + offsets[r + kAhead / 4], 1);
    if (step == 1 && col_stride == 1) {
      for (int64_t c = 0; c < cols; ++c) row[c] = How::apply(row[c], from[c]);
    } else {
      for (int64_t c = 0; c < cols; ++c) row[c * step] = How::apply(row[c * step], from[c * col_stride]);
    }
  }
}

template <class T, class How> void scan(void* out, const void* in, int64_t length, int64_t width,
                                        int64_t stride) {
  auto* __restrict to = static_cast<T*>(out);
  const auto* __restrict from = static_cast<const T*>(in);
  if (width == 1) {
    T run = to[0] = element_of(value_of(from[0]));
    for (int64_t i = stride; i < length * stride; i += stride) to[i] = run = How::apply(run, from[i]);
    return;
  }
  for (int64_t j = 0; j < width; ++j) to[j] = element_of(value_of(from[j]));
  for (int64_t i = 1; i < length; ++i) {
    to += stride;
    from += stride;
    OMNUM_INDEPENDENT
    for (int64_t j = 0; j < width; ++j) to[j] = How::apply(to[j - stride], from[j]);
  }
}

template <class Result, class Find> Result by_combination(Reduction reduction, DType dtype,
                                                          const Find& find) {
  return with_type(dtype, [&]<class T>(std::type_identity<T>) -> Result {
    if constexpr (std::is_same_v<T, Half>) {
      return nullptr;
    } else {
      switch (reduction) {
        case Reduction::Sum: return find(T{}, Combine<Op::Add>{});
        case Reduction::Product: return find(T{}, Combine<Op::Multiply>{});
        case Reduction::Min: return find(T{}, Combine<Op::Minimum>{});
        default: return find(T{}, Combine<Op::Maximum>{});
      }
    }
  });
}

// A bit for each of 64 booleans.
std::uint64_t bits_of(const Boolean* mask) {
  std::uint64_t bits = 0;
#if defined(__x86_64__)
  for (unsigned i = 0; i < 64; i += 16) {
    const auto is_set = __builtin_bit_cast(Vector<char, 16>, load<Vector<char, 16>>(mask + i) != 0);
    bits |= static_cast<std::uint64_t>(__builtin_ia32_pmovmskb128(is_set)) << i;
  }
#else
  // The sum carries into the top bit of each byte that is not zero, and the product gathers those bits.
  constexpr std::uint64_t kLow = 0x7F7F7F7F7F7F7F7F;
  for (unsigned i = 0; i < 64; i += 8) {
    const auto word = load<std::uint64_t>(mask + i);
    bits |= ((((word & kLow) + kLow) | word) & ~kLow) * 0x0002040810204081 >> 56U << i;
  }
#endif
  return bits;
}

// It takes no branch on an element, which would be mispredicted half the time.
template <class T, bool positions> void compress(void* out, int64_t room, const void* values, int64_t first,
                                                 const Boolean* mask, int64_t n) {
  auto* __restrict to = static_cast<T*>(out);
  const T* const end = to + room;
  const auto element = [&](int64_t i) {
    if constexpr (positions) {
      return first + i;
    } else {
      return static_cast<const T*>(values)[first + i];
    }
  };
  const auto take = [&](int64_t i) {
    *to = element(i);
    to += value_of(mask[i]) ? 1 : 0;
  };
#if defined(__AVX512F__)
  constexpr bool kHasVectors = sizeof(T) == 4 || sizeof(T) == 8;
#else
  constexpr bool kHasVectors = false;
#endif
  constexpr int kMostToVisit = kHasVectors ? 6 : 24;  // of 64. Past that, to pass over all is quicker.
  int64_t i = 0;
  for (; i + 64 <= n; i += 64) {
    std::uint64_t bits = bits_of(mask + i);
    if (__builtin_popcountll(bits) <= kMostToVisit || end - to < 64) {
      for (; bits != 0 && to < end; bits &= bits - 1) *to++ = element(i + __builtin_ctzll(bits));
    } else if constexpr (kHasVectors) {
#if defined(__AVX512F__)
#pragma GCC unroll 8
      for (int64_t at = first + i; at < first + i + 64; at += 8, bits >>= 8U) {
        const auto chosen = static_cast<__mmask8>(bits);
        if constexpr (positions) {
          store(to, _mm512_maskz_compress_epi64(chosen, __m512i{0, 1, 2, 3, 4, 5, 6, 7} + at));
        } else if constexpr (sizeof(T) == 4) {
          store(to, _mm256_maskz_compress_epi32(chosen, load<__m256i>(static_cast<const T*>(values) + at)));
        } else {
          store(to, _mm512_maskz_compress_epi64(chosen, load<__m512i>(static_cast<const T*>(values) + at)));
        }
        to += __builtin_popcount(chosen);
      }
#endif
    } else if (~bits == 0) {
      for (int lane = 0; lane < 64; ++lane) *to++ = element(i + lane);
    } else {
#pragma GCC unroll 8
      for (int lane = 0; lane < 64; ++lane) take(i + lane);
    }
  }
  for (; i < n && to < end; ++i) take(i);
}

}  // namespace

Lookup find_lookup(DType dtype) {
  return by_size(dtype, []<class T>(T) -> Lookup { return look_up<T>; });
}

Update find_replacement(DType dtype) {
  return by_size(dtype, []<class T>(T) -> Update { return update<T, Replace>; });
}

Update find_update(Reduction reduction, DType dtype, DType values) {
  if (values != dtype) return update<float, AddWider, double>;
  return by_combination<Update>(reduction, dtype, []<class T, class How>(T, How) { return update<T, How>; });
}

ScanLoop find_scan(Reduction reduction, DType dtype) {
  return by_combination<ScanLoop>(reduction, dtype, []<class T, class How>(T, How) { return scan<T, How>; });
}

CompressLoop find_compress(DType dtype, bool positions) {
  return positions ? compress<int64_t, true>
                   : by_size(dtype, []<class T>(T) -> CompressLoop { return compress<T, false>; });
}

}  // namespace omnum::cpu::OMNUM_ISA
