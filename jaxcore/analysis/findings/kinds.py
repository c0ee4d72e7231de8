"""Every kind of finding, and the one list of findings that the headline, the gate and all the formats read."""

from collections.abc import Iterable
from dataclasses import replace

from jaxcore.analysis.findings import automation, chance, data, evidence, labels, promise, shift, weak
from jaxcore.analysis.findings.view import DataProblem, Problem, View
from jaxcore.data.run import Run
from jaxcore.findings import Finding, Level

# Among findings of one level, that of an earlier kind comes first.
KINDS: tuple[type[Problem], ...] = (
    chance.AtChance,
    promise.PromiseFails,
    promise.PromiseUntold,
    evidence.UncalibratedValues,
    evidence.LabelsInEverySet,
    promise.Caution,
    evidence.BarelyTestedClass,
    evidence.UntestedClasses,
    evidence.BarelyTestedValues,
    evidence.RelatedExamples,
    weak.WeakSubgroups,
    promise.MixedClusters,
    automation.NothingAccepted,
    automation.TooManyErrors,
    automation.FewAccepted,
    automation.ErrorsInSubgroups,
    automation.LostClass,
    # A slice comes before the classes that it drags down.
    weak.WeakSlice,
    weak.HiddenSlice,
    weak.WeakClasses,
    shift.OutputsDiffer,
    shift.FailsWhenCorrupted,
    evidence.SmallClasses,
    weak.LongTail,
    data.NeverWrong,
    data.SetAside,
    data.Relabelled,
    data.ZeroProbabilities,
    labels.SuspectLabels,
    labels.MixedUpClasses,
)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """By level. What makes the whole audit void comes before its results."""
    return sorted(findings, key=lambda one: (one.level.rank, not isinstance(one, chance.AtChance)))


def findings_in(view: View) -> list[Finding]:
    """A labelled shifted set of the user's is judged as the test set is. Corruptions are made up, so are not."""
    found: list[Finding] = [one for kind in KINDS for one in kind.find(view)]
    for population in view.shifted:
        exam = population.exam
        if exam.run.labels is not None and not exam.run.corruption:
            there = View(population, exam.trials[view.trial.name], view.step, view.thirds)
            theirs = [one for kind in KINDS if kind.on_shifted_sets for one in kind.find(there)]
            found += [replace(one, condition=exam.name) for one in theirs if one.level != Level.NOTE]
    return worst_first([*found, *view.population.fitting.run.notes])


def findings_of_data(run: Run) -> list[Finding]:
    """Those that depend on no method."""
    return [one for kind in KINDS if issubclass(kind, DataProblem) for one in kind.find_in(run)]
