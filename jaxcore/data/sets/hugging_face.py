"""A Hugging Face data set: a `Dataset`, a folder that `save_to_disk` wrote, or Parquet files with pictures.

All three are Arrow tables, with the names of the classes in their schema, so `datasets` is never imported.
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.arrays import MAX_EXAMPLES
from jaxcore.data.images.packing import packed
from jaxcore.data.images.parquet import arrow, opened_parquet
from jaxcore.data.images.sources import IN_PARQUET, ImageFile
from jaxcore.data.schema.labels import label_columns, labels_in, name_column
from jaxcore.data.schema.pictures import gives_outputs, picture_column
from jaxcore.data.schema.roles import Choice, Role, schema_of, set_apart
from jaxcore.data.schema.splits import split_named
from jaxcore.data.sets.listed import Listed, by_name, of_parts, row_names
from jaxcore.data.source import Source
from jaxcore.data.tables.table import PARQUET_SUFFIXES, Frame, from_arrow
from jaxcore.errors import InputError, first_few

SPLITS_FILE = "dataset_dict.json"
STATE_FILE = "state.json"
SHARD = re.compile(r"-\d{5}-of-\d{5}.*")
# The most folders above a Parquet file, as in data/en/train/0000.parquet.
PARQUET_DEPTH = 3
BLOCK = 2**20
NESTED = re.compile("binary|struct|map|list|extension")


def is_dataset(given: Any) -> bool:
    library = sys.modules.get("datasets")
    kinds = tuple(getattr(library, name) for name in ("Dataset", "IterableDataset") if hasattr(library, name))
    return isinstance(given, kinds)


def is_saved(path: Path) -> bool:
    """Whether `save_to_disk` wrote this folder."""
    return (path / SPLITS_FILE).is_file() or ((path / STATE_FILE).is_file() and any(path.glob("*.arrow")))


def _types(schema: Any) -> dict[str, str]:
    return {field.name: str(field.type) for field in schema}


def _features(schema: Any) -> dict[str, Any]:
    """What `datasets` noted of each column, if it wrote the table."""
    try:
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    except (LookupError, TypeError, ValueError):
        return {}


def is_parquet_of_pictures(path: Path, source: Source) -> bool:
    """Whether this is a Parquet file whose pictures are to be run, and not one of a model's outputs."""
    if path.suffix.lower() not in PARQUET_SUFFIXES or not path.is_file():
        return False
    with opened_parquet(path) as file:
        return not gives_outputs(_types(file.schema_arrow), bool(_features(file.schema_arrow)), source)


def _listed(table: Any, pictures: str, images: list[ImageFile], origin: str, source: Source) -> Listed:
    """The rows of a `table`, whose column of `pictures` has these `images`. It may lack their bytes."""
    if len(images) > MAX_EXAMPLES or not images:
        raise InputError(f"{origin} has {len(images):,} rows, and must have 1 to {MAX_EXAMPLES:,}.")
    types = _types(table.schema)
    has_paths = "path:" in types.get(pictures, "")
    paths = (
        [path or "" for path in table.select([pictures]).flatten()[f"{pictures}.path"].to_pylist()]
        if has_paths
        else [""]
    )
    listed = Listed(row_names([paths], len(images)), images, [""] * len(images), [origin] * len(images))
    titles = [title for title in types if not NESTED.search(types[title])]
    if not titles:
        return listed
    frame = Frame(origin, titles, [from_arrow(table[title]) for title in titles])
    features = [_features(table.schema).get(title) for title in titles]
    class_names = {
        column: list(map(str, feature["names"]))
        for column, feature in enumerate(features)
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel" and feature.get("names")
    }
    apart = set_apart(frame.titles, source.roles)
    candidates = [column for column in range(len(titles)) if column not in apart]
    label = label_columns(frame, source.label_column, candidates)
    if (
        not label.columns
        and len(of_classes := [column for column in candidates if column in class_names]) == 1
    ):
        label = Choice(of_classes, "it is the only column of classes")
    name = name_column(
        frame, source.name_column, [one for one in candidates if one not in label.columns], apart
    )
    names = frame.texts(name.columns[0]) if name.columns else []
    if len(set(names) - {""}) < len(images):
        if name.columns and source.name_column:
            raise InputError(f"{origin}: {source.name_column} does not give each row a name of its own.")
        name = Choice([], name.why)
    further = [column for column in range(len(titles)) if column not in (*label.columns, *name.columns)]
    meta = {
        title: by_name(cells, class_names[column], origin) if column in class_names else cells
        for column, (title, cells) in zip(further, frame.meta(further).items(), strict=True)
    }
    listed = replace(
        listed,
        names=row_names([names] if source.name_column else [names, paths], len(images)),
        labels=labels_in(frame, label.columns) or listed.labels,
        meta=meta,
        schema=schema_of(frame.titles, {Role.LABEL: label, Role.NAME: name}),
    )
    is_named = len(label.columns) == 1 and label.columns[0] in class_names
    return listed.with_class_names(class_names[label.columns[0]]) if is_named else listed


