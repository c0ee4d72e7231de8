"""No guess flatters: screening is simulated against fresh data, and against keeping every example."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

import jaxcore
from jaxcore.data.classes import numbered
from jaxcore.data.run import Run
from jaxcore.screening.groups import numbered as first_rows
from jaxcore.screening.leaving import screen
from tests.support import cifar, needs_shared, seeded, simulation, slow
from tests.support.scenes import ONE


def true_probability(logits, labels):
    return softmax(np.float64(logits), axis=1)[np.arange(len(labels)), labels]


def covered(calibration, fresh):
    """Split conformal coverage at ε = 0.1, from the true labels' probabilities."""
    return np.mean(fresh >= np.sort(calibration)[int(0.1 * (len(calibration) + 1)) - 1])


def scenario(name, logits, labels, rng):
    """The audited logits and labels, a number that copies share, and the fresh logits and labels."""
    rows, fresh = np.split(rng.permutation(len(labels)), [2000])
    by_ease = rows[np.argsort(true_probability(logits[rows], labels[rows]))]
    if name == "versions":
        rows = rows[:200].repeat(10)
    elif name in ("easy", "hard"):
        rows = np.r_[rows, (by_ease[1000:] if name == "easy" else by_ease[:1000]).repeat(2)]
    audited, new = logits[rows], logits[fresh]
    groups = rng.integers(200, size=2000) if name == "no copies" else rows.copy()
    if name == "versions":
        audited = audited + rng.normal(0, 0.3, audited.shape).astype("f4")
    if name == "blank":
        blank = rng.random(2000) < 0.3
        audited[blank] = new[rng.random(len(new)) < 0.3] = logits[by_ease[-1]]
        groups[blank] = -1
    return audited, labels[rows], groups, (new, labels[fresh])


def coverages(name, logits, labels, draws):
    """Fresh coverage when all are kept, when one of each group is, and after screening."""
    found = []
    for seed in range(draws):
        audited, truth, groups, fresh = scenario(name, logits, labels, np.random.default_rng(seed))
        # Equal digests stand for the copies that a search has confirmed.
        run = Run(
            logits=audited, labels=truth, classes=numbered(logits.shape[1]), digests=list(map(str, groups))
        )
        stay = np.setdiff1d(np.arange(run.count), list(screen([run], seed=seed).leaving))
        scores, new = true_probability(audited, truth), true_probability(*fresh)
        found.append(
            [covered(scores[rows], new) for rows in (..., np.unique(first_rows(groups.tolist())), stay)]
        )
    return np.mean(found, axis=0)


@slow
@simulation
@pytest.mark.parametrize("data", ["seeded", pytest.param("cifar", marks=needs_shared)])
@pytest.mark.parametrize("name", ["no copies", "versions", "blank", "easy", "hard"])
def test_thinning_only_copies_that_flatter_covers_fresh_data(name, data):
    every, one_each, screened = coverages(name, *(cifar() if data == "cifar" else seeded(10_000, 10)), 30)
    assert screened > 0.89
    assert (every < 0.85, one_each < 0.85) == (name == "easy", name == "blank")
    assert screened == pytest.approx(one_each if name == "easy" else every, abs=0.01)


def untidy(seed):
    """Copies, blanks, look-alikes with other labels and leaks, in a random mix; and any test set."""
    rng = np.random.default_rng(seed)
    logits, labels = seeded(2000, 6, seed, signal=rng.uniform(1.5, 3))
    by_ease = np.argsort(true_probability(logits, labels))
    digests = np.arange(2000)

    def some():
        """None, or up to 500 rows: any, or the easy ones, or the hard ones."""
        return rng.choice(
            [by_ease, by_ease[1000:], by_ease[:600]][rng.integers(3)], rng.integers(2) * rng.integers(500)
        )

    rows = np.r_[:2000, some(), some(), alike := some()]
    logits, labels, digests = logits[rows], labels[rows], digests[rows]
    labels[len(rows) - len(alike) :] = rng.integers(6, size=len(alike))
    blank = rng.random(len(rows)) < rng.choice([0, 0.02, 0.3])
    logits[blank], digests[blank] = 5 * np.eye(6)[0] + rng.random(6), -1
    order = rng.permutation(len(rows))
    is_test = np.arange(len(rows)) >= len(rows) // 2 if seed % 2 else None
    names = [f"{row}.png" for row in order]
    whole = Run(logits=logits, labels=labels, classes=numbered(6), digests=list(map(str, digests))).take(
        order.tolist()
    )
    trained = whole.take([0, *some().tolist()]) if seed % 3 == 0 else None
    return replace(whole, names=names, is_test=is_test), trained


def judged(study):
    """The accuracy, set size and coverage that the gate reads."""
    summary = study.summary
    whole = summary["with_set_aside"] or summary
    return (
        min(summary["top1"], whole["top1"]),
        max(summary["mean_size"], whole["mean_size"]),
        summary["coverage"],
    )


@slow
@simulation
def test_no_guess_is_kinder_than_keeping_every_example():
    gains, naive = [], []
    for seed in range(24):
        run, trained = untidy(seed)
        study = jaxcore.evaluate(run, trained_on=trained, **ONE)
        kept = jaxcore.evaluate(run, keep_copies=True, **ONE)
        assert study.summary["counts"]["found"] == run.count
        if not study.run.removals:
            assert judged(study) == judged(kept)
            continue
        (top1, size, coverage), (all_top1, all_size, all_coverage) = judged(study), judged(kept)
        # In standard errors of a difference between two test parts. A size's deviation is about 1.
        error = (1 / len(study.parts.test) + 1 / len(kept.parts.test)) ** 0.5
        gains.append(
            np.array([2 * (top1 - all_top1), all_size - size, (coverage - max(all_coverage, 0.9)) / 0.3])
            / error
        )
        once = np.unique(run.digests, return_index=True)[1]
        naive.append(2 * (run.take(once.tolist()).top1 - all_top1) / error)
    assert len(gains) >= 12
    assert np.max(gains) < 3 < max(naive)
    assert (np.mean(gains, axis=0) < 0.5).all()
