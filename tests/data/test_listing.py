"""Listing, labelling, decoding and splitting images."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from jaxcore.data.classes import imagenet
from jaxcore.data.images import decode as decoding
from jaxcore.data.images.decode import decode, model_pixels, thumbnail
from jaxcore.data.listing import list_images
from jaxcore.data.source import Source
from jaxcore.errors import InputError
from jaxcore.split import choose_part, default_test_share
from tests.support import SHARED, needs_shared
from tests.support.image_files import labels_of, pack, saved, touch


@pytest.mark.parametrize(
    "folders",
    [
        ("n01484850", "n01491361", "n02012849"),
        ("2", "3", "934"),
        ("Great_White_Shark", "Galeocerdo cuvieri", "n02012849-crane"),
    ],
)
def test_imagenet_folders_by_id_index_or_name(folders, tmp_path):
    touch(
        tmp_path, *(f"{name}/a.JPEG" for name in folders), f"{folders[0]}/._a.JPEG", ".git/x.png", "notes.txt"
    )
    indices = (2, 3, 934 if folders[0] == "2" else 134)
    assert labels_of(tmp_path) == {f"{name}/a.JPEG": y for name, y in zip(folders, indices, strict=True)}


@pytest.mark.parametrize("first", [0, 1])
def test_folders_that_count_are_the_users_own_classes(first, tmp_path):
    digits = [str(first + digit) for digit in range(10)]
    touch(tmp_path, *(f"{digit}/a.png" for digit in digits))
    assert list_images(Source(tmp_path)).classes.names == digits
    assert list_images(Source(tmp_path, classes="imagenet")).classes == imagenet()


def test_other_numbers_are_imagenets_only_on_evidence(tmp_path):
    folder = touch(tmp_path / "some", "3/a.png", "5/a.png", "8/a.png")
    with pytest.raises(InputError, match=r"3, 5, 8 may be.*--classes imagenet, or --classes own"):
        labels_of(folder)
    assert list(labels_of(folder, classes="own").values()) == [0, 1, 2]
    assert list(labels_of(folder, classes="imagenet").values()) == [3, 5, 8]
    theirs = touch(tmp_path / "val", "0/ILSVRC2012_val_00000001.JPEG", "1/ILSVRC2012_val_00000002.JPEG")
    assert list_images(Source(theirs)).classes == imagenet()


def test_own_classes_are_in_numeric_order(tmp_path):
    touch(tmp_path, "10/a.png", "9/a.png", "9/deeper/b.png")
    assert labels_of(tmp_path, classes="own") == {"10/a.png": 1, "9/a.png": 0, "9/deeper/b.png": 0}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["crane/a.png", "tench/a.png"], r"crane.*could be class n02012849 \(134\) or n03126707 \(517\)"),
        (["tench/a.png", "goldfish/a.png", "stingrey/a.png"], "'stingrey' is not one of.*--classes own"),
        (["1/a.png", "1000/a.png"], "--label-base 1"),
        (["a.png", "b.png"], "--labels"),
        (["train/cat/a.png", "val/cat/a.png"], "fewer than two class folders"),
        (["notes.txt"], "holds no images"),
    ],
)
def test_unclear_folders_are_refused(files, message, tmp_path):
    with pytest.raises(InputError, match=message):
        labels_of(touch(tmp_path, *files))


@pytest.mark.parametrize(
    "table",
    [
        "a.JPEG 0\nb.JPEG 2\nc.JPEG 1\n",
        "./flat/a.JPEG, 0\n./flat/b.JPEG, 2\n./flat/c.JPEG, 1",
        "ImageId,PredictionString\nb,n01484850 1 2 3 4 n01484850 5 6 7 8 \n"
        "a,n01440764 1 2 3 4\nc,n01443537 1 2 3 4",
        "\ufeffMy labels;;\r\n\r\nLabel;Note;File\r\nTench;;A.jpeg\r\n;;\r\n"
        "man-eater;big;C:\\x\\b.JPEG\r\ngoldfish;;c\r\n",
        "path\ttarget\na.JPEG\t0.0\nb.JPEG\t2.0\nc.JPEG\t1.0\na.JPEG\t0.0\n",
    ],
)
def test_tables_as_people_save_them(table, tmp_path):
    (tmp_path / "table").write_text(table, "utf-8")
    found = labels_of(touch(tmp_path / "flat", "a.JPEG", "b.JPEG", "c.JPEG"), labels=tmp_path / "table")
    assert found == {"a.JPEG": 0, "b.JPEG": 2, "c.JPEG": 1}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (b"gone.png,0\nx/a.png,1", "line 1: gone.png is not in"),
        (b"a.png,0\ny/a.png,1", "could be x/a.png or y/a.png"),
        (b"z/a.png,0\ny/a.png,1", "z/a.png is not in"),
        (b"x/a.png,0\nx/a.png,1", "line 2: x/a.png is '1' here, but '0'"),
        (b"x/a.png,0\ny/a.png,", "line 2 lacks"),
        (b"x/a.png,0,1\ny/a.png,1,0", "cannot tell which of 3 columns"),
        (b"x/a.png,0\ny/a.png,-1", "line 2: the label '-1'"),
        (b"x/a.png,caf\xe9", "not UTF-8"),
    ],
)
def test_bad_tables_name_the_line(table, message, tmp_path):
    (tmp_path / "table").write_bytes(table)
    with pytest.raises(InputError, match=f"table.*{message}"):
        labels_of(touch(tmp_path / "in", "x/a.png", "y/a.png"), labels=tmp_path / "table", classes="imagenet")


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_an_archive_of_numbered_folders(mode, tmp_path):
    archive = pack(touch(tmp_path / "in", "2/a.jpeg", "10/b.jpeg"), tmp_path / "v2.tar.gz", mode, "wrapper")
    listing = list_images(Source(archive, classes="imagenet"))
    assert listing.labels.tolist() == [10, 2]
    assert [image.read() for image in listing.images] == [b"10/b.jpeg", b"2/a.jpeg"]
    archive.write_bytes(archive.read_bytes()[:100])
    with pytest.raises(InputError, match="cut short"):
        list_images(Source(archive))


def test_the_validation_tar_with_a_packed_devkit(tmp_path):
    (data := tmp_path / "kit" / "data").mkdir(parents=True)
    synsets = np.array([(1, "n01484850"), (2, "n01440764")], [("ILSVRC2012_ID", "O"), ("WNID", "O")])
    savemat(data / "meta.mat", {"synsets": synsets})
    (data / "ILSVRC2012_validation_ground_truth.txt").write_text("2\n1\n1\n")
    images = touch(tmp_path / "val", *(f"ILSVRC2012_val_{i:08d}.JPEG" for i in (1, 2, 3)))
    devkit = pack(tmp_path / "kit", tmp_path / "devkit.tar.gz", "w:gz", "ILSVRC2012_devkit_t12")
    for labels in (devkit, tmp_path / "kit", data / "ILSVRC2012_validation_ground_truth.txt"):
        assert list(labels_of(pack(images, tmp_path / "val.tar"), labels=labels).values()) == [0, 2, 2]
    (data / "meta.mat").unlink()
    with pytest.raises(InputError, match=r"needs both meta\.mat"):
        labels_of(images, labels=tmp_path / "kit")


@needs_shared
def test_the_real_devkit_agrees_with_the_real_table():
    folder, devkit = SHARED / "imagenet-val-1300", SHARED / "ilsvrc2012-devkit"
    by_table = labels_of(folder, labels=folder / "dataset.txt")
    assert len(by_table) == 1300
    assert labels_of(folder, labels=devkit, skip_unreadable=True) == by_table
    assert imagenet().ids == [line[:9] for line in (devkit / "synset_words.txt").read_text().splitlines()]


ORANGE = Image.new("RGB", (30, 20), (204, 102, 0))


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (saved(Image.new("L", (30, 20), 90), "JPEG"), (90, 90, 90)),
        (saved(ORANGE.convert("CMYK"), "JPEG"), (204, 102, 0)),
        (saved(ORANGE.convert("P"), "GIF"), (204, 102, 0)),
        (saved(Image.new("P", (30, 20), 0), "PNG", transparency=0), (255, 255, 255)),
        (saved(Image.new("RGBA", (30, 20), (0, 0, 255, 51)), "PNG"), (204, 204, 255)),
        (saved(Image.new("LA", (30, 20), (0, 0)), "PNG"), (255, 255, 255)),
        (saved(Image.fromarray(np.full((20, 30), 100 * 257, np.uint16)), "PNG"), (100, 100, 100)),
        (saved(Image.fromarray(np.full((20, 30), 0.2, np.float32)), "TIFF"), (51, 51, 51)),
    ],
    ids=["grey", "cmyk", "palette", "palette-alpha", "alpha", "grey-alpha", "16-bit", "float"],
)
def test_every_kind_of_image_decodes_to_its_colour(content, colour):
    pixels = model_pixels(decode(content, "misnamed.JPEG"), 32)
    np.testing.assert_allclose(pixels.astype(int), np.broadcast_to(colour, (32, 32, 3)), atol=2)


def test_exif_is_obeyed_and_then_dropped():
    pixels, exif = np.zeros((100, 200, 3), np.uint8), Image.Exif()
    pixels[:, :100], exif[0x0112], exif[0x013B] = 255, 6, "a photographer"
    content = saved(Image.fromarray(pixels), "JPEG", exif=exif, comment="a photographer")
    upright = np.asarray(decode(content, "x"))
    assert (upright.shape, upright[10, 50, 0], upright[190, 50, 0]) == ((200, 100, 3), 255, 0)
    small = thumbnail(content, "x")
    assert b"photographer" not in small
    assert (Image.open(io.BytesIO(small)).size, dict(Image.open(io.BytesIO(small)).getexif())) == (
        (100, 200),
        {},
    )


def test_damaged_huge_and_thin_images(monkeypatch):
    noise = saved(Image.effect_noise((99, 99), 50), "JPEG")
    for content in (b"", b"text", noise[: len(noise) // 2]):
        with pytest.raises(InputError, match=r"^bad\.jpg"):
            decode(content, "bad.jpg")
    assert model_pixels(Image.new("RGB", (1, 60_000))).shape == (224, 224, 3)
    monkeypatch.setattr(decoding, "MAX_PIXELS", 9000)
    with pytest.raises(InputError, match="past the limit of 9,000 pixels"):
        decode(noise[:700], "bad.jpg")


def test_the_split_is_stratified_fair_and_blind_to_order():
    labels = np.repeat(np.arange(6), [1, 1, 2, 7, 10, 23])
    names = np.array([f"image {row}" for row in range(44)])
    splits = np.array([choose_part(names.tolist(), labels, 0.2, seed) for seed in range(1500)])
    assert np.abs(splits.mean(axis=0) - 0.2).max() < 0.04
    assert np.abs(splits @ np.eye(6)[labels] - 0.2 * np.bincount(labels)).max() < 1
    assert set(splits.sum(axis=1)) == {8, 9}
    order = np.random.default_rng(0).permutation(44)
    np.testing.assert_array_equal(choose_part(names[order].tolist(), labels[order], 0.2, 3), splits[3][order])


@pytest.mark.parametrize(("each", "tested"), [(50, 2), (10, 1), (20, 4)])
def test_default_splits(each, tested):
    labels = np.arange(1000 * each) % 1000
    chosen = choose_part(
        [str(row) for row in range(len(labels))], labels, default_test_share(len(labels), 1000), 0
    )
    assert set(np.bincount(labels[chosen], minlength=1000)) == {tested}
