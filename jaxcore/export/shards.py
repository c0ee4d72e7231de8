"""Data as classic scripts, the one kind of file that a page opened from disk can load.

A shard is zlib of: the header's length, a JSON header, and the arrays that it points to.
`templates/scripts/shards.js` reads it.
"""

import base64
import json
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float32, Int32


@dataclass
class Gradual:
    """Floats that change little along their last axis, stored as the second differences of their bits.

    That loses nothing, and most of the bytes are 0. It saves 12 MB of 43 in a site of 50,000 × 1,000 logits.
    """

    values: Float32[np.ndarray, "*shape"]

    def differences(self) -> Int32[np.ndarray, "*shape"]:
        bits = self.values.view(np.int32).copy()
        for _ in range(2):
            bits[..., 1:] -= bits[..., :-1].copy()
        # The sign goes to the lowest bit.
        return (bits << 1) ^ (bits >> 31)


def _narrowed(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "f":
        return array
    return array.astype(np.min_scalar_type(int(array.max(initial=0))))


def encode_shard(name: str, content: Any) -> bytes:
    """`content` is JSON values, bytes, arrays and `Gradual`s. Integer arrays must not be negative."""
    parts: list[bytes] = []

    def stored(array: np.ndarray) -> dict[str, Any]:
        offset = sum(map(len, parts))
        whole = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
        # All the first bytes, then all the second ones: like compresses with like.
        parts.extend(whole[plane :: array.itemsize] for plane in range(array.itemsize))
        return {"$type": array.dtype.name, "shape": array.shape, "offset": offset}

    def pointer(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Gradual):
            return stored(value.differences().view(np.float32)) | {"gradual": True}
        return stored(
            np.frombuffer(value, np.uint8) if isinstance(value, bytes) else _narrowed(np.asarray(value))
        )

    header = json.dumps(content, default=pointer, allow_nan=False, separators=(",", ":")).encode()
    packed = zlib.compress(b"".join([len(header).to_bytes(4, "little"), header, *parts]))
    return b'receiveShard("%s","%s");\n' % (name.encode(), base64.b64encode(packed))
