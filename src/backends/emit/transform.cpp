#include "backends/emit/transform.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

#include "backends/emit/pass_planner.h"
#include "backends/emit/text.h"
#include "runtime/extended_precision.h"

namespace omnum::emit {
namespace {

// A butterfly of a prime takes time in its square. Beyond this, Bluestein's three transforms take less.
constexpr std::int64_t kLargestPrime = 109;
// A pass that gathers its elements from afar has at least so many neighbours in a tile, to use whole cache lines.
constexpr std::int64_t kNeighbours = 8;
constexpr std::int64_t kSectorBytes = 32;
constexpr std::int64_t kFineRoots = 1 << kFineRootBits;
// Of a tile in registers: a work-item's elements, and the bytes of local memory for each.
constexpr std::int64_t kHeld = 16, kSwappedBytes = 8;
// The team of a shorter line would read less than a sector at once. With a smaller tile, a pass could be too short.
constexpr std::int64_t kShortestHeld = 64, kLeastHeldTile = 1024;

std::int64_t entries_for(std::int64_t order) {
  return order <= kFineRoots ? order : kFineRoots + divide_up(order, kFineRoots);
}

// The radices of the butterflies. Empty for 1, and nothing if a prime is too large.
std::optional<Dims> radices_of(std::int64_t length) {
  Dims radices;
  for (; length % 4 == 0; length /= 4) radices.push_back(4);
  for (std::int64_t prime = 2; prime <= kLargestPrime && length > 1; ++prime) {
    for (; length % prime == 0; length /= prime) radices.push_back(prime);
  }
  return length == 1 ? std::optional(radices) : std::nullopt;
}

// Shares the radices among the fewest passes in which their products are within the limit.
std::vector<Dims> passes_of(Dims radices, std::int64_t limit) {
  std::ranges::sort(radices, std::greater());
  for (std::size_t count = 1;; ++count) {
    std::vector<Dims> passes(count);
    for (const std::int64_t radix : radices) std::ranges::min_element(passes, {}, product)->push_back(radix);
    if (std::ranges::all_of(passes,
                            [&](const Dims& each) { return each.size() == 1 || product(each) <= limit; }))
      return passes;
  }
}

// The same for a power of two. The passes are as equal as can be.
std::vector<Dims> passes_of_power(std::int64_t length, std::int64_t limit) {
  Dims twos;
  for (; length > 1; length /= 2) twos.push_back(2);
  std::vector<Dims> passes = passes_of(twos, limit);
  for (Dims& each : passes) each = {product(each)};
  return passes;
}

// The length of Bluestein's convolution, or else the line's own.
std::int64_t padded(std::int64_t length) {
  return radices_of(length)
             ? length
             : static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * length - 1)));
}

// exp(-2 pi i power / order). Quarter turns are exact.
std::complex<long double> root(std::int64_t power, std::int64_t order) {
  const long double angle = std::numbers::pi_v<long double> / 2 *
                            static_cast<long double>(4 * power % order) / static_cast<long double>(order);
  std::complex<long double> value{std::cos(angle), -std::sin(angle)};
  for (std::int64_t turn = 0; turn < 4 * power / order; ++turn) value = {value.imag(), -value.real()};
  return value;
}

// The roots of unity of each order, one after another.
std::string roots_table(const Dims& orders, DType precision) {
  std::string bytes;
  const auto append = [&](auto value) { bytes.append(reinterpret_cast<const char*>(&value), sizeof value); };
  for (const std::int64_t order : orders) {
    for (std::int64_t i = 0; i < entries_for(order); ++i) {
      const std::complex<long double> value = in_extended_precision(
          [&] { return root(i < kFineRoots ? i : (i - kFineRoots) * kFineRoots, order); });
      precision == DType::F32 ? append(std::complex<float>(value)) : append(std::complex<double>(value));
    }
  }
  return bytes;
}

// One end of a pass: lines in the input, in the result, or at an offset in scratch memory.
struct End {
  std::int64_t at = kInResult;
  std::int64_t count = 0;  // of a line's elements that it has
  int flags = 0;
  double scale = 1;
};

