"""A classifier's outputs in `.npy`, `.npz`, HDF5 or safetensors."""

import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np

from jaxcore.arrays import as_numbers, check_shape
from jaxcore.data.schema import headings
from jaxcore.data.schema.headings import LABEL_HEADERS, NAME_HEADERS, NO_NAMES, find_column, flagged
from jaxcore.data.schema.roles import set_apart
from jaxcore.data.source import Source
from jaxcore.errors import InputError, first_few
from jaxcore.files import check_file

MULTI_LABEL = (
    "Multi-label outputs, where an example may have several classes, are audited one class at a time: "
    "save that class's column alone, with labels of 1 where it is present and 0 elsewhere."
)
MAX_ARRAY_BYTES = 2**33
VALUE_KEYS = ("logits", "probabilities", "probs", "proba", "softmax", "scores", "outputs", "predictions")
BINARY_KEYS = ("logit", "probability", "prob", "score", "yprob", "yproba", "yscore")
INPUT_KEYS = re.compile(r"(?i)feat|embed")
TRANSPOSED = " If it is transposed, save a row for each example."
Shapes = dict[str, tuple[int, ...]]
Opened = Iterator[tuple[Shapes, Callable[[str], np.ndarray]]]


class Outputs(NamedTuple):
    """What a file holds, before its labels and its kind of values are understood."""

    values: np.ndarray
    labels: list[str] | None = None
    names: list[str] | None = None
    class_names: list[str] | None = None  # for a single column, the name in its heading
    lines: list[int] | None = None  # of each row, in a text file
    meta: Mapping[str, list[str]] = {}
    parts: Mapping[str, list[str]] = {}  # the headings of the "outputs", the "label" and the "name"
    in_file: list[int] | None = None  # the class of each column as the file had them, if they were moved


def as_texts(what: str, values: Any) -> list[str]:
    """A flat list as text. Rows that are one-hot give the place of their 1."""
    array = as_numbers(what, values) if hasattr(values, "detach") else np.asarray(values)
    if array.ndim == 2 and 1 in array.shape:
        array = array.ravel()
    elif array.ndim == 2 and array.dtype.kind in "biuf" and np.isin(array, (0, 1)).all():
        if (array.sum(axis=1) > 1).any():
            raise InputError(f"Some rows of {what} name several classes. {MULTI_LABEL}")
        array = array.argmax(axis=1) if (array.sum(axis=1) == 1).all() else array
    if array.ndim != 1:
        raise InputError(f"{what} must be a flat list, or one-hot rows, not shape {array.shape}.")
    array = array.astype(int) if array.dtype == bool else array
    items = ("" if item is None else item for item in array.tolist())
    return [(item.decode() if isinstance(item, bytes) else str(item)).strip() for item in items]


