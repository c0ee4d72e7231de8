"""A classifier's outputs in `.npy`, `.npz`, HDF5 or safetensors."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np

from jaxcore.arrays import check_shape
from jaxcore.columns import without_point_zero
from jaxcore.data.schema.arrays import Shapes, array_keys, check_labels, last_part
from jaxcore.data.source import Source
from jaxcore.data.tables.contents import Outputs, as_texts
from jaxcore.errors import InputError
from jaxcore.files import check_file
from jaxcore.findings import note

MAX_ARRAY_BYTES = 2**33
# The shape of each array, and a function that reads one.
Opened = Iterator[tuple[Shapes, Callable[[str], np.ndarray]]]


@contextmanager
def _npz(path: Path) -> Opened:
    def shape(member: zipfile.ZipInfo) -> tuple[int, ...]:
        # From the header alone, so that what is too large is refused unread.
        with archive.open(member) as file:
            if np.lib.format.read_magic(file) == (1, 0):
                return np.lib.format.read_array_header_1_0(file)[0]
            return np.lib.format.read_array_header_2_0(file)[0]

    with zipfile.ZipFile(path) as archive, np.load(path) as arrays:
        shapes = {member.filename.removesuffix(".npy"): shape(member) for member in archive.infolist()}
        yield shapes, arrays.__getitem__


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


def _read_named(path: Path, source: Source, labels_only: bool) -> Outputs:
    """Read those of a file's named arrays that have a role."""
    with OPENERS[path.suffix.lower()](path) as (shapes, read):
        keys = array_keys(shapes, source, labels_only)
        shape = shapes[keys.values]
        check_shape((shape[0], 2) if shape and shape[1:] in ((), (1,)) else shape, keys.values)
        if 4 * math.prod(shape) > MAX_ARRAY_BYTES:
            raise InputError(
                f"{keys.values} of shape {shape} are past the limit of {MAX_ARRAY_BYTES >> 30} GiB."
            )
        labels, names, class_names = (
            as_texts(key, read(key)) if key else None for key in (keys.labels, keys.names, keys.class_names)
        )
        meta = {}
        for key in keys.further:
            try:
                meta[last_part(key)] = list(map(without_point_zero, as_texts(key, read(key))))
            except ValueError:
                way = "Save text with dtype=str, as in frame[name].to_numpy(str)."
                note(
                    f"Left out {key} of {path}: it holds pickled objects, which are never loaded. {way}", key
                )
        for key, other in shapes.items():
            if key != keys.class_names and len(other) == 1 and 0 < abs(other[0] - shape[0]) < shape[0] / 10:
                note(f"Left out {key} of {path}: it has {other[0]:,} values for {shape[0]:,} rows.", key)
        return Outputs(path, read(keys.values), labels, names, class_names, meta=meta, schema=keys.schema)


def read_arrays(path: Path, source: Source, labels_only: bool = False) -> Outputs:
    """Read a file of outputs; or with `labels_only`, one whose values are labels."""
    check_file(path, MAX_ARRAY_BYTES)
    try:
        if path.suffix.lower() == ".npy":
            return Outputs(path, np.asarray(np.lib.format.open_memmap(path, "r")))
        outputs = _read_named(path, source, labels_only)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except MemoryError as error:
        raise InputError(f"{path} does not fit in this machine's memory. Save fewer rows.") from error
    except (ValueError, OSError, EOFError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        if "object" in str(error).lower() and path.suffix.lower() in (".npy", ".npz"):
            advice = "Save text with dtype=str, and several arrays with np.savez."
            raise InputError(f"{path} holds pickled objects, which are never loaded. {advice}") from error
        raise InputError(f"{path} is damaged, or is not a {path.suffix} file: {error}.") from error
    check_labels(outputs, source)
    return outputs
