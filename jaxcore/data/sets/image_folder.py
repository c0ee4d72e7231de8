"""A folder or an archive of image files: in class folders, in folders of splits, or with a metadata.csv."""

import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath

from jaxcore.data.images.sources import ImageFile, name_matcher
from jaxcore.data.schema.labels import labels_in, metadata_columns
from jaxcore.data.schema.roles import Role, main_columns_text, schema_of
from jaxcore.data.schema.splits import split_named
from jaxcore.data.sets.listed import Listed
from jaxcore.data.source import Source
from jaxcore.data.tables.contents import Labels
from jaxcore.data.tables.label_files import check_absent, rows_of_images
from jaxcore.data.tables.table import read_table
from jaxcore.findings import note

log = logging.getLogger(__name__)
# The tables that Hugging Face reads in an image folder. Their names of files start from where they lie.
METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def _unwrapped(folders: list[list[str]]) -> list[list[str]]:
    """Each file's folders, without those that wrap all the others, as an archive's first often does."""
    depth = 0
    shortest = min(map(len, folders))
    while depth + 1 < shortest and len({path[depth] for path in folders}) == 1:
        depth += 1
    return [path[depth:] for path in folders]


def _first_folders(folders: list[list[str]]) -> list[str]:
    return ["".join(path[:1]) for path in _unwrapped(folders)]


def _are_splits(folders: list[list[str]]) -> bool:
    """Whether the first folders are such as Training and Testing. One class may well be called train."""
    below: dict[str, set[str]] = defaultdict(set)
    for top, *rest in filter(None, folders):
        below[top].update(rest[:1])
    parts = [inside for top, inside in below.items() if split_named(top)]
    if len(parts) < 2:
        return False
    hold_folders = any(parts) and 2 * len(parts) >= len(below)
    return len(parts) == len(below) or hold_folders or bool(set.intersection(*parts))


def in_folders(root: Path, images: dict[str, ImageFile]) -> Listed:
    """The `images` of `root`, each with its split and its class, as far as its folders tell those."""
    folders = _unwrapped([name.split("/")[:-1] for name in images])
    parts = ["".join(path[:1]) for path in folders] if _are_splits(folders) else []
    rows_of = defaultdict(list)
    for row, part in enumerate(parts or [""] * len(folders)):
        rows_of[part].append(row)
    found = {
        part: _first_folders([folders[row][bool(parts) :] for row in rows]) for part, rows in rows_of.items()
    }
    # A folder that stands alone, such as "images", is a class only where it has company elsewhere.
    classes = {label for some in found.values() if len(set(some) - {""}) > 1 for label in some}
    labels = [""] * len(folders)
    for part, rows in rows_of.items():
        for row, label in zip(rows, found[part], strict=True):
            labels[row] = label if label in classes else ""
    pairs = list(zip(parts or [""] * len(labels), labels, strict=True))
    places = {pair: str(root.joinpath(*pair)) for pair in set(pairs)}
    return Listed(list(images), list(images.values()), labels, [places[pair] for pair in pairs], parts=parts)


def _with_table(listed: Listed, every: list[str], table_path: Path, source: Source, labelled: bool) -> Listed:
    """With what one table of metadata says. It may also name any others of `every` file in the source."""
    folder = table_path.parent.relative_to(source.path).as_posix()
    prefix = "" if folder == "." else f"{folder}/"
    match = name_matcher([name.removeprefix(prefix) for name in every if name.startswith(prefix)])
    table = read_table(table_path, source, lambda row, _: not any(map(match, row.cells)))
    row_of = {
        name.removeprefix(prefix): row for row, name in enumerate(listed.names) if name.startswith(prefix)
    }
    folder_of = {name: listed.labels[row] for name, row in row_of.items()}
    label, name, further = metadata_columns(table, source, match, folder_of)
    if not name.columns:
        note(f"Left out {table_path}, as none of its columns names the images.", table_path)
        return listed
    schema = schema_of(table.titles, {Role.LABEL: label, Role.NAME: name})
    names = table.texts(name.columns[0])
    given = Labels(table_path, labels_in(table, label.columns) or [""] * len(names), names, table.lines)
    lines, absent = rows_of_images(given, names, match)
    if labelled and label.columns:
        check_absent(given, names, absent, table_path.parent, source)
    log.info("Read %s: %s rows (%s).", table_path, f"{len(names):,}", main_columns_text(schema))
    described = {row_of[name]: line for name, line in lines.items() if name in row_of}
    labels = list(listed.labels)
    places = list(listed.places)
    for row in row_of.values() if label.columns else ():
        labels[row] = given.labels[described[row]] if row in described else ""
        places[row] = given.where(described[row]) if row in described else str(table_path)
    meta = dict(listed.meta)
    for title, cells in table.meta(further).items():
        before = meta.get(title, [""] * len(labels))
        meta[title] = [cells[described[row]] if row in described else cell for row, cell in enumerate(before)]
    schema = tuple(dict.fromkeys((*listed.schema, *schema)))
    return replace(listed, labels=labels, places=places, meta=meta, schema=schema)


def with_metadata(listed: Listed, every: list[str], source: Source, labelled: bool) -> Listed:
    """The `listed` images, of `every` one that the folder has, with what its tables of metadata say."""
    innermost = {name.rpartition("/")[0] for name in listed.names}
    folders = {folder for path in map(PurePosixPath, innermost) for folder in (path, *path.parents)}
    for folder in sorted(folders) if source.path.is_dir() else ():
        tables = (source.path / folder / name for name in METADATA)
        if table := next(filter(Path.is_file, tables), None):
            listed = _with_table(listed, every, table, source, labelled)
    return listed
