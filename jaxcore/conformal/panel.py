"""Several methods calibrated on one split, sharing their pass over the logits; and other splits of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float, Float32, Int, UInt32

from jaxcore.blocks import map_blocks
from jaxcore.columns import Column
from jaxcore.conformal.cases import Cases
from jaxcore.conformal.fit import fit_keys, identified
from jaxcore.conformal.groups import Groups, sort_into_groups
from jaxcore.conformal.keys import Key
from jaxcore.conformal.method import Method
from jaxcore.conformal.pooled import pooled_p_values
from jaxcore.conformal.predictor import Predictor
from jaxcore.conformal.randomness import row_marks, row_words, seed_words
from jaxcore.conformal.resplits import Places, Resplits, draw_test_sets, locate
from jaxcore.conformal.scoring import Scored, score_block


class Panel:
    """Methods with one seed and temperature, calibrated on some rows of checked logits and labels.

    `spent` gives, by score, the calibration rows that fitted its settings, and so do not calibrate it.
    An `earlier` panel of the same scores and examples lends what does not depend on the split or the seed.
    """

    def __init__(
        self,
        methods: Sequence[Method],
        logits: Float32[np.ndarray, "n k"],
        labels: Int[np.ndarray, " n"],
        classes: Sequence[str],
        calibration: Int[np.ndarray, " calibration"],
        test: Int[np.ndarray, " test"],
        names: list[str] | None = None,
        seed: int = 0,
        within: Column | None = None,
        units: Int[np.ndarray, " n"] | None = None,
        earlier: "Panel | None" = None,
        spent: Mapping[str, Int[np.ndarray, " _"]] = {},
    ) -> None:
        self.logits = logits
        self.test = test
        self.seed = seed
        self.scorings = {one.scoring.score: identified(one.scoring, len(classes)) for one in methods}
        # A value that only test examples have is like any that was never seen.
        self.strata = (
            tuple(within.values[code] for code in np.unique(within.codes[calibration])) if within else ()
        )
        self.cases = Cases.of(labels, within and within.codes_among(self.strata), units, names, seed)
        self.fitted: dict[str, Predictor] = {}
        self.calibrating: dict[str, Int[np.ndarray, " _"]] = {}  # less any rows that fitted clusters
        self._seed_words = seed_words(seed)
        self._temperature: float = methods[0].scoring.temperature
        self._marks: Any = earlier._marks if earlier else row_marks(logits)
        self._words = self._draw_words(names, calibration)
        self._test_bits: dict[tuple[bytes, int, int], list[np.ndarray]] = {}
        self._score_true_labels(earlier if earlier and earlier._temperature == self._temperature else None)
        for method in methods:
            score = method.scoring.score
            rows = np.setdiff1d(calibration, spent[score]) if score in spent else calibration
            self._calibrate(replace(method, scoring=self.scorings[score]), tuple(classes), rows)

    def _draw_words(self, names: list[str] | None, calibration: Any) -> UInt32[np.ndarray, "n 2"]:
        """The `row_words` that `conformalize` would give the calibration rows, and `sets` the test rows."""
        words = np.zeros((len(self.logits), 2), np.uint32)
        for rows, stream in ((calibration, "calibration"), (self.test, "new")):
            words[rows] = row_words(
                self.logits, names and [names[row] for row in rows], stream, self._marks[rows]
            )
        return words

    def _score_true_labels(self, earlier: "Panel | None") -> None:
        """The one pass over all the logits, which keeps each true label's key under every score."""

        def routine(*block: Any) -> Scored:
            scored = score_block(list(self.scorings.values()), self._seed_words, *block)
            return scored._replace(logits=scored.logits[:, :0])  # so that no second copy of them is kept

        self._true: Scored = self._map(routine, None, self.cases.labels, earlier and earlier._true.standing)
        self.guesses = np.ravel(self._true.standing.guess)

    def _calibrate(self, method: Method, classes: tuple[str, ...], rows: Int[np.ndarray, " n"]) -> None:
        tops = np.asarray(self._true.log_odds)[rows], self.guesses[rows]
        keys = self._true_keys(method, rows)
        fitted, kept = fit_keys(
            method, keys, self.cases.take(rows), classes, self._seed_words, self.strata, tops
        )
        self.fitted[method.id] = fitted
        self.calibrating[method.id] = rows[kept]

    def _true_keys(self, method: Method, rows: Int[np.ndarray, " n"]) -> Key:
        return self._true.keys[method.scoring.score].take((rows, 0))

    def _map(self, routine: Callable[..., Any], rows: Any, *per_row: Any) -> Any:
        return map_blocks(routine, self.logits, self._words, self.cases.strata, *per_row, rows=rows)

    def _sorted(self, name: str, rows: Int[np.ndarray, " n"]) -> tuple[Groups, Int[np.ndarray, " keys"]]:
        """These rows' true keys in a method's groups, and the place in `rows` of each sorted key."""
        fitted = self.fitted[name]
        keys = self._true_keys(fitted.method, rows)
        return sort_into_groups(
            keys, self.cases.take(rows), np.asarray(fitted.groups.of_class), len(self.strata)
        )

    def pooled(
        self, name: str, rows: Int[np.ndarray, " n"], groups: Int[np.ndarray, " n"]
    ) -> Float[np.ndarray, " n"]:
        """The p-value of each of these rows' labels, among the others of its group."""
        fitted = self.fitted[name]
        tau = np.asarray(self._true.tau)[rows] if fitted.smoothed else None
        return pooled_p_values(self._true_keys(fitted.method, rows), groups, tau)

    def ranked_rows(self, name: str) -> Int[np.ndarray, " keys"]:
        """The calibration example behind each of a method's sorted keys."""
        return self.calibrating[name][self._sorted(name, self.calibrating[name])[1]]

    def test_sets(self, name: str, count: int) -> list[Bool[np.ndarray, " pool"]]:
        """Draw other test parts among `calibrating` and then `test`. Each group keeps its two sizes."""
        fitted = self.fitted[name]
        rows = np.append(self.calibrating[name], self.test)
        of_cell = fitted.method.promise.resplit_groups(fitted.groups)
        key = of_cell.tobytes(), len(rows), count
        if key not in self._test_bits:
            group = of_cell[self.cases.cells(len(fitted.classes))[rows]]
            self._test_bits[key] = list(
                map(np.packbits, draw_test_sets(group, len(self.test), count, self.seed))
            )
        return [np.unpackbits(bits, count=len(rows)).view(bool) for bits in self._test_bits[key]]

    def _places(self, fitted: Predictor, groups: Groups, rows: Int[np.ndarray, " n"]) -> Places:
        """Where the rows' labels fall in `groups`: the true labels, or all if a set is never empty."""
        classes = len(fitted.classes)
        cells = self.cases.cells(classes)[rows, None]
        tau = np.asarray(self._true.tau)[rows]

        def every_label(*block: Any) -> Any:
            scored = score_block([fitted.scoring], self._seed_words, *block)
            return locate(groups.of_rows(scored.strata), scored.keys[fitted.scoring.score], fitted.smoothed)

        if fitted.method.target.never_empty:
            # Which label has the largest p-value changes with the split.
            first_tied, first_above = self._map(every_label, rows)
            return Places(cells - cells % classes + np.arange(classes), first_tied, first_above, tau)
        # As one row, which has a column for each example.
        by_example = Groups(groups.keys, *(part[cells[:, 0]] for part in groups.cells()[1:]))
        located = locate(by_example, self._true_keys(fitted.method, rows).take(np.newaxis), fitted.smoothed)
        first_tied, first_above = jax.tree.map(lambda part: np.asarray(part).T, located)
        return Places(cells, first_tied, first_above, tau)

    def resplit_errors(self, name: str, count: int, epsilons: list[Any]) -> Int[np.ndarray, "splits e"]:
        """The promised error of this method's sets at each ε, as a count, on each of `test_sets`.

        There are none with units, as dealing single examples would put a unit on both sides.
        """
        if self.cases.units is not None:
            return np.zeros((0, len(epsilons)), int)
        fitted = self.fitted[name]
        rows = np.append(self.calibrating[name], self.test)
        groups, members = self._sorted(name, rows)
        law = fitted.law(epsilons)
        resplits = Resplits(
            groups,
            members,
            self.cases.cells(len(fitted.classes))[rows],
            self._places(fitted, groups, rows),
            self.test_sets(name, count),
            np.asarray(law.cells.size),
            self.logits[rows] if fitted.method.target.never_empty else None,
        )
        return fitted.method.promise.resplit_errors(resplits, law.cutoffs, epsilons)
