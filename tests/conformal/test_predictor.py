"""p-values and sets against the definitions, the reference values, and the faults of other tools."""

from dataclasses import replace
from fractions import Fraction

import jax
import numpy as np
import pytest

import jaxcore
from jaxcore.conformal import grid
from tests.support import (
    PREDICTORS,
    SCORES,
    SHARED,
    cifar,
    definitions,
    draws,
    needs_shared,
    seeded,
    slow,
    small_groups,
)
from tests.support.definitions import awkward


@small_groups
@pytest.mark.parametrize("kind", ["plain", "saturated", "tied"])
@pytest.mark.parametrize("score", SCORES)
def test_p_values_and_sets_follow_the_definitions(score, kind):
    logits, labels, new = awkward(kind)
    for randomized in [False, True][: 1 + score.endswith("aps")]:

        def scored(rows, stream, randomized=randomized):
            us = draws(rows, stream=stream)[0] if randomized else np.ones(len(rows))
            rows = zip(map(definitions.softmax, rows), us, strict=True)
            return [[definitions.score(score, p, y, u) for y in range(7)] for p, u in rows]

        known, tests = scored(logits, "calibration"), scored(new, "new")
        for predictor, smoothed in [("class-conditional", False), ("marginal", False), ("marginal", True)]:
            fitted = jaxcore.conformalize(
                logits, labels, score, predictor, randomized=randomized, smoothed=smoothed
            )
            groups = [
                [known[i][t] for i, t in enumerate(labels) if predictor == "marginal" or t == y]
                for y in range(7)
            ]
            taus = draws(new)[1] if smoothed else [None] * len(new)
            expected = np.array(
                [
                    [definitions.p_value(groups[y], row[y], tau) for y in range(7)]
                    for row, tau in zip(tests, taus, strict=True)
                ]
            )
            np.testing.assert_allclose(
                fitted.p_values(new), expected.astype(np.float32), rtol=3e-7 * smoothed
            )
            for epsilon in ("0", "0.1", "0.25", "0.5", "1"):
                np.testing.assert_array_equal(fitted.sets(new, float(epsilon)), expected > Fraction(epsilon))
        if kind != "saturated":
            np.testing.assert_allclose(fitted.scores(new), np.array(tests, float), rtol=1e-5, atol=1e-6)


@needs_shared
@pytest.mark.parametrize(
    ("score", "predictor", "totals"),
    [
        ("negprob", "class-conditional", (1796, 5553, 5)),
        ("negprob", "marginal", (1794, 3905, 0)),
        ("ratio", "class-conditional", (1810, 8545, 5)),
        ("ratio", "marginal", (1798, 5425, 0)),
    ],
)
def test_reference_numerators(score, predictor, totals):
    logits, labels = cifar()
    fitted = jaxcore.conformalize(logits[:8000], labels[:8000], score, predictor)
    with np.load(SHARED / "reference" / "cifar100-p-value-numerators.npz") as reference:
        (name,) = (name for name in reference if score in name and predictor[:5] in name)
        moved = np.abs(np.asarray(fitted.numerators(logits[8000:])) - reference[name])
    assert moved.max() <= 1
    assert moved.sum() <= 4
    sets = np.asarray(fitted.sets(logits[8000:], 0.1))
    assert (sets[np.arange(2000), labels[8000:]].sum(), sets.sum(), (~sets.any(axis=1)).sum()) == totals


def with_ratio_scores(scores):
    """Rows whose label 0 has these Ratio scores."""
    return np.stack([np.zeros(len(scores)), np.log(scores)], axis=1)


@pytest.mark.parametrize(("epsilon", "numerator"), [(0.1, 5), (0.3, 15), (np.float32(0.7), 35), (0.58, 29)])
def test_a_p_value_equal_to_epsilon_is_out(epsilon, numerator):
    fitted = jaxcore.conformalize(with_ratio_scores(np.arange(1, 50)), [0] * 49, "ratio", "marginal")
    new = with_ratio_scores([51 - numerator, 50 - numerator])
    assert fitted.numerators(new)[:, 0].tolist() == [numerator, numerator + 1]
    assert fitted.sets(new, epsilon)[:, 0].tolist() == [False, True]
    assert jax.jit(lambda p, z, e: p.sets(z, e))(fitted, new, epsilon)[:, 0].tolist() == [False, True]


def test_of_scores_1_to_19_the_largest_admitted_is_18():
    fitted = jaxcore.conformalize(with_ratio_scores(np.arange(1, 20)), [0] * 19, "ratio", "marginal")
    assert fitted.sets(with_ratio_scores([17, 18, 18.001, 19]), 0.1)[:, 0].tolist() == [
        True,
        True,
        False,
        False,
    ]
    assert fitted.thresholds(0.1)[0] == pytest.approx(18)
    assert (fitted.thresholds(0.04)[0], fitted.thresholds(1)[0]) == (np.inf, -np.inf)


def test_with_8_examples_all_is_admitted_and_9_are_needed():
    fitted = jaxcore.conformalize(with_ratio_scores(np.arange(1, 9)), [0] * 8, "ratio", "marginal")
    with pytest.warns(jaxcore.TooFewExamples, match=r"\b9\b.*\b8\b"):
        assert fitted.sets(with_ratio_scores([1e9]), 0.1).all()
    nine = jaxcore.conformalize(with_ratio_scores(np.arange(1, 10)), [0] * 9, "ratio", "marginal")
    assert not nine.sets(with_ratio_scores([1e9]), 0.1)[0, 0]


