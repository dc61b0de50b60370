%module in_swig
%{
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>
%}
%init %{
import_array();
%}
%typemap(in) double* elements {
  if (!PyArray_Check($input)) SWIG_exception_fail(SWIG_TypeError, "not an ndarray");
  $1 = (double*)PyArray_DATA((PyArrayObject*)$input);
}
%inline %{
void double_first(double* elements) { *elements *= 2; }
struct Reader {
  double first(double* elements) { return *elements; }
};
%}
