"""From labelled logits to a predictor."""

import warnings
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Int, UInt32

from jaxcore.arrays import as_matrix, checked_labels, checked_logits, warn_of_probabilities
from jaxcore.blocks import AnyArray, map_blocks
from jaxcore.calibration.softmax import Sample
from jaxcore.calibration.temperature import fit_sample
from jaxcore.conformal.clusters import cluster_classes, clustering_part
from jaxcore.conformal.epsilon import either
from jaxcore.conformal.groups import EVERYONE, sort_into_groups
from jaxcore.conformal.keys import Key
from jaxcore.conformal.method import Method, Target
from jaxcore.conformal.own_scores import fingerprint
from jaxcore.conformal.predictor import Predictor
from jaxcore.conformal.randomness import row_words, seed_words
from jaxcore.conformal.scoring import Scoring, score_block
from jaxcore.conformal.tuning import LAMBDAS, tuned
from jaxcore.errors import InputError
from jaxcore.split import TUNING_SHARE, choose_part


def conformalize(
    logits: Any,
    labels: Any,
    score: Any = "negprob",
    predictor: str = "class-conditional",
    *,
    smoothed: bool = False,
    randomized: bool = True,
    lam: float | str | None = None,
    k_reg: int | None = None,
    temperature: Any = 1.0,
    seed: Any = 0,
    names: Any = None,
    class_names: Any = None,
    epsilon: Any = ...,
    alpha: Any = ...,
    never_empty: bool = False,
) -> Predictor:
    """Calibrate an inductive conformal predictor (Vovk, Gammerman and Shafer 2005).

    `logits` are (n, k), and `labels` run from 0 to k − 1 or are among `class_names`. `score` is a name, or
    any `(logits, u) -> scores`. Nothing that was fitted may have seen these examples, so `temperature="fit"`
    and `lam="fit"` spend a fifth of them. `k_reg` is 5, or is fitted with λ. `seed` is an integer or a JAX
    key. `epsilon` is the default of `sets`, and what λ is fitted for.

    >>> logits = np.array([[2.0, 0.0], [3.0, 0.0], [0.0, 1.0], [0.0, 4.0]])
    >>> fitted = conformalize(logits, [0, 0, 1, 1], "ratio", "marginal", class_names=["cat", "dog"])
    >>> fitted.numerators([[2.5, 0.0]]).tolist()
    [[3.0, 1.0]]
    >>> fitted.sets([[2.5, 0.0]], epsilon=0.2, as_names=True)
    [['cat']]
    """
    logits, seed = as_matrix(logits), seed_words(seed)
    count = logits.shape[1]
    classes = tuple(map(str, (f"class {y}" for y in range(count)) if class_names is None else class_names))
    if len(classes) != count:
        raise InputError(f"There are {len(classes):,} class_names for {count:,} columns of logits.")
    labels, rows = checked_labels(labels, len(logits), count, classes), np.arange(len(logits))
    warn_of_probabilities(logits)
    fits_temperature, fits_lam = (isinstance(one, str) and one == "fit" for one in (temperature, lam))
    target = Target(either(epsilon, alpha, 0.1), never_empty)
    if fits_lam and Scoring.of(score).score not in LAMBDAS:
        raise InputError('lam="fit" is for raps and saps: no other score has a λ.')
    if fits_temperature or fits_lam:
        lots = [f"row {row}" for row in rows] if names is None else list(map(str, names))
        tunes = choose_part(lots, labels, TUNING_SHARE, int(seed[1]), "tuning")
        if not tunes.any():
            raise InputError(f"{len(rows):,} examples are too few to spend a fifth of them on fitting.")
        part, rows = Sample(checked_logits(logits), labels, rows[tunes]), rows[~tunes]
    if fits_temperature:
        temperature, success, message, _ = fit_sample(part)
        if not success:
            warnings.warn(message, RuntimeWarning, stacklevel=2)
    settings = None if fits_lam else lam, Scoring.k_reg if k_reg is None else k_reg, temperature
    scoring = identified(Scoring.of(score, randomized, *settings), count)
    if fits_lam:
        scoring = tuned(scoring, part, target.epsilon, seed, fit_k_reg=k_reg is None)
    method = Method(scoring, predictor, bool(smoothed), target)

    def true_keys(*block: Any) -> Key:
        return score_block([scoring], seed, *block).keys[scoring.score]

    words = row_words(logits, names, "calibration") if scoring.uses_u or names is not None else None
    keys = jax.tree.map(lambda part: part[rows, 0], map_blocks(true_keys, logits, words, labels, check=True))
    return fit_keys(method, keys, labels[rows], classes, seed)[0]


def identified(scoring: Scoring, classes: int) -> Scoring:
    """A user's score is tried before any work is done with it."""
    if scoring.function is None:
        return scoring
    return replace(scoring, fingerprint=fingerprint(scoring.score, scoring.function, classes))


def fit_keys(
    method: Method,
    keys: Key,
    labels: Int[np.ndarray, " n"],
    classes: tuple[str, ...],
    seed: UInt32[AnyArray, "2"],
) -> tuple[Predictor, Bool[np.ndarray, " n"]]:
    """The predictor for these calibration keys, and which of them were not spent on clusters."""
    kept, count = np.ones(len(labels), bool), len(classes)
    if method.predictor == "clustered":
        rng = np.random.default_rng(np.asarray(seed))
        kept = ~clustering_part(labels, count, rng)
        # A ratio has no upper bound, and its largest quantile alone would decide the clusters.
        values = keys.main if method.scoring.kind.scale == "log" else method.scoring.values(keys.main)
        of_class = cluster_classes(np.asarray(values), labels, ~kept, count, rng)
    else:
        of_class = np.full(count, EVERYONE) if method.predictor == "marginal" else np.arange(count)
    groups, _ = sort_into_groups(jax.tree.map(lambda part: part[kept], keys), labels[kept], of_class)
    return Predictor(jax.tree.map(jnp.asarray, groups), seed, method, classes), kept
