"""Checks of the rule for automation that would ship with a predictor."""

from collections.abc import Iterator
from typing import Any

from jaxcore.analysis.findings.finding import Finding, Level
from jaxcore.analysis.trial import Trial
from jaxcore.errors import first_few

AGAIN = "Do not use this rule. Calibrate it again, on labelled examples like these."


def _error(row: dict[str, Any]) -> float:
    """With units, the worse of the two errors."""
    return max(row["error"], row["examples_error"])


def _places(rows: list[dict[str, Any]], most: int) -> str:
    worst_first = sorted(rows, key=_error, reverse=True)
    return first_few([f"{row['column']} {row['value']} ({_error(row):.1%})" for row in worst_first], most)


def accepted_errors(trial: Trial, step: int) -> Iterator[Finding]:
    """The error among the accepted cases: overall, and in each value of each audited column."""
    if not (found := trial.automation):
        return
    whole, limit = found.overall, f"{100 * found.rule.max_error:g}%"
    failed = [row for row in found.by_value if row["exceeded"]]
    promised = [row for row in failed if row["column"] == found.within]
    if whole["error"] is None:
        text = f"Nothing can go without review at {found.aim}."
        yield Finding("automation", Level.NOTE, text, "More calibration data, or a better model, may help.")
        return
    wrong = f"{_error(whole):.1%} of the cases that are accepted without review are wrong"
    if whole["exceeded"]:
        text = f"{wrong}. That is over the limit of {limit} by more than luck can explain."
        yield Finding("automation", Level.BROKEN, text, AGAIN, f"No: {wrong}, where the limit is {limit}.")
    elif promised:
        text = f"Accepted cases are wrong beyond the limit of {limit} in {_places(promised, 6)}."
        headline = (
            f"No: too many of the cases that are accepted without review are wrong in {_places(promised, 2)}."
        )
        yield Finding("automation", Level.BROKEN, text, AGAIN, headline)
    elif whole["error_high"] >= 2 * found.rule.max_error:
        text = (
            f"{wrong}, but so few were tested that the truth could be {whole['error_high']:.1%}, "
            f"against a limit of {limit}."
        )
        headline = "Not shown for automation: too few accepted cases were tested."
        yield Finding("automation", Level.UNPROVEN, text, "Test on more examples.", headline)
    if others := [row for row in failed if row not in promised]:
        text = f"Accepted cases are wrong beyond the limit of {limit} in {_places(others, 6)}."
        remedy = (
            f"The limit is promised only over all, unless you calibrate with --within {others[0]['column']}."
        )
        headline = f"Yes overall, but too many accepted cases are wrong in {_places(others, 2)}."
        yield Finding("automation", Level.WEAK, text, remedy, headline)


def lost_classes(trial: Trial, step: int) -> Iterator[Finding]:
    """A class with its own ε must not be accepted as another class more often than that."""
    for row in trial.automation.by_class if trial.automation else ():
        name, limit = row["name"], f"{100 * row['epsilon']:g}%"
        remedy = f"Calibrate again with --max-error and --class-epsilon, which guards {name}."
        if row["exceeded"]:
            lost = (
                f"{row['lost']:.1%} of the {name} cases are accepted as another class, "
                f"where the limit is {limit}"
            )
            text = f"{lost}. That is more than luck can explain."
            yield Finding(
                "automation", Level.BROKEN, text, AGAIN if row["guarded"] else remedy, f"No: {lost}."
            )
        elif not row["guarded"]:
            text = (
                f"The rule for automation was not made to keep {name} to {limit}, "
                "so it may accept it as another class."
            )
            yield Finding(
                "automation",
                Level.UNPROVEN,
                text,
                remedy,
                f"Not shown for {name}: automation does not guard it.",
            )
