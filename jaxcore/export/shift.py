"""The Shift page: corrupted test images and the user's shifted sets, the mix of classes, and repairs."""

import io
from itertools import chain
from typing import Any

import numpy as np
from jaxtyping import Int
from PIL import Image

from jaxcore.analysis.exam import Exam
from jaxcore.analysis.shift import details, mix, recalibration, specimens, stream
from jaxcore.analysis.study import Study
from jaxcore.analysis.verdicts import Answer
from jaxcore.data.images.corruptions import KINDS
from jaxcore.data.images.reading import pixels_for
from jaxcore.data.tables.text import csv_text
from jaxcore.export.page import Build, Page, Shards
from jaxcore.export.pictures import pictures_of
from jaxcore.shift.exchangeability import LEVEL


def _pictures(exam: Exam, rows: Int[np.ndarray, " few"], is_clean: bool) -> list[bytes]:
    """Pictures of some rows. Of the clean and the corrupted test images, the pixels that the model saw."""
    run = exam.run
    if not run.images:
        return []
    if not run.recipe or not (run.corruption or is_clean):
        return pictures_of(run, rows)
    pictures = []
    for image in (run.images[row] for row in rows):
        pixels = pixels_for(run.recipe, image.read(), image)
        file = io.BytesIO()
        Image.fromarray(run.corruption(pixels) if run.corruption else pixels).save(file, "WEBP", quality=90)
        pictures.append(file.getvalue())
    return pictures


def _opening(study: Study, overviews: dict[Exam, dict[str, Any]]) -> dict[str, Any]:
    """The set to open on: one that fails, if any does.

    The user's own come first, then those whose stream raises the alarm after its change, then the milder.
    """
    labelled = [exam for exam in study.shifted if exam.run.labels is not None]
    failed = [exam for exam in labelled if exam.lead.verdicts[study.step].answer == Answer.NO]

    def rank(exam: Exam) -> tuple[bool, bool, int, float]:
        corruption = exam.run.corruption
        caught = (overviews[exam]["alarm"] or 0) > overviews[exam]["change"]
        from_moderate = abs(corruption.severity - 2) if corruption else 0
        return bool(corruption), not caught, from_moderate, exam.lead.audit.coverage[study.step]

    first = min(failed, key=rank, default=study.shifted[0])
    severity = first.run.corruption.severity if failed and first.run.corruption else 2
    return {"name": first.name, "severity": severity}


def _shown_rows(study: Study) -> dict[Exam, Int[np.ndarray, " few"]]:
    """The examples that are seen one by one, of the clean set and then of each shifted one."""
    seed = study.options.seed
    clean = study.test
    corrupted = [exam.run for exam in study.shifted if exam.run.corruption]
    # The corrupted sets show the same examples as the clean one.
    shown = dict.fromkeys([clean, *study.shifted], specimens.telling_rows(clean.run, corrupted, seed))
    for exam in study.shifted:
        if not exam.run.corruption:
            shown[exam] = specimens.seeded_rows(exam.run, seed)
    return shown


def _shards(
    study: Study,
    shown: dict[Exam, Int[np.ndarray, " few"]],
    choices: dict[str, np.ndarray],
    with_pictures: bool,
) -> Shards:
    seed = study.options.seed
    clean = study.test
    for place, (exam, rows) in enumerate(shown.items()):
        yield f"shift-pictures-{place}", _pictures(exam, rows, exam is clean) if with_pictures else []
    repairs = [recalibration.recalibrations(exam, seed) for exam in shown]
    for score in repairs[0]:
        mixes = {name: mix.mix_sides(study, score, chosen) for name, chosen in choices.items()}
        yield f"shift-{score}", {"mixes": mixes, "recalibrations": [by_score[score] for by_score in repairs]}
    for name in study.trials:
        yield f"shift-{name}", [details.under(name, clean, exam, rows, seed) for exam, rows in shown.items()]


def page(build: Build) -> Page | None:
    study = build.study
    if not study.run.shifted:
        return None
    predictors = {trial.fitted.predictor for trial in study.trials.values()}
    choices = mix.class_choices(study) if predictors.issuperset(mix.COMPARED) else {}
    titles = study.run.classes.titles
    tested = study.lead.audit.class_tested
    names = {one.name: KINDS[one.name].title if one.run.corruption else one.name for one in study.shifted}
    grown = {
        name: titles[int(name)] if name.isdigit() else f"The {chosen.sum():,} hardest classes"
        for name, chosen in choices.items()
    }
    shares = [[name, tested[chosen].sum() / tested.sum()] for name, chosen in choices.items()]
    about = {
        "names": names,
        "grown": grown,
        "kinds": {name: KINDS[name] for name in names if name in KINDS},
        "draws": recalibration.DRAWS,
        "gamma": float(stream.GAMMA),
        "level": LEVEL,
    }
    shown = _shown_rows(study)
    seed = study.options.seed
    overviews = {exam: details.overview(study.test, exam, rows, seed) for exam, rows in shown.items()}
    settings = {
        "names": list(names),
        "shares": shares,
        "labelled": recalibration.LABELS,
        "opening": _opening(study, overviews) | {"grow": mix.most_telling(study, choices)},
    }
    table = [{**row, "model": study.model} for row in study.shift_table()]
    files = {"downloads/shift.csv": csv_text(table).encode()}
    sets = {"sets": list(overviews.values()), "gamma": float(stream.GAMMA), "falseAlarm": stream.FALSE_ALARM}
    shards = chain([("shift", sets)], _shards(study, shown, choices, bool(build.pictures)))
    return Page("Shift", shards, files, {"shift": about}, {"shift": settings})
