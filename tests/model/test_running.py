"""No network runs twice on one picture, and none gets the results of another."""

import functools
import os
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from PIL import Image

import jaxcore
from jaxcore.data.images import reading
from jaxcore.data.listing import list_images
from jaxcore.data.source import Source
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from jaxcore.model import identity, running
from jaxcore.model.loading import load_model
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from tests.support import ROOT, slow
from tests.support.networks import COLOURS, QUICK, SMALL, colour, write_onnx

HOW = {"class_names": COLOURS, **SMALL}
SITE = [*QUICK, "--no-plots", "--resplits", 5]
# Only a black picture shows the setting: no test pattern does, and hardly a sample.
HELPER = """
import functools
import numpy as np
LIFT = 1
KINDS = {"a", "b", "c", "d"}
def lifted(pixels):
    return pixels.mean(axis=(1, 2)) / 20 + LIFT * len(KINDS) * (pixels.max(axis=(1, 2)) == 0)
"""


@pytest.fixture
def ran(monkeypatch):
    """A function that says how many pictures went through any network since it was last asked."""
    batches, rows = [], Model._rows
    monkeypatch.setattr(Model, "_rows", lambda model, batch: batches.append(len(batch)) or rows(model, batch))

    def count():
        total = sum(batches)
        batches.clear()
        return total

    return count


@pytest.fixture
def folder(photos, run):
    """Sixty pictures, of which one is black."""
    Image.new("RGB", (48, 40)).save(photos(COLOURS, each=20) / "red" / "0.png")
    return Path("photos")


def known_as(code):
    return identity.identity(load_model(ModelOptions(code, **SMALL)))


@slow
def test_every_command_shares_the_results(run, folder, photos, engine, ran):
    run("evaluate", folder, *QUICK, "--save-predictor", "p.npz")
    assert ran() == 60
    run("build", folder, "--out", "site", *SITE)
    run("evaluate", shutil.copytree(folder, "moved"), "--load-predictor", "p.npz")
    run("predict", "p.npz", folder)
    run("monitor", "p.npz", folder / "red" / "1.png", "--state", "state")
    jaxcore.run_images(folder, engine.model())
    assert ran() == 0
    photos(COLOURS, each=10, name="winter", seed=1)
    run("predict", "p.npz", "winter")
    assert ran() == 30
    shifts = ["--shifted", "cold=winter", "--corrupt", "noise", *QUICK, "--json"]
    first = run("evaluate", folder, *shifts).stdout
    damaged = ran()
    assert damaged > 0
    assert (run("evaluate", folder, *shifts).stdout, ran()) == (first, 0)
    run("evaluate", folder, *shifts, "--seed", 1)
    assert ran() == damaged, "another seed is other noise"


def test_a_store_from_the_cache_is_whole_and_needs_no_decoding(run, folder, engine, ran, monkeypatch):
    run("logits", folder, "--out", "first")
    monkeypatch.setattr(reading, "decode", None)
    assert "The cache had the results of 60 of 60" in run("logits", folder, "--out", "second").stderr
    shutil.rmtree(Path(os.environ["CONFORMAL_LENS_CACHE"], "results"))
    first, second = (Store(Path(name)).load() for name in ("first", "second"))
    assert (ran(), first.logits.tobytes(), first.looks.tobytes()) == (
        60,
        second.logits.tobytes(),
        second.looks.tobytes(),
    )


def test_another_recipe_device_or_library_runs_again(folder, engine, ran, monkeypatch):
    def count(model):
        jaxcore.run_images(folder, model)
        return ran()

    def on(device):
        return replace(engine.model().backbone, device=device)

    assert [count(on(device)) for device in ("CPU (2 cores)", "CPU (1 core)", "H100")] == [60, 0, 60]
    for changes in ({"weights": "other"}, {"size": 16}, {"mean": (0, 0, 0)}, {"precision": "bfloat16"}):
        assert count(engine.model(**changes)) == 60
    monkeypatch.setattr(identity, "_software", lambda: "a newer Pillow")
    assert count(on("H100")) == 60


