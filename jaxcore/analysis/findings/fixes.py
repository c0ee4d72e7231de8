"""Checks that use all the rows: slices and classes that are missed too often, and labels to look at."""

from collections.abc import Iterator

from jaxcore.analysis.findings.finding import Finding, Level
from jaxcore.analysis.findings.sets import scope_of, uncovered_classes
from jaxcore.analysis.fixes.labels import STRONG_ODDS
from jaxcore.analysis.fixes.review import Review
from jaxcore.analysis.subgroups import ALL_CLASSES
from jaxcore.analysis.trial import Trial
from jaxcore.columns import folded
from jaxcore.errors import counted, first_few

MOST_SLICES = 3
# Fewer strong suspects than this share are what any model leaves.
MANY_SUSPECTS = 0.005
# Two classes are one to the model if it takes this share of each for the other.
MIXED_UP = 0.2


def weak_slices(review: Review, trial: Trial, step: int) -> Iterator[Finding]:
    """Slices that the finding on subgroups does not name already."""
    if not review.candidates:
        return
    pool, known = review.pool(trial), trial.subgroups
    failed = [at for promised in (True, False) for at in trial.failed_subgroups(step, promised)]
    told = {
        (folded(known.column[at]), known.value[at])
        for at in failed
        if known and known.label[at] == ALL_CLASSES
    }
    for part in pool.weak_slices(step)[:MOST_SLICES]:
        one, (covered, count) = review.candidates[part], pool.slice_coverage(part, step)
        headline = f"Yes {scope_of(trial)}, but not in {one.name}"
        if review.is_hidden(one):
            text = (
                f"The evaluate command finds a weak slice in the column {one.column}, "
                "whose values this site does not show."
            )
            yield Finding(
                "slice",
                Level.WEAK,
                text,
                f"Run it, or build with --show-column {one.column}.",
                f"{headline}.",
            )
        elif (folded(one.column), one.value) not in told:
            inside, outside = (review.accuracy(rows).value for rows in (one.inside, ~one.inside))
            text = (
                f"In {one.name}, the sets cover {covered / count:.1%} of "
                f"{counted(count, trial.evidence[step].noun)}, "
                f"which luck cannot explain. Accuracy there is {inside:.1%}, against {outside:.1%} elsewhere."
            )
            other = f"calibrate with --within {one.column}" if one.value else "send such cases for review"
            remedy = f"Train on more examples like those, or {other}."
            yield Finding("slice", Level.WEAK, text, remedy, f"{headline} ({covered / count:.0%}).")


def weak_classes(review: Review, trial: Trial, step: int) -> Iterator[Finding]:
    """Classes without a promise that all the rows show to be too low, though the test part may not."""
    if trial.fitted.method.grouping.each_class or not review.panel:
        return
    pool = review.pool(trial)
    counts = {y: pool.class_coverage(y, step) for y in pool.weak_classes(step)}
    if found := [(y, covered / count, count) for y, (covered, count) in counts.items()]:
        yield uncovered_classes(trial, "Over all the rows, covered", sorted(found, key=lambda one: one[1]))


def suspect_labels(review: Review) -> Iterator[Finding]:
    run, found = review.whole, review.suspects
    if found.strong >= max(MANY_SUSPECTS * run.count, 3):
        text = (
            f"{found.strong:,} labels of {run.count:,} are suspect, as the model finds another class "
            f"{STRONG_ODDS} times as probable. Most such are its own mistakes, "
            "but wrong labels enlarge every set."
        )
        yield Finding(
            "labels",
            Level.NOTE,
            text,
            "Review them on the Fix page that build makes, and pass its file to --corrections.",
        )


def mixed_up_classes(review: Review) -> Iterator[Finding]:
    found, titles = review.confusions, review.run.classes.titles
    sizes = dict(zip(found.label.tolist(), found.examples.tolist(), strict=True))
    pairs = [
        f"{titles[found.label[at]]} and {titles[found.guess[at]]} ({found.times[at] + found.back[at]:,} "
        "times)"
        for at in found.both_ways()
        if found.times[at] >= max(MIXED_UP * found.examples[at], 5)
        and found.back[at] >= max(MIXED_UP * sizes[found.guess[at]], 5)
    ]
    if pairs and len(titles) > 2:
        text = (
            "The model takes these for each other in a fifth of their examples or more: "
            f"{first_few(pairs, 3)}."
        )
        yield Finding(
            "class", Level.NOTE, text, "Check that their labels mean different things, or merge them."
        )
