"""Findings on the rule for automation that would ship with a predictor."""

from collections.abc import Iterator
from typing import Self

from jaxcore.analysis.automation import MOST, PROMISED_ALARM_RATE, Automated
from jaxcore.analysis.findings.view import LISTED, NAMED, Problem, View
from jaxcore.conformal.guards import LARGER_SETS, too_few_to_guard
from jaxcore.errors import first_few
from jaxcore.findings import Level, Use, Words
from jaxcore.reports.fields import Accepted, AcceptedInClass

FEWEST_LOST = 3  # one or two examples say nothing of a class
CALIBRATE_AGAIN = "Do not use this rule. Calibrate it again, on labelled examples like these."


def _error(row: Accepted) -> float:
    """The error among the accepted. With units there are two, and this is the worse."""
    return max(row["error"] or 0.0, row["examples_error"] or 0.0)


class OfAutomation(Problem):
    kind = "automation"
    on_shifted_sets = True
    limit: float

    @property
    def _limit(self) -> str:
        return f"{100 * self.limit:g}%"


class NothingAccepted(OfAutomation):
    aim: str

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        if (automated := view.trial.automation) and automated.overall["error"] is None:
            yield cls(repeats=True, limit=automated.rule.max_error, aim=automated.aim)

    def words(self) -> Words:
        remedy = "More calibration data, or a better model, may help."
        return Words(f"Nothing can go without review at {self.aim}.", remedy)


class TooManyErrors(OfAutomation):
    level: Level = Level.BROKEN
    error: float

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        if (automated := view.trial.automation) and automated.overall["exceeded"]:
            yield cls(limit=automated.rule.max_error, error=_error(automated.overall))

    def words(self) -> Words:
        wrong = f"{self.error:.1%} of the cases that are accepted without review are wrong"
        text = f"{wrong}. That is over the limit of {self._limit} by more than luck can explain."
        return Words(text, CALIBRATE_AGAIN, headline=f"No: {wrong}, where the limit is {self._limit}.")


class FewAccepted(OfAutomation):
    """So few test cases are accepted that twice the limit would pass."""

    level: Level = Level.UNPROVEN
    error: float
    highest: float  # the top of the error's interval

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        if not (automated := view.trial.automation):
            return
        limit = automated.rule.max_error
        highest = automated.overall["error_high"] or 0.0
        if highest >= 2 * limit and not automated.fails:
            yield cls(limit=limit, error=_error(automated.overall), highest=highest)

    def words(self) -> Words:
        return Words(
            f"{self.error:.1%} of the cases that are accepted without review are wrong, but so few were "
            f"tested that the truth could be {self.highest:.1%}, against a limit of {self._limit}.",
            "Test on more examples.",
            headline="Unproven for automation: too few accepted cases were tested.",
        )


class ErrorsInSubgroups(OfAutomation):
    """The limit is exceeded in some values of a column: broken where it was promised, and otherwise weak."""

    errors: tuple[float, ...]  # of each subject, the worst first
    column: str  # of the worst

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        if not (automated := view.trial.automation):
            return
        failed = sorted((row for row in automated.by_value if row["exceeded"]), key=_error, reverse=True)
        promised = [row for row in failed if row["column"] == automated.within]
        by_level = {
            Level.BROKEN: [] if automated.overall["exceeded"] else promised,
            Level.WEAK: [row for row in failed if row not in promised],
        }
        for level, rows in by_level.items():
            if rows:
                yield cls(
                    level=level,
                    subject=tuple(f"{row['column']} {row['value']}" for row in rows),
                    limit=automated.rule.max_error,
                    gravity=0.0 if level == Level.BROKEN else _error(rows[0]) - automated.rule.max_error,
                    errors=tuple(map(_error, rows)),
                    column=rows[0]["column"],
                )

    def words(self) -> Words:
        places = list(map("{} ({:.1%})".format, self.subject, self.errors))
        text = f"Accepted cases are wrong beyond the limit of {self._limit} in {first_few(places, LISTED)}."
        wrong = f"too many accepted cases are wrong in {first_few(places, NAMED)}"
        if self.level == Level.BROKEN:
            return Words(text, CALIBRATE_AGAIN, headline=f"No: {wrong}.")
        remedy = f"Calibrate each {self.column} by itself, as nothing is promised there now."
        return Words(text, remedy, (Use("within", self.column),), f"{wrong[0].upper()}{wrong[1:]}.")


