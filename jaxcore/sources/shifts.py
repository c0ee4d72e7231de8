"""The shifted sets of a run: its corrupted test images, and further sets of the user's."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from jaxcore.analysis.options import Options
from jaxcore.columns import folded
from jaxcore.data.examples import Examples
from jaxcore.data.images.corruptions import KINDS, SEVERITIES, Corruption
from jaxcore.data.run import CLEAN, Run
from jaxcore.data.source import Source
from jaxcore.errors import InputError, check_choice
from jaxcore.findings import note
from jaxcore.screening.groups import COPIES, with_unit
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.including import only_included
from jaxcore.sources.opening import holds_images, holds_logits_of_images, open_run
from jaxcore.sources.photos import run_photos
from jaxcore.threads import Progress

log = logging.getLogger(__name__)


def corruptions(given: str | Sequence[str] | None) -> tuple[str, ...]:
    """The kinds that `--corrupt` names."""
    kinds = [given] if isinstance(given, str) else list(given or ())
    for kind in kinds:
        check_choice("corruption", kind, [*KINDS, "all", "none"])
    return tuple(KINDS) if "all" in kinds else tuple(kind for kind in dict.fromkeys(kinds) if kind != "none")


def check_shifts(source: Source, corrupt: Sequence[str], shifted: Mapping[str, Source]) -> None:
    """Refuse corruptions and shifted sets that cannot work, before the long run."""
    has_model = holds_images(source) or holds_logits_of_images(source)
    taken = {CLEAN, *KINDS}
    for name, other in shifted.items():
        if not name.strip() or name.casefold() in taken:
            raise InputError(
                f"A shifted set cannot be called {name!r}. Each needs a name of its own, "
                f"and none of {', '.join([CLEAN, *KINDS])}."
            )
        taken.add(name.casefold())
        paths = () if other.held else (other.path, other.labels)
        if lost := [path for path in paths if path and not path.exists()]:
            raise InputError(f"{lost[0]}: no such folder or file.")
        if holds_images(other) and not has_model:
            raise InputError(
                f"{source.path} holds only a model's outputs, so there is no model to run on the images of "
                f"{other.path}. Give that model's outputs on them."
            )
    if corrupt and not has_model:
        raise InputError(
            f"--corrupt runs the model again, but {source.path} holds only its outputs. Give the images "
            "and --model, or your own outputs on corrupted images with --shifted."
        )


def corrupted(
    test: Run, like: Classifier, kinds: Sequence[str], seed: int, source: Source, progress: Progress
) -> Iterator[Run]:
    """The test images under each kind of damage, at each severity."""
    if kinds and not test.images:
        raise InputError(f"--corrupt needs the images themselves, and {source.path} has none.")
    asked = [Corruption(kind, severity, seed) for kind in kinds for severity in SEVERITIES]
    listing = Examples(labels=None, classes=like.known, names=test.names, images=test.images, meta=test.meta)
    for number, corruption in enumerate(asked, 1):
        log.info("Corruption %d of %d: %s, %s.", number, len(asked), corruption.kind, corruption.wording)
        run = run_photos(listing, like, replace(source, skip_unreadable=False), progress, corruption)
        if len(changed := np.flatnonzero(np.not_equal(run.digests or [], test.digests or []))):
            raise InputError(
                f"{(test.images or [])[changed[0]]} has changed since its logits were computed. "
                "Start from the images again."
            )
        yield replace(run, labels=test.labels, condition=corruption.kind)


def open_shifted(
    name: str, source: Source, run: Run, like: Classifier, options: Options, progress: Progress
) -> Run:
    """A shifted set of the user's, with or without labels."""
    shifted = only_included(open_run(source, like=like, labelled=None, progress=progress), source)
    for column in filter(None, (options.unit, options.within)):
        try:
            with_unit(shifted, options.unit).column(column)
        except InputError:
            raise InputError(
                f"The promise rests on each example's {column}, which the shifted set {name} lacks. Add that "
                "column to its outputs, or to a table for --shifted-labels."
            ) from None
    # A labelled set is screened later.
    shared = {"images": set(shifted.digests or ()) & set(run.digests or ())} if shifted.labels is None else {}
    if options.unit and folded(options.unit) != COPIES:
        cells = with_unit(shifted, options.unit).column(options.unit)
        units = set(cells).difference(shifted.row_names)
        shared[f"values of {options.unit}"] = units.intersection(run.column(options.unit))
    for what, both in shared.items():
        if both:
            note(f"{name}: {len(both):,} {what} are in the audited set too, which can hide a shift.", name)
    return replace(shifted, condition=name, edges=run.edges, shifted=(), is_test=None)
