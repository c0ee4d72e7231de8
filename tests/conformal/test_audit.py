"""The audit, the chance band, clustering and re-splits, and the guarantee itself by simulation."""

import numpy as np
import pytest
from scipy import stats

import jaxcore
from jaxcore import blocks
from jaxcore.conformal import Cases, Method, Panel, Scoring, Target, grid
from jaxcore.conformal.chance import error_pmf
from jaxcore.conformal.clusters import clustering_part
from jaxcore.conformal.resplits import draw_test_sets
from tests.support import PREDICTORS, SCORES, seeded, simulation, slow, small_groups, sweep, tied


@small_groups
@pytest.mark.parametrize("never_empty", [False, True])
@pytest.mark.parametrize("smoothed", [False, True])
def test_the_audit_counts_what_the_sets_hold(smoothed, never_empty):
    fitted = jaxcore.conformalize(*seeded(4000, 120), smoothed=smoothed)
    logits, labels = seeded(300, 120, seed=1)
    audit = fitted.audit(logits, labels, never_empty=never_empty)
    for step in (0, 1, 3, 10, 29, 70, 100):
        sets = np.asarray(fitted.sets(logits, step / 100, never_empty=never_empty))
        sizes, hit, target = sets.sum(axis=1), sets[np.arange(300), labels], 1 - step / 100
        strata = np.digitize(sizes, [2, 4, 11, 101])
        expected = {
            "coverage": hit.mean(),
            "error": 1 - hit.mean(),
            "mean_size": sizes.mean(),
            "empty": np.mean(sizes == 0),
            "singletons": np.mean(sizes == 1),
            "covgap": 100 * np.mean([abs(hit[labels == y].mean() - target) for y in set(labels)]),
            "sscv": max(abs(hit[strata == s].mean() - target) for s in set(strata)),
        }
        assert {name: getattr(audit, name)[step] for name in expected} == pytest.approx(expected)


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


def test_clusters_are_fitted_on_their_own_part_and_find_the_hard_classes():
    rng = np.random.default_rng(0)
    labels = np.concatenate([np.repeat(np.arange(100), 40), [100] * 8])
    logits = rng.standard_normal((len(labels), 102))
    logits[np.arange(len(labels)), labels] += np.where(labels % 2, 2, 8)
    fitted = jaxcore.conformalize(logits, labels, "negprob", "clustered")
    cluster, sizes = np.asarray(fitted.groups.of_class), np.asarray(fitted.group_sizes)
    taken = 40 * 100 // 175
    assert len(set(cluster[:100])) == taken // 2
    assert not set(cluster[:100:2]) & set(cluster[1:100:2])
    np.testing.assert_array_equal(sizes[:100], np.bincount(cluster[:100])[cluster[:100]] * (40 - taken))
    kept = ~clustering_part(labels, 102, np.random.default_rng([0, 0]))
    rare = kept & (labels >= 100)
    assert sizes[100] == sizes[101] == rare.sum() > 0
    marginal = jaxcore.conformalize(logits[rare], labels[rare], "negprob", "marginal")
    np.testing.assert_array_equal(
        fitted.p_values(logits[:9])[:, 100:], marginal.p_values(logits[:9])[:, 100:]
    )
    members = kept & (cluster[labels] == cluster[0])
    alone = jaxcore.conformalize(logits[members], labels[members], "negprob", "marginal")
    np.testing.assert_array_equal(fitted.p_values(logits[:9])[:, 0], alone.p_values(logits[:9])[:, 0])


@slow
@pytest.mark.parametrize("never_empty", [False, True])
@pytest.mark.parametrize(
    ("score", "predictor", "smoothed"),
    [
        ("aps", "marginal", False),
        ("negprob", "class-conditional", False),
        ("raps", "class-conditional", True),
    ],
)
def test_resplits_measure_the_sets_of_a_predictor_fitted_on_each(score, predictor, smoothed, never_empty):
    (logits, labels), names = tied(300, leaves=12), np.array([f"example {row}" for row in range(300)])
    method = Method(Scoring(score), predictor, smoothed, Target(never_empty=never_empty))
    panel = Panel([method], logits, labels, "abcd", np.arange(200), np.arange(200, 300), names.tolist())
    splits = list(map(np.flatnonzero, panel.test_sets(method.id, 6)))
    assert len({tuple(sorted(test)) for test in splits}) == 6
    for test, errors in zip(splits, panel.resplit_errors(method.id, 6, grid(20)), strict=True):
        assert predictor == "marginal" or sorted(labels[np.unique(test)]) == sorted(labels[200:])
        rest = np.setdiff1d(np.arange(300), test)
        fitted = jaxcore.conformalize(
            logits[rest], labels[rest], score, predictor, smoothed=smoothed, names=names[rest]
        )
        found = fitted.outcomes(
            logits[test], labels[test], grid(20), never_empty=never_empty, names=names[test]
        )
        assert errors.tolist() == (~found.covered).sum(axis=0).tolist()


def test_resplits_count_alike_by_threshold_and_by_example():
    """A few ε take the one way and many the other. The rare class is a group of its own."""
    logits, labels = tied(3000, leaves=40)
    labels = np.where((labels == 3) & (np.arange(3000) % 200 > 0), 0, labels)
    method = Method(Scoring("raps"), "clustered", False, Target())
    panel = Panel([method], logits, labels, "abcd", np.arange(2400), np.arange(2400, 3000))
    cluster = panel.fitted[method.id].groups.of_class.tolist()
    assert cluster.count(cluster[3]) == 1
    few, many = (panel.resplit_errors(method.id, 8, grid(steps)) for steps in (10, 1000))
    np.testing.assert_array_equal(few, many[:, ::100])
    assert len(set(few[:, 5])) > 1


def test_resplits_of_more_rows_than_21_bits_count_keep_each_groups_size():
    group = np.arange(2**21 + 3000) % 3 * 1000
    (test,) = draw_test_sets(group, 3000, 1, seed=0)
    assert np.unique(group[test], return_counts=True)[1].tolist() == [1000] * 3
    assert np.flatnonzero(test).mean() == pytest.approx(len(group) / 2, rel=0.05)
