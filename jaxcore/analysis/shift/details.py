"""All that the Shift page shows of one set."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxcore.analysis.details import faults
from jaxcore.analysis.exam import Exam
from jaxcore.analysis.shift import specimens
from jaxcore.analysis.shift.stream import GAMMA, adapted, seeded_stream, watched
from jaxcore.conformal import Scored
from jaxcore.shift import AdaptiveEpsilon


def _p_values(exam: Exam, name: str, rows: Int[np.ndarray, " some"]) -> Float[np.ndarray, "some k"]:
    """One method's p-values for some rows. They are float64, so that one that equals ε compares as equal."""
    fitted = exam.trials[name].fitted

    def of_block(block: Scored) -> Any:
        sizes = np.asarray(fitted.groups.of_rows(block.strata).size)
        return np.float64(fitted.numerators_of(block)) / (sizes + 1)

    return np.concatenate(list(exam.batch.blocks(of_block, rows=rows, only=name)))


def _steps_held(
    exam: Exam, name: str, rows: Int[np.ndarray, " few"], p_values: Float[np.ndarray, "few k"]
) -> Int[np.ndarray, "few k"]:
    """For how many steps of ε each label stays in the sets of some rows, which have these `p_values`."""
    fitted = exam.trials[name].fitted
    epsilons = exam.cohort.epsilons
    strata = exam.cohort.cases.strata
    cuts = np.asarray(fitted.cutoffs(epsilons), np.float64) / (np.asarray(fitted.groups.size)[..., None] + 1)
    steps = (p_values[..., None] > (cuts if strata is None else cuts[strata[rows]])).sum(axis=2)
    if fitted.method.target.never_empty:
        best = np.lexsort([-exam.run.logits[rows], -p_values])[:, 0]
        steps[np.arange(len(rows)), best] = len(epsilons)
    return steps


def overview(clean: Exam, exam: Exam, shown: Int[np.ndarray, " few"], seed: int) -> dict[str, Any]:
    """The figures of an `exam` that no method changes. `shown` are its rows that are seen one by one."""
    run = exam.run
    stream = seeded_stream(clean, exam, seed)
    logits = stream.joined(clean.run.logits, run.logits)
    adaptive = (AdaptiveEpsilon(float(rate), float(GAMMA), len(logits)) for rate in exam.cohort.epsilons)
    return {
        **exam.outline(),
        "wording": run.corruption and run.corruption.wording,
        "truths": None if run.labels is None else run.labels[shown],
        "model": exam.curves("model")._asdict(),
        "specimens": specimens.listed(run, shown, exam.model_sets["model"].outcomes),
        "change": len(stream.before),
        "bounds": [one.bound for one in adaptive],
        **watched(exam.lead.fitted, logits, seed),
    }


def under(name: str, clean: Exam, exam: Exam, shown: Int[np.ndarray, " few"], seed: int) -> dict[str, Any]:
    """The figures of an `exam` under one method, with a stream that turns from the `clean` examples to it."""
    run = exam.run
    outcomes = exam.trials[name].outcomes
    shown_p_values = _p_values(exam, name, shown)
    steps = _steps_held(exam, name, shown, shown_p_values)
    listed = specimens.listed(run, shown, outcomes, shown_p_values, steps)
    figures = exam.curves(name)._asdict() | {"specimens": listed, "stream": None}
    if run.labels is not None:
        figures["faults"] = faults(exam.trials[name])
        figures["overall"] = exam.trials[name].audit.coverage
        stream = seeded_stream(clean, exam, seed)
        p_values = np.vstack([_p_values(clean, name, stream.before), _p_values(exam, name, stream.after)])
        missed, sizes = adapted(p_values, stream.joined(clean.run.labels, run.labels), exam.cohort.epsilons)
        after = slice(len(stream.before), None)
        figures["stream"] = {
            # Sets are nested, so the first step of ε that misses says it all.
            "missedFrom": stream.joined(clean.trials[name].outcomes.steps, outcomes.steps),
            "adaptiveMissed": np.packbits(missed.T, axis=1),
            "adaptive": {"coverage": 1 - missed[after].mean(axis=0), "mean_size": sizes[after].mean(axis=0)},
        }
    return figures