def test_copies_run_once_and_each_is_answered(folder, engine, ran):
    fitted = jaxcore.conformalize(jaxcore.run_images(folder, engine.model()), predictor="marginal")
    for name in ("a.png", "b.png"):
        Image.new("RGB", (9, 9), "red").save(name)
    ran()
    a, b = jaxcore.predict(fitted, ["a.png", "b.png"], model=engine.model())
    assert (ran(), a["p_values"], b["name"]) == (1, b["p_values"], "b.png")


def test_work_is_kept_as_it_goes_and_when_it_stops(folder, engine, ran, monkeypatch):
    model = engine.model().backbone
    images = list_images(Source(folder)).images
    monkeypatch.setattr(running, "WRITE_SECONDS", 0)
    first = running.answers(model, images[:4], set())
    assert all(next(first).pixels is not None for _ in range(4))
    assert [read.pixels for read in running.answers(model, images[:4], set())] == [None] * 4
    first.close()
    monkeypatch.setattr(running, "WRITE_SECONDS", 1000)
    (folder / "red" / "9.png").write_text("the last, and no picture")
    with pytest.raises(InputError, match="not an image"):
        jaxcore.run_images(folder, model)
    ran()
    jaxcore.run_images(folder, model, skip_unreadable=True)
    assert ran() == 0


@pytest.mark.parametrize("unsure", [False, True])
def test_the_sample_and_the_steps_tried_on_it_run_once(unsure, folder, ran, monkeypatch):
    """If the test patterns leave the kind of outputs unsure, the sample settles that too."""
    write_onnx("net.onnx", ["n", 3, 8, 8], np.eye(3), last="Softmax")
    if unsure:
        from jaxcore.model import outputs

        def doubt(rows, *more, kind=outputs.output_kind):
            if len(rows) == outputs.PROBES and more[1:]:
                raise InputError("in doubt")
            return kind(rows, *more)

        monkeypatch.setattr(outputs, "output_kind", doubt)
    first = jaxcore.run_images(folder, "net.onnx", class_names=COLOURS)
    assert (ran(), first.recipe.kind) == (60, "probabilities")
    np.testing.assert_allclose(np.exp(first.logits).sum(axis=1), 1, rtol=1e-5)
    # With the classes in another order, every other step is tried.
    for repeats in (False, True):
        jaxcore.run_images(
            folder, "net.onnx", class_names=["green", "red", "blue"], mean=0.4, deviation=0.2, crop=1
        )
        assert (ran() == 0) == repeats


def test_a_function_runs_again_on_only_a_few_witnesses(folder, ran):
    first = jaxcore.run_images(folder, colour, **HOW)
    assert ran() == 60
    np.testing.assert_array_equal(jaxcore.run_images(folder, colour, **HOW).logits, first.logits)
    assert ran() == running.WITNESSES
    jaxcore.predict(jaxcore.conformalize(first, predictor="marginal"), folder, model=colour)
    assert ran() == running.WITNESSES
    jaxcore.run_images(folder, colour, batch_size=1, **HOW)
    assert ran() == 60, "its answers may depend on the batch"


