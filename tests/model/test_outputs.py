"""Whatever a network returns becomes logits, or is refused."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax

import jaxcore
from jaxcore.data.source import Source
from jaxcore.data.tables.outputs import read_dataset
from jaxcore.errors import InputError
from tests.support.networks import COLOURS, SMALL, colour, pixels_of


def read(**arrays):
    np.savez("outputs.npz", **{name: values for name, values in arrays.items() if name != "kind"})
    return read_dataset(Source(Path("outputs.npz"), kind=arrays.get("kind", "auto")))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda z: z * np.nan, r"gave NaN for .*blue.0\.png"),
        (lambda z: z + np.inf, "gave infinity"),
        (lambda z: z - np.inf, "a probability of zero"),
        (lambda z: z.T, r"gave shape \(3, 4\) for 4 images"),
        (lambda z: z[:1], r"gave shape \(1, 3\)"),
        (lambda z: z[:, :2], "2 outputs, but 3 class names"),
        (lambda z: np.stack([z, z], axis=1), r"gave shape \(4, 2, 3\)"),
        (lambda z: {"scores": z}, "must be numbers"),
        (lambda z: None, "must be numbers"),
    ],
)
def test_a_bad_output_stops_at_the_first_batch(spoil, message, photos):
    calls = []

    def bad(pixels):
        calls.append(1)
        return spoil(colour(pixels))

    with pytest.raises(InputError, match=message):
        jaxcore.run_images(photos(COLOURS), bad, class_names=COLOURS, batch_size=4, **SMALL)
    assert len(calls) <= 2, "the test patterns, and one batch"


def test_probabilities_and_single_columns(photos):
    folder = photos(COLOURS[:2])

    def logits(function, **options):
        return jaxcore.run_images(folder, function, class_names=COLOURS[:2], **SMALL, **options).logits

    def share(pixels):
        return softmax(colour(pixels)[:, :2], axis=1)

    expected = log_softmax(logits(lambda pixels: colour(pixels)[:, :2]), axis=1)
    np.testing.assert_allclose(logits(share), expected, atol=1e-5)
    np.testing.assert_allclose(
        logits(lambda pixels: share(pixels)[:, 1], kind="probabilities"), expected, atol=1e-5
    )
    np.testing.assert_allclose(
        log_softmax(logits(lambda x: colour(x) @ [-1, 1, 0]), axis=1), expected, atol=1e-5
    )
    assert set(logits(lambda pixels: share(pixels).round()).ravel()) == {0, -1000}
    np.testing.assert_allclose(logits(lambda pixels: share(pixels)[:, 1]), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("squash", "doubt"),
    [
        (lambda z: np.rint(255 * softmax(z, axis=1)).astype(np.uint8), "look like counts"),
        (lambda z: 100 * softmax(z, axis=1), "look like probabilities"),
        (lambda z: expit(z - 4), "may be sigmoids. Multi-label"),
    ],
)
def test_a_model_and_a_file_of_its_outputs_are_read_by_one_rule(squash, doubt, run, photos):
    def network(pixels):
        return squash(colour(pixels) / 2)

    folder, settings = photos(COLOURS), {"class_names": COLOURS, **SMALL}
    found = jaxcore.run_images(folder, network, kind="probabilities", **settings)
    values = network(pixels_of(folder, found.names))
    np.testing.assert_allclose(softmax(found.logits, axis=1), values / values.sum(1)[:, None], atol=1e-6)
    in_file = read(outputs=values, labels=found.labels, kind="probabilities")
    np.testing.assert_allclose(in_file.logits, found.logits, atol=1e-6)
    with pytest.raises(InputError, match=rf"Model network.*{doubt}.*kind=.probabilities"):
        jaxcore.run_images(folder, network, **settings)
    with pytest.raises(InputError, match=rf"outputs\.npz.*{doubt}.*--kind probabilities"):
        read(outputs=values, labels=found.labels)


def test_the_users_images_settle_or_overturn_what_the_patterns_suggest(photos):
    def lopsided(pixels):
        return 3 + 20 * (np.ptp(colour(pixels), axis=1) > 9) * np.sign(colour(pixels) @ [-1, 1, 0])

    def seemingly_shares(pixels):
        return softmax(colour(pixels), axis=1) / (1 + (np.ptp(colour(pixels), axis=1) > 9))[:, None]

    found = jaxcore.run_images(photos(COLOURS[:2], name="two"), lopsided, class_names=COLOURS[:2], **SMALL)
    assert (found.recipe.kind, set(found.logits[:, 1])) == ("logits", {-17, 23})
    with pytest.raises(InputError, match=r"sums to 0\.5"):
        jaxcore.run_images(photos(COLOURS), seemingly_shares, class_names=COLOURS, **SMALL)


@pytest.mark.parametrize("settings", [SMALL, {"size": 8}])
def test_a_second_softmax_in_a_model(settings, photos, caplog):
    def twice(pixels):
        return softmax(softmax(20 * colour(pixels), axis=1), axis=1)

    jaxcore.run_images(photos(COLOURS), twice, class_names=COLOURS, **settings)
    assert caplog.text.count("Model twice: softmax seems to have been applied twice") == 1
