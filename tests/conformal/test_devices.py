"""Logits on a device stay there. Run as a module with three CPU devices, this file makes the checks."""

import os
import subprocess
import sys
from unittest.mock import patch

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import jaxcore
from jaxcore import blocks
from jaxcore.conformal import scoring
from jaxcore.errors import InputError
from tests.support import (
    ROOT,
    seeded,
    slow,
)


def check_blocks(everywhere):
    """Many logits are ranked a block at a time on each device, with the answers that the host gives."""
    (logits, labels), new = seeded(120, 4), seeded(69, 4, seed=1)[0]
    groups = np.arange(120) % 2
    how = {"score": "aps", "predictor": "marginal", "smoothed": True, "groups": groups}
    on_host = jaxcore.conformalize(logits, labels, **how)
    expected = on_host.p_values(new, groups=groups[:69])
    blocks.DEVICE_CELLS = 40
    for place in (jax.devices()[1], everywhere):
        with patch.object(scoring, "standing_of", wraps=scoring.standing_of) as ranked:
            fitted = jaxcore.conformalize(jax.device_put(logits, place), labels, **how)
            there = jax.device_put(new, place)
            answer = on_host.p_values(there, groups=groups[:69])
        given = [call.args[0] for call in ranked.call_args_list]
        assert {block.sharding.shard_shape(block.shape) for block in given} == {(10, 4)}
        assert answer.devices() == there.devices()
        np.testing.assert_array_equal(answer, expected)
        np.testing.assert_array_equal(fitted.p_values(new, groups=groups[:69]), expected)
        within_jit = jax.jit(lambda there=there: on_host.p_values(there, groups=groups[:69]))
        np.testing.assert_array_equal(within_jit(), expected)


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
    check_blocks(everywhere)
    new[7, 1] = np.nan
    with pytest.raises(InputError, match="row 7 holds NaN"):
        on_host.sets(jax.device_put(new, jax.devices()[1]))


@slow
def test_answers_lie_beside_their_logits_and_equal_the_hosts():
    settings = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    command = [sys.executable, "-m", "tests.conformal.test_devices"]
    found = subprocess.run(command, cwd=ROOT, env=settings, capture_output=True, text=True)
    assert found.returncode == 0, found.stderr


if __name__ == "__main__":
    check_devices()
