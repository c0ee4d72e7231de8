"""From the settings of a public function to runs that are ready to audit."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from jaxcore.analysis.gate import check_models
from jaxcore.analysis.options import Options
from jaxcore.data.images.sources import is_image_name
from jaxcore.data.run import Run
from jaxcore.data.source import Source
from jaxcore.errors import InputError
from jaxcore.findings import InputNote, collecting
from jaxcore.settings.calls import AuditSettings
from jaxcore.settings.declaring import Settings
from jaxcore.sources.rivals import Entry, open_runs, ready
from jaxcore.sources.screened import Checks
from jaxcore.threads import Progress, quietly
from jaxcore.workflows.entries import each_input, entries_of, is_path, source_of
from jaxcore.workflows.options import frozen_options, options_of
from jaxcore.workflows.unused import note_unused_in_audit


def _as_names(given: Any) -> list[str] | None:
    """A collection of examples' names as a list; or None for anything else, such as paths of sources."""
    if is_path(given) or isinstance(given, Run | Mapping) or getattr(given, "ndim", 1) != 1:
        return None
    if not isinstance(given, Collection) or not len(given) or not all(map(is_path, given)):
        return None
    names = list(map(str, given))
    if all(map(is_image_name, names)):
        return names
    are_sources = any(isinstance(one, PathLike) or os.path.exists(one) for one in given)
    return None if are_sources else names


def _checks(settings: AuditSettings, source: Source) -> Checks:
    """The training data and the corrections that the examples of `source` are checked against."""
    names = _as_names(settings.trained_on)
    trained_on = [] if settings.trained_on is None or names else each_input(settings.trained_on)
    corrections = [] if settings.corrections is None else each_input(settings.corrections)
    if not all(map(is_path, corrections)):
        raise InputError("--corrections must be the path of a table with the columns name and label.")
    if lost := [path for path in (*trained_on, *corrections) if is_path(path) and not Path(path).exists()]:
        raise InputError(f"{lost[0]}: no such folder or file.")
    how = {"kind": source.kind, "encoding": source.encoding, "store": source.store or source.path}
    training = tuple(source_of(given, Settings(), "trained_on", **how) for given in trained_on)
    return Checks((names,) if names else training, tuple(map(Path, corrections)))


@dataclass(frozen=True)
class Request:
    """An audit whose settings are checked and read. Nothing slow is done until `runs` is called."""

    entries: list[Entry]
    options: Options
    checks: Checks
    progress: Progress
    notes: tuple[InputNote, ...]

    @staticmethod
    def of(settings: AuditSettings, seeded: bool = False) -> "Request":
        """Read the `settings`. `seeded` says that the seed has a use even with a saved predictor."""
        entries = entries_of(settings)
        check_models(settings, len(entries))
        if settings.load_predictor is None:
            options = options_of(settings)
        elif entries[1:]:
            raise InputError(
                "--load-predictor takes one SOURCE, and the one model that it was calibrated with."
            )
        else:
            options = frozen_options(settings, seeded or bool(entries[0].corrupt))
        with collecting() as notes:
            note_unused_in_audit(settings, entries, options)
        checks = _checks(settings, entries[0].source)
        return Request(entries, options, checks, settings.progress or quietly, tuple(notes))

    def runs(self, opened: dict[str, Run] | None = None) -> dict[str, Run]:
        """Each model's run, ready to audit. They are opened here, unless they are `opened` already."""
        opened = opened or open_runs(self.entries, self.options, self.progress)
        opened = {name: run.with_notes(self.notes) for name, run in opened.items()}
        return ready(opened, self.entries, self.options, self.checks, self.progress)
