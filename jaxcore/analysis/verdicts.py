"""Does the promise hold? The one source of the words that `evaluate` prints and the site shows."""

from enum import StrEnum
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxcore.conformal import Audit, Chance, Predictor, class_tails, examples_needed

# How unlikely a class's errors must be: alone, and among all classes (Bonferroni).
CLASS_LEVEL, FAMILY_LEVEL = 0.025, 0.05
CLASS_VERDICTS = ("within chance", "low", "too low")
WITHIN_CHANCE, LOW, TOO_LOW = range(3)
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

    def text(self, titles: list[str]) -> str:
        name = "" if self.worst_class is None else titles[self.worst_class]
        return "\n".join(filter(None, [f"{self.answer}. {self.reason}", name.join(self.worst), self.caution]))


class Evidence(NamedTuple):
    """What a verdict rests on."""

    epsilon: float
    low: float  # the error rates that chance allows
    high: float
    tested: Int[np.ndarray, " k"]
    covered: Int[np.ndarray, " k"]
    readings: Int[np.ndarray, " k"]
    cutoffs: Float[np.ndarray, " k"]
    calibrated: int
    predictor: str
    smoothed: bool = False
    given_test: bool = True  # as against one split off at random
    unclustered: bool = False


def class_verdicts(fitted: Predictor, audit: Audit, epsilons: list[Fraction]) -> Int[np.ndarray, "k e"]:
    """Each class's place in `CLASS_VERDICTS`: low for one class, or too low even among this many."""
    cutoffs = np.asarray(fitted.cutoffs(epsilons))
    tails = class_tails(np.asarray(fitted.group_sizes), audit.class_tested, cutoffs, audit.class_covered)
    return np.where(tails * np.count_nonzero(audit.class_tested) < FAMILY_LEVEL, 2, tails < CLASS_LEVEL)


def worst_classes(
    tested: Int[np.ndarray, " k"], covered: Int[np.ndarray, " k"], readings: Int[np.ndarray, " k"]
) -> Int[np.ndarray, " missed"]:
    """The classes with a miss: first those that are too low, then by coverage, then the larger."""
    order = np.lexsort([-tested, covered / np.maximum(tested, 1), readings != TOO_LOW])
    return order[(covered < tested)[order]]


def _counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 'es' if noun.endswith('s') else 's'}"


def _why_low(e: Evidence, odds: int) -> str:
    cause = (
        "The test examples are probably not exchangeable with the calibration examples: look for a shift, "
        "such as another camera, site or season."
        if e.given_test
        else "The split was random, so suspect bad luck, which another seed would undo, or related examples."
    )
    return f"A valid method does that at most 1 time in {odds}. {cause}"


def _answer(e: Evidence) -> tuple[Answer, str]:
    total, missed = int(e.tested.sum()), int((e.tested - e.covered).sum())
    error, band = missed / total, f"({1 - e.high:.1%} to {1 - e.low:.1%})"
    if e.epsilon in (0, 1):
        return Answer.YES, "But it says nothing: at ε = " + (
            "1 every set may be wrong." if e.epsilon else "0 every set has every label."
        )
    if not e.cutoffs.any():
        return Answer.TOO_FEW, f"Every set has all {len(e.cutoffs):,} labels, so there is nothing to test."
    if error > e.high + SLACK:
        if error > e.epsilon + SLACK:
            return Answer.NO, f"That is less than chance allows {band}. {_why_low(e, 40)}"
        below = f"That meets the promise, but is less than chance allows such cautious sets {band}."
        found = Answer.YES, f"{below} {_why_low(e, 40)}"
    elif e.high - e.epsilon >= min(e.epsilon, SERIOUS_SHORTFALL) - SLACK and error >= e.low - SLACK:
        sizes = f"{_counted(e.calibrated, 'calibration example')} and {total:,} to test"
        found = Answer.TOO_FEW, f"With {sizes}, chance allows so much {band} that a failure could hide in it."
    elif error < e.low - SLACK:
        causes = "Tied scores, easier test examples or luck can do that."
        found = Answer.YES, f"That is even more than chance allows {band}. {causes}"
    else:
        found = Answer.YES, f"That is within what chance allows {band}."
    if e.predictor == "class-conditional" and (failed := int((e.readings == TOO_LOW).sum())):
        return Answer.NO, (
            f"But the promise is for each class, and {_counted(failed, 'class')} "
            f"{'is' if failed == 1 else 'are'} covered less than luck can explain. {_why_low(e, 20)}"
        )
    return found


