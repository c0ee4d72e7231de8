"""From the studies of one or more models to a site."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.cases import shown_places
from jaxcore.analysis.disagreement import most_different
from jaxcore.analysis.options import Options
from jaxcore.analysis.study import Study
from jaxcore.analysis.summary import audit_date
from jaxcore.conformal import CLUSTERED, MARGINAL, PREDICTORS
from jaxcore.data.run import Run
from jaxcore.export import pages, writing
from jaxcore.export.columns import published
from jaxcore.export.page import Build, Edition
from jaxcore.export.pictures import calibration_pictures, pictures_of

SHOWN_LOGITS = 4_000_000
RESPLIT_ROWS, FEWEST_RESPLITS = 10_000_000, 20


def _context(study: Study, shown: Int[np.ndarray, " shown"], title: str | None) -> dict[str, Any]:
    """What the templates may say about this build."""
    run, fitted = study.run, [trial.fitted for trial in study.trials.values()]
    scorings = {one.scoring.score: one.scoring for one in fitted}
    learned = [one for one in fitted if one.method.promise is CLUSTERED and study.fitting.panel]
    return {
        "title": title or run.about.get("title") or "Classifier",
        "about": run.about,
        "model": run.about.get("model") or (run.recipe.title if run.recipe else "Model"),
        "date": audit_date(study.options.date),
        "noun": "image" if run.recipe or run.images else "example",
        "dataset": run,
        "study": study,
        "options": study.options,
        "summary": study.summary,
        "columns": list(study.test.cohort.columns),
        "counts": study.fitting.class_counts,
        "needed": study.options.target().needed(study.options.epsilon),
        "shown": len(shown),
        "given_test": run.is_test is not None,
        "fell_back": not study.options.predictors and fitted[0].method.promise is MARGINAL,
        "steps": len(study.epsilons) - 1,
        "scorings": scorings,
        "scores": {name: scoring.kind for name, scoring in scorings.items()},
        "predictors": {
            name: one.title for name, one in PREDICTORS.items() if any(f.predictor == name for f in fitted)
        },
        "clustering": learned[0].examples - len(study.fitting.panel.calibrating[learned[0].method.id])
        if learned and study.fitting.panel
        else None,
    }


def _settings(study: Study, context: dict[str, Any]) -> dict[str, Any]:
    """What the scripts may know of this build."""
    return {
        **{key: context[key] for key in ("model", "noun", "steps", "predictors")},
        "source": study.model,
        "classes": study.run.classes.titles,
        "scores": {
            name: {
                "title": one.kind.title,
                "scale": one.kind.scale,
                "usesU": one.uses_u,
                "temperature": one.temperature,
            }
            for name, one in context["scorings"].items()
        },
        "smoothed": study.options.smoothed,
        "neverEmpty": study.options.never_empty,
        "tested": len(study.parts.test),
    }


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
) -> None:
    """Write the site of matched studies, each on its options' whole grid of ε."""
    run, parts, options = studies[0].run, studies[0].parts, studies[0].options
    shown, pictured = (
        shown_places(studies[0], most_different(studies)),
        slice(None if images and run.images else 0),
    )
    pictures = (
        pictures_of(run, parts.test[shown][pictured]),
        calibration_pictures(run, parts.calibration[pictured], options),
    )
    public, editions = list(map(published, studies)), []
    build = Build(public[0], shown, *pictures, studies=public, network=network)
    for study in public:
        context = _context(study, shown, title) | {
            "models": [one.model for one in studies] if studies[1:] else []
        }
        editions.append(
            Edition(pages.pages_of(build._replace(study=study)), context, _settings(study, context))
        )
    shards = pages.shard_files(editions)
    if single_file:
        writing.write_file(out, pages.single_file(editions, shards))
    else:
        writing.write_folder(out, chain(pages.folder_files(editions), shards))
