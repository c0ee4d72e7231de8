"""What every format reads, and the sentences and rows that they share."""

from typing import Any, NamedTuple

from jaxcore.display import Table

Summary = dict[str, Any]
LISTED_SUBGROUPS = 20
DIAGNOSTICS = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
}


class Audits(NamedTuple):
    summaries: list[Summary]  # of the leading method, for each model and ε
    methods: Table  # every method's figures on the first split
    splits: int  # 0 for a saved predictor
    scores_named: bool  # whether the user chose the scores, and so wants to see them all
    date: str | None
    resplits: dict[str, Any] | None = None  # their seeds, and each method's means

    @property
    def table(self) -> Table:
        return self.resplits["methods"] if self.resplits else self.methods

    def where(self, one: dict[str, Any]) -> str:
        """What tells one audit from the others, if there are others."""
        parts = {"model": one["model"], "epsilon": f"ε = {one['epsilon']:g}"}
        return ", ".join(
            text for key, text in parts.items() if len({each[key] for each in self.summaries}) > 1
        )

    def check_lines(self, check: dict[str, Any]) -> list[str]:
        """The gate's message; then its failures or, if it passed, what it let through."""
        listed = check["failures"] or check["remarks"]
        return [
            check["message"],
            *(": ".join(filter(None, [self.where(one), one["message"]])) for one in listed),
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


def with_interval(value: float | None, ends: list[float]) -> str:
    return "–" if value is None else f"{value:.1%} ({ends[0]:.1%} to {ends[1]:.1%})"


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


def verdict_lines(s: Summary) -> list[str]:
    """The verdict's own sentence, unless a finding quotes it."""
    verdict = f"{s['verdict']['answer']}. {s['verdict']['reason']}"
    return [] if any(one["text"] == verdict for one in s["findings"]) else [verdict]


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
    rows = [
        ["Set", "Examples", "Top-1", "Coverage", "Chance allows", "Holds", "Mean size", "Empty", "Test’s p"]
    ]
    if s["macro"]:
        rows[0][3] = "Class mean"
    for row in s.get("shifted", ()):
        labelled, p = ["–"] * 4, "–"
        if row["coverage"] is not None:
            band = f"{row['coverage_low']:.1%}–{row['coverage_high']:.1%}"
            labelled = [f"{row['top1']:.1%}", f"{row['coverage']:.1%}", band, row["answer"]]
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