def _worst(e: Evidence) -> tuple[int | None, tuple[str, str]]:
    ranked = worst_classes(e.tested, e.covered, e.readings)
    if not len(ranked):
        return None, ("No example of any class was missed.", "")
    label = int(ranked[0])
    covered, tested, reading = e.covered[label], e.tested[label], e.readings[label]
    judgement = {
        WITHIN_CHANCE: "Luck can explain that.",
        LOW: "That is low, as up to 1 class in 40 is by luck.",
        TOO_LOW: "That is less than luck can explain.",
    }[reading]
    if reading == TOO_LOW and e.predictor != "class-conditional":
        judgement += f" The {e.predictor} predictor promises nothing for a single class."
    figures = f", with {covered:,} of {tested:,} covered ({covered / tested:.1%})."
    return label, ("The worst class is ", f"{figures} {judgement}")


def _caution(e: Evidence) -> str:
    lines = []
    if e.unclustered:
        lines.append(
            "No separate clusters were formed, as the classes are too small, so the promise is marginal."
        )
    if e.epsilon and (short := int((e.cutoffs < 1).sum())):
        needs = f"At ε = {e.epsilon:g}, ruling a label out takes {examples_needed(e.epsilon):,} calibration"
        effect = "only the luck of τ keeps them out of a set" if e.smoothed else "they are in every set"
        if e.predictor == "marginal":
            lines.append(f"{needs} examples, and there are {e.calibrated:,}.")
        else:
            group = "class" if e.predictor == "class-conditional" else "group"
            lines.append(
                f"{needs} examples in its {group}. That is lacking for {short:,} of the "
                f"{len(e.cutoffs):,} labels, so {effect}."
            )
    return " ".join(lines)


def judge(e: Evidence) -> Verdict:
    answer, why = _answer(e)
    total = int(e.tested.sum())
    measured = (
        f"At ε = {e.epsilon:g}, the conformal sets hold the truth for {e.covered.sum() / total:.1%} of "
        f"{_counted(total, 'test example')}, where {100 * (1 - e.epsilon):g}% is promised."
    )
    return Verdict(answer, f"{measured} {why}", *_worst(e), _caution(e))


def method_verdicts(
    fitted: Predictor, audit: Audit, chance: Chance, epsilons: list[Fraction], given_test: bool = True
) -> list[Verdict]:
    """At each ε of an audit. `given_test` is false where the test examples were split off at random."""
    cutoffs, readings = np.asarray(fitted.cutoffs(epsilons), float), class_verdicts(fitted, audit, epsilons)
    groups, firsts = np.unique(fitted.groups.of_class, return_index=True)
    sizes = np.asarray(fitted.group_sizes)[firsts]
    about: dict[str, Any] = {
        # A group numbered below 0 holds all the examples.
        "calibrated": int(sizes[0] if groups[0] < 0 else sizes.sum()),
        "predictor": fitted.predictor,
        "smoothed": fitted.smoothed,
        "given_test": given_test,
        "unclustered": fitted.predictor == "clustered" and len(groups) == 1,
    }
    by_step = zip(
        epsilons, chance.low, chance.high, audit.class_covered.T, readings.T, cutoffs.T, strict=True
    )
    return [
        judge(Evidence(float(epsilon), float(low), float(high), audit.class_tested, *by_class, **about))
        for epsilon, low, high, *by_class in by_step
    ]
