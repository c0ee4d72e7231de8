"""A PyTorch `Dataset` of pictures and labels. PyTorch is never imported for it."""

import sys
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from jaxcore.data.images.packing import encoded, packed
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.schema.headings import LABEL_HEADINGS, find_column
from jaxcore.data.schema.pictures import PICTURE_HEADINGS
from jaxcore.data.schema.roles import ColumnRole, Role
from jaxcore.data.sets.listed import Listed, row_names
from jaxcore.data.tables.contents import as_texts
from jaxcore.errors import InputError, first_few
from jaxcore.threads import cores, map_ahead

INPUT_KEYS = ("pixelvalues", *PICTURE_HEADINGS, "images", "inputs", "input", "x")
SCHEMA = (ColumnRole("label", Role.LABEL, "it follows the picture"),)


def is_torch(given: Any, kind: str) -> bool:
    """Whether this is of a `kind` in `torch.utils.data`."""
    return "torch.utils.data" in sys.modules and isinstance(
        given, getattr(sys.modules["torch.utils.data"], kind)
    )


def input_and_label(item: Any, origin: str) -> tuple[Any, Any]:
    """The two halves of an item or a batch: a tuple, a dictionary, or an input without a label."""
    if isinstance(item, Mapping):
        keys = list(map(str, item))
        values = list(item.values())
        if (place := find_column(keys, INPUT_KEYS)) is None:
            raise InputError(f"{origin} gives {first_few(keys, 8)}. Call the picture image, or give tuples.")
        label = find_column(keys, LABEL_HEADINGS)
        return values[place], None if label is None else values[label]
    return (item[0], item[1] if item[1:] else None) if isinstance(item, tuple | list) else (item, None)


def _items(dataset: Any) -> Iterator[Any]:
    """In order, and on one thread, as the data set is anyone's code."""
    return (
        iter(dataset)
        if is_torch(dataset, "IterableDataset")
        else (dataset[row] for row in range(len(dataset)))
    )


def _is_picture(value: Any) -> bool:
    is_bytes = str(getattr(value, "dtype", "")).endswith("uint8") and value.ndim in (2, 3)
    return is_bytes or isinstance(value, Image.Image | str | PathLike)


def gives_pictures(dataset: Any, origin: str) -> bool:
    """Whether its items are pictures, and not inputs that a transform has made ready for a network."""
    for item in _items(dataset):
        return _is_picture(input_and_label(item, origin)[0])
    raise InputError(f"{origin} is empty.")


def unwrapped(dataset: Any) -> Any:
    """The data set of which this is a `Subset`, as `random_split` makes; or else itself."""
    return unwrapped(dataset.dataset) if is_torch(dataset, "Subset") else dataset


def class_names(dataset: Any) -> list[str] | None:
    """The names that torchvision's data sets keep as `classes`, unless a transform changes the labels."""
    whole = unwrapped(dataset)
    names = getattr(whole, "classes", None)
    if not isinstance(names, list | tuple) or not names or getattr(whole, "target_transform", None):
        return None
    return [", ".join(name) if isinstance(name, tuple) else str(name) for name in names]


def _samples(dataset: Any) -> list[tuple[str, int]] | None:
    """The files and labels of a plain `ImageFolder`, or of a subset of one, which need not be decoded."""
    if is_torch(dataset, "Subset"):
        samples = _samples(dataset.dataset)
        return samples and [samples[row] for row in dataset.indices]
    kind = type(dataset)
    if (kind.__module__, kind.__name__) != ("torchvision.datasets.folder", "ImageFolder"):
        return None
    is_plain = dataset.loader.__name__ == "default_loader" and not (
        dataset.transform or dataset.target_transform
    )
    return dataset.samples if is_plain else None


def _file_content(picture: Any) -> bytes:
    if isinstance(picture, Image.Image):
        return encoded(picture)
    return encoded(Image.fromarray(picture[..., 0] if picture.shape[2:] == (1,) else picture))


def _own_copy(picture: Any, place: str) -> Image.Image | np.ndarray:
    """A picture that another thread may encode, with any channels last. A data set may reuse its buffers."""
    if isinstance(picture, Image.Image):
        return picture.copy()
    is_tensor = hasattr(picture, "detach")
    pixels = np.array(picture.cpu().numpy() if is_tensor else picture)
    may_lead = pixels.ndim == 3 and pixels.shape[0] in (1, 3, 4)
    if may_lead and (is_tensor or pixels.shape[2] > 4):
        pixels = pixels.transpose(1, 2, 0)
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"{place} is no picture, but {pixels.dtype} of shape {pixels.shape}.")
    return pixels


def _label_text(label: Any, place: str) -> str:
    if label is None:
        return ""
    (text,) = as_texts(place, label.reshape(1, -1) if hasattr(label, "reshape") else [label])
    return text


def read_dataset(dataset: Any, origin: str, store: Path | None) -> Listed:
    """Go through a data set once. Pictures that it makes in memory are written, in any `store`."""
    labels: list[str] = []
    files: dict[int, str] = {}

    def pictures() -> Iterator[Image.Image | np.ndarray]:
        for row, item in enumerate(_samples(dataset) or _items(dataset)):
            picture, label = input_and_label(item, origin)
            labels.append(_label_text(label, f"the label of {origin}[{row}]"))
            if isinstance(picture, str | PathLike):
                files[row] = str(Path(picture).absolute())
            else:
                yield _own_copy(picture, f"{origin}[{row}]")

    written = iter(packed(map_ahead(_file_content, pictures(), 2 * cores()), store))
    rows = range(len(labels))
    images = [ImageFile(files[row]) if row in files else next(written) for row in rows]
    names = row_names([[files.get(row, "") for row in rows]], len(rows))
    listed = Listed(names, images, labels, [origin] * len(rows), schema=SCHEMA)
    return listed.with_class_names(classes) if (classes := class_names(dataset)) else listed
