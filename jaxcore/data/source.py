"""What the user pointed at, and how to read it."""

from dataclasses import KW_ONLY
from pathlib import Path
from typing import Any, NamedTuple

from jaxcore.data.schema.roles import Role, roles_from
from jaxcore.settings.table import Labelling, OutputFiles


class Held(NamedTuple):
    """Outputs that the caller holds, in place of a file: an array, a data frame or a `Run`."""

    outputs: Any
    labels: Any = None
    test_outputs: Any = None
    test_labels: Any = None
    names: Any = None
    images: Any = None


class Source(Labelling, OutputFiles, kw_only=False):
    """Images, a logit store, a file of outputs or arrays, with the keywords of `evaluate` that read them."""

    path: Path  # for `held` outputs, what to call them in messages
    labels: Path | None = None
    test: Path | None = None
    test_labels: Path | None = None
    _: KW_ONLY
    images: Path | None = None
    store: Path | None = None
    held: Held | None = None
    no_units: tuple[str, ...] = ()  # as in `Examples`, for a head that is fitted while the images are opened
    more: tuple[Path, ...] = ()  # further images or folders of the same unlabelled batch

    @property
    def roles(self) -> dict[str, Role]:
        """The roles that the user gave to columns, by heading."""
        return roles_from(self.column)

    @property
    def unknown_labels(self) -> list[str]:
        """The labels that --unknown names, whether one was given or several."""
        return list(
            map(str, self.unknown if isinstance(self.unknown, list | tuple | set) else [self.unknown])
        )
