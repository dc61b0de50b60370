"""omnum's modules as mirrors of NumPy's, so that `import omnum.linalg` works for each of them."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from omnum import _twins
from omnum._disabled import DISABLED
from omnum._wrappers import wrapper_for

# Their functions take an Array as it is.
_UNCHANGED = ("numpy.testing", "numpy.f2py", "numpy.core", "numpy.typing")


def _original_name(name: str) -> str:
    return "numpy" + name.removeprefix("omnum")


def _is_public(name: str) -> bool:
    return not any(part.startswith("_") for part in name.split("."))


def reflect(
    original: ModuleType,
    mirror: ModuleType,
    makers: dict[str, Callable[[str], Any]] | None = None,
    lazy: dict[str, str] | None = None,
) -> None:
    """Gives `mirror` each attribute of `original` that it does not have.

    `makers` serve names by prefix, and the `lazy` ones are imported at their first use, from "module:name".
    """
    source = original.__name__

    def translate(name: str, value: Any) -> Any:
        if name.startswith("_"):
            return value
        if isinstance(value, ModuleType):
            is_mirrored = value.__name__.startswith("numpy.") and _is_public(value.__name__)
            return (
                importlib.import_module("omnum" + value.__name__.removeprefix("numpy"))
                if is_mirrored
                else value
            )
        return value if source.startswith(_UNCHANGED) else wrapper_for(source, name, value)

    def missing(name: str) -> Any:
        if name in ("__path__", "__file__"):
            raise AttributeError(f"module {mirror.__name__!r} has no attribute {name!r}")
        if lazy and name in lazy:
            module, _, attribute = lazy[name].partition(":")
            found = importlib.import_module(module)
            return vars(mirror).setdefault(name, getattr(found, attribute) if attribute else found)
        for prefix, make in (makers or {}).items():
            if name.startswith(prefix):
                return vars(mirror).setdefault(name, make(name))
        value = translate(name, getattr(original, name))
        # A name that NumPy makes up on each use may warn each time.
        if not name.startswith("_") and name in vars(original):
            vars(mirror)[name] = value
        return value

    attributes = vars(mirror)
    if not DISABLED:
        _twins.link(original, mirror, frozenset({*attributes, *(lazy or ())} - vars(original).keys()))
    for name, value in list(vars(original).items()):
        if name not in attributes and not name.startswith("_") and not isinstance(value, ModuleType):
            attributes[name] = translate(name, value)
    attributes["__getattr__"] = missing
    attributes["__dir__"] = lambda: sorted({*dir(original), *attributes, *(lazy or ())})


class _Importer:
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not fullname.startswith("omnum.") or not _is_public(fullname) or fullname == "omnum.random":
            return None
        original = importlib.util.find_spec(_original_name(fullname))
        loader: Any = self
        return original and ModuleSpec(
            fullname, loader, is_package=original.submodule_search_locations is not None
        )

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        original = importlib.import_module(_original_name(module.__name__))
        module.__doc__ = original.__doc__
        reflect(original, module)


def install() -> None:
    # Ahead of Python's own, which would find the files that stand for these modules in an editor.
    sys.meta_path.insert(0, _Importer())
