"""All that whoever decides needs of one predictor at one ε. The gate, Markdown and the site read it."""

import os
from collections import Counter
from datetime import UTC, date, datetime
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.automation import share_of
from jaxcore.analysis.study import Result, Study
from jaxcore.analysis.subgroups import READINGS, Subgroups
from jaxcore.analysis.verdicts import Answer, Verdict, worst_classes
from jaxcore.blocks import map_blocks
from jaxcore.calibration.bins import binomial_interval
from jaxcore.conformal import Cases, Predictor
from jaxcore.data.run import Run
from jaxcore.errors import InputError

LISTED = 5
ALWAYS_UNKNOWN = (
    "Other data. The promise holds only for new examples that are like these: another camera, place or "
    "season can break it without warning.",
    "Any one answer. The promise is an average over many examples, not the chance that a given set is right.",
    "Faults in the data. Wrong labels, or examples that the model was trained on, distort every figure here.",
)


class Trial(NamedTuple):
    """One predictor on labelled test examples."""

    run: Run
    test: Int[np.ndarray, " test"]
    cases: Cases
    fitted: Predictor
    epsilons: list[Fraction]
    result: Result
    verdicts: list[Verdict]
    readings: Int[np.ndarray, "k e"]  # places in `READINGS`
    subgroups: Subgroups | None
    true_ranks: Int[np.ndarray, " test"]
    calibrated: int
    warnings: list[str]


def trial_of(study: Study, name: str | None = None) -> Trial:
    name = name or study.lead
    return Trial(
        run=study.run,
        test=study.parts.test,
        cases=study.cases,
        fitted=study.panel.fitted[name],
        epsilons=study.epsilons,
        result=study.results[name],
        verdicts=study.judged(name),
        readings=study.verdicts(name),
        subgroups=study.subgroups(name),
        true_ranks=study.true_ranks,
        calibrated=len(study.parts.calibration),
        warnings=study.warnings,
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


def smallest_sets(study: Study) -> str | None:
    """The title of the method with the smallest sets, among those whose verdict is not No."""
    valid = [name for name in study.panel.fitted if study.judged(name)[study.step].answer != Answer.NO]
    best = min(valid, key=lambda name: study.results[name].audit.mean_size[study.step], default=None)
    return best and study.title(best)


def confused_pairs(run: Run, test: Int[np.ndarray, " test"]) -> list[dict[str, Any]]:
    """The commonest mistakes of the model's top label."""
    labels, titles = run.labels[test], run.classes.titles
    guesses = map_blocks(lambda logits: logits.argmax(axis=1), run.logits, rows=test)
    wrong, tested = guesses != labels, np.bincount(labels).tolist()
    pairs = Counter(zip(labels[wrong].tolist(), guesses[wrong].tolist(), strict=True))
    return [
        {"name": titles[y], "taken_for": titles[guess], "count": pairs[y, guess], "test": tested[y]}
        for y, guess in sorted(pairs, key=lambda pair: (-pairs[pair], tested[pair[0]], pair))[:LISTED]
    ]


def accuracy(true_ranks: Int[np.ndarray, " test"], cases: Cases) -> dict[str, Any]:
    """The interval counts units, where there are any."""
    top1, count = float(np.mean(true_ranks == 1)), len(cases.one_a_unit())
    ends = binomial_interval(np.array([round(top1 * count)]), np.array([count]))
    return {
        "top1": top1,
        "top1_interval": [end.item() for end in ends],
        "top5": float(np.mean(true_ranks <= 5)),
    }


def cannot_show(trial: Trial) -> list[str]:
    """Each begins with a heading, up to its first full stop."""
    tested, fitted = trial.result.audit.class_tested, trial.fitted
    classes = f"A typical class has {np.median(tested[tested > 0]):,.0f} to test it"
    if untested := np.count_nonzero(tested == 0):
        classes += f", and {untested:,} of {len(tested):,} have none"
    if fitted.predictor != "class-conditional":
        classes = f"The {fitted.predictor} predictor promises nothing for a single class. {classes}"
    groups = "None was audited, such as a site or an age group, and one can fail while the whole holds."
    if trial.subgroups:
        audited = " and ".join(dict.fromkeys(trial.subgroups.column))
        groups = f"Only those of {audited} were audited. Another can fail while the whole holds."
    return [*ALWAYS_UNKNOWN, f"Small failures within a class. {classes}.", f"Other groups. {groups}"]


def sets_at(trial: Trial, step: int) -> dict[str, Any]:
    """What depends on ε."""
    (outcomes, audit, _), verdict, titles = trial.result, trial.verdicts[step], trial.fitted.classes
    tested, covered, readings = audit.class_tested, audit.class_covered[:, step], trial.readings[:, step]
    sizes, held = outcomes.at(step)
    single = sizes == 1
    right = share_of(single & held, trial.cases.weights())
    worst = "" if verdict.worst_class is None else titles[verdict.worst_class]
    return {
        "epsilon": float(trial.epsilons[step]),
        "verdict": {
            "answer": str(verdict.answer),
            "reason": verdict.reason,
            "subgroups": verdict.subgroups,
            "worst": worst.join(verdict.worst),
            "caution": verdict.caution,
        },
        **{key: float(getattr(audit, key)[step]) for key in ("coverage", "mean_size", "singletons", "empty")},
        "singletons_right": float(right / audit.singletons[step]) if single.any() else None,
        "worst_classes": [
            {
                "name": titles[y],
                "covered": int(covered[y]),
                "test": int(tested[y]),
                "verdict": READINGS[readings[y]],
            }
            for y in worst_classes(tested, covered, readings)[:LISTED]
        ],
    }


def class_rows(trial: Trial, step: int) -> list[dict[str, Any]]:
    audit = trial.result.audit
    columns = audit.class_tested.tolist(), audit.class_covered[:, step].tolist(), trial.readings[:, step]
    return [
        {
            "name": title,
            "test": tested,
            "covered": covered,
            "coverage": covered / tested if tested else None,
            "verdict": READINGS[reading] if tested else "untested",
        }
        for title, tested, covered, reading in zip(trial.run.classes.titles, *columns, strict=True)
    ]


def summarize(trial: Trial, step: int, model: str) -> dict[str, Any]:
    """Plain values, ready for JSON. docs/formats.md lists the fields."""
    return {
        "model": model,
        "data": trial.run.about.get("title"),
        "method": trial.fitted.method.title,
        "calibration_examples": trial.calibrated,
        "test_examples": len(trial.test),
        **accuracy(trial.true_ranks, trial.cases),
        **sets_at(trial, step),
        "confused": confused_pairs(trial.run, trial.test),
        "cannot_show": cannot_show(trial),
        "warnings": trial.warnings,
        "classes": class_rows(trial, step),
        "subgroups": trial.subgroups.table(step, trial.run.classes.titles) if trial.subgroups else [],
    }
