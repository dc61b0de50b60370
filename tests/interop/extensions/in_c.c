// One function in each of Python's calling conventions, and a type with slots. All demand a real ndarray.
#include <Python.h>
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

static double* remembered;

static double* elements(PyObject* object) {
  if (PyArray_Check(object)) return PyArray_DATA((PyArrayObject*)object);
  PyErr_SetString(PyExc_TypeError, "not an ndarray");
  return NULL;
}

static PyObject* first(PyObject* self, PyObject* array) {
  const double* data = elements(array);
  return data ? PyFloat_FromDouble(*data) : NULL;
}
static PyObject* first_by_tuple(PyObject* self, PyObject* arguments) {
  return first(self, PyTuple_GetItem(arguments, 0));
}
static PyObject* first_by_keyword(PyObject* self, PyObject* arguments, PyObject* keywords) {
  return keywords ? first(self, PyDict_GetItemString(keywords, "a")) : first_by_tuple(self, arguments);
}
static PyObject* first_fast(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  return first(self, arguments[0]);
}
static PyObject* first_of_class(PyObject* self, PyTypeObject* type, PyObject* const* arguments,
                                Py_ssize_t count, PyObject* names) {
  return first(self, arguments[0]);
}
static PyObject* first_of_x(PyObject* self, PyObject* records) {
  PyObject* field = PyMapping_GetItemString(records, "x");
  PyObject* result = field ? first(self, field) : NULL;
  Py_XDECREF(field);
  return result;
}
static PyObject* remember(PyObject* self, PyObject* array) {
  remembered = elements(array);
  return remembered ? Py_NewRef(Py_None) : NULL;
}
static PyObject* bump_remembered(PyObject* self, PyObject* nothing) {
  return PyFloat_FromDouble(++*remembered);
}
static PyObject* address(PyObject* self, PyObject* array) {
  double* data = elements(array);
  return data ? PyLong_FromVoidPtr(data) : NULL;
}

#define FUNCTION(name) (PyCFunction)(void (*)(void))(name)

// They are constant, and so lie in read-only memory.
static const PyMethodDef functions[] = {
    {"first", first, METH_O, "The first element."},
    {"first_by_tuple", first_by_tuple, METH_VARARGS},
    {"first_by_keyword", FUNCTION(first_by_keyword), METH_VARARGS | METH_KEYWORDS},
    {"first_fast", FUNCTION(first_fast), METH_FASTCALL},
    {"first_fast_by_keyword", FUNCTION(first_fast), METH_FASTCALL | METH_KEYWORDS},
    {"x_first", first_of_x, METH_O},
    {"remember", remember, METH_O},
    {"bump_remembered", bump_remembered, METH_NOARGS},
    {"address", address, METH_O},
    {NULL}};
static const PyMethodDef methods[] = {
    {"first", first, METH_O},
    {"first_by_keyword", FUNCTION(first_by_keyword), METH_VARARGS | METH_KEYWORDS},
    {"first_fast", FUNCTION(first_fast), METH_FASTCALL},
    {"first_static", first, METH_O | METH_STATIC},
    {"first_of_type", first, METH_O | METH_CLASS},
    {"first_of_class", FUNCTION(first_of_class), METH_METHOD | METH_FASTCALL | METH_KEYWORDS},
    {NULL}};

static int init(PyObject* self, PyObject* arguments, PyObject* keywords) {
  return elements(PyTuple_GetItem(arguments, 0)) ? 0 : -1;
}
static int assign(PyObject* self, PyObject* key, PyObject* value) {
  return elements(key) && elements(value) ? 0 : -1;
}
static int set_data(PyObject* self, PyObject* value, void* closure) { return elements(value) ? 0 : -1; }
static int contains(PyObject* self, PyObject* value) { return elements(value) ? 1 : -1; }

static const PyMappingMethods mapping = {.mp_subscript = first, .mp_ass_subscript = assign};
static const PyNumberMethods number = {.nb_matrix_multiply = first};
static const PySequenceMethods sequence = {.sq_contains = contains};
static const PyGetSetDef attributes[] = {{"data", NULL, set_data}, {NULL}};

static PyTypeObject box = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "in_c.Box",
    .tp_basicsize = sizeof(PyObject),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_init = init,
    .tp_call = first_by_keyword,
    .tp_methods = (PyMethodDef*)methods,
    .tp_getset = (PyGetSetDef*)attributes,
    .tp_as_mapping = (PyMappingMethods*)&mapping,
    .tp_as_number = (PyNumberMethods*)&number,
    .tp_as_sequence = (PySequenceMethods*)&sequence,
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "in_c", NULL, -1, (PyMethodDef*)functions};

PyMODINIT_FUNC PyInit_in_c(void) {
  import_array();
  PyObject* module = PyModule_Create(&definition);
  return module && PyModule_AddType(module, &box) == 0 ? module : NULL;
}
