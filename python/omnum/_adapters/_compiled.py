"""Says whose compiled code gets ndarrays for our arrays. src/binding/interop does the work."""

import collections
import functools
import os
import sys
from importlib.machinery import ExtensionFileLoader
from types import GeneratorType, MappingProxyType, MethodWrapperType, ModuleType, SimpleNamespace
from typing import Any

import numpy

from _omnum_run import folders, packages, system
from omnum import _native

# They hand objects on without looking into them, so a conversion would only end fusion.
_CONDUITS = frozenset(("coverage", "cytoolz", "greenlet", "line_profiler", "_pydevd_bundle", "wrapt"))
_CARD_PROTOCOLS = (b"__cuda_array_interface__", b"__dlpack__")
# Cython may compress the strings in which those would be found.
_CARD_PACKAGES = frozenset(("cupy", "cuda", "cudf", "cuml", "pylibcudf"))

_ORDERED = collections.OrderedDict[Any, Any]()
_VIEWS: tuple[Any, ...] = {}.values(), {}.items(), _ORDERED.values(), _ORDERED.items()
_REVERSIBLE: tuple[Any, ...] = [], (), collections.deque(), *_VIEWS
# The standard library's types that pass on what the program has put in.
_STANDARD_PROVIDERS = frozenset((
    GeneratorType, MappingProxyType, MethodWrapperType, SimpleNamespace, enumerate, filter, map, zip,
    collections.ChainMap, collections.UserDict, collections.UserList, collections.deque,
    type(functools.cache(len)), type(iter(numpy.empty(0))), type(iter(int, 0)), *map(type, _VIEWS),
    *(type(make(items)) for make in (iter, reversed) for items in _REVERSIBLE),
))  # fmt: skip

_NUMPY = os.path.dirname(numpy.__file__) + os.sep
_RANDOM = _NUMPY + "random" + os.sep

# A bit for each folder of libraries, since those of one package may pass an address among themselves.
_bits: dict[str, int] = {}
_is_on = False


def _bit_of(path: str) -> int | None:
    """None for a library that is left alone, and 0 for one that never keeps an address."""
    # Its seeds and its `shuffle` test for an ndarray by the C type, unlike the rest of NumPy.
    if path.startswith(_RANDOM):
        return 0
    folders = path.split(os.sep)[:-1]
    if (
        not _is_on
        or path.startswith(_NUMPY)
        or system.STANDARD_EXTENSIONS in folders[-1:]
        or _CONDUITS & {*folders[-3:]}
    ):
        return None
    return _bits.setdefault(os.path.dirname(path), 1 << len(_bits) % 64)


def _reads_cards(path: str) -> bool:
    if _CARD_PACKAGES & {*path.split(os.sep)[-4:-1]}:
        return True
    import mmap

    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
            return any(contents.find(name) >= 0 for name in _CARD_PROTOCOLS)
    except OSError:
        return True


def _may_provide_arrays(cls: type) -> bool:
    """True if compiled code that is given an instance could get arrays of ours from it.

    A library's own classes hold ndarrays, unless that library uses omnum.
    """
    if cls in _STANDARD_PROVIDERS or cls.__module__ in ("itertools", "argparse"):
        return True
    if packages.namespace_gets_omnum(folders.namespace_of_class(cls) or {}):
        return True
    module = sys.modules.get(str(cls.__module__))
    if str(cls.__module__).partition(".")[0] == "omnum":
        return cls.__name__ == "DeviceRNG"
    return id(sys.modules.get("omnum")) in map(id, list(getattr(module, "__dict__", {}).values()))


def _intercept(modules: list[Any]) -> None:
    for module in modules:
        _native.intercept_module(module)
    # To go through all types takes milliseconds, which a program with no other compiled code is spared.
    if _bits:
        _native.intercept_new_types()


def _is_others(name: str) -> bool:
    package = name.partition(".")[0]
    is_ours = package in ("numpy", "omnum") and not name.startswith("numpy.random")
    return package not in sys.stdlib_module_names and not is_ours


def _intercept_ctypes() -> None:
    """What `from_buffer` makes has an address that can outlive it."""
    import ctypes

    for kind in (ctypes.c_char, ctypes.Array, ctypes.Structure, ctypes.Union):
        for owner in type(kind).__mro__:
            _native.intercept(vars(owner).get("from_buffer", _intercept_ctypes))


def install(is_on: bool) -> str:
    """Gives the status. NumPy's own part is never off, since it only prevents wrong answers."""
    global _is_on
    _is_on = is_on
    load = ExtensionFileLoader.exec_module

    def exec_module(loader: Any, module: ModuleType) -> None:
        load(loader, module)
        _intercept([module])

    # Tracebacks and warnings skip the frames of the import system, which they know by their file's name.
    exec_module.__code__ = exec_module.__code__.replace(co_filename=load.__code__.co_filename)
    _native.set_library_policy(_bit_of, _reads_cards)
    _native.set_provider_policy(_may_provide_arrays)
    ExtensionFileLoader.exec_module = exec_module  # type: ignore[method-assign, assignment]
    # Modules of Python too, since OpenCV and others move their compiled functions into one.
    _intercept([module for name, module in sys.modules.copy().items() if _is_others(name)])
    _intercept_ctypes()
    _native.watch_ndarray_addresses()
    _native.convert_ndarray_indices()
    _native.take_ndarray_products()
    _native.shorten_arithmetic()
    return (
        "gets ndarrays"
        if _native.has_trampolines
        else "not adapted on this processor: pass it omnum.to_numpy(x)"
    )
