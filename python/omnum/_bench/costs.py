"""The part of `omnum bench` that shows what a device's driver and bus cost, whatever the kernel."""

from collections.abc import Iterator

from omnum import _native
from omnum._bench.timing import Orders, Rows

# For each of `_native.costs`: its label, its unit, and how many of those are in a second or a byte.
_COSTS = {
    "launch_seconds": ("a launch, among many", "us", 1e6),
    "wait_seconds": ("a wait for a kernel", "us", 1e6),
    "transfer_seconds": ("a download of one number", "us", 1e6),
    "allocation_seconds": ("an allocation from the driver", "us", 1e6),
    "upload_bandwidth": ("an upload of 64 MB", "GB/s", 1e-9),
    "transfer_bandwidth": ("a download of 64 MB", "GB/s", 1e-9),
    "bandwidth": ("a copy of 64 MB on the device", "GB/s", 1e-9),
    "compile_seconds": ("a compilation, unless it is cached", "ms", 1e3),
}


def compare(device: str, orders: Orders) -> Rows:
    for name, value in _native.costs(device).items():
        yield name, {"value": value, "correct": True}


def table(title: str, rows: Rows) -> Iterator[str]:
    yield f"Costs on {title}, as automatic placement measures them"
    for name, row in rows:
        label, unit, scale = _COSTS[name]
        yield f"{label:36}{scale * row['value']:10.1f} {unit}"
