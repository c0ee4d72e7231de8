"""What every format reads, and the sentences and rows that they share."""

from collections.abc import Sequence
from enum import StrEnum
from itertools import groupby, islice
from typing import Any, Literal, NamedTuple

from jaxcore.conformal import PREDICTORS
from jaxcore.display import Table
from jaxcore.errors import percent
from jaxcore.findings import Finding, Level
from jaxcore.reports.fields import ChangeRow, CheckRow, Counts, MethodRow, Summary
from jaxcore.settings.table import Limits

LISTED_SUBGROUPS = 20
MANY_MODELS = 4  # from so many, as in a training run, each model gets only a row
FATES = {
    "audited": "audited",
    "head": "for a head",
    "training": "seen in training",
    "calibration": "seen in calibration",
    "copy": "copied",
    "dropped": "dropped",
    "unshared": "not shared",
    "unknown": "of no known class",
}
DIAGNOSTICS: dict[Literal["sensitivity", "specificity", "ppv", "npv"], str] = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
}


class Colour(StrEnum):
    """How a headline is shown, from the worst down."""

    RED = "red"  # a finding is broken, or a limit fails
    AMBER = "amber"  # a finding is unproven or weak
    NEUTRAL = "neutral"  # nothing is wrong, but nobody has said what is good enough
    GREEN = "green"  # the user's limits are met

    @property
    def rank(self) -> int:
        return list(Colour).index(self)


# In a table of models. An amber one stands at the level of its worst finding.
STANDINGS = {Colour.RED: "fails", Colour.GREEN: "meets its limits", Colour.NEUTRAL: ""}


class Headline(NamedTuple):
    """The answer, in the order in which it is said."""

    decision: str  # a failure, or the limits that were met; or empty
    figures: str  # what the model does
    warning: str  # the worst unproven and weak findings, unless a failure leads
    colour: Colour

    def __str__(self) -> str:
        return " ".join(filter(None, self[:3]))


class Check(NamedTuple):
    """The gate's answer. `failures` and `remarks` each have a model, an epsilon, a rule and a message."""

    passed: bool
    message: str
    failures: list[CheckRow]
    remarks: list[CheckRow]  # the weak and unproven findings that it was not asked to fail on
    limits: Limits

    def __bool__(self) -> bool:
        return self.passed


class Resplits(NamedTuple):
    seeds: list[int]
    methods: Table[Any]  # each figure's mean, and its deviation as FIGURE_sd


class Audits(NamedTuple):
    summaries: list[Summary]  # of the leading method, for each model and ε
    findings: list[list[Finding]]  # of each summary
    headlines: list[Headline]  # of each summary
    methods: Table[MethodRow]  # every method's figures on the first split
    splits: int  # 0 for a saved predictor
    scores_named: bool  # whether the user chose the scores, and so wants to see them all
    methods_named: bool  # whether the user chose any score or predictor, and so wants their table
    date: str | None
    resplits: Resplits | None = None
    changes: Sequence[ChangeRow] = ()  # each later model against the first: overall, and beyond luck

    @property
    def table(self) -> Table[Any]:
        return self.resplits.methods if self.resplits else self.methods

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(summary["model"] for summary in self.summaries))

    @property
    def best(self) -> int:
        """The place of the first summary with the highest accuracy."""
        return max(range(len(self.summaries)), key=lambda place: self.summaries[place]["top1"])

    def where(self, audit: Summary | CheckRow) -> str:
        """The model, the ε or both: whichever tells one audit from the others. Empty if it is alone."""
        names = [audit["model"]] if self.models[1:] else []
        if len({summary["epsilon"] for summary in self.summaries}) > 1:
            names.append(f"ε = {audit['epsilon']:g}")
        return ", ".join(names)

    def without_logged(self) -> "Audits":
        """For a command, which has printed some notes as warnings already."""
        return self._replace(findings=[[one for one in each if not one.logged] for each in self.findings])

    def has_said(self, sentence: str) -> bool:
        """Whether a headline holds a sentence, which it may have made into a clause."""
        return any(sentence[1:-1] in str(headline) for headline in self.headlines)

    def check_lines(self, check: Check) -> list[str]:
        """The gate's message; then its failures or, if it passed, what it let through."""
        rows = check.failures or check.remarks
        return [check.message, *(": ".join(filter(None, [self.where(row), row["message"]])) for row in rows)]


