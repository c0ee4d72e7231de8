"""The commands, end to end."""

import csv
import io
import json
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from scipy.special import softmax

import jaxcore
from jaxcore import calibration
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import split_dataset
from jaxcore.conformal.saving import TOLERANCE
from jaxcore.data.source import Source
from jaxcore.data.store import Store
from jaxcore.data.tables.outputs import read_dataset
from tests.support import seeded, slow

QUICK = ["--score", "negprob", "--predictor", "marginal"]


@pytest.fixture
def parts(run):
    calibrating, testing = seeded(1500, 30), seeded(400, 30, seed=1)
    for name, (logits, labels) in (("cal.npz", calibrating), ("test.npz", testing)):
        np.savez(name, logits=logits, labels=labels)
    return calibrating, testing


def test_help_imports_nothing_heavy():
    code = """
import sys
from jaxcore.cli import main
main(['build', '--help'], standalone_mode=False)
print(*sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "saps" in printed
    assert not {"jax", "numpy", "flax", "matplotlib", "scipy", "tqdm"} & set(printed.split())


def test_version(run):
    assert run("--version").stdout.startswith("conformal-lens, version 0.")


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ([], {}),
        (
            ["--smoothed", "--no-randomize", "--temperature", 2, "--k-reg", 1],
            {"smoothed": True, "randomized": False, "temperature": 2, "k_reg": 1},
        ),
    ],
)
def test_evaluate_gives_what_the_api_gives(flags, settings, run, parts):
    found = json.loads(
        run("evaluate", "cal.npz", "--test", "test.npz", "--json", "--epsilon", 0.125, *flags).stdout
    )
    assert len(found["methods"]) == 20
    for row in found["methods"][:18]:
        own = {key: value for key, value in settings.items() if key != "k_reg" or row["score"] == "raps"}
        fitted = jaxcore.conformalize(*parts[0], row["score"], row["predictor"], **own)
        sets = np.asarray(fitted.sets(parts[1][0], 0.125))
        assert (row["coverage"], row["mean_size"]) == (
            sets[np.arange(400), parts[1][1]].mean(),
            sets.sum() / 400,
        )
    assert found["methods"][18]["mean_size"] == jaxcore.model_sets(parts[1][0], 0.125).sum() / 400


def test_evaluate_names_a_broken_promise_and_advises_no_method(run, parts):
    flags = ["evaluate", "cal.npz", "--score", "aps", "--score", "negprob", "--test"]
    assert "smallest" not in run(*flags, "test.npz").stdout
    logits, labels = seeded(400, 30, seed=1, signal=0.5)
    np.savez("shifted.npz", logits=logits, labels=labels)
    assert "less than chance allows" in run(*flags, "shifted.npz").stdout
    assert "For 95% coverage, use --epsilon 0.05." in run(*flags, "test.npz", "--alpha", 0.95).stderr


def test_predict_keeps_the_audited_settings(run, parts):
    run("evaluate", "cal.npz", *QUICK, "--epsilon", 0.45, "--never-empty", "--save-predictor", "p.npz")
    fitted, new = jaxcore.Predictor.load("p.npz"), parts[1][0]
    assert not fitted.sets(new, never_empty=False).any(axis=1).all()
    for flags, epsilon, never_empty in [
        ([], 0.45, True),
        (["--allow-empty"], 0.45, False),
        (["--epsilon", 0.2], 0.2, True),
    ]:
        printed = run("predict", "p.npz", "test.npz", "--format", "csv", *flags).stdout
        sizes = fitted.sets(new, epsilon, never_empty=never_empty).sum(axis=1).tolist()
        assert [
            (int(row["size"]), float(row["epsilon"])) for row in csv.DictReader(io.StringIO(printed))
        ] == [(size, epsilon) for size in sizes]


def test_the_set_column_reads_back_whatever_the_names(run):
    names = ["a|b", "a", "b\\", "c"]
    np.savez(
        "z.npz", **dict(zip(("logits", "labels"), seeded(300, 4, signal=1), strict=True)), class_names=names
    )
    run("evaluate", "z.npz", *QUICK, "--save-predictor", "p")
    for row in csv.DictReader(io.StringIO(run("predict", "p", "z.npz", "--format", "csv").stdout)):
        found = next(csv.reader([row["set"]], delimiter="|", escapechar="\\"))
        assert found == [names[int(y)] for y in row["set_classes"].split()]


def test_a_predictor_replaces_only_a_predictor(run, parts):
    before = Path("cal.npz").read_bytes()
    for command in (["evaluate"], ["build", "--out", "site"]):
        run(*command, "cal.npz", "--save-predictor", "cal.npz", fails="cal.npz is not a saved predictor")
    assert Path("cal.npz").read_bytes() == before
    for score in ("ratio", "negprob"):
        run("evaluate", "cal.npz", "--score", score, *QUICK, "--save-predictor", "p.npz")
        assert jaxcore.Predictor.load("p.npz").scoring.score == score


@slow
def test_imagenet_thumbnails_come_with_a_warning(run, photos, engine):
    flags = ["build", photos(["tench", "goldfish"], each=10), *QUICK, "--no-plots", "--out", "one.html"]
    assert "may not be republished" in run(*flags).stderr
    assert "may not be republished" not in run(*flags, "--no-images").stderr
    assert Path("one.html").is_file()


def test_many_absent_images_take_one_line(run, photos, engine):
    present = [f"{label}/{number}.png,{label}" for label in ("tench", "goldfish") for number in range(4)]
    Path("labels.csv").write_text("\n".join(present + [f"gone{number}.png,tench" for number in range(500)]))
    flags = ["logits", photos(["tench", "goldfish"]), "--labels", "labels.csv", "--out", "store"]
    run(*flags, fails="nor are 499 more")
    assert "gone19.png and 480 more." in run(*flags, "--skip-unreadable").stderr


def test_probabilities_given_as_new_logits_are_refused(parts):
    probabilities = softmax(parts[1][0], axis=1)
    for sets in (jaxcore.conformalize(*parts[0]).sets, jaxcore.model_sets):
        with pytest.raises(ValueError, match="look like probabilities"):
            sets(probabilities)


def test_a_fitted_temperature_has_its_own_part(run, parts):
    split = split_dataset(read_dataset(Source(Path("cal.npz"))), Options(temperature="fit"))
    assert sorted(np.concatenate(split)) == list(range(1500))
    run("evaluate", "cal.npz", *QUICK, "--temperature", "fit", "--save-predictor", "p.npz")
    fitted, (logits, labels) = jaxcore.Predictor.load("p.npz"), parts[0]
    assert (
        fitted.scoring.temperature
        == calibration.fit_temperature(labels[split.tuning], logits[split.tuning]).temperature
    )
    assert (len(split.tuning), fitted.group_sizes[0]) == (240, 960)


def test_calibrate(run, parts):
    found = json.loads(run("calibrate", "cal.npz", "--test", "test.npz", "--json", "--bins", 10).stdout)
    (logits, labels), (new, truth) = parts
    assert found["temperature"] == pytest.approx(calibration.fit_temperature(labels, logits).temperature)
    for reading in ("top-label", "all-class"):
        expected = calibration.reliability(truth, new, 10, reading=reading, temperature=found["temperature"])
        assert found["after"][reading]["ece"] == pytest.approx(expected.ece)
    assert len(list(Path("calibration-figures").glob("*.png"))) == 5
    assert f"{found['before']['nll']:.4f}" in run("calibrate", "cal.npz", "--test", "test.npz").stdout


def test_predict_from_logits(run, parts):
    Path("names.txt").write_text("\n".join(f"=SUM({y})" for y in range(30)))
    run(
        "evaluate",
        "cal.npz",
        "--test",
        "test.npz",
        "--score",
        "aps",
        "--class-names",
        "names.txt",
        "--save-predictor",
        "p.npz",
    )
    fitted, new = replace(jaxcore.conformalize(*parts[0], "aps"), tolerance=TOLERANCE), parts[1][0]
    found = json.loads(run("predict", "p.npz", "test.npz", "--json").stdout)["predictions"]
    np.testing.assert_allclose([one["p_values"] for one in found], fitted.p_values(new), rtol=1e-6)
    np.testing.assert_allclose([one["confidence"] for one in found], fitted.confidence(new), rtol=1e-6)
    assert [sorted(y["class"] for y in one["set"]) for one in found] == [
        np.flatnonzero(row).tolist() for row in fitted.sets(new)
    ]
    rows = list(csv.DictReader(io.StringIO(run("predict", "p.npz", "test.npz", "--format", "csv").stdout)))
    assert [int(row["size"]) for row in rows] == fitted.sets(new).sum(axis=1).tolist()
    assert not any(cell.startswith("=") for row in rows for cell in (*row, *row.values()))
    assert (
        "999 calibration examples are needed"
        in run("predict", "p.npz", "test.npz", "--epsilon", 0.001).stderr
    )
    run("predict", "p.npz", "cat.png", fails="no model to run on cat.png")
    run("predict", "cal.npz", "test.npz", fails="cal.npz is not a saved predictor")


@pytest.mark.parametrize(
    ("classes", "flags"),
    [(["red", "green", "blue"], []), (["tench", "goldfish", "stingray"], ["--only-present-classes"])],
)
def test_predict_from_images(classes, flags, run, photos, engine):
    run("evaluate", photos(classes, each=20), *QUICK, *flags, "--save-predictor", "p.npz")
    dataset = Store(Path("photos.store")).load()
    dataset = dataset.only_present_classes() if flags else dataset
    answer = json.loads(run("predict", "p.npz", "photos", "--json").stdout)
    found = {one["name"]: one["p_values"] for one in answer["predictions"]}
    expected = jaxcore.Predictor.load("p.npz").p_values(dataset.logits)
    np.testing.assert_allclose([found[f"photos/{name}"] for name in dataset.names], expected, rtol=1e-6)
    assert sorted(answer["classes"]) == sorted(classes)
    assert "credibility" in run("predict", "p.npz", f"photos/{classes[0]}/0.png").stdout
    run("predict", "p.npz", "gone.png", fails="gone.png cannot be read")
    engine.use(weights="other")
    run("predict", "p.npz", "photos", fails="other weights")


def test_small_data_and_wrong_labels_are_reported(run, photos, engine):
    result = run("evaluate", photos(["tench", "goldfish"], each=10), "--score", "ratio")
    said = result.stderr
    assert said.index("needs 9 calibration examples") < said.index("Running stand-in")
    assert "8 in calibration, ε ≥ 0.1112: tench, goldfish" in said
    assert "The marginal predictor serves instead" in said
    assert "Do not trust this audit" in result.stdout


@slow
def test_the_imagenet_v2_demo_from_a_local_archive(run, photos, engine, monkeypatch):
    with tarfile.open("v2.tar.gz", "w:gz") as archive:
        archive.add(photos(["0", "2", "10", "999"], each=5), "imagenetv2-matched-frequency-format-val")
    asked = []

    def download(*arguments, **options):
        asked.append((*arguments, options))
        if len(asked) == 1:
            raise ConnectionError("the connection was reset")
        return "v2.tar.gz"

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    run("demo", "imagenet-v2", fails="the connection was reset")
    assert "1,000 classes; 16 calibration and 4 test" in run("demo", "imagenet-v2", *QUICK).stderr
    assert asked[1] == (
        "vaishaal/ImageNetV2",
        "imagenetv2-matched-frequency.tar.gz",
        {"repo_type": "dataset", "revision": "d626240be2538720e83103a0e1178d24aca8b12c"},
    )
    with open("conformal-lens-demo/downloads/classes.csv", encoding="utf-8") as file:
        assert [row["class"] for row in csv.DictReader(file) if row["test"] == "1"] == ["0", "2", "10", "999"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["build", "nowhere", "--out", "site"], "nowhere: no such folder"),
        (["build", "cal.npz", "--out", "test.npz"], "did not make it"),
        (["build", "cal.npz", "--out", "."], "working directory"),
        (["build", "cal.npz", "--out", "site", "--epsilon", 0.12345], "multiple of 0.001"),
        (["evaluate", "cal.npz", "--labels", "none.txt"], "none.txt: no such file"),
        (["evaluate", "cal.npz", "--test-fraction", 0.00001], "Too few examples"),
        (["evaluate", "cal.npz", "--raps-lambda", -1], "lam must be"),
    ],
)
def test_bad_input(arguments, message, run, parts):
    run(*arguments, fails=message)


def test_the_marginal_predictor_is_said_to_serve_only_where_it_does(run):
    np.savez("z.npz", **dict(zip(("logits", "labels"), seeded(100, 20), strict=True)))
    assert "predictor serves instead" in run("evaluate", "z.npz", "--score", "lac").stderr
    named = run("evaluate", "z.npz", "--score", "lac", "--predictor", "class-conditional")
    assert "predictor could serve instead" in named.stderr
