"""What decides an example's group, and its weight in an audit."""

import warnings
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int, UInt64

from jaxcore.columns import as_column
from jaxcore.errors import TooFewExamples, first_few
from jaxcore.split import first_of_each, lots


def find_strata(
    groups: Any, rows: int, strata: tuple[str, ...], if_unseen: str, stacklevel: int
) -> Int[np.ndarray, " n"]:
    """Each row's place among `strata`, from one value a row or one for all.

    Any other value gets the place after the last, with a warning that ends in `if_unseen`, if that is given.
    """
    column = as_column("groups", groups if np.ndim(groups) else [groups] * rows, rows)
    places = column.codes_among(strata)
    unseen = [column.values[code] for code in np.unique(column.codes[places == len(strata)])]
    if unseen and if_unseen:
        text = f"No calibration example is from {first_few(unseen, 5)}, so {if_unseen}."
        warnings.warn(text, TooFewExamples, stacklevel=stacklevel + 1)
    return places


class Cases(NamedTuple):
    """Labelled examples, with the stratum (such as a hospital) and unit (such as a patient) of each."""

    labels: Int[np.ndarray, " n"]
    strata: Int[np.ndarray, " n"] | None = None  # the value of the column that is calibrated within
    units: Int[np.ndarray, " n"] | None = None
    lots: UInt64[np.ndarray, " n"] | None = None  # random; the example with the smallest stands for its unit

    @staticmethod
    def of(labels: Any, strata: Any, units: Any, names: Any, seed: int) -> "Cases":
        if units is None:
            return Cases(labels, strata)
        if names is not None:
            return Cases(labels, strata, units, lots(list(map(str, names)), seed, "unit"))
        by_row = np.random.default_rng([seed, 1]).integers(2**64, size=len(labels), dtype=np.uint64)
        return Cases(labels, strata, units, by_row)

    def take(self, rows: Any) -> "Cases":
        return jax.tree.map(lambda column: column[rows], self)

    def cells(self, classes: int) -> Int[np.ndarray, " n"]:
        """Each example's stratum and class, as one number."""
        return self.labels if self.strata is None else self.strata * classes + self.labels

    def class_counts(self, classes: int, strata: int) -> Int[np.ndarray, "strata k"]:
        """How many examples, or units, each class has in each stratum. Without strata there is one row."""
        cells = self.cells(classes)
        counts = np.bincount(cells, self.weights(cells), classes * max(strata, 1))
        return np.rint(counts).astype(np.int32).reshape(-1, classes)

    def _pairs(self, within: Any) -> Int[np.ndarray, " n"]:
        """A number for each distinct pair of a unit and a value of `within`."""
        assert self.units is not None
        return np.unique(self.units + np.int64(within) * 2**31, return_inverse=True)[1]

    def one_a_unit(self, within: Any = 0) -> Int[np.ndarray, " some"]:
        """The rows of one seeded example from each unit, for each value of `within`. All, without units."""
        if self.lots is None:
            return np.arange(len(self.labels))
        pairs = self._pairs(within)
        return np.flatnonzero(first_of_each(pairs, np.ones_like(pairs), self.lots))

    def weights(self, within: Any = 0) -> Float[np.ndarray, " n"] | None:
        """Weights under which a unit's examples total 1, for each value of `within`. None without units."""
        if self.units is None:
            return None
        pairs = self._pairs(within)
        return 1 / np.bincount(pairs)[pairs]
