"""A name that is set or deleted on one of NumPy's modules or on its mirror is so on both.

Programs rely on there being one module: for `mock.patch("numpy.load")`, and for `np.float = float`
before an old library.
"""

import importlib
from types import ModuleType
from typing import Any, NamedTuple

_ABSENT = object()


class _Link(NamedTuple):
    twin: ModuleType
    # omnum's own names, which NumPy does not get.
    own: frozenset[str]
    # What this module had at first under each name that was changed, so that undoing a patch restores both.
    originals: dict[str, Any]


_links: dict[ModuleType, _Link] = {}


def _pass_on(module: ModuleType, name: str, value: Any) -> None:
    """Called before the module itself is changed."""
    link = _links.get(module)
    if link is None or name.startswith("_") or name in link.own:
        return
    twins_originals = _links[link.twin].originals
    if name not in link.originals:
        # That is an import, and each has submodules of its own.
        if issubclass(type(value), ModuleType) and value.__name__ == f"{module.__name__}.{name}":
            return
        link.originals[name] = vars(module).get(name, _ABSENT)
        twins_originals[name] = vars(link.twin).get(name, _ABSENT)
    if value is link.originals[name]:
        value = twins_originals[name]
    if value is _ABSENT:
        vars(link.twin).pop(name, None)
    else:
        vars(link.twin)[name] = value


class Twin(ModuleType):
    __slots__ = ()

    def __setattr__(self, name: str, value: Any) -> None:
        _pass_on(self, name, value)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if name in vars(self):
            _pass_on(self, name, _ABSENT)
        super().__delattr__(name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """cloudpickle and dill know a module by its exact type."""
        return importlib.import_module, (self.__name__,)


def link(original: ModuleType, mirror: ModuleType, own: frozenset[str]) -> None:
    _links[original], _links[mirror] = _Link(mirror, own, {}), _Link(original, own, {})
    for module in (original, mirror):
        if type(module) is ModuleType:
            module.__class__ = Twin
