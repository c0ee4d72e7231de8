"""Units and groups: by simulation, and against the definitions."""

from fractions import Fraction

import jax
import numpy as np
import pytest

import jaxcore
from jaxcore.analysis.subgroups import TOO_LOW, subgroups
from jaxcore.columns import as_column
from tests.support import (
    PREDICTORS,
    SCORES,
    patients,
    simulation,
    slow,
    small_groups,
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
    assert each > 1 or np.mean([one.readings.any() for one in equal]) > 0.07
