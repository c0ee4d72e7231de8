"""What decides an example's group, and its weight in an audit."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int, UInt64

from jaxcore.split import first_of_each, lots


class Cases(NamedTuple):
    labels: Int[np.ndarray, " n"]
    strata: Int[np.ndarray, " n"] | None = None  # the value of the column that is calibrated within
    units: Int[np.ndarray, " n"] | None = None
    lots: UInt64[np.ndarray, " n"] | None = None  # the smallest stands for its unit

    @staticmethod
    def of(labels: Any, strata: Any, units: Any, names: Any, seed: int) -> "Cases":
        if units is None:
            return Cases(labels, strata)
        by_row = np.random.default_rng([seed, 1]).integers(2**64, size=len(labels), dtype=np.uint64)
        return Cases(
            labels, strata, units, by_row if names is None else lots(list(map(str, names)), seed, "unit")
        )

    def take(self, rows: Any) -> "Cases":
        return jax.tree.map(lambda column: column[rows], self)

    def cells(self, classes: int) -> Int[np.ndarray, " n"]:
        """Each example's stratum and class, as one number."""
        return self.labels if self.strata is None else self.strata * classes + self.labels

    def class_counts(self, classes: int, strata: int) -> Int[np.ndarray, "strata k"]:
        """Each class's examples, or units, in each of so many strata or else in one row."""
        cells = self.cells(classes)
        counts = np.bincount(cells, self.weights(cells), classes * max(strata, 1))
        return np.rint(counts).astype(np.int32).reshape(-1, classes)

    def _pairs(self, within: Any) -> Int[np.ndarray, " n"]:
        assert self.units is not None
        return np.unique(self.units + np.int64(within) * 2**31, return_inverse=True)[1]

    def one_a_unit(self, within: Any = 0) -> Int[np.ndarray, " some"]:
        """The rows of one seeded example from each unit, for each value of `within`. All, without units."""
        if self.lots is None:
            return np.arange(len(self.labels))
        pairs = self._pairs(within)
        return np.flatnonzero(first_of_each(pairs, np.ones_like(pairs), self.lots))

    def weights(self, within: Any = 0) -> Float[np.ndarray, " n"] | None:
        """Each unit's examples weigh 1 together, for each value of `within`."""
        if self.units is None:
            return None
        pairs = self._pairs(within)
        return 1 / np.bincount(pairs)[pairs]
