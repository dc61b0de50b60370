"""The methods and attributes of ndarray that the binding leaves to Python."""

import operator
from collections.abc import Callable
from typing import Any

import numpy

from omnum import _array_api, _effects, _gpu, _interchange, _native, _table
from omnum._native import Array, Role


class Flags(_native.Flags):
    """`Array.flags`: NumPy's flags object, which can also be set."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        return getattr(_native.flags_of(self._array), name)

    def __getitem__(self, key: str) -> Any:
        return _native.flags_of(self._array)[key]

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in ("writeable", "aligned", "writebackifcopy"):
            raise AttributeError(f"the flag {name!r} can't be set")
        _set_flags(
            self._array,
            **{"write" if name == "writeable" else "align" if name == "aligned" else "uic": bool(value)},
        )

    def __setitem__(self, key: str, value: Any) -> None:
        names = {"W": "writeable", "A": "aligned", "X": "writebackifcopy"}
        if key not in names and key not in map(str.upper, names.values()):
            raise KeyError("Unknown flag")
        setattr(self, names.get(key, key.lower()), value)

    def __eq__(self, other: object) -> Any:
        return _native.flags_of(self._array) == (
            _native.flags_of(other._array) if isinstance(other, Flags) else other
        )

    def __repr__(self) -> str:
        return repr(_native.flags_of(self._array))


def _set_flags(self: Array, write: Any = None, align: Any = None, uic: Any = None) -> None:
    if uic:
        raise ValueError("cannot set WRITEBACKIFCOPY flag to True")
    if write is not None:
        _native.set_writeable(self, bool(write))


def adopted(make: Callable[[], Any]) -> Any:
    """The ndarray that `make` gives, as an Array on the same memory."""
    return _native.make_function(make, "", Role.CONVERTS)()


def to_numpy(x: Any) -> Any:
    """A real ndarray on the same memory: NumPy's `asarray`, also where the name `numpy` stands for omnum."""
    return numpy.asarray(x)


def _resize(self: Array, *shape: Any, refcheck: bool = True) -> None:
    def resized() -> Any:
        contents = numpy.array(self)
        contents.resize(*shape, refcheck=False)
        return contents

    contents = adopted(resized)
    if contents.shape == self.shape:
        return
    if contents.size == self.size and self.flags.c_contiguous:
        _native.replace_contents(self, self.reshape(contents.shape))
    else:
        _native.replace_contents(self, contents)


def _set_state(self: Array, state: Any) -> None:
    def restored() -> Any:
        contents = numpy.empty(0)
        contents.__setstate__(state)
        return contents.copy("K")

    _native.replace_contents(self, adopted(restored))


def _method(name: str) -> Any:
    return _table.row(f"numpy.ndarray.{name}", method := getattr(numpy.ndarray, name)).wrapper(method)


def _attribute(name: str, role: Role) -> property:
    def assign(array: Any, value: Any) -> None:
        if name in ("real", "imag") and type(array) is Array and array.dtype.kind == "c":
            getattr(array, name)[...] = value
        else:
            write(array, name, value)

    write = _native.make_function(setattr, f"ndarray.{name}", Role.WRITES, 1)
    return property(
        _native.make_function(operator.attrgetter(name), f"ndarray.{name}", role, 1, name), assign
    )


def install() -> None:
    _native.set_flags_class(Flags)
    divide = _table.row("numpy.divmod", numpy.divmod).wrapper(divmod)
    members: dict[str, Any] = {
        "__array_namespace__": _array_api.namespace,
        "setflags": _set_flags,
        "resize": _resize,
        "device": property(_native.device_of),
        "to_device": _gpu.to_device,
        "__dlpack__": _interchange.dlpack_method(_method("__dlpack__")),
        "__dlpack_device__": _interchange.dlpack_device,
        "__cuda_array_interface__": property(_interchange.cuda_array_interface),
        "real": _attribute("real", Role.PURE),
        "imag": _attribute("imag", Role.PURE),
        "mT": _attribute("mT", Role.VIEWS),
        "flat": _attribute("flat", Role.SHOWS),
        "data": property(memoryview),
        "__array_priority__": 0.0,
        # numpy.ma would otherwise view its results as our type, which can't be the base of a masked array.
        "_baseclass": numpy.ndarray,
        "__setstate__": _set_state,
        "__sizeof__": lambda self: object.__sizeof__(self) + (self.nbytes if self.base is None else 0),
        "__divmod__": lambda self, other: divide(self, other),
        "__rdivmod__": lambda self, other: divide(other, self),
    }
    for name, value in vars(numpy.ndarray).items():
        if name not in members and callable(value) and (name in _effects.METHODS or not name.startswith("_")):
            members[name] = _method(name)
    for name, value in members.items():
        setattr(Array, name, value)
