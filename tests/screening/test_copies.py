"""Versions of one picture are copies. Pictures that only look alike are not."""

import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from jaxcore.data.classes import numbered
from jaxcore.data.demos import fashion_mnist
from jaxcore.data.examples import Examples
from jaxcore.data.images.measures import look_of
from jaxcore.data.images.reading import looks_of
from jaxcore.data.images.sources import ImageFile
from jaxcore.screening import copies, pictures
from jaxcore.screening.alignment import align
from jaxcore.screening.copies import picture_copies
from jaxcore.screening.versions import sources_of
from tests.support import SHARED, needs_shared, slow
from tests.support.scenes import picture


def listed(paths):
    files = [ImageFile(str(path)) for path in paths]
    names = [file.path for file in files]
    return Examples(labels=None, classes=numbered(2), names=names, images=files, looks=looks_of(files))


@pytest.fixture
def saved(tmp_path_factory):
    def save(images, names=None):
        folder, paths = tmp_path_factory.mktemp("pictures"), []
        for at, image in enumerate(images):
            paths.append(folder / (names[at] if names else f"{folder.name}-{at}.bmp"))
            image.save(paths[-1])
        return listed(paths)

    return save


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def calls(monkeypatch):
    """How many pictures are decoded, and how many pairs are compared."""
    counts = {"reduced": [], "same_picture": []}
    for name, seen in counts.items():
        original = getattr(copies, name)
        monkeypatch.setattr(copies, name, lambda *given, f=original, seen=seen: seen.append(1) or f(*given))
    return lambda name: len(counts[name])


def groups(*parts):
    pairs, count = picture_copies(parts), sum(part.count for part in parts)
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (count, count))
    return connected_components(graph, directed=False)[1]


def called_copies(*parts):
    return np.unique(picture_copies(parts)).tolist()


def assert_groups(found, expected):
    np.testing.assert_array_equal(np.equal.outer(found, found), np.equal.outer(expected, expected))


def as_image(pixels):
    return Image.fromarray(np.uint8(np.clip(pixels, 0, 255))).convert("RGB")


def field(rng, side, cells=6):
    """A smooth pattern from about 0 to 1."""
    return np.asarray(Image.fromarray(rng.random((cells, cells), "f4")).resize((side, side), Image.BICUBIC))


def photo(rng, side=96):
    """Broad shapes in colour, with a finer texture."""
    shapes = np.stack([field(rng, side, 4) for _ in "rgb"], axis=2)
    return as_image(10 + 90 * shapes + (90 * field(rng, side) + 40 * field(rng, side, 20))[..., None])


def saved_again(image, quality):
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def cropped(image, left, top, right, bottom):
    return image.crop(np.rint(np.array([left, top, 1 - right, 1 - bottom]) * (image.size * 2)).tolist())


def augmented(image, rng):
    image = cropped(image.rotate(rng.uniform(-4, 4), Image.BILINEAR), *rng.uniform(0, 0.05, 4))
    image = ImageEnhance.Brightness(image).enhance(rng.uniform(0.85, 1.15))
    return saved_again(image.transpose(int(rng.integers(7))), 80)


CHANGES = {
    "saved again": lambda image, rng: saved_again(image, 40),
    "halved": lambda image, rng: image.reduce(2),
    "stretched": lambda image, rng: image.resize((320, 240)),
    "brightened": lambda image, rng: ImageEnhance.Brightness(image).enhance(1.2),
    "darkened": lambda image, rng: ImageEnhance.Brightness(image).enhance(0.7),
    "mirrored": lambda image, rng: ImageOps.mirror(image),
    "turned by quarters": lambda image, rng: image.rotate(90 * rng.integers(1, 4), expand=True),
    "turned a little": lambda image, rng: image.rotate(rng.uniform(-4, 4), Image.BILINEAR),
    "cropped all round": lambda image, rng: cropped(image, 0.05, 0.05, 0.05, 0.05),
    "cropped at a corner": lambda image, rng: cropped(image, 0.05, 0.05, 0, 0),
    "all at once": augmented,
}


