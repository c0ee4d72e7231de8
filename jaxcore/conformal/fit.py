"""From labelled logits to a predictor."""

import warnings
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float, UInt32

from jaxcore.arrays import checked_labels, checked_logits, warn_of_probabilities
from jaxcore.blocks import AnyArray, map_blocks
from jaxcore.calibration.softmax import Sample
from jaxcore.calibration.temperature import fit_sample
from jaxcore.columns import as_column, as_units
from jaxcore.conformal.cases import Cases
from jaxcore.conformal.clusters import cluster_classes, clustering_part
from jaxcore.conformal.epsilon import either
from jaxcore.conformal.groups import EVERYONE, sort_into_groups
from jaxcore.conformal.keys import Key
from jaxcore.conformal.method import Method
from jaxcore.conformal.own_scores import fingerprint
from jaxcore.conformal.predictor import Predictor
from jaxcore.conformal.randomness import row_words, seed_words
from jaxcore.conformal.scoring import Scoring, score_block
from jaxcore.conformal.target import Target, class_targets
from jaxcore.conformal.tuning import LAMBDAS, tuned
from jaxcore.devices import as_logits, beside
from jaxcore.errors import InputError
from jaxcore.split import TUNING_SHARE, choose_part

MAX_CELLS = 200_000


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
    delta: Any = None,
    class_epsilon: Any = None,
    groups: Any = None,
    units: Any = None,
) -> Predictor:
    """Calibrate an inductive conformal predictor (Vovk, Gammerman and Shafer 2005).

    `logits` are (n, k), and `labels` run from 0 to k − 1 or are among `class_names`. `score` is a name, or
    any `(logits, u) -> scores`. Nothing that was fitted may have seen these examples, so `temperature="fit"`
    and `lam="fit"` spend a fifth of them. `k_reg` is 5, or is fitted with λ. `seed` is an integer or a JAX
    key. `epsilon` and the three after it are the defaults of `sets`; λ is fitted for that ε.

    `groups`, such as hospitals, each get a promise of their own. `units`, such as patients, are exchangeable
    where their examples are not. Both have a value for each row.

    >>> logits = np.array([[2.0, 0.0], [3.0, 0.0], [0.0, 1.0], [0.0, 4.0]])
    >>> fitted = conformalize(logits, [0, 0, 1, 1], "ratio", "marginal", class_names=["cat", "dog"])
    >>> fitted.numerators([[2.5, 0.0]]).tolist()
    [[3.0, 1.0]]
    >>> fitted.sets([[2.5, 0.0]], epsilon=0.2, as_names=True)
    [['cat']]
    """
    logits, seed = as_logits(logits), seed_words(seed)
    count = logits.shape[1]
    classes = tuple(map(str, (f"class {y}" for y in range(count)) if class_names is None else class_names))
    if len(classes) != count:
        raise InputError(f"There are {len(classes):,} class_names for {count:,} columns of logits.")
    labels, rows = checked_labels(labels, len(logits), count, classes), np.arange(len(logits))
    warn_of_probabilities(logits)
    values, strata = ((), None) if groups is None else as_column("groups", groups, len(labels))
    unit_names, codes = ((), None) if units is None else as_units("units", units, len(labels))
    cases = Cases.of(labels, strata, codes, names, int(seed[1]))
    fits_temperature, fits_lam = (isinstance(one, str) and one == "fit" for one in (temperature, lam))
    target = Target(either(epsilon, alpha, 0.1), never_empty, delta, class_targets(class_epsilon, classes))
    if fits_lam and Scoring.of(score).score not in LAMBDAS:
        raise InputError('lam="fit" is for raps and saps: no other score has a λ.')
    if fits_temperature or fits_lam:
        lots = [f"row {row}" for row in rows] if names is None else list(map(str, names))
        tunes = choose_part(unit_names or lots, labels, TUNING_SHARE, int(seed[1]), "tuning", units=codes)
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
    columns = "groups" * (groups is not None), "units" * (units is not None)
    method = Method(scoring, predictor, bool(smoothed), target, *columns)

    def routine(block: AnyArray, words: AnyArray | None, labels: AnyArray) -> tuple[Key, Any]:
        scored = score_block([scoring], seed, block, words, labels=labels)
        return scored.keys[scoring.score], scored.log_odds

    words = row_words(logits, names, "calibration") if scoring.uses_u or names is not None else None
    with beside(logits):
        found = map_blocks(routine, logits, words, labels, check=True)
        keys, log_odds = jax.tree.map(lambda part: np.asarray(part)[rows].ravel(), found)
        return fit_keys(method, keys, cases.take(rows), classes, seed, values, log_odds)[0]


def identified(scoring: Scoring, classes: int) -> Scoring:
    """A user's score is tried before any work is done with it."""
    if scoring.function is None:
        return scoring
    return replace(scoring, fingerprint=fingerprint(scoring.score, scoring.function, classes))


def fit_keys(
    method: Method,
    keys: Key,
    cases: Cases,
    classes: tuple[str, ...],
    seed: UInt32[AnyArray, "2"],
    strata: tuple[str, ...] = (),
    log_odds: Float[np.ndarray, " n"] | None = None,
) -> tuple[Predictor, Bool[np.ndarray, " n"]]:
    """The predictor for these calibration keys, and which of them were not spent on clusters."""
    kept, count = np.ones(len(cases.labels), bool), len(classes)
    if count * len(strata) > MAX_CELLS:
        raise InputError(
            f"{len(strata):,} values of {method.within} times {count:,} classes are past the limit of "
            f"{MAX_CELLS:,}. If they are patients or the like, they are units."
        )
    if method.predictor == "clustered":
        # One example stands for each unit, and the whole unit follows it.
        rng, rows = np.random.default_rng(np.asarray(seed)), cases.one_a_unit()
        spent = clustering_part(cases.labels[rows], count, rng)
        kept = ~spent if cases.units is None else ~np.isin(cases.units, cases.units[rows[spent]])
        # A ratio has no upper bound, and its largest quantile alone would decide the clusters.
        values = keys.main if method.scoring.kind.scale == "log" else method.scoring.values(keys.main)
        of_class = cluster_classes(np.asarray(values)[rows], cases.labels[rows], spent, count, rng)
    else:
        of_class = np.full(count, EVERYONE) if method.predictor == "marginal" else np.arange(count)
    keys, calibrating = jax.tree.map(lambda part: part[kept], keys), cases.take(kept)
    groups = jax.device_put(sort_into_groups(keys, calibrating, of_class, len(strata))[0])
    reference = None if log_odds is None else jax.device_put(np.sort(log_odds[cases.one_a_unit()]))
    units = len(calibrating.one_a_unit()) if method.unit else 0
    return Predictor(groups, seed, method, classes, strata=strata, units=units, reference=reference), kept
