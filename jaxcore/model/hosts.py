"""Several processes that share one store."""

import os

import jax
from jax.experimental import multihost_utils

from jaxcore.errors import InputError


def _alone_on_this_host() -> bool:
    if "OMPI_COMM_WORLD_LOCAL_SIZE" in os.environ:
        return os.environ["OMPI_COMM_WORLD_LOCAL_SIZE"] == "1"
    return "SLURM_NTASKS" in os.environ and os.environ["SLURM_NTASKS"] == os.environ.get(
        "SLURM_STEP_NUM_NODES"
    )


def join_hosts(coordinator: str, processes: int | None, process: int | None) -> None:
    """Call before any other use of JAX. With "auto", JAX asks the TPU pod, Slurm or Open MPI."""
    try:
        jax.distributed.initialize(None if coordinator == "auto" else coordinator, processes, process)
    except ValueError as error:
        raise InputError(f"Cannot join the other hosts: {error}") from error
    # Under Slurm and Open MPI, JAX gives each process one GPU, even where it could have all.
    if _alone_on_this_host() and "JAX_LOCAL_DEVICE_IDS" not in os.environ:
        jax.config.update("jax_cuda_visible_devices", "all")
        jax.config.update("jax_rocm_visible_devices", "all")
    # Connections are made at the first meeting, within a time limit, so hold one while all are in step.
    meet("start")


def meet(name: str) -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(name)
