"""Running NumPy's own code, which lets go of the GIL, on several threads."""

import contextvars
import threading
from collections.abc import Callable, Sequence
from typing import Any

from omnum import _native


def in_threads(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """Gives their results, or raises the first one's error. No thread outlives the call."""
    results: list[Any] = [None] * len(tasks)
    errors: dict[int, Exception] = {}

    def run(number: int) -> None:
        try:
            results[number] = tasks[number]()
        except Exception as error:
            errors[number] = error

    def run_apart(number: int) -> None:
        _native.leave_openmp_place()
        run(number)

    def run_side_by_side() -> None:
        threads = []
        try:
            for number in range(1, len(tasks)):
                thread = threading.Thread(target=contextvars.copy_context().run, args=(run_apart, number))
                try:
                    thread.start()
                    threads.append(thread)
                except RuntimeError:  # There are no more threads to be had.
                    run(number)
            run(0)
        finally:
            for thread in threads:
                thread.join()

    # Another of the program's threads may be using the processors already.
    if not _native.run_in_place_of_pool(run_side_by_side):
        return [task() for task in tasks]
    if errors:
        raise errors[min(errors)]
    return results
