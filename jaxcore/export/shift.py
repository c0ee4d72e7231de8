"""The Shift page: corrupted test images and the user's shifted sets, the mix of classes, and repairs."""

import io
from collections.abc import Iterator
from typing import Any

from PIL import Image

from jaxcore.analysis.exam import Exam
from jaxcore.analysis.shift import mix, recalibration, specimens, stream
from jaxcore.analysis.shift.details import Details
from jaxcore.analysis.study import Study
from jaxcore.analysis.verdicts import Answer
from jaxcore.data.images.corruptions import KINDS
from jaxcore.data.images.reading import pixels_for
from jaxcore.data.tables.text import csv_text
from jaxcore.export.page import Build, Page
from jaxcore.export.pictures import pictures_of
from jaxcore.shift.exchangeability import LEVEL


def _pictures(details: Details) -> list[bytes]:
    """Where the test images were corrupted, these are the very pixels that the model saw."""
    run = details.run
    if not run.images:
        return []
    if not run.recipe or not (run.corruption or details is details.clean):
        return pictures_of(run, details.shown)
    pictures = []
    for image in (run.images[row] for row in details.shown):
        pixels, file = pixels_for(run.recipe, image.read(), image), io.BytesIO()
        Image.fromarray(run.corruption(pixels) if run.corruption else pixels).save(file, "WEBP", quality=90)
        pictures.append(file.getvalue())
    return pictures


def _opening(study: Study) -> dict[str, Any]:
    """The set to open on: one that fails, if any does. The user's own come first, and then the milder."""
    labelled = [one for one in study.shifted if one.run.labels is not None]
    failed = [one for one in labelled if one.lead.verdicts[study.step].answer == Answer.NO]

    def rank(one: Exam) -> tuple[int, float]:
        return abs(one.run.corruption.severity - 2) if one.run.corruption else -1, one.lead.audit.coverage[
            study.step
        ]

    first = min(failed, key=rank, default=study.shifted[0])
    return {
        "name": first.name,
        "severity": first.run.corruption.severity if failed and first.run.corruption else 2,
    }


def _shards(study: Study, choices: dict[str, Any], pictures: bool) -> Iterator[tuple[str, Any]]:
    seed = study.options.seed
    rows = specimens.telling_rows(
        study.test.run, [one.run for one in study.shifted if one.run.corruption], seed
    )
    clean = Details(study.test, rows, seed)
    sets = [clean] + [
        Details(one, rows if one.run.corruption else specimens.seeded_rows(one.run, seed), seed, clean)
        for one in study.shifted
    ]
    yield (
        "shift",
        {
            "sets": [one.overview() for one in sets],
            "gamma": float(stream.GAMMA),
            "falseAlarm": stream.FALSE_ALARM,
        },
    )
    for place, one in enumerate(sets):
        yield f"shift-pictures-{place}", _pictures(one) if pictures else []
    for score in dict.fromkeys(one.fitted.scoring.score for one in study.trials.values()):
        mixes = {name: mix.mix_sides(study, score, chosen) for name, chosen in choices.items()}
        yield (
            f"shift-{score}",
            {"mixes": mixes, "recalibrations": [one.recalibrations[score] for one in sets]},
        )
    for name in study.trials:
        yield f"shift-{name}", [one.under(name) for one in sets]


def page(build: Build) -> Page | None:
    study = build.study
    if not study.run.shifted:
        return None
    predictors = {one.fitted.predictor for one in study.trials.values()}
    choices = mix.class_choices(study) if predictors.issuperset(mix.COMPARED) else {}
    titles, tested = study.run.classes.titles, study.lead.audit.class_tested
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
    return Page(
        "Shift",
        _shards(study, choices, bool(build.pictures)),
        {
            "downloads/shift.csv": csv_text(
                [{**row, "model": study.model} for row in study.shift_table()]
            ).encode()
        },
        {"shift": about},
        {
            "shift": {
                "names": list(names),
                "shares": shares,
                "labelled": recalibration.LABELS,
                "opening": _opening(study),
            }
        },
    )
