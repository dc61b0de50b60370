#include "backends/cpu/interpreter/streaming.h"

#include <algorithm>
#include <cstring>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace omnum::cpu {

#if defined(__x86_64__)
namespace {

constexpr std::int64_t kLine = 64;
constexpr std::int64_t kPage = 4096;

[[gnu::always_inline]] inline void stream_line(char* to, const char* from) {
  const auto part = [&](int i) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from) + i); };
  const __m128i parts[]{part(0), part(1), part(2), part(3)};
  for (int i = 0; i < 4; ++i) _mm_stream_si128(reinterpret_cast<__m128i*>(to) + i, parts[i]);
}

void stream_bytes(char* to, const char* from, std::int64_t bytes) {
  std::int64_t done = std::min<std::int64_t>(bytes, -reinterpret_cast<std::uintptr_t>(to) % kLine);
  std::memcpy(to, from, done);
  // Prefetchers work page by page, so four pages side by side keep more lines in flight.
  for (; done + 4 * kPage <= bytes; done += 4 * kPage) {
    for (std::int64_t line = done; line < done + kPage; line += kLine) {
      for (std::int64_t at = line; at < line + 4 * kPage; at += kPage) stream_line(to + at, from + at);
    }
  }
  for (; done + kLine <= bytes; done += kLine) stream_line(to + done, from + done);
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace

Move streaming_scatter(DType dtype) {
  return with_type(dtype, []<class T>(std::type_identity<T>) -> Move {
    return [](void* to, const void* from, const Block& block) {
      stream_bytes(static_cast<char*>(to), static_cast<const char*>(from),
                   block.rows * block.cols * static_cast<std::int64_t>(sizeof(T)));
    };
  });
}

void finish_streaming() { _mm_sfence(); }
#else
Move streaming_scatter(DType /*dtype*/) { return nullptr; }
void finish_streaming() {}
#endif

}  // namespace omnum::cpu
