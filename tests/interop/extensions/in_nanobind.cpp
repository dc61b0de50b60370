#include <nanobind/nanobind.h>

#include <string_view>

namespace nb = nanobind;

namespace {

bool is_ndarray(nb::handle object) {
  return std::string_view(Py_TYPE(object.ptr())->tp_name) == "numpy.ndarray";
}

struct Judge {
  bool verdict;
};

}  // namespace

NB_MODULE(in_nanobind, module) {
  module.def("is_ndarray", is_ndarray);
  nb::class_<Judge>(module, "Judge")
      .def("__init__", [](Judge* judge, nb::handle object) { judge->verdict = is_ndarray(object); })
      .def("agrees",
           [](const Judge& judge, nb::handle object) { return judge.verdict && is_ndarray(object); });
}
