"""Several processes that share one store."""

import os
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxcore.data.images.sources import DIGEST_LENGTH
from jaxcore.errors import InputError


def _alone_on_this_host() -> bool:
    """Whether Open MPI or Slurm has started just one process on each host."""
    if "OMPI_COMM_WORLD_LOCAL_SIZE" in os.environ:
        return os.environ["OMPI_COMM_WORLD_LOCAL_SIZE"] == "1"
    tasks = os.environ.get("SLURM_NTASKS")
    return tasks is not None and tasks == os.environ.get("SLURM_STEP_NUM_NODES")


def join_hosts(coordinator: str, processes: int | None, process: int | None) -> None:
    """Join the other processes, before any other use of JAX. With "auto", a pod, Slurm or MPI says how."""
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
    """Wait until every process has reached the point of this `name`."""
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(name)


def own_share(items: list[Any]) -> list[Any]:
    """The items that this process works on."""
    return items[jax.process_index() :: jax.process_count()]


def from_all_hosts(digests: list[str], total: int) -> list[str]:
    """The digests of all `total` images, from each host's for its `own_share`. Hosts wait here."""
    if jax.process_count() == 1:
        return digests
    rows = np.zeros(-(-total // jax.process_count()), f"S{DIGEST_LENGTH}")
    rows[: len(digests)] = digests
    gathered = np.asarray(multihost_utils.process_allgather(rows.view(np.uint8)))
    return gathered.view(rows.dtype).T.ravel()[:total].astype(str).tolist()
