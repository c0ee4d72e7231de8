"""How prediction sets behaved on labelled test examples."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, Num, Shaped

from jaxcore.conformal.cases import Cases
from jaxcore.conformal.nested import Nested
from jaxcore.conformal.outcomes import Outcomes
from jaxcore.display import Table, shown_as_table
from jaxcore.errors import InputError

SIZE_RANGES = 0, 2, 4, 11, 101  # the smallest set size in each of SSCV's ranges


@shown_as_table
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


def tally(
    covered: Shaped[np.ndarray, "n e"], cases: Cases, part: Int[np.ndarray, " n"], parts: int
) -> tuple[Int[np.ndarray, " parts"], Float[np.ndarray, "parts e"]]:
    """How many examples each value of `part` has, and how many are covered. A unit counts once."""
    weights = cases.weights(part)
    columns = covered.T if weights is None else (column * weights for column in covered.T)
    hits = np.column_stack([np.bincount(part, column, parts) for column in columns])
    return np.rint(np.bincount(part, weights, parts)).astype(int), hits


def audit_cases(
    outcomes: Outcomes | Nested, cases: Cases, epsilons: Any, rates: Float[np.ndarray, "k e"]
) -> Audit:
    """The figures of these sets, where `rates` are the error rates that each class was promised.

    CovGap (Ding et al. 2023) is the mean of |coverage − (1 − ε)| over the classes that were tested.
    SSCV (Angelopoulos et al. 2021) is its largest value over the ranges of set size that occur.
    """
    sizes = np.asarray(outcomes.sizes)
    covered = np.asarray(outcomes.covered)
    if not len(sizes):
        raise InputError("There are no test examples to audit.")
    weights = cases.weights()
    epsilon = np.array(epsilons, float)
    tested, by_class = tally(covered, cases, cases.labels, len(rates))
    seen = tested > 0

    def histogram(step: int, weights: Any) -> Num[np.ndarray, "sizes 2"]:
        """At one ε, the total weight of the sets of each size: of those that miss, and that cover."""
        kinds = 2 * sizes[:, step].astype(np.int32) + covered[:, step]
        return np.bincount(kinds, weights, 2 * len(rates) + 2).reshape(-1, 2)

    missed, held = np.stack([histogram(step, weights) for step in range(len(epsilon))]).transpose(2, 0, 1)
    of_size = missed + held
    whole = of_size.sum(axis=1)

    def by_range(totals: Num[np.ndarray, "e sizes"]) -> Float[np.ndarray, "e ranges"]:
        starts = [low for low in SIZE_RANGES if low <= len(rates)]
        return np.add.reduceat(totals, starts, axis=1) / whole[:, None]

    share = by_range(of_size)
    if (rates == epsilon).all():
        due = share * (1 - epsilon[:, None])
    else:
        promised = ((1 - rate[cases.labels]) * (1 if weights is None else weights) for rate in rates.T)
        due = by_range(np.stack([histogram(*at_step).sum(axis=1) for at_step in enumerate(promised)]))
    return Audit(
        epsilon=epsilon,
        error=missed.sum(axis=1) / whole,
        mean_size=of_size @ np.arange(len(rates) + 1) / whole,
        empty=of_size[:, 0] / whole,
        singletons=of_size[:, 1] / whole,
        covgap=100 * np.abs(by_class[seen] / tested[seen, None] - (1 - rates[seen])).mean(axis=0),
        sscv=(np.abs(by_range(held) - due) / np.maximum(share, 1e-300)).max(axis=1),
        class_tested=tested,
        class_covered=np.rint(by_class).astype(np.int32),
        coverage=held.sum(axis=1) / whole,
        class_coverage=np.where(seen[:, None], by_class / np.maximum(tested, 1)[:, None], 1).round(12),
    )