@pytest.mark.parametrize("change", CHANGES)
def test_an_altered_picture_is_a_copy(change, saved, rng):
    originals = [photo(rng) for _ in range(8)]
    altered = saved(CHANGES[change](one, rng) for one in originals[:4])
    assert_groups(groups(saved(originals), altered), np.r_[:8, :4])


def test_all_eight_turns_of_an_oblong_are_one_picture(saved, rng):
    oblong = photo(rng).crop((0, 0, 96, 60))
    assert_groups(groups(saved([oblong, *map(oblong.transpose, Image.Transpose), photo(rng)])), [0] * 8 + [1])


@pytest.mark.parametrize(("sources", "each"), [(1, 2), (5, 10), (1, 50), pytest.param(8, 50, marks=slow)])
def test_many_versions_are_all_found_and_decoded_once(sources, each, saved, rng, calls):
    originals = [photo(rng) for _ in range(sources)]
    versions = saved(augmented(one, rng) for one in originals for _ in range(each))
    assert_groups(groups(versions), np.arange(sources).repeat(each))
    assert calls("reduced") == sources * each


@slow
def test_sixty_small_pictures_in_ten_versions_are_sixty_groups(saved, rng):
    originals = [picture(rng) for _ in range(60)]
    versions = (one.rotate(rng.uniform(-4, 4), Image.BILINEAR) for one in originals for _ in range(10))
    assert_groups(groups(saved(versions)), np.arange(60).repeat(10))


def test_versions_that_hide_each_other_from_the_search_are_joined(saved, rng):
    original = photo(rng)
    crops = [original, cropped(original, 0.06, 0, 0, 0.06), cropped(original, 0, 0.06, 0.06, 0)]
    assert not groups(saved(saved_again(one, quality) for one in crops for quality in range(80, 95))).any()


def boards(rng):
    for _ in range(12):
        board = 40 + 120 * (field(rng, 96, 9) > 0.5)
        for flawed in (False, True):
            pixels = board + rng.normal(0, 3, board.shape)
            y, x = rng.integers(10, 80, 2)
            if flawed:
                pixels[y : y + 4, x : x + 4] = rng.uniform(190, 255)
            yield as_image(pixels)


def visits(rng, cameras=3, each=8):
    for _ in range(cameras):
        scenery = 40 + 150 * field(rng, 64)[..., None]
        for place in rng.permutation(18 * 18)[:each]:
            pixels = scenery + rng.normal(0, 3, (64, 64, 3))
            y, x = 3 * np.array(divmod(place, 18))
            pixels[y : y + 8, x : x + 10] = 110 + rng.normal(35, 20) * np.array([1, 0, -1])
            yield as_image(pixels)


def products(rng):
    folds = 0.8 + 0.2 * field(rng, 64, 12)[..., None]
    for colour in [(200, 30, 30), (30, 30, 200), (30, 110, 30), (20, 20, 70), (25, 25, 25), (170, 170, 170)]:
        pixels = np.full((64, 64, 3), 255.0)
        pixels[10:54, 16:48] = (folds * colour)[10:54, 16:48]
        yield as_image(pixels)


def forms(rng):
    font = ImageFont.load_default(16)
    for _ in range(8):
        draw = ImageDraw.Draw(page := Image.new("RGB", (450, 600), "white"))
        draw.rectangle((20, 20, 430, 80), "navy")
        for top in range(110, 560, 60):
            draw.rectangle((20, top, 430, top + 45), outline="black")
        draw.text((40, 185), rng.bytes(8).hex(), "black", font)
        yield page


def radiographs(rng):
    y, x = np.mgrid[-1:1:128j, -1:1:128j]
    for _ in range(20):
        apart, height, ribs = rng.normal(1, 0.03, 3)
        lungs = 0.5 - np.tanh(6 * (((abs(x) - 0.4 * apart) / 0.3) ** 2 + (y / 0.7 / height) ** 2 - 1)) / 2
        yield as_image(
            190 - lungs * (120 - 25 * np.sin(22 * ribs * y + 6 * x * x)) + 16 * field(rng, 128, 30)
        )


