"""From labelled logits to a predictor."""

import warnings
from dataclasses import replace
from os import PathLike
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, UInt32

from jaxcore.arrays import checked_labels, checked_logits, refuse_probabilities
from jaxcore.blocks import AnyArray, map_blocks
from jaxcore.calibration.softmax import Sample
from jaxcore.calibration.temperature import fit_sample
from jaxcore.columns import as_column, as_units
from jaxcore.conformal.cases import Cases
from jaxcore.conformal.epsilon import one_of
from jaxcore.conformal.keys import Key
from jaxcore.conformal.logged import with_stated_reference
from jaxcore.conformal.method import Method
from jaxcore.conformal.own_scores import fingerprint
from jaxcore.conformal.predictor import Predictor
from jaxcore.conformal.randomness import row_words, seed_words
from jaxcore.conformal.scoring import Scoring, score_block
from jaxcore.conformal.target import Target, class_targets
from jaxcore.conformal.tuning import tuned
from jaxcore.devices import as_logits, beside
from jaxcore.errors import InputError, first_few
from jaxcore.scores import SCORES
from jaxcore.split import TUNING_SHARE, choose_part

MAX_CELLS = 200_000
# Each example's top label's log odds, and that label, by which a shift is noticed later.
Tops = tuple[Float[np.ndarray, " n"], Int[np.ndarray, " n"]]


def conformalize(
    logits: Any,
    labels: Any = None,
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
    class_counts: Any = None,
) -> Predictor:
    """Calibrate an inductive conformal predictor (Vovk, Gammerman and Shafer 2005).

    Nothing that was fitted may have seen these examples, so fitting T, λ or π spends a fifth of them.

    Args:
        logits: An (n, k) array; or a `Run`, whose labels, classes, model and head the predictor then keeps.
        labels: Each row's true class, from 0 to k − 1 or among `class_names`.
        score: The name of a score, or any function `(logits, u) -> scores` where larger is stranger.
        predictor: What is promised: "class-conditional", "marginal", "clustered" or "macro".
        smoothed: Whether to break ties at random, so that the error rate is exactly ε.
        randomized: Whether to draw the u of APS, RAPS, SAPS and top-k at random, or else set it to 1.
        lam: The penalty λ of RAPS or SAPS, or "fit" to choose it for `epsilon`.
        k_reg: The ranks that RAPS does not penalize. By default 5, or fitted with λ.
        temperature: What the logits are divided by, or "fit".
        seed: An integer or a JAX key, for all random draws.
        names: One for each row, which decides its draws.
        class_names: The classes' names, in the order of the columns.
        epsilon: The error rate, by default 0.1. This and the next four become the defaults of `sets`.
        alpha: Another name for `epsilon`.
        never_empty: Whether to always keep the label with the largest p-value.
        delta: With it, each group's error is at most ε with probability 1 − δ, not just on average.
        class_epsilon: Maps a class, by index or by name, to an ε of its own.
        groups: Each row's hospital or the like. Each value is calibrated by itself, and has the promise.
        units: Each row's patient or the like, where units are exchangeable and their examples are not.
        class_counts: For PAS, each class's training examples: in order, or by name. By default π is fitted.

    >>> logits = np.array([[2.0, 0.0], [3.0, 0.0], [0.0, 1.0], [0.0, 4.0]])
    >>> fitted = conformalize(logits, [0, 0, 1, 1], "ratio", "marginal", class_names=["cat", "dog"])
    >>> fitted.numerators([[2.5, 0.0]]).tolist()
    [[3.0, 1.0]]
    >>> fitted.sets([[2.5, 0.0]], epsilon=0.2, as_names=True)
    [['cat']]
    """
    origin = {}
    if hasattr(logits, "recipe"):  # a `Run`, which belongs to a package that this one does not import
        run = logits
        origin = run.origin
        logits = run.logits
        labels = run.labels if labels is None else labels
        names = run.draw_names if names is None else names
        class_names = run.classes.titles if class_names is None else class_names
    if labels is None:
        raise InputError("Calibration needs labels: give each row's true class.")
    logits = as_logits(logits)
    seed = seed_words(seed)
    classes = _class_titles(class_names, logits.shape[1])
    labels = checked_labels(labels, len(logits), len(classes), classes)
    refuse_probabilities(logits)
    values, strata = ((), None) if groups is None else as_column("groups", groups, len(labels))
    unit_names, codes = ((), None) if units is None else as_units("units", units, len(labels))
    cases = Cases.of(labels, strata, codes, names, int(seed[1]))
    epsilon = one_of(0.1, epsilon=epsilon, alpha=alpha)
    target = Target(epsilon, never_empty, delta, class_targets(class_epsilon, classes))

    counts = None if class_counts is None else _in_order(class_counts, classes, origin.get("columns"))
    scoring = _given_scoring(score, len(classes), counts, lam=lam, k_reg=k_reg)
    scoring = replace(scoring, randomized=randomized, temperature=1 if _is_fit(temperature) else temperature)
    rows = np.arange(len(logits))
    if _is_fit(temperature) or _is_fit(lam) or scoring.lacks_prior:
        part = _tuning_part(logits, cases, unit_names or names, int(seed[1]))
        rows = np.setdiff1d(rows, part.rows)
        if _is_fit(temperature):
            scoring = replace(scoring, temperature=_fitted_temperature(part))
        if _is_fit(lam) or scoring.lacks_prior:
            scoring = tuned(scoring, part, target.epsilon, seed, fit_k_reg=k_reg is None)

    within = "" if groups is None else "groups"
    method = Method(scoring, predictor, bool(smoothed), target, within, "" if units is None else "units")
    with beside(logits):
        keys, tops = _true_keys(scoring, seed, logits, labels, names, rows)
        fitted, _ = fit_keys(method, keys, cases.take(rows), classes, seed, values, tops)
        fitted = with_stated_reference(
            [fitted], logits, rows[cases.take(rows).one_a_unit()], origin.get("columns")
        )[0]
        return replace(jax.device_put(fitted), **origin)