def change_in_words(row: ChangeRow) -> str:
    """A sentence on what one model fixes and breaks, against another."""
    verdict = "within luck" if row["verdict"] == "within luck" else f"{row['verdict']} beyond luck"
    openings = {"all": f"Against {row['against']}", "class": f"For {row['name']}"}
    opening = openings.get(row["scope"], f"In {row['name']}")
    if row["examples"] is None:  # A site hides the figures of a column that it does not show.
        return f"{opening}, {row['model']} is {verdict}."
    return (
        f"{opening}, {row['model']} fixes {row['fixed']:,} of {row['examples']:,} examples and breaks "
        f"{row['broken']:,}: accuracy goes from {row['before']:.1%} to {row['after']:.1%}, "
        f"which is {verdict}."
    )


def change_lines(audits: Audits, most: int = 5) -> list[str]:
    """For each later model, up to `most` changes: overall, then its worst regressions, then its gains."""
    by_model = groupby(audits.changes, lambda row: row["model"])
    return [change_in_words(row) for _, rows in by_model for row in islice(rows, most)]


def fresh_change_lines(audits: Audits, most: int = 5) -> list[str]:
    """Those of the `change_lines` that no headline gives."""
    return [line for line in change_lines(audits, most) if not audits.has_said(line)]


def model_rows(audits: Audits) -> list[list[str]]:
    """The cells of a table with a row for each model and ε, header first."""
    rows = [["Model", "Accuracy", "Set size", "Coverage", "Weakest class", "Standing"]]
    for summary, findings, headline in zip(audits.summaries, audits.findings, audits.headlines, strict=True):
        weakest = [f"{row['name']} {percent(row['accuracy'] or 0)}" for row in summary["hardest_classes"][:1]]
        standing = STANDINGS.get(headline.colour, findings[0].level if findings else "")
        figures = f"{summary['top1']:.1%}", f"{summary['mean_size']:,.2f}", f"{summary['coverage']:.1%}"
        rows.append([audits.where(summary), *figures, "".join(weakest), standing])
    return rows


def tally(counts: Counts) -> str:
    """Where the examples went, as in "90 found = 63 audited + 27 for a head"; "" if all are audited."""
    numbers: dict[str, Any] = dict(counts)
    terms = [f"{numbers[key]:,} {fate}" for key, fate in FATES.items() if numbers[key]]
    return f"{counts['found']:,} found = {' + '.join(terms)}" if terms[1:] else ""


def outline(summary: Summary) -> str:
    """The size of an audit, as in "3 classes; 800 calibration and 200 test examples"."""
    sizes = f"{summary['calibration_examples']:,} calibration and {summary['test_examples']:,} test examples"
    if summary["calibration_units"] and summary["unit"]:
        sizes += f", of {summary['calibration_units']:,} and {summary['test_units']:,} units"
    return "; ".join(filter(None, [f"{len(summary['classes']):,} classes", sizes, tally(summary["counts"])]))


def with_interval(value: float | None, interval: list[float]) -> str:
    return "–" if value is None else f"{value:.1%} ({interval[0]:.1%} to {interval[1]:.1%})"


