"""Every check, and the one list of findings that the headline, the gate and all the formats read."""

from collections.abc import Iterable, Iterator, Sequence

from jaxcore.analysis.findings import automation, chance, data, sets, tails
from jaxcore.analysis.findings.finding import Finding, Level, severity
from jaxcore.analysis.options import Options
from jaxcore.analysis.trial import Trial
from jaxcore.analysis.trials import Trials
from jaxcore.analysis.verdicts import Answer
from jaxcore.data.run import Run
from jaxcore.errors import first_few
from jaxcore.shift.exchangeability import difference

# Among findings of one level, that of an earlier check comes first.
RUN_CHECKS = (
    chance.at_chance,
    data.never_wrong,
    data.set_aside,
    data.relabelled,
    data.zero_probabilities,
    data.notes,
)
TRIAL_CHECKS = (
    sets.promise,
    sets.full_sets,
    sets.barely_tested_classes,
    sets.barely_tested_values,
    tails.untested_classes,
    sets.weak_subgroups,
    sets.weak_classes,
    sets.mixed_clusters,
    automation.accepted_errors,
    automation.lost_classes,
)


def of_run(run: Run, options: Options) -> list[Finding]:
    return [finding for check in RUN_CHECKS for finding in check(run, options)]


def of_trial(trial: Trial, step: int) -> list[Finding]:
    return [finding for check in TRIAL_CHECKS for finding in check(trial, step)]


def _differs(trials: Trials, where: str) -> Iterator[Finding]:
    if trials.exchangeability["differs"]:
        text = f"{where}, the outputs differ from those in calibration: {difference(trials.exchangeability)}."
        labelled = trials.run.labels is not None
        remedy = (
            "Audit again as the data changes."
            if labelled
            else "Label some of them, to see if the promise holds."
        )
        yield Finding("shift", Level.NOTE, text, remedy)


def of_shifts(test: Trials, shifted: Sequence[Trials], name: str, step: int) -> Iterator[Finding]:
    """A labelled set of the user's is judged as the test set is. Corruptions are made up, so only noted."""
    if not test.tested.random_split and test.methods[name].verdicts[step].answer != Answer.NO:
        yield from _differs(test, "On the test examples")
    damaged = [one for one in shifted if one.run.corruption]
    for one in shifted:
        if one.run.labels is None:
            yield from _differs(one, f"On {one.name}")
        elif not one.run.corruption:
            for found in of_trial(one.methods[name], step):
                if found.level != Level.NOTE:
                    kind = "shift" if found.kind == "promise" else found.kind
                    headline = f"On {one.name}, {found.headline[0].lower()}{found.headline[1:]}"
                    yield found._replace(kind=kind, text=f"On {one.name}: {found.text}", headline=headline)
    if failed := [one.title for one in damaged if one.methods[name].verdicts[step].answer == Answer.NO]:
        text = (
            f"The promise fails under {len(failed)} of the {len(damaged)} corruptions: "
            f"{first_few(failed, 4)}."
        )
        yield Finding(
            "shift", Level.NOTE, text, "If real images can be like those, calibrate on such images too."
        )


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """By level. Within one, what makes the whole audit void comes before its results."""
    void = lambda one: one.level == Level.BROKEN and one.kind == "model"  # noqa: E731
    return sorted(dict.fromkeys(findings), key=lambda one: (severity(one.level), not void(one)))
