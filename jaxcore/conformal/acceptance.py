"""How many cases can go without review at a stated error (Learn then Test; Angelopoulos et al. 2021)."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import special

from jaxcore.arrays import as_matrix, checked_labels, refuse_probabilities
from jaxcore.blocks import map_blocks
from jaxcore.columns import as_column, as_units
from jaxcore.conformal.cases import Cases, find_strata
from jaxcore.conformal.epsilon import exact
from jaxcore.conformal.keys import TOLERANCE, keys_of
from jaxcore.conformal.shares import Share
from jaxcore.conformal.standing import log_odds_of, standing_of
from jaxcore.conformal.target import Target, class_targets
from jaxcore.errors import InputError
from jaxcore.scores import Needs
from jaxcore.split import choose_part

CANDIDATES = 20
DELTA = 0.05  # unless the target has one


class Sureness(NamedTuple):
    """Each example's top label and how sure the model is of it: all that an `Automation` reads."""

    top: Int[np.ndarray, " n"]
    log_odds: Float[np.ndarray, " n"]  # of the top probability
    against: dict[int, Float[np.ndarray, " n"]]  # log((1 − p_y) / p_y), for each guarded class y

    @staticmethod
    def of(logits: Float[np.ndarray, "all k"], guarded: Iterable[int] = (), rows: Any = None) -> "Sureness":
        labels = list(guarded)

        def routine(block: Float[np.ndarray, "n k"]) -> Any:
            block = block.astype(np.float32)
            u = np.ones(len(block), np.float32)
            standings = [standing_of(block, np.full(len(u), y, np.int32), Needs.MASS) for y in labels or [0]]
            against = {y: keys_of(standings[at], u, "negprob", ()).main[:, 0] for at, y in enumerate(labels)}
            return block.argmax(axis=1), log_odds_of(standings[0]), against

        return Sureness(*map_blocks(routine, logits, rows=rows, check=True))

    def take(self, rows: Any) -> "Sureness":
        return jax.tree.map(lambda column: column[rows], self)


@dataclass(frozen=True)
class Guard:
    """Keeps a class with its own ε from being accepted as another. It has an entry for each group."""

    label: int
    epsilon: float
    log_odds: tuple[float, ...]  # against the class, to exceed before it is ruled out
    sizes: tuple[int, ...]  # the calibration examples of the class behind each threshold
    cutoffs: tuple[int, ...]  # each threshold's rank among those, from the strangest


def _limits(log_odds: tuple[float, ...], strata: Any) -> Float[np.ndarray, "*n"]:
    """Each row's threshold, from its stratum's. It is infinite in a stratum that calibration never saw."""
    return np.asarray(np.array([*log_odds, np.inf])[0 if strata is None else strata])


def _just_above(values: Any) -> Any:
    """Thresholds raised a little, so that another runtime's last bits cannot let in tied rows."""
    return values + TOLERANCE * (1 + np.abs(values))


@dataclass(frozen=True, repr=False)
class Automation:
    """A rule for taking the top label without review.

    With probability 1 − δ, the error among the accepted is at most `max_error`, in each group if there
    are any. Of a guarded class, at most its ε is accepted as another class.
    """

    max_error: float
    delta: float
    log_odds: tuple[float, ...]  # of the top probability, to exceed: one, or one for each of `strata`
    classes: int
    strata: tuple[str, ...] = ()
    guards: tuple[Guard, ...] = ()

    @property
    def threshold(self) -> Any:
        """The top probability to exceed, or one for each group. At 1, nothing is accepted."""
        values = special.expit(self.log_odds).tolist()
        return dict(zip(self.strata, values, strict=True)) if self.strata else values[0]

    def __repr__(self) -> str:
        return f"Automation(max_error={self.max_error:g}, delta={self.delta:g}, threshold={self.threshold})"

    def accepts(self, logits: Any, *, groups: Any = None) -> Bool[np.ndarray, " n"]:
        """For each row, whether its top label can be taken without review.

        Args:
            logits: An (n, k) array.
            groups: Each row's hospital or the like, or one for all. Needed if calibration had groups.
        """
        logits = as_matrix(logits)
        refuse_probabilities(logits)
        if logits.shape[1] != self.classes:
            raise InputError(f"logits have {logits.shape[1]} columns, but there are {self.classes} classes.")
        if (groups is None) == bool(self.strata):
            raise InputError("Pass groups= if, and only if, the thresholds were calibrated with them.")
        sure = Sureness.of(logits, (guard.label for guard in self.guards))
        if groups is None:
            return self.accepts_at(sure, None)
        strata = find_strata(groups, len(logits), self.strata, "none of those rows is accepted", stacklevel=2)
        return self.accepts_at(sure, strata)

    def accepts_at(self, sure: Sureness, strata: Any) -> Bool[np.ndarray, " n"]:
        """`accepts`, given each row's `Sureness` and its place among the rule's strata."""
        accepted = sure.log_odds > _limits(self.log_odds, strata)
        for guard in self.guards:
            ruled_out = sure.against[guard.label] > _limits(guard.log_odds, strata)
            accepted &= (sure.top == guard.label) | ruled_out
        return accepted

    def unguarded(self, target: Target) -> list[int]:
        """The classes whose own ε in `target` this rule does not keep."""
        kept = {guard.label: guard.epsilon for guard in self.guards}
        return [label for label, epsilon in target.class_epsilon if kept.get(label, 1) > float(epsilon)]


