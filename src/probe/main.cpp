// omnum-probe ORDINAL RUNTIME ROCBLAS: tries each kind of product that omnum would ask of rocBLAS.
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

int main(int count, char** words) try {
  using namespace omnum;
  system::forbid_core_dumps();
  if (count == 2) search(words[1]);
  if (count != 4) throw InvalidArgument("omnum runs this program by itself");
  const std::unique_ptr<gpu::Driver> driver = hip::open_trusting(std::stoi(words[1]), words[2], words[3]);
  // It has other kernels for small matrices than for large ones.
  for (const std::int64_t side : {9, 129}) {
    hip::try_products<float>(*driver, DType::F32, side);
    hip::try_products<double>(*driver, DType::F64, side);
    hip::try_products<std::complex<float>>(*driver, DType::C64, side);
    hip::try_products<std::complex<double>>(*driver, DType::C128, side);
  }
  std::cout << hip::kProbePassed << std::flush;
  return 0;
} catch (const std::exception& error) {
  std::cout << omnum::hip::kProbeFailed << error.what() << '\n' << std::flush;
  return 1;
}
