"""Which examples calibrate, which test, and which tune."""

from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.options import Options
from jaxcore.analysis.ranges import edges_of, in_ranges
from jaxcore.calibration.softmax import Sample
from jaxcore.columns import Column, as_column, as_units, find_heading, folded
from jaxcore.conformal import Cases
from jaxcore.data.examples import Examples
from jaxcore.data.run import Run
from jaxcore.errors import InputError, first_few
from jaxcore.screening.groups import with_unit
from jaxcore.split import TUNING_SHARE, choose_part, default_test_share

MAX_VALUES = 1000
Some = TypeVar("Some", bound=Examples)


class Parts(NamedTuple):
    """Row numbers, ascending."""

    calibration: Int[np.ndarray, " calibration"]
    test: Int[np.ndarray, " test"]
    # These calibrate no score that they tuned: none at all if they fitted a temperature.
    tuning: Int[np.ndarray, " tuning"]


def column(examples: Examples, name: str) -> Column | None:
    """A column of the examples, cut into ranges if it has edges. None if the name is empty."""
    if not name:
        return None
    values = as_column(name, examples.column(name), examples.count)
    edges = examples.edges.get(folded(name))
    return in_ranges(name, values, edges) if edges else values


def with_ranges(examples: Some, options: Options) -> Some:
    """Fix the ranges in which the numeric columns of `by` are audited, so that every part shares them."""
    if not options.by:
        return examples
    names = [name for name in options.by if folded(name) not in map(folded, (options.within, options.unit))]
    return replace(examples, edges=edges_of(examples, names))


def audited_columns(examples: Examples, options: Options) -> dict[str, Column]:
    """The columns whose subgroups are audited. A shifted set may lack those of `by`."""
    shifted = isinstance(examples, Run) and examples.condition
    by = [name for name in options.by if not shifted or find_heading(examples.meta, name)]
    columns = {name: cells for name in (options.within, *by) if (cells := column(examples, name))}
    for name, (values, _) in columns.items():
        if len(values) > MAX_VALUES:
            raise InputError(
                f"The column {name} has {len(values):,} values, and the limit for --by and --within is "
                f"{MAX_VALUES:,}. If they are patients or the like, pass --unit {name}."
            )
    return columns


def named_columns(examples: Examples, options: Options) -> dict[str, Column]:
    """Every column that an option names."""
    names = options.unit, options.within, *options.by, *options.show_columns
    examples = with_unit(examples, options.unit)
    return {name: cells for name in names if (cells := column(examples, name))}


def units_of(examples: Examples, options: Options) -> Column | None:
    if not options.unit:
        return None
    cells = with_unit(examples, options.unit).column(options.unit)
    return as_units(f"The column {options.unit}", cells, examples.count)


def _check_sides(examples: Examples, units: Column, name: str) -> None:
    """Refuse a unit that lies on both sides of the user's own split."""
    if examples.is_test is not None:
        both = np.intersect1d(units.codes[examples.is_test], units.codes[~examples.is_test])
        if shared := [units.values[code] for code in both]:
            raise InputError(
                f"These values of {name} are among both the calibration and the test examples, which "
                f"flatters the coverage: {first_few(shared, 5)}. Put each on one side, or leave out --test."
            )


def split_dataset(examples: Examples, options: Options) -> Parts:
    """Split the examples by their seeded names, keeping each unit whole. The user's own test set stays."""
    labels = examples.labels
    units = units_of(examples, options)
    is_test = examples.is_test
    for read in (audited_columns, named_columns):
        read(examples, options)  # to fail before any long run
    if is_test is not None and is_test.all():  # as for a saved predictor
        return Parts(np.arange(0), np.arange(examples.count), np.arange(0))
    if units:
        _check_sides(examples, units, options.unit)

    def choose(rows: Int[np.ndarray, " n"], share: float, purpose: str) -> np.ndarray:
        row_names = examples.row_names
        names = units.values if units else [row_names[row] for row in rows.tolist()]
        codes = units and units.codes[rows]
        return choose_part(names, labels[rows], share, options.seed, purpose, units=codes)

    if is_test is None:
        share = options.test_fraction or default_test_share(len(labels), len(examples.classes.names))
        is_test = choose(np.arange(len(labels)), share, "test")
    elif options.test_fraction is not None:
        raise InputError("A test fraction and a test set of your own cannot both be used.")
    rest = np.flatnonzero(~is_test)
    fits = options.temperature == "fit" or options.tuned_scores
    tunes = choose(rest, TUNING_SHARE, "tuning") if fits else np.zeros(len(rest), bool)
    calibration = rest[~tunes] if options.temperature == "fit" else rest
    parts = Parts(calibration, np.flatnonzero(is_test), rest[tunes])
    if tunes.all() or not len(parts.test) or (fits and not tunes.any()):
        whole = f"{len(units.values):,} values of {options.unit}" if units else f"{len(labels):,}"
        raise InputError(
            f"Too few examples: {whole} leave {len(parts.calibration):,} to calibrate and "
            f"{len(parts.test):,} to test. Add examples, or change --test-fraction."
        )
    return parts


def cases_of(run: Run, strata: tuple[str, ...], options: Options, seed: int) -> Cases:
    """A run's labels and units, and each row's place among the calibrated `strata`. Missing labels are 0."""
    within = column(run, options.within)
    units = units_of(run, options)
    labels = np.zeros(run.count, np.int32) if run.labels is None else run.labels
    return Cases.of(
        labels, within and within.codes_among(strata), units and units.codes, run.draw_names, seed
    )


def calibration_counts(examples: Examples, parts: Parts, options: Options) -> Int[np.ndarray, "values k"]:
    """Each class's calibration examples, or units, for each value of `within` or else in one row."""
    within = column(examples, options.within)
    units = units_of(examples, options)
    cases = Cases(examples.labels, within and within.codes, units and units.codes).take(parts.calibration)
    return cases.class_counts(len(examples.classes.names), len(within.values) if within else 0)


def sample(run: Run, rows: Int[np.ndarray, " n"]) -> Sample:
    return Sample(run.logits, run.labels, rows)
