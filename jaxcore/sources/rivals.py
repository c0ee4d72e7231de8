"""One model's source or several, as named runs of the same examples, each with its shifted sets."""

import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import split_dataset, with_ranges
from jaxcore.data.run import Run
from jaxcore.data.schema.further import check_roles, schema_text, with_roles, with_schema
from jaxcore.data.source import Source
from jaxcore.data.store import is_store
from jaxcore.data.unknown import unknown_codes
from jaxcore.errors import InputError
from jaxcore.findings import InputNote, collecting, note
from jaxcore.model.loading import check_extra, model_of
from jaxcore.model.options import ModelOptions
from jaxcore.screening.rows import used_traces
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.including import only_included
from jaxcore.sources.loaders import for_corruption
from jaxcore.sources.matching import matched
from jaxcore.sources.opening import given_model, holds_images, holds_loader, open_run, runs_model
from jaxcore.sources.screened import Checks, refuse_false_confidence, screened
from jaxcore.sources.shifts import check_shifts, corrupted, open_shifted
from jaxcore.sources.training import measured_pictures
from jaxcore.threads import Progress

log = logging.getLogger(__name__)


def named(given: Any) -> tuple[str | None, Any]:
    """Split NAME=THING in two. The name is None for anything else, and for a file such as epoch=3.npz."""

    def exists(path: str) -> bool:
        return os.path.exists(re.sub(r"(?<=\.py):\w+$", "", path))

    parts = re.fullmatch(r"([^=]+)=(.+)", str(given)) if isinstance(given, str | Path) else None
    # A name may have a slash, as ViT-B/16 does, unless what comes before that is a folder.
    if not parts or exists(str(given)) or os.path.isdir(os.path.dirname(parts[1])):
        return None, given
    return parts[1].strip(), type(given)(parts[2])


def _short_names(paths: list[str]) -> list[str]:
    """A name for each path: its last part without the suffix, or as much more as tells them apart."""
    whole = [Path(os.path.abspath(path) if os.path.exists(path) else path).parts or ("",) for path in paths]
    bare = [(*parts[:-1], re.sub(r"\.[A-Za-z][A-Za-z0-9]*$|^timm:", "", parts[-1])) for parts in whole]
    for depth in range(1, max(map(len, whole), default=0) + 1):
        for choice in (bare, whole):
            names = ["/".join(parts[-depth:]) for parts in choice]
            if len(set(names)) == len(set(whole)):
                return names
    return paths


@dataclass(frozen=True)
class Entry:
    """One model that is to be audited: its source, and the shifted sets that are asked for."""

    name: str | None
    source: Source
    model: ModelOptions
    corrupt: Sequence[str] = ()
    shifted: Mapping[str, Source] = field(default_factory=dict)

    @property
    def origin(self) -> str:
        """What it is called, unless it has a name."""
        model = self.model.model
        if not runs_model(self.source):
            return "Model" if self.source.held else str(self.source.path)
        return str(
            model if isinstance(model, str | Path) else getattr(model, "__name__", type(model).__name__)
        )

    @property
    def given_model(self) -> Any:
        return given_model(self.model)


def _store_of(source: Source) -> Path | None:
    return source.path if not source.held and is_store(source.path) else source.store


def _with_own_training(checks: Checks, runs: Iterable[Run], source: Source, progress: Progress) -> Checks:
    """With the data's own training split among what --trained-on gives, if any of the `runs` has one."""
    for pictures in filter(None, (run.trained for run in runs)):
        measured = measured_pictures(pictures, _store_of(source), "the training split", progress)
        return replace(checks, trained_on=(*checks.trained_on, measured))
    return checks


def _with_shifts(run: Run, entry: Entry, options: Options, checks: Checks, progress: Progress) -> Run:
    """The run with the shifted sets that its entry asks for. Their logits are kept in its store."""
    if not entry.corrupt and not entry.shifted:
        return run
    source = entry.source
    like = Classifier.of_run(run, entry.given_model)
    store = _store_of(source)
    with collecting() as notes:
        opened = [
            open_shifted(name, replace(shifted, store=store), run, like, entry.model, options, progress)
            for name, shifted in entry.shifted.items()
        ]
    test_rows = split_dataset(run, options).test
    used = options.saved or used_traces(run, test_rows)

    def screened_set(shifted: Run) -> Run:
        if shifted.labels is None:
            return shifted
        try:
            runs = {"": with_schema(shifted, options.unit)}
            own = _with_own_training(replace(checks, corrections=()), [shifted], source, progress)
            return screened(runs, source, own, options, used)[""]
        except InputError as error:
            raise InputError(f"The shifted set {shifted.condition}: {error}") from None

    given = list(map(screened_set, opened))
    test = run.take(test_rows.tolist())
    if entry.corrupt and source.held and holds_loader(source):
        like = for_corruption(like, source.held.outputs, entry.model)
    damaged = corrupted(test, like, entry.corrupt, options.seed, replace(source, store=store), progress)
    return replace(run, shifted=(*damaged, *given)).with_notes(notes)


