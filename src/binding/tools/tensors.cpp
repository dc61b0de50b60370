// What omnum.tensor, omnum.Kernel and omnum.native are built on.
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "binding/functions/context.h"
#include "binding/object/array_object.h"
#include "binding/object/boundary.h"
#include "binding/object/parts.h"
#include "binding/object/scalars.h"
#include "execute/device_export.h"
#include "tensor/native_loan.h"
#include "tensor/user_kernel.h"

namespace omnum::binding {
namespace {

using execute::UserEvent;
using tensor::Operand;
using Extents = std::vector<std::int64_t>;

// The core's own pointer, and none that nanobind has made: the last one may go without the GIL.
struct StreamObject {
  execute::StreamPtr stream;
};

execute::UserStream* stream_in(nb::handle object) {
  return object.is_none() ? nullptr : nb::cast<StreamObject&>(object).stream.get();
}

Dims dims_of(const Extents& extents) { return {extents.data(), extents.data() + extents.size()}; }

const Array& tensor_in(nb::handle object) { return array_of(checked_array(object)); }

DType dtype_in(nb::handle object) {
  const std::optional<DType> dtype = PyArray_DescrCheck(object.ptr())
                                         ? dtype_of(reinterpret_cast<PyArray_Descr*>(object.ptr()))
                                         : std::nullopt;
  if (!dtype) throw InvalidType("a tensor holds booleans, integers, floats or complex numbers");
  return *dtype;
}

Operand operand_in(nb::handle object) {
  if (is_array(object)) return array_of(object);
  if (const std::optional<Operand> number = scalar_operand(object)) return *number;
  if (PyLong_Check(object.ptr())) raise(PyExc_OverflowError, "the integer does not fit 64 bits");
  throw InvalidType(std::string("expected a tensor or a number, not ") + Py_TYPE(object.ptr())->tp_name);
}

std::vector<Operand> operands_in(const nb::tuple& objects) {
  std::vector<Operand> operands;
  for (const nb::handle object : objects) operands.push_back(operand_in(object));
  return operands;
}

// The core's errors become Python's as they do for arrays, and its notices warnings.
template <class Body> nb::object entry(const Body& body) { return checked(guarded(body)); }

std::tuple<std::uintptr_t, std::uintptr_t, std::uintptr_t> native_handles(const std::string& name,
                                                                          nb::handle stream) {
  Device& device = tensor::device_named(name);
  const NativeHandles handles =
      stream.is_none() ? device.default_stream().native() : stream_in(stream)->native(device);
  return {handles.context, handles.device, handles.queue};
}

void bind_streams(nb::module_& module) {
  nb::class_<UserEvent>(module, "Event")
      .def("is_done", &UserEvent::is_done)
      .def("synchronize", &UserEvent::synchronize)
      .def("seconds_since", &UserEvent::seconds_since);
  nb::class_<StreamObject>(module, "Stream")
      .def("is_closed", [](StreamObject& self) { return self.stream->is_closed(); })
      .def("is_idle", [](StreamObject& self) { return self.stream->is_idle(); })
      .def("synchronize", [](StreamObject& self) { self.stream->synchronize(); })
      .def("close", [](StreamObject& self) { self.stream->close(); })
      .def("record", [](StreamObject& self) { return self.stream->record(); })
      .def("wait_for", [](StreamObject& self, const UserEvent& event) { self.stream->wait_for(event); });
  module.def("new_stream", [](const std::string& device) {
    return StreamObject{
        std::make_shared<execute::UserStream>(device.empty() ? nullptr : &tensor::device_named(device))};
  });
  module.def("record_event",
             [](const std::string& device) { return execute::record_event(tensor::device_named(device)); });
}

void bind_operations(nb::module_& module) {
  // Any argument may be None, which stands for the default stream.
  const auto define = [&]<class Result, class... Parameters>(const char* name,
                                                             Result (*function)(Parameters...)) {
    module.def(
        name, [function](Parameters... arguments) { return entry([&] { return function(arguments...); }); },
        (static_cast<void>(sizeof(Parameters)), nb::arg().none())...);
  };
  using nb::handle;
  using Name = const std::string&;
  define(
      "tensor_device", +[](handle tensor) { return nb::cast(tensor::device_of(tensor_in(tensor)).name()); });
  define(
      "tensor_empty", +[](Name device, handle dtype, const Extents& shape) {
        return wrap(tensor::empty(tensor::device_named(device), dtype_in(dtype), dims_of(shape)));
      });
  define(
      "tensor_full", +[](Name device, handle dtype, const Extents& shape, handle value, handle stream) {
        return wrap(tensor::full(tensor::device_named(device), dtype_in(dtype), dims_of(shape),
                                 operand_in(value), stream_in(stream)));
      });
  define(
      "tensor_arange",
      +[](Name device, handle dtype, std::int64_t count, handle first, handle step, handle stream) {
        return wrap(tensor::arange(tensor::device_named(device), dtype_in(dtype), count, operand_in(first),
                                   operand_in(step), stream_in(stream)));
      });
  define(
      "tensor_to", +[](handle tensor, Name device, handle stream) {
        return wrap(tensor::to(tensor_in(tensor), tensor::device_named(device), stream_in(stream)), tensor);
      });
  define(
      "tensor_copy", +[](handle tensor, handle dtype, handle stream) {
        return wrap(tensor::copy(tensor_in(tensor), dtype_in(dtype), stream_in(stream)));
      });
  define(
      "tensor_reshape", +[](handle tensor, const Extents& shape, handle stream) {
        return wrap(tensor::reshape(tensor_in(tensor), dims_of(shape), stream_in(stream)), tensor);
      });
  define(
      "tensor_assign", +[](handle target, handle source, handle stream) {
        return tensor::assign(tensor_in(target), operand_in(source), stream_in(stream)), nb::none();
      });
  define(
      "tensor_apply", +[](Name name, const nb::tuple& operands, handle stream, handle target) {
        if (target.is_none()) return wrap(tensor::apply(name, operands_in(operands), stream_in(stream)));
        return wrap(tensor::apply(name, operands_in(operands), stream_in(stream), &tensor_in(target)),
                    target);
      });
  define(
      "tensor_reduce", +[](Name name, handle tensor, Axes axes, bool keep_axes, handle stream) {
        return wrap(tensor::reduce(name, tensor_in(tensor),
                                   {axes & all_axes(tensor_in(tensor).rank()), keep_axes},
                                   stream_in(stream)));
      });
  define(
      "tensor_matmul", +[](handle a, handle b, handle stream) {
        return wrap(tensor::matmul(tensor_in(a), tensor_in(b), stream_in(stream)));
      });
  define(
      "launch_kernel", +[](tensor::UserKernel& kernel, const nb::tuple& arguments, const Extents& grid,
                           const Extents& group, handle stream) {
        const Context context = current_context(false);
        kernel.launch(operands_in(arguments),
                      {dims_of(grid), dims_of(group), context.device, stream_in(stream), context.fast_math});
        return nb::none();
      });
}

}  // namespace

void bind_tensors(nb::module_& module) {
  bind_streams(module);
  nb::class_<tensor::UserKernel>(module, "Kernel")
      .def(nb::init<std::string, const std::string&, const std::string&, const std::string&>())
      .def_prop_ro("name", &tensor::UserKernel::name);
  bind_operations(module);
  nb::class_<tensor::NativeLoan>(module, "Loan")
      .def_ro("buffer", &tensor::NativeLoan::buffer)
      .def_ro("offset", &tensor::NativeLoan::offset);
  module.def("lend_natively", [](nb::handle array, const std::string& device) {
    return new tensor::NativeLoan(tensor_in(array), tensor::device_named(device));
  });
  module.def("native_handles", native_handles, nb::arg(), nb::arg().none());
}

}  // namespace omnum::binding
