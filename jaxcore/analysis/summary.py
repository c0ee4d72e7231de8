"""One trial at one ε as plain values. The text, the JSON, the gate and the Summary page all read these."""

import os
from datetime import UTC, date, datetime
from typing import Any

import numpy as np

from jaxcore.analysis.automation import Automated
from jaxcore.analysis.findings.finding import Finding, headline
from jaxcore.analysis.fixes.labels import Confusions
from jaxcore.analysis.subgroups import TOO_LOW
from jaxcore.analysis.trial import Trial
from jaxcore.analysis.verdicts import worst_classes
from jaxcore.data.run import Run
from jaxcore.errors import InputError, counted, first_few

LISTED = 5
ALWAYS_UNKNOWN = (
    "Other data. The promise holds only for new examples that are like these: another camera, place or "
    "season can break it without warning.",
    "Any one answer. The promise is an average over many examples, not the chance that a given set is right.",
    "Faults in the data. Wrong labels, or training examples that nothing marked, distort every figure here.",
)


def audit_date(given: date | str | None) -> str | None:
    """As given, or as reproducible builds set it. Never the clock's, so that a site's bytes repeat."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        if given:
            return date.fromisoformat(str(given)[:10]).isoformat()
        return datetime.fromtimestamp(int(epoch), UTC).date().isoformat() if epoch else None
    except (ValueError, OverflowError, OSError):
        wrong = f"date must be like 2025-01-31, not {given!r}" if given else f"SOURCE_DATE_EPOCH is {epoch!r}"
        raise InputError(f"The audit's date cannot be read: {wrong}.") from None


def confused_pairs(run: Run) -> list[dict[str, Any]]:
    """The commonest mistakes of the model's top label."""
    rows = Confusions(*(one[:LISTED] for one in Confusions.of(run))).table(run.classes.titles)
    return [
        {key: row[key] for key in ("name", "taken_for", "count")} | {"test": row["examples"]} for row in rows
    ]


def diagnostics(trial: Trial) -> list[dict[str, Any]]:
    """How well the top label finds each class with its own ε, or else the second of two classes."""
    tested, titles, rows = trial.tested, trial.fitted.classes, []
    for label in dict(trial.target.class_epsilon) or ([1] if len(titles) == 2 else []):
        has, called = tested.run.labels == label, tested.run.guesses == label
        among = {"sensitivity": has, "specificity": ~has, "ppv": called, "npv": ~called}
        rows.append(
            {"name": titles[label]}
            | {name: tested.share(has == called, some) for name, some in among.items()}
        )
    return rows


def cannot_show(trial: Trial) -> list[str]:
    """What no audit like this one shows. Each entry begins with a heading, up to its first full stop."""
    tested, grouping = trial.audit.class_tested, trial.fitted.method.grouping
    classes = f"A typical class has {np.median(tested[tested > 0]):,.0f} to test it"
    if untested := np.count_nonzero(tested == 0):
        classes += f", and {untested:,} of {len(tested):,} have none"
    if not grouping.each_class:
        classes = f"The {grouping.name} predictor promises nothing for a single class. {classes}"
    groups = "None was audited, such as a site or an age group, and one can fail while the whole holds."
    if audited := " and ".join(trial.tested.columns):
        groups = f"Only those of {audited} were audited. Another can fail while the whole holds."
    return [*ALWAYS_UNKNOWN, f"Small failures within a class. {classes}.", f"Other groups. {groups}"]


def promise_in_words(trial: Trial, step: int) -> str:
    """What is promised, for a reader who has never heard of ε."""
    method, titles = trial.fitted.method, trial.fitted.classes
    scope = {"class": "for each class", "": "on average over all classes"}.get(
        method.grouping.group, "for each group of like classes"
    )
    scope = "on average over the classes, each of which counts alike" if method.grouping.macro else scope
    scope += f"{',' if method.grouping.macro else ''} in each {method.within}" if method.within else ""
    own = [f"{float(100 * (1 - one)):g} for {titles[y]}" for y, one in method.target.class_epsilon]
    scope += f" ({first_few(own, 3)})" if own else ""
    text = (
        "For each case the model gives a set: a short list of possible answers. "
        "The promise is that the set holds "
        f"the right answer in at least {float(100 * (1 - trial.tested.epsilons[step])):g} of 100 cases, "
        f"{scope}."
    )
    if method.grouping.macro:
        text += " Nothing is promised for one class, or over all cases."
    if method.target.delta:
        text += f" It is made with {100 * (1 - method.target.delta):g}% confidence."
    return f"{text} Each {method.unit} counts once." if method.unit else text


def automation_fields(trial: Trial, step: int, found: Automated | None) -> dict[str, Any] | None:
    if found is None:
        return None
    rule, single = found.rule, trial.singletons(step)
    return {
        **{"max_error": rule.max_error, "delta": rule.delta, "threshold": rule.threshold, **found.overall},
        **{
            "singletons": single["share"],
            "singleton_error": single["error"],
            "ships": bool(trial.automation),
        },
        **{"aim": found.aim, "steps": found.steps(), "results": found.results(trial.fitted.method.unit)},
        **{"by_value": found.by_value, "by_class": found.by_class},
    }


def sets_at(trial: Trial, step: int, findings: list[Finding]) -> dict[str, Any]:
    """The fields that depend on ε."""
    audit, verdict, e = trial.audit, trial.verdicts[step], trial.evidence[step]
    worst = worst_classes(audit.class_coverage[:, step], e.tested, e.readings, e.rates)
    # Calibration evens out coverage, so a hard class shows in its accuracy and its sets' size.
    order = np.lexsort(
        [-e.tested, -trial.class_sizes[:, step], trial.tested.class_accuracy, e.readings != TOO_LOW]
    )
    name, error = (
        "" if verdict.worst_class is None else e.classes[verdict.worst_class],
        trial.singletons(step)["error"],
    )
    return {
        "epsilon": e.epsilon,
        "headline": headline(findings, counted(e.total, f"test {e.noun}"), not e.given_test),
        "findings": [one._asdict() for one in findings],
        "promise": promise_in_words(trial, step),
        "verdict": {
            "answer": str(verdict.answer),
            "reason": verdict.reason,
            "subgroups": verdict.subgroups,
            "worst": name.join(verdict.worst),
            "caution": verdict.caution,
        },
        **{key: float(getattr(audit, key)[step]) for key in ("coverage", "mean_size", "singletons", "empty")},
        "singletons_right": None if error is None else 1 - error,
        "worst_classes": [trial.class_row(y, step) for y in worst[:LISTED].tolist()],
        "hardest_classes": [trial.class_row(y, step) for y in order[e.tested[order] > 0][:LISTED].tolist()],
    }
