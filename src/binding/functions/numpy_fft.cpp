#include "binding/functions/numpy_fft.h"

#include <array>
#include <optional>

#include "backends/cpu/routines/transform.h"
#include "binding/functions/numpy_loops.h"
#include "runtime/host_allocator.h"

namespace omnum::binding {
namespace {

enum Loop : std::uint8_t { kForward, kInverse, kFromEven, kFromOdd, kToReal };
constexpr std::array kLoopNames{"fft", "ifft", "rfft_n_even", "rfft_n_odd", "irfft"};

// Each takes lines, a scale and the results, and needs no GIL. The first of a pair is for float32.
std::array<std::array<cpu::BorrowedLoop, 2>, kLoopNames.size()> loops;

class NumPyPlan final : public cpu::FftPlan {
 public:
  explicit NumPyPlan(const cpu::FftRequest& request) : request_(request) {}

  std::size_t bytes() const override { return 0; }
  std::size_t scratch_bytes() const override { return 0; }

  void run(const cpu::FftBatch& batch, std::byte* /*scratch*/) const override {
    const auto [kind, precision, stored, length, is_alone] = request_;
    // The loop could report a lack of memory only to Python, so the most that it would take is tried here.
    allocate_host(24 * length * size_of(precision));
    Loop loop = batch.is_inverse ? kInverse : kForward;
    if (kind == Transform::FromReal) loop = length % 2 == 0 ? kFromEven : kFromOdd;
    if (kind == Transform::ToReal) loop = kToReal;
    const npy_intp in_bytes = size_of(precision) * (kind == Transform::FromReal ? 1 : 2);
    const npy_intp out_bytes = size_of(precision) * (kind == Transform::ToReal ? 1 : 2);
    const auto single = static_cast<float>(batch.scale);
    const Scalar scale = precision == DType::F32 ? Scalar::load(precision, &single) : Scalar::of(batch.scale);
    const std::array<const void*, 3> operands{batch.in.data, scale.data(), batch.out.data};
    const std::array<npy_intp, 3> extents{batch.count, batch.given,
                                          kind == Transform::FromReal ? length / 2 + 1 : length};
    const std::array<npy_intp, 5> strides{batch.in.step * in_bytes, 0, batch.out.step * out_bytes,
                                          batch.in.stride * in_bytes, batch.out.stride * out_bytes};
    loops[loop][precision == DType::F32 ? 0 : 1](operands.data(), extents.data(), strides.data());
    if (kind == Transform::FromReal && batch.is_inverse)
      precision == DType::F32 ? conjugate<float>(batch, extents[2]) : conjugate<double>(batch, extents[2]);
  }

 private:
  template <class T> static void conjugate(const cpu::FftBatch& batch, std::int64_t length) {
    for (std::int64_t line = 0; line < batch.count; ++line) {
      auto* const first = reinterpret_cast<Complex<T>*>(batch.out.data) + line * batch.out.step;
      for (std::int64_t i = 0; i < length; ++i)
        first[i * batch.out.stride].im = 0 - first[i * batch.out.stride].im;
    }
  }

  cpu::FftRequest request_;
};

}  // namespace

void register_numpy_fft() {
  if (loops.back()[1].function != nullptr) return;
  const nb::module_ module = nb::module_::import_("numpy.fft._pocketfft_umath");
  for (std::size_t i = 0; i < kLoopNames.size(); ++i) {
    const nb::object ufunc = module.attr(kLoopNames[i]);
    loops[i] = {inner_loop(ufunc, DType::F32, 1), inner_loop(ufunc, DType::F64, 1)};
  }
  static constexpr cpu::FftLibrary kLibrary{
      "NumPy's loops", false,
      [](const cpu::FftRequest& request) -> cpu::FftPlan* { return new NumPyPlan(request); }};
  cpu::register_fft(kLibrary);
}

bool numpy_widens_unscaled_transforms() {
  static std::optional<bool> widens;
  if (widens) return *widens;
  const nb::module_ numpy = nb::module_::import_("numpy");
  const nb::object transform = nb::module_::import_("numpy.fft._pocketfft").attr("rfft");
  const nb::object sample = numpy.attr("sqrt")(numpy.attr("arange")(64.0)).attr("astype")("float32");
  const nb::object wide = transform(sample.attr("astype")("float64")).attr("astype")("complex64");
  return widens.emplace(transform(sample).attr("tobytes")().equal(wide.attr("tobytes")()));
}

}  // namespace omnum::binding
