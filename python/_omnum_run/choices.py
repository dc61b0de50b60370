"""Checks the names that `--include` and `--exclude` are given, without importing them."""

import difflib
import importlib.metadata
import importlib.util
import pkgutil
import sys
from importlib.machinery import PathFinder

from _omnum_run.packages import ALL, REFUSED


def _check_exists(name: str, first_folder: str) -> None:
    search: list[str] | None = [first_folder, *sys.path]
    known = ""
    for part in name.split("."):
        spec = PathFinder.find_spec(part, search or []) if part else None
        # An editable installation has a finder of its own.
        spec = spec or (importlib.util.find_spec(part) if part and not known else None)
        if spec is None:
            raise ValueError(f"there is no module {name!r}{_suggestion(name, known, search or [])}")
        known, search = f"{known}{part}.", spec.submodule_search_locations
        # A namespace package's path would look for its parent in sys.modules.
        search = search and list(search)


def _suggestion(name: str, prefix: str, folders: list[str]) -> str:
    installed_as = importlib.metadata.packages_distributions().items()
    close = [module for module, projects in installed_as if name.lower() in map(str.lower, projects)]
    close += difflib.get_close_matches(name, [each.name for each in pkgutil.iter_modules(folders, prefix)], 1)
    return f". Did you mean {close[0]!r}?" if close else ""


def check(included: list[str], excluded: list[str], first_folder: str) -> None:
    """`first_folder` is what the program will have at the start of its path."""
    for name in included:
        if why := REFUSED.get(name.partition(".")[0]):
            raise ValueError(f"{name} can't be included: {why}.")
        if name in excluded:
            raise ValueError(f"{name} is both included and excluded")
    for name in [*included, *(each for each in excluded if each != ALL)]:
        _check_exists(name, first_folder)
