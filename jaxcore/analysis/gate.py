"""Whether an audit passes: its findings by level, and the user's own limits."""

from jaxcore.errors import InputError, counted
from jaxcore.findings import Finding, Level
from jaxcore.reports.audits import Audits, Check, change_in_words
from jaxcore.reports.fields import CheckRow, Summary
from jaxcore.settings.table import Limits

# The `rule` of a failure, where it is not the finding's kind.
RULES = {"promise": "verdict", "class": "classes", "subgroup": "groups", "slice": "groups"}


def _beside(value: float, limit: float, decimals: int, kind: str) -> str:
    """Format a value as this `kind` ("f" or "%"), with enough decimals to tell it from the limit."""
    while decimals < 8 and f"{value:.{decimals}{kind}}" == f"{limit:.{decimals}{kind}}":
        decimals += 1
    return f"{value:,.{decimals}{kind}}"


def _fails_on(finding: Finding, limits: Limits) -> bool:
    if finding.level == Level.WEAK:
        return limits.check_classes if finding.kind == "class" else limits.check_groups
    return finding.level == Level.BROKEN or limits.require_yes


def _past_limits(summary: Summary, limits: Limits) -> dict[str, str]:
    """A message for each limit that is not met, by its rule.

    A limit must hold with the examples whose removal raised the accuracy, as well as without them.
    """
    messages = {}
    figures = [(summary["mean_size"], summary["top1"], "")]
    if whole := summary["with_set_aside"]:
        with_them = f" with {counted(whole['examples'], 'example')} that the audit set aside"
        figures.append((whole["mean_size"], whole["top1"], with_them))
    size, _, size_with = max(figures, key=lambda figure: figure[0])
    _, top1, top1_with = min(figures, key=lambda figure: figure[1])
    if limits.max_size is not None and size > limits.max_size:
        shown = _beside(size, limits.max_size, 2, "f")
        messages["size"] = f"The mean size is {shown}{size_with}, over {limits.max_size:g}."
    if limits.min_accuracy is not None and top1 < limits.min_accuracy:
        shown = _beside(top1, limits.min_accuracy, 1, "%")
        messages["accuracy"] = f"Top-1 accuracy is {shown}{top1_with}, under {100 * limits.min_accuracy:g}%."
    return messages


def check_models(limits: Limits, models: int) -> None:
    """Refuse --no-worse for a single model. A command calls this before its long run too."""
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
                rule = RULES.get(finding.kind, finding.kind)
                add(_fails_on(finding, limits), *audit, rule, finding.headline)
        for rule, message in _past_limits(summary, limits).items():
            add(True, *audit, rule, message)
    for change in audits.changes:
        if change["verdict"] == "worse" and change["scope"] != "class":
            epsilon = audits.summaries[0]["epsilon"]
            add(limits.no_worse, change["model"], epsilon, "worse", change_in_words(change))
    if failures:
        return Check(False, "Check failed.", failures, remarks)
    but = f", but with {counted(len(remarks), 'finding')} that it was not asked to fail on" if remarks else ""
    return Check(True, f"Check passed{but}.", failures, remarks)
