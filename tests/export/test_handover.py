"""An exported folder runs with NumPy, Pillow and ONNX Runtime alone, and answers as `predict` does."""

import json
import subprocess
import sys
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import jaxcore
from tests.support import contents, seeded, slow, small_groups
from tests.support.networks import write_onnx

CLASSES = ["red", "green", "*blue* <b>"]
pytestmark = small_groups


@pytest.fixture
def bare(tmp_path):
    """Run the script in a Python that can import only the three packages."""
    (packages := tmp_path / "packages").mkdir()
    for found in map(metadata.distribution, ("numpy", "pillow", "onnxruntime")):
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            (packages / top).symlink_to(found.locate_file(top))

    def script(*arguments):
        line = [sys.executable, "-S", "-B", "rule/predict.py", *map(str, arguments)]
        return subprocess.run(line, env={"PYTHONPATH": str(packages)}, capture_output=True, encoding="utf-8")

    return script


@pytest.fixture
def pictures(run):
    """Noisy pictures, whose classes overlap."""
    rng = np.random.default_rng(0)
    for number in range(240):
        Path("photos", str(label := number % 3)).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(60, size=(20, 27, 3)) + rng.integers(70, size=3) + 60 * np.eye(3)[label]
        Image.fromarray(np.uint8(pixels)).save(f"photos/{label}/{number}.png")
    write_onnx(Path("net.onnx"), ["n", 3, 8, 8], 12 * np.eye(3))
    return jaxcore.run_images(
        "photos", "net.onnx", crop=0.8, mean=0, deviation=1, class_names=["0", "1", "2"]
    )


def awkward_photos():
    rng, exif = np.random.default_rng(1), Image.Exif()
    exif[0x0112] = 6
    noise = lambda *shape: Image.fromarray(rng.integers(256, size=shape, dtype=np.uint8))  # noqa: E731
    noise(31, 17, 3).save("turned.jpg", exif=exif)
    noise(20, 20, 4).save("translucent.png")
    noise(3, 200, 3).save("strip.png")
    noise(20, 30, 3).convert("CMYK").save("print.jpg")
    Image.fromarray(rng.integers(2**16, size=(20, 20), dtype=np.uint16)).save("deep.png")
    Path("copy.png").write_bytes(Path("strip.png").read_bytes())
    for number in range(20):
        noise(5, 4, 3).save(f"plain{number}.png")
    return sorted(path.name for path in Path().glob("*.??g"))


@slow
@pytest.mark.parametrize(
    ("how", "group"),
    [
        ({"score": "aps", "predictor": "marginal", "smoothed": True, "seed": 7}, None),
        ({"score": "saps", "predictor": "class-conditional", "within": "site", "max_error": 0.4}, "a"),
    ],
)
def test_the_script_answers_as_predict_does(how, group, pictures, bare):
    pictures = replace(pictures, meta={"site": ["a", "b"] * 120})
    fitted = jaxcore.evaluate(pictures, epsilon=0.2, **how).predictor()
    fitted.export("rule", onnx=True)
    files, flags = awkward_photos(), ["--group", group] if group else []
    done = bare(*files, *flags, "--json")
    assert not done.stderr
    expected = jaxcore.predict(fitted, files, groups=group)
    assert len({len(one["set"]) for one in expected}) > 1
    for line, one in zip(done.stdout.splitlines(), expected, strict=True):
        found = json.loads(line)
        assert found.pop("p_values") == pytest.approx(one["p_values"], abs=1e-6)
        assert [label["name"] for label in found.pop("set")] == [label["name"] for label in one["set"]]
        assert found == {key: one[key] for key in ("name", "accepted", "top") if key in one}
    assert "--group" in bare(files[0], *([] if group else ["--group", "a"])).stderr


@slow
def test_the_folder_explains_itself_and_refuses_what_is_wrong(pictures, bare):
    fitted = jaxcore.conformalize(pictures.logits, pictures.labels, class_names=CLASSES, epsilon=0.05)
    fitted = replace(fitted, **pictures.origin).aimed(class_epsilon={"red": 0.001})
    fitted.export("rule", onnx=True)
    text = Path("rule/README.md").read_text("utf-8")
    for words in ("For each class", "95% of", "red, the promise is 99.9%", "in every set", "240 labelled"):
        assert words in text
    assert (r"| \*blue\* \<b\> | 80 |" in text, str(Path.cwd()) in text) == (True, False)
    assert bare("photos/0/0.png").stdout.startswith("photos/0/0.png\n  p = ")
    assert bare("net.onnx").stderr == "Error: net.onnx is not an image, or is damaged.\n"
    Path("rule/model.onnx").write_bytes(Path("net.onnx").read_bytes())
    assert "not the network that was calibrated" in bare("photos/0/0.png").stderr

    fitted.aimed(epsilon=0.5).export("rule", onnx=True)
    Path("rule/model.yours.onnx").unlink()
    assert "50% of" in Path("rule/README.md").read_text("utf-8")
    fitted.export("rule")
    assert set(contents("rule")) == {"rule.json", "conformal_rule.py", "conformal-rule.js", ".conformal-rule"}
    Path("rule/predict.py").write_text("mine")
    with pytest.raises(jaxcore.InputError, match=r"predict\.py exists"):
        fitted.export("rule", onnx=True)
    fitted.export("rule")
    assert Path("rule/predict.py").read_text() == "mine"


@pytest.mark.parametrize("out", ["rule", "."])
@pytest.mark.parametrize("recorded", [True, False])
def test_an_export_keeps_what_was_edited_and_nothing_else(out, recorded, run):
    def kept():
        return {name: content for name, content in contents(out).items() if ".yours" in name}

    fitted = jaxcore.conformalize(*seeded(100, 3), predictor="marginal")
    rule, script, reader = fitted.export(out)
    if not recorded:  # as the first release left it
        Path(out, ".conformal-rule").unlink()
    original = reader.read_bytes()
    reader.write_bytes(original + b"# mine\n")
    script.write_bytes(script.read_bytes().replace(b"\n", b"\r\n"))
    for epsilon in (0.2, 0.3):
        fitted.aimed(epsilon=epsilon).export(out)
        assert (kept(), reader.read_bytes()) == (
            {"conformal_rule.yours.py": original + b"# mine\n"},
            original,
        )
    reader.write_bytes(b"again")
    rule.write_bytes(edited := rule.read_bytes().replace(b'"0.3"', b'"0.05"'))
    fitted.export(out)
    assert sorted(kept().values()) == sorted([original + b"# mine\n", b"again", edited])


def test_an_export_follows_links(run):
    fitted = jaxcore.conformalize(*seeded(100, 3), predictor="marginal")
    rule = fitted.export("rule")[0]
    rule.rename("served.json")
    rule.symlink_to("../served.json")
    fitted.aimed(epsilon=0.25).export("rule")
    assert (rule.is_symlink(), json.loads(Path("served.json").read_text())["target"]["epsilon"]) == (
        True,
        "0.25",
    )
