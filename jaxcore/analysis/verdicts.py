"""Does the promise hold? The one source of the words that `evaluate` prints and the site shows."""

from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.analysis.subgroups import ALL_CLASSES, LOW, TOO_LOW, WITHIN_CHANCE, Subgroups
from jaxcore.conformal import Predictor, Target
from jaxcore.conformal.catalogue import Grouping
from jaxcore.errors import counted, first_few

# A test tells nothing if it would pass twice the promised errors, or this many more.
SERIOUS_SHORTFALL = 0.1
# A band's ends and an error rate are counts divided by one total, but not always in one precision.
SLACK = 1e-9


class Answer(StrEnum):
    YES = "Yes"
    NO = "No"
    TOO_FEW = "Too few to tell"


class Verdict(NamedTuple):
    """One method at one ε."""

    answer: Answer
    reason: str
    worst_class: int | None  # None if nothing was missed
    worst: tuple[str, str]  # the words before and after that class's name
    caution: str  # of groups that are too small, or empty
    subgroups: str = ""  # what the audit by a column found


class Evidence(NamedTuple):
    """What a verdict rests on."""

    epsilon: float
    low: float  # the error rates that chance allows
    high: float
    tested: Int[np.ndarray, " k"]
    covered: Int[np.ndarray, " k"]
    readings: Int[np.ndarray, " k"]
    cutoffs: Float[np.ndarray, "*strata k"]
    calibrated: int
    grouping: Grouping
    smoothed: bool = False
    given_test: bool = True  # as against one split off at random
    unclustered: bool = False
    target: Target = Target()
    classes: tuple[str, ...] = ()
    unit: str = ""
    within: str = ""
    units: tuple[int, float] | None = None  # how many were tested, and the error when they weigh equally
    shares: Float[np.ndarray, " k"] | None = None  # each class's coverage, where units make it no count
    failed_within: int = 0  # values of `within`, or promised classes in them, that are too low
    macro_error: float | None = None  # the mean of the classes' errors, where that is what is promised
    why_full: str = ""  # why the macro predictor's threshold is infinite, if it is

    @property
    def total(self) -> int:
        return self.units[0] if self.units else int(self.tested.sum())

    @property
    def error(self) -> float:
        """The error that the promise is about."""
        return self.overall_error if self.macro_error is None else self.macro_error

    @property
    def overall_error(self) -> float:
        return self.units[1] if self.units else int((self.tested - self.covered).sum()) / self.total

    @property
    def rates(self) -> Float[np.ndarray, " k"]:
        return self.target.by_class([self.epsilon], len(self.tested))[:, 0]

    @property
    def short(self) -> Bool[np.ndarray, " k"]:
        """The labels that some group is too small to rule out."""
        return np.atleast_2d(self.cutoffs < 1).any(axis=0) & (self.rates > 0)

    @property
    def failed_overall(self) -> bool:
        return bool(self.error > max(self.high, self.promised) + SLACK)

    @property
    def promised(self) -> float:
        """The error rate over these test examples, some of whose classes may have their own."""
        return (
            float(np.average(self.rates, weights=self.tested)) if self.target.class_epsilon else self.epsilon
        )

    @property
    def noun(self) -> str:
        return "unit" if self.unit else "example"


def worst_classes(
    coverage: Float[np.ndarray, " k"],
    tested: Int[np.ndarray, " k"],
    readings: Int[np.ndarray, " k"],
    rates: Any = 0,
) -> Int[np.ndarray, " missed"]:
    """The classes with a miss: first those that are too low, then by the distance under their own target."""
    order = np.lexsort([-tested, (coverage + rates).round(9), readings != TOO_LOW])
    return order[((coverage < 1) & (tested > 0))[order]]


def could_hide(error: Any, low: Any, high: Any, promised: Any) -> Any:
    """Whether chance allows so much that a serious failure would pass, and the errors do not rule one out."""
    return (high - promised >= np.minimum(promised, SERIOUS_SHORTFALL) - SLACK) & (error >= low - SLACK)


def _why_low(e: Evidence, odds: int) -> str:
    cause = (
        "The test examples are probably not exchangeable with the calibration examples: look for a shift, "
        "such as another camera, site or season."
        if e.given_test
        else "The split was random, so suspect bad luck or related examples."
    )
    return f"A valid method does that at most 1 time in {odds}. {cause}"


def _answer(e: Evidence) -> tuple[Answer, str]:
    total, error, epsilon, band = e.total, e.error, e.promised, f"({1 - e.high:.1%} to {1 - e.low:.1%})"
    if e.epsilon in (0, 1) and not e.target.class_epsilon:
        return Answer.YES, "But it says nothing: at ε = " + (
            "1 every set may be wrong." if e.epsilon else "0 every set has every label."
        )
    if not e.cutoffs.any():
        return Answer.TOO_FEW, f"Every set has all {len(e.tested):,} labels, so there is nothing to test."
    if error > e.high + SLACK:
        if e.failed_overall:
            return Answer.NO, f"That is less than chance allows {band}. {_why_low(e, 40)}"
        below = f"That meets the promise, but is less than chance allows such cautious sets {band}."
        found = Answer.YES, f"{below} {_why_low(e, 40)}"
    elif could_hide(error, e.low, e.high, epsilon):
        sizes = f"{counted(e.calibrated, 'calibration ' + e.noun)} and {total:,} to test"
        found = Answer.TOO_FEW, f"With {sizes}, chance allows so much {band} that a failure could hide in it."
    elif error < e.low - SLACK:
        causes = "Tied scores, easier test examples or luck can do that."
        found = Answer.YES, f"That is even more than chance allows {band}. {causes}"
    else:
        found = Answer.YES, f"That is within what chance allows {band}."
    if e.grouping.each_class and (failed := int((e.readings == TOO_LOW).sum())):
        return Answer.NO, (
            f"But the promise is for each class, and {counted(failed, 'class')} "
            f"{'is' if failed == 1 else 'are'} covered less than chance allows. {_why_low(e, 20)}"
        )
    if e.failed_within:
        return Answer.NO, (
            f"But the promise is for each {e.within}, and one is covered less than chance allows. "
            + _why_low(e, 20)
        )
    return found


