"""Several methods on one split of the same examples, sharing their passes over the logits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Float32, Int

from jaxcore.blocks import iter_blocks, map_blocks
from jaxcore.conformal.fit import fit_keys, identified
from jaxcore.conformal.groups import Groups, count_below, sort_into_groups
from jaxcore.conformal.keys import Key
from jaxcore.conformal.method import Method
from jaxcore.conformal.model_set import block_outcomes
from jaxcore.conformal.outcomes import Outcomes, best_label
from jaxcore.conformal.predictor import Predictor
from jaxcore.conformal.randomness import row_words, seed_words
from jaxcore.conformal.resplits import Places, count_errors, draw_test_sets, resplit_numerators
from jaxcore.conformal.scoring import Scored, score_block


class Panel:
    """The logits and labels are already checked. Methods share their seed and their temperature."""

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
    ) -> None:
        self.logits, self.labels, self.test, self.seed = logits, labels, test, seed
        self.scorings = {one.scoring.score: identified(one.scoring, len(classes)) for one in methods}
        # The draws that `conformalize` and `Predictor` would give each part.
        self._words = np.zeros((len(labels), 2), np.uint32)
        for rows, stream in ((calibration, "calibration"), (test, "new")):
            self._words[rows] = row_words(logits, names and [names[row] for row in rows], stream, rows)
        scored = map_blocks(lambda *block: self._score(*block)[1:], logits, self._words, labels)
        self._true_keys, self._tau = jax.tree.map(np.ravel, scored[0]), scored[2]
        self.fitted: dict[str, Predictor] = {}
        self.calibrating: dict[str, Int[np.ndarray, " _"]] = {}  # less any rows that fitted clusters
        self._drawn: dict[Any, np.ndarray] = {}
        for method in methods:
            method = replace(method, scoring=self.scorings[method.scoring.score])
            keys = jax.tree.map(lambda part: part[calibration], self._true_keys[method.scoring.score])
            fitted, kept = fit_keys(method, keys, labels[calibration], tuple(classes), seed_words(seed))
            self.fitted[method.id], self.calibrating[method.id] = fitted, calibration[kept]

    def _score(self, *block: Any, only: str | None = None) -> Scored:
        scorings = [self.scorings[only]] if only else list(self.scorings.values())
        return score_block(scorings, seed_words(self.seed), *block)

    def blocks(self, routine: Callable[[Scored], Any], rows: Int[np.ndarray, " some"]) -> Iterator[Any]:
        """`routine` of each block of `rows`, with every label under every score."""
        return iter_blocks(lambda *block: routine(self._score(*block)), self.logits, self._words, rows=rows)

    def grouping(self, name: str) -> tuple[str, bytes]:
        """Equal for methods that sort the same examples into the same groups."""
        return self.fitted[name].predictor, np.asarray(self.fitted[name].groups.of_class).tobytes()

    def ranked_rows(self, name: str) -> Int[np.ndarray, " keys"]:
        """The calibration example behind each of a method's sorted keys."""
        fitted, rows = self.fitted[name], self.calibrating[name]
        keys = jax.tree.map(lambda part: part[rows], self._true_keys[fitted.scoring.score])
        return rows[sort_into_groups(keys, self.labels[rows], np.asarray(fitted.groups.of_class))[1]]

    def outcomes(self, epsilons: list[Any], temperatures: dict[str, float]) -> dict[str, Outcomes]:
        """Every method's on the test part, and those of the model's own sets at named temperatures."""
        cutoffs = {name: fitted.cutoffs(epsilons) for name, fitted in self.fitted.items()}

        def routine(logits: Any, words: Any, labels: Any) -> list[Outcomes]:
            block = self._score(logits, words)
            conformal = [one.outcomes_of(cutoffs[name], block, labels) for name, one in self.fitted.items()]
            return conformal + [
                block_outcomes(logits, labels, epsilons, one) for one in temperatures.values()
            ]

        found = map_blocks(routine, self.logits, self._words, self.labels, rows=self.test)
        return dict(zip([*self.fitted, *temperatures], found, strict=True))

    def test_sets(self, name: str, count: int) -> Int[np.ndarray, "splits m"]:
        """Other test parts, as places among `calibrating` and then `test`. Each group keeps its sizes."""
        key, labels = (self.grouping(name), count), self.labels[np.append(self.calibrating[name], self.test)]
        if key not in self._drawn:
            group = np.asarray(self.fitted[name].groups.of_class)[labels]
            self._drawn[key] = draw_test_sets(group, len(self.test), count, self.seed)
        return self._drawn[key]

    def resplit_errors(self, name: str, count: int, epsilons: list[Any]) -> Int[np.ndarray, "splits e"]:
        """The errors of this method's sets at each ε, on each of `test_sets`."""
        fitted, rows = self.fitted[name], np.append(self.calibrating[name], self.test)
        labels, tau, score = self.labels[rows], self._tau[rows], fitted.scoring.score
        keys = jax.tree.map(lambda part: part[rows], self._true_keys[score])
        pool, members = sort_into_groups(keys, labels, np.asarray(fitted.groups.of_class))

        def locate(groups: Groups, keys: Key) -> list[Any]:
            sides = (False, True) if fitted.smoothed else (False,)
            return [*(groups.start + count_below(*groups[:3], keys, side) for side in sides), None][:2]

        if never_empty := fitted.method.target.never_empty:
            # Which label has the largest p-value changes with the split, so all labels are needed.
            found = map_blocks(
                lambda *block: locate(pool, self._score(*block, only=score).keys[score]),
                *(self.logits, self._words),
                rows=rows,
            )
            places = Places(
                np.broadcast_to(np.arange(len(pool.size)), found[0].shape), found[0], found[1], tau
            )
        else:
            own = Groups(pool.keys, *(part[labels] for part in pool[1:]))
            found = jax.tree.map(
                lambda part: np.asarray(part).T, locate(own, jax.tree.map(np.atleast_2d, keys))
            )
            places = Places(labels[:, None], found[0], found[1], tau)
        cutoffs, totals = np.asarray(fitted.cutoffs(epsilons)), np.asarray(fitted.group_sizes, np.float32) + 1
        errors = []
        for test in self.test_sets(name, count):
            counts, truth = resplit_numerators(pool, members, places, test), labels[test]
            own_cell = places.labels[test] == truth[:, None]
            can_miss = (
                own_cell & ~best_label(counts / totals, self.logits[rows[test]]) if never_empty else own_cell
            )
            errors.append(count_errors(counts[can_miss], truth[np.any(can_miss, axis=1)], cutoffs))
        return np.stack(errors)
