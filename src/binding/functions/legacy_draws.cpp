// The commonest methods of a `RandomState`, straight on its MT19937. NumPy takes microseconds to read their arguments.
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>
#include <cstring>

#include "array/geometry.h"
#include "backends/cpu/routines/legacy_random.h"
#include "binding/functions/arguments.h"
#include "binding/object/parts.h"
#include "binding/object/scalars.h"
#include "graph/range_analysis.h"
#include "runtime/policy.h"

#include <numpy/random/bitgen.h>

namespace omnum::binding {
namespace {

// From so many times the large size on, uniform floats and the scaling of others are quicker as kernels, which fuse. So are integers
// on a GPU: see random/_mt19937.py.
constexpr std::int64_t kFusedFrom = 4;

// A RandomState and its present bit generator, which a program may replace.
class Generator {
 public:
  Generator(nb::object plain, cpu::SpareNormal* spare) : plain_(std::move(plain)), spare_(spare) {}

  // It lies in the RandomState, and is guarded by the same lock as the state. Null if its place is not known.
  cpu::SpareNormal* spare() const { return spare_; }

  // Runs `draw` on the state, under NumPy's lock. False, with nothing drawn, if the bits are not MT19937's.
  template <class Draw> bool with_state(const Draw& draw) {
    static const nb::handle name = checked(PyUnicode_InternFromString("_bit_generator")).release();
    const nb::object bits = nb::getattr(plain_, name);
    if (!bits.is(bits_)) adopt(bits);
    cpu::Mt19937* const state = state_;
    if (state == nullptr) return false;
    const nb::object release = release_;
    call_python(nb::object(acquire_), {});
    const nb::object done = nb::steal(guarded([&] { return draw(*state), nb::none(); }));
    const std::optional<nb::python_error> error = done ? std::nullopt : std::optional(nb::python_error());
    call_python(release, {});
    if (error) throw nb::python_error(*error);
    return true;
  }

 private:
  // The layout of the state is not public, so it is checked against what the generator says of itself.
  void adopt(const nb::object& bits) {
    cpu::Mt19937* found = nullptr;
    if (bits.type().is(nb::module_::import_("numpy.random._mt19937").attr("MT19937"))) {
      const nb::object told = bits.attr("state")["state"];
      const nb::object key = told["key"];
      found = static_cast<cpu::Mt19937*>(
          static_cast<bitgen_t*>(nb::capsule(bits.attr("capsule")).data("BitGenerator"))->state);
      if (std::memcmp(PyArray_DATA(as_ndarray(key)), &found->key, sizeof found->key) != 0 ||
          found->position != nb::cast<int>(told["pos"]))
        found = nullptr;
    }
    acquire_ = bits.attr("lock").attr("acquire");
    release_ = bits.attr("lock").attr("release");
    state_ = found;
    bits_ = bits;
  }

