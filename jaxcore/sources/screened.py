"""From opened runs to those that may be audited: corrected, and without copies or what the model has seen."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool

from jaxcore.analysis.findings.data import REASONS
from jaxcore.analysis.options import Options
from jaxcore.conformal import Predictor
from jaxcore.conformal.standing import top_log_odds
from jaxcore.data.examples import Examples
from jaxcore.data.images.reading import looks_of
from jaxcore.data.images.sources import digest, find_images, name_matcher
from jaxcore.data.run import Run
from jaxcore.data.source import Source
from jaxcore.data.store import Store, is_store
from jaxcore.data.tables.table import read_table
from jaxcore.data.tables.text import TEXT_SUFFIXES, suffix
from jaxcore.errors import InputError, counted
from jaxcore.findings import collecting, note
from jaxcore.screening.corrections import corrected
from jaxcore.screening.groups import Role, screen
from jaxcore.screening.related import strongest_relation
from jaxcore.screening.rows import Traces, beyond_chance, place_in, repeats, rows_hardly_tie
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.opening import holds_images, open_run
from jaxcore.threads import Progress, quietly

log = logging.getLogger(__name__)
Rows = Bool[np.ndarray, " n"]


@dataclass(frozen=True)
class Checks:
    """What the user knows of the examples' past."""

    trained_on: tuple[Source, ...] = ()
    corrections: tuple[Path, ...] = ()


def _named(run: Run, lists: list[list[str]], path: Path) -> Rows:
    """The rows that are named in the list that names the most."""
    if not run.names:
        raise InputError(f"The examples have neither pictures nor names, to find those of {path} by.")
    match = name_matcher(run.names)
    found = max(({one for text in texts for one in match(text)} for texts in lists), key=len)
    if not found:
        note(
            f"No example has a name from {path.name}. If it spells them otherwise, a leak is missed.",
            path.name,
        )
    return np.array([name in found for name in run.names])


def _repeating(run: Run, old: Traces) -> Rows:
    traces = Traces.of(run)
    return repeats(traces, old, rows_hardly_tie(run, traces)) >= 0


def _calibrated(run: Run, used: Predictor | Traces) -> Rows:
    if isinstance(used, Traces) or used.traces is not None:
        return _repeating(run, used if isinstance(used, Traces) else Traces.unpacked(used.traces))
    if used.reference is None:
        return np.zeros(run.count, bool)
    # Any other predictor knows only how sure the model was of each example.
    new, old = top_log_odds(run.logits), np.asarray(used.reference)
    return (place_in(new, old) >= 0) & beyond_chance(new, old)


def _training(source: Source, run: Run, progress: Progress) -> Iterator[Examples | Rows]:
    """The training pictures, or else the run's rows that are among the training examples."""
    if holds_images(source):
        images = find_images(source.path)
        if run.picture_digests is None:
            note(
                f"Without --images, the pictures of {source.path.name} are known again only by name.",
                source.path.name,
            )
            yield _named(run, [list(images)], source.path)
            return
        found = Examples(labels=None, classes=run.classes, names=list(images), images=list(images.values()))
        if source.store and is_store(source.store):
            looks = Store(source.store).looks(
                replace(found, digests=[digest(one.read()) for one in images.values()])
            )
        else:
            looks = looks_of(list(images.values()), progress)
        if unread := int(np.sum(looks["digest"] == b"")):
            note(
                f"{counted(unread, 'picture')} of {source.path.name} cannot be read, so copies of those stay.",
                source.path.name,
            )
        yield replace(found, looks=looks)
    elif suffix(source.path) in TEXT_SUFFIXES and {"fraction", "packed"}.isdisjoint(
        (table := read_table(source.path, source, lambda row, _: None)).sorts
    ):
        yield _named(run, [[title, *table.texts(c)] for c, title in enumerate(table.titles)], source.path)
    else:
        kept = (
            Store(source.path).load()
            if not source.held and is_store(source.path)
            else source.held and source.held.outputs
        )
        if isinstance(kept, Run) and kept.picture_digests and run.picture_digests:
            yield from filter(None, (kept, kept.head_part))
        else:
            other = open_run(source, like=Classifier.of_run(run), labelled=False)
            yield _repeating(run, Traces.of(other))


def _with_rows(run: Run, rows: list[int]) -> Run:
    return run if len(rows) == run.count else replace(run, places=run.row_names).take(rows)


def _check_left(run: Run, before: Run) -> None:
    sides = {"": run.count} if run.is_test is None else {" to test": run.is_test.sum()}
    if run.is_test is not None and before.is_test is not None and not before.is_test.all():
        sides[" to calibrate"] = (~run.is_test).sum()
    reasons = Counter(one.reason for one in run.set_aside)
    said = "; ".join(
        f"{counted(count, 'example')} {REASONS[reason].why}" for reason, count in reasons.items()
    )
    for side, left in sides.items():
        if not left:
            raise InputError(
                f"No example is left{side}, after setting aside {said}. Give examples that the model and the "
                "calibration have not seen. If a column marks them wrongly, pass --column NAME=category."
            )
    if reasons:
        log.info(
            "Left out %s. That leaves %s, with top-1 accuracy %s.", said, f"{run.count:,}", f"{run.top1:.1%}"
        )


def screened(
    runs: dict[str, Run],
    source: Source,
    checks: Checks,
    options: Options,
    used: Predictor | Traces | None = None,
    progress: Progress = quietly,
) -> dict[str, Run]:
    """Matched runs, which all lose the same rows. `used` knows examples that calibrated elsewhere."""
    before = run = next(iter(runs.values()))
    rows: Any = np.arange(run.count)
    with collecting() as notes:
        if checks.corrections:
            run, rows = corrected(run, checks.corrections, source)
            run = _with_rows(run, rows)
        training = [found for given in checks.trained_on for found in _training(given, run, progress)]
        blind = 0 if run.looks is None else np.count_nonzero(run.looks["digest"] == b"")
        if blind and not options.keep_copies:
            note(
                f"{blind:,} of the {run.count:,} pictures have moved or changed, "
                "so only exact copies of those "
                "were looked for. Give their place with --images."
            )
    others = [(Role.TRAINED, one) for one in training if isinstance(one, Examples)]
    others += [(Role.HEAD, one.head_part) for one in runs.values() if one.head_part]
    known = [(Role.TRAINED, one) for one in training if not isinstance(one, Examples)]
    known += [] if used is None or options.keep_copies else [(Role.CALIBRATED, _calibrated(run, used))]
    kept, aside = screen(run, options.seed, options.unit, options.keep_copies, others, known)
    run = replace(_with_rows(run, np.flatnonzero(kept).tolist()), set_aside=(*run.set_aside, *aside))
    _check_left(run, before)
    shared = {name: getattr(run, name) for name in ("labels", "places", "set_aside", "relabelled")}
    left = np.asarray(rows)[kept].tolist()
    return {
        name: replace(run if one is before else _with_rows(one, left), **shared).with_notes(notes)
        for name, one in runs.items()
    }


def refuse_false_confidence(run: Run, options: Options) -> None:
    """A promise with 95% confidence counts every example as independent, so related ones would make it false."""
    if options.unit or options.no_unit or not (options.delta or options.max_error):
        return
    if relation := strongest_relation(run, [options.within, *options.by]):
        raise InputError(
            f"Examples with the same {relation.unit} fare alike, as a patient's images do, so these {run.count:,} "
            f"count as about {run.count / relation.effect:,.0f}, and the confidence of "
            f"{'--delta' if options.delta else '--max-error'} would be false. Pass --unit {relation.unit}. "
            "If new examples will have these same values, pass --unit none."
        )
