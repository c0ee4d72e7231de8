"""Opening a labelled batch for a saved predictor."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxcore.analysis.options import Options
from jaxcore.analysis.predictions import no_model_for
from jaxcore.analysis.saved import suited
from jaxcore.commands.inputs import open_run
from jaxcore.commands.messages import progress
from jaxcore.commands.rivals import Entry, holds_images
from jaxcore.conformal import Predictor
from jaxcore.data.classes import Classes, imagenet, to_indices
from jaxcore.data.examples import Examples
from jaxcore.data.files import check_file
from jaxcore.data.listing import list_images
from jaxcore.data.run import Run
from jaxcore.data.source import Source
from jaxcore.data.store import is_store
from jaxcore.errors import InputError
from jaxcore.model.extract import run_model
from jaxcore.model.loading import model_of

log = logging.getLogger(__name__)
# What a saved predictor leaves open. `scores` may hand it the user's own function.
OPEN = ("epsilon", "never_empty", "delta", "class_epsilon", "scores", "unit", "within", "by", "date")
FLAGS = {"predictors": "predictor", "randomized": "no-randomize"}


def load_as_it_is(path: Path, entries: list[Entry], options: Options, **others: object) -> Predictor:
    """Refuse whatever would split, calibrate or compare, rather than ignore it."""
    if entries[1:]:
        raise InputError("--load-predictor takes one SOURCE, and the one model that it was calibrated with.")
    check_file(path, 2**31)
    own = [score for score in options.scores if callable(score)]
    fitted, plain = Predictor.load(path, own[0] if own else None), Options()
    given = {name: value != getattr(plain, name) for name, value in vars(options).items() if name not in OPEN}
    others |= {"score": len(own) < len(options.scores), "within": options.within and not fitted.strata}
    for name, value in (given | others | {"test": entries[0].source.test}).items():
        if value:
            flag = FLAGS.get(name, name).replace("_", "-")
            raise InputError(f"--load-predictor audits {path} as it is, so --{flag} does not apply.")
    return fitted.aimed(
        **{name: one for name in ("delta", "class_epsilon") if (one := getattr(options, name))}
    )


def _labelled(source: Source, fitted: Predictor) -> Examples:
    """Images with the labels of the predictor's classes, of which a batch may hold only some."""
    classes, known = Classes(list(fitted.classes)), imagenet()
    if fitted.columns and max(fitted.columns) < len(known.names):
        known = known.subset(fitted.columns)
    classes = known if known.titles == classes.names else classes
    listing = list_images(source if classes.ids else replace(source, classes="own"))
    names, rows = listing.classes.ids or listing.classes.names, listing.row_names
    texts, places = [names[y] for y in listing.labels], {name: y for y, name in enumerate(classes.names)}
    if set(texts) <= set(places):
        labels = np.array([places[text] for text in texts])
    else:
        labels = to_indices(texts, classes, lambda row: f"{source.path}, {rows[row]}", source.label_base, "")
    return replace(listing, labels=labels, classes=classes)


def _from_images(source: Source, fitted: Predictor, model: object) -> Run:
    """Through the predictor's own model and head, so that nothing is fitted."""
    if fitted.recipe is None:
        raise no_model_for(source.path)
    listing, loaded = _labelled(source, fitted), model_of(fitted.recipe, model)
    if not (results := list(run_model(loaded, listing.images or [], source.skip_unreadable, progress))):
        raise InputError(f"None of the images in {source.path} can be read.")
    places, digests, values = zip(*results, strict=True)
    logits = fitted.head.logits(np.stack(values)) if fitted.head else np.stack(values)
    kept = replace(listing.take(list(places)), digests=list(digests))
    return Run(**vars(kept), logits=np.asarray(fitted.own_columns(logits)), recipe=fitted.recipe)


def open_batch(entry: Entry, fitted: Predictor, model_given: bool) -> Run:
    source = entry.source
    if holds_images(source.path):
        return _from_images(source, fitted, entry.model.model if model_given else None)
    if fitted.head and is_store(source.path):
        raise InputError(
            f"{source.path} has a head of its own, not the predictor's. Give the images themselves."
        )
    return suited(open_run(source, entry.model, Options()), fitted, str(source.path))
