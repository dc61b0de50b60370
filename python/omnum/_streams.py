"""Streams and events."""

from typing import Any

from omnum import _native


def device_named(device: Any) -> str:
    """Its full name: "gpu" and "cuda" become "cuda:0"."""
    if not isinstance(device, str):
        raise TypeError(f"a device is named by a string such as 'cpu', not by {device!r}")
    return _native.device_name(device)


class Stream:
    """A queue of work, which runs in order and beside that of other streams.

    Without a device it has a queue on each that it is used with. A tensor may be used on any stream at any
    time: omnum orders the work. As a context, it synchronises on exit.
    """

    def __init__(self, device: str | None = None) -> None:
        self._device = None if device is None else device_named(device)
        self._core = _native.new_stream(self._device or "")

    @property
    def device(self) -> str | None:
        return self._device

    @property
    def closed(self) -> bool:
        return self._core.is_closed()

    def query(self) -> bool:
        """True if all its work has ended."""
        return self._core.is_idle()

    def synchronize(self) -> None:
        self._core.synchronize()

    def close(self) -> None:
        """Waits for its work, and takes no more. Its tensors live on."""
        self._core.close()

    def record(self) -> "Event":
        """An event that follows its work so far."""
        return Event().record(self)

    def wait(self, event: "Event") -> None:
        """Its later work comes after the event."""
        self._core.wait_for(_recorded(event))

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.synchronize()

    def __repr__(self) -> str:
        return f"<{'closed ' * self.closed}Stream on {self._device or 'any device'}>"


class Event:
    """A point in a stream's work. A stream that has a device times it by that device's clock."""

    def __init__(self) -> None:
        self._core: _native.Event | None = None

    def record(self, stream: Stream | str = "cpu") -> "Event":
        """Puts it after the work of a stream, or of the default stream of a device. Gives the event."""
        self._core = (
            stream._core.record()
            if isinstance(stream, Stream)
            else _native.record_event(device_named(stream))
        )
        return self

    def query(self) -> bool:
        return _recorded(self).is_done()

    def synchronize(self) -> None:
        _recorded(self).synchronize()

    def elapsed(self, end: "Event") -> float:
        """The seconds from this event to `end`. It waits for both."""
        return _recorded(end).seconds_since(_recorded(self))


def _recorded(event: Event) -> _native.Event:
    if not isinstance(event, Event):
        raise TypeError(f"expected an Event, not {type(event).__name__}")
    if event._core is None:
        raise ValueError("the event has not been recorded")
    return event._core


def core_of(stream: Stream | None) -> _native.Stream | None:
    if stream is not None and not isinstance(stream, Stream):
        raise TypeError(f"stream must be a Stream or None, not {type(stream).__name__}")
    return None if stream is None else stream._core
