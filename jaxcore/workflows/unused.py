"""No setting is ignored in silence: one that has no effect gets a note."""

from collections.abc import Iterable, Sequence

from jaxcore.analysis.options import Options
from jaxcore.data.source import Source
from jaxcore.findings import note
from jaxcore.settings.calls import AuditSettings, NewInputs, flag_of
from jaxcore.settings.declaring import Settings, declared
from jaxcore.settings.table import Network
from jaxcore.sources.opening import (
    are_features,
    holds_images,
    holds_loader,
    holds_logits_of_images,
    runs_model,
)
from jaxcore.sources.rivals import Entry


def note_unused(flags: Iterable[str], reason: str) -> None:
    """Say that these `flags` have no effect, and why."""
    for flag in flags:
        note(f"{flag} has no effect here, as {reason}.", flag)


def changed_flags(settings: Settings, *names: str) -> list[str]:
    """The flags of those settings among `names` that the user changed from their default."""
    return list(map(flag_of, settings.changed(names)))


def _check_outputs(settings: Settings, sources: Sequence[Source]) -> None:
    if all(holds_images(source) or holds_logits_of_images(source) or source.held for source in sources):
        note_unused(changed_flags(settings, "outputs"), "no file of outputs is read")


def note_unused_in_batch(settings: NewInputs, sources: Sequence[Source]) -> None:
    """Note the settings of `predict` or `monitor` that these `sources` have no use for."""
    if not any(map(runs_model, sources)):
        note_unused(changed_flags(settings, "model"), "no model is run")
    _check_outputs(settings, sources)


def note_unused_in_audit(settings: AuditSettings, entries: Sequence[Entry], options: Options) -> None:
    """Note the settings of an audit that its sources and scores have no use for."""
    sources = [source for entry in entries for source in (entry.source, *entry.shifted.values())]
    runs_images = any(map(runs_model, sources))
    if not runs_images and not any(map(holds_logits_of_images, sources)):
        note_unused(changed_flags(settings, "model"), "no model is run")
    if options.saved or not any(holds_images(entry.source) for entry in entries):
        used = {"model"}
        if not options.saved and any(are_features(entry.source) for entry in entries):
            used |= {"head_fraction", "head_inverse_penalty"}
        if any(map(holds_loader, sources)):
            used |= {"precision", "mean", "deviation"}
        of_network = [name for name in declared(Network) if name not in used]
        note_unused(changed_flags(settings, *of_network), "no model is set up anew")
    if not runs_images and not settings.corrupt and settings.store is not True:
        note_unused(changed_flags(settings, "store"), "no image is run")
    _check_outputs(settings, sources)
    scores = [scoring.score for scoring in options.scorings]
    penalties = [f"{name}_lambda" for name in options.lambdas if name not in scores]
    if not any("k_reg" in scoring.kind.settings for scoring in options.scorings):
        penalties.append("k_reg")
    note_unused(changed_flags(settings, *penalties), "no score in use has it")
