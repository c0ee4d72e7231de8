"""From the studies of one or more models to a site."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from jaxcore.analysis.cases import shown_places
from jaxcore.analysis.comparison import with_changes
from jaxcore.analysis.disagreement import most_different
from jaxcore.analysis.options import Options
from jaxcore.analysis.study import Study
from jaxcore.analysis.summary import audit_date
from jaxcore.conformal import CLUSTERED, MARGINAL, PREDICTORS, SCORES
from jaxcore.data.run import Run
from jaxcore.export import pages, writing
from jaxcore.export.columns import published
from jaxcore.export.page import Build, Edition
from jaxcore.export.pictures import calibration_pictures, pictures_of

SHOWN_LOGITS = 4_000_000
RESPLIT_ROWS = 10_000_000
FEWEST_RESPLITS = 20


def _spent_on_clusters(study: Study) -> int | None:
    """How many calibration examples fitted the clusters, if this study fitted any."""
    for name, trial in study.trials.items():
        if trial.fitted.method.promise is CLUSTERED and study.fitting.panel:
            return trial.fitted.examples - len(study.fitting.panel.calibrating[name])
    return None


def _edition(build: Build, title: str | None, opening: str) -> Edition:
    """One model's pages, with what their templates and their scripts may know of the build."""
    study = build.study
    run = study.run
    methods = [trial.fitted.method for trial in study.trials.values()]
    scorings = {method.scoring.score: method.scoring for method in methods}
    used = {method.predictor for method in methods}
    for_both = {
        "model": run.about.get("model") or (run.recipe.title if run.recipe else "Model"),
        "noun": "image" if run.recipe or run.images else "example",
        "steps": len(study.epsilons) - 1,
        "predictors": {name: promise.title for name, promise in PREDICTORS.items() if name in used},
    }
    for_templates = {
        "title": title or run.about.get("title") or "Classifier",
        "models": [other.model for other in build.studies] if build.studies[1:] else [],
        "about": run.about,
        "date": audit_date(study.options.date),
        "dataset": run,
        "study": study,
        "options": study.options,
        "summary": study.summary,
        "columns": list(study.test.cohort.columns),
        "counts": study.fitting.class_counts,
        "needed": study.options.target().needed(study.options.epsilon),
        "shown": len(build.shown),
        "given_test": run.is_test is not None,
        "fell_back": not study.options.predictors and methods[0].promise is MARGINAL,
        "scorings": scorings,
        "scores": {name: scoring.kind for name, scoring in scorings.items()},
        "built_in_scores": SCORES,
        "clustering": _spent_on_clusters(study),
    }
    for_scripts = {
        "source": study.model,
        "firstPage": opening,
        "classes": run.classes.titles,
        "scores": {
            name: {
                "title": scoring.kind.title,
                "scale": scoring.kind.scale,
                "meaning": scoring.kind.meaning,
                "topLabel": scoring.kind.top_label,
                "usesU": scoring.uses_u,
                "temperature": scoring.temperature,
            }
            for name, scoring in scorings.items()
        },
        "smoothed": study.options.smoothed,
        "neverEmpty": study.options.never_empty,
        "tested": len(study.parts.test),
    }
    return Edition(pages.pages_of(build), for_both | for_templates, for_both | for_scripts)


def scaled_down(options: Options, runs: Sequence[Run], named: Collection[str]) -> Options:
    """Lower the defaults that would make a large site slow to build or to open. `named` options stay."""
    examples, classes = runs[0].logits.shape
    if "resplits" not in named:
        resplits = max(RESPLIT_ROWS // examples, FEWEST_RESPLITS)
        options = replace(options, resplits=min(options.resplits, resplits))
    if "max_images" not in named and runs[1:]:
        hundreds = max(SHOWN_LOGITS // (len(runs) * classes) // 100, 1)
        options = replace(options, max_images=min(options.max_images, 100 * hundreds))
    return options


def export_site(
    studies: Sequence[Study],
    out: Path,
    title: str | None = None,
    images: bool = True,
    single_file: bool = False,
    network: bytes | None = None,
    opening: str = "summary",
) -> Path:
    """Write the site of matched studies, each on its options' whole grid of ε.

    Returns:
        The file that shows the `opening` page.
    """
    first = studies[0]
    shown = shown_places(first, most_different(studies))
    pictured = slice(None if images and first.run.images else 0)
    pictures = pictures_of(first.run, first.parts.test[shown][pictured])
    behind = calibration_pictures(first.run, first.parts.calibration[pictured], first.options)
    public = list(map(published, studies))
    # What a model changes is found again, as it may name the values of a column that is not shown.
    baseline = next(study for study in public if not study.changes)
    public = [with_changes(study, baseline, len(public) - 1) if study.changes else study for study in public]
    builds = [Build(study, shown, pictures, behind, public, network) for study in public]
    editions = [_edition(build, title, opening) for build in builds]
    shards = pages.shard_files(editions)
    if single_file:
        writing.write_file(out, pages.single_file(editions, shards))
    else:
        writing.write_folder(out, chain(pages.folder_files(editions), shards))
    return out if single_file else out / pages.FILES[opening]
