"""From opened runs to those that may be audited: corrected, and without leaks or copies that flatter."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jaxcore.analysis.findings.rows import REASONS, TrainingNamesakes, related_by
from jaxcore.analysis.options import Options
from jaxcore.columns import folded
from jaxcore.conformal import Predictor
from jaxcore.conformal.standing import top_log_odds
from jaxcore.data.examples import Examples
from jaxcore.data.run import Run, Why
from jaxcore.data.schema.further import training_rows, with_schema
from jaxcore.data.source import Source
from jaxcore.errors import InputError, counted, first_few
from jaxcore.findings import collecting, note
from jaxcore.screening.corrections import Review, read_review
from jaxcore.screening.groups import COPIES, end_to_end, is_derived, with_unit
from jaxcore.screening.leaving import MARKED, Known, Rows, Screening, screen
from jaxcore.screening.related import relatives, strongest_relation
from jaxcore.screening.rows import Traces, beyond_chance, place_in, repeating
from jaxcore.sources.training import training_data
from jaxcore.threads import Progress, quietly


@dataclass(frozen=True)
class Checks:
    """What the user knows of the examples' past."""

    trained_on: tuple[Source | list[str], ...] = ()  # sources, or the examples' names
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


def _of_trained_units(
    run: Run, trained: Sequence[Examples], known: Sequence[Known], unit: str
) -> list[Known]:
    """The rows of a patient or the like, some of whose examples are marked or named as training rows."""
    named = [(run, one.rows) for one in known if one.why == MARKED]
    marked = [(part, training_rows(part)) for part in (run, *trained)]
    return [
        Known(relatives(run, part.take(np.flatnonzero(rows).tolist()), unit), MARKED)
        for part, rows in (*named, *marked)
        if unit and rows.any()
    ]


def _heads_relatives(run: Run, options: Options) -> Iterator[tuple[str, Known]]:
    """The unit that a head's part cuts through, if any, and the rows of the groups that it has learnt."""
    if not run.head_part:
        return
    guesses = not (options.unit or options.keep_copies)
    relation = strongest_relation(run, options.no_units) if guesses else None
    unit = relation.unit if relation else options.unit
    if unit and (rows := relatives(run, run.head_part, unit)).any():
        yield unit, Known(rows, Why("training", "related"))


def _note_screening(run: Run, found: Screening, review: Review, searched: bool) -> None:
    """Say what was not looked for, which leaks stay, and what a person's word has changed."""
    unmeasured = 0 if run.looks is None else np.count_nonzero(run.looks["digest"] == b"")
    if unmeasured and searched:
        note(
            f"{unmeasured:,} of the {run.count:,} pictures have moved or changed, so only exact copies "
            "of those were looked for. Give their place with --images."
        )
    spared, overruled = (
        [run.row_names[row] for row in np.flatnonzero(rows)] for rows in (found.spared, found.overruled)
    )
    if spared:
        note(
            f"Kept {counted(len(spared), 'example')} like some that trained or calibrated, for having "
            f"another label or faring worse than the rest: {first_few(spared, 3)}.",
            *spared,
        )
    if overruled:
        note(
            f"The corrections keep {counted(len(overruled), 'example')} that seemed copied or leaked.",
            *overruled,
        )
    for path, kept in review.idle.items():
        if kept.isdisjoint(overruled):
            note(f"{path} changes no label, drops no example, and overrules no copy or leak.", path)


def _refuse_if_none_left(run: Run, before: Run, cut_units: Sequence[str]) -> None:
    """Refuse if screening left nothing to calibrate or to test. A head may have cut through some units."""
    left = {"": run.count} if run.is_test is None else {" to test": run.is_test.sum()}
    if run.is_test is not None and not before.tested.all():
        left[" to calibrate"] = (~run.is_test).sum()
    for purpose in (purpose for purpose, count in left.items() if not count):
        reasons = Counter(example.reason for example in run.set_aside)
        aside = "; ".join(f"{counted(count, 'example')} {REASONS[key].why}" for key, count in reasons.items())
        advice = (
            "Give examples that the model and the calibration have not seen. If a column marks them wrongly, "
            "pass --column NAME=category."
        )
        for unit in cut_units:
            advice = (
                f"The head was fitted on other images of the same {unit}. Give the images in place of a "
                f"store, with --unit {unit}: only the head is fitted again. If they are unrelated, pass "
                "--unit none."
            )
        raise InputError(f"No example is left{purpose}, after setting aside {aside}. {advice}")


