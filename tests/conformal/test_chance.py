"""What chance allows a valid predictor, and the guarantee itself by simulation."""

import numpy as np
import pytest
from scipy import stats

import jaxcore
from jaxcore import blocks
from jaxcore.conformal import Cases
from jaxcore.conformal.chance import error_pmf
from tests.support import PREDICTORS, SCORES, seeded, simulation, slow, small_groups, sweep, tied


def test_chance_is_a_sum_of_beta_binomials():
    counts, tested = [48, 48, 20, 5, 0, 33], [2, 2, 7, 3, 1, 0]
    labels = np.repeat(np.arange(6), counts)
    chance = jaxcore.conformalize(seeded(len(labels), 6)[0], labels).chance(
        np.repeat(np.arange(6), tested), [0, 0.1, 1]
    )
    expected = [1.0]
    for n, m in zip(counts, tested, strict=True):
        low = (n + 1) // 10
        expected = np.convolve(
            expected, stats.betabinom(m, low, n + 1 - low).pmf(range(m + 1)) if low else np.eye(m + 1)[0]
        )
    np.testing.assert_allclose(chance.pmf, [np.eye(16)[0], expected, np.eye(16)[15]], atol=1e-12)
    assert chance.error[1] == pytest.approx(expected @ np.arange(16) / 15)
    errors = stats.rv_discrete(values=(range(16), expected))
    assert (chance.low[1] * 15, chance.high[1] * 15) == pytest.approx(errors.interval(0.95))


def test_chance_at_48_a_class():
    fitted = jaxcore.conformalize(*seeded(480, 10, balanced=True))
    chance = fitted.chance(np.arange(250) % 10, 0.1)
    assert chance.error[0] == pytest.approx(4 / 49)
    assert chance.covgap[0] == pytest.approx(5.8, abs=0.05)
    assert error_pmf(48, 25, np.array([4.9]))[0] @ np.arange(26) == pytest.approx(2.5)
    tails = fitted.law([0.1]).tails(Cases(np.zeros(25, int)), 10, np.zeros(25, int), np.array([[19], [0]]))
    assert tails[:, 0] == pytest.approx([stats.betabinom(25, 4, 45).sf(5), 1])


@pytest.fixture(scope="module")
def errors_by_chance():
    """The distribution depends on the groups and the labels alone, so most scores share it."""
    known = {}

    def pmf(fitted, truth):
        key = tuple(
            np.asarray(part).tobytes() for part in (fitted.groups.of_class, fitted.group_sizes, truth)
        )
        if key not in known:
            known[key] = fitted.chance(truth, 0.2).pmf[0]
        return known[key]

    return pmf


@small_groups
@pytest.mark.parametrize("predictor", PREDICTORS)
@pytest.mark.parametrize(
    ("score", "randomized"), sweep(*[(s, True) for s in SCORES], *[(s, False) for s in SCORES[3:]])
)
@simulation
def test_errors_stay_in_the_exact_band_and_leave_it_without_the_plus_one(
    score, randomized, predictor, errors_by_chance, monkeypatch
):
    """Fresh draws each trial, in groups small enough that one rank matters."""
    classes, trials = 20, 40
    # A block of the usual size would be mostly padding.
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 150 * classes)
    rows = {"class-conditional": 300, "marginal": 14, "clustered": 240}[predictor]
    errors = broken_errors = 0
    total = np.ones(1)
    for trial in range(trials if predictor != "marginal" else 4 * trials):
        logits, labels = seeded(rows + 60, classes, seed=trial)
        fitted = jaxcore.conformalize(
            logits[:rows], labels[:rows], score, predictor, randomized=randomized, seed=trial
        )
        test, truth = logits[rows:], labels[rows:]
        errors += (~np.asarray(fitted.sets(test, 0.2))[np.arange(60), truth]).sum()
        counts = np.asarray(fitted.numerators(test))[np.arange(60), truth] - 1
        broken_errors += (counts * 5 <= np.asarray(fitted.group_sizes)[truth] + 1).sum()
        total = np.convolve(total, errors_by_chance(fitted, truth))
    low, high = np.searchsorted(total.cumsum(), [0.0005, 0.9995])
    assert low <= errors <= high
    if predictor != "clustered":  # its groups are too large for one rank to show here
        assert broken_errors > high


@slow
@small_groups
@pytest.mark.parametrize("predictor", PREDICTORS[:2])
@pytest.mark.parametrize("score", SCORES)
@simulation
def test_with_ties_smoothed_errors_are_exact_and_plain_ones_are_fewer(score, predictor):
    errors = []
    for trial in range(40):
        logits, labels = tied(400, leaves=3, seed=trial)
        rows = 100 if predictor != "marginal" else 29
        plain, smooth = (
            jaxcore.conformalize(
                logits[:rows], labels[:rows], score, predictor, smoothed=one, randomized=False, seed=trial
            )
            for one in (False, True)
        )
        new, truth = logits[100:], (np.arange(300), labels[100:])
        own, calibrating = (
            np.asarray(plain.scores(new))[truth],
            np.asarray(plain.scores(logits))[np.arange(rows), labels[:rows]],
        )
        # The naive p-value counts only the scores that are strictly stranger.
        same = (labels[:rows] == truth[1][:, None]) | (predictor == "marginal")
        naive = ((calibrating > own[:, None]) & same).sum(axis=1) + 1 <= 0.2 * (same.sum(axis=1) + 1)
        errors.append(
            [*(1 - np.asarray(one.sets(new, 0.2))[truth].mean() for one in (plain, smooth)), naive.mean()]
        )
    (plain, smooth, naive), margin = np.mean(errors, axis=0), 3.3 * np.std(errors, axis=0)[1] / 40**0.5
    assert plain < smooth == pytest.approx(0.2, abs=margin)
    assert naive > 0.23
