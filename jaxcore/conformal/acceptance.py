"""How many cases can go without review at a stated error (Learn then Test; Angelopoulos et al. 2021)."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import special

from jaxcore.arrays import as_matrix, checked_labels, refuse_probabilities
from jaxcore.blocks import map_blocks
from jaxcore.columns import as_column, as_units
from jaxcore.conformal.cases import Cases, find_strata
from jaxcore.conformal.epsilon import exact
from jaxcore.conformal.guards import (
    FittedGuards,
    SetGuards,
    fit_guards,
    just_above,
    passing,
    too_few_to_guard,
)
from jaxcore.conformal.keys import keys_of
from jaxcore.conformal.scoring import Scoring, score_block
from jaxcore.conformal.shares import Share
from jaxcore.conformal.standing import log_odds_of, standing_of
from jaxcore.conformal.target import Target, class_targets
from jaxcore.errors import InputError, TooFewExamples
from jaxcore.scores import Needs
from jaxcore.split import choose_part

CANDIDATES = 20
DELTA = 0.05  # unless the target has one


@dataclass(frozen=True, eq=False)
class Sureness:
    """What an `Automation` reads of some `rows` of logits. Rules for several limits share the work."""

    top: Int[np.ndarray, " n"]
    log_odds: Float[np.ndarray, " n"]  # of the top probability
    against: dict[int, Float[np.ndarray, " n"]]  # log((1 − p_y) / p_y), for each class y with a `Guard`
    logits: Float[np.ndarray, "all k"]
    rows: Any
    _passed: dict[Any, Any] = field(default_factory=dict, init=False)

    @staticmethod
    def of(logits: Float[np.ndarray, "all k"], guarded: Iterable[int] = (), rows: Any = None) -> "Sureness":
        labels = list(guarded)

        def routine(block: Float[np.ndarray, "n k"]) -> Any:
            block = block.astype(np.float32)
            u = np.ones(len(block), np.float32)
            standings = [standing_of(block, np.full(len(u), y, np.int32), Needs.MASS) for y in labels or [0]]
            against = {y: keys_of(standings[at], u, "negprob", ()).main[:, 0] for at, y in enumerate(labels)}
            return block.argmax(axis=1), log_odds_of(standings[0]), against

        top, log_odds, against = map_blocks(routine, logits, rows=rows, check=True)
        return Sureness(top, log_odds, against, logits, rows)

    def passes(self, several: Sequence[SetGuards], strata: Any) -> list[Bool[np.ndarray, " n"]]:
        """For each of `several` guards, the examples whose sets hold no other label than the top one."""
        known = self._passed.setdefault(strata.tobytes() if np.any(strata) else None, {})
        if new := [guards for guards in several if guards not in known]:
            known.update(zip(new, passing(new, self.logits, strata, self.rows), strict=True))
        return [known[guards] for guards in several]


@dataclass(frozen=True)
class Guard:
    """Keeps one class from being accepted as another, where no sets do. It has an entry for each group."""

    label: int
    epsilon: float
    log_odds: tuple[float, ...]  # against the class, to exceed before it is ruled out
    sizes: tuple[int, ...]  # the calibration examples of the class behind each threshold
    cutoffs: tuple[int, ...]  # each threshold's rank among those, from the strangest


def _limits(log_odds: tuple[float, ...], strata: Any) -> Float[np.ndarray, "*n"]:
    """Each row's threshold, from its stratum's. It is infinite in a stratum that calibration never saw."""
    return np.asarray(np.array([*log_odds, np.inf])[0 if strata is None else strata])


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
    guards: tuple[Guard, ...] = ()  # for single classes
    set_guards: SetGuards | None = None  # or for every class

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
        if self.set_guards:
            accepted &= sure.passes([self.set_guards], strata)[0]
        return accepted

    def unguarded(self, target: Target) -> list[int]:
        """The classes whose own ε in `target` this rule does not keep."""
        if self.set_guards:
            keeps = self.set_guards.keep(target)
            return [label for label, _ in target.class_epsilon if not keeps[label]]
        kept = {guard.label: guard.epsilon for guard in self.guards}
        return [label for label, epsilon in target.class_epsilon if kept.get(label, 1) > float(epsilon)]

    def suits(self, target: Target) -> bool:
        """Whether the rule may be used beside the sets of `target`.

        Larger sets than it was made for would hold other labels in cases that it accepts. Leaving those
        cases out would make another rule, whose error was never tested.
        """
        return not self.set_guards or (self.set_guards.suit(target) and not self.unguarded(target))


def _guard(label: int, epsilon: Any, delta: Any, against: list[Float[np.ndarray, " _"]]) -> Guard:
    """The class's conformal threshold under NegProb, from its examples in each group. Too few give ∞."""
    sizes = np.array([len(values) for values in against])
    cutoffs = (
        Target(delta=delta).cutoffs([epsilon], sizes, int(sizes.max()), False)[:, 0].astype(int).tolist()
    )
    limits = [
        just_above(float(np.sort(values)[-cutoff])) if 0 < cutoff <= len(values) else np.inf
        for values, cutoff in zip(against, cutoffs, strict=True)
    ]
    return Guard(label, float(epsilon), tuple(map(float, limits)), tuple(sizes.tolist()), tuple(cutoffs))


