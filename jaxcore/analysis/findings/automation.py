"""Findings on the rule for automation that would ship with a predictor."""

from collections.abc import Iterator
from typing import Self

from jaxcore.analysis.findings.view import LISTED, NAMED, Problem, View
from jaxcore.errors import first_few
from jaxcore.findings import Level, Use, Words
from jaxcore.reports.fields import Accepted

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
            yield cls(limit=automated.rule.max_error, aim=automated.aim)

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
            headline="Not shown for automation: too few accepted cases were tested.",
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
                    errors=tuple(map(_error, rows)),
                    column=rows[0]["column"],
                )

    def words(self) -> Words:
        places = list(map("{} ({:.1%})".format, self.subject, self.errors))
        text = f"Accepted cases are wrong beyond the limit of {self._limit} in {first_few(places, LISTED)}."
        wrong = f"too many accepted cases are wrong in {first_few(places, NAMED)}"
        if self.level == Level.BROKEN:
            return Words(text, CALIBRATE_AGAIN, headline=f"No: {wrong}.")
        remedy = f"The limit is promised only over all, unless each {self.column} is calibrated by itself."
        return Words(text, remedy, (Use("within", self.column),), f"Yes overall, but {wrong}.")


class LostClass(OfAutomation):
    """A class with its own ε is accepted as another class too often, or the rule does not guard it."""

    lost: float | None  # the share of the class that is accepted as another
    guarded: bool

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        for row in view.trial.automation.by_class if view.trial.automation else ():
            if row["exceeded"] or not row["guarded"]:
                yield cls(
                    level=Level.BROKEN if row["exceeded"] else Level.UNPROVEN,
                    subject=(row["name"],),
                    limit=row["epsilon"],
                    lost=row["lost"],
                    guarded=row["guarded"],
                )

    def words(self) -> Words:
        (name,) = self.subject
        remedy = f"Calibrate again with both limits, which guards {name}."
        settings = (Use("max_error", ...), Use("class_epsilon", ...))
        if self.level == Level.UNPROVEN:
            text = (
                f"The rule for automation was not made to keep {name} to {self._limit}, "
                "so it may accept it as another class."
            )
            return Words(text, remedy, settings, f"Not shown for {name}: automation does not guard it.")
        lost = f"{self.lost:.1%} of the {name} cases are accepted as another class"
        lost += f", where the limit is {self._limit}"
        text = f"{lost}. That is more than luck can explain."
        if self.guarded:
            return Words(text, CALIBRATE_AGAIN, headline=f"No: {lost}.")
        return Words(text, remedy, settings, f"No: {lost}.")
