"""All that the Shift page shows of one set."""

from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxcore.analysis.shift import findings, specimens
from jaxcore.analysis.shift.recalibration import recalibrations
from jaxcore.analysis.shift.stream import adapted, adaptive_bounds, seeded_stream, watched
from jaxcore.analysis.study import Study
from jaxcore.conformal import Outcomes
from jaxcore.data.shifted import Shifted


class Details:
    """`shown` are the rows that are seen one by one. `clean` is the test part's, unless these are."""

    def __init__(
        self, study: Study, one: Shifted, shown: Int[np.ndarray, " few"], clean: "Details | None" = None
    ) -> None:
        self.study, self.one, self.shown, self.clean = study, one, shown, clean or self
        self.stream = seeded_stream(self.clean.one, one, study.options.seed)

    @cached_property
    def recalibrations(self) -> dict[str, list[dict[str, Any]]]:
        return recalibrations(self.study, self.one)

    def overview(self) -> dict[str, Any]:
        """What no method changes."""
        one, study = self.one, self.study
        lead, outcomes = study.panel.fitted[study.lead], findings.outcomes_on(one, None, study.epsilons)
        logits = self.stream.of(self.clean.one.logits, one.logits)
        return {
            **findings.outline(one, lead),
            "wording": one.corruption and one.corruption.wording,
            "truths": None if one.labels is None else one.labels[self.shown],
            "model": findings.curves(one, outcomes),
            "specimens": specimens.listed(one, self.shown, None, outcomes),
            "change": len(self.stream.before),
            "bounds": adaptive_bounds(len(logits), study.epsilons),
            **watched(lead, logits, study.options.seed),
        }

    def answers(self, name: str) -> tuple[Outcomes, Float[np.ndarray, "n k"]]:
        fitted, one = self.study.panel.fitted[name], self.one
        numerators = np.asarray(fitted.numerators(one.logits, names=one.keys), np.float64)
        outcomes = findings.outcomes_on(one, fitted, self.study.epsilons)
        return outcomes, numerators / (np.asarray(fitted.group_sizes) + 1)

    def under(self, name: str, clean: tuple[Outcomes, Float[np.ndarray, "_ k"]]) -> dict[str, Any]:
        """One method's figures, given its `answers` on the clean set."""
        one, epsilons, stream = self.one, self.study.epsilons, self.stream
        outcomes, p_values = clean if self.clean is self else self.answers(name)
        found = {
            **findings.curves(one, outcomes),
            **findings.judged(one, self.study.panel.fitted[name], outcomes, epsilons),
            "specimens": specimens.listed(one, self.shown, p_values, outcomes),
        }
        if one.labels is None or self.clean.one.labels is None:
            return found | {"stream": None}
        labels, after = stream.of(self.clean.one.labels, one.labels), slice(len(stream.before), None)
        missed, sizes = adapted(stream.of(clean[1], p_values), labels, epsilons)
        return found | {
            "stream": {
                # Sets are nested, so the first step of ε that misses says it all.
                "missedFrom": stream.of(clean[0].covered, outcomes.covered).sum(axis=1),
                "adaptiveMissed": np.packbits(missed.T, axis=1),
                "adaptive": {
                    "coverage": 1 - missed[after].mean(axis=0),
                    "mean_size": sizes[after].mean(axis=0),
                },
            }
        }
