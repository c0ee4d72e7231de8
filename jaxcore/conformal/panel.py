"""Several methods calibrated on one split, sharing their pass over the logits; and other splits of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float, Float32, Int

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
from jaxcore.conformal.resplits import (
    Places,
    Resplits,
    draw_test_sets,
    locate,
)
from jaxcore.conformal.scoring import Scored, fit_any_block, score_block


class Panel:
    """The logits and labels are already checked. Methods share their seed and their temperature.

    `spent` gives, by score, the calibration rows that fitted its settings, and so do not calibrate it.
    An `earlier` panel of the same scores and examples lends what does not depend on the split or the seed.
    """

    _standing: Any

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
        self.logits, self.labels, self.test, self.seed = logits, labels, test, seed
        self.scorings = {one.scoring.score: identified(one.scoring, len(classes)) for one in methods}
        self._seed_words, self._temperature = seed_words(seed), methods[0].scoring.temperature
        self._marks: Any = earlier._marks if earlier else row_marks(logits)
        # The draws that `conformalize` and `Predictor` would give each part.
        self._words = np.zeros((len(labels), 2), np.uint32)
        for rows, stream in ((calibration, "calibration"), (test, "new")):
            own_names = names and [names[row] for row in rows]
            self._words[rows] = row_words(logits, own_names, stream, self._marks[rows])
        # A value that only test examples have is like any that was never seen.
        self.strata = (
            tuple(within.values[code] for code in np.unique(within.codes[calibration])) if within else ()
        )
        self.cases = Cases.of(labels, within and within.codes_among(self.strata), units, names, seed)
        known: Any = earlier._standing if earlier and earlier._temperature == self._temperature else None
        found = self._map(lambda *block: self._score(*block)[1:], None, labels, known)
        keys, _, self._tau, _, log_odds, self._standing = found
        self._true_keys, self.guesses = jax.tree.map(np.ravel, (keys, self._standing.guess))
        self.fitted: dict[str, Predictor] = {}
        self.calibrating: dict[str, Int[np.ndarray, " _"]] = {}  # less any rows that fitted clusters
        self._drawn: dict[Any, list[np.ndarray]] = {}
        references: dict[int, Any] = {}  # for detecting shift: one serves all methods with the same rows
        for method in methods:
            score = method.scoring.score
            rows = np.setdiff1d(calibration, spent[score]) if score in spent else calibration
            fitted, kept = fit_keys(
                replace(method, scoring=self.scorings[score]),
                jax.tree.map(itemgetter(rows), self._true_keys[score]),
                self.cases.take(rows),
                tuple(classes),
                self._seed_words,
                self.strata,
                None if len(rows) in references else (log_odds[rows], self.guesses[rows]),
            )
            found = {"reference": fitted.reference, "guess_counts": fitted.guess_counts}
            self.fitted[method.id] = replace(fitted, **references.setdefault(len(rows), found))
            self.calibrating[method.id] = rows[kept]

    def _score(self, *block: Any, only: str | None = None) -> Scored:
        scorings = [self.scorings[only]] if only else list(self.scorings.values())
        return score_block(scorings, self._seed_words, *block)

    def _map(self, routine: Callable[..., Any], rows: Any, *per_row: Any) -> Any:
        resize = fit_any_block(self.scorings.values())
        return map_blocks(
            routine, self.logits, self._words, self.cases.strata, *per_row, rows=rows, resize=resize
        )

    def _sorted(self, name: str, rows: Int[np.ndarray, " n"]) -> tuple[Key, Groups, Int[np.ndarray, " keys"]]:
        """These rows' keys, those keys in a method's groups, and whose each sorted key is."""
        fitted = self.fitted[name]
        keys = jax.tree.map(lambda part: part[rows], self._true_keys[fitted.scoring.score])
        return keys, *sort_into_groups(
            keys, self.cases.take(rows), np.asarray(fitted.groups.of_class), len(self.strata)
        )

    def pooled(
        self, name: str, rows: Int[np.ndarray, " n"], groups: Int[np.ndarray, " n"]
    ) -> Float[np.ndarray, " n"]:
        """The p-value of each of these rows' labels, among the others of its group."""
        fitted = self.fitted[name]
        keys = jax.tree.map(itemgetter(rows), self._true_keys[fitted.scoring.score])
        return pooled_p_values(keys, groups, self._tau[rows] if fitted.smoothed else None)

    def ranked_rows(self, name: str) -> Int[np.ndarray, " keys"]:
        """The calibration example behind each of a method's sorted keys."""
        return self.calibrating[name][self._sorted(name, self.calibrating[name])[2]]

    def test_sets(self, name: str, count: int) -> list[Bool[np.ndarray, " pool"]]:
        """Other test parts, among `calibrating` and then `test`. Each of the promise's groups keeps its sizes."""
        fitted = self.fitted[name]
        rows = np.append(self.calibrating[name], self.test)
        of_cell = fitted.method.promise.resplit_groups(fitted.groups)
        key = of_cell.tobytes(), len(rows), count
        if key not in self._drawn:
            group = of_cell[self.cases.cells(len(fitted.classes))[rows]]
            self._drawn[key] = list(map(np.packbits, draw_test_sets(group, len(self.test), count, self.seed)))
        return [np.unpackbits(bits, count=len(rows)).view(bool) for bits in self._drawn[key]]

    def resplit_errors(self, name: str, count: int, epsilons: list[Any]) -> Int[np.ndarray, "splits e"]:
        """The promised error of this method's sets at each ε, as a count, on each of `test_sets`.

        There are none with units, as dealing single examples would put a unit on both sides.
        """
        if self.cases.units is not None:
            return np.zeros((0, len(epsilons)), int)
        fitted = self.fitted[name]
        classes = len(fitted.classes)
        score = fitted.scoring.score
        rows = np.append(self.calibrating[name], self.test)
        keys, groups, members = self._sorted(name, rows)
        cells = self.cases.cells(classes)[rows]
        if never_empty := fitted.method.target.never_empty:
            # Which label has the largest p-value changes with the split, so all labels are needed.
            def routine(*block: Any) -> Any:
                scored = self._score(*block, only=score)
                return locate(groups.of_rows(scored.strata), scored.keys[score], fitted.smoothed)

            asked = (cells - cells % classes)[:, None] + np.arange(classes)
            first_tied, first_above = self._map(routine, rows)
        else:
            pool = groups.cells()
            own_groups = Groups(pool.keys, *(part[cells] for part in pool[1:]))
            located = locate(own_groups, jax.tree.map(np.atleast_2d, keys), fitted.smoothed)
            asked = cells[:, None]
            first_tied, first_above = jax.tree.map(lambda part: np.asarray(part).T, located)
        law = fitted.law(epsilons)
        resplits = Resplits(
            groups,
            members,
            cells,
            Places(asked, first_tied, first_above, self._tau[rows]),
            self.test_sets(name, count),
            np.asarray(law.cells.size),
            self.logits[rows] if never_empty else None,
        )
        return fitted.method.promise.resplit_errors(resplits, law.cutoffs, epsilons)
