"""What is noted of each picture while it is decoded: a thumbnail to find its copies, and six measures."""

import numpy as np
from PIL import Image

from jaxcore.data.images.sources import DIGEST_LENGTH

# Each measure, with the words for a share of the pictures at its low and its high end.
MEASURES = {
    "brightness": ("darkest {}", "brightest {}"),
    "contrast": ("{} with the least contrast", "{} with the most contrast"),
    "sharpness": ("blurriest {}", "sharpest {}"),
    "colour": ("greyest {}", "most colourful {}"),
    "size": ("smallest {}", "largest {}"),
    "shape": ("tallest {}", "widest {}"),
}
THUMB_SIDE = 16
MEASURED_SIDE = 128
GREY_LEVEL = 1 / 255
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

    Brightness lies halfway between the mean of its grey values and their 99th percentile, from 0 to 1.
    Contrast is their deviation over the brightness, so that a dark picture need not have little. Sharpness is
    their mean absolute Laplacian over the deviation. Colour is the mean saturation, size is the square root
    of the area in pixels, and shape is the width over the height.

    >>> look = look_of(Image.new("RGB", (40, 10), "red"), "")
    >>> [round(float(look[name]), 2) for name in MEASURES]
    [0.3, 0.0, 0.0, 1.0, 20.0, 4.0]
    """
    small = image.resize([min(side, MEASURED_SIDE) for side in image.size], Image.Resampling.BOX)
    red, green, blue = (np.asarray(band, np.float32) / 255 for band in small.split())
    grey = 0.299 * red + 0.587 * green + 0.114 * blue
    around = np.pad(grey, 1, "edge")
    edges = around[:-2, 1:-1] + around[2:, 1:-1] + around[1:-1, :-2] + around[1:-1, 2:] - 4 * grey
    top_channel = np.maximum(np.maximum(red, green), blue).mean()
    low_channel = np.minimum(np.minimum(red, green), blue).mean()
    thumb = np.asarray(Image.fromarray(grey).resize((THUMB_SIDE,) * 2, Image.Resampling.BILINEAR))
    # Stretched, so that a dark picture keeps its detail. Less than one grey level is no detail at all.
    span = np.ptp(thumb)
    thumb = np.rint((thumb - thumb.min()) * (255 / span if span > GREY_LEVEL else 0))
    brightness = (grey.mean() + np.quantile(grey, 0.99)) / 2
    deviation = grey.std()
    contrast = deviation / (brightness + GREY_LEVEL)
    sharpness = np.abs(edges).mean() / (deviation + GREY_LEVEL)
    colour = (top_channel - low_channel) / (top_channel + GREY_LEVEL)
    size = (image.width * image.height) ** 0.5
    return np.array(
        (digest, thumb, brightness, contrast, sharpness, colour, size, image.width / image.height), LOOK
    )
