"""Makes `file.py:NAME` import from its own tree, and tells where modules came from.

Left alone, Python would give two checkouts of one package the same copy of it: the one that is
installed, on PYTHONPATH or in the current folder.
"""

import importlib
import inspect
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

_PROJECT_FILES = (".git", "pyproject.toml", "setup.py", "setup.cfg")
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
_STANDARD_LIBRARY = Path(os.__file__).parent


def _is_installed(path: Path) -> bool:
    return not _INSTALL_FOLDERS.isdisjoint(path.parts) or path.is_relative_to(_STANDARD_LIBRARY)


def _is_project(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in _PROJECT_FILES)


def _is_package(folder: Path) -> bool:
    return os.path.exists(folder / "__init__.py")


def _is_common_ground(folder: Path) -> bool:
    """Tells whether a folder holds unrelated things, as a home folder or /tmp does."""
    home = Path(os.path.realpath(os.path.expanduser("~")))
    return home.is_relative_to(folder) or bool(folder.stat().st_mode & stat.S_ISVTX)


def _tree_of(start: Path) -> list[Path]:
    """Lists the folders from `start` up to the top of its checkout."""
    folders = [start]
    for parent in start.parents:
        if os.path.exists(folders[-1] / ".git") or _is_common_ground(parent):
            break
        folders.append(parent)
    if projects := [i for i, folder in enumerate(folders) if _is_project(folder)]:
        return folders[: projects[-1] + 1]
    # Nothing marks the top, so the tree ends where it meets the way to the current folder.
    above = Path.cwd().parents
    return [
        folder
        for i, folder in enumerate(folders)
        if i == 0 or folder not in above or _is_package(folders[i - 1])
    ]


def _holder_of(spec: ModuleSpec) -> Path | None:
    """Returns the folder in which a top-level module was found."""
    places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    return next((Path(place).parent.resolve() for place in places), None)


def _layouts(holder: Path) -> Iterator[Path]:
    """Lists where `holder` may lie in its own checkout, such as "python" or "libs/net/src"."""
    for folder in (holder, *holder.parents):
        yield holder.relative_to(folder)
        if os.path.exists(folder / ".git"):
            return


class _TreeFinder:
    """This finder comes before Python's finders, and those of editable installs."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.folders = _tree_of(file.parent)
        self.current = Path.cwd()
        self._first_paths = {Path(path).resolve() for path in sys.path}
        self._supplied: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] in self._supplied and path is not None:
            return PathFinder.find_spec(name, path)
        if path is not None or name in sys.stdlib_module_names:
            return None
        # Each file that is imported has a finder. One asks only those after it, so none asks back.
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        others = (finder for finder in later if hasattr(finder, "find_spec"))
        usual = next(filter(None, (finder.find_spec(name, None) for finder in others)), None)
        holder = _holder_of(usual) if usual else None
        specs = (PathFinder.find_spec(name, [str(f)]) for f in self._candidates(name, holder))
        namespace = None
        for spec in filter(None, specs):
            if spec.has_location:
                self._supplied.add(name)
                return spec
            namespace = namespace or self._namespace(spec, usual)
        if namespace:
            self._supplied.add(name)
        return namespace or usual

    def _candidates(self, name: str, holder: Path | None) -> Iterator[Path]:
        """Lists the tree's folders that come before `holder`, where Python would find `name`."""
        added_by_target = holder not in self._first_paths and any(
            Path(path).resolve() == holder for path in sys.path
        )
        if holder == self.file.parent or added_by_target:
            return
        yield from (f.parent for f in self.folders if f.name == name and _is_package(f))
        layouts = [Path(), Path("src")]
        if holder is not None and not _is_installed(holder):
            mirrored = list(_layouts(holder))[::-1]
            layouts = layouts + mirrored if holder == self.current else mirrored + layouts
        for folder in self.folders:
            if holder in self.folders and not self._is_copy(folder, holder):
                continue
            # A package's modules must not hide installed ones that have the same names.
            if not _is_package(folder) or self._is_copy(folder, holder):
                yield from (folder / layout for layout in layouts)

    def _has_twin(self, folder: Path, other: Path) -> bool:
        """Tells whether `other` has the target's file in the same place as `folder` does."""
        return os.path.exists(other / self.file.relative_to(folder))

    def _is_copy(self, folder: Path, other: Path | None) -> bool:
        """Tells whether `folder` looks like the top of a checkout that `other` may copy."""
        return _is_project(folder) or (other is not None and self._has_twin(folder, other))

    def _namespace(self, spec: ModuleSpec, usual: ModuleSpec | None) -> ModuleSpec | None:
        """A folder without __init__.py hides a regular package only if that is a copy of it."""
        own = Path(next(iter(spec.submodule_search_locations or ())))
        rest = list((usual.submodule_search_locations if usual else None) or ())
        if usual is not None and usual.has_location:
            if not (rest and own in self.folders and self._has_twin(own, Path(rest[0]))):
                return None
            rest = []
        elif not (own in self.folders or any(own.glob("*.py")) or any(own.glob("*/*.py"))):
            return None
        spec.submodule_search_locations = list(dict.fromkeys([str(own), *rest]))
        return spec

    def strays(self) -> Iterator[tuple[str, Path]]:
        """Lists the modules that the tree lacks, and that another copy may have supplied."""
        for name, place in _loaded_modules():
            if not is_users(place):
                continue
            top = name.partition(".")[0]
            inside = any(place.resolve().is_relative_to(folder) for folder in self.folders)
            suspect = (
                top in self._supplied
                or place.is_relative_to(self.current / top)
                or place.parent == self.current
            )
            if suspect and not inside:
                yield name, place


