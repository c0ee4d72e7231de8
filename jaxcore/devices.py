"""Logits that lie on a device are worked on there, and their answers are left beside them."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Float

from jaxcore.arrays import MAX_LOGIT, as_matrix, check_shape, checked_logits


def on_device(values: Any) -> bool:
    """Whether `values` lie elsewhere than on the first CPU device, which NumPy reads without a copy."""
    if not isinstance(values, jax.Array) or isinstance(values, jax.core.Tracer):
        return False
    first, *others = values.devices()
    return bool(others) or first.platform != "cpu" or first != jax.local_devices(backend="cpu")[0]


def as_logits(values: Any) -> Float[np.ndarray | jax.Array, "n k"]:
    """`as_matrix`, but traced arrays and those on a device stay as they are."""
    if not (isinstance(values, jax.core.Tracer) or on_device(values)):
        return as_matrix(values)
    check_shape(values.shape)
    if on_device(values) and isinstance(values.sharding, NamedSharding):
        # On a mesh of explicit axes, each gather would have to name its result's sharding.
        mesh = Mesh(values.sharding.mesh.devices, values.sharding.mesh.axis_names)
        values = jax.device_put(values, NamedSharding(mesh, values.sharding.spec))
    return values if values.dtype in (np.float32, np.float64) else values.astype(np.float32)


def check_on_device(logits: Float[jax.Array, "n k"]) -> None:
    """Refuse NaN and infinity. The logits are copied to the host only if they are bad, to name the row."""
    if not (jnp.abs(logits.max(axis=1)) <= MAX_LOGIT).all() or jnp.isnan(logits).any():
        checked_logits(logits)


def beside(values: Any) -> AbstractContextManager[Any]:
    """A context in which new arrays go to the device of `values`, without being committed to it."""
    if not on_device(values):
        return nullcontext()
    return jax.default_device(min(values.sharding.addressable_devices, key=lambda device: device.id))


def placed_like(answer: Any, logits: Any) -> jax.Array:
    """An array with a row per example, as a JAX array whose rows lie where the logits' do."""
    if isinstance(answer, jax.core.Tracer) or not on_device(logits):
        return answer if isinstance(answer, jax.Array) else jax.device_put(answer)
    rows = logits.sharding
    if isinstance(rows, NamedSharding):
        rows = NamedSharding(rows.mesh, PartitionSpec(*rows.spec[:1]))
    return jax.device_put(answer, rows)
