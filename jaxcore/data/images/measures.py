"""What is noted of each picture while it is decoded: a thumbnail to find its copies, and six measures."""

import numpy as np
from PIL import Image

from jaxcore.data.images.sources import DIGEST_LENGTH

# Each measure, with the words for its lowest and its highest pictures.
MEASURES = {
    "brightness": ("darkest", "brightest"),
    "contrast": ("lowest in contrast", "highest in contrast"),
    "sharpness": ("blurriest", "sharpest"),
    "colour": ("greyest", "most colourful"),
    "size": ("smallest", "largest"),
    "shape": ("tallest", "widest"),
}
THUMB_SIDE, MEASURED_SIDE = 16, 128
# A picture that could not be read has an empty digest.
LOOK = np.dtype(
    [
        ("digest", f"S{DIGEST_LENGTH}"),
        ("thumb", np.uint8, (THUMB_SIDE, THUMB_SIDE)),
        *((name, "<f4") for name in MEASURES),
    ]
)


def look_of(image: Image.Image, digest: str) -> np.ndarray:
    """One record of type `LOOK`, for an RGB picture.

    Brightness and contrast are the mean and the deviation of its grey values, from 0 to 1. Sharpness is their
    mean absolute Laplacian over the contrast, colour is the mean saturation, size is the square root of the
    area in pixels, and shape is the width over the height.

    >>> look = look_of(Image.new("RGB", (40, 10), "red"), "")
    >>> [round(float(look[name]), 2) for name in MEASURES]
    [0.3, 0.0, 0.0, 1.0, 20.0, 4.0]
    """
    small = image.resize([min(side, MEASURED_SIDE) for side in image.size], Image.Resampling.BOX)
    red, green, blue = (np.asarray(band, np.float32) / 255 for band in small.split())
    grey = 0.299 * red + 0.587 * green + 0.114 * blue
    around = np.pad(grey, 1, "edge")
    edges = around[:-2, 1:-1] + around[2:, 1:-1] + around[1:-1, :-2] + around[1:-1, 2:] - 4 * grey
    most, least = (pick(pick(red, green), blue).mean() for pick in (np.maximum, np.minimum))
    thumb = np.asarray(Image.fromarray(grey).resize((THUMB_SIDE,) * 2, Image.Resampling.BILINEAR))
    # Stretched, so that a dark picture keeps its detail. Less than one grey level is no detail at all.
    span, contrast = np.ptp(thumb), grey.std()
    thumb = np.rint((thumb - thumb.min()) * (255 / span if span > 1 / 255 else 0))
    measures = (
        grey.mean(),
        contrast,
        np.abs(edges).mean() / (contrast + 0.004),
        (most - least) / (most + 0.004),
    )
    return np.array(
        (digest, thumb, *measures, (image.width * image.height) ** 0.5, image.width / image.height), LOOK
    )
