"""Running a function when a module has been imported."""

from __future__ import annotations

import importlib.util
import sys

TYPE_CHECKING = False  # To import typing takes as long as Python takes to start.
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


# These are importlib.abc's Loader and MetaPathFinder in all but name: that module takes 15 ms to import.
class _NotifyingLoader:
    def __init__(self, loader: Any, then: Callable[[], None]) -> None:
        self._loader = loader
        self._then = then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> Any:
        return self._loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._loader
        if module.__spec__ is not None:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._then()


class _Watcher:
    def __init__(self) -> None:
        self.waiting: dict[str, list[Callable[[], None]]] = {}

    def _notify(self, name: str) -> None:
        for then in self.waiting.pop(name, ()):
            then()

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Out of the table while the other finders look. It goes back, since to find is not yet to import.
        then = self.waiting.pop(fullname, None)
        if then is None:
            return None
        try:
            spec = importlib.util.find_spec(fullname)
        finally:
            self.waiting[fullname] = then
        if spec is not None and spec.loader is not None:
            loader: Any = _NotifyingLoader(spec.loader, lambda: self._notify(fullname))
            spec.loader = loader
        return spec


_watcher = _Watcher()


def when_imported(name: str, then: Callable[[], Any]) -> None:
    """Calls `then` once: now if the module is there already."""
    if sys.modules.get(name) is not None:
        then()
        return
    _watcher.waiting.setdefault(name, []).append(then)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)
