"""--include, for a run that is open already. Images to calibrate on are chosen as they are listed."""

from dataclasses import replace

from jaxcore.data.images.choosing import included, refuse_masks
from jaxcore.data.run import Run
from jaxcore.data.source import Source
from jaxcore.errors import InputError
from jaxcore.findings import collecting
from jaxcore.sources.opening import holds_images


def only_included(run: Run, source: Source) -> Run:
    """The rows of a store, a file or a further folder whose names --include chooses."""
    if not source.include:
        if holds_images(source) and not source.labels:
            refuse_masks(run.row_names, source.path)
        return run
    if not run.names:
        raise InputError(f"--include chooses examples by name, and those of {source.path} have none.")
    with collecting() as notes:
        rows = included(run.names, source.include, source.path)
    if unknown := run.unknown:
        names = [*run.names, *unknown.row_names]
        chosen = [row - run.count for row in included(names, source.include, source.path) if row >= run.count]
        run = replace(run, unknown=unknown.take(chosen) if chosen else None)
    return (run if len(rows) == run.count else run.take(rows)).with_notes(notes)