class Planner : public PassPlanner {
 public:
  Planner(const Routine& routine, std::span<const std::int64_t> starts, const Target& target)
      : PassPlanner(routine, starts, target),
        transform_(std::get<Transform>(routine.what)),
        number_(complex_of(real_of(routine.dtype()))),
        tile_(target.local_bytes / 2 / size_of(number_)) {
    for (const Transform::Step& step : transform_.steps)
      largest_ = std::max(largest_, step.lines() * padded(step.length));
    launch_.variant.wide = largest_ >= target.least_wide / 2;
    algorithm() = {.kind = Algorithm::Tiles, .local_bytes = 2 * tile_ * size_of(number_)};
    if (!suits_registers()) return;
    tile_ = kHeld * group_;
    algorithm() = {.kind = Algorithm::Held, .local_bytes = tile_ * kSwappedBytes};
  }

  void add_steps() {
    const int inverse = transform_.is_inverse ? 1 : 0;
    for (const Transform::Step& step : transform_.steps) {
      End from{kInResult, step.length, inverse * kConjugatesFirst};
      End to{kInResult, step.length, inverse * kConjugatesLast};
      if (&step == transform_.steps.data()) {
        from = input(from.flags);
        to = {kInResult, transform_.kept(),
              to.flags | (transform_.kind == Transform::FromReal ? kWritesHalf : 0), transform_.scale};
      }
      points_ = step.length;
      if (padded(step.length) == step.length) {
        add_stockham(step, from, to);
      } else {
        add_bluestein(step, from, to);
      }
    }
    add_table();
  }

  void add_staging() {
    algorithm() = {};
    const Transform::Step& step = transform_.steps[0];
    points_ = step.length;
    add_pass({step.outer, transform_.taken(), step.inner}, {}, 1, input(0),
             {reserve(step.lines() * transform_.taken(), number_), transform_.taken(), 0, transform_.scale});
    launch_.passes.back().groups[0] = divide_up(step.lines() * transform_.taken(), group_);
    add_table();
  }

 private:
  bool suits_registers() const {
    return !target_.is_serial && kHeld * group_ >= kLeastHeldTile &&
           kHeld * group_ * kSwappedBytes <= target_.local_bytes &&
           std::ranges::all_of(transform_.steps, [](const Transform::Step& step) {
             return step.length >= kShortestHeld &&
                    std::has_single_bit(static_cast<std::uint64_t>(step.length));
           });
  }
  bool is_held() { return algorithm().kind == Algorithm::Held; }

  void add_table() {
    launch_.variant.has_table = true;
    launch_.table = {
        format("{} roots {}", name_of(number_), to_string(orders_)),
        [orders = orders_, precision = real_of(number_)] { return roots_table(orders, precision); }};
  }

  End input(int flags) const {
    return {kInInput, std::min(routine_.operands[0].layout.shape[1], transform_.taken()),
            flags | (transform_.kind == Transform::ToReal ? kReadsHalf : 0)};
  }

  // One of two places in scratch memory, other than that.
  std::int64_t spare_besides(std::int64_t at) {
    std::optional<std::int64_t>& spare = spares_[spares_[0] == at ? 1 : 0];
    if (!spare) spare = reserve(largest_, number_);
    return *spare;
  }

  // Where the roots of that order start in the table.
  std::int64_t roots_at(std::int64_t order) {
    std::int64_t at = 0;
    for (const std::int64_t each : orders_) {
      if (each == order) return at;
      at += entries_for(each);
    }
    orders_.push_back(order);
    return at;
  }

  // Gives where the last pass has written. With `ends_in_spare`, that is not where `to` says.
  std::int64_t add_stockham(const Transform::Step& step, End from, End to, bool ends_in_spare = false) {
    const std::int64_t abreast = step.inner == 1 ? 1 : kSectorBytes / size_of(number_);
    const std::int64_t limit =
        step.length * abreast <= tile_ ? tile_ : tile_ / (kNeighbours + (is_held() ? 0 : 1));
    const std::vector<Dims> passes = is_held() ? passes_of_power(step.length, limit)
                                               : passes_of(radices_of(step.length).value_or(Dims{}), limit);
    std::int64_t span = 1;
    for (const Dims& radices : passes) {
      const bool is_last = &radices == &passes.back();
      End next = is_last ? to : End{.count = step.length};
      if (!is_last || ends_in_spare) next.at = spare_besides(from.at);
      add_pass(step, radices, span, from, next);
      from = {next.at, step.length};
      span *= product(radices);
    }
    return from.at;
  }

