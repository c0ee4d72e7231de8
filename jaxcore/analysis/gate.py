"""Whether an audit passes: the verdict, and the user's own limits."""

from dataclasses import dataclass
from typing import Any

from jaxcore.analysis.verdicts import Answer
from jaxcore.errors import InputError, first_few


def _beside(value: float, limit: float, decimals: int, kind: str) -> str:
    """With enough decimals to tell it from the limit."""
    while decimals < 8 and f"{value:.{decimals}{kind}}" == f"{limit:.{decimals}{kind}}":
        decimals += 1
    return f"{value:,.{decimals}{kind}}"


def _group(row: dict[str, Any]) -> str:
    label = f", {row['label']}" if row["label"] else ""
    return f"{row['column']} {row['value']}{label} ({row['coverage']:.1%})"


@dataclass(frozen=True)
class Gate:
    check: bool = False
    require_yes: bool = False
    check_classes: bool = False
    check_groups: bool = False
    max_size: float | None = None
    min_accuracy: float | None = None

    @property
    def asked(self) -> bool:
        return self != Gate()

    def failures(self, summary: dict[str, Any]) -> list[dict[str, Any]]:
        answer, size, top1 = summary["verdict"]["answer"], summary["mean_size"], summary["top1"]
        found = {}
        if answer == Answer.NO or (self.require_yes and answer != Answer.YES):
            found["verdict"] = f"The verdict is “{answer}”."
        low = [one for one in summary["classes"] if one["verdict"] == "too low"]
        if self.check_classes and low:
            low.sort(key=lambda one: one["coverage"])
            names = [f"{one['name']} ({one['covered']}/{one['test']})" for one in low]
            found["classes"] = f"Covered less than luck can explain: {first_few(names, 5)}."
        if self.check_groups and not summary["subgroups"]:
            raise InputError("--check-groups needs a column to audit: give --by.")
        if self.check_groups and (
            low := [one for one in summary["subgroups"] if one["verdict"] == "too low"]
        ):
            found["groups"] = f"Covered less than luck can explain: {first_few(list(map(_group, low)), 5)}."
        if self.max_size is not None and size > self.max_size:
            found["size"] = (
                f"The mean size is {_beside(size, self.max_size, 2, 'f')}, over {self.max_size:g}."
            )
        if self.min_accuracy is not None and top1 < self.min_accuracy:
            shown = _beside(top1, self.min_accuracy, 1, "%")
            found["accuracy"] = f"Top-1 accuracy is {shown}, under {100 * self.min_accuracy:g}%."
        where = {key: summary[key] for key in ("model", "epsilon")}
        return [where | {"rule": rule, "message": message} for rule, message in found.items()]

    def judge(self, summaries: list[dict[str, Any]]) -> dict[str, Any]:
        """Every model must pass at every ε."""
        failures = [failure for one in summaries for failure in self.failures(one)]
        untold = any(one["verdict"]["answer"] == Answer.TOO_FEW for one in summaries)
        if failures:
            headline = "Check failed."
        elif untold:
            headline = "Check passed, but with too few examples to tell. --require-yes would fail it."
        else:
            headline = "Check passed."
        return {"passed": not failures, "message": headline, "failures": failures}
