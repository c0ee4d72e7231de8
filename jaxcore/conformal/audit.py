"""How prediction sets behaved on labelled test examples."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxcore.arrays import checked_labels
from jaxcore.conformal.cases import Cases
from jaxcore.conformal.epsilon import ascending
from jaxcore.conformal.outcomes import Outcomes
from jaxcore.conformal.target import Target
from jaxcore.display import Table, as_data_frame, as_text
from jaxcore.errors import InputError

SIZE_STRATA = ((0, 1), (2, 3), (4, 10), (11, 100), (101, np.inf))


class Audit(NamedTuple):
    """One entry per ε. Rates are shares of 1, but CovGap is in points. Counts are of any units."""

    epsilon: Float[np.ndarray, " e"]
    error: Float[np.ndarray, " e"]
    mean_size: Float[np.ndarray, " e"]
    empty: Float[np.ndarray, " e"]
    singletons: Float[np.ndarray, " e"]
    covgap: Float[np.ndarray, " e"]
    sscv: Float[np.ndarray, " e"]
    class_tested: Int[np.ndarray, " k"]
    class_covered: Int[np.ndarray, "k e"]
    coverage: Float[np.ndarray, " e"]
    class_coverage: Float[np.ndarray, "k e"]  # 1 where untested; exact where `class_covered` is rounded

    def table(self) -> Table:
        return Table.of(**{name: getattr(self, name) for name in ("epsilon", "coverage", *self._fields[1:7])})

    __repr__, to_pandas = as_text, as_data_frame  # type: ignore[misc]


def tally(
    covered: Shaped[np.ndarray, "n e"], cases: Cases, look: Int[np.ndarray, " n"], looks: int
) -> tuple[Int[np.ndarray, " looks"], Float[np.ndarray, "looks e"]]:
    """How many examples each value of `look` has, and how many are covered. A unit counts once."""
    weights, counts = cases.weights(look), np.bincount(look, minlength=looks)
    order, hits = np.argsort(look), np.zeros((looks, covered.shape[1]))
    values = covered[order] if weights is None else covered[order] * weights[order, None]
    hits[counts > 0] = np.add.reduceat(values, (counts.cumsum() - counts)[counts > 0], axis=0, dtype=float)
    return np.rint(np.bincount(look, weights, looks)).astype(int), hits


def audit_cases(outcomes: Outcomes, cases: Cases, epsilons: Any, rates: Float[np.ndarray, "k e"]) -> Audit:
    """`rates` are the error rates that each class was promised."""
    (sizes, covered), weights = map(np.asarray, outcomes), cases.weights()
    if not len(sizes):
        raise InputError("There are no test examples to audit.")

    def mean(values: np.ndarray) -> Float[np.ndarray, " e"]:
        return np.average(values, axis=0, weights=weights)

    tested, by_class = tally(covered, cases, cases.labels, len(rates))
    seen, epsilon = tested > 0, np.array(epsilons, float)
    promised = 1 - (epsilon if (rates == epsilon).all() else rates[cases.labels])
    sscv = np.zeros_like(epsilon)
    for low, high in SIZE_STRATA:
        within = (sizes >= low) & (sizes <= min(high, len(rates)))
        share, due = mean(within), mean(within) * promised if promised.ndim == 1 else mean(within * promised)
        sscv = np.maximum(sscv, np.abs(mean(covered & within) - due) / np.maximum(share, 1e-300))
    return Audit(
        epsilon=epsilon,
        error=mean(~covered),
        mean_size=mean(sizes),
        empty=mean(sizes == 0),
        singletons=mean(sizes == 1),
        covgap=100 * np.abs(by_class[seen] / tested[seen, None] - (1 - rates[seen])).mean(axis=0),
        sscv=sscv,
        class_tested=tested,
        class_covered=np.rint(by_class).astype(np.int32),
        coverage=mean(covered),
        class_coverage=np.where(seen[:, None], by_class / np.maximum(tested, 1)[:, None], 1).round(12),
    )


def audit_outcomes(outcomes: Outcomes, labels: Any, classes: int, epsilons: Any = None) -> Audit:
    """CovGap (Ding et al. 2023) is the mean of |coverage − (1 − ε)| over the classes that were tested.
    SSCV (Angelopoulos et al. 2021) is its largest value over the strata of set size that occur.
    """
    cases, values = Cases(checked_labels(labels, len(outcomes.sizes), classes)), ascending(epsilons)
    return audit_cases(outcomes, cases, values, Target().by_class(values, classes))