def _is_fit(setting: Any) -> bool:
    return isinstance(setting, str) and setting == "fit"


def _class_titles(names: Any, count: int) -> tuple[str, ...]:
    titles = tuple(map(str, (f"class {y}" for y in range(count)) if names is None else names))
    if len(titles) != count:
        raise InputError(f"There are {len(titles):,} class_names for {count:,} columns of logits.")
    return titles


def _given_scoring(score: Any, classes: int, counts: Any, **settings: Any) -> Scoring:
    """The score with the counts and `settings` that are not None, and a warning for any that it ignores."""
    scoring = identified(Scoring.of(score), classes)
    kind = scoring.kind
    given = {name: value for name, value in settings.items() if value is not None}
    if _is_fit(given.get("lam")):
        if not kind.lams:
            tunable = " and ".join(name for name, other in SCORES.items() if other.lams)
            raise InputError(f'lam="fit" is for {tunable}: no other score has a λ.')
        given["lam"] = None
    scoring = replace(scoring if counts is None else scoring.with_counts(counts, classes), **given)
    if counts is not None and not scoring.prior:
        warnings.warn(f"{kind.title} reads no class_counts, so they have no effect.", stacklevel=3)
    if unused := [name for name in given if name not in kind.settings]:
        warnings.warn(f"{kind.title} has no {unused[0]}, so that argument has no effect.", stacklevel=3)
    return scoring


def _tuning_part(logits: Float[AnyArray, "n k"], cases: Cases, names: Any, seed: int) -> Sample:
    """A fifth of each class, in whole units. `names` are the units', or else the rows' or None."""
    names = [f"row {row}" for row in range(len(logits))] if names is None else list(map(str, names))
    tunes = choose_part(names, cases.labels, TUNING_SHARE, seed, "tuning", units=cases.units)
    if not tunes.any():
        raise InputError(f"{len(logits):,} examples are too few to spend a fifth of them on fitting.")
    return Sample(checked_logits(logits), cases.labels, np.flatnonzero(tunes))


def _fitted_temperature(part: Sample) -> float:
    fit = fit_sample(part)
    if not fit.success:
        warnings.warn(fit.message, RuntimeWarning, stacklevel=3)
    return fit.temperature


def _true_keys(
    scoring: Scoring, seed: Any, logits: Float[AnyArray, "all k"], labels: Any, names: Any, rows: Any
) -> tuple[Key, Tops]:
    """The keys of the true labels of `rows`. All rows are scored, so that bad logits anywhere are refused."""

    def routine(block: AnyArray, words: AnyArray | None, labels: AnyArray) -> tuple[Key, Any]:
        scored = score_block([scoring], seed, block, words, labels=labels)
        return scored.keys[scoring.score], (scored.log_odds, scored.standing.guess)

    words = row_words(logits, names, "calibration") if scoring.uses_u or names is not None else None
    results = map_blocks(routine, logits, words, labels, check=True)
    return jax.tree.map(lambda part: np.asarray(part)[rows].ravel(), results)


def _in_order(counts: Any, classes: tuple[str, ...], columns: Any) -> Any:
    """The count of each class, from a mapping by name or index, or a list over all the model's outputs."""
    if isinstance(counts, str | PathLike):
        raise InputError("Here class_counts must be numbers. `evaluate` reads them from a file or a folder.")
    if hasattr(counts, "items"):
        named = {str(key): count for key, count in counts.items()}
        keys = classes if set(classes) & set(named) else list(map(str, columns or range(len(classes))))
        if absent := [key for key in keys if key not in named]:
            raise InputError(f"class_counts has no count for {first_few(absent, 5)}.")
        return [named[key] for key in keys]
    return np.take(counts, columns) if columns and np.size(counts) > max(*columns, len(classes)) else counts


def identified(scoring: Scoring, classes: int) -> Scoring:
    """`scoring` with the fingerprint of a user's function. Taking it refuses a faulty one before any work."""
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
    tops: Tops | None = None,
) -> tuple[Predictor, Bool[np.ndarray, " n"]]:
    """The predictor for these calibration keys, and which of them were not spent on clusters."""
    count = len(classes)
    if count * len(strata) > MAX_CELLS:
        raise InputError(
            f"{len(strata):,} values of {method.within} times {count:,} classes are past the limit of "
            f"{MAX_CELLS:,}. If they are patients or the like, they are units."
        )
    of_class, kept = method.promise.partition(method.scoring, keys, cases, count, seed)
    calibrating = cases.take(kept)
    groups, key_labels = method.promise.sort(keys.take(kept), calibrating, of_class, len(strata))
    fitted = Predictor(
        groups,
        seed,
        method,
        classes,
        strata=strata,
        units=len(calibrating.one_a_unit()) if method.unit else 0,
        examples=len(kept),
        class_counts=cases.class_counts(count, len(strata)),
        key_labels=key_labels,
    )
    if tops:
        log_odds, guesses = (column[cases.one_a_unit()] for column in tops)
        guess_counts = np.bincount(guesses, minlength=count).astype(np.int32)
        fitted = replace(fitted, reference=np.sort(log_odds), guess_counts=guess_counts)
    return fitted, kept
