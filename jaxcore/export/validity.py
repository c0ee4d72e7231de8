"""The Validity page's data, and its figures as CSV and JSON."""

import json
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.details import class_intervals
from jaxcore.analysis.study import Study
from jaxcore.analysis.trial import Trial
from jaxcore.data.tables.text import csv_text
from jaxcore.export.automation import automation_shard, curve_csv, rules_of
from jaxcore.export.page import Build, Page, Shards
from jaxcore.export.subgroups import subgroup_shards

CURVES = ("coverage", "error", "mean_size", "empty", "singletons", "covgap", "sscv")


def _overview(study: Study) -> dict[str, Any]:
    methods = {}
    for name, sets in study.sets.items():
        trial = study.trials.get(name)
        methods[name] = {
            "title": sets.title,
            **{field: getattr(sets.audit, field) for field in CURVES},
            **study.thirds.figures(sets.audit),
            "judged_error": trial.judged_error if trial else sets.audit.error,
            "answers": trial and [verdict.answer for verdict in trial.verdicts],
            "chance": trial
            and {field: getattr(trial.chance, field) for field in ("error", "low", "high", "covgap")},
        }
    lead, cases, counts = study.lead, study.test.cohort.cases, study.fitting.class_counts
    return {
        "methods": methods,
        "calibrated": None if counts is None else counts.sum(axis=0),
        "fewest": None if counts is None else counts.min(axis=0),
        "smallest": None
        if counts is None
        else np.array([row["smallest_epsilon"] for row in study.summary["classes"]]),
        "accuracy": study.test.cohort.class_accuracy,
        "promised": np.average(
            lead.rates, axis=0, weights=np.bincount(cases.labels, cases.weights(), len(lead.rates))
        ),
        "intervals": class_intervals(lead.audit.class_tested),
    }


def _detail(study: Study, trial: Trial) -> dict[str, Any]:
    # Dealing a given test set into the calibration set would hide any shift between them.
    panel = study.population.panel
    return {
        "verdicts": [verdict._asdict() for verdict in trial.verdicts],
        "readings": trial.readings,
        "classSizes": np.float32(trial.class_sizes),
        "singletons": [trial.singletons(step)._asdict() for step in range(len(study.epsilons))],
        "theory": trial.theory,
        "resplits": panel.resplit_errors(trial.name, study.options.resplits, study.epsilons) if panel else [],
    }


def validity_shards(study: Study, shown: Int[np.ndarray, " shown"]) -> Shards:
    yield "validity", _overview(study)
    yield "automation", automation_shard(study)
    yield from subgroup_shards(study)
    for name, sets in study.test.sets.items():
        detail = _detail(study, sets) if isinstance(sets, Trial) else {}
        yield (
            f"validity-{name}",
            {"sizes": sets.outcomes.sizes[shown], "coveredSteps": sets.outcomes.steps[shown]} | detail,
        )


def validity_downloads(study: Study) -> dict[str, bytes]:
    listed = list(study.sets.values())
    methods = [
        {"model": study.model, **one.figures(step), **study.thirds.at(one.audit, step)}
        for one in listed
        for step in range(len(study.epsilons))
    ]
    by_class = [
        {"class": label, **row, "epsilon": float(study.lead.rates[label, study.step])}
        | {f"covered {one.name}": int(one.audit.class_covered[label, study.step]) for one in listed}
        | {"model": study.model, "method": study.lead.title}
        for label, row in enumerate(study.summary["classes"])
    ]
    return {
        "downloads/validity.json": json.dumps({**study.summary, "methods": methods}).encode(),
        "downloads/validity.csv": csv_text(methods).encode(),
        "downloads/classes.csv": csv_text(by_class).encode(),
        "downloads/risk-coverage.csv": curve_csv(study, study.model),
    }


def page(build: Build) -> Page:
    study = build.study
    limits, rule = [one.max_error for one in rules_of(study)], study.automation
    macro = sorted(
        {trial.promise.name for trial in study.trials.values() if trial.promise.figure != "coverage"}
    )
    settings = {
        "limits": limits,
        "maxError": rule and rule.max_error,
        "subgroups": len(study.summary["subgroups"]),
        "macro": macro,
        "tails": bool(macro) or study.thirds.unequal,
    }
    context: dict[str, Any] = {"limits": {limit: f"{100 * limit:g}%" for limit in limits}}
    context |= {name: settings[name] for name in ("macro", "tails")}
    return Page("Validity", validity_shards(study, build.shown), validity_downloads(study), context, settings)
