"""Collects what omnum imports by name, and the files that it opens by itself."""

from importlib.util import find_spec
from pathlib import Path

from PyInstaller.utils.hooks import get_package_paths

_FOLDER = Path(get_package_paths("omnum")[1])
# These would bring in other libraries that the program may never use.
_LEFT_OUT = {"_bench", "_ipython", "_dask_backend", "_plot", "__main__"}


def _modules() -> list[str]:
    paths = (path.relative_to(_FOLDER.parent).with_suffix("").parts for path in _FOLDER.rglob("*.py"))
    return [".".join(parts).removesuffix(".__init__") for parts in paths if _LEFT_OUT.isdisjoint(parts)]


hiddenimports = [
    *_modules(),
    "numpy.random",
    "numpy.fft",
    *["llvmlite.binding"] * bool(find_spec("llvmlite")),
]
binaries = [
    (str(path), "omnum") for start in ("libomnum_fft_*", "omnum-probe*") for path in _FOLDER.glob(start)
]
# The code generator is run as a script, and the loop compiler reads source.
module_collection_mode = {"omnum": "pyz+py", "llvmlite._version": "pyz+py"}
