"""How many cases can go without review at a stated error (Learn then Test; Angelopoulos et al. 2021)."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from scipy import special

from jaxcore.arrays import as_matrix, checked_labels, warn_of_probabilities
from jaxcore.columns import as_column, as_units
from jaxcore.conformal.cases import Cases
from jaxcore.conformal.epsilon import exact
from jaxcore.conformal.keys import TOLERANCE
from jaxcore.conformal.standing import top_log_odds
from jaxcore.conformal.target import checked_delta
from jaxcore.errors import InputError, TooFewExamples, first_few

CANDIDATES = 20


@dataclass(frozen=True, repr=False)
class Automation:
    """With probability 1 − δ, the error among the accepted is at most `max_error`; in each group, if any."""

    max_error: float
    delta: float
    log_odds: tuple[float, ...]  # of the top probability, to exceed: one, or one for each of `strata`
    classes: int
    strata: tuple[str, ...] = ()

    @property
    def threshold(self) -> Any:
        """The top probability to exceed, or one for each group. At 1, nothing is accepted."""
        values = special.expit(self.log_odds).tolist()
        return dict(zip(self.strata, values, strict=True)) if self.strata else values[0]

    def __repr__(self) -> str:
        return f"Automation(max_error={self.max_error:g}, delta={self.delta:g}, threshold={self.threshold})"

    def accepts(self, logits: Any, *, groups: Any = None) -> Bool[np.ndarray, " n"]:
        """For each row, whether its top label can be taken without review."""
        logits = as_matrix(logits)
        warn_of_probabilities(logits)
        if logits.shape[1] != self.classes:
            raise InputError(f"logits have {logits.shape[1]} columns, but there are {self.classes} classes.")
        if (groups is None) == bool(self.strata):
            raise InputError("Pass groups= if, and only if, the thresholds were calibrated with them.")
        if groups is None:
            return self.accepts_at(top_log_odds(logits), None)
        column = as_column("groups", groups if np.ndim(groups) else [groups] * len(logits), len(logits))
        strata = column.codes_among(self.strata)
        if unseen := [column.values[code] for code in np.unique(column.codes[strata == len(self.strata)])]:
            text = (
                f"No calibration example is from {first_few(unseen, 5)}, so none of those rows is accepted."
            )
            warnings.warn(text, TooFewExamples, stacklevel=2)
        return self.accepts_at(top_log_odds(logits), strata)

    def accepts_at(self, log_odds: Float[np.ndarray, " n"], strata: Any) -> Bool[np.ndarray, " n"]:
        return log_odds > np.array([*self.log_odds, np.inf])[0 if strata is None else strata]


def _threshold(
    log_odds: Float[np.ndarray, " n"], wrong: Bool[np.ndarray, " n"], limit: float, delta: float
) -> float:
    """The lowest of twenty quantiles at which an exact binomial test, at δ/20, rejects too many errors."""
    # Whatever a quantile turns out to be, the examples above it are a sample of all that lie above it.
    log_odds = log_odds.astype(float)
    quantiles = np.sort(log_odds)[np.arange(1, CANDIDATES if len(wrong) else 0) * len(wrong) // CANDIDATES]
    # Just above the quantile, so that another runtime's last bits cannot let the rows tied with it in.
    for candidate in [-np.inf, *(quantiles + TOLERANCE * (1 + np.abs(quantiles))).tolist()]:
        accepted = wrong[log_odds > candidate]
        if len(accepted) and special.bdtr(accepted.sum(), len(accepted), limit) <= delta / CANDIDATES:
            return candidate
    return np.inf


def fit_automation(
    log_odds: Float[np.ndarray, " n"],
    wrong: Bool[np.ndarray, " n"],
    cases: Cases,
    classes: int,
    strata: tuple[str, ...],
    max_error: Any,
    delta: Any,
) -> Automation:
    if not isinstance(max_error, float | np.floating) or not 0 < max_error < 1:
        raise InputError(f"max_error must lie between 0 and 1, not {max_error!r}.")
    limit, delta = float(exact(max_error)), checked_delta(delta)
    stratum = np.zeros(len(wrong), int) if cases.strata is None else cases.strata
    rows = cases.one_a_unit(stratum)
    parts = (rows[stratum[rows] == value] for value in range(len(strata) or 1))
    found = tuple(_threshold(log_odds[part], wrong[part], limit, delta) for part in parts)
    return Automation(limit, delta, found, classes, strata)


def automation(
    logits: Any,
    labels: Any,
    max_error: Any = 0.05,
    delta: Any = 0.05,
    *,
    groups: Any = None,
    units: Any = None,
    class_names: Any = (),
    seed: int = 0,
) -> Automation:
    """Choose the top probability above which the top label is accepted. Accepting nothing is an answer too.

    With `units`, one seeded example stands for each. With `groups`, each value gets a threshold of its own.

    >>> sure, unsure = [[5.0, 0.0]] * 300, [[0.1, 0.0]] * 100
    >>> automation(sure + unsure, [0] * 350 + [1] * 50).accepts([[5.0, 0.0], [0.1, 0.0]]).tolist()
    [True, False]
    """
    logits = as_matrix(logits)
    warn_of_probabilities(logits)
    labels = checked_labels(labels, len(logits), logits.shape[1], list(map(str, class_names)))
    values, strata = ((), None) if groups is None else as_column("groups", groups, len(logits))
    codes = None if units is None else as_units("units", units, len(logits)).codes
    cases, wrong = Cases.of(labels, strata, codes, None, seed), logits.argmax(axis=1) != labels
    return fit_automation(top_log_odds(logits), wrong, cases, logits.shape[1], values, max_error, delta)
