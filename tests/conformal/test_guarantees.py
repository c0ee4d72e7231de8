"""Units, groups, an ε for each class, δ and automation: by simulation, and against the definitions."""

from fractions import Fraction
from math import comb

import jax
import numpy as np
import pytest
from scipy import stats

import jaxcore
from jaxcore.analysis.subgroups import TOO_LOW, subgroups
from jaxcore.columns import as_column
from jaxcore.conformal import Sureness, Target
from tests.support import (
    PREDICTORS,
    SCORES,
    cifar,
    needs_shared,
    patients,
    seeded,
    simulation,
    slow,
    small_groups,
    tied,
)


def halves(count, seed, **kind):
    """Three quarters of the patients calibrate."""
    data = patients(count, seed, **kind)
    return [part[data[2] < 0.75 * count] for part in data], [part[data[2] >= 0.75 * count] for part in data]


def outside(audit, chance):
    return not chance.low[0] - 1e-9 <= audit.error[0] <= chance.high[0] + 1e-9


@slow
@pytest.mark.parametrize(("predictor", "trials"), [("marginal", 500), ("class-conditional", 100)])
@simulation
def test_counting_units_keeps_coverage_in_its_band_and_counting_images_does_not(predictor, trials):
    left, naive = [], []
    for seed in range(trials):
        (z, y, unit, _), (new, truth, new_unit, _) = halves(160, seed)
        fitted = jaxcore.conformalize(z, y, "ratio", predictor, units=unit, seed=seed)
        left.append(
            outside(fitted.audit(new, truth, 0.1, units=new_unit), fitted.chance(truth, 0.1, units=new_unit))
        )
        if seed < 40:
            fitted = jaxcore.conformalize(z, y, "ratio", predictor)
            naive.append(outside(fitted.audit(new, truth, 0.1), fitted.chance(truth, 0.1)))
    assert np.mean(left) <= 0.07 < 0.14 < np.mean(naive)


def test_one_example_stands_for_a_unit_in_each_group_and_units_weigh_equally():
    z, y, unit, hospital = patients(40)
    kept = np.arange(320) % 8 <= unit % 8
    z, y, unit, hospital = z[kept], y[kept], unit[kept], hospital[kept]
    fitted = jaxcore.conformalize(z, y, "ratio", units=unit, groups=hospital)
    expected = [[len(set(unit[(hospital == h) & (y == c)])) for c in range(3)] for h in fitted.strata]
    assert fitted.group_sizes.tolist() == [*expected, [0, 0, 0]]
    with pytest.warns(jaxcore.TooFewExamples):
        sets = np.asarray(fitted.sets(z, 0.05, groups=hospital))
    sets = np.asarray(fitted.sets(z, 0.4, groups=hospital))
    hit, audit = sets[np.arange(len(y)), y], fitted.audit(z, y, 0.4, groups=hospital, units=unit)
    assert audit.coverage[0] == pytest.approx(np.mean([hit[unit == one].mean() for one in range(40)]))
    assert audit.mean_size[0] == pytest.approx(
        np.mean([sets[unit == one].sum(1).mean() for one in range(40)])
    )
    assert audit.class_tested.tolist() == [len(set(unit[y == c])) for c in range(3)]
    with pytest.warns(UserWarning, match="promise is for units"):
        fitted.audit(z, y, 0.4, groups=hospital)


@slow
@small_groups
@pytest.mark.parametrize("predictor", PREDICTORS[:2])
@pytest.mark.parametrize("score", SCORES)
def test_within_is_a_predictor_for_each_value(score, predictor):
    z, y, _, hospital = patients(300, each=1)
    new, truth, _, where = patients(60, seed=1, each=1)
    settings, ids = {"smoothed": score == "raps", "never_empty": score == "aps"}, np.arange(300)
    fitted = jaxcore.conformalize(z, y, score, predictor, groups=hospital, names=ids, **settings)
    p_values, sets = (ask(new, groups=where, names=ids[:60]) for ask in (fitted.p_values, fitted.sets))
    found = fitted.outcomes(new, truth, 0.1, groups=where, names=ids[:60])
    np.testing.assert_array_equal(found.sizes[:, 0], sets.sum(axis=1))
    for value in set(hospital):
        ours, theirs = hospital == value, where == value
        alone = jaxcore.conformalize(z[ours], y[ours], score, predictor, names=ids[ours], **settings)
        np.testing.assert_array_equal(
            np.asarray(p_values)[theirs], alone.p_values(new[theirs], names=ids[:60][theirs])
        )
        np.testing.assert_array_equal(
            np.asarray(sets)[theirs], alone.sets(new[theirs], names=ids[:60][theirs])
        )


