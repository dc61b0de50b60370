#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <vector>

namespace py = pybind11;

namespace {

template <class T> void twice(py::array_t<T> a) {
  for (py::ssize_t i = 0; i < a.size(); ++i) a.mutable_at(i) *= 2;
}

// It keeps the address and not the array, as much real code does.
struct Solver {
  double* state;
};

struct Model {
  virtual ~Model() = default;
  virtual py::object force() = 0;
};

struct PythonModel : Model {
  py::object force() override { PYBIND11_OVERRIDE_PURE(py::object, Model, force); }
};

}  // namespace

PYBIND11_MODULE(in_pybind11, module) {
  module.def("twice", twice<float>);
  module.def("twice", twice<double>);
  module.def("count", [](const std::vector<py::array>& all) { return all.size(); });
  py::class_<Solver>(module, "Solver")
      .def(py::init([](py::array a) { return Solver{static_cast<double*>(a.mutable_data())}; }))
      .def("step", [](const Solver& solver) { return ++*solver.state; })
      .def_property("state", nullptr, [](Solver& solver, py::array a) {
        solver.state = static_cast<double*>(a.mutable_data());
      });
  py::class_<Model, PythonModel>(module, "Model").def(py::init()).def("has_ndarray_force", [](Model& model) {
    return py::isinstance<py::array>(model.force());
  });
  module.def_submodule("inner").def("size", [](const py::array& a) { return a.size(); });
}
