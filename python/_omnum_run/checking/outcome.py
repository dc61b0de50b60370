"""For `omnum run --check`: saves a program's global arrays, its time and its memory when it ends."""

import atexit
import json
import os
import sys
import time


def _peak_bytes() -> int:
    # The figure of getrusage would include the process that started this one.
    with open("/proc/self/status") as status:
        return 1024 * next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))


def _save(folder: str) -> None:
    numpy = sys.modules.get("numpy")
    # Pending work is run here, so it counts.
    arrays = {
        name: numpy.asarray(value)
        for name, value in list(vars(sys.modules["__main__"]).items())
        if numpy and isinstance(value, numpy.ndarray) and not value.dtype.hasobject
    }
    facts = {"end": time.monotonic(), "peak": _peak_bytes(), "arrays": list(arrays)}
    for number, array in enumerate(arrays.values()):
        sys.modules["numpy"].save(os.path.join(folder, f"{number}.npy"), array)
    with open(os.path.join(folder, "facts.json"), "w") as file:
        json.dump(facts, file)


def save_at_exit(folder: str) -> None:
    process = os.getpid()
    atexit.register(lambda: _save(folder) if os.getpid() == process else None)