def _file_of(whole: Any, files: Sequence[Path]) -> str:
    """Which of these mapped `files` a `whole` buffer is, or "" for none. No more is read than tells that."""
    alike = [path for path in files if not whole.is_mutable and path.stat().st_size == whole.size]

    def agrees(path: Path, start: int) -> bool:
        with path.open("rb") as file:
            file.seek(start)
            block = file.read(BLOCK)
        return bool(block == whole.slice(start, len(block)).to_pybytes())

    for start in range(0, whole.size, BLOCK):
        if len(alike) < 2:
            break
        alike = [path for path in alike if agrees(path, start)]
    return str(alike[0]) if alike else ""


def _spans(contents: Any) -> tuple[Any, list[tuple[int, int]]]:
    """The buffer of an array of bytes, and each cell's offset and size there. Indexing would copy a cell."""
    _, bounds, data = contents.buffers()
    width = np.int64 if str(contents.type) == "large_binary" else np.int32
    ends = np.frombuffer(bounds, width, contents.offset + len(contents) + 1)[contents.offset :]
    sizes = np.diff(ends) * np.array(contents.is_valid().to_pylist())
    return data, list(zip(ends[:-1].tolist(), sizes.tolist(), strict=True))


def _cells(column: Any, files: Sequence[Path], origin: str) -> Iterator[ImageFile | Any]:
    """Where each picture of a `column` lies on disk; or its buffer, if that is in none of the `files`."""
    file_at: dict[int, str] = {}
    row = 0
    for chunk in filter(len, column.chunks):
        is_record = str(chunk.type).startswith("struct")
        fields = (
            dict(zip((field.name for field in chunk.type), chunk.flatten(), strict=True)) if is_record else {}
        )
        data, spans = _spans(fields.get("bytes", chunk))
        whole = data
        while whole is not None and whole.parent is not None:
            whole = whole.parent
        paths = fields["path"].to_pylist() if "path" in fields else [None] * len(chunk)
        for (offset, size), path in zip(spans, paths, strict=True):
            if size:
                if whole.address not in file_at:
                    file_at[whole.address] = _file_of(whole, files)
                file = file_at[whole.address]
                place = data.address - whole.address + offset
                yield ImageFile(file, f"row {row}", place, size) if file else data.slice(offset, size)
            elif path and "://" in path:
                raise InputError(
                    f"{origin}, row {row}: the picture is at {path}, which is no file on this machine. "
                    "Give the folder that save_to_disk writes, which holds the pictures themselves."
                )
            else:
                yield ImageFile(str(Path(path).absolute())) if path else b""
            row += 1


def _of_table(table: Any, files: Sequence[Path], origin: str, source: Source, store: Path | None) -> Listed:
    """The rows of a table that is mapped from these `files`, or is in memory."""
    pictures = picture_column(origin, _types(table.schema))
    cells: list[Any] = list(_cells(table[pictures], files, origin))
    loose = [row for row, cell in enumerate(cells) if not isinstance(cell, ImageFile)]
    for row, image in zip(
        loose, packed((bytes(cells[row]) for row in loose), store) if loose else (), strict=True
    ):
        cells[row] = image._replace(member=f"row {row}")
    return _listed(table, pictures, cells, origin, source)


