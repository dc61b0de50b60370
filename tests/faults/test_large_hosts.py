"""On a host with many processors, omnum takes its share and wakes only the threads that it needs."""

import subprocess
import textwrap
from pathlib import Path

import pytest

from support.engine import linux_only, run_python

pytestmark = linux_only("The mock host is preloaded, and the affinities are Linux's")

START = """
import os, time, omnum as np
count = np._native.thread_count
threads = lambda: len(os.listdir("/proc/self/task"))
def work(size=20_000_000): np.sin(np.linspace(0, 1, size)).sum()
"""


@pytest.fixture(scope="module")
def on_host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    subprocess.run(
        [
            "cc",
            "-shared",
            "-fPIC",
            Path(__file__).with_name("large_host.c"),
            "-o",
            folder / "host.so",
            "-ldl",
        ],
        check=True,
    )

    def run(processors, program, **variables):
        (folder / "script.py").write_text(START + textwrap.dedent(program))
        host = {"LD_PRELOAD": str(folder / "host.so"), "FAKE_CPUS": str(processors)} if processors else {}
        plain = {
            "OMNUM_NUM_THREADS": "",
            "OMP_NUM_THREADS": "",
            "OMNUM_JIT": "0",
            "OPENBLAS_NUM_THREADS": "1",
        }
        return run_python("-u", str(folder / "script.py"), **plain | host | variables).stdout.strip()

    return run


def test_few_threads_call_the_blas_at_once(on_host):
    program = """
        a, b = (np.broadcast_to(np.ones(shape), (20_000, *shape)) for shape in [(16, 1024), (1024, 16)])
        before = threads()
        assert (a @ b)[-1, 0, 0] == 1024
        assert 1 < threads() - before < np._native.MOST_BLAS_CALLERS
        np.linalg.eigvalsh(np.ones((20_000, 8, 8)))
    """
    on_host(128, program, OPENBLAS_NUM_THREADS="64")


def test_a_small_job_leaves_most_threads_asleep(on_host):
    program = """
        def switches():
            tasks = sorted(os.listdir("/proc/self/task"))
            return [open(f"/proc/self/task/{each}/status").read().split("ctxt")[1:] for each in tasks]
        work()
        assert threads() == 128
        time.sleep(0.5)
        before = switches()
        for _ in range(50): work(100_000)
        assert sum(a != b for a, b in zip(before, switches())) < 32
    """
    on_host(128, program)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("pool", ["context.Pool(4)", "concurrent.futures.ProcessPoolExecutor(4, context)"])
def test_workers_share_the_processors(on_host, pool, method):
    program = f"""
        import concurrent.futures, multiprocessing
        def job(barrier):
            barrier.wait()
            work()
            return count(), threads() <= 8
        if __name__ == "__main__":
            work()
            context = multiprocessing.get_context("{method}")
            manager = multiprocessing.get_context("{"spawn" if method == "fork" else "fork"}").Manager()
            with manager, {pool} as workers:
                print(set(workers.map(job, [manager.Barrier(4)] * 4)), count())
    """
    assert on_host(32, program) == "{(8, True)} 32"


@pytest.mark.parametrize(
    ("variables", "count"),
    [
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "4"}, 8),
        ({"MPI_LOCALNRANKS": "64"}, 1),
        ({"SLURM_STEP_TASKS_PER_NODE": "2(x3),1"}, 16),
        ({"OMP_NUM_THREADS": "99"}, 32),
        ({"OMP_NUM_THREADS": "12,2", "MPI_LOCALNRANKS": "4"}, 12),
        ({"OMNUM_NUM_THREADS": "99", "MPI_LOCALNRANKS": "4"}, 99),
    ],
)
def test_ranks_share_them_unless_the_user_has_chosen(on_host, variables, count):
    assert on_host(32, "print(count())", **variables) == str(count)


def test_the_workers_of_workers_share_them_too(on_host):
    program = """
        import multiprocessing
        context = multiprocessing.get_context("fork")
        barrier = context.Barrier(4)
        def job(depth):
            workers = [context.Process(target=job, args=[depth - 1]) for _ in range(2 * bool(depth))]
            [each.start() for each in workers], [each.join() for each in workers]
            if depth == 0:
                barrier.wait(), os.write(1, b"%d " % count()), barrier.wait()
        job(2)
    """
    assert on_host(32, program) == "8 8 8 8"


def test_threadpoolctl_limits_our_threads(on_host):
    program = """
        import threadpoolctl
        for api in None, "blas":
            with threadpoolctl.threadpool_limits(3, api):
                before = threads()
                work()
                assert count() == 3 and threads() <= before + 2
        work()
        assert count() == 16 <= threads()
        (ours,) = threadpoolctl.ThreadpoolController().select(internal_api="omnum").info()
        assert ours["num_threads"] == 16
    """
    on_host(16, program)


def test_a_later_change_of_affinity_is_heeded(on_host):
    program = """
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        time.sleep(2.1)
        work()
        assert (count(), threads()) == (1, 1)
    """
    on_host(0, program)


@pytest.mark.parametrize("first", ["import omnum", ""], ids=["omnum-first", "openmp-first"])
def test_openmps_binding_of_the_main_thread_is_not_inherited(first):
    program = f"""
        import ctypes, os
        allowed = os.sched_getaffinity(0)
        {first}
        ctypes.CDLL("libgomp.so.1")
        import omnum as np
        assert len(os.sched_getaffinity(0)) == 1
        np.sin(np.linspace(0, 1, 20_000_000)).sum()
        used = set().union(*(os.sched_getaffinity(int(each)) for each in os.listdir("/proc/self/task")))
        print(np._native.thread_count(), used == allowed)
    """
    plain = {"OMNUM_NUM_THREADS": "", "OMP_NUM_THREADS": "", "OPENBLAS_NUM_THREADS": "1"}
    count = run_python("import omnum; print(omnum._native.thread_count())", **plain).stdout.strip()
    assert run_python(program, OMP_PROC_BIND="true", **plain).stdout.split() == [count, "True"]


def test_a_fork_finds_none_of_our_threads(on_host):
    program = """
        for _ in range(3):
            work()
            assert threads() == 8
            if (child := os.fork()) == 0:
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0 and threads() == 1
    """
    on_host(8, program)
