"""Which examples a site shows, and which of them are worth a first look."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.parts import sample
from jaxcore.analysis.study import Study
from jaxcore.analysis.verdicts import worst_classes
from jaxcore.calibration.softmax import leading
from jaxcore.split import lots

WORST_CLASSES, MISSES_EACH, MISSES_SHARE = 10, 12, 0.25
CONFIDENT, CLOSE_SECOND = 0.75, 0.5
SHORT_SET = 10


class SetCases(NamedTuple):
    """At each ε, a place among the shown examples, or −1 where none is telling."""

    largest: Int[np.ndarray, " e"]
    empty: Int[np.ndarray, " e"]


def sampled(names: list[str], rows: Int[np.ndarray, " n"], seed: int) -> Int[np.ndarray, " n"]:
    """The places of `rows`, in a seeded order that does not depend on the other rows."""
    return np.argsort(lots([names[row] for row in rows], seed, "shown"))


def _worst_misses(study: Study, order: Int[np.ndarray, " test"]) -> list[int]:
    """Misses of each method's worst subgroups and classes, the worst and the leading method first."""
    tested, step, found = study.test.cohort, study.step, []
    labels = tested.cases.labels[order]
    for trial in study.trials.values():
        missed, e = trial.outcomes.steps[order] <= step, trial.evidence[step]
        if subgroups := trial.subgroups:
            for rank, part in enumerate(subgroups.order(step)[:WORST_CLASSES].tolist()):
                inside = subgroups.holds(part, tested.columns, tested.cases.labels)[order]
                found.append((rank, order[missed & inside][:MISSES_EACH].tolist()))
        worst = worst_classes(trial.audit.class_coverage[:, step], e.tested, e.readings, e.rates)
        for rank, label in enumerate(worst[:WORST_CLASSES]):
            found.append((rank, order[missed & (labels == label)][:MISSES_EACH].tolist()))
    return list(dict.fromkeys(place for _, some in sorted(found, key=lambda one: one[0]) for place in some))


def shown_places(study: Study, wanted: Sequence[int] = ()) -> Int[np.ndarray, " shown"]:
    """All the test examples, or a seeded sample that keeps `wanted` and the worst classes' misses."""
    most = study.options.max_images
    order = sampled(study.run.row_names, study.parts.test, study.options.seed)
    kept = _worst_misses(study, order)[: int(MISSES_SHARE * most)] if len(order) > most else []
    return np.sort(list(dict.fromkeys([*wanted, *kept, *order.tolist()]))[:most])


def first_examples(study: Study, shown: Int[np.ndarray, " shown"]) -> tuple[int, dict[str, int]]:
    """The example to open on, and the model's surest mistake and closest call, if it has them."""
    (size, covered), (own_size, own_covered) = (
        [one[shown] for one in study.test.sets[name].outcomes.at(study.step)]
        for name in (study.lead.name, "model")
    )
    top, second = np.asarray(leading(sample(study.run, study.parts.test[shown]), 1.0, 2).probabilities).T
    # Best: only the conformal set holds the truth, and both are short. Next: it holds, and they differ most.
    telling = covered & (size <= SHORT_SET)
    rescued = telling & ~own_covered
    dullness = np.where(rescued, np.abs(size - 2.5) + own_size, -np.abs(size - own_size.astype(int)))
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
    return SetCases(
        np.where(stands_out, sizes.argmax(axis=0), -1), np.where(sizes.all(axis=0), -1, sizes.argmin(axis=0))
    )


def both_covered(study: Study, first: str, second: str) -> Int[np.ndarray, " e"]:
    """How many test examples both kinds of set hold the truth for."""
    steps = np.minimum(*(study.test.sets[name].outcomes.steps for name in (first, second)))
    return len(steps) - np.bincount(steps, minlength=len(study.epsilons) + 1).cumsum()[:-1]