def read_dataset(dataset: Any, origin: str, source: Source, store: Path | None) -> Listed:
    """A `Dataset`, without any transform that is set on it. Pictures in memory are written to the `store`."""
    if not hasattr(dataset, "cache_files"):
        raise InputError(f"{origin} is a stream, which cannot be read twice. Load it with streaming=False.")
    files = [Path(file["filename"]).resolve() for file in dataset.cache_files]
    return _of_table(dataset.with_format("arrow")[:], files, origin, source, store)


def read_saved(source: Source) -> Listed:
    """A folder that `save_to_disk` wrote, with or without splits. Its pictures are read where they lie."""
    root = source.path
    pa = arrow(root)
    parts = {}
    try:
        has_splits = (root / SPLITS_FILE).is_file()
        for part in json.loads((root / SPLITS_FILE).read_bytes())["splits"] if has_splits else [""]:
            shards = json.loads((root / part / STATE_FILE).read_bytes())["_data_files"]
            files = [(root / part / shard["filename"]).resolve() for shard in shards]
            table = pa.concat_tables(
                pa.ipc.open_stream(pa.memory_map(str(file))).read_all() for file in files
            )
            parts[part] = _of_table(table, files, str(root / part), source, source.store)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{root} is damaged, or is not as save_to_disk writes it: {error}") from error
    return of_parts(parts)


def parquet_files(source: Source) -> list[Path]:
    """The Parquet files with pictures that a source is or holds."""
    root = source.path
    if not root.is_dir():
        return [root] if root.suffix.lower() in PARQUET_SUFFIXES and root.exists() else []
    found = (path for depth in range(PARQUET_DEPTH + 1) for path in root.glob("*/" * depth + "*.parquet"))
    files = [path for path in found if "/." not in f"/{path.relative_to(root).as_posix()}"]
    return sorted(path for path in files if is_parquet_of_pictures(path, replace(source, has_model=True)))


def _part_of(path: Path, root: Path) -> str:
    """The split that a file is named for, as in data/test-00000-of-00002.parquet, or else its folder is."""
    *folders, name = path.relative_to(root).with_suffix("").parts
    stem = SHARD.sub("", name)
    named = (text for text in (re.sub(r"[\W_]*\d+$", "", stem), *reversed(folders)) if split_named(text))
    return next(named, stem if stem != name else "")


def _of_shards(files: list[Path], origin: str, source: Source) -> Listed:
    """The rows of the Parquet files of one split. None of their pictures is read."""
    tables = []
    images: list[ImageFile] = []
    for path in files:
        with opened_parquet(path) as file:
            types = _types(file.schema_arrow)
            pictures = picture_column(str(path), types)
            plain = [title for title in types if not NESTED.search(types[title])]
            table = file.read(plain + [f"{pictures}.path"] * ("path:" in types[pictures]))
            tables.append(table.replace_schema_metadata(file.schema_arrow.metadata))
            place = str(path.resolve())
            images += (ImageFile(place, pictures, row, IN_PARQUET) for row in range(file.metadata.num_rows))
    if len({(str(_types(table.schema)), str(_features(table.schema))) for table in tables}) > 1:
        raise InputError(f"The Parquet files of {origin} differ in their columns or their classes.")
    return _listed(arrow(origin).concat_tables(tables), pictures, images, origin, source)


def read_parquet(files: list[Path], source: Source) -> Listed:
    """Parquet files of pictures. Those of a folder form splits, if they are named for them."""
    root = source.path
    by_part = defaultdict(list)
    for path in files:
        by_part[_part_of(path, root) if root.is_dir() else ""].append(path)
    if "" in by_part and len(by_part) > 1:
        raise InputError(f"{by_part[''][0]} is named for no split, as the other Parquet files of {root} are.")
    for shards in by_part.values():
        if len(folders := sorted({str(path.parent) for path in shards})) > 1:
            raise InputError(f"{root} holds several data sets: {first_few(folders, 3)}. Give one of them.")
    return of_parts({part: _of_shards(shards, str(root / part), source) for part, shards in by_part.items()})
