#include "binding/functions/composing.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "array/elementwise.h"
#include "array/factorisations.h"
#include "array/scan_sort.h"
#include "backends/cpu/routines/legacy_random.h"
#include "binding/array/array_object.h"
#include "binding/boundary.h"
#include "binding/functions/arguments.h"
#include "binding/functions/context.h"
#include "ir/error.h"
#include "placement/placement.h"
#include "runtime/settings.h"

namespace omnum::binding {
namespace {

template <class Test> bool all_arrays(const nb::tuple& arguments, const Test& test) {
  return std::ranges::all_of(items_of(arguments),
                             [&](PyObject* item) { return !is_array(item) || test(array_of(item)); });
}

bool is_computed_on_cpu(const Array& array) { return schedule::device_of(*array.buffer).name() == "cpu"; }

// A negative size is that of the largest array. On the CPU, work is small up to `factor` times the usual limit.
bool is_small(const nb::tuple& arguments, std::int64_t size, double factor, bool may_be_pending) {
  const Context context = current_context(true);
  if (context.strict) return true;
  const bool may_stay = schedule::leaves_on_cpu(context);
  const auto limit = static_cast<std::int64_t>(
      std::min(static_cast<double>(settings().large_size) * (may_stay ? factor : 1), 0x1p62));
  if (size >= limit || (context.force_deferred && !may_stay)) return false;
  return all_arrays(arguments, [&](const Array& array) {
    return (size >= 0 || array.size() < limit) &&
           (schedule::is_on_host(*array.buffer) || (may_be_pending && is_computed_on_cpu(array)));
  });
}

bool is_on_cpu(const nb::tuple& arguments) {
  const Context context = current_context(false);
  return context.device != nullptr ? schedule::leaves_on_cpu(context)
                                   : all_arrays(arguments, is_computed_on_cpu);
}

// True if a device was asked for.
bool repays_staying(nb::handle object, double operations, double launches) {
  const schedule::Buffer& buffer = *array_of(checked_array(object)).buffer;
  if (current_context(false).device != nullptr) return true;
  const Device& device = schedule::device_of(buffer);
  const schedule::Lock lock;
  return buffer.home != nullptr || schedule::repays_staying(device, operations, launches, buffer.bytes());
}

nb::object call_recorded(nb::handle function, const nb::tuple& arguments, const nb::dict& options) {
  const Recording recording;
  return checked(or_park([&] { return PyObject_Call(function.ptr(), arguments.ptr(), options.ptr()); }));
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
    return schedule::run(context, {Pcg64{wide(state), wide(increment), count}}, {},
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
    return schedule::run(context, {Twister{blocks}}, {first}, DType::U32,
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

void take_libm_logs(nb::handle object) {
  checked(guarded([&] {
    const Array& array = array_of(checked_array(object));
    if (array.dtype != DType::F64 || !is_c_contiguous(array.layout) || !array.writeable)
      throw InvalidArgument("the array must be contiguous and writeable, and of float64");
    const schedule::Export memory(array.buffer, Intent::Write);
    schedule::embedder().while_blocked([&] {
      cpu::take_libm_logs({reinterpret_cast<double*>(memory.address()) + array.layout.offset,
                           static_cast<std::size_t>(array.size())});
    });
    return nb::none();
  }));
}

}  // namespace

std::optional<double> plainly_small_work(const Call& call, Growth growth, double pays_from) {
  if (growth == Growth::Unknown) return std::nullopt;
  double bound = 1;
  bool has_arrays = growth == Growth::Draw || growth == Growth::Square;
  const auto grow = [&](std::int64_t size) {
    const auto factor = static_cast<double>(std::max<std::int64_t>(size, 1));
    bound = growth != Growth::Largest ? bound * factor : std::max(bound, factor);
  };
  for (PyObject* const& argument : std::span(call.values, call.size())) {
    const bool is_open =
        PyTuple_CheckExact(argument) || (PyList_CheckExact(argument) && growth == Growth::Largest);
    for (PyObject* item :
         is_open ? std::span<PyObject* const>(items_of(argument)) : std::span(&argument, 1)) {
      if (is_array(item)) {
        if (!schedule::is_on_host(*array_of(item).buffer)) return std::nullopt;
        grow(array_of(item).size());
        has_arrays |= item == argument || growth == Growth::Largest;
      } else if (PyLong_CheckExact(item)) {
        if (growth != Growth::Largest) grow(integer_of(item).value_or(INT64_MAX));
      } else if (item != Py_None && !PyBool_Check(item) && !PyFloat_Check(item) && !PyUnicode_Check(item)) {
        return std::nullopt;
      }
    }
  }
  if (growth == Growth::Square) bound *= bound;
  const auto large = static_cast<double>(settings().large_size);
  if (!has_arrays || bound >= large * pays_from) return std::nullopt;
  const Context context = current_context(false);
  const bool is_small = schedule::leaves_on_cpu(context) || (bound < large && !context.force_deferred);
  return is_small ? std::optional(bound) : std::nullopt;
}

void bind_composing(nb::module_& module) {
  using nb::arg;
  nb::enum_<Growth>(module, "Growth")
      .value("UNKNOWN", Growth::Unknown)
      .value("LARGEST", Growth::Largest)
      .value("PRODUCT", Growth::Product)
      .value("DRAW", Growth::Draw)
      .value("SQUARE", Growth::Square);
  module.def("is_small", is_small, arg("arguments"), arg("size"), arg("factor"),
             arg("may_be_pending") = false);
  module.def("is_on_cpu", is_on_cpu);
  module.def("is_bound_for_gpu", [] { return schedule::likely_gpu(current_context(false)) != nullptr; });
  module.def("repays_staying", repays_staying);
  module.def("call_recorded", call_recorded);
  module.def("select", select);
  module.def("argsort_with_any_ties", argsort_with_any_ties);
  nb::enum_<Factorisation::Kind>(module, "Factorisation")
      .value("SOLVE", Factorisation::Solve)
      .value("PIVOTS", Factorisation::Pivots)
      .value("LU", Factorisation::Lu)
      .value("CHOLESKY", Factorisation::Cholesky);
  module.def("factorise", factorise, arg("kind"), arg("matrices"), arg("sides") = nb::none());
  module.def("philox", philox);
  module.def("pcg64", pcg64);
  module.def("mt19937", mt19937);
  module.def("take_libm_logs", take_libm_logs);
}

}  // namespace omnum::binding
