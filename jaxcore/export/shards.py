"""Data as classic scripts, the one kind of file that a page opened from disk can load.

A shard is zlib of: the header's length, a JSON header, and the arrays that it points to.
`templates/scripts/shards.js` reads it.
"""

import base64
import json
import zlib
from typing import Any

import numpy as np


def _narrowed(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "f":
        return array
    return array.astype(np.min_scalar_type(int(array.max(initial=0))))


def encode_shard(name: str, content: Any) -> bytes:
    """`content` is JSON values, bytes and arrays. Integer arrays must not be negative."""
    blobs: list[bytes] = []

    def pointer(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        array = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else _narrowed(np.asarray(value))
        # All the first bytes, then all the second ones: like compresses with like.
        planes = (
            array.astype(array.dtype.newbyteorder("<")).ravel().view(np.uint8).reshape(-1, array.itemsize).T
        )
        blobs.append(planes.tobytes())
        return {"$type": array.dtype.name, "shape": array.shape, "offset": sum(map(len, blobs[:-1]))}

    header = json.dumps(content, default=pointer, allow_nan=False, separators=(",", ":")).encode()
    packed = zlib.compress(b"".join([len(header).to_bytes(4, "little"), header, *blobs]), level=2)
    return b'receiveShard("%s","%s");\n' % (name.encode(), base64.b64encode(packed))
