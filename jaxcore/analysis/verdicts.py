"""Does the promise hold? The one source of the words that `evaluate` prints and the site shows."""

from enum import StrEnum
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, Num

from jaxcore.analysis.subgroups import ALL_CLASSES, LOW, TOO_LOW, WITHIN_CHANCE, Subgroups, readings_of
from jaxcore.conformal import Audit, Cases, Chance, Predictor, Target
from jaxcore.errors import first_few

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

    def text(self, titles: list[str]) -> str:
        name = "" if self.worst_class is None else titles[self.worst_class]
        lines = [f"{self.answer}. {self.reason}", self.subgroups, name.join(self.worst), self.caution]
        return "\n".join(filter(None, lines))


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
    predictor: str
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

    @property
    def total(self) -> int:
        return self.units[0] if self.units else int(self.tested.sum())

    @property
    def error(self) -> float:
        return self.units[1] if self.units else int((self.tested - self.covered).sum()) / self.total

    @property
    def promised(self) -> float:
        """The error rate over these test examples, some of whose classes may have their own."""
        rates = self.target.by_class([self.epsilon], len(self.tested))[:, 0]
        return float(np.average(rates, weights=self.tested)) if self.target.class_epsilon else self.epsilon

    @property
    def noun(self) -> str:
        return "unit" if self.unit else "example"


def class_verdicts(
    fitted: Predictor, audit: Audit, epsilons: list[Fraction], cases: Cases | None = None
) -> Int[np.ndarray, "k e"]:
    """Each class's place in `READINGS`. The test `cases` are needed where there are strata or units."""
    classes = len(fitted.classes)
    cases = cases or Cases(np.repeat(np.arange(classes), audit.class_tested))
    tails = fitted.law(epsilons).tails(cases, classes, cases.labels, audit.class_covered)
    spare = audit.class_tested[:, None] * (
        audit.class_coverage - 1 + fitted.method.target.by_class(epsilons, classes)
    )
    return readings_of(tails, int(np.count_nonzero(audit.class_tested)), spare)