def blanks(rng):
    yield from (Image.new("RGB", (32, 32), colour) for colour in ("black", "white", "red", "blue"))
    yield from (as_image(rng.normal(4, 2, (32, 32, 3))) for _ in range(20))


def specks(rng):
    return (
        as_image(rng.integers(256, size=shape)) for shape in [(1, 1), (1, 40), (40, 1), (2, 2), (4, 4)] * 3
    )


@pytest.mark.parametrize("kind", [boards, visits, products, forms, radiographs, blanks, specks])
def test_pictures_that_only_look_alike_are_not_copies(kind, saved, rng):
    assert called_copies(saved(kind(rng))) == []


@pytest.mark.parametrize("kind", [boards, visits, products, forms, radiographs])
def test_a_copy_is_found_among_its_look_alikes(kind, saved, rng):
    alike = list(kind(rng))
    copy = saved([saved_again(ImageOps.mirror(alike[1]), 90)])
    assert called_copies(saved(alike), copy) == [1, len(alike)]


def test_the_frames_of_a_time_lapse_are_not_chained(saved, rng):
    first, last = photo(rng, 64), photo(rng, 64)
    found = groups(saved(Image.blend(first, last, share) for share in np.linspace(0, 1, 80)))
    assert np.mean(found[1:] == found[:-1]) > 0.5  # Neighbours do match, so a chain could form.
    assert max(np.ptp(np.flatnonzero(found == group)) for group in found) < 30


def test_work_is_bounded_where_all_look_alike(saved, rng, calls):
    assert len(called_copies(saved(visits(rng, 1, 300)))) <= 6
    assert max(calls("reduced"), calls("same_picture")) <= 300


def test_a_name_proves_nothing(saved, rng):
    names = [f"IMG_{at % 4}_jpg.rf.{rng.bytes(16).hex()}.jpg" for at in range(40)]
    assert called_copies(saved([as_image(30 + 150 * field(rng, 32)) for _ in names], names)) == []


def test_a_name_proposes_a_pair_that_the_thumbnails_do_not(saved, rng):
    originals = [photo(rng) for _ in range(12)]
    images = originals + [cropped(one, 0.16, 0.16, 0, 0) for one in originals]
    names = [f"{at}{mark}.bmp" for mark in ("", "_aug1") for at in range(12)]
    named, unnamed = (picture_copies([saved(images, one)]) for one in (names, None))
    assert (abs(named[0] - named[1]) == 12).all()
    assert named.shape[1] > unnamed.shape[1]


def test_file_names_that_mark_versions():
    names = ["a.jpg", f"a_jpg.rf.{'0' * 32}.jpg", "a - Copy (2).jpg", "x\\A_flip_aug3.PNG", "val/a.png"]
    assert sources_of(names, "ccccd") == ["c/a"] * 4 + ["d/a"]
    others = ["img (1).jpg", "img (2).jpg", "apple_rot_1.jpg", "apple.jpg", "copy.jpg", "flip.jpg"]
    assert len(set(sources_of(others, "cccccc"))) == 6


def test_without_its_file_a_picture_is_a_copy_of_equal_files_alone(saved, rng, tmp_path):
    originals = [photo(rng) for _ in range(3)]
    part = saved([*originals, *map(ImageOps.mirror, originals), originals[0]])
    assert_groups(groups(part), [0, 1, 2, 0, 1, 2, 0])
    # The first has an equal file to stand in for it. The third would still match, but is another file now.
    images = [ImageFile(str(tmp_path / "gone.bmp"))] * 2 + part.images[2:]
    originals[2].save(images[2].path, "PNG")
    assert_groups(groups(replace(part, images=images)), [0, 1, 2, 0, 3, 4, 0])
    for blind in (replace(part, images=None), replace(part, looks=None, digests=part.picture_digests)):
        assert called_copies(blind) == [0, 6]
    outputs_only = Examples(labels=np.zeros(5, int), classes=numbered(2))
    assert called_copies(outputs_only) == []
    assert called_copies(outputs_only, replace(part, images=images)) == [5, 8, 11]