def _pick(shapes: Shapes, read: Callable[[str], np.ndarray], source: Source, labels_only: bool) -> Outputs:
    def named(choices: Sequence[str], keys: list[str], flag: str = "", wanted: str | None = None) -> Any:
        # With --labels, a flag may be about the other file alone.
        ours = not source.labels or flag == ("--label-column" if labels_only else "--outputs")
        if wanted and (ours or wanted in shapes):
            return list(shapes)[flagged("it", list(shapes), flag, wanted)[0]]
        ends = [key.rpartition("/")[2] for key in keys]
        place = find_column(ends, choices)
        if place is None:
            return None
        alike = [key for key, end in zip(keys, ends, strict=True) if end == ends[place]]
        near = [key for key in alike if source.outputs and Path(key).parent == Path(source.outputs).parent]
        if len(alike := near or alike) > 1:
            way = f"Pass {flag} {alike[0]}, or another." if flag else "Keep one set a file."
            raise InputError(f"More than one group holds {ends[place]!r}. {way}")
        return alike[0]

    apart = [list(shapes)[place] for place in set_apart([Path(key).name for key in shapes], source.roles)]
    keys = [key for key in shapes if key not in apart and (labels_only or key != source.outputs)]
    labels = named(LABEL_HEADERS, keys, "--label-column", source.label_column)
    rest, flag = [key for key in keys if key != labels], "--label-column" if labels_only else "--outputs"
    matrices = [key for key in rest if len(shapes[key]) == 2 and shapes[key][1] > 1]
    if labels_only:
        values = labels = labels or (len(keys) == 1 and keys[0])
    elif not (values := named(VALUE_KEYS, matrices, flag, source.outputs) or named(VALUE_KEYS[:5], rest)):
        # One number for each example may be a binary model's output, or the confidence of another.
        single = named(BINARY_KEYS, [key for key in rest if key not in matrices])
        rivals = [*(key for key in matrices if not INPUT_KEYS.search(key)), *filter(None, [single])]
        values = len(rivals) < 2 and (rivals[0] if rivals else named((*VALUE_KEYS, "ypred", "preds"), rest))
    if not values:
        pictures = not labels_only and not matrices and any(len(shapes[key]) > 2 for key in keys)
        way = "Save images as files, in a folder for each class." if pictures else f"Pass {flag} NAME."
        raise InputError(f"Cannot tell which of {first_few(keys, 12)} to read. {way}")
    shape = shapes[values]
    check_shape((shape[0], 2) if shape and shape[1:] in ((), (1,)) else shape, values)
    if 4 * math.prod(shape) > MAX_ARRAY_BYTES:
        raise InputError(f"{values} of shape {shape} are past the limit of {MAX_ARRAY_BYTES >> 30} GiB.")
    names = source.name_column != NO_NAMES and named(NAME_HEADERS, keys, "--name-column", source.name_column)
    classes = named(("classnames", "classes", "targetnames", "labelnames"), keys)
    if classes and shapes[classes][:1] == shape[:1] != shape[-1:]:
        labels, classes = labels or classes, None  # a class for each row is Keras' word for the labels
    texts = {key: as_texts(key, read(key)) for key in (labels, names, classes) if key}
    meta = {}
    for key in (*keys, *apart):
        if shapes[key] in (shape[:1], (shape[0], 1)) and key not in (values, *texts):
            with suppress(ValueError):  # pickled objects that nothing needs
                meta[key.rpartition("/")[2]] = headings.as_meta(as_texts(key, read(key)))
    if labels and not source.label_column and not source.labels:
        others = {key: cells for key, cells in meta.items() if key not in apart}
        headings.label_column("", [labels, *others], [texts[labels], *others.values()])
    parts = {role: [key] for role, key in (("outputs", values), ("label", labels), ("name", names)) if key}
    return Outputs(read(values), texts.get(labels), texts.get(names), texts.get(classes), None, meta, parts)


@contextmanager
def _npz(path: Path) -> Opened:
    def shape(member: zipfile.ZipInfo) -> tuple[int, ...]:
        # From the header alone, so that what is too large is refused unread.
        with archive.open(member) as file:
            first = np.lib.format.read_magic(file) == (1, 0)
            header = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
            return header(file)[0]

    with zipfile.ZipFile(path) as archive, np.load(path) as arrays:
        yield {m.filename.removesuffix(".npy"): shape(m) for m in archive.infolist()}, arrays.__getitem__


@contextmanager
def _hdf5(path: Path) -> Opened:
    import h5py

    with h5py.File(path) as file:
        keys: list[str] = []
        file.visit(keys.append)
        if any("pandas_type" in file[key].attrs for key in keys):
            raise InputError("pandas keeps its own layout in HDF5. Save the frame with to_csv or to_parquet.")
        shapes = {key: file[key].shape or () for key in keys if isinstance(file[key], h5py.Dataset)}
        yield shapes, lambda key: file[key][()]


@contextmanager
def _safetensors(path: Path) -> Opened:
    import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            keys = file.keys()
            yield {key: tuple(file.get_slice(key).get_shape()) for key in keys}, file.get_tensor
    except SafetensorError as error:
        raise ValueError(error) from error


OPENERS = {".npz": _npz, ".h5": _hdf5, ".hdf5": _hdf5, ".safetensors": _safetensors}
ARRAY_SUFFIXES = (".npy", *OPENERS)


def read_arrays(path: Path, source: Source | None = None, labels_only: bool = False) -> Outputs:
    check_file(path, MAX_ARRAY_BYTES)
    try:
        if path.suffix.lower() == ".npy":
            return Outputs(np.asarray(np.lib.format.open_memmap(path, "r")))
        with OPENERS[path.suffix.lower()](path) as (shapes, read):
            return _pick(shapes, read, source or Source(path), labels_only)
    except InputError as error:
        raise InputError(f"{path}: {str(error).removeprefix(': ')}") from error
    except MemoryError as error:
        raise InputError(f"{path} does not fit in this machine's memory. Save fewer rows.") from error
    except (ValueError, OSError, EOFError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        if "object" in str(error).lower() and path.suffix.lower() in (".npy", ".npz"):
            way = "Save text with dtype=str, and several arrays with np.savez."
            raise InputError(f"{path} holds pickled objects, which are never loaded. {way}") from error
        raise InputError(f"{path} is damaged, or is not a {path.suffix} file: {error}.") from error
