// A `Generator`'s normals and exponentials on the CPU. Some 98% of them are one output of PCG64 times a layer's width, and
// those are made here, with the generator in registers. NumPy's own sampler makes the others, so every bit is its own.
#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "array/geometry.h"
#include "backends/cpu/routines/pcg64.h"
#include "binding/functions/context.h"
#include "binding/object/array_object.h"
#include "binding/object/boundary.h"
#include "binding/object/parts.h"
#include "runtime/system.h"

#include <numpy/random/bitgen.h>

namespace omnum::binding {
namespace {

constexpr std::size_t kLayers = 256;
// The low and the high half.
using Halves = std::pair<std::uint64_t, std::uint64_t>;

Wide joined(Halves halves) { return Wide{halves.second} << 64U | halves.first; }

std::uint64_t next_output(void* generator) {
  auto& [state, increment, count] = *static_cast<Pcg64*>(generator);
  return cpu::pcg64_output(state = state * Pcg64::kFactor + increment);
}
double next_unit(void* generator) { return cpu::pcg64_unit(next_output(generator)); }

struct Ziggurat {
  template <bool is_normal> void fill(Pcg64& generator, std::span<double> out) const {
    bitgen_t bits{.state = &generator, .next_uint64 = next_output, .next_double = next_unit};
    const Pcg64::Leap step = generator.leap(1);
    Wide state = generator.state;
    for (double& number : out) {
      const Wide next = step.from(state);
      const std::uint64_t word = cpu::pcg64_output(next);
      const std::uint64_t layer = (is_normal ? word : word >> 3U) % kLayers;
      const std::uint64_t size = is_normal ? word << 3U >> 12U : word >> 11U;
      if (size < sure_sizes[layer]) [[likely]] {
        const double magnitude = static_cast<double>(static_cast<std::int64_t>(size)) * widths[layer];
        const std::uint64_t sign = is_normal ? word >> 8U << 63U : 0;
        number = std::bit_cast<double>(std::bit_cast<std::uint64_t>(magnitude) ^ sign);
        state = next;
      } else {
        generator.state = state;
        number = numpys(&bits);
        state = generator.state;
      }
    }
    generator.state = state;
  }

  double (*numpys)(bitgen_t*);
  std::array<double, kLayers> widths;
  std::array<std::uint64_t, kLayers> sure_sizes;  // A smaller size is certainly under the curve.
};

// A function from a state, an increment and a shape to the numbers and the state after them. None if `library`, the
// module of NumPy's `Generator`, does not export the sampler.
nb::object ziggurat(const nb::bytes& library, bool is_normal, const std::array<double, kLayers>& widths,
                    const std::array<std::uint64_t, kLayers>& sure_sizes) {
  void* const loaded = system::loaded_library(system::path_of(library.c_str()));
  const char* const name = is_normal ? "random_standard_normal" : "random_standard_exponential";
  void* const sampler = loaded != nullptr ? system::find_symbol(loaded, name) : nullptr;
  if (sampler == nullptr) return nb::none();
  const Ziggurat tables{reinterpret_cast<decltype(Ziggurat::numpys)>(sampler), widths, sure_sizes};
  return nb::cpp_function([=](Halves state, Halves increment, const std::vector<std::int64_t>& extents) {
    Pcg64 generator{joined(state), joined(increment)};
    const nb::object numbers = checked(guarded([&] {
      Dims shape;
      for (const std::int64_t extent : extents) shape.push_back(extent);
      array::check_shape(shape);
      const Array result = dispatch::allocate(current_context(false), DType::F64, c_layout(shape));
      const execute::Export memory(result.buffer, Intent::Write);
      const std::span out(reinterpret_cast<double*>(memory.address()), result.size());
      embedder().while_blocked(
          [&] { is_normal ? tables.fill<true>(generator, out) : tables.fill<false>(generator, out); });
      return wrap(result);
    }));
    return std::pair(numbers, Halves(generator.state, generator.state >> 64U));
  });
}

}  // namespace

void bind_ziggurat(nb::module_& module) { module.def("ziggurat", ziggurat); }

}  // namespace omnum::binding