def test_an_unseen_value_gets_every_label_and_a_warning(tmp_path):
    z, y, _, hospital = patients(600, each=1)
    jaxcore.conformalize(z, y, predictor="clustered", groups=hospital, delta=0.2).save(tmp_path / "p")
    fitted = jaxcore.Predictor.load(tmp_path / "p")
    with pytest.warns(jaxcore.TooFewExamples, match="No calibration example is from East"):
        sets = fitted.sets(np.float32([[9, 0, 0]] * 2), groups=["East", " north"])
    assert sets.tolist() == [[True] * 3, [True, False, False]]
    inside = jax.jit(lambda p, rows: p.sets(rows, groups="West"))(fitted, z)
    np.testing.assert_array_equal(inside, fitted.sets(z, groups=["West"] * 600))
    with pytest.raises(ValueError, match="pass groups="):
        fitted.sets(z)
    with pytest.raises(ValueError, match="without groups="):
        jaxcore.conformalize(z, y).sets(z, groups=hospital)


@slow
@simulation
def test_each_hospital_is_in_its_own_band_only_when_calibrated_within():
    left = {True: [], False: []}
    for seed in range(40):
        (z, y, _, hospital), (new, truth, _, where) = halves(2400, seed, each=1, harder=1.5)
        for within, found in left.items():
            fitted = jaxcore.conformalize(
                z, y, "aps", "marginal", groups=hospital if within else None, seed=seed
            )
            for value in ("North", "West"):
                rows, given = where == value, {"groups": value} if within else {}
                found.append(
                    outside(
                        fitted.audit(new[rows], truth[rows], 0.1, **given),
                        fitted.chance(truth[rows], 0.1, **given),
                    )
                )
    assert np.mean(left[True]) <= 0.09 < 0.4 < np.mean(left[False])


@slow
@pytest.mark.parametrize("each", [1, 8])
@simulation
def test_the_worst_hospital_is_named_first_and_equal_ones_seldom_alarm(each):
    def audited(seed, harder):
        (z, y, unit, _), (new, truth, new_unit, where) = halves(
            (2400 if harder else 1200) // each * (4 if each > 1 and harder else 1),
            seed,
            each=each,
            harder=harder,
        )
        fitted = jaxcore.conformalize(z, y, "ratio", units=unit, seed=seed)
        covered, columns = (
            fitted.outcomes(new, truth, 0.1).covered,
            {"hospital": as_column("", where, len(where))},
        )
        return subgroups(
            fitted, covered, fitted.cases(truth, len(truth), units=new_unit), columns, [Fraction(1, 10)]
        )

    for seed in range(5):
        first = audited(seed, 2.5 + (each > 1)).table(0, "abc")[0]
        assert (first["value"], first["label"], first["verdict"]) == ("West", None, "too low")
    equal = [audited(seed, 0) for seed in range(80)]
    assert np.mean([(one.readings == TOO_LOW).any() for one in equal]) <= 0.07
    # The naive audit takes each of the twelve looks by itself.
    assert each > 1 or np.mean([(one.tails < 0.05).any() for one in equal]) > 0.15