def test_unreadable_files_are_not_copies_of_each_other(tmp_path):
    assert called_copies(listed([tmp_path / "a.png", tmp_path / "b.png"])) == []


def test_the_order_of_the_files_changes_no_group(saved, rng):
    first, last = photo(rng, 48), photo(rng, 48)
    part = saved(Image.blend(first, last, share) for share in np.linspace(0, 0.5, 30))
    order = rng.permutation(30).tolist()
    assert_groups(groups(part.take(order)), groups(part)[order])


def test_small_batches_and_a_small_memory_find_the_same(saved, rng, monkeypatch):
    monkeypatch.setattr(copies, "BATCH", 4)
    monkeypatch.setattr(copies, "KEPT_PICTURES", 2)
    originals = [photo(rng) for _ in range(3)]
    assert_groups(groups(saved(augmented(one, rng) for one in originals * 6)), [0, 1, 2] * 6)


def test_alignment_recovers_a_known_crop(rng):
    original = photo(rng)
    crop = original.resize((96, 96), box=(9.6, 0, 96, 91.2))
    np.testing.assert_allclose(
        align(crop, original), [[0.9, 0, 0.05], [0, 0.95, -0.025], [0, 0, 1]], atol=0.004
    )


def test_a_faint_picture_is_aligned_with_itself(rng):
    faint = as_image(200 + np.linspace(0, 6, 96) + field(rng, 96))
    np.testing.assert_allclose(align(faint, faint), np.eye(3), atol=1e-6)


def test_the_quick_search_proposes_what_comparing_all_pairs_does(monkeypatch, rng):
    originals = [picture(rng) for _ in range(1300)]
    turned = [one.transpose(at % 7).rotate(2, Image.BILINEAR) for at, one in enumerate(originals[:200])]
    found = pictures.patterns(np.array([look_of(one, "") for one in originals + turned])["thumb"])

    def likely():
        pairs = pictures.propose(found, np.arange(1500), np.ones(1500, bool)).likely
        return set(map(frozenset, pairs.T.tolist()))

    planted = {frozenset([row, 1300 + row]) for row in range(200)}
    exact = likely()
    monkeypatch.setattr(pictures, "EXACT_UP_TO", 0)
    monkeypatch.setattr(pictures, "LEAF", 200)
    for proposed in (exact, likely()):
        assert planted <= proposed
        assert len(proposed) < 300


@pytest.fixture(scope="module")
def photographs():
    return listed(sorted(SHARED.glob("imagenet-val-1300/data/*")))


@slow
@needs_shared
@pytest.mark.parametrize("change", CHANGES)
def test_altered_photographs_are_found_and_no_others(change, photographs, saved, rng):
    rows = np.random.default_rng(list(CHANGES).index(change)).permutation(1300)[:200]
    originals = (Image.open(photographs.names[row]).convert("RGB") for row in rows)
    found = groups(photographs, saved(CHANGES[change](one, rng) for one in originals))
    assert len(set(zip(found, np.r_[:1300, rows], strict=True))) == len(set(found))
    assert np.mean(found[1300:] == found[rows]) >= 0.95


@slow
@needs_shared
def test_a_defective_board_is_no_copy_of_the_sound_one():
    part = listed(sorted(SHARED.glob("deeppcb-pairs/*/*")))
    called = [part.names[row] for row in called_copies(part)]
    assert part.count == 300
    assert len(called) <= 10
    assert not any("defective" in name for name in called)


@slow
def test_few_of_the_demos_pictures_are_taken_for_copies():
    demo = fashion_mnist()
    called = {demo.names[row] for row in called_copies(replace(demo, looks=looks_of(demo.images)))}
    assert len(called) < 0.002 * demo.count
    assert not called & {"t10k-00175", "t10k-02649"}
