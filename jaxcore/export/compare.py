"""The Compare page's data. It reads each model's own shards for the rest."""

from jaxcore.analysis.differences import size_differences
from jaxcore.analysis.disagreement import distances
from jaxcore.export.page import Build, Page, Shards


def _shards(build: Build) -> Shards:
    models = [one.model_figures | {"guesses": one.test.run.guesses[build.shown]} for one in build.studies]
    differences = [
        [{name: found._asdict() for name, found in by_method.items()} for by_method in earlier]
        for earlier in size_differences(build.studies)
    ]
    yield (
        "compare",
        {"models": models, "differences": differences, "distances": distances(build.studies, build.shown)},
    )


def page(build: Build) -> Page | None:
    if not build.studies[1:]:
        return None
    return Page("Compare", _shards(build) if build.study is build.studies[0] else ())
