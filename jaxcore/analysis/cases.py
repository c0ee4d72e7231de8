"""Which examples a site shows, and which of them are worth a first look."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.parts import sample
from jaxcore.analysis.study import Study
from jaxcore.analysis.subgroups import members
from jaxcore.calibration.softmax import leading
from jaxcore.split import lots

WORST_GROUPS = 10  # so many classes, and so many subgroups, have some of their misses shown
MISSES_EACH = 12
MISSES_SHARE = 0.25  # of the examples that are shown
CONFIDENT = 0.75  # the top probability of a mistake that counts as confident
CLOSE_SECOND = 0.5  # an example is ambiguous if its second probability is this share of its first
SHORT_SET = 10


class SetCases(NamedTuple):
    """At each ε, the shown example with the largest set and one with an empty set, or −1 for none."""

    largest: Int[np.ndarray, " e"]
    empty: Int[np.ndarray, " e"]


def sampled(names: list[str], rows: Int[np.ndarray, " n"], seed: int) -> Int[np.ndarray, " n"]:
    """The places of `rows`, in a seeded order that does not depend on the other rows."""
    return np.argsort(lots([names[row] for row in rows], seed, "shown"))


def _worst_misses(study: Study, order: Int[np.ndarray, " test"]) -> list[int]:
    """Test examples that each method misses in its worst subgroups and classes, the worst groups first."""
    cohort = study.test.cohort
    labels = cohort.cases.labels
    step = study.step
    by_rank: list[list[int]] = [[] for _ in range(WORST_GROUPS)]
    for trial in study.trials.values():
        missed = order[trial.outcomes.steps[order] <= step]
        breakdown = study.breakdown(trial)
        if subgroups := breakdown.subgroups:
            for rank, place in enumerate(subgroups.order(step)[:WORST_GROUPS].tolist()):
                column, value, label = subgroups.key(place)
                inside = members(cohort.columns[column], labels, value, label)
                by_rank[rank] += missed[inside[missed]][:MISSES_EACH].tolist()
        for rank, label in enumerate(breakdown.worst_classes(step)[:WORST_GROUPS]):
            by_rank[rank] += missed[labels[missed] == label][:MISSES_EACH].tolist()
    return list(dict.fromkeys(place for places in by_rank for place in places))


def shown_places(study: Study, wanted: Sequence[int] = ()) -> Int[np.ndarray, " shown"]:
    """All the test examples, or a seeded sample that keeps `wanted` and the worst classes' misses."""
    most = study.options.max_images
    order = sampled(study.run.row_names, study.parts.test, study.options.seed)
    kept = _worst_misses(study, order)[: int(MISSES_SHARE * most)] if len(order) > most else []
    return np.sort(list(dict.fromkeys([*wanted, *kept, *order.tolist()]))[:most])


def first_examples(study: Study, shown: Int[np.ndarray, " shown"]) -> tuple[int, dict[str, int]]:
    """The example to open on, and the model's surest mistake and closest call, if it has them."""
    size, covered = (values[shown] for values in study.lead.outcomes.at(study.step))
    model_size, model_covered = (values[shown] for values in study.test.sets["model"].outcomes.at(study.step))
    top, second = np.asarray(leading(sample(study.run, study.parts.test[shown]), 1.0, 2).probabilities).T
    # Best: only the conformal set holds the truth, and both are short. Next: it holds, and they differ most.
    telling = covered & (size <= SHORT_SET)
    rescued = telling & ~model_covered
    dullness = np.where(rescued, np.abs(size - 2.5) + model_size, -np.abs(size - model_size.astype(int)))
    opening = np.lexsort([-top, dullness, ~telling, ~rescued])[0]
    test = study.test.run
    merits = {
        "Confidently wrong": np.where((test.guesses != test.labels)[shown] & (top >= CONFIDENT), top, 0),
        "Ambiguous": np.where(second >= CLOSE_SECOND * top, second, 0),
    }
    return int(opening), {title: int(merit.argmax()) for title, merit in merits.items() if merit.any()}


def set_cases(study: Study, name: str, shown: Int[np.ndarray, " shown"]) -> SetCases:
    sizes = study.test.sets[name].outcomes.sizes[shown]
    stands_out = sizes.max(axis=0) > np.maximum(sizes.min(axis=0), 1)
    largest = np.where(stands_out, sizes.argmax(axis=0), -1)
    return SetCases(largest, empty=np.where(sizes.all(axis=0), -1, sizes.argmin(axis=0)))


def both_covered(study: Study, first: str, second: str) -> Int[np.ndarray, " e"]:
    """How many test examples both kinds of set hold the truth for."""
    steps = np.minimum(*(study.test.sets[name].outcomes.steps for name in (first, second)))
    return len(steps) - np.bincount(steps, minlength=len(study.epsilons) + 1).cumsum()[:-1]
