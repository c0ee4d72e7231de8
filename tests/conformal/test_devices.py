"""Logits on a device stay there. Run as a module with three CPU devices, this file makes the checks."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import jaxcore
from jaxcore.errors import InputError
from tests.support import (
    ROOT,
    seeded,
    slow,
)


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


if __name__ == "__main__":
    check_devices()
