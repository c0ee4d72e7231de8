"""The threshold for automation keeps its promise, and a naive one does not."""

import numpy as np
import pytest

import jaxcore
from jaxcore.conformal import Sureness
from tests.support import (
    cifar,
    needs_shared,
    patients,
    simulation,
    slow,
)


@slow
@pytest.mark.parametrize("each", [1, 8])
@simulation
def test_automation_passes_its_limit_in_at_most_delta_of_data_sets(each):
    population, truth, *_ = patients(40_000, seed=10**6, each=1, mixed=False)
    wrong, odds = population.argmax(axis=1) != truth, Sureness.of(population)
    passed, naive, shares = [], [], []
    for seed in range(150):
        z, y, unit, _ = patients(800, seed, each, mixed=False)
        accepted = jaxcore.automation(z, y, 0.04, 0.1, units=unit, seed=seed).accepts_at(odds, None)
        passed.append(accepted.any() and wrong[accepted].mean() > 0.04)
        shares.append(accepted.mean())
        # The naive rule takes the lowest threshold at which the measured error is within the limit.
        own = jaxcore.conformal.top_log_odds(z)
        order = np.argsort(-own)
        last = np.flatnonzero((z.argmax(axis=1) != y)[order].cumsum() <= 0.04 * np.arange(1, len(y) + 1))[-1]
        naive.append(wrong[odds.log_odds >= own[order[last]]].mean() > 0.04)
    assert np.mean(passed) <= 0.1 < 0.3 < np.mean(naive)
    assert np.mean(shares) > 0.2


@needs_shared
def test_automation_accepts_half_of_cifar():
    logits, labels = cifar()
    accepted = jaxcore.automation(logits[:5000], labels[:5000], max_error=0.05, delta=0.05).accepts(
        logits[5000:]
    )
    assert accepted.mean() >= 0.5
    assert (logits[5000:].argmax(axis=1) != labels[5000:])[accepted].mean() <= 0.05


def test_automation_may_accept_nothing_and_works_by_group():
    z, y, _, hospital = patients(3000, each=1, harder=3)
    rule = jaxcore.automation(z, y, groups=hospital)
    assert rule.threshold["West"] == 1 > rule.threshold["North"]
    accepted = rule.accepts(z, groups=hospital)
    assert not accepted[hospital == "West"].any()
    alone = jaxcore.automation(z[hospital == "North"], y[hospital == "North"])
    np.testing.assert_array_equal(accepted[hospital == "North"], alone.accepts(z[hospital == "North"]))
    assert not jaxcore.automation(z[:0], y[:0]).accepts(z).any()
