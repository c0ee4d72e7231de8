"""The monitor keeps its level, sees a shift, and says what moved."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from jaxcore import shift
from jaxcore.shift.levels import LEVELS, Outputs, Ties
from jaxcore.shift.martingale import POWERS, Martingale, bet
from jaxcore.shift.ranks import class_p_values, smoothed_p_values
from tests.support import cifar, needs_shared, seeded, simulation, slow, tied
from tests.support.chance import too_often
from tests.support.streams import drawn, fitted, scans


def test_the_monitor_equals_its_definition():
    rng = np.random.default_rng(0)
    levels, tau = 5000 + rng.integers(5, size=60), rng.random(40)
    new, exact = Outputs(levels[20:], levels[20:], np.zeros(40, int)), Ties(*[np.arange(LEVELS)] * 2)
    p_values, other_bound = smoothed_p_values(np.bincount(levels[:20], minlength=LEVELS), new, exact, tau)
    assert (p_values == other_bound).all()
    for t, p in enumerate(p_values):
        so_far = levels[: 21 + t]
        assert p == pytest.approx(np.mean(so_far > so_far[-1]) + tau[t] * np.mean(so_far == so_far[-1]))
    expected = [
        np.mean(
            [
                sum(np.prod(k * side[s - 1 : t] ** (k - 1)) / (s * (s + 1)) for s in range(1, t + 1))
                for k in POWERS
                for side in (p_values, 1 - p_values)
            ]
        )
        + 1 / (t + 1)
        for t in range(1, 41)
    ]
    assert np.exp(bet(Martingale(), p_values)[1]) == pytest.approx(expected)


@slow
@pytest.mark.parametrize("values", [None, 3])
def test_the_monitor_keeps_its_level_and_one_that_forgets_new_examples_does_not(values):
    rng, ours, naive = np.random.default_rng(1), 0, 0
    for _ in range(300):
        logits = drawn(rng, 1100, values)
        monitor = shift.Monitor(logits[:100], false_alarm=0.01)
        monitor.update(logits[100:])
        known, new = logits[:100, 0], logits[100:, :1]
        p_values = ((known > new).sum(axis=1) + rng.random(1000) * ((known == new).sum(axis=1) + 1)) / 101
        ours += monitor.alarm is not None
        naive += bet(Martingale(), p_values)[1].max() >= np.log(100)
    assert not too_often(ours, 300, 0.01)
    assert too_often(naive, 300, 0.01)


def delays(logits, quiet, factor):
    rng, found = np.random.default_rng(0), []
    for _ in range(25):
        rows = logits[rng.permutation(len(logits))]
        monitor = shift.Monitor(rows[:5000])
        monitor.update(rows[5000 : 5000 + quiet])
        monitor.update(factor * logits[rng.choice(len(logits), 400)])
        found.append((monitor.alarm or np.inf) - quiet)
    return np.median(found)


@slow
@needs_shared
@pytest.mark.parametrize(("quiet", "most"), [(0, 40), (5000, 150)])
def test_the_monitors_delay_on_real_logits(quiet, most):
    assert 0 < delays(cifar()[0], quiet, 0.7) <= most


@slow
@pytest.mark.parametrize("factor", [0.6, 1.6])
def test_a_long_quiet_spell_does_not_deafen_the_monitor(factor):
    assert 0 < delays(seeded(10_000, 10)[0], 5000, factor) <= 150


def test_the_class_p_values_equal_their_definition():
    rng = np.random.default_rng(0)
    guesses, tau = rng.integers(4, size=70), rng.random(60)
    bounds = class_p_values(np.bincount(guesses[:10], minlength=5), guesses[10:], tau)
    assert (bounds[1] <= bounds[0]).all()
    for t, p in enumerate(bounds[0]):
        so_far = guesses[: 11 + t].tolist()
        often = np.array([so_far.count(one) for one in so_far])
        assert p == pytest.approx(np.mean(often < often[-1]) + tau[t] * np.mean(often == often[-1]))


@slow
@simulation
@pytest.mark.parametrize("digits", [0, 6])
def test_two_watches_keep_the_level_and_fixed_class_counts_do_not(digits):
    ours = naive = tests = naive_tests = 0
    for seed in range(200):
        logits = scans(1060, seed, (0.5, 0.3, 0.2), digits)[0]
        (monitor := shift.Monitor(logits[:60])).update(logits[60:])
        ours += monitor.status != "quiet"
        tests += shift.exchangeability_test(logits[:60], logits[60:200]).differs
        counts, guesses = np.bincount(logits[:60].argmax(axis=1)), logits[60:].argmax(axis=1)
        own, tau = counts[guesses, None], np.random.default_rng(seed).random(1000)
        p_values = ((counts < own) @ counts + tau * ((counts == own) @ counts)) / 60
        naive += bet(Martingale(), p_values)[1].max() >= np.log(200)
        naive_tests += stats.chisquare(np.bincount(guesses[:140]), counts * 140 / 60).pvalue <= 0.05
    assert (too_often(ours, 200, 0.01), too_often(naive, 200, 0.01)) == (False, True)
    assert (too_often(tests, 200, 0.05), too_often(naive_tests, 200, 0.05)) == (False, True)


def test_each_watch_gets_half_the_stake():
    both, logits = fitted(), 0.6 * scans(60, 1)[0]
    alone = shift.Monitor(replace(both, guess_counts=None)).update(logits)
    assert shift.Monitor(both).update(logits)[-10:] == pytest.approx(alone[-10:] - np.log10(2))


@pytest.mark.parametrize("quiet", [0, 3000])
def test_reversed_columns_raise_the_alarm_and_it_says_what_and_when(quiet):
    predictor, delays, errors = fitted(), [], []
    for seed in range(1, 12):
        logits = scans(quiet + 400, seed)[0]
        logits[quiet:] = logits[quiet:, ::-1]
        (monitor := shift.Monitor(predictor)).update(logits, names=[str(row) for row in range(len(logits))])
        change = monitor.change
        delays.append(monitor.alarm - quiet)
        errors.append(abs(change["began"] - quiet))
        moves = {one["name"]: one["after"] > one["before"] for one in change["classes"]}
        assert (moves, change["confidence"]) == ({"malignant": True, "normal": False}, None)
        assert [logits[int(name)].argmax() for name in change["names"]] == [2, 2, 2]
    assert (0 < np.median(delays) <= 100, np.median(errors) <= 15) == (True, True)
    assert shift.exchangeability_test(predictor, logits[-100:]).differs
    older = replace(predictor, guess_counts=None)
    (monitor := shift.Monitor(older)).update(logits)
    assert (monitor.alarm, shift.exchangeability_test(older, logits[-100:]).differs) == (None, False)


def test_a_short_spell_is_told_apart_from_what_follows_whatever_the_batches(tmp_path):
    logits = scans(3500, 1)[0]
    logits[2500:2540] *= 0.3
    whole, pieces = shift.Monitor(fitted()), shift.Monitor(fitted())
    whole.update(logits)
    for batch in np.split(logits, [1, 2400, 2510, 2600, 3000]):
        pieces.update(batch)
        pieces.save(tmp_path / "state")
        pieces = shift.Monitor.load(tmp_path / "state")
    assert (change := whole.change) == pieces.change
    assert (change["began"], change["examples"]) == pytest.approx((2501, 40), abs=8)
    assert change["confidence"]["after"] < change["confidence"]["before"] - 0.2


def test_equal_rows_in_a_row_are_frozen_unless_the_model_ties_often():
    logits = scans(30, 1)[0]
    monitor = shift.Monitor(fitted(), false_alarm=1e-9)
    statuses = []
    for row in [*range(5), *[5] * 11, 6]:
        monitor.update(logits[row : row + 1])
        statuses.append(monitor.status)
    assert statuses == ["quiet"] * 14 + ["frozen"] * 2 + ["quiet"]
    leaves = tied(3, 50)[0][np.random.default_rng(0).choice(3, 5000, p=[0.9, 0.05, 0.05])]
    (monitor := shift.Monitor(leaves[:500])).update(leaves[500:])
    assert monitor.frozen is None
