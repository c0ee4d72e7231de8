"""Checks of one predictor's sets at one ε."""

from collections.abc import Iterator

import numpy as np

from jaxcore.analysis.advice import TOO_MANY_LABELS
from jaxcore.analysis.findings.finding import Finding, Level
from jaxcore.analysis.subgroups import ALL_CLASSES, LOW, TOO_LOW
from jaxcore.analysis.trial import Trial
from jaxcore.analysis.verdicts import Answer, could_hide
from jaxcore.errors import counted, first_few

NAMED, LISTED = 2, 6
FOR_FULL_MACRO = (
    "Calibrate on more examples of the rarest classes. "
    "To leave out those that never occur, pass --only-present-classes."
)


def _low_classes(trial: Trial, step: int) -> list[int]:
    """The classes that are too low, the furthest under their target first."""
    low = np.flatnonzero(trial.readings[:, step] == TOO_LOW)
    return low[np.argsort((trial.audit.class_coverage + trial.rates)[low, step], kind="stable")].tolist()


def _classes(trial: Trial, step: int, labels: list[int]) -> str:
    """A few classes with their coverage, for a headline."""
    shares = trial.audit.class_coverage[:, step]
    return first_few([f"{trial.fitted.classes[y]} ({shares[y]:.0%})" for y in labels], NAMED)


def _subgroups(trial: Trial, step: int, looks: list[int], counts: bool = False) -> str:
    """Subgroups with their coverage, and perhaps `counts`. A value that is listed whole hides its classes."""
    found, names = trial.subgroups, []
    assert found is not None
    wholes = {(found.column[at], found.value[at]) for at in looks if found.label[at] == ALL_CLASSES}
    for at in looks:
        if found.label[at] == ALL_CLASSES or (found.column[at], found.value[at]) not in wholes:
            share = found.covered[at, step] / found.tested[at]
            figure = f"{share:.1%} of {found.tested[at]:,}" if counts else f"{share:.0%}"
            names.append(f"{found.name(at, trial.fitted.classes)} ({figure})")
    return first_few(names, LISTED if counts else NAMED)


def _where(trial: Trial, looks: list[int]) -> str:
    assert trial.subgroups is not None
    return "in" if trial.subgroups.label[looks[0]] == ALL_CLASSES else "for"


def scope_of(trial: Trial) -> str:
    return "on average over the classes" if trial.fitted.method.grouping.macro else "overall"


def promise(trial: Trial, step: int) -> Iterator[Finding]:
    """The verdict, unless it is a Yes that says something."""
    verdict, e = trial.verdicts[step], trial.evidence[step]
    text = f"{verdict.answer}. {verdict.reason}"
    if verdict.answer == Answer.NO:
        if e.failed_overall:
            mean = " on average over the classes" if e.grouping.macro else ""
            headline = (
                f"No: the sets hold the truth {1 - e.error:.1%} of the time{mean}, "
                f"where {1 - e.promised:.1%} is promised."
            )
        elif e.grouping.each_class and (labels := _low_classes(trial, step)):
            headline = f"No: the promise fails for {_classes(trial, step, labels)}."
        elif e.grouping.macro:
            values, errors = trial.fitted.strata, trial.strata[1][0, :, step]
            names = [
                f"{values[at]} ({1 - errors[at]:.0%})" for at in np.flatnonzero(trial.failed_means[:, step])
            ]
            headline = f"No: the mean over the classes is too low in {e.within} {first_few(names, NAMED)}."
        else:
            looks = trial.failed_subgroups(step, promised=True)
            headline = f"No: the promise fails {_where(trial, looks)} {_subgroups(trial, step, looks)}."
        remedy = "Calibrate again, on labelled examples like these."
        if not e.given_test:
            remedy = (
                "If examples are related, name their column with --unit. Otherwise audit on new examples."
            )
        yield Finding("promise", Level.BROKEN, text, remedy, headline.replace(".0% is", "% is"))
    elif verdict.answer == Answer.TOO_FEW:
        cause = "a failure could hide in so small a test" if e.cutoffs.any() else "every set has every label"
        remedy = "Label more examples, or allow a larger error rate."
        if e.why_full and not e.cutoffs.any():
            text, remedy = f"{text} {e.why_full}", FOR_FULL_MACRO
        yield Finding("promise", Level.UNPROVEN, text, remedy, f"Too few to tell: {cause}.")
    elif e.epsilon in (0, 1) and not e.target.class_epsilon:
        remedy, headline = (
            "Choose an error rate between 0 and 1.",
            "Nothing is shown, as such a promise is empty.",
        )
        yield Finding("promise", Level.UNPROVEN, text, remedy, headline)


