"""Groups of examples, each as a number for every row: copies, subfolders, and the prefixes of names."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Int

from jaxcore.columns import find_heading, folded
from jaxcore.data.classes import class_finder
from jaxcore.data.examples import Examples, Some
from jaxcore.data.images.sources import without_suffix
from jaxcore.errors import InputError

Groups = Int[np.ndarray, " n"]
# The units that need no table.
DERIVED = FOLDER, PREFIX, COPIES = ("folder", "prefix", "copies")
# Examples may be related by so many groups; or by fewer, if each group has one label.
FEWEST_GROUPS = 20
FEWEST_PURE_GROUPS = 5
WORD = re.compile(r"[^\W_]+")
LONGEST_PREFIX = 6  # in words


def numbered(keys: Iterable[Hashable]) -> Groups:
    """For each key, the first row that has it."""
    first: dict[Hashable, int] = {}
    return np.array([first.setdefault(key, row) for row, key in enumerate(keys)], int)


def linked(count: int, pairs: Int[np.ndarray, "2 pairs"]) -> Groups:
    """For each row, the first of the rows that a chain of pairs links it with."""
    if (pairs[0] == pairs[1]).all():
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph  # slow to import, and most audits have no pairs

    links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (count, count))
    return numbered(csgraph.connected_components(links, directed=False)[1].tolist())


def sizes(groups: Groups) -> Int[np.ndarray, " n"]:
    """The size of each row's group."""
    return np.bincount(groups)[groups]


def distinct(groups: Groups, values: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    """How many different values each row's group has."""
    base = values.max(initial=0) + 1
    return np.bincount(np.unique(groups.astype(np.int64) * base + values) // base)[groups]


def parted(groups: Groups, rows: Bool[np.ndarray, " n"]) -> Groups:
    """The same groups, but with each of these `rows` by itself."""
    return numbered(np.where(rows, -1 - np.arange(len(groups)), groups).tolist())


def may_relate(groups: Groups, labels: Int[np.ndarray, " n"]) -> bool:
    """Whether enough groups have several examples, for them to be patients or the like."""
    pure = (distinct(groups, labels) == 1).all()
    return bool(np.count_nonzero(np.bincount(groups) > 1) >= (FEWEST_PURE_GROUPS if pure else FEWEST_GROUPS))


def _paths(examples: Examples) -> list[tuple[str, str]]:
    """Each example's folder, and its file's name without the extension."""
    names = (name.replace("\\", "/").removeprefix("test/") for name in examples.row_names)
    return [without_suffix(name).rpartition("/")[::2] for name in names]


def _folders(examples: Examples) -> list[str]:
    """The folder that holds each file. A file that lies in its class's own folder has none."""
    folders = [folder for folder, _ in _paths(examples)]
    find_class = class_finder(examples.classes)
    classes = {folder for folder in set(folders) if find_class(folder.rpartition("/")[2])}
    # In cat/3, the 3 is a subfolder even if a class is called so.
    classes -= {folder for folder in classes if any(map(find_class, folder.split("/")[:-1]))}
    return ["" if folder in classes else folder for folder in folders]


def _prefixes(examples: Examples) -> list[str]:
    """The fewest first words of the names that make groups within the classes, as site3 of site3_07.png."""
    labels = np.zeros(examples.count, int) if examples.labels is None else examples.labels
    paths = _paths(examples)
    ends = [[word.end() for word in WORD.finditer(stem)][:-1] for _, stem in paths]
    too_few: list[str] = []
    for words in range(min(max(map(len, ends), default=0), LONGEST_PREFIX)):
        cut = [
            folded(stem[: end[words]] if end[words:] else stem)
            for (_, stem), end in zip(paths, ends, strict=True)
        ]
        if len(set(cut)) == len(cut):
            break
        # Each folder may number its own pictures from 1.
        for prefixes in (cut, [f"{folder}/{start}" for (folder, _), start in zip(paths, cut, strict=True)]):
            groups = numbered(prefixes)
            if np.median(distinct(labels, groups)) > 1:
                if may_relate(groups, labels):
                    return prefixes
                too_few = too_few or prefixes
    return too_few or [""] * examples.count


def _copies(examples: Examples) -> list[str]:
    """The name of the first of each example's copies, on its side of the user's split.

    Blank frames are equal without being related, and must not count as one. They show as a group with several
    labels, or as one that dwarfs the others.
    """
    if examples.copies is None or examples.labels is None:
        return [""] * examples.count
    size = sizes(examples.copies)
    repeated = np.bincount(examples.copies)
    dwarfing = (size > 0.05 * examples.count) & (size > 10 * np.median([2, *repeated[repeated > 1]]))
    blank = dwarfing | (distinct(examples.copies, examples.labels) > 1)
    return [examples.row_names[row] for row in parted(2 * examples.copies + examples.tested, blank)]


def derived_units(examples: Examples, unit: str) -> list[str]:
    """Each example's folder, prefix or group of copies. One that has none is a unit by itself."""
    cells = {FOLDER: _folders, PREFIX: _prefixes, COPIES: _copies}[folded(unit)](examples)
    return [cell or name for cell, name in zip(cells, examples.row_names, strict=True)]


def is_derived(examples: Examples, unit: str) -> bool:
    """Whether this unit comes from the names or the pictures. A real column of that name wins."""
    return folded(unit) in DERIVED and not find_heading(examples.meta, unit)


def with_unit(examples: Some, unit: str) -> Some:
    """With a column for the `unit`, if that is folder, prefix or copies and there is none."""
    if not is_derived(examples, unit):
        return examples
    if not examples.names and folded(unit) != COPIES:
        raise InputError(f"--unit {unit} reads the files' names, and these examples have none.")
    return replace(examples, meta=examples.meta | {unit: derived_units(examples, unit)})


def end_to_end(parts: Sequence[Examples]) -> Examples:
    """The names, labels and sides of labelled parts, with the columns that all of them have."""
    shared = [heading for heading in parts[0].meta if all(heading in part.meta for part in parts)]
    return Examples(
        labels=np.concatenate([part.labels for part in parts]),
        classes=parts[0].classes,
        names=[name for part in parts for name in part.row_names],
        is_test=None if parts[0].is_test is None else np.concatenate([part.tested for part in parts]),
        meta={heading: [cell for part in parts for cell in part.meta[heading]] for heading in shared},
    )


def conflicts(examples: Examples) -> dict[int, int]:
    """For each row that has a copy with another label, the row of such a copy. Small groups come first."""
    if (groups := examples.copies) is None:
        return {}
    rows = np.flatnonzero(distinct(groups, examples.labels) > 1)
    rows = rows[np.lexsort([groups[rows], sizes(groups)[rows]])]
    first = numbered(groups.tolist())
    differs = examples.labels != examples.labels[first]
    other = {first[row]: row for row in rows[::-1].tolist() if differs[row]}
    return {row: int(first[row]) if differs[row] else other[first[row]] for row in rows.tolist()}