def worst_classes(
    tested: Int[np.ndarray, " k"], covered: Num[np.ndarray, " k"], readings: Int[np.ndarray, " k"]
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
    total, error, epsilon, band = e.total, e.error, e.promised, f"({1 - e.high:.1%} to {1 - e.low:.1%})"
    if e.epsilon in (0, 1) and not e.target.class_epsilon:
        return Answer.YES, "But it says nothing: at ε = " + (
            "1 every set may be wrong." if e.epsilon else "0 every set has every label."
        )
    if not e.cutoffs.any():
        return Answer.TOO_FEW, f"Every set has all {len(e.tested):,} labels, so there is nothing to test."
    if error > e.high + SLACK:
        if error > epsilon + SLACK:
            return Answer.NO, f"That is less than chance allows {band}. {_why_low(e, 40)}"
        below = f"That meets the promise, but is less than chance allows such cautious sets {band}."
        found = Answer.YES, f"{below} {_why_low(e, 40)}"
    elif e.high - epsilon >= min(epsilon, SERIOUS_SHORTFALL) - SLACK and error >= e.low - SLACK:
        sizes = f"{_counted(e.calibrated, 'calibration ' + e.noun)} and {total:,} to test"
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
    if e.failed_within:
        return Answer.NO, (
            f"But the promise is for each {e.within}, and one is covered less than luck can explain. "
            + _why_low(e, 20)
        )
    return found


def _worst(e: Evidence) -> tuple[int | None, tuple[str, str]]:
    counts = e.covered if e.shares is None else e.shares * e.tested
    ranked = worst_classes(e.tested, counts, e.readings)
    if not len(ranked):
        return None, ("No example of any class was missed.", "")
    label = int(ranked[0])
    covered, tested, reading = counts[label], e.tested[label], e.readings[label]
    judgement = {
        WITHIN_CHANCE: "Luck can explain that.",
        LOW: "That is low, as up to 1 class in 40 is by luck.",
        TOO_LOW: "That is less than luck can explain.",
    }[reading]
    if reading == TOO_LOW and e.predictor != "class-conditional":
        judgement += f" The {e.predictor} predictor promises nothing for a single class."
    figures = f", with {round(covered, 1):,.10g} of {tested:,} covered ({covered / tested:.1%})."
    return label, ("The worst class is ", f"{figures} {judgement}")


def _caution(e: Evidence) -> str:
    lines = []
    if e.unclustered:
        lines.append(
            "No separate clusters were formed, as the classes are too small, so the promise is marginal."
        )
    rates = e.target.by_class([e.epsilon], len(e.tested))[:, 0]
    if (short := np.atleast_2d(e.cutoffs < 1).any(axis=0) & (rates > 0)).any():
        rate, sure = rates[short].min(), f" and δ = {e.target.delta:g}" if e.target.delta else ""
        needs = (
            f"At ε = {rate:g}{sure}, ruling a label out takes {e.target.needed(rate):,} calibration {e.noun}s"
        )
        effect = "only the luck of τ keeps them out of a set" if e.smoothed else "they are in every set"
        if e.predictor == "marginal":
            lacking = (
                f" in each {e.within}, and some have fewer"
                if e.within
                else f", and there are {e.calibrated:,}"
            )
            lines.append(f"{needs}{lacking}.")
        else:
            group = "class" if e.predictor == "class-conditional" else "group"
            somewhere = f" in some {e.within}" if e.within else ""
            lines.append(
                f"{needs} in its {group}. That is lacking for {short.sum():,} of the "
                f"{len(short):,} labels{somewhere}, so {effect}{' there' if e.within else ''}."
            )
    if e.target.delta and (e.within or e.predictor != "marginal"):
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
    tested = _counted(e.total, f"test {e.noun}") + (f" (by {e.unit}, weighed equally)" if e.unit else "")
    measured = f"At ε = {e.epsilon:g}, the conformal sets hold the truth for {1 - e.error:.1%} of {tested}"
    return Verdict(answer, f"{measured}, where {promise}. {why}", *_worst(e), _caution(e))


def _of_subgroups(found: Subgroups, step: int, fitted: Predictor) -> str:
    def described(look: Any) -> str:
        label, share = found.label[look], found.covered[look, step] / found.tested[look]
        name = f"{found.column[look]} {found.value[look]}"
        name = name if label == ALL_CLASSES else f"{fitted.classes[label]} in {name}"
        return f"{name} ({share:.1%} of {found.tested[look]:,})"

    order, columns = found.order(step), " and ".join(dict.fromkeys(found.column))
    failed = [look for look in order if found.readings[look, step] == TOO_LOW]
    low = [look for look in order if found.readings[look, step] == LOW and found.label[look] == ALL_CLASSES]
    if low and not failed:
        return (
            f"Coverage is low in {first_few([described(look) for look in low], 4)}. Among {len(order):,} "
            "subgroups that could still be luck, so test more of its examples before you rely on it."
        )
    if not failed:
        whole = np.flatnonzero(found.label == ALL_CLASSES)
        lowest = whole[np.argmin(found.covered[whole, step] / found.tested[whole])]
        return (
            f"By {columns}, luck can explain all {len(order):,} subgroups; the lowest is "
            f"{described(lowest)}. A small subgroup can hide a failure."
        )
    text = f"Covered less than luck can explain, among {len(order):,} subgroups: "
    text += f"{first_few([described(look) for look in failed], 4)}."
    name, of_a_class = found.column[failed[0]], found.label[failed[0]] != ALL_CLASSES
    flags = [f"--within {name}"] * (name != fitted.method.within)
    flags += ["--predictor class-conditional"] * bool(of_a_class and fitted.predictor != "class-conditional")
    if flags:
        text += f" Nothing is promised for {'a class in ' * bool(of_a_class)}a single {name}, "
        text += f"unless you calibrate {' '.join(flags)}."
    return text


def method_verdicts(
    fitted: Predictor,
    audit: Audit,
    chance: Chance,
    epsilons: list[Fraction],
    given_test: bool = True,
    cases: Cases | None = None,
    subgroups: Subgroups | None = None,
    known: Int[np.ndarray, "k e"] | None = None,
) -> list[Verdict]:
    """At each ε of an audit. `given_test` is false where the test examples were split off at random.

    `known` are the `class_verdicts`, if they are at hand.
    """
    method, readings = (
        fitted.method,
        class_verdicts(fitted, audit, epsilons, cases) if known is None else known,
    )
    cutoffs = np.asarray(fitted.cutoffs(epsilons), float)[: len(fitted.strata) or None]
    groups, firsts = np.unique(fitted.groups.of_class, return_index=True)
    sizes = np.atleast_2d(fitted.group_sizes)[:, firsts]
    about: dict[str, Any] = {
        # A group numbered below 0 holds all the examples.
        "calibrated": fitted.units or int((sizes[:, 0] if groups[0] < 0 else sizes).sum()),
        "predictor": fitted.predictor,
        "smoothed": fitted.smoothed,
        "given_test": given_test,
        "unclustered": fitted.predictor == "clustered" and len(groups) == 1,
        "classes": fitted.classes,
        **{name: getattr(method, name) for name in ("target", "unit", "within")},
    }
    units = len(cases.one_a_unit()) if cases and cases.units is not None else 0

    def at(step: int) -> Verdict:
        by_class = audit.class_tested, audit.class_covered[:, step], readings[:, step], cutoffs[..., step]
        band = float(chance.low[step]), float(chance.high[step])
        found = Evidence(float(epsilons[step]), *band, *by_class, **about)
        if units:
            found = found._replace(
                units=(units, float(audit.error[step])), shares=audit.class_coverage[:, step]
            )
        if not subgroups:
            return judge(found)
        promised = (subgroups.label == ALL_CLASSES) | (fitted.predictor == "class-conditional")
        failed = (
            promised
            & (subgroups.readings[:, step] == TOO_LOW)
            & (np.array(subgroups.column) == method.within)
        )
        verdict = judge(found._replace(failed_within=int(failed.sum())))
        return verdict._replace(subgroups=_of_subgroups(subgroups, step, fitted))

    return [at(step) for step in range(len(epsilons))]
