"""Every example's p-value among all the others, to find weak parts that a test part is too small to show."""

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxcore.conformal.keys import Key


def pooled_p_values(
    keys: Key, groups: Int[np.ndarray, " n"], tau: Float[np.ndarray, " n"] | None = None
) -> Float[np.ndarray, " n"]:
    """Each key's p-value when all the others of its group calibrate. With `tau` it is smoothed.

    >>> pooled_p_values(Key(np.float32([1, 2, 2, 9, 5])), np.array([0, 0, 0, 0, 1])).tolist()
    [1.0, 0.75, 0.75, 0.25, 1.0]
    """
    parts = np.stack([*map(np.asarray, reversed(jax.tree.leaves(keys))), groups])
    order = np.lexsort(parts)
    starts = np.flatnonzero(np.append(True, (parts[:, order[1:]] != parts[:, order[:-1]]).any(axis=0)))
    run = starts.searchsorted(np.argsort(order), "right") - 1  # of the equal keys that each one is among
    sizes, tied = np.bincount(groups), np.diff(starts, append=len(order))[run]
    above = sizes.cumsum()[groups] - starts[run] - tied
    return (above + tied * (1 if tau is None else tau)) / sizes[groups]
