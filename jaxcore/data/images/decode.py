"""From an image's bytes to the model's pixels, or to a thumbnail."""

import io

import numpy as np
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageFile, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from jaxcore.data.images.sources import UnreadableImage

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF", "TIFF", "PPM")
MAX_PIXELS = 80_000_000
MAX_ASPECT = 16
THUMBNAIL_SIDE = 256

# By EXIF orientation. Pillow's own function writes the EXIF block back, which fails on a sloppy one.
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
EXIF = b"Exif\0\0"
TWELVE_BITS = 4095
UNKNOWN_WHITE = "so which value is white is unknown. Save it with 8 bits, or over the whole range of 16"


def _white(image: Image.Image, low: float, high: float) -> float:
    """The value that is white, in a grey image of more than 8 bits."""
    tags = getattr(image, "tag_v2", {})
    if image.mode == "F":
        # Resampling overshoots a little.
        scales = [(1, 0, 1.5), (255, 16, 300)]
    elif tags.get(TiffImagePlugin.BITSPERSAMPLE) == (12,):
        scales = [(TWELVE_BITS, 0, TWELVE_BITS)]
    else:
        scales = [(65535, TWELVE_BITS + 1, 65535), (255, 0, 255 if image.mode == "I" and tags else 0)]
    for white, least, most in scales:
        if least <= high <= most and low >= -0.2 * white * (image.mode == "F"):
            return white
    if np.isnan(high):
        raise ValueError("some of its pixels are NaN")
    raise ValueError(f"its values run from {low:g} to {high:g}, {UNKNOWN_WHITE}")


def _as_rgb(image: Image.Image, sixteen_bits: bool) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        # Pillow would clip these at 255.
        values = np.asarray(image, np.float32)
        white = _white(image, float(values.min()), float(values.max()))
        image = Image.fromarray(np.rint(np.clip(values / white, 0, 1) * 255).astype(np.uint8))
    elif sixteen_bits and 0 < np.asarray(image.convert("RGB")).max() <= TWELVE_BITS >> 8:
        # Of 16-bit colour, Pillow keeps the high bytes.
        raise ValueError(f"it uses at most 12 of its 16 bits, {UNKNOWN_WHITE}")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _open(content: bytes) -> ImageFile.ImageFile:
    try:
        return Image.open(io.BytesIO(content), formats=FORMATS)
    except UnidentifiedImageError:
        # Pillow gives up on a JPEG over some values in its EXIF block, so it is shown that block later.
        image = Image.open(io.BytesIO(content.replace(EXIF, bytes(len(EXIF)), 1)), formats=["JPEG"])
        image.info["exif"] = content[content.index(EXIF) :][: 2**16]
        return image


def _turn(image: Image.Image) -> Image.Transpose | None:
    """What turns the image upright, by its EXIF block."""
    try:
        return UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Viewers, too, show a picture whose EXIF block is junk.
        return None


def decode(content: bytes, name: object, at_least: int | None = None) -> Image.Image:
    """Upright RGB on white, whatever the file's name says. `at_least` lets a JPEG decode smaller."""
    # Editors write more XMP than the 1 MB that Pillow allows one block. Its limit on all blocks stays.
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
    try:
        image = _open(content)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if at_least:
            image.draft(None, (at_least, at_least))
        sixteen_bits = image.format in ("PNG", "TIFF") and ";16" in str(image.tile[:1])
        # In one call, as each takes the interpreter's lock back.
        image.decodermaxblock = len(content)
        image.load()
        turn = _turn(image)
        picture = _as_rgb(image, sixteen_bits)
        return picture if turn is None else picture.transpose(turn)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise UnreadableImage(f"{name} is past the limit of {MAX_PIXELS:,} pixels.") from error
    except UnidentifiedImageError as error:
        raise UnreadableImage(f"{name} is not an image, or is damaged.") from error
    except Exception as error:  # Pillow's decoders report damage under many types.
        raise UnreadableImage(f"{name} cannot be decoded: {error}.") from error


def _centre(image: Image.Image, width: int, height: int, rounding: str = "round") -> Image.Image:
    """The middle of an image, with a black border if the image is smaller."""

    def offset(spare: int) -> int:
        # transformers floors it. torchvision rounds it, but puts the smaller half of a black border first.
        return spare // 2 if rounding == "floor" else round(spare / 2) if spare > 0 else int(spare / 2)

    left = offset(image.width - width)
    top = offset(image.height - height)
    return image.crop((left, top, left + width, top + height))


def model_pixels(
    image: Image.Image,
    size: int = 224,
    crop: float = 0.95,
    interpolation: str = "bicubic",
    resize: str = "shorter",
    centre: str = "round",
) -> UInt8[np.ndarray, "size size 3"]:
    """A resize of the shorter side to ⌊size / crop⌋, or of both with "squash", then the centre square."""
    short = min(image.size)
    target = int(size / crop)
    shape = target, target
    if resize == "shorter":
        longest = MAX_ASPECT * short  # Enlarging all of a thin strip could take gigabytes.
        if max(image.size) > longest:
            image = _centre(image, min(image.width, longest), min(image.height, longest))
        shape = target * image.width // short, target * image.height // short
    resized = image.resize(shape, Image.Resampling[interpolation.upper()])
    return np.asarray(_centre(resized, size, size, centre))


def thumbnail(content: bytes, name: object, side: int = THUMBNAIL_SIDE) -> bytes:
    """A WebP of the whole picture, with none of the file's metadata."""
    image = decode(content, name, side)
    image.thumbnail((side, side), Image.Resampling.BILINEAR)
    image.info.clear()
    file = io.BytesIO()
    image.save(file, "WEBP", quality=75, method=2, lossless=max(image.size) <= 64)
    return file.getvalue()
