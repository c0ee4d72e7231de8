"""The test, the monitor and the repairs keep their promises, and their naive versions do not."""

import itertools
import json
from fractions import Fraction

import numpy as np
import pytest
from scipy import special, stats

from jaxcore import InputError, shift
from jaxcore.shift.levels import LEVELS, new_outputs
from jaxcore.shift.martingale import POWERS, Martingale, bet
from jaxcore.shift.monitor import smoothed_p_values
from tests.support import ROOT, cifar, needs_shared, seeded, slow
from tests.support.chance import too_often

STORED = ROOT / "tests" / "monitor-1"


def drawn(rng, rows, values=None):
    """Two-class logits; with `values`, only that many distinct rows, as a small tree gives."""
    odds = rng.exponential(2, rows) if values is None else rng.integers(values, size=rows) * 0.7
    return np.stack([odds, np.zeros(rows) - 1.5], axis=1).astype(np.float32)


@slow
@pytest.mark.parametrize("values", [None, 3, 12])
def test_the_test_keeps_its_level_and_ranking_ties_by_row_does_not(values):
    rng, ours, naive = np.random.default_rng(0), [], []
    for _ in range(400):
        logits = drawn(rng, 160, values)
        ours.append(shift.exchangeability_test(logits[:100], logits[100:]).p_value)
        ranks = logits[:, 0].argsort(kind="stable").argsort()
        naive.append(stats.ks_2samp(ranks[:100], ranks[100:]).pvalue)
    for level in (0.01, 0.05, 0.2):
        assert not too_often(np.sum(np.array(ours) <= level), 400, level)
    assert too_often(np.sum(np.array(naive) <= 0.05), 400, 0.05) == (values is not None)


@pytest.mark.parametrize("odds", [[1, 2, 3, 4, 5, 6, 7, 8, 9], [1, 1, 1, 2, 2, 3, 3, 3, 3], [2] * 9])
def test_over_every_split_the_p_value_is_no_smaller_than_its_own_tail(odds):
    logits = np.array([[value, 0] for value in odds], np.float32) + 2
    tests = [
        shift.exchangeability_test(np.delete(logits, new, axis=0), logits[list(new)])
        for new in itertools.combinations(range(9), 4)
    ]
    distances = np.array([one.distance for one in tests])
    tails = np.array([np.mean(distances >= one - 1e-9) for one in distances])
    p_values = np.array([one.confidence_p_value for one in tests])
    assert (p_values >= tails - 1e-9).all()
    assert len(set(odds)) < 9 or p_values == pytest.approx(tails)


@pytest.mark.parametrize("factor", [0.7, 1.4])
def test_the_test_sees_less_and_more_confidence(factor):
    logits, _ = seeded(1500, 10)
    found = shift.exchangeability_test(logits[:1000], factor * logits[1000:])
    assert found.p_value < 1e-6
    assert found.new_top == pytest.approx(special.softmax(factor * logits[1000:], 1).max(1).mean(), abs=1e-4)


def test_last_bits_do_not_part_tied_rows():
    logits = drawn(np.random.default_rng(0), 2000, 3)
    assert shift.exchangeability_test(logits, np.nextafter(logits, np.float32(9))).p_value == 1


def test_the_monitor_equals_its_definition():
    rng = np.random.default_rng(0)
    levels, tau = new_outputs(drawn(rng, 60, 5), 2)[0], rng.random(40)
    p_values = smoothed_p_values(np.bincount(levels[:20], minlength=LEVELS), levels[20:], tau)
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


def test_batches_and_restarts_change_nothing(tmp_path):
    logits = drawn(np.random.default_rng(0), 900, 6)
    logits[700:] *= 0.5
    whole, pieces, path = shift.Monitor(logits[:200]), shift.Monitor(logits[:200]), []
    expected = whole.update(logits[200:])
    for batch in np.split(logits[200:], [0, 1, 2, 300, 505, 650]):
        path.extend(pieces.update(batch))
        pieces.save(tmp_path / "state")
        pieces = shift.Monitor.load(tmp_path / "state")
    assert path == pytest.approx(expected)
    assert pieces.alarm == whole.alarm == (expected >= 2).argmax() + 1 > 500
    assert (pieces.examples, pieces.log10_evidence) == (700, pytest.approx(expected[-1]))


def test_a_state_of_format_1_goes_on_as_it_did():
    expected = json.loads((STORED / "expected.json").read_text())
    monitor = shift.Monitor.load(STORED / "state.npz")
    assert (monitor.examples, monitor.alarm, monitor.seen) == (300, None, ["an earlier batch"])
    assert monitor.update(expected["logits"]) == pytest.approx(expected["log10_evidence"])
    assert monitor.alarm == expected["alarm"]


