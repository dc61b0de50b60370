"""The table of functions, against what really runs; and that a bug in a composed function shows."""

import functools
import re
import warnings

import numpy
import pytest

import omnum
from omnum import _table
from omnum._composed import COMPOSED, registry
from support.compare import outcome
from support.engine import ROOT, counting, delayed_device, settings

OWNERS = {"numpy": "np.", "numpy.linalg": "np.linalg.", "numpy.fft": "np.fft.", "Methods of an array": "a."}
# Each function meets those that NumPy accepts. A method's first is its array.
CALLS = """
    M; v; k; M, M; v, v; k, k; k, 2; v, 2; M, 0; M, -1; M, 1, 0; v, 0.5; M, v; v, k; m, v; v, m; m; u; z; S
    S, S; 3; 3, 2; 0, 1, 5; (2, 3); (2, 3), 1.5; [v, v]; [M, M, M]; (k, k); v, v, v; m, v, v; v, m, v
    v, k, v; v, 1, 2; M, (2, 1); M, (9,); M, 'f4'; [m], [v]; v, [m], [1.0]; 'i,i', v, v; M, K, 0
    M, K, 1.0, 0; k, (3, 3); (k, k), (3, 3); M, 1; T; T, M; np.sum, 0, M; np.sum, M, 0; v, v, 1; v[:0]
    v[:1]; M.T; M[::-1, ::-1], 1; k, -1; k, True; np.array(2.0); M, None; M, np.int8(1); v, [0, 2]
    v, np.array(1); z, z
    v, 1.5, 'f8'
"""
# Their results are undefined, at least for some of those, or in an order that NumPy does not promise.
UNCOMPARED = "empty empty_like partition argpartition unique_values searchsorted"


def inputs(np):
    matrix = numpy.array([[4.0, 1, 0.5], [1, 5, 2], [0.5, 2, 7]])
    made = {
        "M": matrix,
        "S": numpy.stack([matrix * (i + 1) for i in range(4)]),
        "T": (numpy.eye(9) * 2 + 0.25).reshape(3, 3, 3, 3),
        "K": numpy.array([[0, 2, 1]]),
        "v": numpy.array([0.25, 0.5, 0.875]),
        "z": numpy.array([1 + 2j, 3, -1j]),
        "k": numpy.array([0, 2, 1]),
        "u": numpy.array([3, 200, 1], "uint8"),
        "m": numpy.array([True, False, True]),
    }
    return {"np": np} | {name: np.array(value) for name, value in made.items()}


def documented():
    for section in (ROOT / "docs/functions.md").read_text().split("\n## ")[1:]:
        owner = OWNERS.get(section.partition("\n")[0])
        for kind, names in re.findall(r"\| (Native|GPU|Threaded|Fallback) \| `(.*)` \|", section):
            if owner:
                yield pytest.param(owner, kind, names.split(), id=f"{owner}{kind}")


@functools.cache
def programs(owner, name):
    calls = [call.strip() for call in re.split("[;\n]", CALLS) if call.strip()]
    form = "(lambda a, *rest: a.{}(*rest))({})" if owner == "a." else owner + "{}({})"
    texts = [form.format(name, call) for call in calls if owner != "a." or call[0].isalpha()]
    return {text: want for text in texts if not isinstance(want := outcome(eval, text, inputs(numpy)), type)}


def assert_near(got, want, text):
    if isinstance(want, tuple | list):
        for one, other in zip(got, want, strict=True):
            assert_near(one, other, text)
    elif isinstance(want, numpy.ndarray | numpy.generic) and want.dtype.kind in "biufc":
        assert (got.shape, got.dtype) == (want.shape, want.dtype), text
        got, want = numpy.asarray(got), numpy.asarray(want)
        tolerance = 100 * numpy.finfo(want.dtype).eps if want.dtype.kind in "fc" else 0
        scale = numpy.abs(want[numpy.isfinite(want)]).max(initial=1) if tolerance else 0
        numpy.testing.assert_allclose(got, want, rtol=0, atol=tolerance * scale, err_msg=text)


@pytest.mark.parametrize(("owner", "kind", "names"), list(documented()))
def test_each_function_runs_where_the_manual_says(owner, kind, names, tmp_path, monkeypatch, quietly):
    """On a device of its own. Any call that NumPy accepts must also give NumPy's result."""
    monkeypatch.chdir(tmp_path)
    delayed_device()
    wrong = []
    for name in names:
        ways = set()
        with warnings.catch_warnings(), settings(min_size=0):
            warnings.simplefilter("ignore")
            for text, want in programs(owner, name).items():
                with omnum.use("test"):
                    arguments = inputs(omnum)
                    with counting() as change:
                        got = eval(text, arguments)
                ways.add("numpy" if change["fallbacks"] or change["delegated"] else "ours")
                if name not in UNCOMPARED.split():
                    assert_near(got, want, text)
        if ways and ("ours" if kind in ("Native", "GPU") else "numpy") not in ways:
            wrong.append(name)
    assert not wrong
    assert sum(bool(programs(owner, name)) for name in names) >= 0.7 * len(names)


def planted(bug, monkeypatch):
    """`numpy.ptp`, composed as a function that has this bug."""
    monkeypatch.setitem(COMPOSED, "numpy.ptp", None)
    registry.composes("ptp")(eval(f"lambda a, axis=None: {bug}", {"__name__": "omnum._composed.planted"}))
    return _table.row("numpy.ptp", numpy.ptp).wrapper(numpy.ptp)


@pytest.mark.parametrize(
    ("bug", "error"),
    [
        ("a.shape[a.ndim]", IndexError),
        ("a.ndim + axis", TypeError),
        ("a.reshape(7)", ValueError),
        ("a.greatest()", AttributeError),
        ("{}[axis]", KeyError),
    ],
)
def test_a_bug_in_a_composed_function_shows(bug, error, monkeypatch):
    with settings(min_size=0), counting() as change, pytest.raises(error):
        planted(bug, monkeypatch)(omnum.ones(5))
    assert change["fallbacks"] == 0


def test_bad_arguments_of_a_composed_function_get_numpys_error(monkeypatch):
    with settings(min_size=0), pytest.raises(numpy.exceptions.AxisError, match="axis 3 is out of bounds"):
        planted("a.shape[axis]", monkeypatch)(omnum.ones(5), 3)
