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

# A part of this size is worth a Huffman code of its own.
OWN_CODE_BYTES = 512


@dataclass
class Gradual:
    """Floats that change little along their last axis, or stay near `like`, which is in the same shard.

    The second differences of their bits are stored. That loses nothing, and most of their bytes are 0.
    """

    values: Float32[np.ndarray, "*shape"]
    like: "Gradual | None" = None

    def differences(self) -> Int32[np.ndarray, "*shape"]:
        bits = self.values.view(np.int32) - (self.like.values.view(np.int32) if self.like else 0)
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
    pointers: dict[int, Any] = {}

    def stored(array: np.ndarray) -> dict[str, Any]:
        offset, whole = (
            sum(map(len, parts)),
            array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes(),
        )
        # All the first bytes, then all the second ones: like compresses with like.
        parts.extend(whole[plane :: array.itemsize] for plane in range(array.itemsize))
        return {"$type": array.dtype.name, "shape": array.shape, "offset": offset}

    def pointer(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, Gradual):
            return stored(
                np.frombuffer(value, np.uint8) if isinstance(value, bytes) else _narrowed(np.asarray(value))
            )
        if id(value) not in pointers:
            own = stored(value.differences().view(np.float32))
            pointers[id(value)] = own | {"gradual": True, "like": value.like and pointer(value.like)}
        return pointers[id(value)]

    header = json.dumps(content, default=pointer, allow_nan=False, separators=(",", ":")).encode()
    packer = zlib.compressobj()
    packed = b"".join(
        packer.compress(part) + (packer.flush(zlib.Z_BLOCK) if len(part) >= OWN_CODE_BYTES else b"")
        for part in (len(header).to_bytes(4, "little"), header, *parts)
    )
    return b'receiveShard("%s","%s");\n' % (name.encode(), base64.b64encode(packed + packer.flush()))
