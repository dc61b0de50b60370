"""Checks that each folder of src keeps to its layer, and thresholds and system calls to their files."""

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
    "binding/object",
    "binding/interop",
    "binding/caller",
    "binding/functions",
    "binding/array",
    "binding/loops/runtime",
    "binding/loops/compiler",
    "binding/loops",
    "binding/tools",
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
        ("eager", "dispatch"),
        tuple(f"backends/{each.name}/" for each in (SOURCE / "backends").iterdir() if each.name != "cpu"),
    ),
    "array": ("backends/",),
    "binding": ("capi/",),
}
THRESHOLD = re.compile(r"\b(min|large)_size\b")
# Beside the policy, these read the thresholds from the environment, show them, and let tests set them.
MAY_NAME_THRESHOLDS = (
    "runtime/policy.h",
    "runtime/settings.",
    "binding/module.cpp",
    "binding/tools/test_hooks.cpp",
)


# These go through Windows' code page, which may lack a path's characters.
NARROW = re.compile(r"\.string\(\)|\bgetenv\(")
SYSTEM_HEADER = re.compile(r"#include <(windows|unistd|dlfcn|pthread|sys/\w+)\.h>|\b_WIN32\b")
MAY_KNOW_THE_SYSTEM = ("runtime/linux/", "runtime/windows/", "runtime/exported.h")


def layer_of(name: str) -> str | None:
    return next((layer for layer in LAYERS if name.startswith(f"{layer}/")), None)


def violations(path: Path) -> list[str]:
    name, text = path.relative_to(SOURCE).as_posix(), path.read_text()
    if (layer := layer_of(name)) is None:
        return [f"{path} is in no layer"]
    above = LAYERS[LAYERS.index(layer) + 1 :]
    found = [
        f"{path}: {layer} may not include {included}"
        for included in re.findall(r'^#include "(.*)"', text, re.MULTILINE)
        if layer_of(included) in above or included.startswith(FORBIDDEN.get(layer.partition("/")[0], ()))
    ]
    if THRESHOLD.search(text) and not name.startswith(MAY_NAME_THRESHOLDS):
        found.append(f"{path}: only runtime/policy.h compares a size with a threshold")
    if (call := NARROW.search(text) or SYSTEM_HEADER.search(text)) and not name.startswith(
        MAY_KNOW_THE_SYSTEM
    ):
        found.append(f"{path}: use runtime/system.h in place of {call[0]}")
    return found


if __name__ == "__main__":
    found = [line for path in sorted(SOURCE.rglob("*.[ch]*")) for line in violations(path)]
    sys.exit("\n".join(found) or None)
