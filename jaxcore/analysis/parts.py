"""Which examples calibrate, which test, and which tune."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxcore.analysis.options import Options
from jaxcore.calibration.softmax import Sample
from jaxcore.data.run import Run
from jaxcore.errors import InputError
from jaxcore.split import TUNING_SHARE, choose_part, default_test_share


class Parts(NamedTuple):
    """Row numbers, ascending."""

    calibration: Int[np.ndarray, " calibration"]
    test: Int[np.ndarray, " test"]
    tuning: Int[np.ndarray, " tuning"]  # fits the conformal scores' temperature or λ, if that was asked for


def split(
    names: list[str],
    labels: Int[np.ndarray, " n"],
    classes: int,
    is_test: Bool[np.ndarray, " n"] | None,
    options: Options,
) -> Parts:
    if is_test is None:
        share = options.test_fraction or default_test_share(len(labels), classes)
        is_test = choose_part(names, labels, share, options.seed)
    elif options.test_fraction is not None:
        raise InputError("A test fraction and a test set of your own cannot both be used.")
    rest = np.flatnonzero(~is_test)
    tunes = np.zeros(len(rest), bool)
    if options.tunes:
        tunes = choose_part([names[row] for row in rest], labels[rest], TUNING_SHARE, options.seed, "tuning")
    parts = Parts(rest[~tunes], np.flatnonzero(is_test), rest[tunes])
    if not len(parts.calibration) or not len(parts.test) or (options.tunes and not tunes.any()):
        raise InputError(
            f"Too few examples: {len(labels):,} leave {len(parts.calibration):,} to calibrate and "
            f"{len(parts.test):,} to test. Add examples, or change --test-fraction."
        )
    return parts


def split_dataset(dataset: Run, options: Options) -> Parts:
    return split(dataset.row_names, dataset.labels, len(dataset.classes.names), dataset.is_test, options)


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