@pytest.mark.parametrize(
    "source",
    [
        "from helper import lifted\ndef predict(pixels): return lifted(pixels)",
        "import helper\npredict = lambda pixels: helper.lifted(pixels)",
        "def predict(pixels):\n    import helper\n    return helper.lifted(pixels)",
    ],
)
def test_an_edit_to_a_helper_that_changes_one_picture_is_seen(source, folder, ran, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(source)

    def black(helper):
        Path("helper.py").write_text(helper)
        try:
            found = jaxcore.run_images(folder, "mine.py:predict", **HOW)
        finally:
            del sys.modules["helper"]
        return found.logits[found.names.index("red/0.png"), 0], ran()

    edits = [HELPER, HELPER, HELPER.replace("LIFT = 1", "LIFT = 2"), HELPER.replace("+ LIFT", "- LIFT")]
    assert list(map(black, edits)) == [(4, 60), (4, running.WITNESSES), (8, 60), (-4, 60)]


def lifted(pixels, lift):
    return colour(pixels) + lift * (pixels.max(axis=(1, 2)) == 0)


def in_a_class(lift):
    class Net:
        @staticmethod
        @functools.cache
        def setting():
            return lift

        @property
        def lift(self):
            return self.setting()

        def __call__(self, pixels):
            return lifted(pixels, self.lift)

    return Net()


def in_a_module(lift, hook=False):
    torch = pytest.importorskip("torch")

    class Net(torch.nn.Module):
        def forward(self, x):
            return x.mean((2, 3)) + self.lift * (x.std() == 0)

    net = Net()
    net.lift = 0 if hook else torch.tensor(lift)  # no parameter or buffer, so it is not in the state_dict
    if hook:
        net._forward_hooks[0] = lambda _, x, y: y + lift * (x[0].std() == 0)
    return net


@pytest.mark.parametrize(
    "make",
    [
        lambda lift: lambda pixels: lifted(pixels, lift),
        lambda lift: lambda pixels, by=SimpleNamespace(lift=np.full(3, lift)): lifted(pixels, by.lift),  # noqa: B008
        lambda lift: functools.update_wrapper(functools.partial(lifted, lift=lift), lifted),
        lambda lift: jax.jit(lambda pixels: lifted(pixels, lift)),
        lambda lift: in_a_class(lift).__call__,
        in_a_class,
        pytest.param(in_a_module, marks=slow),
        pytest.param(functools.partial(in_a_module, hook=True), marks=slow),
    ],
)
def test_code_is_known_by_what_neither_its_source_nor_the_test_patterns_show(make):
    assert len({load_model(ModelOptions(make(lift), **SMALL)).recipe.key for lift in (1, 2)}) == 1
    assert None is not known_as(make(1)) == known_as(make(1)) != known_as(make(2))


def test_code_that_cannot_be_known_shares_nothing(folder, ran):
    lock = threading.Lock()

    def closed(pixels):
        with lock:
            return colour(pixels)

    def fussy(pixels):
        if len(pixels) == 4:
            raise ValueError("These are no photographs")
        return colour(pixels)

    for function in (closed, closed, fussy, fussy):
        jaxcore.run_images(folder, function, class_names=COLOURS, size=8, kind="logits")
        assert ran() == 60, "and the sample runs only once"


def test_a_change_behind_a_function_is_seen_by_the_witnesses(folder):
    def asks_a_file(pixels):
        is_photo = np.ptp(pixels.mean(axis=(1, 2)), axis=1, keepdims=True) > 150
        return colour(pixels) + np.load("bias.npy") * is_photo

    found = []
    for bias in (0, 0.01):
        np.save("bias.npy", [bias, 0, 0])
        found.append(jaxcore.run_images(folder, asks_a_file, **HOW))
    assert found[0].recipe.key == found[1].recipe.key
    assert np.isclose(found[1].logits[:, 0] - found[0].logits[:, 0], 0.01, atol=1e-4).sum() == 59


def test_a_librarys_network_is_known_by_an_answer_too(engine):
    """The same tensors with another pooling, as a config of timm can ask for."""
    model = engine.model(runtime="timm")
    other = replace(model, call=lambda pixels: 2 * model.call(pixels))
    assert identity.identity(model) == identity.identity(engine.model(runtime="timm"))
    assert identity.identity(model) != identity.identity(other)


@slow
def test_code_has_one_identity_in_every_process(tmp_path):
    pytest.importorskip("torch")
    net = "import torch\nnet = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(192, 3))\n"
    (tmp_path / "mine.py").write_text(HELPER + net + "for p in net.parameters(): p.data.fill_(0.1)")
    script = (
        "from jaxcore.model import identity, loading, options\n"
        f"for name in 'lifted', 'net': print(identity.identity(loading.load_model(options.ModelOptions("
        f"{str(tmp_path / 'mine.py')!r} + ':' + name, size=8))))"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
    assert first.count(b"in batches of") == 2


def test_a_faster_way_is_told_only_before_a_long_run(folder, engine, monkeypatch, caplog):
    images = list_images(Source(folder)).images

    def is_told(weights, long_from):
        model = replace(engine.model(weights=weights).backbone, faster="Try a bicycle.")
        monkeypatch.setattr(running, "LONG_RUN", long_from * model.recipe.size**2)
        caplog.clear()
        with caplog.at_level("INFO", "jaxcore"):
            list(running.answers(model, images, set(), announce=True))
        return "Try a bicycle." in caplog.messages

    assert [is_told("short", 61), is_told("long", 60)] == [False, True]
    assert not is_told("long", 60), "the cache has every result"
