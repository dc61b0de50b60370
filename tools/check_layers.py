"""Checks that each folder of src includes only what its layer may: see docs/architecture.md."""

import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"

# From the bottom up. A folder may include those before it.
LAYERS = [
    "ir",
    "runtime",
    "backends",
    "probe",
    "graph",
    "fusion",
    "devices",
    "placement",
    "eager",
    "execute",
    "dispatch",
    "array",
    "tensor",
    "capi",
    "binding",
]
# These reach a back end only through `Device`. The planner asks no device, and takes no lock.
FORBIDDEN = {
    "graph": ("backends/",),
    "fusion": ("backends/", "graph/lock.h", "graph/buffer.h"),
    "placement": ("backends/",),
    "execute": ("backends/",),
    # Work that runs at once calls the CPU's loops, and no other back end's.
    **dict.fromkeys(
        ("eager", "dispatch", "array"),
        tuple(f"backends/{each.name}/" for each in (SOURCE / "backends").iterdir() if each.name != "cpu"),
    ),
    "binding": ("capi/",),
}


def violations(path: Path) -> list[str]:
    layer = path.relative_to(SOURCE).parts[0]
    if layer not in LAYERS:
        return [f"{path}: {layer} is no layer"]
    above = tuple(f"{each}/" for each in LAYERS[LAYERS.index(layer) + 1 :])
    return [
        f"{path}: {layer} may not include {included}"
        for included in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)
        if included.startswith(above + FORBIDDEN.get(layer, ()))
    ]


if __name__ == "__main__":
    found = [line for path in sorted(SOURCE.rglob("*.[ch]*")) for line in violations(path)]
    sys.exit("\n".join(found) or None)