def _threshold(
    log_odds: Float[np.ndarray, " n"],
    wrong: Bool[np.ndarray, " n"],
    counts: Bool[np.ndarray, " n"],
    cases: Cases,
    limit: float,
    delta: float,
) -> float:
    """The lowest of twenty quantiles of the log odds above which the error is shown to be within `limit`.

    Each is tested at δ/20, by an exact binomial test on one example of each unit. As all of a unit's examples
    get accepted, an approximate test over all must agree. The tests see only what `counts` marks.
    An example that cannot be accepted has the log odds −∞.
    """
    drawn = cases.one_a_unit()
    # Whatever a quantile turns out to be, the examples above it are a sample of all that lie above it.
    ordered = np.sort(log_odds[drawn][log_odds[drawn] > -np.inf])
    quantiles = ordered[np.arange(1, CANDIDATES if len(ordered) else 0) * len(ordered) // CANDIDATES]
    for candidate in [-np.inf, *just_above(quantiles).tolist()]:
        accepted = counts & (log_odds > candidate)
        errors = [Share.of(wrong[drawn][accepted[drawn]])]
        if cases.units is not None:
            errors.append(Share.of(wrong[accepted], cases.units[accepted]))
        if all(error.at_most(limit) <= delta / CANDIDATES for error in errors):
            return candidate
    return np.inf


def _single_guards(
    sure: Sureness, cases: Cases, classes: int, strata: int, target: Target, seed: int
) -> tuple[tuple[Guard, ...], Bool[np.ndarray, " n"]]:
    """A guard for each class with its own ε, and the half of the examples that is spent on them."""
    count = len(cases.labels)
    stratum = np.zeros(count, int) if cases.strata is None else cases.strata
    names = list(map(str, range(count if cases.units is None else cases.units.max(initial=0) + 1)))
    spent = choose_part(names, cases.labels, 0.5, seed, "guard", units=cases.units)
    guards = []
    for label, epsilon in target.class_epsilon:
        rows = np.flatnonzero(spent & (cases.labels == label))
        rows = rows[cases.take(rows).one_a_unit(stratum[rows])]
        against = [sure.against[label][rows[stratum[rows] == value]] for value in range(strata or 1)]
        guards.append(_guard(label, epsilon, target.delta, against))
    return tuple(guards), spent


def fit_automation(
    sure: Sureness,
    cases: Cases,
    classes: int,
    strata: tuple[str, ...],
    max_error: Any,
    target: Target,
    seed: int,
    every_class: FittedGuards | None = None,
) -> Automation:
    """Fit a threshold for each stratum. A label of −1 is of no known class: always an error, and unguarded.

    Guards for `every_class` come from these same examples, so the test must not trust them. It counts every
    wrong example above the threshold, even one that a guard stops. It counts a right one only if that passes
    the guards and was not spent on them. The guards can be found without seeing those, by reading each class
    from its strangest example down to its threshold. So they are still a fair sample, and the error that
    is tested is no less than the rule's.

    Without such guards, half of the examples go to guard the classes with their own ε, if there are any.
    """
    if not isinstance(max_error, float | np.floating) or not 0 < max_error < 1:
        raise InputError(f"max_error must lie between 0 and 1, not {max_error!r}.")
    stratum = np.zeros(len(cases.labels), int) if cases.strata is None else cases.strata
    values = range(len(strata) or 1)
    limit = float(exact(max_error))
    rule = Automation(limit, target.delta or DELTA, (-np.inf,) * len(values), classes, strata)
    log_odds = sure.log_odds.astype(float)
    wrong = sure.top != cases.labels
    counts = np.ones_like(wrong)
    left = np.ones_like(wrong)
    if every_class:
        rule = replace(rule, set_guards=every_class.guards)
        counts = wrong | (rule.accepts_at(sure, stratum) & ~every_class.spent)
    elif target.class_epsilon:
        guards, spent = _single_guards(sure, cases, classes, len(strata), target, seed)
        rule = replace(rule, guards=guards)
        log_odds[~rule.accepts_at(sure, stratum)] = -np.inf
        left = ~spent
    parts = (left & (stratum == value) for value in values)
    thresholds = tuple(
        _threshold(log_odds[at], wrong[at], counts[at], cases.take(at), limit, rule.delta) for at in parts
    )
    set_guards = rule.set_guards and rule.set_guards.closed_in(np.isposinf(thresholds))
    return replace(rule, log_odds=thresholds, set_guards=set_guards)


def _true_keys(logits: Float[np.ndarray, "n k"], labels: Int[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    """NegProb's key for each row's label."""

    def routine(block: Float[np.ndarray, "n k"], labels: Int[np.ndarray, " n"]) -> Any:
        scored = score_block([Scoring()], np.zeros(2, np.uint32), block, None, labels=labels)
        return scored.keys["negprob"].main[:, 0]

    return map_blocks(routine, logits, labels, check=True)


def automation(
    logits: Any,
    labels: Any,
    max_error: Any = 0.05,
    delta: Any = None,
    *,
    epsilon: Any = None,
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
        epsilon: The most of any class that may be accepted as another class. With it, a case is accepted only
            if no other label is in its class-conditional NegProb set. A class that is too small for that gets
            no guard, with a warning.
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
    cases = Cases.of(labels, strata, codes, None, seed)
    every_class = None
    if epsilon is not None:
        target = replace(target, epsilon=epsilon)
        keys = _true_keys(logits, labels)
        every_class = fit_guards(Scoring(), keys, cases, len(classes), len(values), target, seed)
    sure = Sureness.of(logits, () if every_class else dict(target.class_epsilon))
    rule = fit_automation(sure, cases, logits.shape[1], values, max_error, target, seed, every_class)
    if small := rule.set_guards and rule.set_guards.too_small:
        warnings.warn(too_few_to_guard([classes[y] for y in small]), TooFewExamples, stacklevel=2)
    return rule
