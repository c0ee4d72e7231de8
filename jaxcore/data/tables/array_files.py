"""A classifier's outputs in `.npy`, `.npz` or HDF5."""

import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxcore.arrays import check_shape
from jaxcore.data.files import check_file
from jaxcore.data.tables.text import LABEL_HEADERS, NAME_HEADERS, find_column
from jaxcore.errors import InputError

MAX_ARRAY_BYTES = 2**33
VALUE_KEYS = ("logits", "probabilities", "probs", "proba", "softmax", "scores", "outputs", "predictions")


class Outputs(NamedTuple):
    """What a file holds, before its labels and its kind of values are understood."""

    values: np.ndarray
    labels: list[str] | None = None
    names: list[str] | None = None
    class_names: list[str] | None = None
    lines: list[int] | None = None  # of each row, in a text file


def as_texts(what: str, values: Any) -> list[str]:
    array = np.asarray(values)
    array = array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array
    if array.ndim != 1:
        raise InputError(
            f"{what} must be a flat list, not shape {array.shape}. For one-hot labels, take the argmax."
        )
    array = array.astype(int) if array.dtype == bool else array
    return [(item.decode() if isinstance(item, bytes) else str(item)).strip() for item in array.tolist()]


def _pick(shapes: dict[str, tuple[int, ...]], read: Callable[[str], np.ndarray]) -> Outputs:
    keys = list(shapes)

    def named(choices: Sequence[str]) -> str | None:
        place = find_column([key.rpartition("/")[2] for key in keys], choices)
        if place is not None and sum(key.endswith("/" + keys[place].rpartition("/")[2]) for key in keys) > 1:
            raise InputError(
                f"More than one group holds {keys[place].rpartition('/')[2]!r}. Keep one set a file."
            )
        return None if place is None else keys[place]

    matrices = [key for key, shape in shapes.items() if len(shape) == 2 and shape[1] > 1]
    values = named(VALUE_KEYS) or (matrices[0] if len(matrices) == 1 else None)
    if values is None:
        raise InputError(
            f"Cannot tell which of {keys} holds the outputs. Name it 'logits' or 'probabilities'."
        )
    check_shape(shapes[values], values)
    extras = named(LABEL_HEADERS), named(NAME_HEADERS), named(("classnames", "classes"))
    labels, names, class_names = (None if key is None else as_texts(key, read(key)) for key in extras)
    return Outputs(read(values), labels, names, class_names)


def _npz(path: Path) -> Outputs:
    def shape(member: zipfile.ZipInfo) -> tuple[int, ...]:
        # From the header alone, so that what is too large is refused unread.
        with archive.open(member) as file:
            first = np.lib.format.read_magic(file) == (1, 0)
            return (np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0)(
                file
            )[0]

    with zipfile.ZipFile(path) as archive, np.load(path) as arrays:
        return _pick(
            {m.filename.removesuffix(".npy"): shape(m) for m in archive.infolist()}, arrays.__getitem__
        )


def _hdf5(path: Path) -> Outputs:
    import h5py

    with h5py.File(path) as file:
        keys: list[str] = []
        file.visit(keys.append)
        shapes = {key: file[key].shape for key in keys if isinstance(file[key], h5py.Dataset)}
        return _pick(shapes, lambda key: file[key][()])


def _npy(path: Path) -> Outputs:
    return Outputs(np.asarray(np.lib.format.open_memmap(path, "r")))


READERS = {".npy": _npy, ".npz": _npz, ".h5": _hdf5, ".hdf5": _hdf5}


def read_arrays(path: Path) -> Outputs:
    check_file(path, MAX_ARRAY_BYTES)
    try:
        return READERS[path.suffix.lower()](path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "object" in str(error).lower():
            raise InputError(
                f"{path} holds pickled objects, which are never loaded. Save text with dtype=str."
            ) from error
        raise InputError(f"{path} is damaged, or is not a {path.suffix} file: {error}.") from error