def test_an_absent_class_keeps_its_column():
    logits, labels = seeded(300, 5)
    whole = jaxcore.conformalize(logits, labels).p_values(logits[:20])
    partial = jaxcore.conformalize(logits[labels != 1], labels[labels != 1]).p_values(logits[:20])
    np.testing.assert_array_equal(partial, whole.at[:, 1].set(1))


@pytest.mark.parametrize("predictor", PREDICTORS)
def test_no_examples_at_all(predictor):
    fitted = jaxcore.conformalize(np.zeros((0, 3)), [], predictor=predictor)
    assert fitted.p_values([[1, 2, 3]]).tolist() == [[1, 1, 1]]
    assert fitted.p_values(np.zeros((0, 3))).shape == (0, 3)


@slow
@pytest.mark.parametrize("score", ["aps", "raps", "saps"])
@pytest.mark.parametrize(
    "row", [[40, 0, 0], jaxcore.logits_from_probabilities([[1, 0, 0]])[0], [0, -np.inf, -np.inf]]
)
def test_saturated_rows_do_not_admit_every_label(score, row):
    rows = np.array([row] * 30, np.float32)
    fitted = jaxcore.conformalize(rows, [0] * 30, score, "marginal", randomized=False)
    assert fitted.sets(rows[:1], 0.1).tolist() == [[True, False, False]]
    assert jax.jit(lambda z: fitted.sets(z, 0.1))(rows[:1]).tolist() == [[True, False, False]]


@pytest.mark.parametrize("nan", [np.nan, -np.nan])
def test_inside_jit_a_row_with_nan_rules_out_no_label(nan):
    fitted = jaxcore.conformalize(*seeded(300, 3))
    assert jax.jit(fitted.sets)(np.float32([[nan, 0, 9], [9, 0, nan]])).all()


@pytest.mark.parametrize("score", ["negprob", "ratio", "margin", "aps"])
def test_comparing_scores_with_thresholds_gives_the_sets(score):
    """Each threshold is one of these rows' own scores, so its last bit decides that row."""
    logits, labels = seeded(300, 3)
    fitted = jaxcore.conformalize(logits, labels, score, randomized=False)
    scores = np.asarray(fitted.scores(logits))
    for epsilon in grid(40)[1:]:
        np.testing.assert_array_equal(scores <= fitted.thresholds(epsilon), fitted.sets(logits, epsilon))


@slow
@small_groups
@pytest.mark.parametrize("predictor", PREDICTORS)
def test_a_predictor_survives_jit_vmap_and_a_file(predictor, tmp_path):
    logits, labels = seeded(1500, 30)
    fitted = jaxcore.conformalize(logits, labels, "raps", predictor, smoothed=True, lam=0.1, k_reg=2, seed=3)
    new, ids = seeded(40, 30, seed=1)[0], np.arange(40)
    expected = fitted.p_values(new, names=ids)
    np.testing.assert_allclose(
        jax.jit(lambda p, z, i: p.p_values(z, names=i))(fitted, new, ids), expected, 1e-6
    )
    np.testing.assert_array_equal(jax.vmap(lambda z: fitted.sets(z[None])[0])(new), fitted.sets(new))
    fitted.save(tmp_path / "saved")
    loaded = replace(jaxcore.Predictor.load(tmp_path / "saved"), tolerance=0.0)
    np.testing.assert_array_equal(loaded.p_values(new, names=ids), expected)
    (tmp_path / "saved").write_bytes((tmp_path / "saved").read_bytes()[:500])
    with pytest.raises(ValueError, match="saved is not a saved predictor"):
        jaxcore.Predictor.load(tmp_path / "saved")


def test_credibility_confidence_and_never_empty():
    fitted, new = jaxcore.conformalize(*seeded(600, 6)), seeded(200, 6, seed=1)[0]
    p = np.sort(fitted.p_values(new), axis=1)
    np.testing.assert_array_equal(fitted.credibility(new), p[:, -1])
    np.testing.assert_array_equal(fitted.confidence(new), 1 - p[:, -2])
    plain, forced = (np.asarray(fitted.sets(new, 0.4, never_empty=flag)) for flag in (False, True))
    empty = ~plain.any(axis=1)
    assert empty.any()
    np.testing.assert_array_equal(forced[~empty], plain[~empty])
    np.testing.assert_array_equal(np.asarray(fitted.p_values(new))[empty][forced[empty]], p[empty, -1])


@slow
def test_jax_in_64_bit_mode_gives_the_same():
    logits, labels = seeded(200, 5)
    expected = jaxcore.conformalize(logits, labels, "saps", smoothed=True).audit(logits, labels).mean_size
    with jax.enable_x64(True):
        found = jaxcore.conformalize(logits, labels, "saps", smoothed=True).audit(logits, labels).mean_size
    np.testing.assert_array_equal(found, expected)


def test_bad_questions():
    fitted = jaxcore.conformalize(*seeded(100, 3))
    for epsilon in (-0.1, 1.1, float("nan"), None, [0.1]):
        with pytest.raises(ValueError, match="epsilon must be"):
            fitted.sets([[0, 1, 2]], epsilon)
    with pytest.raises(ValueError, match="4 columns"):
        fitted.p_values([[0, 1, 2, 3]])
    with pytest.raises(ValueError, match="look like probabilities"):
        jaxcore.conformalize([[0.2, 0.8]], [1])
