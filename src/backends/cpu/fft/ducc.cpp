// Transforms by ducc0's passes. This is built as a module for each instruction set: within the core, the linker would keep
// one copy of each inline function that the library uses, and it might be another set's.
#include "backends/cpu/fft/long_plan.h"
#include "runtime/exported.h"

namespace omnum::cpu::fft {
namespace {

template <Transform::Kind kind, class T, class Stored> FftPlan* plan_for(const FftRequest& request) {
  const int64_t length = request.length;
  if (!request.is_alone) return new LinePlan<kind, T, Stored, ducc0::native_simd<T>>(length);
  const int64_t pairs = length % 2 == 0 ? length / 2 : 0;
  if (const int64_t height = height_for(kind == Transform::Complex ? length : pairs); height > 0)
    return new LongPlan<T, Stored>(kind, length, height);
  return new LinePlan<kind, T, Stored, T>(length);
}

template <Transform::Kind kind> FftPlan* plan_of_kind(const FftRequest& request) {
  if (request.precision == DType::F32) return plan_for<kind, float, float>(request);
  return request.stored == DType::F32 ? plan_for<kind, double, float>(request)
                                      : plan_for<kind, double, double>(request);
}

FftPlan* plan(const FftRequest& request) {
  switch (request.kind) {
    case Transform::FromReal: return plan_of_kind<Transform::FromReal>(request);
    case Transform::ToReal: return plan_of_kind<Transform::ToReal>(request);
    default: return plan_of_kind<Transform::Complex>(request);
  }
}

// One thread's part of a loop of the library's.
class Part final : public ducc0::Scheduler {
 public:
  explicit Part(Range range) : left_(range.begin, range.end) {}
  std::size_t num_threads() const override { return 1; }
  std::size_t thread_num() const override { return 0; }
  ducc0::detail_threading::Range getNext() override { return std::exchange(left_, {}); }

 private:
  ducc0::detail_threading::Range left_;
};

}  // namespace
}  // namespace omnum::cpu::fft

// The passes of a long line ask for threads through this alone, so the library's own pool is not built.
// NOLINTNEXTLINE(performance-unnecessary-value-param): the library declares it.
void ducc0::detail_threading::execStatic(std::size_t nwork, std::size_t nthreads, std::size_t /*chunksize*/,
                                         std::function<void(Scheduler&)> func) {
  omnum::cpu::fft::in_parts(static_cast<std::int64_t>(nwork), static_cast<int>(nthreads),
                            [&](omnum::Range range) {
                              omnum::cpu::fft::Part part(range);
                              func(part);
                            });
}

OMNUM_EXPORTED const omnum::cpu::FftLibrary* omnum_open_fft(decltype(&omnum::cpu::run_chunks) threads) {
  static constexpr omnum::cpu::FftLibrary kLibrary{OMNUM_FFT_LIBRARY, true, omnum::cpu::fft::plan};
  omnum::cpu::fft::pool = threads;
  return &kLibrary;
}
