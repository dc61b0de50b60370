#include "backends/cpu/routines/sort.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <numeric>
#include <tuple>

#include "backends/cpu/eager.h"
#include "backends/cpu/routines/select.h"
#include "backends/cpu/routines/splitter.h"
#include "backends/cpu/thread_pool.h"
#include "runtime/host_allocator.h"
#include "runtime/system_limits.h"

namespace omnum::cpu {
namespace {

// It orders as the element does, with NaNs last.
template <class T> auto rank_of(T element) {
  if constexpr (std::is_same_v<T, Half>) {
    return rank_of(convert(Scalar::load(DType::F16, &element), DType::F32).template as<float>());
  } else if constexpr (kKindOf<T> == kComplex) {
    const auto [no_real, real] = rank_of(element.re);
    const auto [no_imaginary, imaginary] = rank_of(element.im);
    return std::tuple(no_real, no_imaginary, real, imaginary);
  } else if constexpr (kKindOf<T> == kFloat) {
    return std::pair(std::isnan(element), std::isnan(element) ? 0 : element);
  } else {
    return element;
  }
}

bool standard_sort(DType dtype, bool /*is_stable*/, std::byte* keys, std::int64_t* positions,
                   std::int64_t length) {
  with_type(dtype, [&]<class T>(std::type_identity<T>) {
    T* const row = reinterpret_cast<T*>(keys);
    if (positions == nullptr)
      return std::stable_sort(row, row + length, [](T a, T b) { return rank_of(a) < rank_of(b); });
    std::stable_sort(positions, positions + length,
                     [&](std::int64_t a, std::int64_t b) { return rank_of(row[a]) < rank_of(row[b]); });
  });
  return true;
}

RowSort row_sort = standard_sort;

// NumPy's argsort needs no memory besides its result, so ours takes more only where there is plenty.
bool has_room_for(std::int64_t bytes) {
  constexpr std::size_t kShare = 16;
  return !system::address_space_limit() &&
         static_cast<std::size_t>(bytes) <= system::usable_memory() / kShare;
}

bool order_part(const Sort& sort, DType dtype, std::byte* row, Range part) {
  if (!sort.places.empty() && can_select(dtype))
    return select_in_part(dtype, row, part, {sort.places.data(), sort.places.size()}, row_sort);
  return row_sort(dtype, sort.is_stable, row + part.begin * size_of(dtype), nullptr, part.end - part.begin);
}

// `order` gives false for a lack of memory.
template <class Order> void order_each(std::int64_t count, int threads, const Order& order) {
  std::atomic<bool> failed{false};
  parallel_for(count, threads, [&](std::int64_t i, int /*worker*/) {
    if (!order(i)) failed = true;
  });
  if (failed) throw std::bad_alloc();
}

bool has_ties(DType dtype, const std::byte* sorted, std::int64_t length) {
  bool found = false;
  with_type(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_arithmetic_v<T>) {
      const std::span row(reinterpret_cast<const T*>(sorted), length);
      found = std::ranges::adjacent_find(row, {}, rank_of<T>) != row.end();
    }
  });
  return found;
}

// An unstable sort of parts would leave ties in another order than that of the whole row, which is NumPy's. So where
// ties could be told apart, these two give up and return false.

