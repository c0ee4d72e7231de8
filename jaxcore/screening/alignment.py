"""Laying one picture over another that was cropped, shifted or turned a little."""

from functools import lru_cache

import numpy as np
from jaxtyping import Bool, Float, Float32
from PIL import Image

# From a place in one picture to that in the other, as (x, y, 1), where x and y run from −½ to ½.
Placement = Float[np.ndarray, "3 3"]
Planes = Float32[np.ndarray, "... _height _width"]
Mask = Bool[np.ndarray, "height width"]
# Coarse to fine: a picture of few pixels finds a large shift, and one of many makes it exact.
SIDES = (16, 32, 64)
STEPS = 6
# A move that the picture says nothing about, as along its stripes, stays at 0.
RIDGE = np.diag([1.0] * 6 + [1e-3] * 2)
SETTLED = 0.1  # a step in pixels, under which no more are taken
# How far a placement may be from the identity: a shift by a tenth, a crop of a fifth, or about 15 degrees.
SLIGHT = np.array([[0.26, 0.3, 0.1], [0.3, 0.26, 0.1], [1, 1, 1]])


def padded(planes: Planes, width: int) -> Planes:
    return np.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(width, width)] * 2, "edge")


def blurred(planes: Planes, times: int = 1) -> Planes:
    """Each time, every pixel is averaged with its neighbours by the weights 1, 2, 1."""
    planes = padded(planes, times)
    for _ in range(times):
        planes = planes[..., :-2, :] + 2 * planes[..., 1:-1, :] + planes[..., 2:, :]
        planes = (planes[..., :-2] + 2 * planes[..., 1:-1] + planes[..., 2:]) / 16
    return planes


@lru_cache(16)
def _places(size: tuple[int, int]) -> Float32[np.ndarray, "3 height width"]:
    x, y = np.meshgrid(*((np.arange(side, dtype=np.float32) + 0.5) / side - 0.5 for side in size))
    return np.stack([x, y, np.ones_like(x)])


def placed(picture: Image.Image, placement: Placement, resample: Image.Resampling) -> Image.Image:
    """The picture, moved to lie over the other."""
    width, height = picture.size
    to_pixels = np.array([[width, 0, width / 2], [0, height, height / 2], [0, 0, 1]])
    matrix = to_pixels @ placement @ np.linalg.inv(to_pixels)
    return picture.transform(picture.size, Image.Transform.AFFINE, tuple(matrix[:2].ravel()), resample)


def overlap(size: tuple[int, int], placement: Placement, margin: float) -> Mask:
    """The pixels that the placed picture covers, but for a margin in pixels along both pictures' edges."""
    places = _places(size)
    reach = 0.5 - margin / np.array(size, np.float32)[:, None, None]
    moved = (placement[:2].astype(np.float32) @ places.reshape(3, -1)).reshape(places[:2].shape)
    return (np.maximum(np.abs(places[:2]), np.abs(moved)) < reach).all(axis=0)


def align(fixed: Image.Image, moving: Image.Image) -> Placement | None:
    """The affine map that best lays `moving` over `fixed`, which has its size, or None if it is not slight.

    This is Lucas and Kanade's method (1981). A small move changes a picture by its gradient times the move,
    so least squares finds the move, along with a change of brightness and contrast.
    """
    greys = fixed.convert("F"), moving.convert("F")
    placement = np.eye(3)
    for side in SIDES:
        size = min(side, fixed.width), min(side, fixed.height)
        # Without the blur, the gradient of a thin line is too low, and the steps overshoot.
        values, other = (blurred(np.asarray(grey.resize(size, Image.Resampling.BILINEAR))) for grey in greys)
        source = Image.fromarray(other)
        down, right = np.gradient(values, 1 / size[1], 1 / size[0])
        places = _places(size)
        causes = np.vstack([right * places, down * places, [values - values.mean(), places[2]]])
        causes = causes.reshape(8, -1).astype(float)
        for _ in range(STEPS):
            kept = causes * overlap(size, placement, 1).ravel()
            seen = np.asarray(placed(source, placement, Image.Resampling.BILINEAR))
            *move, added_gain, _ = np.linalg.solve(kept @ causes.T + RIDGE, kept @ (seen - values).ravel())
            if (gain := 1 + added_gain) < 0.1:
                return None
            step = np.append(move, [0, 0, 0]).reshape(3, 3) / gain
            placement = placement @ (np.eye(3) - step)
            if (np.abs(placement - np.eye(3)) > 2 * SLIGHT).any():
                return None
            if np.abs(step).max() * side < SETTLED:
                break
    return placement if (np.abs(placement - np.eye(3)) <= SLIGHT).all() else None
