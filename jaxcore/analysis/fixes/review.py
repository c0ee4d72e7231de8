"""All that a study says about what to fix, from as many rows as may fairly be used."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.fixes.candidates import Slice, candidates, hidden
from jaxcore.analysis.fixes.labels import Confusions, Suspects
from jaxcore.analysis.fixes.pool import Pool
from jaxcore.analysis.trial import Tested, Trial
from jaxcore.columns import find_heading
from jaxcore.conformal import Panel, Share
from jaxcore.data.run import Run
from jaxcore.display import Table


@dataclass(frozen=True, eq=False)
class Review:
    """Of all the rows after a random split, and otherwise of the test rows. Suspects are always of all."""

    whole: Run
    tested: Tested
    panel: Panel | None  # only after a random split
    temperature: float
    unit: str
    shown: Collection[str] | None  # for a site, the columns whose values may be told
    _pools: dict[str, Pool] = field(default_factory=dict, init=False)

    @property
    def run(self) -> Run:
        return self.whole if self.panel else self.tested.run

    @property
    def units(self) -> Int[np.ndarray, " n"] | None:
        return (self.panel or self.tested).cases.units

    def is_hidden(self, one: Slice) -> bool:
        return bool(self.shown is not None and one.column and find_heading(self.shown, one.column) is None)

    @cached_property
    def candidates(self) -> list[Slice]:
        return [hidden(one) if self.is_hidden(one) else one for one in candidates(self.run, self.unit)]

    @cached_property
    def suspects(self) -> Suspects:
        return Suspects.of([(self.whole, self.temperature)])

    @cached_property
    def confusions(self) -> Confusions:
        return Confusions.of(self.run)

    def pool(self, trial: Trial) -> Pool:
        if trial.name not in self._pools:
            self._pools[trial.name] = Pool.of(trial, self.panel, self.candidates)
        return self._pools[trial.name]

    def accuracy(self, rows: Any) -> Share:
        return Share.of(
            (self.run.guesses == self.run.labels)[rows], None if self.units is None else self.units[rows]
        )

    def slices(self, trial: Trial, step: int) -> Table:
        """The weak slices, the strongest first. One of a hidden column has only a name."""
        pool, found = self.pool(trial), Table()
        for part in pool.weak_slices(step):
            one = self.candidates[part]
            covered, right = Share(*pool.slice_coverage(part, step)), self.accuracy(one.inside)
            figures = {
                "examples": int(one.inside.sum()),
                "coverage": covered.value,
                "coverage_interval": covered.interval(),
                "accuracy": right.value,
                "accuracy_interval": right.interval(),
                "accuracy_elsewhere": self.accuracy(~one.inside).value,
                "p_value": pool.p_value(part, step),
            }
            told = dict.fromkeys(figures) if self.is_hidden(one) else figures
            found.append({"name": one.name, "column": one.column or None} | told)
        return found
