"""The Fix page's pictures: as large as their share of the site allows."""

import io

import numpy as np
from PIL import Image

from jaxcore.export import album
from tests.support import contents, quick_site, read_shard, seeded, slow
from tests.support.scenes import ONE, write


def held(site):
    """The Fix page's pictures, found by the header of a WebP file."""
    data = b"".join(map(read_shard, sorted(site.glob("data/fix-*-pictures-*.js"))))
    return [
        Image.open(io.BytesIO(b"RIFF" + part)) for part in data.split(b"RIFF")[1:] if part[4:8] == b"WEBP"
    ]


@slow
def test_large_pictures_add_at_most_a_fifth_to_a_site(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    names = [f"{row}.jpg" for row in range(200)]
    coarse = (Image.fromarray(rng.integers(256, size=(30, 40, 3), dtype="u1")) for _ in names)
    write(
        tmp_path / "photos", {name: one.resize((800, 600)) for name, one in zip(names, coarse, strict=True)}
    )
    how = {"names": names, "images": tmp_path / "photos", "resplits": 2, "keep_copies": True, **ONE}
    large = quick_site(*seeded(200, 4), tmp_path / "large", **how).parent
    monkeypatch.setattr(album, "LARGEST_SIDE", album.REVIEW_SIDE)
    plain = quick_site(*seeded(200, 4), tmp_path / "plain", **how).parent
    assert {picture.width for picture in held(plain)} == {album.REVIEW_SIDE}
    assert np.median([picture.width for picture in held(large)]) > 1.5 * album.REVIEW_SIDE
    assert sum(map(len, contents(large).values())) <= 1.2 * sum(map(len, contents(plain).values()))