@simulation
def test_each_class_is_in_the_band_of_its_own_epsilon():
    errors, naive, tested = np.zeros(4), np.zeros(4), np.zeros(4)
    for seed in range(30):
        fitted, (new, truth) = (
            jaxcore.conformalize(*tied(3000, 12, seed), "aps", seed=seed),
            tied(1000, 12, 99 + seed),
        )
        for total, own in ((errors, {2: 0.01, "class 0": 0.3}), (naive, None)):
            total += np.bincount(
                truth, ~np.asarray(fitted.sets(new, 0.1, class_epsilon=own))[np.arange(1000), truth]
            )
        tested += np.bincount(truth)
    targets = np.array([0.3, 0.1, 0.01, 0.1])
    margin = 4 * np.sqrt(targets * (1 - targets) / tested * 4 / 3)
    assert (np.abs(errors / tested - targets) < margin).all()
    assert (np.abs(naive / tested - targets) < margin).tolist() == [False, True, False, True]
    chance, audit = (
        fitted.chance(truth, 0.1, class_epsilon={2: 0.01}),
        fitted.audit(new, truth, 0.1, class_epsilon={2: 0.01}),
    )
    rates = np.array([0.1, 0.1, 0.01, 0.1])
    assert chance.error[0] == pytest.approx(rates[truth].mean(), abs=0.002)
    assert audit.covgap[0] == pytest.approx(
        100 * np.abs(audit.class_covered[:, 0] / audit.class_tested - 1 + rates).mean()
    )


def test_cutoffs_with_confidence():
    sizes = np.array([28, 29, 48, 100, 1000, 8000])
    assert Target(delta=0.05).cutoffs([0.1], sizes, 8000, False)[:, 0].tolist() == [0, 1, 2, 5, 85, 756]
    for epsilon, delta in [("0.5", "0.5"), ("0.1", "0.01"), ("0.25", "0.25"), ("0", "0.1"), ("0.9", "0.1")]:
        e, target, expected = Fraction(epsilon), Target(delta=float(delta)), []
        for n in range(70):
            cdf = np.cumsum([comb(n, k) * e**k * (1 - e) ** (n - k) for k in range(n + 1)])
            expected.append(int((cdf <= Fraction(delta)).sum()))
        assert target.cutoffs([e], np.arange(70), 70, False)[:, 0].tolist() == expected
        assert not e or target.needed(e) == expected.count(0)


@slow
@pytest.mark.parametrize("each", [1, 8])
@simulation
def test_true_coverage_falls_short_in_at_most_delta_of_data_sets(each):
    population, truth, *_ = patients(20_000, seed=10**6, each=1, mixed=False)
    scores = np.asarray(jaxcore.conformalize(population[:9], truth[:9], "ratio").scores(population))[
        np.arange(20_000), truth
    ]
    short = []
    for seed in range(200):
        z, y, unit, _ = patients(150, seed, each, mixed=False)
        fitted = jaxcore.conformalize(z, y, "ratio", "marginal", units=unit, seed=seed)
        # Without δ; or with it, but counting images.
        naive = (
            fitted.thresholds(0.1)
            if each == 1
            else jaxcore.conformalize(z, y, "ratio", "marginal").thresholds(0.1, delta=0.1)
        )
        short.append(
            [np.mean(scores <= float(limit[0])) < 0.9 for limit in (fitted.thresholds(0.1, delta=0.1), naive)]
        )
    ours, naive = np.mean(short, axis=0)
    assert ours <= 0.1 < 0.15 < naive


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


@pytest.mark.parametrize(
    ("epsilon", "delta", "tolerance"),
    [(0.1, 0.1, 0.05), (0.1, 0.05, 0.02), (0.01, 0.01, 0.02), (0.5, 0.5, 0.1)],
)
def test_the_calibration_size(epsilon, delta, tolerance):
    size = jaxcore.calibration_size(epsilon, delta, tolerance)
    n = np.arange(1, 6 * size + 100)
    c = (n + 1) * round(100 * epsilon) // 100
    error = stats.beta(np.maximum(c, 1), n + 1 - c)
    within = np.where(
        c > 0, error.cdf(epsilon + tolerance) - error.cdf(epsilon - tolerance), epsilon <= tolerance
    )
    assert size == n[within < 1 - delta].max() + 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"predictor": "marginal", "class_epsilon": {1: 0.01}}, "needs the class-conditional predictor"),
        ({"class_epsilon": {7: 0.01}}, "not one of the classes"),
        ({"smoothed": True, "delta": 0.05}, "cannot be combined with smoothing"),
        ({"delta": 0.95}, "at most 0.5"),
        ({"units": [1, 2]}, "one value for each"),
        ({"units": [1.0] * 49 + [np.nan]}, "blank in row 49"),
    ],
)
def test_what_has_no_guarantee_is_refused(settings, message):
    with pytest.raises(jaxcore.InputError, match=message):
        jaxcore.conformalize(*seeded(50, 3), **settings)
