"""Code that runs in the middle of a call: a debugger, a subclass, a signal's handler, another thread."""

import io
import pdb
import threading

import numpy
import pytest

import omnum as np
from support import alarms
from support.compare import outcome
from support.engine import run_python

SIZE = 100_000


def pending():
    return np.arange(SIZE) + 1.0


@pytest.mark.parametrize("function", [lambda x: np.array_split(x, 2), lambda x: np.broadcast_arrays(x, 1)])
def test_a_debugger_sees_the_elements_in_a_function_of_the_layout(function):
    shown = io.StringIO()
    debugger = pdb.Pdb(
        stdin=io.StringIO("s\nargs\n" * 200 + "c\n"), stdout=shown, nosigint=True, readrc=False
    )
    debugger.use_rawinput = False
    assert debugger.runcall(function, pending())[0][:2].tolist() == [1, 2]
    assert "0., 0." not in shown.getvalue()


def test_the_programs_own_code_sees_the_elements_there_too():
    seen = []

    class Watching(numpy.ndarray):
        def __array_finalize__(self, source):
            seen.append(numpy.asarray(self).max())

    class Other:
        def __array_function__(self, function, types, arguments, options):
            seen.append(numpy.asarray(arguments[0]).max())

    pending().view(Watching), pending().view(type=Watching), np.broadcast_arrays(pending(), Other())
    with pytest.raises(ValueError, match="equal division") as raised:
        np.split(pending(), 7)
    assert [*seen, raised.traceback[-1].locals["ary"].max()] == [SIZE] * 4


@pytest.mark.parametrize("call", [np.unique, np.histogram, np.nanmean])
@pytest.mark.parametrize("kind", [ValueError, TypeError, IndexError])
def test_an_error_from_a_signals_handler_is_not_taken_for_a_refusal(call, kind):
    def expire(*_):
        raise kind("out of time")

    def until_it_expires():
        alarms.set_timer(0.003)
        for _ in range(300):
            call(x + 1)

    x = np.random.rand(10**6)
    before = alarms.handle(expire)
    try:
        assert outcome(until_it_expires) is kind
    finally:
        alarms.set_timer(0)
        alarms.handle(before)


def test_a_scatter_in_a_wider_dtype_leaves_other_threads_elements():
    x, ones = np.zeros(4 * SIZE, "float32"), np.ones(SIZE)

    def add(part):
        for _ in range(20):
            np.add.at(x, numpy.arange(SIZE) + part * SIZE, ones)

    threads = [threading.Thread(target=add, args=(part,)) for part in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (x == 20).all()


@pytest.mark.parametrize("kibibytes", [64, 128])
def test_a_long_chain_runs_on_a_small_stack(kibibytes):
    program = f"""
        import threading, omnum as np
        def work():
            y = np.ones({SIZE})
            for _ in range(400):
                y = y + 1
            print(y.sum() / y.size)
        threading.stack_size({kibibytes} << 10)
        threading.Thread(target=work).start()
    """
    assert run_python(program).stdout == "401.0\n"
