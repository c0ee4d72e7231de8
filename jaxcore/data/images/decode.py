"""From an image's bytes to the model's pixels, or to a thumbnail."""

import io

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps, UnidentifiedImageError

from jaxcore.data.images.sources import UnreadableImage

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF", "TIFF", "PPM")
MAX_PIXELS = 80_000_000
MAX_ASPECT = 16
THUMBNAIL_SIDE = 320


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        # Pillow would clip these at 255.
        values = np.asarray(image, np.float32)
        white = 65535 if image.mode != "F" else 1 if values.max() <= 1 else 255
        image = Image.fromarray(np.rint(np.clip(values / white, 0, 1) * 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def decode(content: bytes, name: object, at_least: int | None = None) -> Image.Image:
    """Upright RGB on white, whatever the file's name says. `at_least` lets a JPEG decode smaller."""
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if at_least:
            image.draft(None, (at_least, at_least))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return _as_rgb(image)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise UnreadableImage(f"{name} is past the limit of {MAX_PIXELS:,} pixels.") from error
    except UnidentifiedImageError as error:
        raise UnreadableImage(f"{name} is not an image, or is damaged.") from error
    except Exception as error:  # Pillow's decoders report damage under many types.
        raise UnreadableImage(f"{name} cannot be decoded: {error}.") from error


def _centre(image: Image.Image, width: int, height: int) -> Image.Image:
    left, top = round((image.width - width) / 2), round((image.height - height) / 2)
    return image.crop((left, top, left + width, top + height))


def model_pixels(image: Image.Image, size: int = 224, crop: float = 0.95) -> UInt8[np.ndarray, "size size 3"]:
    """A bicubic resize of the shorter side to ⌊size / crop⌋, then the centre square."""
    short, target = min(image.size), int(size / crop)
    if max(image.size) > MAX_ASPECT * short:
        # Enlarging all of a thin strip could take gigabytes.
        image = _centre(image, *(min(side, MAX_ASPECT * short) for side in image.size))
    resized = image.resize(
        (target * image.width // short, target * image.height // short), Image.Resampling.BICUBIC
    )
    return np.asarray(_centre(resized, size, size))


def thumbnail(content: bytes, name: object, side: int = THUMBNAIL_SIDE) -> bytes:
    """A WebP of the whole picture, with none of the file's metadata."""
    image = decode(content, name, side)
    image.thumbnail((side, side))
    image.info.clear()
    file = io.BytesIO()
    image.save(file, "WEBP", quality=75, method=2, lossless=max(image.size) <= 64)
    return file.getvalue()
