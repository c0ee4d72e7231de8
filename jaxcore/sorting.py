"""Stable orders from NumPy's plain sorts, which are many times faster than its stable argsort."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int, Shaped


def ordered_bits(bits: Int[Any, "*shape"]) -> Int[Any, "*shape"]:
    """From float32 bits to integers in the floats' order, and back. A negative float's bits count down."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def stable_order(values: Shaped[np.ndarray, "*shape"]) -> Int[np.ndarray, "*shape"]:
    """`np.argsort(values, kind="stable")`, for values without NaN."""
    if values.dtype.kind == "i" and values.size and values.min() >= 0 and values.max() < 2**16:
        return np.argsort(values.astype(np.uint16), kind="stable")  # a radix sort
    if values.dtype == np.float32:
        # Adding 0 makes −0 equal to 0.
        values = ordered_bits((values + np.float32(0)).view(np.int32))
    elif values.dtype == np.uint32:
        values = (values ^ 0x80000000).view(np.int32)
    if values.dtype != np.int32:
        order = np.argsort(values)
        ordered = np.take_along_axis(values, order, axis=-1)
        return np.argsort(values, kind="stable") if (ordered[..., 1:] == ordered[..., :-1]).any() else order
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
