"""The part of `omnum bench` that runs its programs on other libraries too, where they are installed."""

import concurrent.futures
import contextlib
import importlib.util
import statistics
from collections.abc import Iterable, Iterator

import numpy

from omnum import _native
from omnum._bench import libraries
from omnum._bench import science as science  # It adds programs.
from omnum._bench.libraries import NUMPY, Sample
from omnum._bench.programs import PROGRAMS
from omnum._bench.timing import Orders, Row, Rows, parts_of, random_inputs, verdict
from omnum._bench.worker import Failure, Worker

# Other libraries contract and reassociate, which can move a few of Mandelbrot's points.
_PEER_TOLERANCE = 1e-3


@contextlib.contextmanager
def workers_for(peers: Iterable[str], on_gpu: bool, limit: float) -> Iterator[dict[str, Worker]]:
    """One for each of those peers that serves the device. They start together, as that is slow."""

    def serves(name: str) -> bool:
        try:
            return workers[name].call(libraries.serves, name, on_gpu)
        except Failure:
            return False

    with contextlib.ExitStack() as stack:
        workers = {
            name: stack.enter_context(Worker(limit)) for name in filter(importlib.util.find_spec, peers)
        }
        with concurrent.futures.ThreadPoolExecutor() as pool:
            served = dict(zip(workers, pool.map(serves, workers), strict=True))
        yield {name: worker for name, worker in workers.items() if served[name]}


def _time(library_name: str, device: str, on_gpu: bool, name: str, runs: int) -> tuple[float, list[Sample]]:
    program = PROGRAMS[name]
    with libraries.using(library_name, device, on_gpu) as library:
        seconds, results = library.time(program.run, random_inputs(program.shapes, program.dtype), runs)
        return seconds, [library.sample(result) for result in results]


def _is_close(answers: list[Sample], references: list[Sample]) -> bool:
    return all(
        got.shape == want.shape
        and numpy.isclose(got.values, want.values, _PEER_TOLERANCE, _PEER_TOLERANCE).mean()
        > 1 - _PEER_TOLERANCE
        for got, want in zip(answers, references, strict=True)
    )


def _row(name: str, device: str, on_gpu: bool, own: Worker, peers: dict[str, Worker], runs: int) -> Row:
    program = PROGRAMS[name]
    try:
        ours, results = own.call(_time, "omnum", device, on_gpu, name, runs)
    except Failure as failure:
        return {"group": program.group, "failure": str(failure), "speed": {}, "correct": False}
    hosts = random_inputs(program.shapes, program.dtype)
    references = [NUMPY.sample(part) for part in parts_of(program.run(numpy, *hosts))]
    speeds = {}
    for peer, worker in peers.items():
        # There may be no rewrite; or JAX has met an assignment to a slice.
        with contextlib.suppress(Failure):
            theirs, answers = worker.call(_time, peer, device, on_gpu, name, runs)
            if _is_close(answers, references):
                speeds[peer] = theirs / ours
    correct = libraries.difference_of(results, references) <= program.tolerance
    return {"group": program.group, "omnum_ms": 1e3 * ours, "speed": speeds, "correct": correct}


def compare(device: str, orders: Orders) -> Rows:
    on_gpu = _native.devices(True)[device]["is_gpu"]
    with Worker(orders.limit) as own, workers_for(libraries.PEERS, on_gpu, orders.limit) as peers:
        for name, program in PROGRAMS.items():
            if program.group in ("fused", "single"):
                yield name, _row(name, device, on_gpu, own, peers, orders.runs)
            elif "cupy" in peers and program.group != "small":
                # Only CuPy runs these as they are. JAX would spend minutes on their unrolled loops.
                yield name, _row(name, device, on_gpu, own, {"cupy": peers["cupy"]}, orders.runs)


def table(title: str, rows: Rows) -> Iterator[str]:
    yield f"Programs on {title}: omnum's speed as a multiple of each peer's, with data on the device"
    yield f"{'':19}{'omnum ms':>9}  result"
    speeds: dict[tuple[str, str], list[float]] = {}
    for name, row in rows:
        figures = "".join(f"{speed:8.2f}x {peer}" for peer, speed in row["speed"].items())
        yield f"{name:19}{row.get('omnum_ms', numpy.nan):9.3f}{verdict(row):7}{figures}".rstrip()
        for peer, speed in row["speed"].items():
            speeds.setdefault((row["group"], peer), []).append(speed)
    for (group, peer), each in speeds.items():
        yield f"Geometric mean of {len(each)} {group} programs: {statistics.geometric_mean(each):.2f}x {peer}"
    if not speeds:
        yield "No peer has run on this device."
