"""What every format reads, and the sentences and rows that they share."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from jaxcore.conformal import PREDICTORS
from jaxcore.display import Table
from jaxcore.findings import Finding
from jaxcore.reports.fields import ChangeRow, CheckRow, MethodRow, Summary

LISTED_SUBGROUPS = 20
DIAGNOSTICS: dict[Literal["sensitivity", "specificity", "ppv", "npv"], str] = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
}


class Check(NamedTuple):
    """The gate's answer. `failures` and `remarks` each have a model, an epsilon, a rule and a message."""

    passed: bool
    message: str
    failures: list[CheckRow]
    remarks: list[CheckRow]  # the weak and unproven findings that it was not asked to fail on

    def __bool__(self) -> bool:
        return self.passed


class Resplits(NamedTuple):
    seeds: list[int]
    methods: Table[Any]  # each figure's mean, and its deviation as FIGURE_sd


class Audits(NamedTuple):
    summaries: list[Summary]  # of the leading method, for each model and ε
    findings: list[list[Finding]]  # of each summary
    methods: Table[MethodRow]  # every method's figures on the first split
    splits: int  # 0 for a saved predictor
    scores_named: bool  # whether the user chose the scores, and so wants to see them all
    date: str | None
    resplits: Resplits | None = None
    changes: Sequence[ChangeRow] = ()  # each later model against the first: overall, and beyond luck

    @property
    def table(self) -> Table[Any]:
        return self.resplits.methods if self.resplits else self.methods

    def where(self, audit: Summary | CheckRow) -> str:
        """What tells one audit from the others, if there are others."""
        parts = [audit["model"]] if len({one["model"] for one in self.summaries}) > 1 else []
        if len({one["epsilon"] for one in self.summaries}) > 1:
            parts.append(f"ε = {audit['epsilon']:g}")
        return ", ".join(parts)

    def check_lines(self, check: Check) -> list[str]:
        """The gate's message; then its failures or, if it passed, what it let through."""
        listed = check.failures or check.remarks
        return [
            check.message,
            *(": ".join(filter(None, [self.where(row), row["message"]])) for row in listed),
        ]


def change_in_words(row: ChangeRow) -> str:
    """A row of a comparison's changes."""
    verdict = "within luck" if row["verdict"] == "within luck" else f"{row['verdict']} beyond luck"
    where = {"all": f"Against {row['against']}", "class": f"For {row['name']}"}.get(
        row["scope"], f"In {row['name']}"
    )
    return (
        f"{where}, {row['model']} fixes {row['fixed']:,} of {row['examples']:,} examples and breaks "
        f"{row['broken']:,}: "
        f"accuracy goes from {row['before']:.1%} to {row['after']:.1%}, which is {verdict}."
    )


def change_lines(audits: Audits) -> list[str]:
    """For each later model: the change overall, and its strongest few elsewhere."""
    models = dict.fromkeys(row["model"] for row in audits.changes)
    return [
        change_in_words(row)
        for name in models
        for row in [one for one in audits.changes if one["model"] == name][:5]
    ]


def outline(s: Summary) -> str:
    units = (
        f", of {s['calibration_units']:,} and {s['test_units']:,} units"
        if s["calibration_units"] and s["unit"]
        else ""
    )
    return (
        f"{len(s['classes']):,} classes; "
        f"{s['calibration_examples']:,} calibration and {s['test_examples']:,} test examples{units}"
    )


def with_interval(value: float | None, interval: list[float]) -> str:
    return "–" if value is None else f"{value:.1%} ({interval[0]:.1%} to {interval[1]:.1%})"


def merits(s: Summary) -> str:
    """What tells models apart, as coverage does not: accuracy, set size, and how much can be automated."""
    text = (
        f"Top-1 accuracy is {with_interval(s['top1'], s['top1_interval'])}, "
        f"and a set has {s['mean_size']:,.2f} labels on average."
    )
    if not (rule := s["automation"]):
        return text
    limit = f"an error of at most {100 * rule['max_error']:g}%"
    if rule["exceeded"]:
        return (
            f"{text} A rule for {limit} fails here: {rule['examples_error']:.1%} of what it accepts is wrong."
        )
    share = f"{rule['examples_accepted']:.1%} of the cases" if rule["accepted"] else "no case"
    return f"{text} At {limit}, {share} can go without review."


def verdict_lines(s: Summary, findings: list[Finding]) -> list[str]:
    """The verdict's own sentence, unless a finding gives it."""
    told = any("reason" in one.figures and one.kind == "promise" for one in findings)
    return [] if told else [f"{s['verdict']['answer']}. {s['verdict']['reason']}"]


def subgroup_rows(s: Summary) -> list[list[str]]:
    """A header; every value, and those classes within a value that are low; or nothing."""
    found = [row for row in s["subgroups"] if not row["label"] or row["verdict"] != "within chance"]
    rows = [
        [
            f"{row['column']} {row['value']}" + (f", {row['label']}" if row["label"] else ""),
            f"{row['test']:,}",
            f"{row['coverage']:.1%}",
            f"{row['low']:.1%}–{row['high']:.1%}",
            row["verdict"],
        ]
        for row in found[:LISTED_SUBGROUPS]
    ]
    if rest := len(found) - len(rows):
        rows.append([f"and {rest:,} more, which the JSON lists", "", "", "", ""])
    return rows and [
        ["Subgroup", "Units" if s["unit"] else "Tested", "Coverage", "95% interval", "Verdict"],
        *rows,
    ]


def shift_rows(s: Summary) -> list[list[str]]:
    """A header and a row for each set; or nothing."""
    figure = PREDICTORS[s["predictor"]].figure_title
    rows = [["Set", "Examples", "Top-1", figure, "Chance allows", "Holds", "Mean size", "Empty", "Test’s p"]]
    for row in s.get("shifted", ()):
        labelled, p = ["–"] * 4, "–"
        if row["coverage"] is not None:
            band = f"{row['coverage_low']:.1%}–{row['coverage_high']:.1%}"
            labelled = [f"{row['top1']:.1%}", f"{row['coverage']:.1%}", band, row["answer"] or ""]
        if row["p_value"] is not None:
            p = ("differs " if row["differs"] else "") + (
                "<0.001" if row["p_value"] < 0.001 else f"{row['p_value']:.3f}"
            )
        rows.append(
            [
                row["title"],
                f"{row['examples']:,}",
                *labelled,
                f"{row['mean_size']:,.2f}",
                f"{row['empty']:.1%}",
                p,
            ]
        )
    return rows if rows[1:] else []


def automation_lines(s: Summary) -> list[str]:
    """The rule that ships and what it did, under a first line that gives its aim; or nothing."""
    if not (rule := s["automation"]) or not rule["ships"]:
        return []
    lines = [f"Automation at {rule['aim']}:", *rule["steps"], *rule["results"]]
    if rule["singletons"]:
        lines.append(
            f"The sets of one label at ε = {s['epsilon']:g} are {rule['singletons']:.1%} of the cases, "
            f"and {rule['singleton_error']:.1%} of those are wrong. Nothing bounds that by ε."
        )
    return lines
