"""The Fix page's pictures, which are as large as a set share of the site's size allows."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image

from jaxcore.data.images.decode import decode
from jaxcore.data.images.sources import ImageFile, UnreadableImage
from jaxcore.export.page import Build, Shards
from jaxcore.export.pictures import CALIBRATION_SIDE, runs, unchanged
from jaxcore.threads import map_ahead

PER_SHARD = 16
REVIEW_SIDE = 192
LARGEST_SIDE = 768
# Larger pictures, and the small ones that only accompany them, may add this share to a site's pictures,
GROWTH = 0.18
# and this many bytes, for its fonts and scripts, which take about 3 MB.
SPARE_BYTES = 250_000
LEAST_GAIN = 2


class Print(NamedTuple):
    """A picture as the site holds it."""

    webp: bytes
    # A dark picture is stored this many times as bright, and the page darkens it. WebP would lose its detail.
    gain: float


def _print(image: Image.Image, side: int) -> Print:
    image = image.copy()
    image.thumbnail((side, side))
    image.info.clear()
    gain = 255 / max(int(np.asarray(image).max()), 1)
    if gain >= LEAST_GAIN:
        image = image.point(lambda value: min(round(value * gain), 255))
    file = io.BytesIO()
    image.save(file, "WEBP", quality=75, method=2, lossless=max(image.size) <= 64)
    return Print(file.getvalue(), gain if gain >= LEAST_GAIN else 1)


class _Wanted(NamedTuple):
    image: ImageFile
    digest: str | None
    side: int  # the least

    def _read(self, side: int) -> Image.Image | None:
        try:
            return decode(unchanged(self.image, self.digest), self.image, side)
        except UnreadableImage:
            return None

    def least(self) -> Print | None:
        """At its least side; or None if the file has gone or changed."""
        image = self._read(self.side)
        return None if image is None else _print(image, self.side)

    def enlarged(self, least: Print, spare: float) -> Print:
        """As large as it can be with `spare` bytes more than its `least` print."""
        growth = 1 + spare / len(least.webp)
        # A photograph's bytes grow a little more slowly than its area.
        side = min(int(self.side * growth**0.6), LARGEST_SIDE)
        if not (image := self._read(side)):
            return least
        side = min(side, max(image.size))
        while side > self.side:
            larger = _print(image, side)
            if (excess := len(larger.webp) / (growth * len(least.webp))) <= 1:
                return larger
            side = int(0.97 * side / excess**0.6)
        return least


class Album:
    """Gives each picture an address, as "fix-3". Those that Explore has are "test-3" or "calibration-3"."""

    def __init__(self, build: Build) -> None:
        self._build = build
        self._wanted: list[_Wanted] = []
        self._numbers: dict[ImageFile | str, int] = {}
        behind = build.calibration_pictures
        shown = build.study.parts.test[build.shown].tolist() if build.pictures else []
        # By the row of the study's run.
        self.elsewhere = {row: f"calibration-{place}" for place, row in enumerate(behind)}
        self.elsewhere |= {row: f"test-{place}" for place, row in enumerate(shown)}

    def add(self, image: ImageFile | None, digest: str | None, small: bool = False) -> str | None:
        """The address of a picture. Equal files share one. A `small` one is never enlarged."""
        if not (image and self._build.pictures):
            return None
        wanted = _Wanted(image, digest, CALIBRATION_SIDE if small else REVIEW_SIDE)
        number = self._numbers.setdefault(digest or image, len(self._wanted))
        if number == len(self._wanted) or not small:
            self._wanted[number : number + 1] = [wanted]
        return f"fix-{number}"

    def _spare_bytes(self, least: list[Print | None]) -> float:
        """How many bytes each picture may add to its least print, unless it is a small one."""
        build = self._build
        sizes = np.array([len(one.webp) if one else 0 for one in least])
        small = np.array([wanted.side < REVIEW_SIDE for wanted in self._wanted], bool)
        # Several models share Explore's pictures, and each has a Fix page.
        shared = sum(map(len, (*build.pictures, *build.calibration_pictures.values())))
        spare = (SPARE_BYTES + GROWTH * shared) / max(len(build.studies), 1) - sizes[small].sum()
        return float((spare + GROWTH * sizes[~small].sum()) / max((~small).sum(), 1))

    def shards(self, name: str) -> Shards:
        """The pictures that have been added. One that has gone or changed is None."""
        prints = list(map_ahead(_Wanted.least, self._wanted))
        spare = self._spare_bytes(prints)

        def final(number: int) -> Print | None:
            wanted = self._wanted[number]
            least = prints[number]
            return wanted.enlarged(least, spare) if least and wanted.side == REVIEW_SIDE else least

        if spare > 0:
            prints = list(map_ahead(final, range(len(prints))))
        for number, places in runs(len(prints), PER_SHARD):
            yield f"{name}-pictures-{number}", prints[places]
