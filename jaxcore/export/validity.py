"""The Validity page's data, and its figures as CSV and JSON."""

import json
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.details import class_intervals
from jaxcore.analysis.findings.weak import MOST_SLICES
from jaxcore.analysis.study import Study
from jaxcore.analysis.subgroups import ALL_CLASSES, Coverages, Subgroups
from jaxcore.analysis.trial import Trial
from jaxcore.data.tables.text import csv_text
from jaxcore.export.automation import automation_shard, curve_csv, rules_of
from jaxcore.export.columns import public_name
from jaxcore.export.page import Build, Page, Shards

CURVES = ("coverage", "error", "mean_size", "empty", "singletons", "covgap", "sscv")
CHANCE_CURVES = ("error", "low", "high", "covgap")


def _overview(study: Study) -> dict[str, Any]:
    """Every method's curves over ε, and what is known of each class under any method."""
    methods = {}
    for name, sets in study.sets.items():
        trial = study.trials.get(name)
        methods[name] = {
            "title": sets.title,
            **{field: getattr(sets.audit, field) for field in CURVES},
            **study.thirds.curves(sets.audit),
            "rare_intervals": study.thirds.rare_intervals(sets.audit),
            "judged_error": trial.judged_error if trial else sets.audit.error,
            "answers": trial and [verdict.answer for verdict in trial.verdicts],
            "chance": trial and {field: getattr(trial.chance, field) for field in CHANCE_CURVES},
        }
    cases = study.test.cohort.cases
    counts = study.fitting.class_counts
    smallest = [row["smallest_epsilon"] for row in study.summary["classes"]]
    class_weights = np.bincount(cases.labels, cases.weights(), len(study.lead.rates))
    return {
        "methods": methods,
        "calibrated": None if counts is None else counts.sum(axis=0),
        "fewest": None if counts is None else counts.min(axis=0),
        "smallest": None if counts is None else np.array(smallest),
        "accuracy": np.array([right.value or 0.0 for right in study.population.class_accuracy]),
        "promised": np.average(study.lead.rates, axis=0, weights=class_weights),
    }


def _coverages(coverages: Coverages | Subgroups, study: Study) -> dict[str, Any]:
    """How some classes or subgroups are covered at each ε, with a table of their intervals."""
    return {
        "tested": coverages.tested,
        "intervals": class_intervals(coverages.tested),
        "covered": np.rint(coverages.covered).astype(int),
        "weighed": coverages.covered if study.options.unit else None,
        "readings": coverages.readings,
    }


def _weak_slices(study: Study, trial: Trial, step: int) -> list[dict[str, Any]]:
    rows = study.population.slice_table(trial, step, MOST_SLICES) if study.population.slices else []
    return [{"name": row["name"], "coverage": row["coverage"], "examples": row["examples"]} for row in rows]


def _slice_images(study: Study, shown: Int[np.ndarray, " shown"]) -> list[dict[str, Any]]:
    """The shown examples in each slice that is weak under some method and ε."""
    population = study.population
    places = {
        place
        for trial in (study.trials.values() if population.slices else ())
        for step in range(len(study.epsilons))
        for place in population.misses(trial).weak_slices(step)[:MOST_SLICES]
    }
    rows = study.parts.test[shown]
    return [
        {"name": weak.name, "images": np.flatnonzero(np.isin(rows, population.audited_rows(weak.rows)))}
        for weak in (population.slices[place] for place in sorted(places))
        if not weak.hidden
    ]


def _detail(study: Study, trial: Trial) -> dict[str, Any]:
    # Dealing a given test set into the calibration set would hide any shift between them.
    panel = study.population.panel
    breakdown = study.breakdown(trial)

    def verdict_at(step: int) -> dict[str, Any]:
        label, words = breakdown.worst_class_words(step)
        parts = {"worst_class": label, "worst": words, "subgroups": breakdown.subgroups_sentence(step)}
        return trial.verdicts[step]._asdict() | parts

    return {
        "verdicts": list(map(verdict_at, range(len(study.epsilons)))),
        "classes": _coverages(breakdown.classes, study),
        "slices": [_weak_slices(study, trial, step) for step in range(len(study.epsilons))],
        "classSizes": np.float32(trial.class_sizes),
        "singletons": [trial.singletons(step)._asdict() for step in range(len(study.epsilons))],
        "theory": trial.theory,
        "resplits": panel.resplit_errors(trial.name, study.options.resplits, study.epsilons) if panel else [],
    }


def _subgroup_shards(study: Study) -> Shards:
    """Which subgroups there are, and then their figures under each method."""
    for name, trial in study.trials.items():
        if not (groups := study.breakdown(trial).subgroups):
            return
        if trial is study.lead:
            yield (
                "subgroups",
                {"column": groups.column, "value": groups.value, "label": groups.label - ALL_CLASSES},
            )
        order = np.array([groups.order(step) for step in range(len(study.epsilons))])
        yield f"subgroups-{name}", _coverages(groups, study) | {"order": order}


def _shards(study: Study, shown: Int[np.ndarray, " shown"]) -> Shards:
    yield "validity", _overview(study)
    yield from (
        (f"automation-{name}", automation_shard(study, trial)) for name, trial in study.trials.items()
    )
    yield from _subgroup_shards(study)
    for name, sets in study.test.sets.items():
        outcomes = {"sizes": sets.outcomes.sizes[shown], "coveredSteps": sets.outcomes.steps[shown]}
        yield f"validity-{name}", outcomes | (_detail(study, sets) if isinstance(sets, Trial) else {})


def _downloads(study: Study) -> dict[str, bytes]:
    summary = study.summary
    listed = list(study.sets.values())
    methods = [
        {"model": study.model, **sets.figures(step), **study.thirds.at(sets.audit, step)}
        for sets in listed
        for step in range(len(study.epsilons))
    ]
    by_class = [
        {"class": label, **row, "epsilon": float(study.lead.rates[label, study.step])}
        | {f"covered {sets.name}": int(sets.audit.class_covered[label, study.step]) for sets in listed}
        | {"model": study.model, "method": study.lead.title}
        for label, row in enumerate(summary["classes"])
    ]
    # A subject may be an absolute path, and even the heading of a column that no flag names may be private.
    findings = [{**one, "subject": list(map(public_name, one["subject"]))} for one in summary["findings"]]
    columns = [column for column in summary["columns"] if study.population.may_show(column["name"])]
    fields = {**summary, "findings": findings, "columns": columns, "methods": methods}
    return {
        "downloads/validity.json": json.dumps(fields).encode(),
        "downloads/validity.csv": csv_text(methods).encode(),
        "downloads/classes.csv": csv_text(by_class).encode(),
        "downloads/risk-coverage.csv": curve_csv(study),
    }


def page(build: Build) -> Page:
    study = build.study
    limits = [rule.max_error for rule in rules_of(study, study.lead)]
    promises = {trial.promise for trial in study.trials.values()}
    macro = sorted(promise.name for promise in promises if promise.figure != "coverage")
    tails = bool(macro) or study.thirds.unequal
    settings = {
        "limits": limits,
        "maxError": study.automation and study.automation.max_error,
        "subgroups": len(study.summary["subgroups"]),
        "macro": macro,
        "tails": tails,
        "slices": _slice_images(study, build.shown),
        "methodsNamed": bool(study.options.scores or study.options.predictors),
    }
    context = {"limits": {limit: f"{100 * limit:g}%" for limit in limits}, "macro": macro, "tails": tails}
    return Page("Validity", _shards(study, build.shown), _downloads(study), context, settings)