def ready(
    runs: dict[str, Run], entries: list[Entry], options: Options, checks: Checks, progress: Progress
) -> dict[str, Run]:
    """Opened runs, matched row for row and screened, each with its shifted sets."""
    source = entries[0].source
    with collecting() as notes:
        runs = matched(runs)
        checks = _with_own_training(checks, runs.values(), source, progress)
    schemas = tuple(column for run in runs.values() for column in run.schema)
    check_roles(replace(next(iter(runs.values())), schema=schemas), source.roles)
    runs = {
        name: with_schema(with_roles(run, source.roles), options.unit).with_notes(notes)
        for name, run in runs.items()
    }
    for text in filter(None, dict.fromkeys(map(schema_text, runs.values()))):
        log.info("%s", text)
    runs = screened(runs, source, checks, options, options.saved, progress)
    runs = {name: with_ranges(run, options) for name, run in runs.items()}
    for run in runs.values():
        refuse_false_confidence(run, options)
    return {
        name: _with_shifts(run, entry, options, checks, progress)
        for (name, run), entry in zip(runs.items(), entries, strict=True)
    }


def _idle_unknown_labels(run: Run, source: Source) -> list[InputNote]:
    """A note for each label of --unknown that no example has."""
    found = (
        [run.unknown.classes.names[label] for label in np.unique(run.unknown.labels)] if run.unknown else []
    )
    with collecting() as notes:
        for label, code in zip(
            source.unknown_labels, unknown_codes(source.unknown_labels, found), strict=True
        ):
            if not code:
                note(f"--unknown {label} has no effect, as no example has that label.", "--unknown")
    return notes


def _check_model(run: Run, entry: Entry) -> None:
    """Refuse a --model that did not give the stored logits, as the audit would be taken for that model's."""
    if not run.recipe:
        return
    try:
        model_of(run.recipe, entry.given_model)
    except InputError as error:
        raise InputError(
            f"{entry.source.path} holds the logits of {run.recipe.title}, and --model is not that model. "
            f"To audit another, give the images. {error}"
        ) from error


def open_runs(entries: list[Entry], options: Options, progress: Progress) -> dict[str, Run]:
    """Each entry's run by its name. For a saved predictor, every example is a test."""
    short = iter(_short_names([entry.origin for entry in entries if not entry.name]))
    names = [entry.name or next(short) for entry in entries]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Two models are called {twice[0]}. Name each, as in old=a.npz or --model old=a.onnx."
        )
    for entry in entries:
        if entries[1:] and not entry.source.held and not entry.source.path.exists():
            raise InputError(f"{entry.source.path} does not exist.")
        check_shifts(entry.source, entry.corrupt, entry.shifted)
        if entry is not entries[0] and holds_images(entry.source) and entry.given_model is not None:
            check_extra(entry.given_model)  # before the first model's long run
    names_stored_model = not any(runs_model(entry.source) for entry in entries)
    runs = {}
    for name, entry in zip(names, entries, strict=True):
        like = Classifier.of_predictor(options.saved, entry.given_model) if options.saved else None
        try:
            run = open_run(entry.source, entry.model, options, like=like, progress=progress)
            run = only_included(run, entry.source)
        except InputError as error:
            raise (InputError(f"{name}: {error}") if entry.source.held and entries[1:] else error) from None
        if names_stored_model and entry.given_model is not None:
            _check_model(run, entry)
        run = run.with_notes(_idle_unknown_labels(run, entry.source))
        if entry.name or entries[1:]:
            run = replace(run, about=run.about | {"model": name})
        elif run.recipe:
            name = run.recipe.title
        if like:
            run = replace(run, is_test=np.ones(run.count, bool))
        runs[name] = run
    return runs
