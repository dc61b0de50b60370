// omnum-probe ORDINAL RUNTIME LIBRARY: tries each kind of work that omnum would ask of rocBLAS, or of hipFFT.
// omnum-probe FAMILY: looks for the devices of "cuda" or "opencl".
#include <algorithm>
#include <complex>
#include <cstdlib>
#include <iostream>

#include "backends/cuda/cuda.h"
#include "backends/gpu/pool.h"
#include "backends/gpu/probe.h"
#include "backends/hip/hip.h"
#include "backends/hip/probe.h"
#include "backends/opencl/opencl.h"
#include "runtime/system.h"

namespace omnum::hip {
namespace {

// Squares of ones, whose product holds their side.
template <class T> void try_products(gpu::Driver& driver, DType dtype, std::int64_t side) {
  const std::vector<T> ones(side * side, 1);
  const std::size_t bytes = ones.size() * sizeof(T);
  gpu::Pool pool(driver, {});
  const MemoryPtr in = pool.allocate(bytes);
  const MemoryPtr out = pool.allocate(bytes);
  const std::array layouts{c_layout({side, side}), f_layout({side, side})};
  const std::array<gpu::Place, 3> places{{{in->address()}, {in->address()}, {out->address()}}};
  for (std::size_t kind = 0; kind < 4; ++kind) {
    for (const MemoryPtr& memory : {in, out}) driver.write(memory->address(), 0, ones.data(), bytes)->wait();
    if (!driver.multiply({dtype, layouts[kind / 2], layouts[kind % 2], layouts[0]}, places))
      throw Unavailable("it refused a product");
    std::vector<T> result(ones.size());
    driver.read(result.data(), out->address(), 0, bytes)->wait();
    if (std::ranges::count(result, static_cast<T>(side)) != side * side)
      throw Unavailable("it gave a wrong answer");
  }
}

// A row of ones, which all goes to the first element. It is real, or complex with imaginary parts of one.
template <class T> void try_transform(gpu::Driver& driver, DType precision, Transform::Kind kind,
                                      std::int64_t length) {
  const gpu::LibraryTransform what{kind, precision, {length}};
  const std::optional<gpu::TransformPlan> plan = driver.plan_transform(what);
  if (!plan) throw Unavailable("it refused a plan");
  std::vector<T> numbers(2 * length, 1);
  for (std::int64_t i = 0; kind == Transform::ToReal && i < length; ++i) numbers[2 * i + 1] = 0;
  const std::size_t bytes = numbers.size() * sizeof(T);
  gpu::Pool pool(driver, {});
  const std::array memory{pool.allocate(bytes), pool.allocate(bytes), pool.allocate(plan->work_bytes + 1)};
  driver.write(memory[0]->address(), 0, numbers.data(), bytes)->wait();
  const std::array<void*, 3> pointers{memory[0]->address(), memory[1]->address(), memory[2]->address()};
  if (!driver.transform(what, *plan, kind == Transform::ToReal, pointers))
    throw Unavailable("it refused a transform");
  driver.read(numbers.data(), pointers[1], 0, bytes)->wait();
  if (!(std::abs(numbers[0] - static_cast<T>(length)) + std::abs(numbers[2]) < 0.01))
    throw Unavailable("it gave a wrong answer");
}

void try_hipfft(gpu::Driver& driver) {
  for (const Transform::Kind kind : {Transform::Complex, Transform::FromReal, Transform::ToReal}) {
    try_transform<float>(driver, DType::F32, kind, 64);
    try_transform<double>(driver, DType::F64, kind, 67);
  }
}

// It has other kernels for small matrices than for large ones.
void try_rocblas(gpu::Driver& driver) {
  for (const std::int64_t side : {9, 129}) {
    try_products<float>(driver, DType::F32, side);
    try_products<double>(driver, DType::F64, side);
    try_products<std::complex<float>>(driver, DType::C64, side);
    try_products<std::complex<double>>(driver, DType::C128, side);
  }
}

}  // namespace
}  // namespace omnum::hip

namespace {

// The drivers need no orderly end, which may take as long as their start.
[[noreturn]] void search(std::string_view family) {
  try {
    family == "cuda" ? omnum::cuda::find_devices() : omnum::opencl::find_devices();
  } catch (const std::exception& error) {
    std::cout << error.what() << '\n';
  }
  std::cout << omnum::gpu::kSearchEnded << std::flush;
  std::_Exit(0);
}

}  // namespace

int main(int count, char** given) try {
  using namespace omnum;
  system::forbid_core_dumps();
  const std::vector<std::string> words = system::command_line({given, given + count});
  if (count == 2) search(words[1]);
  if (count != 4) throw InvalidArgument("omnum runs this program by itself");
  const std::unique_ptr<gpu::Driver> driver = hip::open_trusting(std::stoi(words[1]), words[2], words[3]);
  const bool is_fft = system::text_of(system::path_of(words[3]).filename()).find("fft") != std::string::npos;
  is_fft ? hip::try_hipfft(*driver) : hip::try_rocblas(*driver);
  std::cout << hip::kProbePassed << std::flush;
  return 0;
} catch (const std::exception& error) {
  std::cout << omnum::hip::kProbeFailed << error.what() << '\n' << std::flush;
  return 1;
}
