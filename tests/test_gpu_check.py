"""What tools/gpu-check needs of a card's machine, where nothing can be installed."""

from support.engine import ROOT, run_python


def test_its_checks_import_with_numpy_alone():
    # scipy_calls is used only where SciPy is there.
    shared = {path.stem for path in (ROOT / "tests" / "support").glob("[a-z]*.py")} - {"scipy_calls"}
    program = f"""
        import sys
        sys.modules.update(dict.fromkeys(["pytest", "hypothesis", "scipy", "llvmlite"]))
        from hardware import system
        from support import {", ".join(sorted(shared))}
        print(tensors.__name__)
    """
    assert run_python(program).stdout.strip() == "support.tensors"
