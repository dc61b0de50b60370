// What omnum.tune is built on.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "backends/gpu/tuning_file.h"
#include "binding/object/boundary.h"
#include "binding/object/parts.h"
#include "binding/object/scalars.h"
#include "devices/calibration.h"
#include "devices/product_trial.h"
#include "graph/lock.h"
#include "runtime/system.h"
#include "runtime/system_limits.h"
#include "tensor/tensor.h"

namespace omnum::binding {
namespace {

using devices::ProductTrial;

// With the graph locked, and other Python threads running.
template <class Work> auto on_device(const Work& work) {
  std::optional<decltype(work())> result;
  embedder().while_blocked([&] {
    const Lock lock;
    result.emplace(work());
  });
  settle();
  return *std::move(result);  // NOLINT(bugprone-unchecked-optional-access): else it has thrown.
}

struct Operand {
  explicit Operand(nb::handle object) {
    PyArrayObject* const array = as_ndarray(object);
    const std::optional<DType> known =
        PyArray_CheckExact(object.ptr()) ? dtype_of(PyArray_DESCR(array)) : std::nullopt;
    if (!known || *known == DType::F16 || PyArray_NDIM(array) < 2 || PyArray_SIZE(array) == 0 ||
        !PyArray_ISALIGNED(array))
      throw InvalidArgument("a trial takes ndarrays of matrices");
    dtype = *known;
    for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
      layout.shape.push_back(PyArray_DIM(array, axis));
      layout.strides.push_back(PyArray_STRIDE(array, axis) / size_of(dtype));
    }
    const Range span = reach(layout);
    layout.offset = -span.begin;
    bytes = {static_cast<std::byte*>(PyArray_DATA(array)) + span.begin * size_of(dtype),
             static_cast<std::size_t>((span.end - span.begin) * size_of(dtype))};
  }

  DType dtype;
  Layout layout;
  std::span<std::byte> bytes;
};

ProductTrial make_trial(const std::string& name, nb::handle left, nb::handle right) {
  const Operand a(left);
  const Operand b(right);
  Dims fitting = a.layout.shape;
  fitting[fitting.size() - 2] = std::exchange(fitting.back(), b.layout.shape.back());
  if (a.dtype != b.dtype || b.layout.shape != fitting)
    throw InvalidArgument("a trial's operands must fit each other");
  Device& device = tensor::device_named(name);
  return on_device([&] { return ProductTrial(device, a.dtype, a.layout, a.bytes, b.layout, b.bytes); });
}

nb::object compute(ProductTrial& trial, const std::string& method) {
  const MatrixProduct& product = trial.product();
  const nb::object result = checked(
      PyArray_Empty(static_cast<int>(product.out.rank()), product.out.shape.begin(),
                    reinterpret_cast<PyArray_Descr*>(
                        nb::handle(reinterpret_cast<PyObject*>(descr_of(product.dtype))).inc_ref().ptr()),
                    0));
  const std::span<std::byte> bytes = Operand(result).bytes;
  on_device([&] { return trial.compute(method, bytes), true; });
  return result;
}

nb::dict limits(const ProductTrial& trial) {
  nb::dict all;
  if (const emit::Target* const target = trial.target()) {
    all["is_serial"] = target->is_serial;
    all["vector_bytes"] = target->vector_bytes;
    all["units"] = target->units;
  }
  return all;
}

}  // namespace

void bind_tuning(nb::module_& module) {
  nb::class_<ProductTrial>(module, "ProductTrial")
      .def("limits", limits)
      .def("shape_class",
           [](const ProductTrial& trial) { return gpu::tuning_file::shape_class(trial.product()); })
      .def("default_method", &ProductTrial::default_method)
      .def("default_tiling", &ProductTrial::default_tiling)
      .def("objection_to", &ProductTrial::objection_to)
      .def("stored_method",
           [](const ProductTrial& trial) { return on_device([&] { return trial.stored_method(); }); })
      .def("store",
           [](const ProductTrial& trial, const std::string& method, const std::string& note) {
             on_device([&] { return trial.store(method, note), true; });
           })
      .def("compute", compute)
      .def("seconds", [](ProductTrial& trial, const std::string& method, int products) {
        return on_device([&] { return trial.seconds(method, std::max(products, 1)); });
      });
  module.def("product_trial", make_trial);
  module.def("roofline", [](const std::string& name, const ProductTrial& trial) {
    Device& device = tensor::device_named(name);
    const auto [multiply_adds, bytes] =
        on_device([&] { return devices::measure_roofline(device, real_of(trial.product().dtype)); });
    return std::pair{multiply_adds, bytes};
  });
  module.def("physical_memory", system::physical_memory);
  module.def("tuning_file", [] {
    return checked(PyUnicode_DecodeFSDefault(system::text_of(gpu::tuning_file::path()).c_str()));
  });
  module.attr("LARGEST_BLOCK") = emit::kLargestBlock;
}

}  // namespace omnum::binding
