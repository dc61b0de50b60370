cimport numpy as cnp

cnp.import_array()

ctypedef fused real:
    float
    double


def twice(cnp.ndarray[double, ndim=1] a):
    for i in range(a.shape[0]):
        a[i] *= 2
    return a


def is_ndarray(a):
    return isinstance(a, cnp.ndarray)


def size_of(cnp.ndarray[real, ndim=1] a):
    return sizeof(real)


def count_ndarrays(tree):
    if isinstance(tree, dict):
        return count_ndarrays(list(tree.values()))
    if isinstance(tree, (list, tuple)):
        return sum([count_ndarrays(each) for each in tree])
    return isinstance(tree, cnp.ndarray)


def append(list items, item):
    items.append(item)


cdef class Keeper:
    cdef public object kept
    cdef public cnp.ndarray field

    def __cinit__(self, cnp.ndarray field):
        self.field = field

    def count(self):
        return count_ndarrays(self.kept)

    def keep(self, tree):
        self.kept = tree

    cpdef double first(self, cnp.ndarray[double, ndim=1] a):
        return a[0]

    def __add__(self, cnp.ndarray other):
        return self.first(other)


cdef class Derived(Keeper):
    def __cinit__(self, cnp.ndarray field):
        self.kept = "derived"


def call(function, *arguments):
    return function(*arguments)


def count_in_result(function):
    return count_ndarrays(function())


def count_in_attribute(holder, *names):
    for name in names:
        holder = getattr(holder, name)
    return count_ndarrays(holder)


def count_in_iterable(items):
    return count_ndarrays([each for each in items])


def count_in_item(container, key):
    return count_ndarrays(container[key])


def count_later(holder):
    return lambda: count_ndarrays(holder.field)


def append_to_attribute(holder, item):
    holder.rows.append(item)


def reverse(list items):
    items.reverse()
    return items[:]


cimport cython

cdef extern from "Python.h":
    void* PyCFunction_GetFunction(object)


@cython.binding(False)
cdef class Counter:
    cpdef int step(self):
        return 1


cdef void* own_step = PyCFunction_GetFunction((<object>Counter()).step)


# As Cython asks before each call of a `cpdef` method on a subclass.
def is_overridden(counter):
    return PyCFunction_GetFunction(counter.step) != own_step


def counts_of_results(function):
    yield count_ndarrays(function())


def count_in_attributes(holders):
    return sum([count_ndarrays(each.field) for each in holders])


def closure():
    return lambda a: count_ndarrays(a)
