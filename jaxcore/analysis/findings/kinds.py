"""Every kind of finding, and the one list of findings that the headline, the gate and the formats read."""

from collections.abc import Iterable
from dataclasses import replace

from jaxcore.analysis.findings import (
    automation,
    chance,
    classes,
    data,
    evidence,
    labels,
    promise,
    rows,
    shift,
    weak,
)
from jaxcore.analysis.findings.view import DataProblem, Problem, View
from jaxcore.data.run import Run
from jaxcore.findings import Finding, Level

# Among findings of one level and gravity, that of an earlier kind comes first.
KINDS: tuple[type[Problem], ...] = (
    chance.AtChance,
    promise.PromiseFails,
    data.NamedForTraining,
    rows.SetAside,
    promise.PromiseUntold,
    evidence.UncalibratedValues,
    evidence.LabelsInEverySet,
    promise.Caution,
    evidence.BarelyTestedClass,
    evidence.UntestedClasses,
    evidence.OnlyInTraining,
    evidence.BarelyTestedValues,
    evidence.RelatedExamples,
    weak.WeakSubgroups,
    promise.MixedClusters,
    automation.NothingAccepted,
    automation.TooManyErrors,
    automation.FewAccepted,
    automation.ErrorsInSubgroups,
    automation.LostClass,
    weak.WeakSlice,
    weak.HiddenSlice,
    classes.HardClasses,
    classes.WeakClasses,
    classes.UnknownClasses,
    shift.OutputsDiffer,
    shift.FailsWhenCorrupted,
    evidence.SmallClasses,
    classes.LongTail,
    data.NeverWrong,
    rows.Conflicts,
    rows.Copies,
    data.Relabelled,
    data.ZeroProbabilities,
    labels.SuspectLabels,
    labels.MixedUpClasses,
)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Sort by level, and within a level by how much each matters.

    Leakage follows the worst finding whatever its level, as the reader may have been misled by it elsewhere.
    """
    ranked = sorted(
        findings, key=lambda one: (one.level.rank, one.repeats, -one.gravity, one.kind != "leakage")
    )
    return ranked[:1] + sorted(ranked[1:], key=lambda one: one.kind != "leakage")


def findings_in(view: View) -> list[Finding]:
    """All the findings of a view, the worst first. The user's labelled shifted sets are judged too."""
    findings: list[Finding] = [finding for kind in KINDS for finding in kind.find(view)]
    for breakdown in view.shifted:
        exam = breakdown.population.exam
        if exam.run.labels is None or exam.run.corruption:  # a corruption is made up, so only gets a note
            continue
        shifted_view = View(breakdown, view.step, view.thirds)
        shifted = [finding for kind in KINDS if kind.on_shifted_sets for finding in kind.find(shifted_view)]
        # The other notes would repeat those of the test part.
        telling = [one for one in shifted if one.level != Level.NOTE or one.kind in ("subgroup", "unknown")]
        findings += [replace(one, condition=exam.name) for one in telling]
    return worst_first([*findings, *view.population.fitting.run.notes])


def findings_of_data(run: Run) -> list[Finding]:
    """The findings of a labelled run that depend on no method and no ε."""
    return [finding for kind in KINDS if issubclass(kind, DataProblem) for finding in kind.find_in(run)]
