"""Which columns hold each row's label and its name, in a table of outputs or of labels."""

import re
from collections.abc import Sequence

from jaxcore.data.images.sources import is_image_name
from jaxcore.data.schema.headings import NAME_HEADERS, NO_NAMES, find_column, flagged, label_column
from jaxcore.data.tables.array_files import Outputs
from jaxcore.data.tables.table import Frame
from jaxcore.errors import InputError, first_few

TICKS = {"0": 0, "0.0": 0, "0,0": 0, "false": 0, "1": 1, "1.0": 1, "1,0": 1, "true": 1}


def label_columns(table: Frame, wanted: str | None, free: Sequence[int]) -> list[int]:
    """The column that the user or its heading names, or one for each class if the labels are one-hot."""
    if wanted:
        return flagged(table.origin, table.titles, "--label-column", wanted, several=True)
    found = label_column(table.origin, [table.titles[c] for c in free], [table.sample[c] for c in free])
    return [] if found is None else [free[found]]


def name_column(table: Frame, wanted: str | None, free: Sequence[int]) -> int | None:
    if wanted:
        return None if wanted == NO_NAMES else flagged(table.origin, table.titles, "--name-column", wanted)[0]
    files = [c for c, cells in enumerate(table.sample) if any(map(is_image_name, cells[:20]))]
    headed = find_column([table.titles[c] for c in files or free], NAME_HEADERS)
    return next(iter(files), None) if headed is None else (files or free)[headed]


def labels_in(table: Frame, columns: list[int]) -> list[str]:
    """Of one-hot columns, the heading above each row's 1, without the start that get_dummies gives them."""
    if len(columns) < 2:
        return table.texts(columns[0]) if columns else []
    titles = [table.titles[c] if table.headed else str(place) for place, c in enumerate(columns)]
    start, labels = titles[0].partition("_")[0] + "_", []
    names = [t.removeprefix(start) for t in titles] if all(t.startswith(start) for t in titles) else titles
    for row, cells in enumerate(zip(*map(table.texts, columns), strict=True)):
        if sum(ticks := [TICKS.get(cell.lower(), 2) for cell in cells]) != 1:
            raise InputError(
                f"{table.where(row)} must have one 1 among {first_few(titles, 8)}. Pass --label-column with "
                "the classes' columns, as FIRST:LAST. If an example can have several classes, audit each "
                "alone: give its heading to --label-column and to --outputs."
            )
        labels.append(names[ticks.index(1)])
    return labels


def folders_of(paths: Sequence[str]) -> list[str]:
    """If these are images' paths, the innermost of their folders that is not the same for all."""
    parts = [re.split(r"[/\\]", path)[-2::-1] for path in paths] if all(map(is_image_name, paths)) else []
    levels = [list(level) for level in zip(*parts, strict=False)]
    return next((level for level in levels if len(set(level)) > 1), levels[0] if levels else [])


def folder_hint(outputs: Outputs) -> str:
    if "name" not in outputs.parts or len(set(folders_of(outputs.names or []))) < 2:
        return ""
    return f" If each path's folder is its class, pass --label-column '{outputs.parts['name'][0]}'."
