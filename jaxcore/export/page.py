"""What a page's module is given, and what its `page` function returns."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.fixes.labels import Suspects
from jaxcore.analysis.study import Study

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package once installed, and beside it in a checkout.
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"
Shards = Iterable[tuple[str, Any]]


class Build(NamedTuple):
    study: Study
    shown: Int[np.ndarray, " shown"]  # places among the test examples
    pictures: list[bytes]  # of those shown, or none
    calibration_pictures: dict[int, bytes]  # by row
    studies: Sequence[Study] = ()  # of every model, where there are several
    network: bytes | None = None  # in ONNX, for the Try-it page
    suspects: Suspects | None = None  # by the mean of the models, where there are several


class Page(NamedTuple):
    title: str
    shards: Shards = ()  # each becomes data/NAME.js, for `loadShard(NAME)`
    files: Mapping[str, bytes] = {}  # by path, such as downloads/NAME
    context: Mapping[str, Any] = {}  # for the templates
    settings: Mapping[str, Any] = {}  # for the scripts, in `site`, which every page loads


class Edition(NamedTuple):
    """One model's pages."""

    pages: dict[str, Page]
    context: dict[str, Any]  # for all its templates
    settings: dict[str, Any]  # for all its scripts