  nb::object plain_, bits_, acquire_, release_;
  cpu::Mt19937* state_ = nullptr;
  cpu::SpareNormal* spare_;
};

// Without a shape it gives a Python number. `fill` takes the state and the elements.
template <class T, class Fill> nb::object draw(Generator& generator, const std::optional<Dims>& shape,
                                               const Fill& fill) {
  if (!shape) {
    T value{};
    if (!generator.with_state([&](cpu::Mt19937& state) { fill(state, std::span(&value, 1)); })) return {};
    return nb::cast(value);
  }
  array::check_shape(*shape);
  const std::int64_t count = product(*shape);
  if (shape->empty() || count == 0) return {};
  const Array result = dispatch::allocate(current_context(false), std::is_integral_v<T> ? kLong : DType::F64,
                                          c_layout(*shape));
  const execute::Export memory(result.buffer, Intent::Write);
  const bool has_drawn = generator.with_state([&](cpu::Mt19937& state) {
    const auto run = [&] { fill(state, std::span(reinterpret_cast<T*>(memory.address()), count)); };
    !policy::is_large(count) ? run() : embedder().while_blocked(run);
  });
  return has_drawn ? wrap(result) : nb::object();
}

std::optional<Dims> shape_of(Reader& read, nb::handle size) {
  return is_given(size) ? std::optional(read.integers(size)) : std::nullopt;
}

std::optional<Dims> extents_of(Reader& read, const Call& call) {
  read.require(call.names == nullptr && call.size() <= kMaxRank);
  if (call.size() == 0 || read.is_refused()) return std::nullopt;
  Dims shape;
  for (PyObject* extent : std::span(call.values, call.size())) shape.push_back(read.integer(extent, 0));
  return shape;
}

double number_of(Reader& read, nb::handle given, double otherwise) {
  if (given && PyFloat_Check(given.ptr())) return PyFloat_AS_DOUBLE(given.ptr());
  return given ? static_cast<double>(read.integer(given, 0)) : otherwise;
}

enum class Standard : std::uint8_t { Uniform, Normal, Exponential };

bool is_for_kernels(std::int64_t count, bool takes_logarithms, bool is_scaled) {
  if (policy::is_large(count / kFusedFrom) && (is_scaled || !takes_logarithms)) return true;
  return takes_logarithms && policy::is_large(count) &&
         dispatch::likely_gpu(current_context(false)) != nullptr;
}

// Each is `offset + scale * x` for a standard draw, or `x` itself without a scale.
nb::object floats(Standard kind, Generator& generator, Reader& read, const std::optional<Dims>& shape,
                  double offset = 0, std::optional<double> scale = std::nullopt) {
  if (read.is_refused() || (kind == Standard::Normal && generator.spare() == nullptr)) return {};
  if (shape) array::check_shape(*shape);
  if (shape && is_for_kernels(product(*shape), kind != Standard::Uniform, scale.has_value())) return {};
  return draw<double>(generator, shape, [&](cpu::Mt19937& state, std::span<double> out) {
    if (kind == Standard::Uniform) cpu::draw_units(state, out);
    if (kind == Standard::Normal) cpu::draw_normals(state, *generator.spare(), out);
    if (kind == Standard::Exponential) cpu::draw_exponentials(state, out);
    if (!scale) return;
    for (double& each : out) each = offset + *scale * each;
  });
}

nb::object integers(Generator& generator, Reader& read, std::int64_t low, std::int64_t high,
                    const std::optional<Dims>& shape) {
  const __int128 most = __int128{high} - low - 1;
  if (read.is_refused() || most < 1 || most > __int128{UINT32_MAX}) return {};
  if (low < LONG_MIN || high - 1 > LONG_MAX) return {};
  if (shape) array::check_shape(*shape);
  if (shape && policy::is_large(product(*shape) / kFusedFrom) &&
      dispatch::likely_gpu(current_context(false)) != nullptr)
    return {};
  nb::object result = draw<long>(generator, shape, [&](cpu::Mt19937& state, std::span<long> out) {
    cpu::draw_integers(state, static_cast<long>(low), static_cast<std::uint32_t>(most), out);
  });
  // They are often indices, which then need no check.
  if (result && shape && !policy::is_small(product(*shape))) declare_range(array_of(result), {low, high - 1});
  return result;
}

template <Standard kind> nb::object by_size(Generator& generator, Reader& read, const Call& call) {
  return floats(kind, generator, read, shape_of(read, Parameters(read, call, {"size"})[0]));
}

template <Standard kind> nb::object by_extents(Generator& generator, Reader& read, const Call& call) {
  return floats(kind, generator, read, extents_of(read, call));
}

nb::object uniform(Generator& generator, Reader& read, const Call& call) {
  const Parameters given(read, call, {"low", "high", "size"});
  const double low = number_of(read, given[0], 0);
  const double span = number_of(read, given[1], 1) - low;
  read.require(std::isfinite(span));
  return floats(Standard::Uniform, generator, read, shape_of(read, given[2]), low, span);
}

nb::object normal(Generator& generator, Reader& read, const Call& call) {
  const Parameters given(read, call, {"loc", "scale", "size"});
  const double mean = number_of(read, given[0], 0);
  const double deviation = number_of(read, given[1], 1);
  read.require(!std::signbit(deviation));
  return floats(Standard::Normal, generator, read, shape_of(read, given[2]), mean, deviation);
}

nb::object exponential(Generator& generator, Reader& read, const Call& call) {
  const Parameters given(read, call, {"scale", "size"});
  const double scale = number_of(read, given[0], 1);
  read.require(!std::signbit(scale));
  // Adding -0.0 changes nothing, where 0.0 would change a zero's sign.
  return floats(Standard::Exponential, generator, read, shape_of(read, given[1]), -0.0, scale);
}

nb::object randint(Generator& generator, Reader& read, const Call& call) {
  const Parameters given(read, call, {"low", "high", "size"});
  read.require(given[0].is_valid());
  const std::int64_t first = read.integer(given[0], 0);
  const bool has_both = is_given(given[1]);
  return integers(generator, read, has_both ? first : 0, has_both ? read.integer(given[1], 0) : first,
                  shape_of(read, given[2]));
}

nb::object choice(Generator& generator, Reader& read, const Call& call) {
  const Parameters given(read, call, {"a", "size", "replace"});
  read.require(given[0] && read.flag(given[2], true));
  const std::optional<Dims> shape = shape_of(read, given[1]);
  if (!given[0] || !is_array(given[0]) || array_of(given[0]).rank() != 1)
    return integers(generator, read, 0, read.integer(given[0], 0), shape);
  const nb::object index = integers(generator, read, 0, array_of(given[0]).size(), shape);
  return index ? checked(PyObject_GetItem(given[0].ptr(), index.ptr())) : index;
}

template <auto method> PyObject* entry(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                                       PyObject* names) {
  return guarded([&] {
    auto& generator = *static_cast<Generator*>(PyCapsule_GetPointer(self, nullptr));
    Refusal refusal = Refusal::Unsupported;
    Reader read(refusal);
    const nb::object result = attempt(refusal, [&] {
      return method(generator, read, {values, static_cast<std::size_t>(positional), names});
    });
    return result ? result : nb::not_implemented();
  });
}

template <auto method> PyMethodDef definition(const char* name) {
  return {name, as_method(entry<method>), METH_FASTCALL | METH_KEYWORDS, nullptr};
}

// A function that gives NotImplemented for the calls that it leaves. None if there is no such method here.
nb::object legacy_draw(nb::object plain, std::string_view name, std::uintptr_t spare_address) {
  static std::array definitions{definition<by_size<Standard::Uniform>>("random"),
                                definition<by_size<Standard::Uniform>>("random_sample"),
                                definition<by_size<Standard::Normal>>("standard_normal"),
                                definition<by_extents<Standard::Uniform>>("rand"),
                                definition<by_extents<Standard::Normal>>("randn"),
                                definition<uniform>("uniform"),
                                definition<normal>("normal"),
                                definition<by_size<Standard::Exponential>>("standard_exponential"),
                                definition<exponential>("exponential"),
                                definition<randint>("randint"),
                                definition<choice>("choice")};
  auto* const found = std::ranges::find(definitions, name, &PyMethodDef::ml_name);
  if (found == definitions.end()) return nb::none();
  const nb::capsule generator(
      new Generator(std::move(plain), std::bit_cast<cpu::SpareNormal*>(spare_address)),
      [](void* each) noexcept { delete static_cast<Generator*>(each); });
  return checked(PyCFunction_New(&*found, generator.ptr()));
}

}  // namespace

void bind_legacy_draws(nb::module_& module) { module.def("legacy_draw", legacy_draw); }

}  // namespace omnum::binding
