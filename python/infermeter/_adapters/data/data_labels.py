"""Turns the true labels, as the user wrote them, into the indices of the model's classes."""

import collections
import dataclasses
import re
from collections.abc import Callable, Collection

from ..bridge import InputError
from ..user_code import suggestion


@dataclasses.dataclass
class Classes:
    """This is what a model says of its classes. The count is None if it says nothing."""

    count: int | None = None
    names: list[tuple[str, int]] = dataclasses.field(default_factory=list)
    """A class may have several names, and each stands beside its index."""

    def by_name(self, labels: Collection[str]) -> dict[str, int]:
        """Finds the labels that name just one class: exactly, or else loosely."""
        exact, loose = collections.defaultdict(set), collections.defaultdict(set)
        for name, index in self.names:
            exact[name].add(index)
            for synonym in (name, *name.split(",")):
                loose[_loosely(synonym)].add(index)
        found = {label: exact.get(label) or loose[_loosely(label)] for label in labels}
        return {label: min(indices) for label, indices in found.items() if len(indices) == 1}

    def by_number(self, labels: Collection[str]) -> dict[str, int]:
        # A spreadsheet or NumPy may write a whole number as 1,0 or as 1.0e+00.
        written = filter(
            re.compile(r"[0-9]{1,9}(\.[0-9]*|,0{1,2})?([eE]\+?0?[0-9])?").fullmatch, labels
        )
        values = {label: float(label.replace(",", ".")) for label in written}
        numbers = {label: int(value) for label, value in values.items() if value.is_integer()}
        count = 2 if self.count == 1 else self.count  # A lone score tells two classes apart.
        return {label: n for label, n in numbers.items() if count is None or n < count}


def _loosely(name: str) -> str:
    return name.replace("_", " ").strip().casefold()


def _best_reading(labels: Collection[str], classes: Classes) -> dict[str, int]:
    """Reads all labels as names or all as numbers, since the class named "1" may be class 0."""
    return max(classes.by_name(labels), classes.by_number(labels), key=len)


def from_column(labels: list[str], classes: Classes, place: Callable[[int], str]) -> list[int]:
    if classes.count == 0:
        raise InputError("--truth-column needs a classifier, and this model has no classes")
    indices = _best_reading(set(labels), classes)
    for row, label in enumerate(labels):
        if label in indices:
            continue
        names = [name for name, _ in classes.names]
        last = f" to {max(classes.count - 1, 1)}" if classes.count else ""
        listed = f", or one of {', '.join(names[:6])}{', ...' * (len(names) > 6)}" if names else ""
        raise InputError(
            f"{place(row)}: the label '{label[:80]}' is not one of the model's classes; give "
            f"every row its class's number, from 0{last}{listed}{suggestion(label, names)}"
        )
    return [indices[label] for label in labels]


def from_folders(folders: list[str], classes: Classes) -> tuple[list[int], str | None]:
    """Returns the labels, if the folders are classes, and a note on whatever is not plain."""
    names = sorted(set(folders))
    if classes.count == 0 or names == [""]:
        return [], None
    indices = _best_reading(names, classes)
    if len(indices) == len(names):
        return [indices[folder] for folder in folders], None
    if len(names) > 1 and "" not in names and classes.count in (None, len(names)):
        indices = {name: index for index, name in enumerate(names)}
        if classes.by_name(names).items() <= indices.items():
            return [indices[folder] for folder in folders], (
                f"the folders are taken for classes in sorted order, from '{names[0]}' as 0 to "
                f"'{names[-1]}' as {len(names) - 1}, if the model has just {len(names)}; if it has "
                "more or counts otherwise, name each folder by its class's number"
            )
    strange = min(set(names) - _best_reading(names, classes).keys())
    why = f"the folder '{strange}' is not" if strange else "some images are not directly in"
    return [], (
        f"no accuracy is given, since {why} one of the model's classes; name each folder by its "
        "class's name or number"
    )
