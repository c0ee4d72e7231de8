"""Which examples calibrate, which test, and which tune."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.options import Options
from jaxcore.calibration.softmax import Sample
from jaxcore.columns import Column, as_column, as_units
from jaxcore.conformal import Cases
from jaxcore.data.examples import Examples
from jaxcore.data.run import Run
from jaxcore.errors import InputError, first_few
from jaxcore.split import TUNING_SHARE, choose_part, default_test_share

MAX_VALUES = 1000


class Parts(NamedTuple):
    """Row numbers, ascending."""

    calibration: Int[np.ndarray, " calibration"]
    test: Int[np.ndarray, " test"]
    tuning: Int[np.ndarray, " tuning"]  # fits the conformal scores' temperature or λ, if that was asked for


def column(examples: Examples, name: str) -> Column | None:
    return as_column(name, examples.column(name), len(examples.labels)) if name else None


def audited_columns(examples: Examples, options: Options) -> dict[str, Column]:
    found = {name: one for name in (options.within, *options.by) if (one := column(examples, name))}
    for name, one in found.items():
        if len(one.values) > MAX_VALUES:
            raise InputError(
                f"The column {name} has {len(one.values):,} values, and the limit for --by and --within is "
                f"{MAX_VALUES:,}. If they are patients or the like, pass --unit {name}."
            )
    return found


def named_columns(examples: Examples, options: Options) -> dict[str, Column]:
    """Every column that an option names."""
    names = options.unit, options.within, *options.by, *options.show_columns
    return {name: one for name in names if (one := column(examples, name))}


def units_of(examples: Examples, options: Options) -> Column | None:
    if not options.unit:
        return None
    return as_units(f"The column {options.unit}", examples.column(options.unit), len(examples.labels))


def _check_sides(examples: Examples, units: Column, name: str) -> None:
    """No unit may lie on two sides of a split that was made elsewhere."""
    if examples.is_test is not None:
        both = np.intersect1d(units.codes[examples.is_test], units.codes[~examples.is_test])
        if shared := [units.values[code] for code in both]:
            raise InputError(
                f"These values of {name} are among both the calibration and the test examples, which "
                f"flatters the coverage: {first_few(shared, 5)}. Put each on one side, or leave out --test."
            )
    if isinstance(examples, Run) and examples.head:
        spent = replace(examples, meta=examples.head_meta).column(name)
        if (as_column(name, spent, len(spent)).codes_among(units.values) < len(units.values)).any():
            raise InputError(
                f"The stored head was fitted on other images of the same {name}, so no promise would hold. "
                "Give the images in place of the store, with --unit: only the head is fitted again."
            )


def split_dataset(examples: Examples, options: Options) -> Parts:
    labels, units, is_test = examples.labels, units_of(examples, options), examples.is_test
    for read in (audited_columns, named_columns):
        read(examples, options)  # to fail before any long run
    if units:
        _check_sides(examples, units, options.unit)

    def choose(rows: Int[np.ndarray, " n"], share: float, purpose: str) -> np.ndarray:
        every = examples.row_names
        names = units.values if units else [every[row] for row in rows]
        return choose_part(
            names, labels[rows], share, options.seed, purpose, units=units and units.codes[rows]
        )

    if is_test is None:
        share = options.test_fraction or default_test_share(len(labels), len(examples.classes.names))
        is_test = choose(np.arange(len(labels)), share, "test")
    elif options.test_fraction is not None:
        raise InputError("A test fraction and a test set of your own cannot both be used.")
    rest = np.flatnonzero(~is_test)
    tunes = choose(rest, TUNING_SHARE, "tuning") if options.tunes else np.zeros(len(rest), bool)
    parts = Parts(rest[~tunes], np.flatnonzero(is_test), rest[tunes])
    if not len(parts.calibration) or not len(parts.test) or (options.tunes and not tunes.any()):
        whole = f"{len(units.values):,} values of {options.unit}" if units else f"{len(labels):,}"
        raise InputError(
            f"Too few examples: {whole} leave {len(parts.calibration):,} to calibrate and "
            f"{len(parts.test):,} to test. Add examples, or change --test-fraction."
        )
    return parts


def calibration_counts(examples: Examples, parts: Parts, options: Options) -> Int[np.ndarray, "values k"]:
    """Each class's calibration examples, or units, for each value of `within` or else in one row."""
    within, units, classes = (
        column(examples, options.within),
        units_of(examples, options),
        len(examples.classes.names),
    )
    cases = Cases(examples.labels, within and within.codes, units and units.codes).take(parts.calibration)
    cells, size = cases.cells(classes), classes * (len(within.values) if within else 1)
    return np.rint(np.bincount(cells, cases.weights(cells), size)).astype(int).reshape(-1, classes)


def told_apart(digests: list[str]) -> list[str]:
    """Copies of one image draw independently, like any two examples."""
    seen: Counter[str] = Counter()
    names = []
    for digest in digests:
        names.append(f"{digest} {seen[digest]}" if seen[digest] else digest)
        seen[digest] += 1
    return names


def draw_names(run: Run, parts: Parts) -> list[str] | None:
    """What keys each example's u and τ. An image's is its content, which `predict` knows too."""
    if not run.digests:
        return run.names
    order = np.concatenate([parts.test, parts.calibration, parts.tuning])
    names = told_apart([run.digests[row] for row in order])
    return [names[place] for place in np.argsort(order)]


def sample(dataset: Run, rows: Int[np.ndarray, " n"]) -> Sample:
    return Sample(dataset.logits, dataset.labels, rows)