_finder: _TreeFinder | None = None
_package = ""
_ours = Path(__file__).resolve().parent.parent
_preloaded = frozenset(sys.modules)


def import_from_tree_of(path: str) -> None:
    global _finder
    file = Path(path).absolute().parent.resolve() / Path(path).name
    if not _is_installed(file):
        _finder = _TreeFinder(file)
        sys.meta_path.insert(0, _finder)


def import_named(module: str) -> ModuleType:
    """Imports a module, whose package counts as the user's own, even if it is installed."""
    global _package
    _package = module.partition(".")[0]
    return importlib.import_module(module)


def is_users(path: Path) -> bool:
    """Tells whether a file is neither installed nor part of infermeter."""
    return not _is_installed(path) and not path.is_relative_to(_ours)


def _loaded_modules() -> Iterator[tuple[str, Path]]:
    return ((name, file) for name, file in all_modules() if name not in _preloaded)


def all_modules() -> Iterator[tuple[str, Path]]:
    for name, module in list(sys.modules.items()):
        # Asking a lazy module for an attribute would load it.
        file = inspect.getattr_static(module, "__file__", None)
        standard = name.partition(".")[0] in sys.stdlib_module_names
        if isinstance(file, str) and os.path.isabs(file) and not standard:
            yield name, Path(file)


def imports() -> dict[str, str]:
    """Says where the user's own packages and modules lie, relative to the current folder."""
    places: dict[str, str] = {}
    for name, file in _loaded_modules():
        top, *rest = name.split(".")
        if top in places or file.is_relative_to(_ours) or (_is_installed(file) and top != _package):
            continue
        depth = len(rest) + (file.stem == "__init__")
        place = (file, *file.parents)[min(depth, len(file.parents))]
        # Runtimes load code that they generate, under names that no import would find.
        if place.name.partition(".")[0] == top or (not rest and depth):
            places[top] = _printable(place)
    return places


def warnings() -> list[dict[str, str]]:
    for name, place in _finder.strays() if _finder else ():
        message = (
            f"imports {name} from {_printable(place)}, outside its own tree, so another contender "
            "may run the same copy. Put it in the target's tree if it is part of the comparison."
        )
        return [{"code": "outside-import", "message": message}]
    return []


def _printable(place: Path) -> str:
    return os.path.relpath(place).encode(errors="replace").decode()
