"""p-values and ties on a device whose division, `exp` and `log` are rough: a stand-in, or the real one."""

from contextlib import nullcontext

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcore
from jaxcore.conformal import arithmetic
from jaxcore.conformal.outcomes import divide
from jaxcore.export.conformal_rule import load
from tests.support import SCORES, seeded, slow, tied
from tests.support.accelerator import stand_in

ON_CPU = jax.default_backend() == "cpu"


@pytest.fixture(scope="module")
def device():
    with stand_in() if ON_CPU else nullcontext():
        yield


@pytest.mark.parametrize("ulps", [-2, 0, 2])
def test_a_quotient_is_correctly_rounded_from_any_division_within_two_places(ulps):
    class Rough(np.ndarray):
        def __truediv__(self, other):
            exact = np.divide(self, other).view(np.int32)
            return (exact + ulps * (exact != 0)).astype(np.int32).view(np.float32)

    rng = np.random.default_rng(0)
    below = np.float32([*np.repeat(np.arange(1, 400), 400), *rng.integers(1, 500_000, 200_000)])
    whole = np.ceil(below * (1 - rng.random(len(below), np.float32)))
    for above in (whole, whole - rng.random(len(below), np.float32)):
        found = arithmetic.quotient(above.view(Rough), below)
        np.testing.assert_array_equal(found, above / below)
        np.testing.assert_array_equal(divide(above[None], np.int32(below - 1))[0], above / below)


def test_p_values_are_correctly_rounded_where_the_rows_share_their_totals():
    """XLA then multiplies by the reciprocal."""
    sizes = np.arange(1000, dtype=np.int32)
    whole = np.float32(np.minimum(sizes[:, None], sizes) + 1)
    np.testing.assert_array_equal(divide(whole, sizes), whole / np.float32(sizes + 1))


@slow
def test_the_set_is_the_labels_whose_p_exceeds_epsilon(device):
    sizes = [40, 46, 49, 50, 54, 59, 60, 69, 99, 109]
    labels, new = np.repeat(np.arange(10), sizes), seeded(2000, 10, seed=1)[0]
    fitted = jaxcore.conformalize(seeded(len(labels), 10)[0], labels, "ratio")
    p_values, totals = np.asarray(fitted.p_values(new)), np.float32(sizes) + 1
    numerators = np.asarray(fitted.numerators(new))
    np.testing.assert_array_equal(p_values, numerators / totals)
    np.testing.assert_array_equal(p_values > 0.1, fitted.sets(new, 0.1))
    if ON_CPU:
        assert ((jnp.divide(numerators, totals) > 0.1) != (p_values > 0.1)).any(), "plain division fails"


@slow
def test_the_functions_are_close_to_numpys(device):
    x = np.float32([0, *np.geomspace(1e-6, 60_000, 2000)])
    for name, arguments in {
        "exp": [-x],
        "expm1": [-x],
        "log": [x],
        "log1p": [np.append(x, -np.float32([0.5, 1]))],
        "logaddexp": [
            np.append(-x, -np.float32([np.inf] * 2)),
            np.append(x[::-1] - 9, np.float32([0, -np.inf])),
        ],
    }.items():
        with np.errstate(divide="ignore"):
            expected = getattr(np, name)(*map(np.float64, arguments))
        np.testing.assert_allclose(getattr(arithmetic, name)(*arguments), expected, 3e-7, 3e-7, err_msg=name)


def lowered_by_export(score, folder):
    """By how much the exported rule's p-values of tied rows fall short of the device's, at most."""
    logits, labels = tied(2000, leaves=12)
    counts = {"class_counts": [1, 2, 3, 4]} if score == "pas" else {}
    fitted = jaxcore.conformalize(logits, labels, score, "marginal", randomized=False, **counts)
    rows = np.unique(logits, axis=0)
    return (np.asarray(fitted.p_values(rows)) - load(fitted.export(folder)[0]).p_values(rows)).max()


@slow
@pytest.mark.parametrize("score", [*SCORES, "pas"])
def test_ties_survive_export(score, device, tmp_path):
    assert lowered_by_export(score, tmp_path / "rule") < 1e-6


@slow
@pytest.mark.skipif(not ON_CPU, reason="only the stand-in is sure to be rough")
def test_they_would_not_with_the_devices_own_functions(device, tmp_path, monkeypatch):
    monkeypatch.setattr(arithmetic, "_on_tpu", lambda: False)
    jax.clear_caches()
    assert lowered_by_export("negprob", tmp_path / "rule") > 0.01
    jax.clear_caches()
