"""Tells the user's own files from installed libraries."""

import functools
import os
import site
import sys

_IS_IMMUTABLE, _IS_HEAP_TYPE = 1 << 8, 1 << 9


def _spellings(folders: list[str]) -> tuple[str, ...]:
    """Each ends in a separator. The longest come first."""
    found = {os.path.join(spell(folder), "") for folder in folders for spell in (str, os.path.realpath)}
    return tuple(sorted(found, key=len, reverse=True))


@functools.cache
def _site_folders() -> tuple[str, ...]:
    # On Windows `site` also lists the prefix itself, which has the standard library in it.
    listed = [path for path in site.getsitepackages() if path not in site.PREFIXES]
    return _spellings(
        listed + [path for path in sys.path if str(path).endswith(("site-packages", "dist-packages"))]
    )


@functools.cache
def own_folders() -> tuple[str, ...]:
    here = os.path.dirname(__file__)
    return _spellings([here, os.path.join(os.path.dirname(here), "omnum")])


@functools.cache
def library_folders() -> tuple[str, ...]:
    return (*_spellings([os.path.dirname(os.__file__)]), *own_folders(), *_site_folders())


def installed_module(file: str) -> tuple[str, str] | None:
    """An installed module's name, and the file or the folder of the top-level package that it is in."""
    for folder in _site_folders():
        if file.startswith(folder):
            parts = file.removeprefix(folder).split(os.sep)
            return ".".join(parts).removesuffix(".py").removesuffix(".__init__"), folder + parts[0]
    return None


def is_users(name: str, file: object) -> bool:
    """Of a module."""
    if name.partition(".")[0] in ("numpy", "omnum"):
        return False
    # Code with no file is a notebook's or a prompt's, or else some library has generated it.
    if not isinstance(file, str):
        return name in ("__main__", "__mp_main__")
    return not file.startswith(library_folders())


def module_of(namespace: dict[str, object]) -> tuple[str, str | None]:
    """Its name and its file."""
    name = getattr(namespace.get("__spec__"), "name", None) or namespace.get("__name__")
    file = namespace.get("__file__")
    return str(name), file if isinstance(file, str) else None


def is_users_namespace(namespace: dict[str, object]) -> bool:
    return is_users(*module_of(namespace))


def namespace_of_class(cls: type) -> dict[str, object] | None:
    """None for a compiled class. One whose module is gone was made by a script that some tool has run."""
    if not cls.__flags__ & _IS_HEAP_TYPE or cls.__flags__ & _IS_IMMUTABLE:
        return None
    module = sys.modules.get(str(cls.__module__))
    return {"__name__": "__main__"} if module is None else getattr(module, "__dict__", {})


def is_users_class(cls: type) -> bool:
    return is_users_namespace(namespace_of_class(cls) or {})
