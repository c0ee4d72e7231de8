"""A row gets the same bits in any batch, so that equal rows tie."""

from fractions import Fraction

import jax
import numpy as np
import pytest

import jaxcore
from jaxcore.conformal.standing import standing_of
from jaxcore.scores import Needs
from tests.support import (
    SCORES,
    seeded,
    slow,
    small_groups,
    sweep,
)


@pytest.mark.parametrize(("classes", "temperature"), sweep((3, 1), (37, 1.3), (1000, 1)))
@pytest.mark.parametrize("score", SCORES)
def test_a_calibration_row_ties_with_itself_in_any_batch(score, classes, temperature):
    logits, labels = seeded(300, classes, scale=4)
    settings = {"predictor": "marginal", "temperature": temperature}
    ids = np.arange(300)
    fitted = jaxcore.conformalize(logits, labels, score, names=ids, **settings)
    # A row counts itself and all that are stranger. One bit of difference, upwards, would lose the first.
    keys = list(zip(*(part[:-1].tolist() for part in jax.tree.leaves(fitted.groups.keys)), strict=True))
    expected = sorted(sum(other >= key for other in keys) + 1 for key in keys)
    whole = fitted.numerators(logits, names=ids)
    np.testing.assert_array_equal(np.sort(whole[np.arange(300), labels]), expected)
    np.testing.assert_array_equal(fitted.numerators(logits[7:8], names=[7]), whole[7:8])
    np.testing.assert_array_equal(
        jax.jit(lambda p, z: p.numerators(z, names=ids[:101]))(fitted, logits[:101]), whole[:101]
    )
    own = np.sort(fitted.scores(logits, names=ids)[np.arange(300), labels])
    np.testing.assert_array_equal(own, np.sort(fitted.scoring.values(fitted.groups.keys.main[:-1])))


@pytest.mark.parametrize(
    ("score", "rows", "classes"), sweep(("aps", 2500, 3), ("negprob", 4300, 1000), ("saps", 4300, 1000))
)
def test_many_rows_get_the_keys_of_a_few(score, rows, classes):
    """New rows go in larger blocks when there are many."""
    (logits, labels), ids = seeded(rows, classes, scale=4), np.arange(rows)
    whole, part = (
        jaxcore.conformalize(logits[:end], labels[:end], score, "marginal", names=ids[:end])
        for end in (rows, 300)
    )
    assert np.isin(part.groups.keys.main, whole.groups.keys.main).all()
    np.testing.assert_array_equal(
        part.numerators(logits, names=ids)[:300], part.numerators(logits[:300], names=ids[:300])
    )


def test_the_leaders_of_a_row_are_those_of_a_sort():
    logits = np.random.default_rng(0).choice(np.float32([-1e29, -2, -0.0, 0.0, 0.5, 3, 1e29]), (1024, 4))
    known, rising = standing_of(logits, None, Needs.LEADERS), np.sort(logits)
    np.testing.assert_array_equal(known.guess[:, 0], logits.argmax(axis=1))
    np.testing.assert_array_equal(known.gap[:, 0], rising[:, -1] - rising[:, -2])


@slow
@small_groups
@pytest.mark.parametrize("score", ["negprob", "aps"])
def test_a_row_gets_one_answer_in_a_batch_of_any_size(score):
    logits, labels = seeded(300, 1000)
    fitted = jaxcore.conformalize(logits, labels, score, "marginal", randomized=False)
    # Each row ties with its own calibration score, so one bit would show.
    whole = np.asarray(fitted.numerators(logits))
    for rows in (slice(0, 1), slice(5, 6), slice(10, 17)):
        np.testing.assert_array_equal(fitted.numerators(logits[rows]), whole[rows])
    for row in range(0, 300, 20):
        own = int(whole[row, labels[row]])
        for cutoff in (own - 1, own):
            sets = fitted.sets(logits[[row]], Fraction(cutoff, 301))
            np.testing.assert_array_equal(sets, whole[[row]] > cutoff)
