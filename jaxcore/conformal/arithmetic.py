"""Division, `exp` and `log` that are as good on a GPU or TPU as on a CPU.

A GPU's float32 quotient may be 2 units in the last place off, which can put p on the wrong side of ε.
By default a TPU's `exp` is up to 1e-5 off, and up to v5e its `log` 5e-4, which would part tied scores from
those of another machine.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Float32

from jaxcore.blocks import AnyArray


def _rounded(values: Float[AnyArray, "..."]) -> Float[Array, "..."]:
    """A product, rounded on its own. XLA may fuse a bare one into the next addition, in some shapes only."""
    return jnp.minimum(values, np.finfo(np.float32).max)


def product(a: Float[AnyArray, "..."], b: Any) -> Float[Array, "..."]:
    return _rounded(a * b)


def _halves(values: Float32[AnyArray, "*shape"]) -> tuple[Float32[Array, "*shape"], Float32[Array, "*shape"]]:
    """Two numbers of 12 bits each that add up to `values`, so that any product of two such is exact."""
    bits = lax.bitcast_convert_type(values, jnp.int32) & np.int32(-(2**12))
    high = lax.bitcast_convert_type(bits, jnp.float32)
    return high, jnp.subtract(values, high)


def quotient(above: Float32[AnyArray, "*shape"], below: Float32[AnyArray, "..."]) -> Float32[Array, "*shape"]:
    """above / below in float32, correctly rounded where `below` is a whole number under half a million.

    The device's quotient is corrected by its exact remainder (Dekker 1971). With a larger `below`, a result
    that is almost halfway between two floats may be rounded to the other.
    """
    rough = _rounded(above / below)  # XLA may make this a product with the reciprocal.
    rest = jnp.asarray(above)
    for part in _halves(rough):
        for other in _halves(below):
            rest = rest - part * other
    return rough + rest / below


def _on_tpu() -> bool:
    return jax.default_backend() == "tpu"


def exp(x: Any) -> Array:
    return lax.exp(x, accuracy=lax.AccuracyMode.HIGHEST) if _on_tpu() else jnp.exp(x)


def log(x: Any) -> Array:
    rough = jnp.log(x)
    if not _on_tpu():
        return rough
    # log x = rough + log(1 + off), where `off` is so small that two terms of the series are enough.
    off = x * exp(-rough) - 1
    return jnp.where(jnp.isfinite(rough), rough + (off - off * off / 2), rough)


# On a TPU, these are exact to 1e-7 rather than to a share of their value, which is what ties need.


def log1p(x: Any) -> Array:
    return log(1 + x) if _on_tpu() else jnp.log1p(x)


def expm1(x: Any) -> Array:
    return exp(x) - 1 if _on_tpu() else jnp.expm1(x)


def sigmoid(x: Any) -> Array:
    return 1 / (1 + exp(-x)) if _on_tpu() else jax.nn.sigmoid(x)


def logaddexp(a: Any, b: Any) -> Array:
    if not _on_tpu():
        return jnp.logaddexp(a, b)
    larger = jnp.maximum(a, b)
    return jnp.where(jnp.isinf(larger), larger, larger + log1p(exp(-jnp.abs(jnp.subtract(a, b)))))
