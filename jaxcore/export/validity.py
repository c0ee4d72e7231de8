"""The Validity page's data, and its figures as CSV and JSON."""

import json
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxcore.analysis.methods import Method
from jaxcore.analysis.study import Study
from jaxcore.calibration.bins import binomial_interval
from jaxcore.conformal.chance import central_counts
from jaxcore.conformal.resplits import draw_test_sets, resplit_errors
from jaxcore.data.tables.text import csv_text
from jaxcore.export.page import Build, Page, Shards

THEORY_BARS = 40


def _overview(study: Study) -> dict[str, Any]:
    tested = study.results[study.lead].audit.class_tested
    # One interval for each count of covered examples, in each size of class.
    sizes, which = np.unique(tested, return_inverse=True)
    hits = np.concatenate([np.arange(size + 1) for size in sizes])
    low, high = binomial_interval(hits, np.repeat(sizes, sizes + 1))
    methods = {}
    for name, (_, audit, chance) in study.results.items():
        methods[name] = {
            "title": study.title(name),
            **{
                field: getattr(audit, field)
                for field in ("error", "mean_size", "empty", "singletons", "covgap", "sscv")
            },
            "chance": chance
            and {field: getattr(chance, field) for field in ("error", "low", "high", "covgap")},
        }
    intervals = {
        "start": ((sizes + 1).cumsum() - sizes - 1)[which],
        "low": np.float32(low),
        "high": np.float32(high),
    }
    return {"methods": methods, "tested": tested, "calibrated": study.class_counts, "intervals": intervals}


def _theory(pmf: Float[np.ndarray, "e counts"]) -> list[dict[str, Any]]:
    """At each ε, the chance of each run of `width` error counts, from `first` on."""
    bars = []
    for row, first, last in zip(pmf, *central_counts(pmf, 0.9999), strict=True):
        width = (last - first) // THEORY_BARS + 1
        mass = np.add.reduceat(row[first : last + 1], np.arange(0, last + 1 - first, width))
        bars.append({"first": first, "width": width, "mass": mass.round(5).tolist()})
    return bars


def _resplits(study: Study, method: Method, drawn: dict[Any, np.ndarray]) -> Int[np.ndarray, "splits e"]:
    pool = np.concatenate([method.calibration, study.parts.test])
    group = np.asarray(method.fitted.groups.of_class)[study.dataset.labels[pool]]
    if method.grouping not in drawn:
        is_test = np.arange(len(pool)) >= len(method.calibration)
        drawn[method.grouping] = draw_test_sets(group, is_test, study.options.resplits, study.options.seed)
    keys, tau = jax.tree.map(lambda values: values[pool], (method.true_keys, method.tau))
    return resplit_errors(keys, group, tau, drawn[method.grouping], len(study.epsilons) - 1)


def validity_shards(study: Study, shown: Int[np.ndarray, " shown"]) -> Shards:
    yield "validity", _overview(study)
    drawn: dict[Any, np.ndarray] = {}
    for name, (outcomes, audit, chance) in study.results.items():
        detail = {
            "sizes": outcomes.sizes[shown],
            "coveredSteps": outcomes.covered[shown].sum(axis=1),
            "classCovered": audit.class_covered,
        }
        if chance:
            errors = _resplits(study, study.methods[name], drawn)
            detail |= {"verdicts": study.verdicts(name), "resplits": errors, "theory": _theory(chance.pmf)}
        yield f"validity-{name}", detail


def validity_downloads(study: Study) -> dict[str, bytes]:
    summary = study.summary(list(range(len(study.epsilons))))
    covered = {
        f"covered {name}": result.audit.class_covered[:, study.step].tolist()
        for name, result in study.results.items()
    }
    by_class = [
        {"class": index, **row, "epsilon": float(study.epsilons[study.step])}
        | {name: counts[index] for name, counts in covered.items()}
        for index, row in enumerate(summary["classes"])
    ]
    return {
        "downloads/validity.json": json.dumps(summary).encode(),
        "downloads/validity.csv": csv_text(summary["methods"]).encode(),
        "downloads/classes.csv": csv_text(by_class).encode(),
    }


def page(build: Build) -> Page:
    return Page("Validity", validity_shards(build.study, build.shown), validity_downloads(build.study))