def accuracy_line(summary: Summary, findings: list[Finding]) -> str:
    """The interval of accuracy, and the hardest class unless a finding is about it."""
    low, high = summary["top1_interval"]
    text = f"Its accuracy has a 95% interval of {low:.1%} to {high:.1%}."
    named = {
        name for one in findings if one.kind == "class" and one.level == Level.WEAK for name in one.subject
    }
    for row in summary["hardest_classes"][: len(summary["classes"]) > 2]:
        if row["name"] not in named:
            text += (
                f" It is lowest for {row['name']}: {percent(row['accuracy'] or 0)} of {row['examples']:,}."
            )
    return text


def verdict_lines(summary: Summary, findings: list[Finding]) -> list[str]:
    """The verdict's own sentence, unless a finding gives it."""
    if any(finding.states_verdict and not finding.condition for finding in findings):
        return []
    return [f"{summary['verdict']['answer']}. {summary['verdict']['reason']}"]


def class_rows(summary: Summary) -> list[list[str]]:
    """The cells of a table of the hardest classes, header first."""
    rows = [["Class", "Examples", "Accuracy", "Set size", "Coverage"]]
    for row in summary["hardest_classes"]:
        size = "–" if row["mean_size"] is None else f"{row['mean_size']:,.2f}"
        coverage = "–" if row["coverage"] is None else f"{row['coverage']:.1%}"
        coverage += f", {row['verdict']}" if row["verdict"] in ("low", "too low") else ""
        rows.append([row["name"], f"{row['examples']:,}", f"{row['accuracy']:.1%}", size, coverage])
    return rows


def subgroup_rows(summary: Summary) -> list[list[str]]:
    """The cells of a table of subgroups, header first: every value, and the low classes within them."""
    listed = [row for row in summary["subgroups"] if not row["label"] or row["verdict"] != "within chance"]
    rows = [
        [
            f"{row['column']} {row['value']}" + (f", {row['label']}" if row["label"] else ""),
            f"{row['test']:,}",
            f"{row['coverage']:.1%}",
            f"{row['low']:.1%}–{row['high']:.1%}",
            row["verdict"],
        ]
        for row in listed[:LISTED_SUBGROUPS]
    ]
    if rest := len(listed) - len(rows):
        rows.append([f"and {rest:,} more, which the JSON lists", "", "", "", ""])
    header = ["Subgroup", "Units" if summary["unit"] else "Tested", "Coverage", "95% interval", "Verdict"]
    return [header, *rows] if rows else []


def shift_rows(summary: Summary) -> list[list[str]]:
    """The cells of the table of shifted sets, header first. Empty if there are none."""
    figure = PREDICTORS[summary["predictor"]].figure_title
    rows = [["Set", "Examples", "Top-1", figure, "Chance allows", "Holds", "Mean size", "Empty", "Test’s p"]]
    for row in summary.get("shifted", ()):
        labelled = ["–"] * 4
        test = "–"
        if row["coverage"] is not None:
            band = f"{row['coverage_low']:.1%}–{row['coverage_high']:.1%}"
            labelled = [f"{row['top1']:.1%}", f"{row['coverage']:.1%}", band, row["answer"] or ""]
        if row["p_value"] is not None:
            test = "<0.001" if row["p_value"] < 0.001 else f"{row['p_value']:.3f}"
            test = f"differs {test}" if row["differs"] else test
        sizes = f"{row['mean_size']:,.2f}", f"{row['empty']:.1%}"
        rows.append([row["title"], f"{row['examples']:,}", *labelled, *sizes, test])
    return rows if rows[1:] else []


def automation_lines(summary: Summary) -> list[str]:
    """Sentences on the rule that ships: its aim, its steps and its results. Empty if none ships."""
    if not (rule := summary["automation"]) or not rule["ships"]:
        return []
    lines = [f"Automation at {rule['aim']}:", *rule["steps"], *rule["results"]]
    if rule["singletons"]:
        lines.append(
            f"The sets of one label at ε = {summary['epsilon']:g} are {rule['singletons']:.1%} of the "
            f"cases, and {rule['singleton_error']:.1%} of those are wrong. Nothing bounds that by ε."
        )
    return lines
