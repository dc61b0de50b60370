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
