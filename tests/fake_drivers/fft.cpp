// Stands in for cuFFT and hipFFT, and takes each liberty that their documents allow.
#include <algorithm>
#include <complex>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <numbers>
#include <vector>

#include "machine.h"

namespace stand_in {
namespace {

constexpr bool kIsHip = STAND_IN_ROCM != 0;
constexpr int kC2C = 0x29, kR2C = 0x2a, kC2R = 0x2c, kDouble = 0x40;
constexpr std::size_t kWorkBytes = 1000;

using Id = std::conditional_t<kIsHip, std::intptr_t, int>;
using Number = std::complex<long double>;

struct Plan {
  std::vector<long long> lengths;
  long long stride = 1, batch = 1;
  int type = 0;
  bool allocates = true;
  Stream* stream = nullptr;
  void* work = nullptr;
};

std::map<Id, std::shared_ptr<Plan>> plans;

Plan& plan_of(Id id) {
  require(plans.contains(id), "a plan that does not exist");
  return *plans[id];
}

// By the definition, along each axis in turn.
void transform(std::vector<Number>& values, const std::vector<long long>& lengths, int sign) {
  long long inner = std::ssize(values);
  for (const long long length : lengths) {
    inner /= length;
    std::vector<Number> roots(length);
    for (long long k = 0; k < length; ++k)
      roots[k] = std::polar(1.0L, sign * 2 * std::numbers::pi_v<long double> * k / length);
    std::vector<Number> sums(values.size());
    for (long long at = 0; at < std::ssize(values); ++at) {
      const long long k = at / inner % length;
      for (long long j = 0; j < length; ++j) sums[at] += values[at + (j - k) * inner] * roots[j * k % length];
    }
    values = sums;
  }
}

template <class T> void execute(const Plan& plan, void* input, void* output, int sign) {
  const int kind = plan.type & ~kDouble;
  const long long last = plan.lengths.back();
  const long long half = last / 2 + 1;
  long long size = 1;
  for (const long long length : plan.lengths) size *= length;
  const long long reals = kind == kC2C ? 2 * size : size;
  const long long spectrum = kind == kC2C ? 2 * size : 2 * (size / last * half);
  const long long in_count = kind == kC2R ? spectrum : reals;
  const long long out_count = kind == kC2R ? reals : spectrum;
  const int device = plan.stream->device();
  T* const in = reinterpret_cast<T*>(translate(input, plan.batch * in_count * sizeof(T), device));
  T* const out = reinterpret_cast<T*>(translate(output, plan.batch * out_count * sizeof(T), device));
  std::memset(translate(plan.work, kWorkBytes, device), 0xFF, kWorkBytes);
  for (long long each = 0; each < plan.batch; ++each) {
    const T* const from = in + each * (plan.stride > 1 ? 2 : in_count);
    T* const to = out + each * (plan.stride > 1 ? 2 : out_count);
    std::vector<Number> values(size);
    for (long long i = 0; i < size; ++i) {
      const long long at = kind == kC2R ? std::min(i, last - i) : i * plan.stride;
      values[i] = kind == kR2C
                      ? Number(from[i])
                      : Number(from[2 * at], at == i || kind == kC2C ? from[2 * at + 1] : -from[2 * at + 1]);
      require(kind != kC2R || (i > 0 && 2 * i != last) || values[i].imag() == 0,
              "a spectrum that is not Hermitian");
    }
    transform(values, plan.lengths, sign);
    for (long long i = 0; i < size; ++i) {
      if (kind == kC2R) to[i] = static_cast<T>(values[i].real());
      if (kind == kC2R || (kind == kR2C && i % last >= half)) continue;
      const long long at = kind == kR2C ? i / last * half + i % last : i * plan.stride;
      to[2 * at] = static_cast<T>(values[i].real());
      to[2 * at + 1] = static_cast<T>(values[i].imag());
    }
  }
  if (kind == kC2R || (kind == kR2C && kIsHip)) std::fill_n(in, plan.batch * in_count, 777);
}

template <class T> int enqueue(Id id, int kind, void* in, void* out, int sign) {
  const Plan& plan = plan_of(id);
  if (setting("FFT_ABORTS", 0) != 0) {
    std::fputs("\nrocFFT: no kernels for gfx1010\n", stderr);
    std::abort();
  }
  require(plan.type == (sizeof(T) == 8 ? kind | kDouble : kind), "a plan of another type");
  require(plan.stream != nullptr && !plan.allocates && plan.work != nullptr, "a plan that is not set up");
  require(
      (reinterpret_cast<std::uintptr_t>(in) | reinterpret_cast<std::uintptr_t>(out)) % (2 * sizeof(T)) == 0,
      "numbers that are not aligned as complex ones");
  plan.stream->require_current();
  plan.stream->enqueue([=, copy = plan, in_use = plans[id]] { execute<T>(copy, in, out, sign); });
  return 0;
}

}  // namespace

STAND_IN_ENTRY(cufftCreate, hipfftCreate)(Id* id) {
  return call(__func__, [&] {
    static Id next = 0;
    require(current_device() >= 0, "a plan with no context");
    plans[*id = next++] = std::make_shared<Plan>();
    return 0;
  });
}

STAND_IN_ENTRY(cufftDestroy, hipfftDestroy)(Id id) {
  return call(__func__, [&] {
    plan_of(id);
    require(plans[id].use_count() == 1, "a plan destroyed under its work");
    plans.erase(id);
    return 0;
  });
}

STAND_IN_ENTRY(cufftSetAutoAllocation, hipfftSetAutoAllocation)(Id id, int allocates) {
  return call(__func__, [&] {
    require(plan_of(id).lengths.empty(), "a change of allocation after planning");
    return plan_of(id).allocates = allocates != 0, 0;
  });
}

STAND_IN_ENTRY(cufftMakePlanMany64, hipfftMakePlanMany64)(Id id, int rank, const long long* lengths,
                                                          const long long* in_extents, long long in_stride,
                                                          long long in_distance, const long long* out_extents,
                                                          long long out_stride, long long out_distance,
                                                          int type, long long batch, std::size_t* work) {
  return call(__func__, [&] {
    Plan& plan = plan_of(id);
    require(rank >= 1 && rank <= 3 && plan.lengths.empty(), "a plan of a wrong rank, or made twice");
    require((in_extents == nullptr && out_extents == nullptr) ||
                ((type & ~kDouble) == kC2C && in_stride == batch && out_stride == batch && in_distance == 1 &&
                 out_distance == 1 && std::equal(lengths, lengths + rank, in_extents) &&
                 std::equal(lengths, lengths + rank, out_extents)),
            "a layout that the stand-in lacks");
    require((type & ~kDouble) != kC2R || rank == 1, "a real inverse that the stand-in lacks");
    plan = {{lengths, lengths + rank}, in_extents != nullptr ? in_stride : 1, batch, type, plan.allocates};
    *work = kWorkBytes;
    return 0;
  });
}

STAND_IN_ENTRY(cufftSetStream, hipfftSetStream)(Id id, Stream* stream) {
  return call(__func__, [&] { return plan_of(id).stream = stream, 0; });
}

STAND_IN_ENTRY(cufftSetWorkArea, hipfftSetWorkArea)(Id id, void* work) {
  return call(__func__, [&] { return plan_of(id).work = work, 0; });
}

STAND_IN_ENTRY(cufftExecC2C, hipfftExecC2C)(Id id, void* in, void* out, int sign) {
  return call(__func__, [&] { return enqueue<float>(id, kC2C, in, out, sign); });
}
STAND_IN_ENTRY(cufftExecZ2Z, hipfftExecZ2Z)(Id id, void* in, void* out, int sign) {
  return call(__func__, [&] { return enqueue<double>(id, kC2C, in, out, sign); });
}
STAND_IN_ENTRY(cufftExecR2C, hipfftExecR2C)(Id id, void* in, void* out) {
  return call(__func__, [&] { return enqueue<float>(id, kR2C, in, out, -1); });
}
STAND_IN_ENTRY(cufftExecD2Z, hipfftExecD2Z)(Id id, void* in, void* out) {
  return call(__func__, [&] { return enqueue<double>(id, kR2C, in, out, -1); });
}
STAND_IN_ENTRY(cufftExecC2R, hipfftExecC2R)(Id id, void* in, void* out) {
  return call(__func__, [&] { return enqueue<float>(id, kC2R, in, out, 1); });
}
STAND_IN_ENTRY(cufftExecZ2D, hipfftExecZ2D)(Id id, void* in, void* out) {
  return call(__func__, [&] { return enqueue<double>(id, kC2R, in, out, 1); });
}

}  // namespace stand_in
