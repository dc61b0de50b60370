"""Within a checked program: sets its conditions, and saves its globals, time and memory when it ends."""

import atexit
import json
import os
import sys
import time

from _omnum_run import system
from _omnum_run.checking import conditions, journal

# Of one global, which may hold the same objects over and over.
_MOST_PARTS = 100_000
_real_time = time.monotonic


def _save_globals(folder: str) -> dict[str, object]:
    """Gives the file and the place of each part, what was left out, and what could not be saved."""
    import itertools
    import pickle

    from _omnum_run.checking.values import LeftOut, parts_of

    places, left_out, failed = {}, {}, {}
    for number, (name, value) in enumerate(list(vars(sys.modules["__main__"]).items())):
        if name.startswith("__"):
            continue
        try:
            with open(os.path.join(folder, f"{number}.pickles"), "wb") as file:
                parts = parts_of(name, value)
                for label, part in itertools.islice(parts, _MOST_PARTS):
                    if isinstance(part, LeftOut):
                        left_out[label] = part.kind
                    else:
                        places[label] = name, file.name, file.tell()
                        pickle.dump(part, file, 5)
            if next(parts, None):
                failed[name] = f"it has over {_MOST_PARTS:,} parts"
        except Exception as error:
            failed[name] = f"{type(error).__name__}: {error}"
    return {"places": places, "left_out": left_out, "failed": failed}


def _save(folder: str) -> None:
    if native := sys.modules.get("omnum._native"):
        native.synchronize()  # Pending work counts.
    facts = {
        "end": _real_time(),
        "peak": system.peak_bytes(),
        "readings": conditions.readings,
    }
    facts |= _save_globals(folder)
    with open(os.path.join(folder, "facts.json"), "w") as file:
        json.dump(facts, file)


def begin(folder: str) -> None:
    with open(os.path.join(folder, "conditions.json")) as file:
        given = json.load(file)
    conditions.seed_generators(given["seed"])
    conditions.replay_clocks(given["readings"])
    if given["probe"] is not None:
        conditions.probe(given["probe"])
    process = os.getpid()
    journal.keep(folder)
    atexit.register(lambda: _save(folder) if os.getpid() == process else None)
