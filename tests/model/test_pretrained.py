"""What the kinds of transformers' checkpoints share: every command, and every refusal before the long run."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import jaxcore
from jaxcore.errors import InputError
from jaxcore.model.loading import load_model
from jaxcore.model.options import ModelOptions
from tests.support import slow
from tests.support.checkpoints import (
    CROPPED,
    VISION,
    edit,
    save,
    save_dino,
    save_vit,
    save_zero_shot,
    torch,
    transformers,
)
from tests.support.networks import COLOURS, QUICK

SAVERS = {"my-vit": save_vit, "my-dino": save_dino, "my-clip": save_zero_shot}
STEPS = ["--size", 16, "--crop", 1, "--mean", 0.5, "--deviation", 0.5]


@pytest.fixture
def logits(run, photos):
    """Run a model, and expect no store if it `fails`."""

    def invoke(model, *flags, fails=None):
        result = run("logits", photos(COLOURS), "--out", "store", "--model", model, *flags, fails=fails)
        assert Path("store").exists() != bool(fails)
        return result.stderr

    return invoke


@slow
@pytest.mark.parametrize("model", SAVERS)
def test_every_command(model, run, photos):
    SAVERS[model](model)
    given = [photos(COLOURS, each=20), "--model", model]
    assert "Warning: " + model not in run("evaluate", *given).stderr
    new = photos(COLOURS, each=5, name="new", seed=1)
    shifts = ["--corrupt", "blur", "--shifted", f"new={new}", "--store", "store", *QUICK]
    audit = json.loads(run("evaluate", *given, *shifts, "--save-predictor", "p", "--json").stdout)
    assert audit["calibration_examples"] + audit["test_examples"] == (42 if model == "my-dino" else 60)
    assert [row["name"] for row in audit["shifted"]] == ["clean", "blur", "blur", "blur", "new"]
    # Each command finds the model again, and gives the new pictures the same sets.
    sets = json.loads(run("predict", "p", new, "--json").stdout)["summary"]
    tested = json.loads(run("evaluate", new, "--load-predictor", "p", "--json").stdout)
    assert sets["mean_size"] == pytest.approx(tested["mean_size"]) == audit["shifted"][-1]["mean_size"]
    assert json.loads(run("monitor", "p", new, "--state", "state", "--json").stdout)["examples"] == 15
    run("build", *given, *shifts, "--out", "site", "--no-plots")
    assert model in Path("site/index.html").read_text("utf-8")
    assert str(Path.cwd()) not in Path("site/index.html").read_text("utf-8")
    run("export", "p", "--out", "rule")
    run("export", "p", "--out", "rule", "--onnx", fails="cannot carry")
    run("build", *given, "--out", "other", "--try-it", fails="cannot carry")
    assert not Path("other.store").exists()


@slow
def test_the_three_kinds_are_compared_on_the_same_examples(run, photos):
    flags = [word for name, saver in SAVERS.items() if saver(name) for word in ("--model", name)]
    audits = json.loads(run("evaluate", photos(COLOURS, each=20), *flags, *QUICK, "--json").stdout)["audits"]
    counts = [(one["model"], one["calibration_examples"] + one["test_examples"]) for one in audits]
    assert counts == [(name, 42) for name in SAVERS]


@pytest.mark.parametrize("library", ["torch", "transformers"])
def test_a_missing_extra_is_named(library, logits, monkeypatch):
    save_vit()
    monkeypatch.setitem(sys.modules, library, None)
    logits("my-vit", fails='pip install "conformal-lens[transformers]"')


@pytest.mark.parametrize(
    ("config", "needs_the_extra"),
    [
        ({"model_type": "detr", "architectures": ["DetrForObjectDetection"]}, False),
        ({"model_type": "detr", "architectures": ["DetrModel"], "backbone": "resnet50"}, False),
        ({"model_type": "segformer", "architectures": ["SegformerForSemanticSegmentation"]}, False),
        ({"model_type": "bert", "architectures": ["BertModel"], "vocab_size": 9}, False),
        ({"model_type": "bert", "architectures": ["BertForSequenceClassification"]}, False),
        ({"model_type": "blip", "architectures": ["BlipModel"], "text_config": {}}, False),
        ({"model_type": "bert", "architectures": ["BertModel"]}, True),
    ],
)
def test_a_model_of_another_task_is_refused_by_its_config(config, needs_the_extra, logits, monkeypatch):
    Path("other").mkdir()
    Path("other/config.json").write_text(json.dumps(config))
    if not needs_the_extra:
        monkeypatch.setitem(sys.modules, "transformers", None)
    logits("other", fails=f"is a {config['architectures'][0]}, which does not give a picture one class")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architectures": None}, 'has no "architectures"'),
        ({"architectures": ["NewForImageClassification"]}, "has no class NewForImageClassification"),
        ({"hidden_size": "wide"}, "its config cannot be loaded"),
        ({"quantization_config": {"quant_method": "bitsandbytes"}}, "is quantized"),
        ({"num_hidden_layers": 2}, "missing or have another shape: vit."),
        ({"id2label": {"0": "a", "1": "b"}, "label2id": None}, "another shape: classifier.bias"),
    ],
)
def test_a_config_that_does_not_fit_is_named(changes, message, logits):
    save_vit()
    edit("my-vit/config.json", **changes)
    logits("my-vit", fails=message)


def test_a_head_is_never_left_random_and_a_cut_file_is_named(logits):
    save_vit()
    file = Path("my-vit/model.safetensors")
    save_file({name: x for name, x in load_file(file).items() if "classifier" not in name}, "bare")
    Path("bare").replace(file)
    logits("my-vit", fails="classifier.bias, classifier.weight")
    file.write_bytes(file.read_bytes()[:-50])
    logits("my-vit", fails="my-vit: its weights cannot be loaded")


@pytest.mark.parametrize(
    ("file", "auto_class"),
    [("config.json", "AutoModelForImageClassification"), ("preprocessor_config.json", "AutoImageProcessor")],
)
def test_a_repositorys_code_is_never_run(file, auto_class, logits):
    save_vit()
    Path("my-vit/custom.py").write_text("open('ran', 'w').close()")
    edit(f"my-vit/{file}", auto_map={auto_class: "custom.Custom"})
    logits("my-vit", fails="never run")
    assert not Path("ran").exists()


def test_a_pickle_is_never_loaded_and_the_advice_works(logits, monkeypatch):
    network = save_vit()
    torch.save(network.state_dict(), "my-vit/pytorch_model.bin")
    Path("my-vit/model.safetensors").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(torch, "load", lambda *_, **__: pytest.fail("A pickle was loaded."))
        for model in ("my-vit", "my-vit/pytorch_model.bin"):
            logits(model, fails="a pickle can run code, so it is never loaded. If you trust the model")
        index = {"weight_map": dict.fromkeys(network.state_dict(), "pytorch_model.bin")}
        Path("my-vit/model.safetensors.index.json").write_text(json.dumps(index))
        logits("my-vit", fails="its weights cannot be loaded")
    Path("my-vit/model.safetensors.index.json").unlink()
    transformers.AutoModelForImageClassification.from_pretrained("my-vit", use_kernels=False).save_pretrained(
        "my-vit"
    )
    logits("my-vit")


def test_a_config_chooses_neither_kernels_nor_files(run, photos):
    save_vit()
    plain = jaxcore.run_images(folder := photos(COLOURS), "my-vit")
    edit("my-vit/config.json", attn_implementation="unheard-of", transformers_weights="adapter_model.bin")
    np.testing.assert_array_equal(jaxcore.run_images(folder, "my-vit").logits, plain.logits)


@pytest.mark.parametrize(
    ("processor", "steps", "cause"),
    [
        ("ViT", {"size": {"height": 16, "width": 24}}, "only squares are supported"),
        ("ViT", {"size": {"shortest_edge": 16}}, "one square of RGB pixels"),
        ("ViT", {"size": 16, "resample": 4}, "4 is missing or unknown"),
        ("Bit", CROPPED | {"do_resize": False}, "its pixels are not those of a resize"),
        ("Perceiver", {"size": 16, "crop_size": 20}, ""),
    ],
)
def test_a_processor_that_cannot_be_followed_is_refused_until_flags_stand_in(processor, steps, cause, logits):
    save_vit(processor=processor, steps=steps)
    assert cause in logits("my-vit", fails="my-vit: its image processor cannot be followed")
    assert "assumed" not in logits("my-vit", *STEPS)


def test_a_processor_has_the_librarys_defaults_wherever_it_is_saved(run):
    save_dino()
    file = Path("my-dino/preprocessor_config.json")
    settings = {"feature_extractor_type": "BitFeatureExtractor", "size": 32, "crop_size": 16}
    file.write_text(json.dumps(settings))
    recipe = load_model(ModelOptions("my-dino")).recipe
    assert (recipe.crop, recipe.interpolation) == (0.5, "bicubic")
    assert recipe.mean == pytest.approx(transformers.image_utils.OPENAI_CLIP_MEAN)
    file.unlink()
    file.with_name("processor_config.json").write_text(json.dumps({"image_processor": settings}))
    assert load_model(ModelOptions("my-dino")).recipe == recipe
    assert load_model(ModelOptions("my-dino", crop=1.0)).recipe == recipe._replace(crop=1.0)


def test_without_a_processor_the_steps_are_assumed_and_that_is_said(run, photos):
    save("bare", "ViTModel", processor=None, **VISION)
    found = jaxcore.run_images(photos(COLOURS), "bare")
    assert (found.recipe.size, [note.subject for note in found.notes]) == (16, [("bare",)])
    with pytest.raises(InputError, match="failed on images of 24 pixels"):
        jaxcore.run_images("photos", "bare", size=24)