def _with_unit(run: Run, options: Options) -> Run:
    """With the column of a unit that needs no table. One that groups nothing is said to have no effect."""
    unit = options.unit
    if not is_derived(run, unit):
        return run
    # A prefix must be as long as it was when the head's part was drawn.
    whole = end_to_end([run, run.head_part]) if run.head_part and folded(unit) != COPIES else run
    cells = with_unit(whole, unit).column(unit)[: run.count]
    run = with_schema(replace(run, meta=run.meta | {unit: cells}), unit)
    thinned = any(removal.why.reason == "copy" for removal in run.removals)
    if len(set(run.column(unit))) == run.count and not (run.condition or options.saved or thinned):
        note(f"--unit {unit} has no effect here, as it puts no two examples together.", "--unit")
    return run


def screened(
    runs: dict[str, Run],
    source: Source,
    checks: Checks,
    options: Options,
    used: Predictor | Traces | None = None,
    progress: Progress = quietly,
) -> dict[str, Run]:
    """Correct and screen some matched runs, taking the same rows out of each.

    `used` knows the examples that calibrated elsewhere.
    """
    first = next(iter(runs.values()))
    with collecting() as notes:
        review = read_review(first, checks.corrections, source)
        models = [review.applied(run) for run in runs.values()]
        run = models[0]
        if not run.count:
            _refuse_if_none_left(run, first, [])
        training = [
            part for given in checks.trained_on for part in training_data(given, run, options.unit, progress)
        ]
        notes += [part for part in training if isinstance(part, TrainingNamesakes)]
        trained = [part for part in training if isinstance(part, Examples)]
        known = [part for part in training if isinstance(part, Known)]
        known += _of_trained_units(run, trained, known, options.unit)
        cut = [pair for model in models for pair in _heads_relatives(model, options)]
        known += [rows for _, rows in cut]
        if not options.keep_copies:
            trained += [model.head_part for model in models if model.head_part]
            known += [] if used is None else [Known(_calibrated(run, used), Why("calibration", "exact"))]
        else:  # Not even then does a head's own picture judge it.
            fitted = [key for model in models if model.head_part for key in model.head_part.digests or ()]
            known += (
                [Known(np.isin(run.digests, fitted), Why("training", "exact"))]
                if fitted and run.digests
                else []
            )
        search = not options.keep_copies or folded(options.unit) == COPIES
        kept = np.array([name in review.kept for name in run.row_names])
        found = screen(models, trained, known, kept, options.seed, options.keep_copies, search)
        _note_screening(run, found, review, search)
        models = [
            replace(model, copies=found.copies if search else None).without(found.leaving) for model in models
        ]
        _refuse_if_none_left(models[0], first, [unit for unit, _ in cut])
        models = [_with_unit(model, options) for model in models]
    return {name: model.with_notes(notes) for name, model in zip(runs, models, strict=True)}


def refuse_false_confidence(run: Run, options: Options) -> None:
    """Refuse related examples under --delta or --max-error, whose confidence needs independent ones."""
    if options.unit or not (options.delta or options.max_error):
        return
    if relation := strongest_relation(run, options.no_units):
        raise InputError(
            f"{related_by(relation.unit)} fare alike, as a patient's images do, so these "
            f"{run.count:,} count as about {run.count / relation.effect:,.0f}, and the confidence of "
            f"{'--delta' if options.delta else '--max-error'} would be false. Pass --unit {relation.unit}. "
            "If new examples will have these same values, pass --unit none."
        )