def _worst(e: Evidence) -> tuple[int | None, tuple[str, str]]:
    counts = e.covered if e.shares is None else e.shares * e.tested
    ranked = worst_classes(counts / np.maximum(e.tested, 1), e.tested, e.readings, e.rates)
    if not len(ranked):
        return None, ("No example of any class was missed.", "")
    label = int(ranked[0])
    covered, tested, reading = counts[label], e.tested[label], e.readings[label]
    judgement = {
        WITHIN_CHANCE: "Luck can explain that.",
        LOW: "About 1 class in 40 falls this low by chance.",
        TOO_LOW: "That is less than chance allows.",
    }[reading]
    if reading == TOO_LOW and not e.grouping.each_class:
        judgement += f" The {e.grouping.name} predictor promises nothing for a single class."
    figures = f", with {round(covered, 1):,.10g} of {tested:,} covered ({covered / tested:.1%})."
    return label, ("The worst class is ", f"{figures} {judgement}")


def _caution(e: Evidence) -> str:
    lines = []
    if e.unclustered:
        lines.append(
            "No separate clusters were formed, as the classes are too small, so the promise is marginal."
        )
    if e.why_full:
        lines.append(e.why_full)
    elif (short := e.short).any():
        rate, sure = e.rates[short].min(), f" and δ = {e.target.delta:g}" if e.target.delta else ""
        needs = (
            f"At ε = {rate:g}{sure}, ruling a label out takes {e.target.needed(rate):,} calibration {e.noun}s"
        )
        effect = "only the luck of τ keeps them out of a set" if e.smoothed else "they are in every set"
        if not e.grouping.group:
            lacking = (
                f" in each {e.within}, and some have fewer"
                if e.within
                else f", and there are {e.calibrated:,}"
            )
            lines.append(f"{needs}{lacking}.")
        else:
            somewhere = f" in some {e.within}" if e.within else ""
            lines.append(
                f"{needs} in its {e.grouping.group}. That is lacking for {short.sum():,} of the "
                f"{len(short):,} labels{somewhere}, so {effect}{' there' if e.within else ''}."
            )
    if e.target.delta and (e.within or e.grouping.group):
        lines.append(
            "The confidence is for each group by itself. For all groups at once, divide δ by their number."
        )
    return " ".join(lines)


def judge(e: Evidence) -> Verdict:
    answer, why = _answer(e)
    promise = f"{100 * (1 - e.epsilon):g}% is promised"
    if own := e.target.class_epsilon:
        promise += f" ({first_few([f'{float(100 * (1 - one)):g}% for {e.classes[y]}' for y, one in own], 3)})"
    if e.target.delta:
        promise += f" with {100 * (1 - e.target.delta):g}% confidence"
    tested = counted(e.total, f"test {e.noun}") + (f" (by {e.unit}, weighed equally)" if e.unit else "")
    measured = f"At ε = {e.epsilon:g}, the conformal sets hold the truth for {1 - e.error:.1%} of {tested}"
    if e.grouping.macro:
        classes = counted(int(np.count_nonzero(e.tested)), "class") + (
            f" in each {e.within}" if e.within else ""
        )
        measured = (
            f"At ε = {e.epsilon:g}, the conformal sets hold the truth for {1 - e.error:.1%} "
            f"on average over {classes}, with {tested}"
        )
        why += f" Nothing is promised over all {e.noun}s, where the coverage is {1 - e.overall_error:.1%}."
    return Verdict(answer, f"{measured}, where {promise}. {why}", *_worst(e), _caution(e))


def subgroups_sentence(found: Subgroups, step: int, fitted: Predictor) -> str:
    def described(look: int) -> str:
        share = found.covered[look, step] / found.tested[look]
        return f"{found.name(look, fitted.classes)} ({share:.1%} of {found.tested[look]:,})"

    order, columns = found.order(step).tolist(), " and ".join(dict.fromkeys(found.column))
    failed = [look for look in order if found.readings[look, step] == TOO_LOW]
    low = [look for look in order if found.readings[look, step] == LOW and found.label[look] == ALL_CLASSES]
    if low and not failed:
        return (
            f"Coverage is low in {first_few([described(look) for look in low], 4)}. Among {len(order):,} "
            "subgroups that could still be luck, so test more of its examples before you rely on it."
        )
    if not failed:
        whole = np.flatnonzero(found.label == ALL_CLASSES)
        lowest = int(whole[np.argmin(found.covered[whole, step] / found.tested[whole])])
        return (
            f"By {columns}, luck can explain all {len(order):,} subgroups; the lowest is "
            f"{described(lowest)}. A small subgroup can hide a failure."
        )
    listed = first_few([described(look) for look in failed], 4)
    return f"Covered less than chance allows, among {len(order):,} subgroups: {listed}."
