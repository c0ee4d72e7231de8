"""The Python twin of `--model`: labelled images through any model, in one call."""

import json
import tempfile
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from jaxcore.data.run import Run
from jaxcore.data.source import Source
from jaxcore.data.store import Store
from jaxcore.data.tables.class_names import classes_from
from jaxcore.errors import check_choice
from jaxcore.model.extract import compute_store
from jaxcore.model.matching import open_images
from jaxcore.model.options import DEFAULT_MODEL, ModelOptions
from jaxcore.threads import Progress, quietly

Place = str | PathLike[str]
FILES = ("labels", "test", "test_labels")
READING = ("classes", "label_base", "skip_unreadable", "label_column", "name_column", "encoding")


def run_images(
    images: Place,
    model: Any = DEFAULT_MODEL,
    *,
    class_names: Any = None,
    store: Place | None = None,
    progress: Progress = quietly,
    **options: Any,
) -> Run:
    """The `logits`, `labels`, `names` and `classes` of the images in a folder or an archive.

    `model` is anything that `--model` takes, or a function from uint8 pixels of shape (n, size, size, 3)
    to logits. `class_names` is a list or a file. With a `store`, a later call computes only what has
    changed. `options` are the other flags, such as `labels`, `test`, `size`, `mean` and `batch_size`.
    """
    reading = {name: options.pop(name) for name in READING if name in options}
    reading |= {name: Path(place) for name in FILES if (place := options.pop(name, None))}
    check_choice("classes", reading.get("classes", "auto"), ("auto", "imagenet", "own"))
    settings = ModelOptions(model, **options)
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(class_names, str | PathLike):
            reading["class_names"] = Path(class_names)
        elif class_names is not None:
            reading["class_names"] = Path(scratch, "class_names.json")
            reading["class_names"].write_text(json.dumps(classes_from("class_names", class_names).names))
        source, kept = Source(Path(images), **reading), Store(Path(store or Path(scratch, "store")))
        kept.check()
        loaded, listing = open_images(source, settings)
        compute_store(listing, kept.path, replace(settings, model=loaded), source.skip_unreadable, progress)
        return kept.load()
