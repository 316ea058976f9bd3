"""Makes a worker take from a revision's copy all that it would take from the work tree."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from . import checkout


def _is_absent_or_installed(spec: ModuleSpec | None) -> bool:
    return spec is None or (spec.has_location and not checkout.is_users(Path(str(spec.origin))))


class _RevisionFinder:
    """Redirects to the copy what other finders, such as an editable install's, find."""

    def __init__(self, work_tree: Path, tree: Path) -> None:
        self._work_tree = work_tree
        self._tree = tree

    def twin_of(self, path: str) -> Path | None:
        """Returns the place in the copy of a path that lies in the work tree."""
        real = Path(path).resolve()
        if (
            not real.is_relative_to(self._work_tree)
            or real.is_relative_to(self._tree)
            or not checkout.is_users(real)
        ):
            return None
        twin = self._tree / real.relative_to(self._work_tree)
        # What git does not track is the same for every revision.
        return None if twin.resolve() == real else twin

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        others = (finder for finder in later if hasattr(finder, "find_spec"))
        usual = next(filter(None, (one.find_spec(name, path, target) for one in others)), None)
        if path is None and name not in sys.stdlib_module_names and _is_absent_or_installed(usual):
            # An installed copy of the repository's own package is of neither revision.
            own = PathFinder.find_spec(
                name, [os.getcwd(), str(self._tree), str(self._tree / "src")]
            )
            if own is not None and own.has_location:
                return own
        if usual is None:
            return None
        if not usual.has_location:
            places = list(usual.submodule_search_locations or ())
            if any(map(self.twin_of, places)):
                usual.submodule_search_locations = [str(self.twin_of(p) or p) for p in places]
            return usual
        twin = self.twin_of(str(usual.origin))
        if twin is None:
            return usual
        holder = twin.parent.parent if twin.stem == "__init__" else twin.parent
        moved = [self._tree, self._tree / "src"] if path is None else []
        if found := PathFinder.find_spec(name, [str(folder) for folder in (holder, *moved)]):
            return found
        raise ModuleNotFoundError(
            f"'{name}' is in the work tree but not in this revision", name=name
        )


_tree: Path | None = None


def require_within(module: ModuleType) -> None:
    """Refuses a target that a revision was asked for, and that has come from elsewhere."""
    file = Path(os.path.abspath(getattr(module, "__file__", None) or os.sep))
    if _tree is not None and not file.is_relative_to(_tree):
        raise ImportError(
            f"it comes from {file}, and not from the revision; name its file, as in file.py:NAME"
        )


def enter(work_tree: str, tree: str, folder: str) -> None:
    global _tree
    _tree = Path(tree)
    finder = _RevisionFinder(Path(work_tree), Path(tree))
    for name, file in checkout.all_modules():
        if finder.twin_of(str(file)):
            raise ImportError(
                f"'{name}' is imported from the work tree before a revision can be chosen; "
                "install each revision in an environment, and compare those with python="
            )
    sys.path[:] = [str(finder.twin_of(path) or os.path.abspath(path)) for path in sys.path]
    os.chdir(folder)
    sys.meta_path.insert(0, finder)


def follow_key(spec: dict[str, Any]) -> None:
    """Enters the revision that the contender's key `rev` has led to, if it has that key."""
    if "rev" in spec["settings"]:
        # A comparison of revisions leaves nothing in the work tree, not even bytecode.
        sys.dont_write_bytecode = True
    here = Path.cwd()
    if revision := spec.get("revision"):
        enter(revision["work_tree"], revision["tree"], revision["folder"])
    elif "rev" in spec["settings"] and not os.path.exists(spec["target"].partition(":")[0]):
        # A module with `rev=.` comes from the work tree, and not from an installed copy.
        top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
        enter(str(top), str(top), str(here))
