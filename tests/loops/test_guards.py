"""A case for each `// Hazard:` of src/binding/loops."""

import re
import signal
import sys
from pathlib import Path

import pytest

import omnum
from loops.harness import ALWAYS, NEVER, differences, run
from support import alarms

PRELUDE = "import math, random, numpy, omnum as np\na = np.arange(10.0)\n"
CASES = {
    name: PRELUDE + "numpy.seterr(all='ignore')\n" * bool(quiet) + text
    for name, quiet, text in re.findall(
        r"(?ms)^## (\w+)( quiet)?\n(.*?)(?=^## |\Z)", Path(__file__).with_name("guards.txt").read_text()
    )
}


@pytest.mark.parametrize("name", CASES)
def test_a_compiled_loop_does_what_the_interpreter_does(name):
    with omnum.errstate():
        found, iterations = differences(CASES[name])
    assert not found
    assert iterations > 0


def test_a_signal_ends_an_endless_loop_and_finds_its_state_whole():
    program = """
from support import alarms
def stop(number, frame):
    raise TimeoutError
def warm(most):
    global n
    while n < most:
        a[0] += 1
        n += 1
n = 0
warm(3)
alarms.handle(stop)
alarms.set_timer(0.1)
try:
    warm(2 * 10**10)
except TimeoutError:
    is_whole = bool(0 <= a[0] - n <= 1)
    is_prompt = n < 2 * 10**10
"""
    handler = signal.getsignal(alarms.SIGNAL)
    try:
        variables = run(PRELUDE + program, ALWAYS).variables
    finally:
        alarms.handle(handler)
    assert variables["is_whole"] == variables["is_prompt"] == ("bool", "True")


def test_a_trace_function_sees_every_line():
    program = """
import sys
def work():
    for i in range(10):
        a[i] += 1
    k = 0
    while k < 3:
        k += 1
def trace(frame, event, argument):
    if frame.f_code is work.__code__:
        lines.append((event, frame.f_lineno))
    return trace
lines = []
work()
sys.settrace(trace)
work()
sys.settrace(None)
"""
    before = sys.gettrace()
    traced = [run(PRELUDE + program, each).variables["lines"] for each in (ALWAYS, NEVER)]
    sys.settrace(before)
    assert traced[0] == traced[1]
    assert len(traced[0][1]) > 25
