"""The corruptions are seeded functions of the pixels, and do what their names say."""

import numpy as np
import pytest
from scipy import ndimage

from jaxcore.data.images.corruptions import KINDS, Corruption


def picture(seed=0):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(64, 64, 3)), (3, 3, 0))
    return (128 + 20 * smooth / smooth.std()).astype(np.uint8)


@pytest.mark.parametrize("kind", KINDS)
def test_damage_grows_with_the_severity_and_repeats(kind):
    clean = picture()
    damaged = [Corruption(kind, severity)(clean) for severity in (1, 2, 3)]
    distances = [np.abs(one - clean.astype(int)).mean() for one in damaged]
    assert 0 < distances[0] < distances[1] < distances[2]
    assert np.array_equal(clean, picture())
    assert np.array_equal(damaged[0], Corruption(kind, 1)(np.asfortranarray(clean)))


def test_noise_has_its_deviation_and_differs_by_picture_and_seed():
    added = [
        Corruption("noise", 2, seed)(picture(number)) - picture(number).astype(int)
        for number, seed in ((0, 0), (0, 1), (1, 0))
    ]
    assert np.std(added) / 255 == pytest.approx(0.08, rel=0.02)
    assert np.abs(np.corrcoef(np.reshape(added, (3, -1))) - np.eye(3)).max() < 0.05


def test_blur_rotation_and_contrast_agree_with_scipy():
    clean, middle = picture(), np.s_[20:44, 20:44]
    blurred = ndimage.gaussian_filter(clean.astype(float), (0.04 * 64, 0.04 * 64, 0))
    assert np.abs(Corruption("blur", 3)(clean) - blurred)[middle].mean() < 1
    turns = [ndimage.rotate(clean.astype(float), angle, reshape=False) for angle in (-30, 30)]
    assert min(np.abs(Corruption("rotation", 2)(clean) - turn)[middle].mean() for turn in turns) < 1
    assert Corruption("contrast", 1)(clean).std() / clean.std() == pytest.approx(0.4, rel=0.01)
