"""A data set or a loader that the caller holds, in place of a path."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxcore.data.sets import hugging_face, torch_dataset
from jaxcore.data.sets.listed import Listed, of_parts
from jaxcore.data.sets.torch_dataset import gives_pictures, is_torch
from jaxcore.data.source import Source
from jaxcore.errors import InputError


@dataclass(eq=False)
class DataSet:
    """Pictures, by the names of their splits. Without splits, there is one part called ""."""

    name: str  # for messages
    parts: dict[str, Any]
    store: Path | None  # which keeps the pictures that are in no file
    _listed: Listed | None = None

    def listed(self, source: Source) -> Listed:
        """Its pictures. It is gone through once, however many models it serves."""

        def read(dataset: Any, origin: str) -> Listed:
            if hugging_face.is_dataset(dataset):
                return hugging_face.read_dataset(dataset, origin, source, self.store)
            return torch_dataset.read_dataset(dataset, origin, self.store)

        if self._listed is None:
            origins = {part: f"{self.name}[{part!r}]" if part else self.name for part in self.parts}
            self._listed = of_parts({part: read(self.parts[part], origins[part]) for part in self.parts})
        return self._listed


@dataclass(eq=False)
class Loader:
    """Inputs that are ready for a module: a `DataLoader`, or a `Dataset` of tensors."""

    name: str
    batches: Any
    store: Path | None  # which keeps its inputs as pictures


def _is_single(given: Any) -> bool:
    return hugging_face.is_dataset(given) or is_torch(given, "Dataset") or is_torch(given, "DataLoader")


def is_data_set(given: Any) -> bool:
    """Whether this is a data set or a loader, or a dictionary of those such as a `DatasetDict`."""
    return (
        bool(given) and all(map(_is_single, given.values()))
        if isinstance(given, Mapping)
        else _is_single(given)
    )


def as_held(given: Any, name: str, store: Path | None) -> DataSet | Loader:
    """What `is_data_set` has recognised, by what its items are."""
    parts = {str(part): one for part, one in given.items()} if isinstance(given, Mapping) else {"": given}
    if all(
        hugging_face.is_dataset(one) or (is_torch(one, "Dataset") and gives_pictures(one, name))
        for one in parts.values()
    ):
        return DataSet(name, parts, store)
    if isinstance(given, Mapping):
        raise InputError(
            "A dictionary of splits must hold pictures, and not a network's inputs. Give the loader that "
            "calibrates as the source, and the one that tests as --test."
        )
    return Loader(name, given, store)
