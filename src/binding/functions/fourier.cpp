// The transforms of numpy.fft.
#include "array/fourier.h"

#include <algorithm>
#include <cmath>

#include "array/elementwise.h"
#include "binding/functions/arguments.h"
#include "binding/functions/numpy_fft.h"
#include "binding/functions/ufuncs.h"

namespace omnum::binding {
namespace {

enum class Reach : std::uint8_t { One, Two, All };

struct Variant {
  Transform::Kind kind;
  bool is_inverse;
  Reach reach = Reach::One;
  // `hfft` and `ihfft` are the real transforms the other way round, with the spectrum conjugated.
  bool is_hermitian = false;
};

void read_axes(Reader& read, Reach reach, nb::handle lengths, nb::handle axes, const Array& a,
               array::FourierRequest& request) {
  const auto integers = [&](nb::handle given) {
    read.require(reach == Reach::One || is_list_or_tuple(given), given);
    return reach == Reach::One ? Dims{read.integer(given, 0)} : read.integers(given);
  };
  if (is_given(axes) || (axes && reach == Reach::One)) {
    request.axes = integers(axes);
  } else if (!axes && reach != Reach::All) {
    request.axes = reach == Reach::One ? Dims{-1} : Dims{-2, -1};
  } else {
    read.require(!is_given(lengths), lengths);  // NumPy warns of it.
    for (std::size_t axis = 0; axis < a.rank(); ++axis)
      request.axes.push_back(static_cast<std::int64_t>(axis));
  }
  if (is_given(lengths)) request.lengths = integers(lengths);
  if (read.is_refused()) return;
  if (request.axes.empty() || (is_given(lengths) && request.lengths.size() != request.axes.size()))
    throw InvalidArgument("each axis needs one length");
  Axes seen = 0;
  for (std::size_t i = 0; i < request.axes.size(); ++i) {
    const std::size_t axis = array::checked_axis(request.axes[i], a.rank());
    request.axes[i] = static_cast<std::int64_t>(axis);
    read.require(!has_axis(std::exchange(seen, seen | axis_bit(axis)), axis), axes);
    const bool is_halved = request.kind == Transform::ToReal && i + 1 == request.axes.size();
    if (!is_given(lengths))
      request.lengths.push_back(is_halved ? 2 * (a.shape()[axis] - 1) : a.shape()[axis]);
    if (request.lengths[i] == -1 && reach != Reach::One) request.lengths[i] = a.shape()[axis];
    if (request.lengths[i] < 1) throw InvalidArgument("a transform needs at least one point");
  }
}

// The power of the number of points by which the result is divided.
double exponent_of(Reader& read, nb::handle norm, bool is_inverse) {
  if (!is_given(norm) || equals(norm, "backward")) return is_inverse ? 1 : 0;
  if (equals(norm, "ortho")) return 0.5;
  read.require(equals(norm, "forward"), norm);
  return is_inverse ? 0 : 1;
}

template <Variant variant> nb::object transform(Reader& read, const Call& call) {
  const Parameters given = variant.reach == Reach::One
                               ? Parameters(read, call, {"a", "n", "axis", "norm", "out"})
                               : Parameters(read, call, {"a", "s", "axes", "norm", "out"});
  const Array& a = read.array(given[0]);
  array::FourierRequest request{variant.kind, variant.is_inverse};
  request.name = variant.is_inverse ? "ifft" : "fft";
  if (variant.kind == Transform::ToReal) request.name = "irfft";
  read_axes(read, variant.reach, given[1], given[2], a, request);
  const double exponent = exponent_of(read, given[3], variant.is_inverse != variant.is_hermitian);
  const Array* const target = read.optional_target(given[4]);
  // Before 2.6, NumPy ignores `out` in some of these.
  const bool is_out_plain = target == nullptr || has_at_least(NumPy::V2_6);
  read.require(is_out_plain || !variant.is_inverse || !(variant.is_hermitian || variant.reach == Reach::Two),
               given[4]);
  const Context* const context = read.context();
  if (context == nullptr) return {};

  // And it gives `out` to each step, the last axis first, unless only the final one is real.
  for (std::size_t i = 0; !is_out_plain && variant.kind != Transform::ToReal && i + 1 < request.axes.size();
       ++i) {
    if (request.lengths[i] != a.shape()[request.axes[i]])
      throw InvalidArgument("`out` does not fit each step");
  }
  double points = 1;
  for (const std::int64_t length : request.lengths) points *= static_cast<double>(length);
  if (exponent > 0) request.scale = 1 / (exponent == 1 ? points : std::sqrt(points));
  register_numpy_fft();
  request.widens = numpy_widens_unscaled_transforms() && exponent == 0 && !context->fast_math;
  const auto conjugate_if = [&](bool condition, const Array& x) {
    return condition && kind_of(x.dtype) == kComplex ? array::apply(*context, Op::Conjugate, {x}) : x;
  };
  const Array result = array::fourier_transform(*context, conjugate_if(variant.is_hermitian, a), request);
  return deliver(*context, conjugate_if(variant.is_hermitian, result), given[4], target);
}

constexpr NamedNative kNatives[] = {
    {"fft.fft", transform<Variant{Transform::Complex, false}>},
    {"fft.ifft", transform<Variant{Transform::Complex, true}>},
    {"fft.rfft", transform<Variant{Transform::FromReal, false}>},
    {"fft.irfft", transform<Variant{Transform::ToReal, true}>},
    {"fft.hfft", transform<Variant{Transform::ToReal, true, Reach::One, true}>},
    {"fft.ihfft", transform<Variant{Transform::FromReal, false, Reach::One, true}>},
    {"fft.fft2", transform<Variant{Transform::Complex, false, Reach::Two}>},
    {"fft.ifft2", transform<Variant{Transform::Complex, true, Reach::Two}>},
    {"fft.rfft2", transform<Variant{Transform::FromReal, false, Reach::Two}>},
    {"fft.irfft2", transform<Variant{Transform::ToReal, true, Reach::Two}>},
    {"fft.fftn", transform<Variant{Transform::Complex, false, Reach::All}>},
    {"fft.ifftn", transform<Variant{Transform::Complex, true, Reach::All}>},
    {"fft.rfftn", transform<Variant{Transform::FromReal, false, Reach::All}>},
    {"fft.irfftn", transform<Variant{Transform::ToReal, true, Reach::All}>},
};

}  // namespace

std::span<const NamedNative> fourier_natives() { return kNatives; }

}  // namespace omnum::binding
