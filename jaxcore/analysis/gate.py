"""Whether an audit passes: its findings by level, and the user's own limits."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from jaxcore.analysis.findings.finding import Level
from jaxcore.errors import InputError, counted
from jaxcore.reports.audits import Audits, change_in_words

# The `rule` of a failure, where it is not the finding's kind.
RULES = {"promise": "verdict", "class": "classes", "subgroup": "groups", "slice": "groups"}


class Check(NamedTuple):
    """The gate's answer. `failures` and `remarks` each have a model, an epsilon, a rule and a message."""

    passed: bool
    message: str
    failures: list[dict[str, Any]]
    remarks: list[dict[str, Any]]  # the weak and unproven findings that it was not asked to fail on

    def __bool__(self) -> bool:
        return self.passed


def _beside(value: float, limit: float, decimals: int, kind: str) -> str:
    """A value, with enough decimals to tell it from the limit."""
    while decimals < 8 and f"{value:.{decimals}{kind}}" == f"{limit:.{decimals}{kind}}":
        decimals += 1
    return f"{value:,.{decimals}{kind}}"


@dataclass(frozen=True)
class Gate:
    require_yes: bool = False
    check_classes: bool = False
    check_groups: bool = False
    max_size: float | None = None
    min_accuracy: float | None = None
    no_worse: bool = False

    def __post_init__(self) -> None:
        if not 0 <= (self.max_size or 0) < float("inf") or not 0 <= (self.min_accuracy or 0) <= 1:
            raise InputError("max_size must be a number of labels, and min_accuracy a share from 0 to 1.")

    def _fails_on(self, finding: dict[str, Any]) -> bool:
        if finding["level"] == Level.WEAK:
            return self.check_classes if finding["kind"] == "class" else self.check_groups
        return finding["level"] == Level.BROKEN or self.require_yes

    def _past_limits(self, summary: dict[str, Any]) -> dict[str, str]:
        size, top1, found = summary["mean_size"], summary["top1"], {}
        if self.max_size is not None and size > self.max_size:
            found["size"] = (
                f"The mean size is {_beside(size, self.max_size, 2, 'f')}, over {self.max_size:g}."
            )
        if self.min_accuracy is not None and top1 < self.min_accuracy:
            shown = _beside(top1, self.min_accuracy, 1, "%")
            found["accuracy"] = f"Top-1 accuracy is {shown}, under {100 * self.min_accuracy:g}%."
        return found

    def judge(self, audits: Audits) -> Check:
        """Every model must pass at every ε."""
        failures: list[dict[str, Any]] = []
        remarks: list[dict[str, Any]] = []
        for summary in audits.summaries:
            if self.check_groups and not summary["subgroups"] and not summary["slices_tried"]:
                raise InputError("--check-groups needs pictures or a column to audit: give --by or --within.")
            where = {key: summary[key] for key in ("model", "epsilon")}
            for one in summary["findings"]:
                if one["level"] != Level.NOTE:
                    row = where | {"rule": RULES.get(one["kind"], one["kind"]), "message": one["headline"]}
                    (failures if self._fails_on(one) else remarks).append(row)
            failures += [
                where | {"rule": rule, "message": text} for rule, text in self._past_limits(summary).items()
            ]
        if self.no_worse and not audits.changes:
            raise InputError("--no-worse compares later models with the first, so give two or more.")
        for change in audits.changes:
            if change["verdict"] == "worse" and change["scope"] != "class":
                row = {"model": change["model"], "epsilon": audits.summaries[0]["epsilon"], "rule": "worse"}
                (failures if self.no_worse else remarks).append(row | {"message": change_in_words(change)})
        if failures:
            return Check(False, "Check failed.", failures, remarks)
        but = (
            f", but with {counted(len(remarks), 'finding')} that it was not asked to fail on"
            if remarks
            else ""
        )
        return Check(True, f"Check passed{but}.", failures, remarks)
