"""Stable orders from NumPy's plain sort of integers, which is many times faster than its stable argsort."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int, Shaped


def stable_order(values: Shaped[np.ndarray, "*shape"]) -> Int[np.ndarray, "*shape"]:
    """`np.argsort(values, kind="stable")`, for values without NaN."""
    if values.dtype == np.float32:
        # Adding 0 makes −0 equal to 0. A negative float's other bits count downwards.
        bits = (values + np.float32(0)).view(np.int32)
        values = bits ^ ((bits >> 31) & 0x7FFFFFFF)
    elif values.dtype == np.uint32:
        values = (values ^ 0x80000000).view(np.int32)
    if values.dtype != np.int32:
        return np.argsort(values, kind="stable")
    packed = values.astype(np.int64) << 32
    packed |= np.arange(values.shape[-1])
    packed.sort()
    return packed & 0xFFFFFFFF


def lexical_order(columns: Sequence[Shaped[np.ndarray, " n"]]) -> Int[np.ndarray, " n"]:
    """`np.lexsort`: by the last column, then by the one before it.

    >>> lexical_order([np.float32([2, 1, -3]), np.int32([0, 0, 1])]).tolist()
    [1, 0, 2]
    """
    order = stable_order(columns[0])
    for column in columns[1:]:
        order = order[stable_order(column[order])]
    return order
