"""A second import gives the first one's modules, since the extension can be loaded only once in a process.

Tests ask for one when they restore `sys.modules`, as `mock.patch.dict` does.
"""

import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def _with_submodules(module: ModuleType) -> Iterator[ModuleType]:
    yield module
    for name, value in list(vars(module).items()):
        if issubclass(type(value), ModuleType) and vars(value).get("__name__") == f"{module.__name__}.{name}":
            yield from _with_submodules(value)


class _Restorer:
    def __init__(self, packages: list[ModuleType]) -> None:
        self._packages = {package.__name__: package for package in packages}

    def _modules(self) -> dict[str, ModuleType]:
        return {
            each.__name__: each for package in self._packages.values() for each in _with_submodules(package)
        }

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        found = self._packages.get(fullname.partition(".")[0])
        # An editor that asks about a module which is there already wants its file.
        if found is None or (fullname in sys.modules and target is None):
            return None
        for name in fullname.split(".")[1:]:
            found = vars(found).get(name) if issubclass(type(found), ModuleType) else None
        if not issubclass(type(found), ModuleType) or vars(found).get("__name__") != fullname:
            return None
        loader: Any = self
        spec = ModuleSpec(fullname, loader, origin=vars(found).get("__file__"))
        spec.submodule_search_locations = vars(found).get("__path__")
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        """The import gives whatever is then in `sys.modules`."""
        sys.modules.update(self._modules())


def install() -> None:
    sys.meta_path.insert(0, _Restorer([sys.modules["omnum"], sys.modules["_omnum_run"]]))