  // A transform of any length is a convolution with a chirp, which is done by transforms of a longer one.
  void add_bluestein(Transform::Step step, End from, End to) {
    step.length = padded(step.length);
    filter_ = reserve(step.length, number_);
    add_stockham({.length = step.length}, {kInInput, 0, kMakesFilter},
                 {filter_, step.length, 0, 1 / static_cast<double>(step.length)});
    from.flags |= kChirpsFirst;
    to.flags |= kChirpsLast;
    const std::int64_t spectrum = add_stockham(step, from, {.count = step.length}, true);
    add_stockham(step, {spectrum, step.length, kFilters}, to);
  }

  // `span` is the length of the transforms that the earlier passes have finished.
  void add_pass(const Transform::Step& step, const Dims& radices, std::int64_t span, const End& from,
                const End& to) {
    const std::int64_t radix = product(radices);
    const std::int64_t items = step.lines() * (step.length / radix);
    // Rows of a tile that is read or written along its columns are padded, so that those fall in different banks.
    const std::int64_t padding = step.inner == 1 && span == 1 && !is_held() ? 1 : 0;
    const auto fitting =
        static_cast<std::uint64_t>(std::clamp<std::int64_t>(tile_ / radix - padding, 1, group_));
    const int width_bits = std::bit_width(fitting / 2);
    const int flags = from.flags | to.flags;
    begin_pass(items, flags);
    launch_.passes.back().groups[0] = divide_up(items, std::int64_t{1} << width_bits);
    const Dims dense{from.count * step.inner, step.inner, 1};
    const Dims& strides = from.at == kInInput ? routine_.operands[0].layout.strides : dense;
    add("at_from", Scalar::of(from.at));
    add("at_to", Scalar::of(to.at));
    add("at_filter", Scalar::of(filter_));
    add("outer_stride", Scalar::of(strides[0]));
    add("stride", Scalar::of(strides[1]));
    add("inner_stride", Scalar::of(strides[2]));
    std::uint64_t packed = 0;
    for (const std::int64_t each : radices) packed = packed << 8U | static_cast<std::uint64_t>(each);
    add("radices", Scalar::of(packed));
    const auto single = static_cast<float>(to.scale);
    add("scale", number_ == DType::C64 ? Scalar::load(DType::F32, &single) : Scalar::of(to.scale));
    add_index("inner", step.inner);
    add_index("length", step.length);
    add_index("points", points_);
    add_index("given", from.count);
    add_index("kept", to.count);
    add_index("span", span);
    add_int("radix", radix);
    add_int("width_bits", width_bits);
    add_int("pitch", (std::int64_t{1} << width_bits) + (width_bits > 0 ? padding : 0));
    add_int("at_roots", roots_at(radix));
    add_int("at_twiddles", roots_at(span * radix));
    add_int("at_chirp",
            (flags & (kMakesFilter | kChirpsFirst | kChirpsLast)) != 0 ? roots_at(2 * points_) : 0);
  }

  const Transform& transform_;
  DType number_;
  std::int64_t tile_;
  std::int64_t largest_ = 0;  // of the elements that any step works on
  std::int64_t points_ = 0;   // the length that the present step was asked for
  std::int64_t filter_ = 0;
  Dims orders_;  // of the roots in the table
  std::array<std::optional<std::int64_t>, 2> spares_;
};

}  // namespace

Launch plan_transform(const Routine& routine, std::span<const std::int64_t> starts, const Target& target) {
  Planner planner(routine, starts, target);
  planner.add_steps();
  return planner.take();
}

Launch plan_staging(const Routine& routine, std::span<const std::int64_t> starts, const Target& target) {
  Planner planner(routine, starts, target);
  planner.add_staging();
  return planner.take();
}

}  // namespace omnum::emit
