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
    """Each model is set against each one before it. The page turns a pair round by itself."""
    studies = build.studies
    wanted = _weak(build)
    populations = [study.population for study in studies]
    pairs = [
        [telling(changes(earlier, later, len(studies) - 1), wanted) for earlier in populations[:place]]
        for place, later in enumerate(populations)
    ]
    yield "compare-changes", pairs
    models = [{**study.model_figures, "guesses": study.test.run.guesses[build.shown]} for study in studies]
    sizes = [
        [{name: difference._asdict() for name, difference in by_method.items()} for by_method in earlier]
        for earlier in size_differences([study.test for study in studies])
    ]
    yield "compare", {"models": models, "differences": sizes, "distances": distances(studies, build.shown)}


def page(build: Build) -> Page | None:
    if not build.studies[1:]:
        return None
    return Page("Compare", _shards(build) if build.study is build.studies[0] else ())
