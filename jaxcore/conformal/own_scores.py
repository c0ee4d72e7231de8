"""Calling a user's score, and refusing one that would break the guarantee."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxcore.arrays import as_numbers
from jaxcore.blocks import AnyArray, is_traced
from jaxcore.errors import InputError

Function = Callable[..., Any]
LARGEST = 1e38


def own_scores(
    name: str, function: Function | None, logits: Float[AnyArray, "n k"], u: Float[AnyArray, " n"]
) -> Float[AnyArray, "n k"]:
    """Call a user's score on NumPy or JAX arrays, check its result, and give it as finite float32."""
    if function is None:
        raise InputError(
            f"This predictor uses your score {name}, and a saved predictor holds no code. "
            f"Load it with score={name}, or pass --score FILE.py:{name}."
        )
    traced = is_traced((logits, u))
    try:
        with np.errstate(all="ignore"):
            try:
                scores = function(logits, u) if traced else function(np.array(logits), np.array(u))
            except AttributeError:  # such as `.at`, which only JAX's arrays have
                scores = function(jnp.asarray(logits), jnp.asarray(u))
    except Exception as error:
        raise InputError(f"The score {name} failed: {type(error).__name__}: {error}") from error
    scores = scores if is_traced(scores) else as_numbers(f"The result of the score {name}", scores)
    if scores.shape != logits.shape:
        raise InputError(f"The score {name} gave shape {scores.shape} for logits of shape {logits.shape}.")
    if not is_traced(scores) and (bad := np.isnan(scores).any(axis=1)).any():
        row = np.array2string(np.asarray(logits)[bad.argmax()], precision=3, threshold=8)
        raise InputError(f"The score {name} gave NaN for the logits {row}.")
    return (scores if is_traced(scores) else scores.astype(float)).clip(-LARGEST, LARGEST).astype(np.float32)


def fingerprint(name: str, function: Function | None, classes: int) -> tuple[float, ...]:
    """A function's scores of fixed logits, to know it again. It is refused if they depend on other rows."""
    # All are negative, to suit a function that expects log-probabilities.
    logits = (3 * np.sin(np.arange(8 * classes) ** 2.0).reshape(8, classes) - 4).astype(np.float32)
    u = np.linspace(0.1, 0.9, 8, dtype=np.float32)
    others = [3, 2, 2, 0, 1]
    scores = own_scores(name, function, logits, u)
    if not np.allclose(own_scores(name, function, logits[others], u[others]), scores[others], 1e-3, 1e-5):
        raise InputError(
            f"The score {name} gives a row other values in another batch, so no guarantee would hold. "
            "Reduce along axis 1 only, and take any randomness from u."
        )
    return tuple(scores[:4, :4].ravel().tolist())
