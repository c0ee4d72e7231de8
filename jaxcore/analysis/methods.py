"""Every score with every predictor, sharing the passes over the logits."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import Parts
from jaxcore.conformal.blocks import AnyArray, iter_rows
from jaxcore.conformal.catalogue import SCORES
from jaxcore.conformal.fit import fit_keys, true_label_keys
from jaxcore.conformal.predictor import Predictor
from jaxcore.conformal.randomness import name_words, seed_words, uniforms
from jaxcore.conformal.scores import Key, keys_of
from jaxcore.conformal.standing import standing
from jaxcore.data.run import Run

SLAB_CELLS = 2**24


class Method(NamedTuple):
    fitted: Predictor
    calibration: Int[np.ndarray, " calibration"]  # its rows, less any that fitted its clusters
    true_keys: Key  # of every row of the dataset
    tau: Float[np.ndarray, " n"] | None

    @property
    def grouping(self) -> tuple[str, bytes]:
        """Equal for methods that sort the same examples into the same groups."""
        return self.fitted.predictor, np.asarray(self.fitted.groups.of_class).tobytes()


class Block(NamedTuple):
    """Some test examples under every score."""

    logits: Float[AnyArray, "n k"]
    labels: Int[AnyArray, " n"]
    u: Float[AnyArray, " n"]
    tau: Float[AnyArray, " n"]
    keys: dict[str, Key]  # by score


def method_name(score: str, predictor: str) -> str:
    return f"{score}.{predictor}"


def fit_methods(
    dataset: Run, parts: Parts, predictors: list[str], temperature: float, options: Options
) -> dict[str, Method]:
    scorings, seed, rows = options.scorings(temperature), seed_words(options.seed), parts.calibration
    names = name_words(dataset.names, len(dataset.labels))
    every_key, tau = true_label_keys(scorings, dataset.logits, dataset.labels, seed, names, options.smoothed)
    labels, classes, methods = dataset.labels[rows], dataset.logits.shape[1], {}
    for scoring, keys in zip(scorings, every_key, strict=True):
        own = jax.tree.map(lambda part: part[rows], keys)
        for predictor in predictors:
            fitted, kept = fit_keys(own, labels, classes, scoring, predictor, options.smoothed, seed)
            methods[method_name(scoring.score, predictor)] = Method(fitted, rows[kept], keys, tau)
    return methods


def slabs(dataset: Run, rows: Int[np.ndarray, " n"]) -> Iterator[Int[np.ndarray, " some"]]:
    """`rows` in runs whose logits are small enough to copy."""
    size = max(SLAB_CELLS // dataset.logits.shape[1], 1)
    return (rows[start : start + size] for start in range(0, len(rows), size))


def map_tests(
    reduce: Callable[[Block], Any], dataset: Run, rows: Int[np.ndarray, " n"], methods: dict[str, Method]
) -> Iterator[Any]:
    """`reduce` of each block of `rows`. Its arrays must have a row per example."""
    fitted = [method.fitted for method in methods.values()]
    scorings = {one.scoring.score: one.scoring for one in fitted}
    first, needs = fitted[0], max(SCORES[score].needs for score in scorings)

    def routine(logits: AnyArray, labels: AnyArray, names: AnyArray | None) -> Any:
        u, tau = uniforms(first.seed, logits, names)
        known = standing(logits, None, needs, first.scoring.temperature)
        keys = {score: keys_of(known, u, scoring) for score, scoring in scorings.items()}
        return reduce(Block(logits, labels, u, tau, keys))

    for slab in slabs(dataset, rows):
        names = name_words(dataset.names and [dataset.names[row] for row in slab], len(slab))
        yield from iter_rows(routine, dataset.logits[slab], dataset.labels[slab], names)
