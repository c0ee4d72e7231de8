"""The Explore page's data: each test example under every method, and the calibration scores."""

import re
from itertools import chain
from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from jaxcore.analysis.cases import telling_cases
from jaxcore.analysis.details import example_blocks
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import Parts
from jaxcore.analysis.study import Study
from jaxcore.data.images.decode import thumbnail
from jaxcore.data.images.sources import UnreadableImage, digest
from jaxcore.data.run import Run
from jaxcore.errors import InputError
from jaxcore.export.page import Build, Page, Shards
from jaxcore.split import lots

PICTURE_BYTES_PER_SHARD = 64_000


def shown_places(dataset: Run, parts: Parts, options: Options) -> Int[np.ndarray, " shown"]:
    """The test examples that the site shows: all, or a seeded sample."""
    names = dataset.row_names
    drawn = lots([names[row] for row in parts.test], options.seed, "shown")
    return np.sort(np.argsort(drawn)[: options.max_images])


def public_name(name: str) -> str:
    """An absolute path would tell of its maker's machine."""
    return re.split(r"[/\\]", name)[-1] if re.match(r"[/\\~]|[A-Za-z]:[/\\]|file:", name) else name


def examples_per_shard(classes: int) -> int:
    return int(np.clip(2048 // classes, 1, 64))


def example_shards(study: Study, shown: Int[np.ndarray, " shown"]) -> Shards:
    size, done, held = examples_per_shard(study.run.logits.shape[1]), 0, None
    for block in example_blocks(study, shown):
        held = block if held is None else jax.tree.map(lambda *parts: np.concatenate(parts), held, block)
        while len(places := shown[done : done + size]) <= len(held["u"]) > 0:
            sizes = {name: result.outcomes.sizes[places] for name, result in study.results.items()}
            yield f"examples-{done // size}", _rows(held, slice(size)) | {"sizes": sizes}
            done, held = done + size, _rows(held, slice(size, None))


def _rows(tree: Any, rows: slice) -> Any:
    return jax.tree.map(lambda values: values[rows], tree)


def group_shards(study: Study) -> Shards:
    for name, fitted in study.panel.fitted.items():
        keys, start, size, of_class = fitted.groups
        # The page reads 0 as the group of all examples.
        yield f"groups-{name}", {"keys": keys.main, "start": start, "size": size, "group": of_class + 1}


def picture(dataset: Run, row: int) -> bytes:
    assert dataset.images is not None
    image = dataset.images[row]
    try:
        content = image.read()
        if dataset.digests and digest(content) != dataset.digests[row]:
            raise UnreadableImage(f"{image} has changed since its logits were computed.")
        return thumbnail(content, image)
    except UnreadableImage as error:
        raise InputError(
            f"{error} Build from the images again, give --images DIR, or pass --no-images."
        ) from error


def picture_shards(pictures: list[bytes]) -> tuple[int, Shards]:
    """How many pictures go in a shard, and the shards."""
    size = int(np.clip(PICTURE_BYTES_PER_SHARD * len(pictures) // max(sum(map(len, pictures)), 1), 1, 64))
    starts = range(0, len(pictures), size)
    return size, ((f"pictures-{start // size}", pictures[start : start + size]) for start in starts)


def page(build: Build) -> Page:
    study, shown = build.study, build.shown
    rows, names = study.parts.test[shown], study.run.row_names
    per_shard, pictures = picture_shards(build.pictures)
    opening, cases = telling_cases(study, shown)
    lead = study.panel.fitted[study.lead]
    settings = {
        "names": [public_name(names[row]) for row in rows],
        "labels": study.run.labels[rows],
        "examplesPerShard": examples_per_shard(study.run.logits.shape[1]),
        "picturesPerShard": per_shard if build.pictures else 0,
        "opening": {
            "image": opening,
            "step": study.step,
            "score": lead.scoring.score,
            "predictor": lead.predictor,
        },
        "cases": cases,
    }
    shards = chain(pictures, group_shards(study), example_shards(study, shown))
    return Page("Explore", shards, settings=settings)
