"""threadpoolctl: its limits hold for our threads too."""

import threadpoolctl

from omnum import _native


class Controller(threadpoolctl.LibController):  # type: ignore[misc]
    # A program that limits the BLAS means to limit NumPy, whose only threads those are.
    user_api = "blas"
    internal_api = "omnum"
    filename_prefixes = ("_native",)
    check_symbols = ("omnum_thread_count",)

    def get_num_threads(self) -> int:
        return _native.thread_count()

    def set_num_threads(self, num_threads: int) -> None:
        _native.limit_threads(num_threads)

    def get_version(self) -> None:
        return None


def attach() -> None:
    threadpoolctl.register(Controller)
