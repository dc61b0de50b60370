"""A process that takes measurements, so that a crash or a stuck kernel costs one row and not the table."""

import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

T = TypeVar("T")


class Failure(Exception):
    pass


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer.
    while True:
        try:
            function, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send((function(*arguments), None))
        except Exception as error:
            connection.send((None, f"{type(error).__name__}: {error}".splitlines()[0]))


class Worker:
    """Its process lasts from one call to the next, and is replaced after one that crashes or hangs."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._process: Any = None

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self._end()

    def _end(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._connection.close()
            self._process = None

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Raises Failure, saying what happened."""
        if self._process is None:
            context = multiprocessing.get_context("spawn")  # No driver survives a fork.
            self._connection, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
            self._process.start()
            theirs.close()
        try:
            self._connection.send((function, arguments))
            if not self._connection.poll(self._limit):
                self._end()
                raise Failure(f"it did not end within {self._limit:g} s")
            result: T
            result, error = self._connection.recv()
        except (EOFError, OSError):
            self._end()
            raise Failure("its process crashed") from None
        if error:
            raise Failure(error)
        return result
