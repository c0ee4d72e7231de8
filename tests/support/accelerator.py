"""A stand-in for the worst of GPUs and TPUs, on a CPU. Run as a module, it is Python on such a machine.

A float32 division multiplies by the reciprocal, and `exp`, `log` and their kin are as far off as JAX's own
tests allow on a TPU v5e, unless the highest accuracy is asked for.
"""

import os
import runpy
import sys
from contextlib import contextmanager

import jax
import jax.numpy as jnp
import pytest
from jax._src.lax import lax

ULPS = {"exp": 116, "expm1": 1772, "log": 4030, "log1p": 4034, "logistic": 243}


def _rough(function, ulps):
    def rough(x, *, accuracy=None):
        exact = function(x)
        # Only `exp` is known to have a better version on every TPU.
        if exact.dtype != jnp.float32 or (accuracy is jax.lax.AccuracyMode.HIGHEST and ulps == ULPS["exp"]):
            return exact
        return exact * (1 + ulps * 2.0**-23 * jnp.sin(jnp.nan_to_num(x).clip(-1e4, 1e4) * 3))

    return rough


@contextmanager
def stand_in():
    def divide(a, b, exact=lax.div):
        if jnp.result_type(a) != jnp.float32:
            return exact(a, b)
        return a * jax.lax.optimization_barrier(exact(jnp.ones_like(b), b))

    replaced = {name: _rough(getattr(lax, name), ulps) for name, ulps in ULPS.items()} | {"div": divide}
    with pytest.MonkeyPatch.context() as patch:
        for name, function in replaced.items():
            patch.setattr(lax, name, function)
            patch.setattr(jax.lax, name, function)
        patch.setattr(jax, "default_backend", lambda: "tpu")
        jax.clear_caches()
        try:
            yield
        finally:
            jax.clear_caches()


def _python(flag, target, *arguments):
    sys.argv = [target, *arguments]
    if flag == "-c":
        exec(target)
    elif target == "benchmarks.answers":
        from benchmarks import answers, seeded_resnet
        from jaxcore.model import engine
        from tests.support.small_resnet import shorten

        shorten(pytest.MonkeyPatch())
        answers.best_weights = lambda: (seeded_resnet.seeded_weights(0), False)
        answers.SIZE = 32
        engine.ACCELERATOR_BATCH = 4
        engine.TUNED_PLATFORM = "cpu" if jax.default_backend() == "cpu" else None
        answers.save(*arguments)
    elif target == "pytest":  # jaxcore and jaxtyping are imported by now, so neither can be rewritten.
        untouched = ["--jaxtyping-packages=", "-W", "ignore::pytest.PytestAssertRewriteWarning"]
        sys.exit(pytest.main([*arguments, *untouched]))
    else:
        runpy.run_module(target, run_name="__main__")


if __name__ == "__main__":
    if os.environ.get("JAX_PLATFORMS") == "cpu":
        _python(*sys.argv[1:])
    else:
        with stand_in():
            _python(*sys.argv[1:])
