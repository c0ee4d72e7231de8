"""Several predictors on one batch of new examples, sharing their passes over the logits."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from jaxtyping import Float32, Int

from jaxcore.blocks import iter_blocks
from jaxcore.conformal.model_set import block_outcomes
from jaxcore.conformal.nested import Nested
from jaxcore.conformal.outcomes import Outcomes
from jaxcore.conformal.predictor import Predictor
from jaxcore.conformal.randomness import row_words
from jaxcore.conformal.scoring import Scored, score_block


class Batch:
    """Checked logits, and predictors by name which share their seed, their temperature and their strata."""

    def __init__(
        self,
        fitted: dict[str, Predictor],
        logits: Float32[np.ndarray, "n k"],
        names: list[str] | None = None,
        strata: Int[np.ndarray, " n"] | None = None,
    ) -> None:
        first = next(iter(fitted.values()))
        self.fitted = fitted
        self._seed = first.seed
        self._scorings = list({one.scoring.score: one.scoring for one in fitted.values()}.values())
        self._arrays = logits, row_words(logits, names, first.stream), strata

    def blocks(
        self, routine: Callable[..., Any], *per_row: Any, rows: Any = None, only: str = ""
    ) -> Iterator[Any]:
        """`routine(scored, *per_row)` for each block of `rows`, under every score or `only` one method's."""
        scorings = [self.fitted[only].scoring] if only else self._scorings

        def of_block(logits: Any, words: Any, strata: Any, *rest: Any) -> Any:
            return routine(score_block(scorings, self._seed, logits, words, strata), *rest)

        return iter_blocks(of_block, *self._arrays, *per_row, rows=rows)

    def outcomes(
        self, labels: Int[np.ndarray, " n"], epsilons: list[Any], temperatures: dict[str, float]
    ) -> dict[str, Nested]:
        """Every predictor's outcomes, and those of the model's own sets at named temperatures."""
        cutoffs = {name: fitted.cutoffs(epsilons) for name, fitted in self.fitted.items()}

        def routine(block: Scored, labels: Any) -> list[Outcomes]:
            conformal = [one.outcomes_of(cutoffs[name], block, labels) for name, one in self.fitted.items()]
            models = block_outcomes(np.asarray(block.logits), labels, epsilons, temperatures.values())
            return conformal + models

        shape = (*self._arrays[0].shape, len(epsilons))
        outcomes = {name: Nested.empty(*shape) for name in [*self.fitted, *temperatures]}
        rows = slice(0)
        for block in self.blocks(routine, labels):
            rows = slice(rows.stop, rows.stop + len(block[0].sizes))
            for whole, part in zip(outcomes.values(), map(Nested.of, block), strict=True):
                whole.sizes[rows] = part.sizes
                whole.steps[rows] = part.steps
        return outcomes
