"""Logits on a device stay there. Run as a module with three CPU devices, this file makes the checks."""

import os
import subprocess
import sys
from fractions import Fraction

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import jaxcore
from jaxcore.errors import InputError
from jaxcore.sorting import lexical_order, stable_order
from tests.support import ROOT, seeded, slow, small_groups


def check_devices():
    (logits, labels), new = seeded(120, 4), seeded(30, 4, seed=1)[0]
    everywhere = NamedSharding(Mesh(jax.devices(), ("rows",)), PartitionSpec("rows"))
    on_host = jaxcore.conformalize(logits, labels)
    calibrated_there = jaxcore.conformalize(jax.device_put(logits, jax.devices()[1]), labels)
    for fitted, place in (
        (calibrated_there, jax.devices()[1]),
        (on_host, jax.devices()[1]),
        (on_host, everywhere),
    ):
        there = jax.device_put(new, place)
        for question in ("sets", "p_values"):
            answer = getattr(fitted, question)(there)
            assert answer.devices() == there.devices()
            np.testing.assert_array_equal(answer, getattr(on_host, question)(new))
    new[7, 1] = np.nan
    with pytest.raises(InputError, match="row 7 holds NaN"):
        on_host.sets(jax.device_put(new, jax.devices()[1]))


@slow
def test_answers_lie_beside_their_logits_and_equal_the_hosts():
    settings = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    command = [sys.executable, "-m", "tests.conformal.test_devices"]
    found = subprocess.run(command, cwd=ROOT, env=settings, capture_output=True, text=True)
    assert found.returncode == 0, found.stderr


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


def test_the_quick_orders_are_numpys():
    rng = np.random.default_rng(0)
    values = rng.choice(np.float32([-np.inf, -2, -1e-40, -0.0, 0.0, 1e-40, 1.5, np.inf]), (20, 50))
    np.testing.assert_array_equal(stable_order(values), np.argsort(values, kind="stable"))
    columns = [values[0], rng.choice(np.uint32([0, 7, 2**31, 2**32 - 1]), 50), np.int32(values[1] > 0) - 1]
    np.testing.assert_array_equal(lexical_order(columns), np.lexsort(columns))
    for others in (rng.random(500), rng.integers(9, size=500) / 2, rng.integers(2**16, size=500)):
        for shifted in (others, others - 7, others + 7):
            np.testing.assert_array_equal(stable_order(shifted), np.argsort(shifted, kind="stable"))


if __name__ == "__main__":
    check_devices()
