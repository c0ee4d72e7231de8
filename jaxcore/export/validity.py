"""The Validity page's data, and its figures as CSV and JSON."""

import json
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.automation import by_singletons
from jaxcore.analysis.details import class_intervals
from jaxcore.analysis.study import Study
from jaxcore.analysis.verdicts import Verdict
from jaxcore.data.tables.text import csv_text
from jaxcore.export.automation import automation_shard, curve_csv, limits
from jaxcore.export.page import Build, Page, Shards
from jaxcore.export.subgroups import subgroup_shards


def _overview(study: Study, judged: dict[str, list[Verdict]]) -> dict[str, Any]:
    tested = study.results[study.lead].audit.class_tested
    methods = {}
    for name, (_, audit, chance) in study.results.items():
        methods[name] = {
            "title": study.title(name),
            **{
                field: getattr(audit, field)
                for field in ("coverage", "error", "mean_size", "empty", "singletons", "covgap", "sscv")
            },
            "answers": chance and [verdict.answer for verdict in judged[name]],
            "chance": chance
            and {field: getattr(chance, field) for field in ("error", "low", "high", "covgap")},
        }
    return {
        "methods": methods,
        "calibrated": study.class_counts,
        "fewest": study.fewest_in_class,
        "smallest": np.array([row["smallest_epsilon"] for row in study.class_table()]),
        "promised": study.promised_errors(),
        "intervals": class_intervals(tested),
    }


def validity_shards(study: Study, shown: Int[np.ndarray, " shown"]) -> Shards:
    judged = {name: study.judged(name) for name in study.panel.fitted}
    yield "validity", _overview(study, judged)
    yield "automation", automation_shard(study)
    yield from subgroup_shards(study)
    steps = list(range(len(study.epsilons)))
    for name, (outcomes, _, chance) in study.results.items():
        detail = {"sizes": outcomes.sizes[shown], "coveredSteps": outcomes.steps[shown]}
        if chance:
            detail |= {
                "verdicts": [verdict._asdict() for verdict in judged[name]],
                "readings": study.verdicts(name),
                "singletons": [taken._asdict() for taken in by_singletons(study, name, steps)],
                "theory": study.theory[name],
                # Dealing a given test set into the calibration set would hide any shift between them.
                "resplits": study.panel.resplit_errors(name, study.options.resplits, study.epsilons)
                if study.run.is_test is None
                else [],
            }
        yield f"validity-{name}", detail


def validity_downloads(study: Study) -> dict[str, bytes]:
    summary = study.summary(list(range(len(study.epsilons))))
    covered = {
        f"covered {name}": result.audit.class_covered[:, study.step].tolist()
        for name, result in study.results.items()
    }
    own = dict(study.panel.fitted[study.lead].method.target.class_epsilon)
    by_class = [
        {"class": index, **row, "epsilon": float(own.get(index, study.epsilons[study.step]))}
        | {name: counts[index] for name, counts in covered.items()}
        for index, row in enumerate(summary["classes"])
    ]
    return {
        "downloads/validity.json": json.dumps(summary).encode(),
        "downloads/validity.csv": csv_text(summary["methods"]).encode(),
        "downloads/classes.csv": csv_text(by_class).encode(),
        "downloads/risk-coverage.csv": curve_csv(study),
    }


def page(build: Build) -> Page:
    study = build.study
    settings = {
        "limits": limits(study),
        "maxError": study.automation.max_error,
        "subgroups": len(study.subgroup_table()),
    }
    context = {"limits": {limit: f"{100 * limit:g}%" for limit in limits(study)}}
    return Page("Validity", validity_shards(study, build.shown), validity_downloads(study), context, settings)