def test_a_bad_batch_leaves_the_monitor_as_it_was(tmp_path):
    logits, _ = seeded(50, 3)
    monitor = shift.Monitor(logits)
    for bad, cause in ((logits[:, :2], "2 columns"), (np.vstack([logits, [[np.nan] * 3]]), "row 50")):
        with pytest.raises(InputError, match=cause):
            monitor.update(bad)
    assert (monitor.examples, monitor.evidence, monitor.state.counts.sum()) == (0, 1, 50)
    monitor.save(tmp_path / "state")
    (tmp_path / "state").write_bytes((tmp_path / "state").read_bytes()[:-30])
    with pytest.raises(InputError, match="is damaged"):
        shift.Monitor.load(tmp_path / "state")


@pytest.mark.parametrize("shape", [(6,), (6, 4), (1, 4)])
def test_weighted_p_values_equal_brute_force(shape):
    rng = np.random.default_rng(0)
    known, new = rng.integers(6, size=30), rng.integers(-1, 7, size=(6, 4))
    weights, own = rng.integers(5, size=30), rng.integers(5, size=shape)
    found = shift.weighted_p_values(known, new, weights, own)
    for (row, label), score in np.ndenumerate(new):
        w = int(np.broadcast_to(own.reshape(len(own), -1), new.shape)[row, label])
        exact = Fraction(int(weights[known >= score].sum()) + w, int(weights.sum()) + w)
        assert found[row, label] == pytest.approx(float(exact), rel=1e-12)


def test_equal_weights_give_plain_p_values_to_the_last_bit():
    found = shift.weighted_p_values(np.arange(9), np.arange(10), np.full(9, 0.3), np.full(10, 0.3))
    assert found.tolist() == [count / 10 for count in range(10, 0, -1)]


def test_weights_cover_under_a_known_shift_and_plain_p_values_do_not():
    rng, ours, naive = np.random.default_rng(0), 0, 0
    old, new = np.array([0.8, 0.15, 0.05]), np.array([0.2, 0.3, 0.5])
    for _ in range(2000):
        kinds = np.append(rng.choice(3, 100, p=old), rng.choice(3, p=new))
        scores, weights = np.round(rng.normal(kinds), 1), (new / old)[kinds]
        ours += shift.weighted_p_values(scores[:-1], scores[-1:], weights[:-1], weights[-1:])[0] <= 0.1
        naive += (np.sum(scores[:-1] >= scores[-1]) + 1) / 101 <= 0.1
    assert ours > 50
    assert not too_often(ours, 2000, 0.1)
    assert too_often(naive, 2000, 0.1)


@pytest.mark.parametrize("batch", [1, 20])
@pytest.mark.parametrize("p", [0.0, 1.0, "just under"])
def test_the_adaptive_bound_holds_against_an_adversary_and_not_with_epsilon_clipped(p, batch):
    adaptive, clipped, clipped_errors = shift.AdaptiveEpsilon(0.1, gamma=0.05), 0.1, 0
    for _ in range(1000):
        chosen = np.clip(adaptive.current, 0, 1) if p == "just under" else p
        adaptive.update(~adaptive.sets(np.full(batch, chosen)))
        assert abs(adaptive.error - 0.1) <= adaptive.bound == pytest.approx((18 + batch) / adaptive.steps)
        missed = p == "just under" or p <= clipped
        clipped, clipped_errors = (
            np.clip(clipped + 0.05 * (0.1 - missed), 0.01, 0.99),
            clipped_errors + missed,
        )
    assert abs(clipped_errors / 1000 - 0.1) > adaptive.bound


def test_the_adaptive_epsilon_follows_its_recursion():
    p_values, epsilon, expected = np.random.default_rng(0).random(300) ** 3, 0.1, []
    for p in p_values:
        expected.append(epsilon)
        epsilon += 0.03 * (0.1 - (p <= epsilon))
    assert shift.AdaptiveEpsilon(0.1, 0.03).replay(p_values) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: shift.weighted_p_values([1, 2], [1], [1, -1], [1]), "none negative"),
        (lambda: shift.weighted_p_values([1, 2], [1], [0, 0], [1]), "above zero"),
        (lambda: shift.weighted_p_values([1, np.nan], [1], [1, 1], [1]), "NaN"),
        (lambda: shift.weighted_p_values([[1, 2]], [1], [1], [1]), "true label"),
        (lambda: shift.weighted_p_values([1, 2], [[1, 2, 3]], [1, 1], [1, 1, 1]), "do not fit"),
        (lambda: shift.AdaptiveEpsilon(gamma=0), "gamma"),
        (lambda: shift.AdaptiveEpsilon().update([0.3]), "True or False"),
        (lambda: shift.AdaptiveEpsilon().sets([2.0]), "from 0 to 1"),
        (lambda: shift.Monitor([[3, 0]], false_alarm=1), "between 0 and 1"),
        (lambda: shift.Monitor(np.zeros((0, 2))), "no calibration"),
        (lambda: shift.exchangeability_test([[3, 0]], np.zeros((0, 2))), "no new"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
