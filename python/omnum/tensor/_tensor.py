"""The Tensor type."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import NDArray

from omnum import _native
from omnum._interchange import cuda_array_interface
from omnum._native import Array
from omnum._streams import Stream, core_of, device_named
from omnum.tensor import _conversion
from omnum.tensor._conversion import Shape

_NUMBERS = (bool, int, float, complex, numpy.number, numpy.bool)


def _made(array: Any, stream: Stream | None) -> "Tensor":
    tensor = Tensor.__new__(Tensor)
    tensor._array, tensor._stream, tensor._device = array, stream, _native.tensor_device(array)
    return tensor


def operand(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value._array
    if not isinstance(value, _NUMBERS):
        raise TypeError(f"expected a Tensor or a number, not {type(value).__name__}")
    return value


def apply(name: str, *operands: Any, stream: Stream | None = None) -> "Tensor":
    """An elementwise operation by NumPy's name for it: apply("exp", a), apply("maximum", a, 0)."""
    return _made(_native.tensor_apply(name, tuple(map(operand, operands)), core_of(stream), None), stream)


def _operator(name: str, reflected: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    def method(self: "Tensor", other: Any) -> Any:
        if type(other) is not Tensor and not isinstance(other, (Tensor, *_NUMBERS, numpy.ndarray)):
            return NotImplemented
        operands = (operand(other), self._array) if reflected else (self._array, operand(other))
        return _made(_native.tensor_apply(name, operands, None, None), None)

    return method


def _in_place(name: str) -> Callable[["Tensor", Any], "Tensor"]:
    def method(self: "Tensor", other: Any) -> "Tensor":
        _native.tensor_apply(name, (self._array, operand(other)), None, self._array)
        return self

    return method


def _reduction(name: str) -> Callable[..., Any]:
    def method(
        self: "Tensor", axis: Shape | None = None, keepdims: bool = False, *, stream: Stream | None = None
    ) -> Any:
        axes = (
            range(self.ndim) if axis is None else normalize_axis_tuple(_conversion.extents(axis), self.ndim)
        )
        result = _native.tensor_reduce(
            name, self._array, sum(1 << each for each in axes), keepdims, core_of(stream)
        )
        return result[()].item() if axis is None and not keepdims else _made(result, stream)

    method.__name__ = name
    method.__doc__ = "Of all the elements it is a Python number, and along axes a tensor."
    return method


class Tensor:
    """An array that stays on its device, whose dtype never promotes, and whose work starts at the call.

    It copies lists, which become float32, and ndarrays, which keep their dtype. It shares the memory of an
    omnum array, unless `dtype` or `device` asks for another.
    """

    __slots__ = ("__weakref__", "_array", "_device", "_stream")
    # Has an ndarray's operators defer to ours, which refuse it.
    __array_priority__ = 1000

    _array: Array
    _device: str
    _stream: Stream | None

    def __init__(
        self, data: Any, dtype: Any = None, device: str | None = None, *, stream: Stream | None = None
    ) -> None:
        if isinstance(data, Tensor):
            source = data.astype(data.dtype if dtype is None else dtype)
        else:
            source = _made(data if type(data) is Array else _conversion.host_copy(data, dtype), None)
        if dtype is not None and source.dtype != _conversion.dtype(dtype):
            source = source.astype(dtype)
        moved = source.to(device or source._device, stream=stream)
        self._array, self._device, self._stream = moved._array, moved._device, moved._stream

    # Factories

    @staticmethod
    def empty(
        shape: Shape, dtype: Any = "float32", device: str = "cpu", *, stream: Stream | None = None
    ) -> "Tensor":
        core_of(stream)
        return _made(
            _native.tensor_empty(device_named(device), _conversion.dtype(dtype), _conversion.extents(shape)),
            stream,
        )

    @staticmethod
    def full(
        shape: Shape, value: Any, dtype: Any = "float32", device: str = "cpu", *, stream: Stream | None = None
    ) -> "Tensor":
        if not isinstance(value, _NUMBERS):
            raise TypeError(f"a tensor is filled with a number, not {type(value).__name__}")
        where = device_named(device), _conversion.dtype(dtype)
        return _made(_native.tensor_full(*where, _conversion.extents(shape), value, core_of(stream)), stream)

    @staticmethod
    def zeros(
        shape: Shape, dtype: Any = "float32", device: str = "cpu", *, stream: Stream | None = None
    ) -> "Tensor":
        return Tensor.full(shape, 0, dtype, device, stream=stream)

    @staticmethod
    def ones(
        shape: Shape, dtype: Any = "float32", device: str = "cpu", *, stream: Stream | None = None
    ) -> "Tensor":
        return Tensor.full(shape, 1, dtype, device, stream=stream)

    @staticmethod
    def arange(
        start: float,
        stop: float | None = None,
        step: float = 1,
        dtype: Any = "float32",
        device: str = "cpu",
        *,
        stream: Stream | None = None,
    ) -> "Tensor":
        first, end = (0, start) if stop is None else (start, stop)
        is_exact = isinstance(end - first + step, int)
        count = step and (-((first - end) // step) if is_exact else numpy.ceil((end - first) / step))
        if step == 0 or not count < 2**63:
            raise ValueError(f"there is no range from {first} to {end} in steps of {step}")
        where = device_named(device), _conversion.dtype(dtype)
        return _made(
            _native.tensor_arange(*where, int(max(count, 0)), operand(first), operand(step), core_of(stream)),
            stream,
        )

    @staticmethod
    def from_list(
        data: Any,
        shape: Shape | None = None,
        dtype: Any = "float32",
        device: str = "cpu",
        *,
        stream: Stream | None = None,
    ) -> "Tensor":
        tensor = Tensor(data, dtype, device, stream=stream)
        return tensor if shape is None else tensor.reshape(shape)

    @staticmethod
    def from_numpy(
        array: NDArray[Any], dtype: Any = None, device: str = "cpu", *, stream: Stream | None = None
    ) -> "Tensor":
        """A copy."""
        return Tensor(numpy.asanyarray(array), dtype, device, stream=stream)

    # Metadata

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._array.shape)

    @property
    def stride(self) -> tuple[int, ...]:
        """In elements."""
        return tuple(each // self.itemsize for each in self._array.strides)

    @property
    def ndim(self) -> int:
        return self._array.ndim

    rank = ndim

    @property
    def size(self) -> int:
        return self._array.size

    @property
    def dtype(self) -> numpy.dtype[Any]:
        dtype: numpy.dtype[Any] = self._array.dtype
        return dtype

    @property
    def itemsize(self) -> int:
        return self._array.itemsize

    @property
    def nbytes(self) -> int:
        return self._array.nbytes

    @property
    def device(self) -> str:
        return self._device

    @property
    def device_index(self) -> int:
        return int(self._device.partition(":")[2] or 0)

    @property
    def is_cuda(self) -> bool:
        return self._device.startswith("cuda")

    @property
    def stream(self) -> Stream | None:
        """The one that made it, or None for the default."""
        return self._stream

    @property
    def array(self) -> Array:
        """The same memory as an omnum array."""
        return self._array

    __omnum_array__ = array

    def data_ptr(self) -> int:
        """The first element's address, valid for as long as the memory lives.

        From now on, work on that memory has finished when its call returns. omnum.native.borrow avoids that.
        """
        if _native.devices(False)[self._device]["uses_host_memory"]:
            return int(self._array.__array_interface__["data"][0])
        if self._device.startswith("opencl"):
            raise ValueError(f"memory on {self._device} has no address: omnum.native.borrow gives its cl_mem")
        return _native.lend_pointer(self._array)

    # Data

    def numpy(self) -> NDArray[Any]:
        """Always a copy."""
        # Of a part, only that is fetched.
        is_whole = self._array.base is None or self._device == "cpu"
        return numpy.array((self if is_whole else self.copy())._array, order="C")

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def flat(self) -> list[Any]:
        """The elements in C's order."""
        return list(self.numpy().ravel().tolist())

    def item(self) -> Any:
        if self.size != 1:
            raise ValueError(f"a tensor of shape {self.shape} is not one number")
        return self._array[(0,) * self.ndim].item()

    def fill(self, value: Any, *, stream: Stream | None = None) -> "Tensor":
        """In place, with a number or a tensor that broadcasts."""
        _native.tensor_assign(self._array, operand(value), core_of(stream))
        return self

    def copy(self, *, stream: Stream | None = None) -> "Tensor":
        return self.astype(self.dtype, stream=stream)

    def __getitem__(self, index: Any) -> Any:
        part = self._array[_conversion.entries(index)]
        return _made(part, self._stream) if type(part) is Array else part.item()

    def __setitem__(self, index: Any, value: Any) -> None:
        entries = _conversion.entries(index)
        source = Tensor(value, self.dtype, self._device) if isinstance(value, (list, tuple)) else value
        # With an ellipsis, even one element is a view.
        view = self._array[entries if ... in entries else (*entries, ...)]
        _native.tensor_assign(view, operand(source), None)

    # Devices

    def to(self, device: str, *, stream: Stream | None = None) -> "Tensor":
        """The tensor itself if it is there already."""
        name, core = device_named(device), core_of(stream)
        return self if name == self._device else _made(_native.tensor_to(self._array, name, core), stream)

    def cpu(self, *, stream: Stream | None = None) -> "Tensor":
        return self.to("cpu", stream=stream)

    def cuda(self, index: int | None = None, *, stream: Stream | None = None) -> "Tensor":
        usual = self._device if self.is_cuda else "cuda"
        return self.to(usual if index is None else f"cuda:{index}", stream=stream)

    def gpu(self, *, stream: Stream | None = None) -> "Tensor":
        """On the best GPU, unless it is on one."""
        return self.to("gpu" if self._device == "cpu" else self._device, stream=stream)

    def astype(self, dtype: Any, *, stream: Stream | None = None) -> "Tensor":
        """Always a copy."""
        return _made(_native.tensor_copy(self._array, _conversion.dtype(dtype), core_of(stream)), stream)

    def synchronize(self) -> "Tensor":
        """Waits for its device."""
        _native.synchronize()
        return self

    # Arithmetic

    def add(self, other: Any, *, stream: Stream | None = None) -> "Tensor":
        return apply("add", self, other, stream=stream)

    def sub(self, other: Any, *, stream: Stream | None = None) -> "Tensor":
        return apply("subtract", self, other, stream=stream)

    def mul(self, other: Any, *, stream: Stream | None = None) -> "Tensor":
        return apply("multiply", self, other, stream=stream)

    def div(self, other: Any, *, stream: Stream | None = None) -> "Tensor":
        """Integers keep their dtype and truncate. Divided by zero they give zero."""
        return apply("divide", self, other, stream=stream)

    def matmul(self, other: "Tensor", *, stream: Stream | None = None) -> "Tensor":
        if not isinstance(other, Tensor):
            raise TypeError(f"matmul takes a Tensor, not {type(other).__name__}")
        return _made(_native.tensor_matmul(self._array, other._array, core_of(stream)), stream)

    def relu(self, *, stream: Stream | None = None) -> "Tensor":
        return apply("relu", self, stream=stream)

    def sigmoid(self, *, stream: Stream | None = None) -> "Tensor":
        return apply("sigmoid", self, stream=stream)

    def scale_shift(self, scale: Any, shift: Any, *, stream: Stream | None = None) -> "Tensor":
        """self * scale + shift"""
        return apply("fused_mul_add", self, scale, shift, stream=stream)

    def shift_scale(self, shift: Any, scale: Any, *, stream: Stream | None = None) -> "Tensor":
        """(self + shift) * scale"""
        return apply("fused_add_mul", self, shift, scale, stream=stream)

    def fused_add_mul(self, other: Any, scale: Any, *, stream: Stream | None = None) -> "Tensor":
        """(self + other) * scale"""
        return apply("fused_add_mul", self, other, scale, stream=stream)

    def fused_sub_mul(self, other: Any, scale: Any, *, stream: Stream | None = None) -> "Tensor":
        """(self - other) * scale"""
        return apply("fused_sub_mul", self, other, scale, stream=stream)

    def fused_mul_add(self, other: Any, shift: Any, *, stream: Stream | None = None) -> "Tensor":
        """self * other + shift"""
        return apply("fused_mul_add", self, other, shift, stream=stream)

    def fused_div_add(self, other: Any, shift: Any, *, stream: Stream | None = None) -> "Tensor":
        """self / other + shift"""
        return apply("fused_div_add", self, other, shift, stream=stream)

    __add__, __radd__, __iadd__ = _operator("add"), _operator("add", True), _in_place("add")
    __sub__, __rsub__, __isub__ = _operator("subtract"), _operator("subtract", True), _in_place("subtract")
    __mul__, __rmul__, __imul__ = _operator("multiply"), _operator("multiply", True), _in_place("multiply")
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __itruediv__ = _in_place("divide")
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __matmul__(self, other: Any) -> "Tensor":
        return self.matmul(other)

    def __rmatmul__(self, other: Any) -> "Tensor":
        raise TypeError(f"matmul takes a Tensor, not {type(other).__name__}")

    def __neg__(self) -> "Tensor":
        return apply("negative", self)

    def __abs__(self) -> "Tensor":
        return apply("absolute", self)

    sum, mean, min, max = _reduction("sum"), _reduction("mean"), _reduction("min"), _reduction("max")

    # Shapes. These are views, but for a reshape that can't be one.

    def reshape(self, *shape: Any, stream: Stream | None = None) -> "Tensor":
        return _made(
            _native.tensor_reshape(self._array, _conversion.spread(shape), core_of(stream)),
            stream or self._stream,
        )

    def flatten(self, *, stream: Stream | None = None) -> "Tensor":
        return self.reshape(self.size, stream=stream)

    def squeeze(self, axis: Shape | None = None) -> "Tensor":
        return _made(
            self._array.squeeze(None if axis is None else tuple(_conversion.extents(axis))), self._stream
        )

    def unsqueeze(self, axis: int) -> "Tensor":
        position = normalize_axis_index(axis, self.ndim + 1)
        return self.reshape((*self.shape[:position], 1, *self.shape[position:]))

    def permute(self, *axes: Any) -> "Tensor":
        return _made(self._array.transpose(_conversion.spread(axes)), self._stream)

    def transpose(self, first: int | None = None, second: int | None = None) -> "Tensor":
        """Swaps two axes, or with none reverses all."""
        if first is None and second is None:
            return self.T
        if first is None or second is None:
            raise TypeError("transpose takes two axes or none. permute takes an order.")
        return _made(self._array.swapaxes(first, second), self._stream)

    @property
    def T(self) -> "Tensor":
        return _made(self._array.T, self._stream)

    # Protocols

    @property
    def __array_interface__(self) -> dict[str, Any]:
        if self._device != "cpu":
            raise AttributeError(f"a tensor on {self._device} has no __array_interface__")
        return self._array.__array_interface__

    @property
    def __cuda_array_interface__(self) -> Any:
        if not self.is_cuda:
            raise AttributeError(f"a tensor on {self._device} has no __cuda_array_interface__")
        return cuda_array_interface(self._array, sys._getframe().f_back)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if self._device != "cpu":
            raise TypeError(f"the tensor is on {self._device}: call .numpy() for a copy")
        return numpy.array(self._array, dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (self.numpy(), None, self._device)

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __repr__(self) -> str:
        elements = numpy.array2string(self.numpy(), separator=", ", prefix="Tensor(")
        return f"Tensor({elements}, dtype={self.dtype}, device='{self._device}')"