// Each thread sorts the positions of its own part, and then looks up where those came from.
bool sort_positions_in_parts(const Sort& sort, DType dtype, const std::byte* in, std::int64_t* out,
                             int threads) {
  const bool shuns_ties = !sort.is_stable && !sort.takes_any_ties;
  if (!has_room_for(sort.length * (size_of(dtype) + 8))) return false;
  const Splitter splitter(dtype, in, sort.length, threads, shuns_ties, row_sort);
  if (shuns_ties && splitter.expects_ties()) return false;
  const MemoryPtr memory = allocate_host(sort.length * size_of(dtype));
  const MemoryPtr origins_memory = allocate_host(sort.length * sizeof(std::int64_t));
  auto* const origins = reinterpret_cast<std::int64_t*>(origins_memory->address());
  const std::vector<std::int64_t> starts = splitter.copy_to(memory->address(), origins);
  const auto keys_of = [&](std::int64_t part) { return memory->address() + starts[part] * size_of(dtype); };
  // To sort the values takes a fifth of the time that their positions do, so little is lost if that shows a tie.
  std::atomic<bool> gives_up{false};
  order_each(shuns_ties ? std::ssize(starts) - 1 : 0, threads, [&](std::int64_t part) {
    auto* const values = reinterpret_cast<std::byte*>(out + starts[part]);
    const std::int64_t length = starts[part + 1] - starts[part];
    std::memcpy(values, keys_of(part), length * size_of(dtype));
    if (!gives_up && !row_sort(dtype, false, values, nullptr, length)) return false;
    if (!gives_up && has_ties(dtype, values, length)) gives_up = true;
    return true;
  });
  if (gives_up) return false;
  order_each(std::ssize(starts) - 1, threads, [&](std::int64_t part) {
    const std::span positions(out + starts[part], out + starts[part + 1]);
    std::iota(positions.begin(), positions.end(), 0);
    if (!row_sort(dtype, sort.is_stable, keys_of(part), positions.data(), std::ssize(positions)))
      return false;
    for (std::int64_t& position : positions) position = origins[starts[part] + position];
    return true;
  });
  return true;
}

bool sort_values_in_parts(const Sort& sort, DType dtype, const std::byte* in, std::byte* out, int threads) {
  const bool shuns_ties = !sort.is_stable && sort.places.empty();
  const Splitter splitter(dtype, in, sort.length, threads, false, row_sort);
  if (shuns_ties && splitter.has_both_zeros()) return false;
  const std::vector<std::int64_t> starts =
      splitter.copy_to(out, nullptr, {sort.places.data(), sort.places.size()});
  order_each(std::ssize(starts) - 1, threads, [&](std::int64_t part) {
    return order_part(sort, dtype, out, {starts[part], starts[part + 1]});
  });
  return !shuns_ties || !has_both_zeros(dtype, out, sort.length);
}

bool order_row(const Sort& sort, DType dtype, const std::byte* in, std::byte* out, std::int64_t row) {
  const std::int64_t first = row * sort.length;
  const std::byte* const keys = in + first * size_of(dtype);
  if (!sort.gives_positions) {
    std::memcpy(out + first * size_of(dtype), keys, sort.length * size_of(dtype));
    return order_part(sort, dtype, out + first * size_of(dtype), {0, sort.length});
  }
  auto* const positions = reinterpret_cast<std::int64_t*>(out) + first;
  std::iota(positions, positions + sort.length, 0);
  return row_sort(dtype, sort.is_stable, const_cast<std::byte*>(keys), positions, sort.length);
}

}  // namespace

void register_sort(RowSort sort) { row_sort = sort; }

void sort_on_host(const Sort& sort, DType dtype, const std::byte* in, std::byte* out) {
  if (sort.rows == 1 && !sort.places.empty() && !sort.gives_positions && is_in_order(dtype, in, sort.length))
    return static_cast<void>(std::memcpy(out, in, sort.length * size_of(dtype)));
  const int threads = threads_for(sort.rows * sort.length);
  // Small integers are sorted by their digits, in less time than splitting takes.
  const bool splits = sort.rows == 1 && threads > 1 && size_of(dtype) >= 4 && kind_of(dtype) != kComplex;
  if (splits && (sort.gives_positions
                     ? sort_positions_in_parts(sort, dtype, in, reinterpret_cast<std::int64_t*>(out), threads)
                     : sort_values_in_parts(sort, dtype, in, out, threads)))
    return;
  const std::int64_t chunks = std::min<std::int64_t>(sort.rows, threads == 1 ? 1 : 8 * threads);
  order_each(chunks, threads, [&](std::int64_t chunk) {
    const Range own = share(sort.rows, chunks, chunk);
    for (std::int64_t row = own.begin; row < own.end; ++row) {
      if (!order_row(sort, dtype, in, out, row)) return false;
    }
    return true;
  });
}

}  // namespace omnum::cpu
