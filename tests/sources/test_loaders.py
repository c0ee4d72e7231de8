"""A PyTorch `DataLoader` with a module, and a `Dataset` of tensors."""

import numpy as np
import pytest

import jaxcore
from jaxcore.errors import InputError
from tests.support import quick_site, slow
from tests.support.data_sets import BY_COLOUR, ROWS, STRANGER, WITH_STRANGERS, assert_holds, library, of_split
from tests.support.networks import COLOURS
from tests.support.scenes import ONE

torch = library("torch")
NAMES = [*COLOURS, STRANGER]


def tensors(rows):
    pixels = torch.tensor(np.stack([row.image for row in rows])).permute(0, 3, 1, 2)
    return torch.utils.data.TensorDataset(
        pixels / 255, torch.tensor([NAMES.index(row.label) for row in rows])
    )


def loader(rows, **how):
    return torch.utils.data.DataLoader(tensors(rows), batch_size=7, **how)


def network(width=3, scale=12.0):
    last = torch.nn.Linear(3, width)
    last.weight.data, last.bias.data = scale * torch.eye(3).repeat(width, 1)[:width], torch.zeros(width)
    return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Dropout(), last)


def outputs(net, rows):
    return net.eval()(tensors(rows).tensors[0]).detach().numpy()


def test_the_audit_is_of_the_modules_own_outputs():
    net = network()
    run = jaxcore.evaluate(loader(of_split("val")), test=loader(of_split("test")), model=net, **ONE).run
    assert net.training
    rows = of_split("val") + of_split("test")
    np.testing.assert_allclose(run.logits, outputs(net, rows), atol=1e-5)
    assert run.labels.tolist() == [NAMES.index(row.label) for row in rows]
    assert run.is_test.sum() == 18


def test_a_loader_that_shuffles_keeps_labels_and_pictures_with_their_rows():
    run = jaxcore.evaluate(loader(ROWS, shuffle=True), model=network(), **ONE).run
    again = jaxcore.run_images(tensors(ROWS), network())
    order = [again.digests.index(digest) for digest in run.digests]
    assert order != sorted(order)
    np.testing.assert_array_equal(run.labels, again.labels[order])
    np.testing.assert_allclose(run.logits, again.logits[order], atol=1e-5)


def test_a_data_set_of_bytes_is_pictures_for_any_model():
    pixels, labels = tensors(ROWS).tensors
    pictures = torch.utils.data.TensorDataset((255 * pixels).round().byte(), labels)
    assert_holds(jaxcore.evaluate(pictures, **BY_COLOUR).run, ROWS)


@pytest.mark.parametrize(("width", "how"), [(3, {}), (16, {"kind": "features"}), (16, {"classes": "own"})])
def test_strangers_a_head_and_a_saved_predictor(width, how, tmp_path):
    net = network(width)
    study = jaxcore.evaluate(loader(WITH_STRANGERS), model=net, unknown=3, **how, **ONE)
    assert (study.run.logits.shape[1], study.run.unknown.logits.shape) == (3, (23, 3))
    assert (study.run.top1 > 0.9, bool(study.run.head)) == (True, bool(how))
    study.predictor().save(tmp_path / "p.npz")
    answers = jaxcore.predict(tmp_path / "p.npz", loader(ROWS), model=net)
    sets = [{one["class"] for one in answer["set"]} for answer in answers]
    held = [NAMES.index(row.label) in labels for row, labels in zip(ROWS, sets, strict=True)]
    assert np.mean(held) > 0.75


def test_embeddings_are_not_taken_for_classes():
    torch.manual_seed(1)
    net = torch.nn.Sequential(network(), torch.nn.Linear(3, 384))
    with pytest.raises(InputError, match='kind="features"'):
        jaxcore.evaluate(loader(ROWS), model=net, **ONE)


def test_a_loader_needs_a_module_and_labels():
    with pytest.raises(InputError, match="must be that PyTorch module"):
        jaxcore.evaluate(loader(ROWS), **BY_COLOUR)
    with pytest.raises(InputError, match="has no labels"):
        jaxcore.evaluate(torch.utils.data.DataLoader(tensors(ROWS).tensors[0]), model=network(), **ONE)


@slow
def test_a_comparison_of_a_shuffling_loader_and_a_site_with_corruption(tmp_path):
    models = {"a": network(), "b": network(scale=6.0)}
    both = jaxcore.evaluate(loader(ROWS, shuffle=True), model=models, **ONE).studies
    np.testing.assert_allclose(both["a"][0].run.logits, 2 * both["b"][0].run.logits, atol=1e-5)
    quick_site(loader(ROWS), model=network(), out=tmp_path / "site", corrupt="noise", **ONE)
    assert (tmp_path / "site" / "shift.html").exists()
