"""One trial at one ε as plain values. The text, the JSON, the gate and the Summary page all read these."""

import os
from datetime import UTC, date, datetime

import numpy as np

from jaxcore.analysis.breakdown import Breakdown
from jaxcore.analysis.fixes.labels import Confusions
from jaxcore.analysis.fixes.population import Population
from jaxcore.analysis.trial import Trial
from jaxcore.conformal import Automation
from jaxcore.errors import InputError, first_few
from jaxcore.findings import Finding
from jaxcore.reports.audits import Headline
from jaxcore.reports.fields import AtEpsilon, AutomationFields, ConfusedPair, Diagnostics

LISTED = 5
FEWEST_CONFUSED = 3  # a pair that is confused less often is not listed
# Of two classes, one with such a name is the one to clear, and the other the one to find.
ALL_CLEAR = {"normal", "healthy", "benign", "negative", "good", "ok", "sound", "intact", "background", "none"}
RARER = 0.4  # of two classes, one with less than this share is the one to find
ALWAYS_UNKNOWN = {
    "Other data": "The promise holds only for new examples that are like these: another camera, place or "
    "season can break it without warning.",
    "Any one answer": "The promise is an average over many examples, not the chance that a given set is "
    "right.",
    "Faults in the data": "Every figure is distorted if labels are wrong, or if the model was trained on "
    "some of these examples.",
}


def audit_date(given: date | str | None) -> str | None:
    """The `given` date, or else that of SOURCE_DATE_EPOCH. Never today's, so that a site's bytes repeat."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        if given:
            return date.fromisoformat(str(given)[:10]).isoformat()
        return datetime.fromtimestamp(int(epoch), UTC).date().isoformat() if epoch else None
    except (ValueError, OverflowError, OSError):
        wrong = f"date must be like 2025-01-31, not {given!r}" if given else f"SOURCE_DATE_EPOCH is {epoch!r}"
        raise InputError(f"The audit's date cannot be read: {wrong}.") from None


def confused_pairs(population: Population) -> list[ConfusedPair]:
    """The commonest mistakes of the model's top label."""
    rows = Confusions(*(column[:LISTED] for column in population.confusions)).table(
        population.run.classes.titles
    )
    return [
        {"name": row["name"], "taken_for": row["taken_for"], "count": row["count"], "test": row["examples"]}
        for row in rows
        if row["count"] >= FEWEST_CONFUSED
    ]


def _diagnostics_of(population: Population, label: int) -> Diagnostics:
    has = population.run.labels == label
    called = population.run.guesses == label
    right = has == called
    return {
        "name": population.exam.lead.fitted.classes[label],
        "sensitivity": population.estimate(right, has),
        "specificity": population.estimate(right, ~has),
        "ppv": population.estimate(right, called),
        "npv": population.estimate(right, ~called),
    }


def diagnostics(population: Population) -> list[Diagnostics]:
    """How well the top label finds each class with its own ε; or one of two classes."""
    rates = dict(population.exam.lead.target.class_epsilon)
    labels = sorted(rates, key=rates.__getitem__)
    if not labels and len(population.class_rows) == 2:
        first, second = (name.casefold() in ALL_CLEAR for name in population.run.classes.names)
        is_rare = 0 < len(population.class_rows[0]) < RARER * population.run.count
        labels = [int(first) if first != second else int(not is_rare)]
    return [_diagnostics_of(population, label) for label in labels]


def cannot_show(trial: Trial) -> dict[str, str]:
    """What no audit like this one shows, by topic."""
    tested = trial.audit.class_tested
    classes = f"They can hide among a typical class's {np.median(tested[tested > 0]):,.0f} test examples"
    if 2 * (fewest := tested[tested > 0].min()) < np.median(tested[tested > 0]):
        classes += f". The smallest has only {fewest:,}"
    if untested := np.count_nonzero(tested == 0):
        classes += f". Of the {len(tested):,} classes, {untested:,} have none"
    if not trial.promise.each_class:
        classes += f". The {trial.promise.name} predictor promises nothing for a single class"
    groups = "None was audited, such as a site or an age group, and one can fail while the whole holds."
    if audited := " and ".join(trial.cohort.columns):
        groups = f"Only those of {audited} were audited. Another can fail while the whole holds."
    return ALWAYS_UNKNOWN | {"Small failures within a class": f"{classes}.", "Other groups": groups}


def promise_in_words(trial: Trial, step: int) -> str:
    """What is promised, for a reader who has never heard of ε."""
    method = trial.fitted.method
    scope = method.promise.scope
    if method.within:
        scope += f", in each {method.within}"
    if rates := method.target.class_epsilon:
        by_class = [f"{float(100 * (1 - rate)):g} for {trial.fitted.classes[label]}" for label, rate in rates]
        scope += f" ({first_few(by_class, 3)})"
    cases = float(100 * (1 - trial.cohort.epsilons[step]))
    sentences = [
        "For each case the model gives a set: a short list of possible answers.",
        f"The promise is that the set holds the right answer in at least {cases:g} of 100 cases, {scope}.",
        method.promise.disclaimer,
    ]
    if method.target.delta:
        sentences.append(f"It is made with {100 * (1 - method.target.delta):g}% confidence.")
    if method.unit:
        sentences.append(f"Each {method.unit} counts once.")
    return " ".join(filter(None, sentences))


def automation_fields(trial: Trial, step: int, rule: Automation | None) -> AutomationFields | None:
    """A rule for automation and its results, beside those of the sets of one label."""
    if rule is None:
        return None
    automated = trial.under(rule)
    singletons = trial.singletons(step)
    return {
        "max_error": rule.max_error,
        "delta": rule.delta,
        "threshold": rule.threshold,
        **automated.overall,
        "singletons": singletons.share,
        "singleton_error": singletons.error,
        "ships": bool(trial.automation),
        "aim": automated.aim,
        "steps": automated.steps(),
        "results": automated.results(trial.fitted.method.unit),
        "by_value": automated.by_value,
        "by_class": automated.by_class,
    }


def at_epsilon(breakdown: Breakdown, step: int, findings: list[Finding], headline: Headline) -> AtEpsilon:
    """The fields of a summary that depend on the method and on ε."""
    trial = breakdown.trial
    audit = trial.audit
    verdict = trial.verdicts[step]
    worst, around_name = breakdown.worst_class_words(step)
    singleton_error = trial.singletons(step).error
    return {
        "epsilon": trial.evidence[step].epsilon,
        "headline": str(headline),
        "colour": str(headline.colour),
        "findings": [finding.as_fields() for finding in findings],
        "promise": promise_in_words(trial, step),
        "verdict": {
            "answer": str(verdict.answer),
            "reason": verdict.reason,
            "subgroups": breakdown.subgroups_sentence(step),
            "worst": ("" if worst is None else trial.fitted.classes[worst]).join(around_name),
            "caution": verdict.caution,
        },
        "coverage": float(audit.coverage[step]),
        "mean_size": float(audit.mean_size[step]),
        "singletons": float(audit.singletons[step]),
        "empty": float(audit.empty[step]),
        "singletons_right": None if singleton_error is None else 1 - singleton_error,
        "worst_classes": [
            breakdown.class_row(label, step) for label in breakdown.worst_classes(step)[:LISTED]
        ],
        # Calibration evens out coverage, so a hard class shows in its accuracy.
        "hardest_classes": [
            breakdown.class_row(label, step) for label in breakdown.population.hardest_classes
        ],
    }
