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
    parts = [*map(np.asarray, reversed(jax.tree.leaves(keys))), groups]
    order = np.lexsort(parts)
    differs = np.any([part[order[1:]] != part[order[:-1]] for part in parts], axis=0)
    bounds = np.flatnonzero(np.concatenate([[True], differs, [True]]))  # of the runs of equal keys
    run = np.empty(len(order), int)
    run[order] = np.append(0, differs.cumsum())
    sizes = np.bincount(groups)
    above = sizes.cumsum()[groups] - bounds[run + 1]
    tied = np.diff(bounds)[run]
    return (above + tied * (1 if tau is None else tau)) / sizes[groups]
