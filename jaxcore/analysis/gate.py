"""Whether an audit passes: its findings by level, and the user's own limits."""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from jaxcore.errors import InputError, counted
from jaxcore.findings import Finding, Level
from jaxcore.reports.audits import Audits, Check, change_in_words
from jaxcore.reports.fields import ChangeRow, CheckRow, Restored
from jaxcore.settings.table import Limits

# The `rule` of a failure, where it is not the finding's kind.
RULES = {"promise": "verdict", "class": "classes", "subgroup": "groups", "slice": "groups"}
# The switches that fail on findings, and what each asks for.
SWITCHES = {
    "require_yes": "no unproven promise",
    "check_classes": "no weak class",
    "check_groups": "no weak group",
}


class Limit(NamedTuple):
    """One limit that the user set, and how a model fared."""

    rule: str
    wanted: str  # as in "right at least 90% of the time"
    failure: str  # a sentence, or empty if the limit is met

    @property
    def on_merit(self) -> bool:
        """Whether a useless model could fail it. A switch asks only that no part is worse than the rest."""
        return self.rule not in SWITCHES


def _beside(value: float, limit: float, decimals: int, kind: str) -> str:
    """Format a value as this `kind` ("f" or "%"), with enough decimals to tell it from the limit."""
    while decimals < 8 and f"{value:.{decimals}{kind}}" == f"{limit:.{decimals}{kind}}":
        decimals += 1
    return f"{value:,.{decimals}{kind}}"


def _switch_for(finding: Finding) -> str | None:
    """The switch under which a finding fails the check. A broken one always does, and a note never."""
    if finding.level == Level.WEAK:
        return "check_classes" if finding.kind == "class" else "check_groups"
    return "require_yes" if finding.level == Level.UNPROVEN else None


def _on_figures(limits: Limits, top1: float, mean_size: float, whole: Restored | None) -> Iterator[Limit]:
    """A limit must hold for the `whole` too, which has the examples whose removal raised the accuracy."""
    sizes = [(mean_size, "")]
    accuracies = [(top1, "")]
    if whole:
        with_them = f" with {counted(whole['examples'], 'example')} that the audit set aside"
        sizes.append((whole["mean_size"], with_them))
        accuracies.append((whole["top1"], with_them))
    if (most := limits.max_size) is not None:
        size, where = max(sizes, key=itemgetter(0))
        failure = f"The mean size is {_beside(size, most, 2, 'f')}{where}, over {most:g}."
        yield Limit(
            "size", f"at most {most:g} label{'s' * (most != 1)} on average", failure if size > most else ""
        )
    if (least := limits.min_accuracy) is not None:
        accuracy, where = min(accuracies)
        failure = f"Top-1 accuracy is {_beside(accuracy, least, 1, '%')}{where}, under {100 * least:g}%."
        wanted = f"right at least {100 * least:g}% of the time"
        yield Limit("accuracy", wanted, failure if accuracy < least else "")


def limits_of(
    limits: Limits,
    top1: float,
    mean_size: float,
    whole: Restored | None,
    findings: Sequence[Finding],
    changes: Sequence[ChangeRow],
) -> list[Limit]:
    """Hold one model to each limit that is set. Its `changes` from another model come the worst first."""
    results = list(_on_figures(limits, top1, mean_size, whole))
    if limits.no_worse and changes:
        worse = (change_in_words(change) for change in changes if change["verdict"] == "worse")
        results.append(Limit("worse", f"no worse than {changes[0]['against']}", next(worse, "")))
    for switch, wanted in SWITCHES.items():
        if getattr(limits, switch):
            failures = (finding.headline for finding in findings if _switch_for(finding) == switch)
            results.append(Limit(switch, wanted, next(failures, "")))
    return results


def check_models(limits: Limits, models: int) -> None:
    """Refuse --no-worse for a single model."""
    if limits.no_worse and models < 2:
        raise InputError("--no-worse compares later models with the first, so give two or more.")


def check_audits(audits: Audits, limits: Limits) -> Check:
    """Hold every model, at every ε, to its findings and to the user's limits."""
    check_models(limits, len({summary["model"] for summary in audits.summaries}))
    failures: list[CheckRow] = []
    remarks: list[CheckRow] = []

    def add(fails: bool, model: str, epsilon: float, rule: str, message: str) -> None:
        row: CheckRow = {"model": model, "epsilon": epsilon, "rule": rule, "message": message}
        (failures if fails else remarks).append(row)

    for summary, findings in zip(audits.summaries, audits.findings, strict=True):
        if limits.check_groups and not summary["subgroups"] and not summary["slices_tried"]:
            raise InputError("--check-groups needs pictures or a column to audit: give --by or --within.")
        audit = summary["model"], summary["epsilon"]
        for finding in findings:
            if finding.level != Level.NOTE:
                switch = _switch_for(finding)
                fails = switch is None or getattr(limits, switch)
                add(fails, *audit, RULES.get(finding.kind, finding.kind), finding.headline)
        for limit in _on_figures(limits, summary["top1"], summary["mean_size"], summary["with_set_aside"]):
            if limit.failure:
                add(True, *audit, limit.rule, limit.failure)
    for change in audits.changes:
        if change["verdict"] == "worse":
            epsilon = audits.summaries[0]["epsilon"]
            add(limits.no_worse, change["model"], epsilon, "worse", change_in_words(change))
    if failures:
        return Check(False, "Check failed.", failures, remarks, limits)
    but = f", but with {counted(len(remarks), 'finding')} that it was not asked to fail on" if remarks else ""
    return Check(True, f"Check passed{but}.", failures, remarks, limits)
