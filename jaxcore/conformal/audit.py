"""How prediction sets behaved on labelled test examples."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxcore.arrays import checked_labels
from jaxcore.conformal.epsilon import ascending
from jaxcore.conformal.outcomes import Outcomes
from jaxcore.display import Table, as_data_frame, as_text
from jaxcore.errors import InputError

SIZE_STRATA = ((0, 1), (2, 3), (4, 10), (11, 100), (101, np.inf))


class Audit(NamedTuple):
    """One entry per ε. Rates are shares of 1, but CovGap is in points."""

    epsilon: Float[np.ndarray, " e"]
    error: Float[np.ndarray, " e"]
    mean_size: Float[np.ndarray, " e"]
    empty: Float[np.ndarray, " e"]
    singletons: Float[np.ndarray, " e"]
    covgap: Float[np.ndarray, " e"]
    sscv: Float[np.ndarray, " e"]
    class_tested: Int[np.ndarray, " k"]
    class_covered: Int[np.ndarray, "k e"]

    @property
    def coverage(self) -> Float[np.ndarray, " e"]:
        return self.class_covered.sum(axis=0) / self.class_tested.sum()

    def table(self) -> Table:
        return Table.of(**{name: getattr(self, name) for name in ("epsilon", "coverage", *self._fields[1:7])})

    __repr__, to_pandas = as_text, as_data_frame  # type: ignore[misc]


def audit_outcomes(outcomes: Outcomes, labels: Any, classes: int, epsilons: Any = None) -> Audit:
    """CovGap (Ding et al. 2023) is the mean of |coverage − (1 − ε)| over the classes that were tested.
    SSCV (Angelopoulos et al. 2021) is its largest value over the strata of set size that occur.
    """
    sizes, covered = np.asarray(outcomes.sizes), np.asarray(outcomes.covered)
    labels = checked_labels(labels, len(sizes), classes)
    if not len(labels):
        raise InputError("There are no test examples to audit.")
    epsilon = np.array([float(value) for value in ascending(epsilons)])
    tested = np.bincount(labels, minlength=classes)
    seen = tested > 0
    by_class = np.zeros((classes, len(epsilon)), np.int32)
    firsts = (tested.cumsum() - tested)[seen]
    by_class[seen] = np.add.reduceat(covered[np.argsort(labels)], firsts, axis=0, dtype=np.int32)
    sscv = np.zeros_like(epsilon)
    for low, high in SIZE_STRATA:
        within = (sizes >= low) & (sizes <= min(high, classes))
        count = within.sum(axis=0)
        gap = np.abs((covered & within).sum(axis=0) / np.maximum(count, 1) - (1 - epsilon))
        sscv = np.maximum(sscv, np.where(count > 0, gap, 0))
    return Audit(
        epsilon=epsilon,
        error=(~covered).mean(axis=0),
        mean_size=sizes.mean(axis=0),
        empty=(sizes == 0).mean(axis=0),
        singletons=(sizes == 1).mean(axis=0),
        covgap=100 * np.abs(by_class[seen] / tested[seen, None] - (1 - epsilon)).mean(axis=0),
        sscv=sscv,
        class_tested=tested,
        class_covered=by_class,
    )
