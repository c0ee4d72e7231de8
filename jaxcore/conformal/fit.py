"""From labelled logits to a predictor."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int, UInt32

from jaxcore.arrays import as_matrix, checked_labels, warn_of_probabilities
from jaxcore.conformal.blocks import AnyArray, map_rows
from jaxcore.conformal.catalogue import PREDICTORS, SCORES
from jaxcore.conformal.clusters import cluster_classes, clustering_part
from jaxcore.conformal.groups import EVERYONE, sort_into_groups
from jaxcore.conformal.predictor import Predictor
from jaxcore.conformal.randomness import name_words, seed_words, uniforms
from jaxcore.conformal.scores import Key, Scoring, keys_of, score_values
from jaxcore.conformal.standing import Standing, standing
from jaxcore.errors import check_choice


def conformalize(
    logits: Any,
    labels: Any,
    score: str = "negprob",
    predictor: str = "class-conditional",
    *,
    smoothed: bool = False,
    randomized: bool = True,
    lam: float | None = None,
    k_reg: int = 5,
    temperature: Any = 1.0,
    seed: Any = 0,
    names: Any = None,
) -> Predictor:
    """Calibrate an inductive conformal predictor (Vovk, Gammerman and Shafer 2005).

    `logits` are (n, k) and `labels` run from 0 to k − 1. Nothing that was fitted, a `temperature` or
    `lam` included, may have seen these examples. `seed` is an integer or a JAX key.

    >>> logits = np.array([[2.0, 0.0], [3.0, 0.0], [0.0, 1.0], [0.0, 4.0]])
    >>> fitted = conformalize(logits, [0, 0, 1, 1], score="ratio", predictor="marginal")
    >>> fitted.numerators([[2.5, 0.0]]).tolist()
    [[3.0, 1.0]]
    >>> fitted.sets([[2.5, 0.0]], epsilon=0.2).tolist()
    [[True, False]]
    """
    scoring = Scoring(score, randomized, lam, k_reg, temperature)
    check_choice("predictor", predictor, PREDICTORS)
    logits = as_matrix(logits)
    labels = checked_labels(labels, *logits.shape)
    warn_of_probabilities(logits)
    words = seed_words(seed)
    (keys,), _ = true_label_keys([scoring], logits, labels, words, name_words(names, len(labels)))
    return fit_keys(keys, labels, logits.shape[1], scoring, predictor, bool(smoothed), words)[0]


def true_label_keys(
    scorings: list[Scoring],
    logits: Float[np.ndarray, "n k"],
    labels: Int[np.ndarray, " n"],
    seed: UInt32[AnyArray, "2"],
    names: UInt32[AnyArray, "n 2"] | None,
    smoothed: bool = False,
) -> tuple[list[Key], Float[np.ndarray, " n"] | None]:
    """In one pass over the logits, every example's key under scorings of one temperature; and τ if asked."""
    needs = max(SCORES[scoring.score].needs for scoring in scorings)
    random = smoothed or any(scoring.uses_u for scoring in scorings)

    def routine(block: AnyArray, labels: AnyArray, names: AnyArray | None) -> tuple[Standing, Any]:
        draws = uniforms(seed, block, names) if random else (None, None)
        return standing(block, labels, needs, scorings[0].temperature), draws

    known, (u, tau) = map_rows(routine, logits, labels, names)
    keys = [jax.tree.map(np.ravel, jax.device_get(keys_of(known, u, scoring))) for scoring in scorings]
    return keys, tau if smoothed else None


def fit_keys(
    keys: Key,
    labels: Int[np.ndarray, " n"],
    classes: int,
    scoring: Scoring,
    predictor: str,
    smoothed: bool,
    seed: UInt32[AnyArray, "2"],
) -> tuple[Predictor, Bool[np.ndarray, " n"]]:
    """The predictor for these calibration keys, and which of them were not spent on clusters."""
    kept = np.ones(len(labels), bool)
    if predictor == "clustered":
        rng = np.random.default_rng(np.asarray(seed))
        kept = ~clustering_part(labels, classes, rng)
        # A ratio has no upper bound, and its largest quantile alone would decide the clusters.
        values = keys.main if SCORES[scoring.score].scale == "log" else score_values(scoring.score, keys.main)
        of_class = cluster_classes(np.asarray(values), labels, ~kept, classes, rng)
    else:
        of_class = np.full(classes, EVERYONE) if predictor == "marginal" else np.arange(classes)
    groups = sort_into_groups(jax.tree.map(lambda part: part[kept], keys), labels[kept], of_class)
    return Predictor(jax.tree.map(jnp.asarray, groups), seed, scoring, predictor, smoothed), kept