def _guard(label: int, epsilon: Any, delta: Any, against: list[Float[np.ndarray, " _"]]) -> Guard:
    """The class's conformal threshold under NegProb, from its examples in each group. Too few give ∞."""
    sizes = np.array([len(values) for values in against])
    cutoffs = (
        Target(delta=delta).cutoffs([epsilon], sizes, int(sizes.max()), False)[:, 0].astype(int).tolist()
    )
    limits = [
        _just_above(float(np.sort(values)[-cutoff])) if 0 < cutoff <= len(values) else np.inf
        for values, cutoff in zip(against, cutoffs, strict=True)
    ]
    return Guard(label, float(epsilon), tuple(map(float, limits)), tuple(sizes.tolist()), tuple(cutoffs))


def _threshold(
    sure: Sureness, cases: Cases, passes: Bool[np.ndarray, " n"], limit: float, delta: float
) -> float:
    """The lowest of twenty quantiles of the log odds above which the error is shown to be within `limit`.

    Each is tested at δ/20, by an exact binomial test on one example of each unit. As all of a unit's examples
    get accepted, an approximate test over all must agree. Only examples that `passes` marks can be accepted.
    """
    log_odds = np.where(passes, sure.log_odds.astype(float), -np.inf)
    wrong = sure.top != cases.labels
    drawn = cases.one_a_unit()
    # Whatever a quantile turns out to be, the examples above it are a sample of all that lie above it.
    ordered = np.sort(log_odds[drawn[passes[drawn]]])
    quantiles = ordered[np.arange(1, CANDIDATES if len(ordered) else 0) * len(ordered) // CANDIDATES]
    for candidate in [-np.inf, *_just_above(quantiles).tolist()]:
        accepted = log_odds > candidate
        errors = [Share.of(wrong[drawn][accepted[drawn]])]
        if cases.units is not None:
            errors.append(Share.of(wrong[accepted], cases.units[accepted]))
        if all(error.at_most(limit) <= delta / CANDIDATES for error in errors):
            return candidate
    return np.inf


def fit_automation(
    sure: Sureness,
    cases: Cases,
    classes: int,
    strata: tuple[str, ...],
    max_error: Any,
    target: Target,
    seed: int,
) -> Automation:
    """Fit a threshold for each stratum. If classes have their own ε, half the examples go to their guards."""
    if not isinstance(max_error, float | np.floating) or not 0 < max_error < 1:
        raise InputError(f"max_error must lie between 0 and 1, not {max_error!r}.")
    count = len(cases.labels)
    stratum = np.zeros(count, int) if cases.strata is None else cases.strata
    values = range(len(strata) or 1)
    spent = np.zeros(count, bool)
    guards = []
    if target.class_epsilon:
        names = list(map(str, range(count if cases.units is None else cases.units.max(initial=0) + 1)))
        spent = choose_part(names, cases.labels, 0.5, seed, "guard", units=cases.units)
        rows = cases.one_a_unit(cases.cells(classes))
        for label, epsilon in target.class_epsilon:
            of_class = rows[spent[rows] & (cases.labels[rows] == label)]
            against = [sure.against[label][of_class[stratum[of_class] == value]] for value in values]
            guards.append(_guard(label, epsilon, target.delta, against))
    limit = float(exact(max_error))
    rule = Automation(limit, target.delta or DELTA, (-np.inf,) * len(values), classes, strata, tuple(guards))
    passes = rule.accepts_at(sure, stratum)
    parts = [~spent & (stratum == value) for value in values]
    log_odds = (_threshold(sure.take(at), cases.take(at), passes[at], limit, rule.delta) for at in parts)
    return replace(rule, log_odds=tuple(log_odds))


def automation(
    logits: Any,
    labels: Any,
    max_error: Any = 0.05,
    delta: Any = None,
    *,
    class_epsilon: Any = None,
    groups: Any = None,
    units: Any = None,
    class_names: Any = (),
    seed: int = 0,
) -> Automation:
    """Choose the top probability above which the top label is accepted. Accepting nothing is an answer too.

    Args:
        logits: An (n, k) array, for examples that the model was not trained on.
        labels: Each row's true class, by index or among `class_names`.
        max_error: The most that may be wrong, as a share of the accepted.
        delta: The chance that the true error is over that; by default 0.05. If given, guards keep it too.
        class_epsilon: Maps a class to the most of it that may be accepted as another class.
        groups: Each row's hospital or the like. Each value gets a threshold and a promise of its own.
        units: Each row's patient or the like, where examples are related.
        class_names: The classes' names, in the order of the columns.
        seed: Decides which examples stand for their units, and which fit the guards.

    >>> sure, unsure = [[5.0, 0.0]] * 300, [[0.1, 0.0]] * 100
    >>> automation(sure + unsure, [0] * 350 + [1] * 50).accepts([[5.0, 0.0], [0.1, 0.0]]).tolist()
    [True, False]
    """
    logits = as_matrix(logits)
    refuse_probabilities(logits)
    classes = list(map(str, class_names)) or [f"class {y}" for y in range(logits.shape[1])]
    labels = checked_labels(labels, len(logits), logits.shape[1], classes)
    values, strata = ((), None) if groups is None else as_column("groups", groups, len(logits))
    codes = None if units is None else as_units("units", units, len(logits)).codes
    target = Target(delta=delta, class_epsilon=class_targets(class_epsilon, classes))
    sure = Sureness.of(logits, dict(target.class_epsilon))
    cases = Cases.of(labels, strata, codes, None, seed)
    return fit_automation(sure, cases, logits.shape[1], values, max_error, target, seed)
