"""From a dataset, or from plain arrays, to a site."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxcore.analysis import advice
from jaxcore.analysis.cases import shown_places
from jaxcore.analysis.disagreement import most_different
from jaxcore.analysis.evaluation import runs_of_arrays
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import calibration_counts, split_dataset
from jaxcore.analysis.study import Study, run_study
from jaxcore.analysis.summary import audit_date
from jaxcore.conformal import PREDICTORS
from jaxcore.data.in_memory import with_meta
from jaxcore.data.run import Run
from jaxcore.data.shifted_sources import with_shifted_arrays
from jaxcore.export import pages, writing
from jaxcore.export.columns import published
from jaxcore.export.page import Build, Edition
from jaxcore.export.pictures import calibration_pictures, pictures_of

SHOWN_LOGITS = 4_000_000


def _context(study: Study, shown: Int[np.ndarray, " shown"], title: str | None) -> dict[str, Any]:
    """What the templates may say about this build."""
    dataset, panel = study.run, study.panel
    used = {fitted.predictor: len(panel.calibrating[name]) for name, fitted in panel.fitted.items()}
    counts = calibration_counts(dataset, study.parts, study.options)
    small = advice.too_small(counts, dataset.classes.titles, study.options)
    return {
        "title": title or dataset.about.get("title") or "Classifier",
        "about": dataset.about,
        "model": dataset.about.get("model") or (dataset.recipe.title if dataset.recipe else "Model"),
        "date": audit_date(study.options.date),
        "noun": "image" if dataset.recipe or dataset.images else "example",
        "dataset": dataset,
        "study": study,
        "options": study.options,
        "summary": study.summary([]),
        "counts": study.class_counts,
        "needed": study.options.target().needed(study.options.epsilon),
        "shown": len(shown),
        "given_test": dataset.is_test is not None,
        # The pages speak of small classes themselves, at the reader's ε.
        "notices": [warning for warning in study.warnings if warning not in small],
        "fell_back": not study.options.predictors and panel.fitted[study.lead].predictor == "marginal",
        "steps": len(study.epsilons) - 1,
        "scorings": panel.scorings,
        "scores": {name: scoring.kind for name, scoring in panel.scorings.items()},
        "predictors": {name: text for name, text in PREDICTORS.items() if name in used},
        "clustering": len(study.parts.calibration) - used["clustered"] if "clustered" in used else None,
    }


def _settings(study: Study, context: dict[str, Any]) -> dict[str, Any]:
    """What the scripts may know of this build."""
    return {
        **{key: context[key] for key in ("model", "noun", "steps", "predictors")},
        "classes": study.run.classes.titles,
        "scores": {
            name: {
                "title": one.kind.title,
                "scale": one.kind.scale,
                "usesU": one.uses_u,
                "temperature": one.temperature,
            }
            for name, one in study.panel.scorings.items()
        },
        "smoothed": study.options.smoothed,
        "neverEmpty": study.options.never_empty,
        "tested": len(study.parts.test),
    }


def with_room(options: Options, rivals: Sequence[Run]) -> Options:
    """By default, several models of many classes show fewer examples, so that the site stays small."""
    if not rivals:
        return options
    room = SHOWN_LOGITS // ((len(rivals) + 1) * rivals[0].logits.shape[1])
    return replace(options, max_images=min(options.max_images, max(room // 100, 1) * 100))


def export_site(
    dataset: Run,
    out: Path,
    options: Options,
    title: str | None = None,
    images: bool = True,
    single_file: bool = False,
    rivals: Sequence[Run] = (),
    network: bytes | None = None,
) -> Study:
    """Study the dataset, and write its site at `out`. `rivals` are other models' runs, matched to it."""
    writing.check_target(out, single_file)
    epsilons, parts = options.grid(), split_dataset(dataset, options)
    pictured = slice(None if images and dataset.images else 0)
    with ThreadPoolExecutor(1) as background:
        behind = background.submit(calibration_pictures, dataset, parts.calibration[pictured], options)
        studies = [run_study(run, parts, options, epsilons) for run in (dataset, *rivals)]
        shown = shown_places(studies[0], most_different(studies))
        pictures = pictures_of(dataset, parts.test[shown][pictured])
    public, editions = list(map(published, studies)), []
    build = Build(public[0], shown, pictures, behind.result(), studies=public, network=network)
    models = [one.run.about["model"] for one in studies] if rivals else []
    for study in public:
        context = _context(study, shown, title) | {"models": models}
        editions.append(
            Edition(pages.pages_of(build._replace(study=study)), context, _settings(study, context))
        )
    shards = pages.shard_files(editions)
    if single_file:
        writing.write_file(out, pages.single_file(editions, shards))
    else:
        writing.write_folder(out, chain(pages.folder_files(editions), shards))
    return studies[0]


def build_site(
    logits: Any,
    labels: Any,
    out: str | PathLike[str],
    *,
    test_logits: Any = None,
    test_labels: Any = None,
    class_names: Any = None,
    names: Any = None,
    images: Any = None,
    kind: str = "auto",
    label_base: int | None = None,
    meta: Any = None,
    title: str | None = None,
    single_file: bool = False,
    shifted: Any = None,
    **options: Any,
) -> Path:
    """One call from arrays to a site; returns the page to open.

    `logits` may be a dictionary of several models' by name.
    They may be probabilities, and `labels` may be class names. With `test_logits` and `test_labels`
    nothing is split. `names` and `images` (paths) have an entry per row, the test rows last.
    `meta` maps a column's name, for `unit`, `within` and `by`, to an entry per row; or is a data frame.
    `options` are the fields of `jaxcore.analysis.options.Options`.
    """
    settings = Options.of(options)
    arrays = logits, labels, test_logits, test_labels, class_names, names, images, kind, label_base
    runs = with_shifted_arrays(runs_of_arrays(*arrays), shifted, kind, label_base)
    run, *rivals = (with_meta(one, meta) for one in runs.values())
    settings = settings if "max_images" in options else with_room(settings, rivals)
    export_site(run, Path(out), settings, title, single_file=single_file, rivals=rivals)
    return Path(out) if single_file else Path(out) / pages.FILES["explore"]
