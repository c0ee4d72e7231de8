"""The Compare page's data. It reads each model's own shards for the rest."""

from typing import Any

import numpy as np

from jaxcore.analysis.differences import size_differences
from jaxcore.analysis.disagreement import distances
from jaxcore.analysis.fixes.changes import changes, subsets, telling
from jaxcore.analysis.study import Study
from jaxcore.export.columns import public_example_names
from jaxcore.export.page import Build, Page, Shards
from jaxcore.reports.audits import MANY_MODELS

MOST_SUBGROUPS = 24


def _weak(build: Build) -> set[str]:
    """The slices and subgroups that a reader will look for, whether they have changed or not."""
    rows = [row for study in build.studies for row in study.slices() if row["examples"]]
    groups = {f"{row['column']} {row['value']}" for row in build.study.subgroup_table()[:MOST_SUBGROUPS]}
    return {row["name"] for row in rows} | groups


def _changed_examples(build: Build, listed: set[str]) -> dict[str, Any]:
    """The examples that some models get right and others wrong, and which lie in each `listed` subset."""
    populations = [study.population for study in build.studies]
    first = populations[0]
    right = np.array([population.right for population in populations])
    rows = np.flatnonzero(right.any(axis=0) & ~right.all(axis=0))
    shown_at = np.zeros(build.study.run.count, int)
    shown_at[build.study.parts.test[build.shown]] = np.arange(1, len(build.shown) + 1)
    public = public_example_names(build.study.run)
    names = build.study.run.row_names
    audited = first.audited_rows(rows)
    return {
        "names": [public[names[row]] for row in audited],
        "labels": first.run.labels[rows],
        "guesses": [population.run.guesses[rows] for population in populations],
        "shownAt": shown_at[audited],
        "subsets": [
            [subset.name, np.flatnonzero(np.isin(rows, subset.rows))]
            for subset in subsets(first)
            if subset.family == "slice" and subset.name in listed and not subset.hidden
        ],
    }


def _figures(study: Study, build: Build) -> dict[str, Any]:
    hardest = [{"name": row["name"], "accuracy": row["accuracy"]} for row in study.summary["hardest_classes"]]
    guesses = study.test.run.guesses[build.shown]
    return {**study.model_figures, "guesses": guesses, "weakest": hardest[0] if hardest else None}


def _shards(build: Build) -> Shards:
    """Each model is set against each one before it. The page turns a pair round by itself."""
    studies = build.studies
    wanted = _weak(build)
    populations = [study.population for study in studies]
    pairs = [
        [telling(changes(earlier, later, len(studies) - 1), wanted) for earlier in populations[:place]]
        for place, later in enumerate(populations)
    ]
    yield "compare-changes", pairs
    listed = {row["name"] for earlier in pairs for rows in earlier for row in rows}
    yield "compare-examples", _changed_examples(build, listed)
    sizes = [
        [{name: difference._asdict() for name, difference in by_method.items()} for by_method in earlier]
        for earlier in size_differences([study.test for study in studies])
    ]
    models = [_figures(study, build) for study in studies]
    yield (
        "compare",
        {"models": models, "differences": sizes, "distances": list(distances(studies, build.shown).T)},
    )


def page(build: Build) -> Page | None:
    studies = build.studies
    if not studies[1:]:
        return None
    accuracies = [study.model_figures["top1"] for study in studies]
    best = sorted(sorted(range(len(studies)), key=accuracies.__getitem__)[-2:])
    shards = _shards(build) if build.study is studies[0] else ()
    return Page("Compare", shards, context={"many": len(studies) >= MANY_MODELS}, settings={"bestPair": best})
