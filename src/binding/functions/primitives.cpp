// What the functions that are composed in Python need of the core.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "array/elementwise.h"
#include "array/factorisations.h"
#include "array/scan_sort.h"
#include "backends/cpu/routines/legacy_random.h"
#include "binding/functions/arguments.h"
#include "binding/functions/context.h"
#include "binding/object/array_object.h"
#include "binding/object/boundary.h"
#include "binding/object/parts.h"
#include "ir/error.h"
#include "placement/placement.h"

namespace omnum::binding {
namespace {

// True if a device was asked for.
bool repays_staying(nb::handle object, double operations, double launches) {
  const Buffer& buffer = *array_of(checked_array(object)).buffer;
  if (current_context(false).device != nullptr) return true;
  const Device& device = execute::device_of(buffer);
  const Lock lock;
  return buffer.home != nullptr || placement::repays_staying(device, operations, launches, buffer.bytes());
}

template <class Make> nb::object made(const Make& make) {
  return checked(guarded([&] { return wrap(make(current_context(false))); }));
}

nb::object philox(std::string_view name, nb::handle counters, std::uint64_t second, std::uint64_t key) {
  return made([&](const Context& context) {
    const std::optional<Op> op = op_named(name);
    if (!op || !name.starts_with("philox")) throw InvalidArgument("there is no such output of Philox");
    return array::apply(context, *op, DType::U64,
                        {{array_of(checked_array(counters)), Scalar::of(second), Scalar::of(key)}});
  });
}

// The low and the high 64 bits.
using Halves = std::pair<std::uint64_t, std::uint64_t>;

nb::object pcg64(Halves state, Halves increment, std::int64_t count, bool gives_floats) {
  return made([&](const Context& context) {
    const auto wide = [](Halves halves) { return Wide{halves.second} << 64U | halves.first; };
    array::check_shape({count});
    return dispatch::run(context, {Pcg64{wide(state), wide(increment), count}}, {},
                         gives_floats ? DType::F64 : DType::U64, c_layout({count}));
  });
}

nb::object mt19937(nb::handle state, std::int64_t blocks) {
  return made([&](const Context& context) {
    const Array& first = array_of(checked_array(state));
    if (first.dtype != DType::U32 || first.shape() != Dims{Twister::kWords} ||
        !is_c_contiguous(first.layout) || blocks < 1)
      throw InvalidArgument("that is no state of MT19937");
    array::check_shape({blocks, Twister::kWords});
    return dispatch::run(context, {Twister{blocks}}, {first}, DType::U32,
                         c_layout({blocks * Twister::kWords}));
  });
}

nb::object select(nb::handle array, std::int64_t axis, const std::vector<std::int64_t>& places,
                  bool wants_only_places) {
  return made([&](const Context& context) {
    return array::sort(context, array_of(checked_array(array)), axis,
                       {.places = Dims(places.data(), places.data() + places.size()),
                        .wants_only_places = wants_only_places});
  });
}

nb::object argsort_with_any_ties(nb::handle array) {
  return made([&](const Context& context) {
    return array::sort(context, array_of(checked_array(array)), -1,
                       {.gives_positions = true, .takes_any_ties = true});
  });
}

nb::object factorise(Factorisation::Kind kind, nb::handle matrices, nb::handle sides) {
  return checked(guarded([&] {
    nb::list results;
    nb::object first;
    for (Array& result : array::factorise(current_context(false), kind, array_of(checked_array(matrices)),
                                          sides.is_none() ? nullptr : &array_of(checked_array(sides)))) {
      const nb::object wrapped = first ? wrap(std::move(result), first) : wrap(std::move(result));
      if (!first) first = wrapped;
      results.append(wrapped);
    }
    return results;
  }));
}

bool is_dense(const Array& array, DType dtype) {
  return array.dtype == dtype && is_c_contiguous(array.layout);
}
bool is_real(DType dtype) { return dtype == DType::F32 || dtype == DType::F64; }

nb::object recurrence(nb::handle lines, nb::handle coefficients, nb::handle states, bool is_interleaved,
                      bool adds_state_last) {
  return made([&](const Context& context) {
    const Array& x = array_of(checked_array(lines));
    const Array& c = array_of(checked_array(coefficients));
    const Array& z = array_of(checked_array(states));
    const bool fits = x.rank() == 2 && z.rank() == 3 && z.size() > 0 && z.shape()[2] == x.shape()[0] &&
                      c.shape() == Dims{z.shape()[0], 2, z.shape()[1] + 1};
    if (!fits || !is_real(x.dtype) || !is_dense(c, x.dtype) || !is_dense(z, x.dtype))
      throw InvalidArgument("those are not the operands of a recurrence");
    const Recurrence what{x.shape()[0], x.shape()[1],   z.shape()[0],
                          z.shape()[1], is_interleaved, adds_state_last};
    return dispatch::run(context, {what}, {x, c, z}, x.dtype, c_layout({x.size() + z.size()}));
  });
}

// As SciPy does, it takes the matrix's structure on trust.
nb::object sparse_product(nb::handle starts, nb::handle places, nb::handle values, nb::handle dense,
                          std::int64_t rows, int parts) {
  return made([&](const Context& context) {
    const Array& s = array_of(checked_array(starts));
    const Array& p = array_of(checked_array(places));
    const Array& v = array_of(checked_array(values));
    const Array& x = array_of(checked_array(dense));
    const bool has_indices = (s.dtype == DType::I32 || s.dtype == DType::I64) && is_dense(s, p.dtype) &&
                             is_dense(p, s.dtype) && s.size() > 0;
    const bool has_lines = x.rank() == 2 && parts >= 0 && s.size() - 1 == (parts == 0 ? rows : x.shape()[0]);
    if (!has_indices || !has_lines || !is_real(x.dtype) || !is_dense(x, v.dtype) || !is_dense(v, x.dtype))
      throw InvalidArgument("those are not the operands of a sparse product");
    const SparseProduct what{rows, v.size(), x.shape()[1], parts};
    array::check_shape({what.rows, what.columns});
    return dispatch::run(context, {what}, {s, p, v, x}, x.dtype, c_layout({what.rows, what.columns}));
  });
}

void take_libm_exps(nb::handle object) {
  checked(guarded([&] {
    const Array& array = array_of(checked_array(object));
    if (array.dtype != DType::F64 || !is_c_contiguous(array.layout) || !array.writeable)
      throw InvalidArgument("the array must be contiguous and writeable, and of float64");
    const execute::Export memory(array.buffer, Intent::Write);
    embedder().while_blocked([&] {
      cpu::take_libm_exps({reinterpret_cast<double*>(memory.address()) + array.layout.offset,
                           static_cast<std::size_t>(array.size())});
    });
    return nb::none();
  }));
}

}  // namespace

void bind_primitives(nb::module_& module) {
  using nb::arg;
  module.def("is_bound_for_gpu", [] { return dispatch::likely_gpu(current_context(false)) != nullptr; });
  module.def("repays_staying", repays_staying);
  module.def("select", select);
  module.def("argsort_with_any_ties", argsort_with_any_ties);
  nb::enum_<Factorisation::Kind>(module, "Factorisation")
      .value("SOLVE", Factorisation::Solve)
      .value("PIVOTS", Factorisation::Pivots)
      .value("LU", Factorisation::Lu)
      .value("CHOLESKY", Factorisation::Cholesky);
  module.def("factorise", factorise, arg("kind"), arg("matrices"), arg("sides") = nb::none());
  module.def("recurrence", recurrence);
  module.def("sparse_product", sparse_product);
  module.def("philox", philox);
  module.def("pcg64", pcg64);
  module.def("mt19937", mt19937);
  module.def("take_libm_exps", take_libm_exps);
}

}  // namespace omnum::binding