class LostClass(OfAutomation):
    """Some classes are accepted as others more often than their ε allows, or the rule does not guard them.

    Its `find` also gives the subclasses, so that no class is named twice. The worst subject comes first.
    """

    lost: float | None  # the share of the first subject that is accepted as another class
    guarded: bool
    others: tuple[tuple[float | None, float], ...] = ()  # `lost` and `limit` of each further subject

    @classmethod
    def _of(cls, rows: list[AcceptedInClass], level: Level) -> Iterator[Self]:
        if rows:
            yield cls(
                level=level,
                subject=tuple(row["name"] for row in rows),
                limit=rows[0]["limit"],
                lost=rows[0]["lost"],
                guarded=rows[0]["guarded"],
                others=tuple((row["lost"], row["limit"]) for row in rows[1:]),
            )

    @classmethod
    def find(cls, view: View) -> Iterator["LostClass"]:
        if not (automated := view.trial.automation):
            return
        costly = automated.costly_classes
        lost = automated.lost_classes
        yield from cls._of([row for row in lost if row["guarded"]], Level.BROKEN)
        unguarded = [row for row in lost if not row["guarded"]]
        yield from cls._of([row for row in unguarded if row in costly], Level.BROKEN)
        yield from MostlyLost._of([row for row in unguarded if row not in costly], Level.BROKEN)
        yield from cls._of([row for row in costly if not row["guarded"] and row not in lost], Level.UNPROVEN)
        if all(row["guarded"] for row in costly):
            yield from _without_guards(automated)
        yield from _mostly_lost(view, automated)

    def _losses(self, most: int) -> str:
        """How much of each subject is accepted as another class, for up to `most` of them."""
        first, *names = self.subject
        losses = f"{self.lost:.1%} of the {first} cases are accepted as another class"
        losses += "" if isinstance(self, MostlyLost) else f", where the limit is {self._limit}"
        more = [f"{name} ({lost:.1%})" for name, (lost, _) in zip(names, self.others, strict=True)]
        return f"{losses}, and too many of {first_few(more, most - 1)}" if more else losses

    def words(self) -> Words:
        names = first_few(self.subject, LISTED)
        remedy = f"Calibrate again with both limits, which guards {names}."
        settings = (Use("max_error", ...), Use("class_epsilon", ...))
        if self.level == Level.UNPROVEN:
            them, limits = ("them", "their own limits") if self.others else ("it", self._limit)
            text = (
                f"The rule for automation was not made to keep {names} to {limits}, "
                f"so it may accept {them} as another class."
            )
            headline = f"Unproven for {first_few(self.subject, NAMED)}: automation does not guard {them}."
            return Words(text, remedy, settings, headline)
        text = f"{self._losses(LISTED)}. That is more than luck can explain."
        headline = f"No: {self._losses(NAMED)}."
        if self.guarded:
            return Words(text, CALIBRATE_AGAIN, headline=headline)
        return Words(text, remedy, settings, headline)


class MostlyLost(LostClass):
    """Over half of a class that has no guard is accepted as another; unproven if that could be luck."""

    def words(self) -> Words:
        if self.level == Level.UNPROVEN:
            return Words(
                f"{self._losses(LISTED)}. So few could be bad luck, but nothing guards them.",
                f"Label more examples of {first_few(self.subject, NAMED)} before you use this rule.",
                headline=f"Unproven for automation: {self._losses(NAMED)}.",
            )
        return Words(
            f"{self._losses(LISTED)}. That is over half, by more than luck can explain.",
            "Do not use this rule. Calibrate again for each class, with enough examples to guard every one.",
            (Use("predictor", "class-conditional"),),
            f"No: {self._losses(NAMED)}.",
        )


class NoGuard(LostClass):
    """Some classes have too few calibration examples for the guard that the others have."""

    level: Level = Level.UNPROVEN
    lost: float | None = None
    guarded: bool = False

    def words(self) -> Words:
        them = "them" if self.subject[1:] else "it"
        return Words(
            too_few_to_guard(self.subject),
            f"Label more examples of {them}.",
            headline=f"Unproven for {first_few(self.subject, NAMED)}: automation does not guard {them}.",
        )


class OtherSets(NoGuard):
    """A saved rule is audited beside larger sets than it was made for."""

    def words(self) -> Words:
        return Words(
            f"{LARGER_SETS}, so beside them every case goes for review.",
            "Calibrate again with these settings.",
            headline="Unproven for automation: its rule was made for smaller sets.",
        )


def _without_guards(automated: Automated) -> Iterator[NoGuard]:
    """The finding for classes that lack the guard which the class-conditional predictor gives to all."""
    named = {row["name"] for row in automated.lost_classes}
    small = tuple(name for name in automated.too_small if name not in named)
    if not automated.usable:
        yield OtherSets(limit=MOST)
    elif small:
        yield NoGuard(subject=small, limit=MOST)


def _mostly_lost(view: View, automated: Automated) -> Iterator[MostlyLost]:
    """Unguarded classes of which over half of all the rows is lost, though the test part does not show it."""
    rows = {row["name"]: row for row in automated.by_class}
    unguarded = [
        label
        for label, name in enumerate(automated.classes)
        if not (rows[name]["guarded"] or rows[name]["exceeded"])
    ]
    shares = view.population.lost_shares(automated.rule) if unguarded else []
    lost = [
        label for label in unguarded if shares[label].hits > max(MOST * shares[label].trials, FEWEST_LOST - 1)
    ]
    lost.sort(key=lambda label: shares[label].at_least(MOST))
    proven = [label for label in lost if shares[label].at_least(MOST) < PROMISED_ALARM_RATE / len(unguarded)]
    for level, labels in {Level.BROKEN: proven, Level.UNPROVEN: lost[len(proven) :]}.items():
        if labels:
            first, *others = (shares[label].value for label in labels)
            yield MostlyLost(
                level=level,
                subject=view.names(labels),
                row_sets=view.class_rows(labels),
                limit=MOST,
                lost=first,
                guarded=False,
                others=tuple((share, MOST) for share in others),
            )
