"""All that the Shift page shows of one set."""

from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxcore.analysis.exam import Exam
from jaxcore.analysis.shift import specimens
from jaxcore.analysis.shift.recalibration import recalibrations
from jaxcore.analysis.shift.stream import adapted, adaptive_bounds, seeded_stream, watched
from jaxcore.conformal import Scored


class Details:
    """`shown` are the rows that are seen one by one. `clean` is the test part's, unless these are."""

    def __init__(
        self, exam: Exam, shown: Int[np.ndarray, " few"], seed: int, clean: "Details | None" = None
    ) -> None:
        self.exam, self.run, self.shown, self.seed, self.clean = (
            exam,
            exam.run,
            shown,
            seed,
            clean or self,
        )
        self.stream = seeded_stream(self.clean.exam, exam, seed)

    @cached_property
    def recalibrations(self) -> dict[str, list[dict[str, Any]]]:
        return recalibrations(self.exam, self.seed)

    def overview(self) -> dict[str, Any]:
        """The figures that no method changes."""
        exam, run = self.exam, self.run
        logits = self.stream.of(self.clean.run.logits, run.logits)
        return {
            **exam.outline(),
            "wording": run.corruption and run.corruption.wording,
            "truths": None if run.labels is None else run.labels[self.shown],
            "model": exam.curves("model")._asdict(),
            "specimens": specimens.listed(run, self.shown, None, exam.model_sets["model"].outcomes),
            "change": len(self.stream.before),
            "bounds": adaptive_bounds(len(logits), exam.cohort.epsilons),
            **watched(exam.lead.fitted, logits, self.seed),
        }

    def p_values(self, name: str, rows: Int[np.ndarray, " some"]) -> Float[np.ndarray, "some k"]:
        """In float64, so that a p-value that equals ε compares as equal."""
        fitted = self.exam.trials[name].fitted

        def of_block(block: Scored) -> Any:
            return np.float64(fitted.numerators_of(block)) / (
                np.asarray(fitted.groups.of_rows(block.strata).size) + 1
            )

        return np.concatenate(list(self.exam.batch.blocks(of_block, rows=rows, only=name)))

    def under(self, name: str) -> dict[str, Any]:
        """One method's figures."""
        run, stream, outcomes = self.run, self.stream, self.exam.trials[name].outcomes
        listed = specimens.listed(run, self.shown, self.p_values(name, self.shown), outcomes)
        found = self.exam.curves(name)._asdict() | {"specimens": listed, "stream": None}
        if run.labels is None:
            return found
        p_values = np.concatenate(
            [self.clean.p_values(name, stream.before), self.p_values(name, stream.after)]
        )
        missed, sizes = adapted(
            p_values, stream.of(self.clean.run.labels, run.labels), self.exam.cohort.epsilons
        )
        after = slice(len(stream.before), None)
        return found | {
            "stream": {
                # Sets are nested, so the first step of ε that misses says it all.
                "missedFrom": stream.of(self.clean.exam.trials[name].outcomes.steps, outcomes.steps),
                "adaptiveMissed": np.packbits(missed.T, axis=1),
                "adaptive": {
                    "coverage": 1 - missed[after].mean(axis=0),
                    "mean_size": sizes[after].mean(axis=0),
                },
            }
        }
