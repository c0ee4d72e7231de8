"""The Shift page: corrupted test images and the user's shifted sets, the mix of classes, and repairs."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from PIL import Image

from jaxcore.analysis.shift import mix, recalibration, specimens, stream
from jaxcore.analysis.shift.details import Details
from jaxcore.analysis.shift.findings import with_clean
from jaxcore.analysis.study import Study
from jaxcore.data.images.corruptions import KINDS
from jaxcore.data.images.reading import pixels_for
from jaxcore.data.tables.text import csv_text
from jaxcore.export.page import Build, Page
from jaxcore.export.pictures import pictures_of
from jaxcore.shift.exchangeability import LEVEL


def _pictures(study: Study, details: Details) -> list[bytes]:
    """Where the test images were corrupted, these are the very pixels that the model saw."""
    one, recipe = details.one, study.run.recipe
    if not one.images:
        return []
    if not recipe or not (one.corruption or details is details.clean):
        return pictures_of(replace(study.run, images=one.images, digests=one.digests), details.shown)
    pictures = []
    for image in (one.images[row] for row in details.shown):
        pixels, file = pixels_for(recipe, image.read(), image), io.BytesIO()
        Image.fromarray(one.corruption(pixels) if one.corruption else pixels).save(file, "WEBP", quality=90)
        pictures.append(file.getvalue())
    return pictures


def _shards(study: Study, choices: dict[str, Any], pictures: bool) -> Iterator[tuple[str, Any]]:
    (first, *others), seed = with_clean(study), study.options.seed
    rows = specimens.telling_rows(first, [one for one in others if one.corruption], seed)
    clean = Details(study, first, rows)
    sets = [clean] + [
        Details(study, one, rows if one.corruption else specimens.seeded_rows(one, seed), clean)
        for one in others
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
        yield f"shift-pictures-{place}", _pictures(study, one) if pictures else []
    for score in study.panel.scorings:
        mixes = {name: mix.mix_sides(study, score, chosen) for name, chosen in choices.items()}
        yield (
            f"shift-{score}",
            {"mixes": mixes, "recalibrations": [one.recalibrations[score] for one in sets]},
        )
    for name in study.panel.fitted:
        answers = clean.answers(name)
        yield f"shift-{name}", [one.under(name, answers) for one in sets]


def page(build: Build) -> Page | None:
    study = build.study
    if not study.run.shifted:
        return None
    predictors = {fitted.predictor for fitted in study.panel.fitted.values()}
    choices = mix.class_choices(study) if predictors.issuperset(mix.COMPARED) else {}
    titles, tested = study.run.classes.titles, study.results[study.lead].audit.class_tested
    names = {one.name: KINDS[one.name].title if one.corruption else one.name for one in study.run.shifted}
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
        {"downloads/shift.csv": csv_text(study.shift_table()).encode()},
        {"shift": about},
        {"shift": {"names": list(names), "shares": shares, "labelled": recalibration.LABELS}},
    )
