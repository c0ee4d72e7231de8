"""From the settings of a public function to runs that are ready to audit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxcore.analysis.options import Options
from jaxcore.data.run import Run
from jaxcore.data.source import Source
from jaxcore.errors import InputError
from jaxcore.findings import InputNote, collecting, note
from jaxcore.settings.calls import AuditSettings, flag_of
from jaxcore.settings.declaring import Settings, declared
from jaxcore.settings.table import Network
from jaxcore.sources.opening import holds_images, holds_logits_of_images
from jaxcore.sources.rivals import Entry, open_runs, ready
from jaxcore.sources.screened import Checks
from jaxcore.threads import Progress, quietly
from jaxcore.workflows.entries import entries_of, is_path, source_of
from jaxcore.workflows.options import frozen_options, options_of


def _say_what_is_unused(settings: AuditSettings, entries: list[Entry], options: Options) -> None:
    """No argument is ignored in silence."""
    sources = [source for entry in entries for source in (entry.source, *entry.shifted.values())]
    runs_images = any(map(holds_images, sources))
    knows_model = any(map(holds_logits_of_images, sources))
    sets_up_model = any(holds_images(entry.source) for entry in entries) and not options.saved
    reads_outputs = any(not (holds_images(one) or holds_logits_of_images(one) or one.held) for one in sources)
    scores = [scoring.score for scoring in options.scorings]
    unused_penalties = [f"{name}_lambda" for name in options.lambdas if name not in scores]
    if not any("k_reg" in scoring.kind.settings for scoring in options.scorings):
        unused_penalties.append("k_reg")
    unused = {
        "no model is run": [] if runs_images or knows_model else ["model"],
        "no model is set up anew": []
        if sets_up_model
        else [name for name in declared(Network) if name != "model"],
        "no image is run": [] if runs_images or settings.corrupt or settings.store is True else ["store"],
        "no file of outputs is read": [] if reads_outputs else ["outputs"],
        "no score in use has it": unused_penalties,
    }
    for reason, names in unused.items():
        for flag in map(flag_of, settings.changed(names)):
            note(f"{flag} has no effect here, as {reason}.", flag)


def _each(given: Any) -> list[Any]:
    """A list of paths as it is, and anything else as a list of one."""
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) and all(map(is_path, given)) else [given]


def _checks(settings: AuditSettings, source: Source) -> Checks:
    trained_on = _each(settings.trained_on)
    corrections = _each(settings.corrections)
    if not all(map(is_path, corrections)):
        raise InputError("--corrections must be the path of a table with the columns name and label.")
    if lost := [path for path in (*trained_on, *corrections) if is_path(path) and not Path(path).exists()]:
        raise InputError(f"{lost[0]}: no such folder or file.")
    how = {"kind": source.kind, "encoding": source.encoding, "store": source.store or source.path}
    training = tuple(source_of(given, Settings(), "trained_on", **how) for given in trained_on)
    return Checks(training, tuple(map(Path, corrections)))


@dataclass(frozen=True)
class Request:
    """Checked settings, of which nothing slow has been done yet."""

    entries: list[Entry]
    options: Options
    checks: Checks
    progress: Progress
    notes: tuple[InputNote, ...]

    @staticmethod
    def of(settings: AuditSettings, seeded: bool = False) -> "Request":
        """`seeded` says that the seed matters even for a saved predictor."""
        entries = entries_of(settings)
        if settings.load_predictor is None:
            options = options_of(settings)
        elif entries[1:]:
            raise InputError(
                "--load-predictor takes one SOURCE, and the one model that it was calibrated with."
            )
        else:
            options = frozen_options(settings, seeded or bool(entries[0].corrupt))
        with collecting() as notes:
            _say_what_is_unused(settings, entries, options)
        checks = _checks(settings, entries[0].source)
        return Request(entries, options, checks, settings.progress or quietly, tuple(notes))

    def runs(self, opened: dict[str, Run] | None = None) -> dict[str, Run]:
        """Each model's run, ready to audit. They are opened here, unless they are `opened` already."""
        opened = opened or open_runs(self.entries, self.options, self.progress)
        opened = {name: run.with_notes(self.notes) for name, run in opened.items()}
        return ready(opened, self.entries, self.options, self.checks, self.progress)
