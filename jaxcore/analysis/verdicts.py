"""Does the promise hold? The one source of the words that `evaluate` prints and the site shows."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxcore.analysis.subgroups import TOO_LOW
from jaxcore.conformal import Method, Shortfall
from jaxcore.conformal.chance import central_counts, error_pmf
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
    """Whether one method keeps its promise at one ε, and why."""

    answer: Answer
    reason: str
    caution: str  # of groups that are too small, or empty


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What a verdict rests on. Where examples come in units, the counts are of units."""

    method: Method
    classes: tuple[str, ...]
    epsilon: float
    calibrated: int
    total: int  # tested
    error: float  # the rate that the promise is about
    overall_error: float
    low: float  # the error rates that chance allows
    high: float
    tested: Int[np.ndarray, " k"]
    coverage: Float[np.ndarray, " k"]
    readings: Int[np.ndarray, " k"]
    all_full: bool = False  # whether every set has every label
    shortfall: Shortfall | None = None
    failed_within: bool = False  # whether a value that was calibrated by itself is too low
    random_split: bool = False
    unclustered: bool = False  # whether a clustered predictor found only one group

    @property
    def rates(self) -> Float[np.ndarray, " k"]:
        """The error rate that each class aims at."""
        return self.method.target.by_class([self.epsilon], len(self.tested))[:, 0]

    @property
    def promised(self) -> float:
        """The error rate over these test examples, some of whose classes may have their own."""
        if self.method.target.class_epsilon:
            return float(np.average(self.rates, weights=self.tested))
        return self.epsilon

    @property
    def failed_overall(self) -> bool:
        return bool(self.error > max(self.high, self.promised) + SLACK)

    @property
    def is_trivial(self) -> bool:
        """Whether ε is 0 or 1, where any sets keep the promise."""
        return self.epsilon in (0, 1) and not self.method.target.class_epsilon


def could_hide(error: Any, low: Any, high: Any, promised: Any) -> Any:
    """Whether chance allows so much that a serious failure would pass, and the errors do not rule one out."""
    return (high - promised >= np.minimum(promised, SERIOUS_SHORTFALL) - SLACK) & (error >= low - SLACK)


def too_few_to_tell(calibrated: int, tested: int, rate: float) -> bool:
    """Whether a serious failure of one threshold at this error `rate` would pass with so few examples."""
    if not 0 < rate < 1:
        return False
    cutoff = np.floor([rate * (calibrated + 1)])
    if not (tested and cutoff):
        return True
    low, high = np.ravel(central_counts(error_pmf(calibrated, tested, cutoff), 0.95)) / tested
    return bool(could_hide(rate, low, high, rate))


def _why_low(evidence: Evidence, odds: int) -> str:
    """The likely cause of a low coverage, which luck gives only 1 time in `odds`."""
    cause = (
        "The split was random, so suspect bad luck or related examples."
        if evidence.random_split
        else "The test examples are probably not exchangeable with the calibration examples: look for a "
        "shift, such as another camera, site or season."
    )
    return f"A valid method does that at most 1 time in {odds}. {cause}"


def _overall_answer(evidence: Evidence) -> tuple[Answer, str]:
    """The answer for the promised figure alone, and why."""
    band = f"({1 - evidence.high:.1%} to {1 - evidence.low:.1%})"
    if evidence.failed_overall:
        return Answer.NO, f"That is less than chance allows {band}. {_why_low(evidence, 40)}"
    if evidence.error > evidence.high + SLACK:
        below = f"That meets the promise, but is less than chance allows such cautious sets {band}."
        return Answer.YES, f"{below} {_why_low(evidence, 40)}"
    if could_hide(evidence.error, evidence.low, evidence.high, evidence.promised):
        calibrated = counted(evidence.calibrated, f"calibration {evidence.method.noun}")
        sizes = f"{calibrated} and {evidence.total:,} to test"
        return Answer.TOO_FEW, f"With {sizes}, chance allows so much {band} that a failure could hide in it."
    if evidence.error < evidence.low - SLACK:
        causes = "Tied scores, easier test examples or luck can do that."
        return Answer.YES, f"That is even more than chance allows {band}. {causes}"
    return Answer.YES, f"That is within what chance allows {band}."


def _answer(evidence: Evidence) -> tuple[Answer, str]:
    """The answer and its reason, given any promise to each class or to each value of a column too."""
    method = evidence.method
    if evidence.is_trivial:
        why = "1 every set may be wrong" if evidence.epsilon else "0 every set has every label"
        return Answer.YES, f"But it says nothing: at ε = {why}."
    if evidence.all_full:
        labels = len(evidence.classes)
        return Answer.TOO_FEW, f"Every set has all {labels:,} labels, so there is nothing to test."
    failed = int((evidence.readings == TOO_LOW).sum()) if method.promise.each_class else 0
    if evidence.failed_overall or not (failed or evidence.failed_within):
        return _overall_answer(evidence)
    each = "class" if failed else method.within
    which = f"{counted(failed, 'class')} {'is' if failed == 1 else 'are'}" if failed else "one is"
    reason = f"But the promise is for each {each}, and {which} covered less than chance allows."
    return Answer.NO, f"{reason} {_why_low(evidence, 20)}"


def remarks(evidence: Evidence) -> list[str]:
    """A sentence for each way in which the promise is narrower than its settings suggest."""
    method = evidence.method
    lines = []
    if evidence.unclustered:
        lines.append(
            "No separate clusters were formed, as the classes are too small, so the promise is marginal."
        )
    if method.target.delta and (method.within or method.promise.group):
        lines.append(
            "The confidence is for each group by itself. For all groups at once, divide δ by their number."
        )
    return lines


def judge(evidence: Evidence) -> Verdict:
    """Put the evidence into words: what was measured, what was promised, and the answer."""
    method = evidence.method
    answer, why = _answer(evidence)
    promised = f"{100 * (1 - evidence.epsilon):g}% is promised"
    if rates := method.target.class_epsilon:
        by_class = [f"{float(100 * (1 - rate)):g}% for {evidence.classes[label]}" for label, rate in rates]
        promised += f" ({first_few(by_class, 3)})"
    if method.target.delta:
        promised += f" with {100 * (1 - method.target.delta):g}% confidence"
    tested = counted(evidence.total, f"test {method.noun}")
    if method.unit:
        tested += f" (by {method.unit}, weighed equally)"
    over = method.promise.measured_over(tested, int(np.count_nonzero(evidence.tested)), method.within)
    measured = f"At ε = {evidence.epsilon:g}, the conformal sets hold the truth for {1 - evidence.error:.1%}"
    caveat = method.promise.caveat(method.noun, 1 - evidence.overall_error)
    reason = f"{measured} {over}, where {promised}. {why} {caveat}".strip()
    cautions = remarks(evidence) + ([str(evidence.shortfall)] if evidence.shortfall else [])
    return Verdict(answer, reason, " ".join(cautions))
