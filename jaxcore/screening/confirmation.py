"""Whether two pictures are one, judged by their pixels.

One is laid over the other, and given the other's brightness. Saving, scaling and turning leave small
differences all over a picture, most of all along its edges. Anything else is a real difference: other detail,
one spot that stands out, or another colour. All values are in grey levels, from 0 to 255.
"""

import numpy as np
from PIL import Image

from jaxcore.data.images.decode import decode
from jaxcore.data.images.sources import ImageFile, UnreadableImage, digest
from jaxcore.screening.alignment import Mask, Planes, align, blurred, overlap, padded, placed

COMPARED_SIDE = 128
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
WHITE = 250  # from here on, brightening may have clipped a value
# A value may be raised by this share of itself, and be raised or lowered by so many levels more.
BRIGHTENING = 0.5
TONE_LEVELS = 15
# Details may differ by some levels, or by a share of their strength. Unrelated pictures of a few pixels agree
# by chance, so the share falls with the side under `SMALL_SIDE`.
DETAIL_LEVELS = 0.6
DETAIL_SHARE = 0.27
SMALL_SIDE = 72
# A difference is taken as a share of the contrast around it, which counts as this much more than it is.
FLAT_CONTRAST = 30
# A spot stands out if that share is above this many times the root of the pair's usual share, and the least.
SPOT = 1.8
LEAST_SPOT = 0.06
COLOUR_SPOT = 0.45
# Brightening clips highlights that are smaller than these pixels, so each level of it earns some leeway.
DETAIL_PER_LEVEL = 0.2
CONTRAST_PER_LEVEL = 2


def reduced(image: ImageFile, expected: str) -> Image.Image | None:
    """The picture with no side above `COMPARED_SIDE`, or None if its file no longer has this digest."""
    try:
        if digest(content := image.read()) != expected:
            return None
        picture = decode(content, image, 2 * COMPARED_SIDE)
    except UnreadableImage:
        return None
    small = picture.resize([min(side, COMPARED_SIDE) for side in picture.size], Image.Resampling.LANCZOS)
    small.info.clear()  # A file's metadata can outweigh these pixels many times.
    return small


def _contrast(planes: Planes) -> Planes:
    """The range of the values within two pixels of each. It is quicker than SciPy's filters."""

    def extreme(choose: np.ufunc, values: Planes) -> Planes:
        for _ in range(2):
            values = choose(choose(values[..., :-2, :], values[..., 1:-1, :]), values[..., 2:, :])
            values = choose(choose(values[..., :-2], values[..., 1:-1]), values[..., 2:])
        return values

    wider = padded(planes, 2)
    return extreme(np.maximum, wider) - extreme(np.minimum, wider)


def _brightening(bright: Planes, dark: Planes, inside: Mask) -> Planes:
    """What to add to `dark`. One parabola serves all three channels, so that it cannot turn red into blue."""
    unclipped = inside & (bright < WHITE)
    values = dark[unclipped].astype(float) / 255
    powers = np.stack([np.ones_like(values), values, values * values])
    fit = np.linalg.solve(powers @ powers.T + 0.01 * np.eye(3), powers @ (bright - dark)[unclipped])
    level, slope, bend = map(float, fit)
    added = level + dark / 255 * (slope + dark / 255 * bend)
    return added.clip(np.float32(-TONE_LEVELS) * (bright < WHITE), TONE_LEVELS + BRIGHTENING * dark)


def _no_spot(greys: Planes, brightened: Planes, inside: Mask) -> bool:
    """Whether no place differs far more than the rest, as a flaw, an animal or another word does."""
    contrast = _contrast(greys).min(axis=0)[inside]  # the lesser, as a flaw brings its own
    scale = FLAT_CONTRAST + contrast + CONTRAST_PER_LEVEL * brightened[inside]
    shares = np.abs(greys[0] - greys[1])[inside] / scale
    usual = np.average(shares, weights=scale * (contrast + 5))  # An empty background says little.
    return bool(shares.max() <= max(SPOT * np.sqrt(usual), LEAST_SPOT))


def _same_detail(greys: Planes, brightened: Planes, inside: Mask) -> bool:
    """Whether they agree in what a blur removes. Two shirts with one outline do not, nor two X-rays."""
    first, second = (greys - blurred(greys, 4))[:, inside]
    strength = np.sqrt(np.mean(first**2 + second**2) / 2)
    trust = min(min(inside.shape) / SMALL_SIDE, 1)
    noise = DETAIL_LEVELS + DETAIL_PER_LEVEL * trust**2 * brightened[inside].mean()
    return bool(np.sqrt(np.mean((first - second) ** 2)) <= np.hypot(noise, DETAIL_SHARE * trust * strength))


def _same_colour(colours: Planes, inside: Mask) -> bool:
    """Whether no place has another colour. JPEG keeps colour coarsely, so this looks at every other pixel."""
    colours = blurred(colours, 3)[..., ::2, ::2]
    contrast = _contrast(colours).max(axis=1).min(axis=0)
    shares = np.abs(colours[0] - colours[1]).max(axis=0) / (FLAT_CONTRAST + contrast)
    return bool(shares[inside[::2, ::2]].max() <= COLOUR_SPOT)


def same_picture(first: Image.Image, second: Image.Image) -> bool:
    """Whether two RGB pictures, which are the same way up, match in detail and in colour at every place."""
    size = min(first.width, second.width), min(first.height, second.height)
    if min(size) < 4:
        return False
    pair = (picture.resize(size, Image.Resampling.LANCZOS) for picture in (first, second))
    darker, brighter = sorted(pair, key=lambda picture: np.asarray(picture).sum())
    if (placement := align(brighter, darker)) is None:
        return False
    moved = placed(darker, placement, Image.Resampling.BICUBIC)
    bright, dark = (np.array(picture.split(), np.float32) for picture in (brighter, moved))
    # A turned picture's corners are filled in, and resizing smears that over its edges.
    inside = overlap(size, placement, min(3, min(size) / 16))
    well_inside = overlap(size, placement, min(5, min(size) / 9))  # for details, which take a wider blur
    added = _brightening(bright, dark, inside)
    toned = np.where(overlap(size, placement, 0), (dark + added).clip(0, 255), bright)
    both = np.stack([bright, toned])
    greys = np.einsum("c,pchw->phw", LUMA, both)
    soft = blurred(greys)
    brightened = np.abs(added).max(axis=0)
    return (
        _no_spot(soft, brightened, inside)
        and _same_detail(soft, brightened, well_inside)
        and _same_colour(both - greys[:, None], inside)
    )
