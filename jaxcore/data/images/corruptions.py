"""Seeded damage to a model's input. These are this project's own, and not those of ImageNet-C."""

import hashlib
import io
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageFilter

from jaxcore.errors import InputError, check_choice, checked_count

Pixels = UInt8[np.ndarray, "height width 3"]


def _rounded(values: np.ndarray) -> Pixels:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _noise(pixels: Pixels, deviation: float, rng: np.random.Generator) -> Pixels:
    return _rounded(pixels + 255 * deviation * rng.standard_normal(pixels.shape, np.float32))


def _blur(pixels: Pixels, share: float, rng: np.random.Generator) -> Pixels:
    return np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(share * len(pixels))))


def _rotation(pixels: Pixels, degrees: float, rng: np.random.Generator) -> Pixels:
    # The corners take the border's colour, so that a plain background stays plain.
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    fill = tuple(map(int, np.median(border, axis=0)))
    angle = degrees * rng.choice([-1, 1])
    return np.asarray(Image.fromarray(pixels).rotate(angle, Image.Resampling.BICUBIC, fillcolor=fill))


def _contrast(pixels: Pixels, kept: float, rng: np.random.Generator) -> Pixels:
    return _rounded(pixels.mean() + kept * (pixels - pixels.mean()))


def _jpeg(pixels: Pixels, quality: float, rng: np.random.Generator) -> Pixels:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=int(quality))
    return np.asarray(Image.open(file))


class Kind(NamedTuple):
    title: str
    apply: Callable[[Pixels, float, np.random.Generator], Pixels]
    strengths: tuple[float, ...]  # at severity 1, 2 and 3
    wording: str


SEVERITIES = (1, 2, 3)
KINDS = {
    "noise": Kind("Noise", _noise, (0.03, 0.08, 0.16), "σ = {:g}"),
    "blur": Kind("Blur", _blur, (0.01, 0.02, 0.04), "σ = {:.0%} of the side"),
    "rotation": Kind("Rotation", _rotation, (15, 30, 45), "turned {:g}°"),
    "contrast": Kind("Contrast", _contrast, (0.4, 0.2, 0.1), "{:.0%} kept"),
    "jpeg": Kind("JPEG", _jpeg, (25, 10, 4), "quality {:g}"),
}


class Corruption(NamedTuple):
    """One kind at one severity. The same pixels and seed give the same result, in any batch or order."""

    kind: str
    severity: int
    seed: int = 0

    @property
    def strength(self) -> float:
        return KINDS[self.kind].strengths[self.severity - 1]

    @property
    def wording(self) -> str:
        return KINDS[self.kind].wording.format(self.strength)

    def __call__(self, pixels: Pixels) -> Pixels:
        # The severity is left out, so that one picture gets more of the same damage as it rises.
        content = int.from_bytes(hashlib.sha256(pixels.tobytes()).digest()[:8])
        return KINDS[self.kind].apply(pixels, self.strength, np.random.default_rng([self.seed, content]))


def corrupt(
    pixels: Any, kind: str, severity: int = 1, seed: int = 0
) -> UInt8[np.ndarray, "*n height width 3"]:
    """What `--corrupt` does to one RGB image, or to a batch.

    Args:
        pixels: Bytes of shape (height, width, 3), or a batch of those.
        kind: One of the kinds that `--corrupt` takes, such as "blur" or "noise".
        severity: 1, 2 or 3.
        seed: Decides the random part of the damage.

    >>> corrupt(np.zeros((2, 8, 8, 3), np.uint8), "noise", severity=3).any().item()
    True
    """
    check_choice("corruption", kind, KINDS)
    severity = checked_count("severity", severity, most=max(SEVERITIES))
    damage = Corruption(kind, severity, checked_count("seed", seed, 0, 2**32 - 1))
    pixels = np.asarray(pixels)
    if pixels.dtype != np.uint8 or pixels.ndim not in (3, 4) or pixels.shape[-1] != 3 or not pixels.size:
        raise InputError(
            f"pixels must be uint8 (height, width, 3) or a batch, not {pixels.dtype} {pixels.shape}."
        )
    return damage(pixels) if pixels.ndim == 3 else np.stack([damage(image) for image in pixels])
