"""The Explore page's data: each test example under every method, and the calibration scores."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int
from scipy.special import log_softmax

from jaxcore.analysis.methods import Block, map_tests
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import Parts
from jaxcore.analysis.study import Study
from jaxcore.conformal.groups import numerators
from jaxcore.conformal.standing import ranking
from jaxcore.data.images.decode import thumbnail
from jaxcore.data.images.sources import UnreadableImage, digest
from jaxcore.data.run import Run
from jaxcore.errors import InputError
from jaxcore.export.cases import telling_cases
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


def _log_probabilities(logits: Float[np.ndarray, "n k"], temperature: float) -> Float[np.ndarray, "n k"]:
    return log_softmax(logits.astype(np.float64) / temperature, axis=1).astype(np.float32)


def example_shards(study: Study, shown: Int[np.ndarray, " shown"]) -> Shards:
    """Every array of labels is in the model's order, most probable first, where it compresses best."""

    def details(block: Block) -> dict[str, Any]:
        by_label: dict[str, Any] = {"logits": block.logits, "numerators": {}, "above": {}}
        by_label["keys"] = {score: key.main for score, key in block.keys.items()}
        for name, method in study.methods.items():
            groups, keys = method.fitted.groups, block.keys[method.fitted.scoring.score]
            if study.options.smoothed:
                by_label["numerators"][name] = numerators(groups, keys, block.tau)
                by_label["above"][name] = numerators(groups, keys, np.zeros_like(block.tau)).astype(np.int32)
            else:
                by_label["numerators"][name] = numerators(groups, keys).astype(np.int32)
        return {"u": block.u, "tau": block.tau, "by_label": by_label}

    def in_shards() -> Iterator[dict[str, Any]]:
        size, held = examples_per_shard(study.dataset.logits.shape[1]), None
        for block in map_tests(details, study.dataset, study.parts.test[shown], study.methods):
            held = block if held is None else jax.tree.map(lambda *parts: np.concatenate(parts), held, block)
            whole = len(held["u"]) // size * size
            yield from (_rows(held, slice(start, start + size)) for start in range(0, whole, size))
            held = _rows(held, slice(whole, None)) if whole < len(held["u"]) else None
        if held is not None:
            yield held

    done = 0
    for number, part in enumerate(in_shards()):
        order, places = ranking(part["by_label"]["logits"]), shown[done : done + len(part["u"])]
        done += len(places)
        flat = order + np.arange(len(order))[:, None] * order.shape[1]
        ranked = jax.tree.map(lambda values, flat=flat: values.take(flat), part.pop("by_label"))
        logits = ranked.pop("logits")
        scales = {"model": 1.0, "scaled": study.calibration.fit.temperature}
        yield (
            f"examples-{number}",
            {
                **part,
                **ranked,
                "order": order,
                "logP": {name: _log_probabilities(logits, scale) for name, scale in scales.items()},
                "sizes": {name: result.outcomes.sizes[places] for name, result in study.results.items()},
            },
        )


def _rows(tree: Any, rows: slice) -> Any:
    return jax.tree.map(lambda values: values[rows], tree)


def group_shards(study: Study) -> Shards:
    for name, method in study.methods.items():
        groups = method.fitted.groups
        # The page reads 0 as the group of all examples.
        yield (
            f"groups-{name}",
            {
                "keys": groups.keys.main,
                "start": groups.start,
                "size": groups.size,
                "group": groups.of_class + 1,
            },
        )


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
    rows, names = study.parts.test[shown], study.dataset.row_names
    per_shard, pictures = picture_shards(build.pictures)
    opening, cases = telling_cases(study, shown)
    score, predictor = study.lead.split(".")
    settings = {
        "names": [public_name(names[row]) for row in rows],
        "labels": study.dataset.labels[rows],
        "examplesPerShard": examples_per_shard(study.dataset.logits.shape[1]),
        "picturesPerShard": per_shard if build.pictures else 0,
        "opening": {"image": opening, "step": study.step, "score": score, "predictor": predictor},
        "cases": cases,
    }
    shards = chain(pictures, group_shards(study), example_shards(study, shown))
    return Page("Explore", shards, settings=settings)
