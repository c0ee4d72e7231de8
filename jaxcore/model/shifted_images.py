"""A run's own model on corrupted or other images, with the results kept beside the run's."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float32

from jaxcore.data.images.corruptions import Corruption
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.run import Run
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from jaxcore.model.extract import compute_missing
from jaxcore.model.model import Model
from jaxcore.threads import Progress


def corrupted(model: Model, corruption: Corruption) -> Model:
    return replace(
        model,
        recipe=model.recipe._replace(
            condition=f"{corruption.kind} {corruption.strength} seed {corruption.seed}"
        ),
        call=lambda pixels: model.call(np.stack([corruption(one) for one in pixels])),
        backbone=None,
    )


def elsewhere(model: Model) -> Model:
    """The same model under another key, as a store drops the chunks of a run that hold none of its images."""
    return replace(model, recipe=model.recipe._replace(condition="shifted"), backbone=None)


def stored_logits(
    run: Run, model: Model, images: list[ImageFile], store: Store, skip: bool, progress: Progress
) -> tuple[list[str], Float32[np.ndarray, "n k"]]:
    """Each image's digest, or "" if it was skipped; and the others' logits, through the run's head."""
    with store.locked():
        digests = compute_missing(store, model, images, skip, progress)
        if not any(digests):
            raise InputError(f"None of the images can be read, such as {images[0]}.")
        return digests, store.values(model.recipe, [key for key in digests if key], run.head)
