"""A checkpoint's classes and preprocessing, as transformers and timm write them."""

import json

import numpy as np
import pytest
from PIL import Image

import jaxcore
from jaxcore.data.classes import imagenet
from jaxcore.data.images.decode import model_pixels
from jaxcore.errors import InputError
from jaxcore.model.config import named_classes, read_config
from tests.support.networks import COLOURS, SMALL, colour, pixels_of, write_onnx

NORMAL = {"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}
CROPPED = {"size": {"shortest_edge": 224}, "crop_size": {"height": 224, "width": 224}}


@pytest.mark.parametrize(
    ("processor", "side", "size", "resize"),
    [
        ({"size": 224, "crop_pct": 0.875}, 256, 224, "shorter"),
        ({"size": {"shortest_edge": 384}, "crop_pct": 0.875}, 384, 384, "squash"),
        ({"size": 224}, 224, 224, "squash"),
        (
            CROPPED | {"image_processor_type": "PoolFormerImageProcessor", "crop_pct": 0.9},
            248,
            224,
            "shorter",
        ),
        (CROPPED | {"image_processor_type": "LevitImageProcessorFast"}, 256, 224, "shorter"),
        (
            {"feature_extractor_type": "LevitFeatureExtractor", "size": 224, "crop_size": 224},
            256,
            224,
            "shorter",
        ),
        (
            {"size": {"height": 256, "width": 256}, "crop_size": {"height": 224, "width": 224}},
            256,
            224,
            "squash",
        ),
        ({"size": 224, "crop_size": 200, "do_center_crop": False}, 224, 224, "squash"),
        *(
            ({"size": {"shortest_edge": side}, "crop_size": 224}, side, 224, "shorter")
            for side in (232, 249, 255)
        ),
    ],
)
def test_the_processors_of_transformers(processor, side, size, resize):
    found = read_config(lambda file: processor | NORMAL if "processor" in file else {}, "x").preprocessing
    assert (int(found["size"] / found["crop"]), found["size"], found["resize"]) == (side, size, resize)
    assert (found["mean"], found["centre"]) == ([0.5] * 3, "floor")


def test_an_unknown_processor_is_refused_until_flags_stand_in(photos, tmp_path):
    processor = NORMAL | CROPPED | {"image_processor_type": "PerceiverImageProcessor"}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    folder, file = photos(COLOURS), write_onnx(tmp_path / "net.onnx", ["n", 3, 8, 8], np.eye(3))
    with pytest.raises(InputError, match=r"PerceiverImageProcessor are unknown.*size=, crop=, mean="):
        jaxcore.run_images(folder, file, class_names=COLOURS)
    found = jaxcore.run_images(folder, file, class_names=COLOURS, mean=0.5, deviation=0.5, **SMALL)
    np.testing.assert_allclose(found.logits, colour(pixels_of(folder, found.names)) / 6.375 - 1, atol=1e-5)


def test_a_crop_above_one_adds_a_black_border(photos):
    def edges(pixels):
        assert pixels.shape[1:] == (23, 23, 3)
        return (pixels.max(axis=3) > 0).any(axis=2)[:, [0, 1, 20, 21]] - 0.5

    # 23 / 1.15 is 20 rows, of which timm puts the first in row 1.
    found = jaxcore.run_images(photos("0123", each=1), edges, size=23, crop=1.15)
    assert found.logits.tolist() == [[-0.5, 0.5, 0.5, -0.5]] * 4


def test_a_crop_is_placed_as_its_library_does():
    ramp = Image.fromarray(np.tile(np.arange(15, dtype=np.uint8), (8, 1))).convert("RGB")
    assert [model_pixels(ramp, 8, 1.0, centre=way)[0, 0, 0] for way in ("round", "floor")] == [4, 3]


def test_imagenets_names_are_known_only_in_their_order():
    short = [name.split(",")[0] for name in imagenet().names]
    assert named_classes(short) == named_classes(imagenet().ids) == imagenet()
    assert named_classes(sorted(short)).names == sorted(short)
    assert named_classes({"0": "LABEL_0", "1": "LABEL_1"}) is None