def barely_tested_classes(trial: Trial, step: int) -> Iterator[Finding]:
    """A class that has the promise needs a test example, and one with its own ε needs enough to tell."""
    if not trial.fitted.method.grouping.each_class:
        return
    tested, titles, e = trial.audit.class_tested, trial.fitted.classes, trial.evidence[step]
    for label, epsilon in trial.target.class_epsilon:
        low, high = trial.class_bands[:, label, step]
        if not e.short[label] and could_hide(
            1 - trial.audit.class_coverage[label, step], low, high, float(epsilon)
        ):
            has = (
                f"{titles[label]} is promised {float(100 * (1 - epsilon)):g}%, "
                f"and has {counted(tested[label], 'test ' + e.noun)}"
            )
            text = f"{has}. Chance would let it pass at {1 - high:.1%}." if tested[label] else f"{has}."
            headline = (
                f"Not shown for {titles[label]}: "
                f"it has {'too few test examples' if tested[label] else 'no test example'}."
            )
            yield Finding(
                "class", Level.UNPROVEN, text, f"Test on more examples of {titles[label]}.", headline
            )
    own = dict(trial.target.class_epsilon)
    if names := [titles[y] for y in np.flatnonzero((tested == 0) & ~e.short) if y not in own]:
        text = f"Every class has the promise, and these have no test example: {first_few(names, LISTED)}."
        headline = f"Not shown for {first_few(names, NAMED)}, with no test example."
        yield Finding("class", Level.UNPROVEN, text, "Test on examples of every class.", headline)


def barely_tested_values(trial: Trial, step: int) -> Iterator[Finding]:
    """Each value that was calibrated by itself has the promise, and so needs a test of its own."""
    if not (within := trial.fitted.method.within):
        return
    (tested, figures), values = trial.strata, trial.fitted.strata
    if len(thin := np.flatnonzero(could_hide(*figures[..., step]) | (tested == 0))):
        listed = first_few([f"{values[at]} ({tested[at]:,})" for at in thin], LISTED)
        text = (
            f"Each {within} has the promise, "
            f"and a failure could hide in so few test {trial.evidence[step].noun}s: {listed}."
        )
        headline = (
            f"Not shown in {within} {first_few([values[at] for at in thin], NAMED)}, "
            "with too few test examples."
        )
        yield Finding(
            "subgroup", Level.UNPROVEN, text, f"Test on more examples from each {within}.", headline
        )


def full_sets(trial: Trial, step: int) -> Iterator[Finding]:
    """Labels that are in a set only because too few examples calibrate them."""
    e, fitted, caution = trial.evidence[step], trial.fitted, trial.verdicts[step].caution
    remedy = "Calibrate on more examples, or allow a larger error rate."
    if within := e.within:
        (values, codes), strata = trial.tested.columns[within], trial.tested.cases.strata
        if unseen := [values[code] for code in np.unique(codes[strata == len(fitted.strata)])]:
            text = (
                f"No calibration example is from {within} {first_few(unseen, LISTED)}, "
                "so those sets have every label."
            )
            headline = f"Not shown in {within} {first_few(unseen, NAMED)}, where every set has every label."
            yield Finding(
                "subgroup", Level.UNPROVEN, text, f"Calibrate on examples from each {within}.", headline
            )
    if e.why_full and e.cutoffs.any():
        full = [fitted.strata[at] for at in np.flatnonzero(e.cutoffs[:, 0] == 0)]
        headline = f"Not shown in {within} {first_few(full, NAMED)}, where every set has every label."
        yield Finding("promise", Level.UNPROVEN, caution, FOR_FULL_MACRO, headline)
    elif e.short.any() and e.cutoffs.any():
        names = [fitted.classes[y] for y in np.flatnonzero(e.short)]
        serious = e.short.mean() > TOO_MANY_LABELS or any(e.short[y] for y, _ in e.target.class_epsilon)
        headline = f"Not shown for {first_few(names, NAMED)}, which too few examples calibrate to rule out."
        if e.grouping.group and not e.target.class_epsilon:
            remedy = (
                "Calibrate on more examples, or use --predictor marginal, which promises only the average."
            )
        yield Finding(
            "promise", Level.UNPROVEN if serious else Level.NOTE, caution, remedy, headline if serious else ""
        )
    elif caution and e.cutoffs.any():
        yield Finding("promise", Level.NOTE, caution, "")


