"""A PyTorch module as the model, against a plain loop."""

import copy
from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from jaxcore.model.kinds import function
from jaxcore.model.loading import model_of
from jaxcore.model.model import Given
from jaxcore.model.options import ModelOptions
from tests.support import slow
from tests.support.networks import COLOURS, QUICK, pixels_of

torch = pytest.importorskip("torch")
nn = torch.nn
MEAN, DEVIATION = (0.4, 0.5, 0.6), (0.2, 0.3, 0.4)
SETTINGS = {"class_names": COLOURS, "size": 8, "crop": 1.0, "mean": MEAN, "deviation": DEVIATION}


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.body = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.5))
        self.head, self.gain = nn.Linear(144, 3), 5
        self.body(torch.randn(16, 3, 8, 8) + 1)

    def forward(self, x):
        return self.gain * self.head(self.body(x).view(len(x), -1)).squeeze()


def plain_loop(net, folder, names):
    net, pixels = copy.deepcopy(net).eval(), torch.tensor(pixels_of(folder, names))
    images = ((pixels / 255 - torch.tensor(MEAN)) / torch.tensor(DEVIATION)).permute(0, 3, 1, 2)
    with torch.no_grad():
        rows = [net(one[None].contiguous().to(net.head.weight.dtype)) for one in images]
    return torch.stack(rows).float().numpy()


@slow
@pytest.mark.parametrize(("dtype", "most"), [("float32", 1e-5), ("float64", 1e-5), ("bfloat16", 0.1)])
def test_a_module_gives_the_logits_of_a_plain_loop_and_is_left_as_it_was(dtype, most, photos):
    folder, net = photos(COLOURS, each=3), Net().to(getattr(torch, dtype))
    net.head.eval()
    modes, tensors = [part.training for part in net.modules()], copy.deepcopy(net.state_dict())
    found = jaxcore.run_images(folder, net, **SETTINGS)
    np.testing.assert_allclose(found.logits, plain_loop(net, folder, found.names), atol=most)
    assert [part.training for part in net.modules()] == modes
    torch.testing.assert_close(net.state_dict(), tensors, rtol=0, atol=0)
    assert (found.recipe.title, found.recipe.runtime) == ("Net", "torch")


def test_a_module_that_fails_is_named_and_left_in_training(photos):
    net = Net()
    with pytest.raises(InputError, match=r"Net failed on images of 9 pixels: RuntimeError.*size="):
        jaxcore.run_images(photos(COLOURS), net, **SETTINGS | {"size": 9})
    assert all(part.training for part in net.modules())


def test_a_store_follows_a_modules_tensors_and_answers(photos, tmp_path):
    folder, net = photos(COLOURS), Net()

    def recipe():
        found = jaxcore.run_images(folder, net, store=tmp_path / "store", **SETTINGS)
        np.testing.assert_allclose(found.logits, plain_loop(net, folder, found.names), atol=1e-5)
        return found.recipe

    first = recipe()
    assert recipe().key == model_of(first, Net()).recipe.key == first.key
    net.head.bias.data[0] += 1e-6
    retrained = recipe()
    net.gain = 6
    assert len({first.key, retrained.key, recipe().key}) == 3
    with pytest.raises(InputError, match="other code or weights than Net"):
        model_of(retrained, net)
    with pytest.raises(InputError, match="never runs code by itself"):
        model_of(first)


def test_a_module_in_a_file_serves_the_commands(run, photos):
    Path("mine.py").write_text(
        f"from tests.model.kinds.test_torch_module import Net\nnet = Net()\nnet.classes = {COLOURS}"
    )
    flags = ["--size", 8, "--crop", 1, "--mean", "0.4,0.5,0.6", "--deviation", "0.2,0.3,0.4", *QUICK]
    run("evaluate", photos(COLOURS, each=10), "--model", "mine.py:net", *flags, "--save-predictor", "p")
    run("predict", "p", "photos/red/0.png", fails="--model mine.py:net")
    assert "credibility" in run("predict", "p", "photos/red/0.png", "--model", "mine.py:net").stdout
    (answer,) = jaxcore.predict(jaxcore.Predictor.load("p"), ["photos/red/0.png"], model=Net())
    assert answer["name"] == str(Path("photos/red/0.png"))


def test_the_advice_for_a_pickle_works(run, photos):
    folder, net = photos(COLOURS), Net()
    net.head.bias.data += 1
    torch.save(net.state_dict(), "net.pt")
    Path("names.txt").write_text("\n".join(COLOURS))
    command = ["logits", folder, "--out", "store", "--class-names", "names.txt", "--size", 8, "--crop", 1]
    command += ["--mean", "0.4,0.5,0.6", "--deviation", "0.2,0.3,0.4", "--model"]
    run(*command, "net.pt", fails="builds it as `net` and loads its weights, and give --model mine.py:net")
    Path("mine.py").write_text(
        "from tests.model.kinds.test_torch_module import Net, torch\n"
        "net = Net()\nnet.load_state_dict(torch.load('net.pt'))"
    )
    run(*command, "mine.py:net")
    found = Store(Path("store")).load()
    np.testing.assert_allclose(found.logits, plain_loop(net, folder, found.names), atol=1e-5)


def test_a_module_that_looks_at_its_batch_gets_each_image_alone(photos):
    folder, net = photos(COLOURS), Net()
    net.body[1] = nn.BatchNorm2d(4, track_running_stats=False)
    found = jaxcore.run_images(folder, net, **SETTINGS)
    np.testing.assert_allclose(found.logits, plain_loop(net, folder, found.names), atol=1e-4)


def test_a_module_that_was_calibrated_as_a_function_is_loaded_as_one_again():
    class TakesBytes(nn.Module):
        def forward(self, pixels):
            return torch.tensor(pixels.mean(axis=(1, 2)) / 20)

    recipe = function.KIND.load(Given("", TakesBytes()), ModelOptions(size=8, crop=1.0)).recipe
    assert model_of(recipe, TakesBytes()).recipe == recipe
