"""The Compare page's data. It reads each model's own shards for the rest."""

from jaxcore.analysis.differences import size_differences
from jaxcore.analysis.disagreement import distances
from jaxcore.analysis.fixes.changes import changes, telling
from jaxcore.export.page import Build, Page, Shards

MOST_SUBGROUPS = 24


def _weak(build: Build) -> set[str]:
    """The slices and subgroups that a reader will look for, whether they have changed or not."""
    rows = [row for study in build.studies for row in study.slices() if row["examples"]]
    groups = {f"{row['column']} {row['value']}" for row in build.study.subgroup_table()[:MOST_SUBGROUPS]}
    return {row["name"] for row in rows} | groups


def _shards(build: Build) -> Shards:
    models = [{**one.model_figures, "guesses": one.test.run.guesses[build.shown]} for one in build.studies]
    differences = [
        [{name: found._asdict() for name, found in by_method.items()} for by_method in earlier]
        for earlier in size_differences([study.test for study in build.studies])
    ]
    # Each model against each one before it. The page turns a pair round by itself.
    populations, weak = [one.population for one in build.studies], _weak(build)
    yield (
        "compare-changes",
        [
            [telling(changes(earlier, later, len(populations) - 1), weak) for earlier in populations[:place]]
            for place, later in enumerate(populations)
        ],
    )
    yield (
        "compare",
        {"models": models, "differences": differences, "distances": distances(build.studies, build.shown)},
    )


def page(build: Build) -> Page | None:
    if not build.studies[1:]:
        return None
    return Page("Compare", _shards(build) if build.study is build.studies[0] else ())