def mixed_clusters(trial: Trial, step: int) -> Iterator[Finding]:
    """Predictors of formats 1 and 2 compare rare classes with all examples, and the others with a cluster."""
    groups = np.asarray(trial.fitted.groups.of_class)
    if groups.min() < 0 <= groups.max():
        text = (
            "This predictor compares its rare classes with all examples, so overall coverage can fall short."
        )
        yield Finding(
            "promise", Level.NOTE, text, "Calibrate it again, which gives them a group of their own."
        )


def weak_subgroups(trial: Trial, step: int) -> Iterator[Finding]:
    """Subgroups that have no promise, and are covered less than chance allows."""
    if not (found := trial.subgroups):
        return
    if looks := trial.failed_subgroups(step, promised=False):
        column, method = found.column[looks[0]], trial.fitted.method
        flags = [] if column == method.within else [f"--within {column}"]
        if found.label[looks[0]] != ALL_CLASSES and not method.grouping.each_class:
            flags.append("--predictor class-conditional")
        elif method.grouping.macro:
            flags.append("--predictor marginal")
        text = f"Covered less than chance allows: {_subgroups(trial, step, looks, counts=True)}."
        remedy = f"Nothing is promised there, unless you calibrate with {' '.join(flags)}."
        headline = f"Yes {scope_of(trial)}, but not {_where(trial, looks)} {_subgroups(trial, step, looks)}."
        yield Finding("subgroup", Level.WEAK, text, remedy, headline)
    elif low := np.flatnonzero((found.readings[:, step] == LOW) & (found.label == ALL_CLASSES)).tolist():
        text = (
            f"Coverage is low in {_subgroups(trial, step, low, counts=True)}. "
            f"Among {len(found.label):,} subgroups that could be luck."
        )
        yield Finding("subgroup", Level.NOTE, text, "Test more of those examples before you rely on them.")


def uncovered_classes(trial: Trial, lead: str, found: list[tuple[int, float, int]]) -> Finding:
    """The finding on classes without a promise, from each one's label, coverage and count."""
    titles = trial.fitted.classes
    listed = first_few([f"{titles[y]} ({share:.1%} of {count:,})" for y, share, count in found], LISTED)
    named = first_few([f"{titles[y]} ({share:.0%})" for y, share, _ in found], NAMED)
    remedy = (
        f"The {trial.fitted.method.grouping.name} predictor promises nothing for a single class; "
        "--predictor class-conditional does."
    )
    text = f"{lead} less than chance allows: {listed}."
    return Finding("class", Level.WEAK, text, remedy, f"Yes {scope_of(trial)}, but not for {named}.")


def weak_classes(trial: Trial, step: int) -> Iterator[Finding]:
    """Classes that have no promise, and are covered less than chance allows."""
    if not trial.fitted.method.grouping.each_class and (labels := _low_classes(trial, step)):
        shares, tested = trial.audit.class_coverage[:, step], trial.audit.class_tested
        yield uncovered_classes(trial, "Covered", [(y, float(shares[y]), int(tested[y])) for y in labels])
