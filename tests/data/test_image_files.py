"""Archives, folders and pictures as they really come: cut, linked, deep, or with odd values and metadata."""

import io
import os
import shutil
import struct
import tarfile
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from jaxcore.data.images.decode import decode
from jaxcore.data.images.sources import find_images
from jaxcore.errors import InputError
from tests.support.image_files import labels_of, pack, saved, touch

FILES = ["cat/a.png", "cat/b.png", "dög/c.png"]
RAMP = np.tile(np.linspace(0, 1, 16), (4, 1))


def read(source):
    return {name: image.read() for name, image in find_images(source).items()}


def test_a_tar_cut_or_damaged_anywhere_is_refused(tmp_path):
    archive = pack(touch(tmp_path / "in", *FILES), tmp_path / "a.tar", inside=".")
    whole = archive.read_bytes()
    with tarfile.open(archive) as tar:
        last = tar.getmembers()[-1]
    blanked = whole[: last.offset] + bytes(512) + whole[last.offset + 512 :]
    flipped = whole[: last.offset] + b"\1" + whole[last.offset + 1 :]
    for content in (
        *(whole[:end] for end in range(0, last.offset_data + 1024, 256)),
        blanked,
        flipped,
        whole * 2,
    ):
        archive.write_bytes(content)
        with pytest.raises(InputError, match=r"a\.tar is .* cut short or damaged"):
            find_images(archive)


@pytest.mark.parametrize("form", ["zip", "gztar", "bztar", "xztar"])
def test_a_packed_folder_reads_as_the_folder_or_is_refused(form, tmp_path):
    folder = touch(tmp_path / "in", *FILES, "__MACOSX/cat/._a.png", "notes.txt")
    archive, expected = tmp_path / shutil.make_archive(str(tmp_path / "a"), form, folder), read(folder)
    whole, refused = archive.read_bytes(), 0
    assert read(archive) == expected == {name: name.encode() for name in FILES}
    for place in range(0, len(whole), len(whole) // 24):
        flipped = whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :]
        for number, content in enumerate((whole[:place], flipped)):
            (damaged := tmp_path / f"damaged-{place}-{number}").write_bytes(content)
            try:
                assert read(damaged) == expected
            except InputError as error:
                refused += damaged.name in str(error)
    assert refused > 30


def test_a_zip_from_windows_and_a_tar_with_links(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("cat\\a.png", b"a")
    assert read(tmp_path / "a.zip") == {"cat/a.png": b"a"}
    whole = (tmp_path / "a.zip").read_bytes()
    for name in ("cé".encode(), b"c\x82t"):
        (other := tmp_path / f"{name.hex()}.zip").write_bytes(whole.replace(b"cat", name))
        assert next(iter(read(other))).startswith("cé")
    folder = touch(tmp_path / "in", "cat/a.png")
    os.link(folder / "cat/a.png", folder / "cat/hard.png")
    (folder / "soft.png").symlink_to("cat/hard.png")
    assert read(pack(folder, tmp_path / "a.tar", inside=".")) == read(folder)
    (folder / "outside.png").symlink_to("../elsewhere.png")
    with pytest.raises(InputError, match=r"outside\.png in .* links outside it"):
        find_images(pack(folder, tmp_path / "b.tar"))


def test_linked_folders_give_each_image_once(tmp_path):
    folder, outside = touch(tmp_path / "in", "red/a.png", "green/b.png"), touch(tmp_path / "far", "c.png")
    links = {
        "red/0": "../green",
        "green/0": "../red",
        "blue": outside,
        "blue/back": folder,
        "red/up": "../..",
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    assert labels_of(folder) == {"blue/c.png": 0, "green/b.png": 1, "red/a.png": 2}


def test_1100_nested_folders(tmp_path):
    folders = [tmp_path.joinpath(*["a"] * depth) for depth in range(1, 1101)]
    for folder in folders:
        folder.mkdir()
    try:
        touch(folders[-1], "red/x.png", "green/y.png")
        assert list(labels_of(tmp_path).values()) == [0, 1]
    finally:
        # Python's own rmtree recurses.
        for folder in reversed(folders):
            shutil.rmtree(folder)


@pytest.mark.parametrize(
    "parts", [("Training", "Testing"), ("seg_train", "seg_test"), ("Train Set", "val2017", "unsorted")]
)
def test_parts_are_not_classes(parts, tmp_path):
    files = [f"{part}/{label}/a.png" for part in parts for label in ("green", "red")]
    assert labels_of(touch(tmp_path, *files)) == dict(zip(files, [0, 1, 0, 1], strict=False))


def test_a_train_may_be_a_class(tmp_path):
    assert len(labels_of(touch(tmp_path, "train/a.png", "bus/a.png", "test/a.png"), classes="own")) == 3


def tiff(values, dtype):
    return saved(Image.fromarray(values.astype(dtype)), "TIFF")


def deep_png(values):
    """16-bit colour, which Pillow does not write."""
    rows = b"".join(b"\0" + row.repeat(3).astype(">u2").tobytes() for row in values)
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 16, 4, 16, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    framed = ((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def test_deep_pictures_load_as_they_look_or_are_refused():
    over = np.where(RAMP == 1, 1.02, RAMP)
    for content in (tiff(over, "f4"), tiff(255 * over, "f4"), tiff(255 * RAMP, "i4"), deep_png(65535 * RAMP)):
        np.testing.assert_allclose(np.asarray(decode(content, "x"))[..., 1], 255 * RAMP, atol=1)
    unclear = [
        (4095 * RAMP, "u2"),
        (255 * RAMP, "u2"),
        (4095 * RAMP, "f4"),
        (2 * RAMP - 1, "f4"),
        (RAMP * 1e6, "i4"),
    ]
    for content in (*(tiff(*one) for one in unclear), deep_png(4095 * RAMP)):
        with pytest.raises(InputError, match="which value is white is unknown"):
            decode(content, "x")
    with pytest.raises(InputError, match="NaN"):
        decode(tiff(np.where(RAMP == 1, np.nan, RAMP), "f4"), "x")


PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8))


@pytest.mark.parametrize("form", ["PNG", "TIFF", "WEBP"])
def test_every_orientation_is_as_pillow_turns_it(form):
    for orientation in range(1, 9):
        (exif := Image.Exif())[0x0112] = orientation
        content = saved(PICTURE, form, exif=exif)
        np.testing.assert_array_equal(
            decode(content, "x"), ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
        )


@pytest.mark.parametrize("text", [b"72\0\0", b"7\0\0\0", b"\0\0\0\0"])
def test_a_rotated_jpeg_whose_resolution_is_text(text):
    entries = [(0x0112, 3, 1, b"\6\0\0\0"), (0x011A, 2, text.index(0) + 1, text), (0x0128, 3, 1, b"\2\0\0\0")]
    exif = (
        b"Exif\0\0II*\0\x08\0\0\0\3\0" + b"".join(struct.pack("<HHI4s", *one) for one in entries) + bytes(4)
    )
    assert decode(saved(PICTURE, "JPEG", exif=exif), "x").size == (4, 6)


def test_a_png_with_junk_exif_or_much_xmp():
    (info := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    for content in (saved(PICTURE, "PNG", exif=b"junk, not EXIF"), saved(PICTURE, "PNG", pnginfo=info)):
        np.testing.assert_array_equal(decode(content, "x"), PICTURE)
