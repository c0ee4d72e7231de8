"""Several processes that share one store."""

import jax
from jax.experimental import multihost_utils

from jaxcore.errors import InputError


def join_hosts(coordinator: str, processes: int | None, process: int | None) -> None:
    """Call before any other use of JAX. With "auto", JAX asks the TPU pod, Slurm or Open MPI."""
    try:
        jax.distributed.initialize(None if coordinator == "auto" else coordinator, processes, process)
    except ValueError as error:
        raise InputError(f"Cannot join the other hosts: {error}") from error
    # Connections are made at the first meeting, within a time limit, so hold one while all are in step.
    meet("start")


def meet(name: str) -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(name)
