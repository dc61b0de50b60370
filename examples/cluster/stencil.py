"""A stencil and a reduction on two Dask workers, with NumPy's chunks and omnum's: stencil.py [SIDE]"""

import sys
import time
from typing import Any

import dask.array as da
import distributed
import numpy

Client: Any = distributed.Client
LocalCluster: Any = distributed.LocalCluster
wait: Any = distributed.wait


def smooth(u: Any) -> Any:
    """Four steps of diffusion, so it needs a halo of four."""
    u = u.copy()
    for _ in range(4):
        u[1:-1, 1:-1] += 0.1 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
    return u


TASKS: dict[str, Any] = {
    "stencil": lambda u: u.map_overlap(smooth, depth=4, boundary="periodic"),
    "reduction": lambda u: (da.exp(-u * u) * da.sin(u)).sum(axis=0),
}


def timed(client: Any, lazy: Any) -> tuple[float, Any, set[str]]:
    """The best seconds of three, the result, and the types of its chunks on the workers."""
    times = []
    for _ in range(3):
        result: Any = None  # Else Dask would reuse it.
        time.sleep(0.1)
        start = time.perf_counter()
        wait(result := lazy.persist())
        times.append(time.perf_counter() - start)
    chunks = client.futures_of(result)
    kinds = client.gather(
        client.map(lambda chunk: f"{type(chunk).__module__}.{type(chunk).__name__}", chunks)
    )
    return min(times), numpy.asarray(result.compute()), set(kinds)


def main(side: int) -> None:
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        rng: Any = da.random.default_rng
        theirs = rng(0).random((side, side), chunks=side // 2).persist()
        wait(ours := theirs.to_backend("omnum").persist())
        for name, task in TASKS.items():
            (before, want, _), (after, got, kinds) = timed(client, task(theirs)), timed(client, task(ours))
            numpy.testing.assert_allclose(got, want, rtol=1e-12)
            print(f"{name}: {before:.2f} s, and {after:.2f} s ({before / after:.1f}x) with chunks:", *kinds)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 6000)
