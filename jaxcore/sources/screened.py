"""From opened runs to those that may be audited: corrected, and without copies or what the model has seen."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jaxcore.analysis.findings.data import REASONS
from jaxcore.analysis.options import Options
from jaxcore.conformal import Predictor
from jaxcore.conformal.standing import top_log_odds
from jaxcore.data.examples import Examples
from jaxcore.data.run import Run
from jaxcore.data.source import Source
from jaxcore.errors import InputError, counted
from jaxcore.findings import collecting, note
from jaxcore.screening.corrections import corrected
from jaxcore.screening.groups import Role, screen
from jaxcore.screening.related import strongest_relation
from jaxcore.screening.rows import Traces, beyond_chance, place_in, repeating
from jaxcore.sources.training import Rows, training_data
from jaxcore.threads import Progress, quietly

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checks:
    """What the user knows of the examples' past."""

    trained_on: tuple[Source, ...] = ()
    corrections: tuple[Path, ...] = ()


def _calibrated(run: Run, used: Predictor | Traces) -> Rows:
    """The rows that calibrated a saved predictor, or that repeat examples with these traces."""
    if isinstance(used, Traces):
        return repeating(run, used)
    if used.traces is not None:
        return repeating(run, Traces.unpacked(used.traces))
    if used.reference is None:
        return np.zeros(run.count, bool)
    # Any other predictor knows only how sure the model was of each example.
    new = top_log_odds(run.logits)
    old = np.asarray(used.reference)
    return (place_in(new, old) >= 0) & beyond_chance(new, old)


def _with_rows(run: Run, rows: list[int]) -> Run:
    """Only these rows, each still called what it was."""
    return run if len(rows) == run.count else replace(run, places=run.row_names).take(rows)


def _say_what_is_left(run: Run, before: Run) -> None:
    """Log what screening took out, and refuse if it left nothing to calibrate or to test."""
    left = {"": run.count} if run.is_test is None else {" to test": run.is_test.sum()}
    if run.is_test is not None and before.is_test is not None and not before.is_test.all():
        left[" to calibrate"] = (~run.is_test).sum()
    reasons = Counter(example.reason for example in run.set_aside)
    aside = "; ".join(
        f"{counted(count, 'example')} {REASONS[reason].why}" for reason, count in reasons.items()
    )
    for purpose, count in left.items():
        if not count:
            raise InputError(
                f"No example is left{purpose}, after setting aside {aside}. Give examples that the model and "
                "the calibration have not seen. If a column marks them wrongly, pass --column NAME=category."
            )
    if reasons:
        log.info("%s", f"Left out {aside}. That leaves {run.count:,}, with top-1 accuracy {run.top1:.1%}.")


def screened(
    runs: dict[str, Run],
    source: Source,
    checks: Checks,
    options: Options,
    used: Predictor | Traces | None = None,
    progress: Progress = quietly,
) -> dict[str, Run]:
    """Screen the first of some matched runs, and take the same rows out of the others.

    `used` knows the examples that calibrated elsewhere.
    """
    first = run = next(iter(runs.values()))
    rows = list(range(run.count))
    with collecting() as notes:
        if checks.corrections:
            run, rows = corrected(run, checks.corrections, source)
            run = _with_rows(run, rows)
        training = [part for given in checks.trained_on for part in training_data(given, run, progress)]
        unmeasured = 0 if run.looks is None else np.count_nonzero(run.looks["digest"] == b"")
        if unmeasured and not options.keep_copies:
            note(
                f"{unmeasured:,} of the {run.count:,} pictures have moved or changed, so only exact copies "
                "of those were looked for. Give their place with --images."
            )
    others = [(Role.TRAINED, part) for part in training if isinstance(part, Examples)]
    others += [(Role.HEAD, model.head_part) for model in runs.values() if model.head_part]
    known = [(Role.TRAINED, part) for part in training if not isinstance(part, Examples)]
    known += [] if used is None or options.keep_copies else [(Role.CALIBRATED, _calibrated(run, used))]
    kept, aside = screen(run, options.seed, options.unit, options.keep_copies, others, known)
    run = replace(_with_rows(run, np.flatnonzero(kept).tolist()), set_aside=(*run.set_aside, *aside))
    _say_what_is_left(run, first)
    shared = {field: getattr(run, field) for field in ("labels", "places", "set_aside", "relabelled")}
    rows = np.asarray(rows)[kept].tolist()
    return {
        name: replace(run if other is first else _with_rows(other, rows), **shared).with_notes(notes)
        for name, other in runs.items()
    }


def refuse_false_confidence(run: Run, options: Options) -> None:
    """Refuse related examples under --delta or --max-error, whose confidence needs independent ones."""
    if options.unit or options.no_unit or not (options.delta or options.max_error):
        return
    if relation := strongest_relation(run, [options.within, *options.by]):
        raise InputError(
            f"Examples with the same {relation.unit} fare alike, as a patient's images do, so these "
            f"{run.count:,} count as about {run.count / relation.effect:,.0f}, and the confidence of "
            f"{'--delta' if options.delta else '--max-error'} would be false. Pass --unit {relation.unit}. "
            "If new examples will have these same values, pass --unit none."
        )
