"""A PyTorch module as the model, against a plain loop."""

import copy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from jaxcore.model.kinds import function
from jaxcore.model.loading import load_model, model_of
from jaxcore.model.model import Given
from jaxcore.model.options import ModelOptions
from tests.support import ROOT, seeded, slow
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


def test_a_module_that_gives_embeddings_gets_a_head(photos):
    net = nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten())
    found = jaxcore.run_images(photos(COLOURS), net, classes="own", **SETTINGS)
    assert (found.head.weights.shape, found.classes.names, found.top1) == ((48, 3), COLOURS, 1)
    assert model_of(found.recipe, net).recipe == found.recipe


SWITCHES = """
import torch
from jaxcore.model.kinds.torch_module import _tf32

backends = torch.backends
{setting}

def now():
    return [one.fp32_precision for one in (backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul)]

for allowed in (False, True):
    before = [value == "tf32" for value in now()]
    with _tf32(allowed):
        assert [value == "tf32" for value in now()] == [allowed] * 3, now()
    assert [value == "tf32" for value in now()] == before, now()
assert {afterwards}
"""


@slow
@pytest.mark.parametrize(
    ("setting", "afterwards"),
    [
        ("backends.cuda.matmul.allow_tf32 = True", "backends.cuda.matmul.allow_tf32"),
        ("backends.fp32_precision = 'tf32'", "backends.set_flags('ieee') and now()[2] == 'ieee'"),
        ("backends.cudnn.conv.fp32_precision = 'ieee'", "now()[:2] == ['ieee', 'tf32']"),
    ],
)
def test_tf32_is_set_and_put_back_whichever_switch_the_caller_used(setting, afterwards):
    """In a process of its own, as the switches cannot be unset. They can be read without a GPU."""
    script = SWITCHES.format(setting=setting, afterwards=afterwards)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("precision", "dtype"), [("bfloat16", "float32"), ("float32", "bfloat16")])
def test_a_predictor_in_bfloat16_allows_for_other_kernels_but_not_for_other_code(
    precision, dtype, monkeypatch
):
    torch.manual_seed(0)
    layers = [part for inputs in (3, *[64] * 8) for part in (nn.Conv2d(inputs, 64, 3, 1, 1), nn.ReLU())]
    net = nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 64, 3))
    for weights in (one for one in net.parameters() if one.ndim > 1):
        nn.init.kaiming_normal_(weights)
    recipe = load_model(ModelOptions(net.to(getattr(torch, dtype)), size=8, precision=precision)).recipe
    # Other kernels add in another order. This rounds each half of a convolution's sum by itself.
    convolve = torch.nn.functional.conv2d

    def in_halves(x, weights, bias, *more):
        return convolve(x[:, :2], weights[:, :2], bias, *more) + convolve(
            x[:, 2:], weights[:, 2:], None, *more
        )

    monkeypatch.setattr(torch.nn.functional, "conv2d", in_halves)
    elsewhere = load_model(ModelOptions(net, size=8, precision=precision)).recipe
    assert np.abs(np.subtract(elsewhere.fingerprint, recipe.fingerprint)).max() > 3e-3
    assert model_of(recipe, net).recipe == recipe
    net[1] = nn.Tanh()
    with pytest.raises(InputError, match="other code or weights"):
        model_of(recipe, net)


class OnGpu(torch.Tensor):
    """Like a tensor on a GPU, it gives NumPy its values only after `cpu`."""

    def numpy(self, **_):
        raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu()")

    def __array__(self, *_, **__):
        return self.numpy()

    def cpu(self):
        return self.as_subclass(torch.Tensor)


def test_tensors_on_a_gpu_are_taken_as_logits_and_labels():
    logits, labels = seeded(200, 3)
    far_logits, far_labels = (torch.tensor(values).as_subclass(OnGpu) for values in (logits, labels))
    expected = jaxcore.conformalize(logits, labels).p_values(logits)
    for given in (far_logits.requires_grad_(), list(far_logits)):
        np.testing.assert_array_equal(jaxcore.conformalize(given, far_labels).p_values(given), expected)
    method = {"score": "negprob", "predictor": "marginal"}
    np.testing.assert_array_equal(jaxcore.evaluate(far_logits, far_labels, **method).run.logits, logits)
