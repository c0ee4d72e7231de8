"""Several models on one split or many, and their table in each format."""

import csv
import io
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore.sources.rivals import _short_names, named
from tests.support import cifar, needs_shared, seeded, slow

ONE = ("--score", "negprob", "--predictor", "marginal")
METHOD = {"score": "negprob", "predictor": "marginal"}
CLASSES = np.array([f"kind {letter}" for letter in "abcdefghijkl"])
NAMES = np.array([f"{row}.png" for row in range(1000)])
LOGITS, LABELS = seeded(1000, 12)
WEAKER = LOGITS + 1.5 * np.random.default_rng(1).standard_normal(LOGITS.shape, np.float32)
AWKWARD = r"[r_50] & 5% #$ {x} ~^ \input <b>|=1"


@pytest.fixture
def pair(run):
    np.savez("a.npz", logits=LOGITS, labels=LABELS, names=NAMES, class_names=CLASSES)
    np.savez("b.npz", logits=WEAKER, labels=LABELS, names=NAMES, class_names=CLASSES)
    return lambda *flags: run("evaluate", *flags, *ONE).stdout


def rows_of(text, model):
    return [row for row in json.loads(text)["methods"] if row["model"] == model]


def test_each_model_gets_the_figures_that_it_would_get_alone(pair):
    both = pair("a.npz", "b.npz", "--json")
    for model in "ab":
        for together, alone in zip(
            rows_of(both, model), rows_of(pair(f"{model}.npz", "--json"), model), strict=True
        ):
            assert alone.items() <= together.items()
    first, second = rows_of(both, "a")[0], rows_of(both, "b")[0]
    assert second["size_difference"] == pytest.approx(second["mean_size"] - first["mean_size"])
    assert 0 < second["difference_low"] < second["size_difference"] < second["difference_high"]
    found = jaxcore.evaluate({"a": LOGITS, "b": WEAKER}, LABELS, names=NAMES, **METHOD)
    assert found.table() == json.loads(both)["methods"]


def test_rows_and_classes_are_matched_by_name(pair):
    rows, columns = np.random.default_rng(0).permutation(1000), np.roll(np.arange(12), 5)
    shuffled = {"logits": WEAKER[rows][:, columns], "labels": CLASSES[LABELS[rows]]}
    np.savez(
        "c.npz", **shuffled, names=[f"photos/{name}" for name in NAMES[rows]], class_names=CLASSES[columns]
    )
    np.savez("d.npz", logits=WEAKER, labels=LABELS)
    expected = pair("a.npz", "b.npz", "--format", "csv")
    assert pair("a.npz", "b=c.npz", "--format", "csv") == expected
    assert pair("a.npz", "b=d.npz", "--format", "csv") == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"labels": np.where(NAMES == "7.png", (LABELS + 1) % 12, LABELS)},
            "label for 1 of 1,000 examples: 7.png",
        ),
        ({"names": np.char.add("x", NAMES)}, "a, c share no example"),
        ({"logits": WEAKER[1:], "labels": LABELS[1:], "names": None}, "c has 999 rows, and a 1,000"),
        ({"logits": WEAKER[::-1], "labels": LABELS[::-1], "names": None}, "differ in the label"),
        ({"class_names": [*CLASSES[1:], "other"]}, "c lacks classes of a: kind a"),
    ],
)
def test_sources_that_differ_are_refused(pair, run, changes, message):
    arrays = {"logits": WEAKER, "labels": LABELS, "names": NAMES} | changes
    np.savez("c.npz", **{key: value for key, value in arrays.items() if value is not None})
    run("evaluate", "a.npz", "c.npz", fails=message)
    assert run("calibrate", "c.npz", "a.npz", fails="Error").exit_code == 1


def test_what_cannot_be_meant_is_refused(pair, run):
    run("evaluate", "a.npz", "a.npz", fails="Two models are called a")
    run("evaluate", "a.npz", "b.npz", "--test", "b.npz", fails="one --test for each SOURCE")
    run("evaluate", "a.npz", "b.npz", "--save-predictor", "p.npz", fails="one model's predictor")
    run("evaluate", "a.npz", "--model", "x.onnx", "--model", "y.onnx", fails="need a SOURCE of images")
    run("evaluate", "a.npz", "--test", "b.npz", "--resplits", "5", fails="would mix your own test set")
    with pytest.raises(jaxcore.InputError, match="would mix your own test set"):
        jaxcore.evaluate(LOGITS, LABELS, test_logits=WEAKER, test_labels=LABELS, resplits=5)


def test_names(run):
    Path("epoch=3.npz").touch()
    assert named(Path("epoch=3.npz")) == (None, Path("epoch=3.npz"))
    assert named("old=timm:resnet18.a1_in1k") == ("old", "timm:resnet18.a1_in1k")
    assert _short_names(["x/a/z.npz", "x/b/z.npz"]) == ["a/z", "b/z"]
    assert _short_names(["z.npz", "z.csv"]) == ["z.npz", "z.csv"]
    assert _short_names(["timm:resnet18.a1_in1k", "m.py:f"]) == ["resnet18.a1_in1k", "m.py:f"]


def test_several_models_from_images(run, photos):
    photos(["blue", "green", "red"], each=20)
    Path("classes.txt").write_text("blue\ngreen\nred\n")
    Path("m.py").write_text(
        "def right(x): return x.mean(axis=(1, 2)) / 20\n"
        "def wrong(x): return x.mean(axis=(1, 2))[:, ::-1] / 20\n"
    )
    models = (
        "--model",
        "m.py:right",
        "--model",
        "mirror=m.py:wrong",
        "--size",
        16,
        "--class-names",
        "classes.txt",
    )
    found = json.loads(run("evaluate", "photos", *models, *ONE, "--json").stdout)
    assert {one["model"]: one["top1"] for one in found["audits"]} == {"m.py:right": 1, "mirror": 1 / 3}


@slow
def test_calibrate_takes_several(pair, run):
    found = json.loads(run("calibrate", "a.npz", "b.npz", "--json").stdout)
    assert found["models"][1] == json.loads(run("calibrate", "b.npz", "--json", "--out", "alone").stdout)
    assert Path("calibration-figures/2-b/temperature-fit.png").exists()


def test_every_epsilon_counts(pair, run):
    rows = json.loads(pair("a.npz", "--epsilon", 0.2, "--alpha", 0.05, "--json"))["methods"]
    alone = [json.loads(pair("a.npz", "--epsilon", one, "--json"))["methods"] for one in (0.2, 0.05)]
    assert rows == alone[0] + alone[1]
    audits = json.loads(pair("a.npz", "--epsilon", 0.2, "--epsilon", 0.05, "--json"))["audits"]
    assert [audit["epsilon"] for audit in audits] == [0.2, 0.05]
    text = pair("a.npz", "--epsilon", 0.2, "--epsilon", 0.05)
    assert all(audit["verdict"]["reason"] in text for audit in audits)
    refused = run("build", "a.npz", "--out", "site.pdf", "--epsilon", 0.2, "--epsilon", 0.05, fails="PDF")
    assert "only 0.05 is used" in refused.stderr


@slow
def test_a_resplit_is_a_whole_study_of_its_own():
    settings = {
        "scores": "raps",
        "predictors": "clustered",
        "temperature": "fit",
        "raps_lambda": "fit",
        "k_reg": 1,
    }
    models, epsilons = {"a": LOGITS, "b": WEAKER}, [0.2, 0.1]
    found = jaxcore.evaluate(models, LABELS, epsilon=epsilons, resplits=3, **settings)
    alone = [
        jaxcore.evaluate(models, LABELS, epsilon=epsilons, seed=one, **settings).table()
        for one in found.seeds
    ]
    assert len(set(found.seeds)) == 3
    for place, row in enumerate(found.table()):
        for field in ("coverage", "mean_size", "covgap", "sscv", "top1", "ece", "temperature"):
            values = [table[place][field] for table in alone]
            assert (row[field], row[f"{field}_sd"]) == pytest.approx(
                (np.mean(values), np.std(values, ddof=1))
            )
    assert found.table()[0]["mean_size_sd"] > 0


def test_over_resplits_the_range_of_a_difference_is_that_of_its_splits():
    found = jaxcore.evaluate({"a": LOGITS, "b": WEAKER}, LABELS, resplits=4, **METHOD)
    first, second, *_ = found.table()
    differences = [split[1]["mean_size"] - split[0]["mean_size"] for split in found.splits]
    assert (first["difference_low"], first["difference_high"]) == (None, None)
    assert second["size_difference"] == pytest.approx(np.mean(differences))
    ends = second["difference_low"], second["difference_high"]
    assert ends == pytest.approx(np.quantile(differences, [0.025, 0.975]))


@slow
@needs_shared
def test_the_reference_sizes_of_cifar():
    found = jaxcore.evaluate(*cifar(), scores=["negprob", "raps"], predictors="marginal", resplits=20).table()
    for row, mean, deviation in zip(found, (1.93, 5.06), (0.04, 0.15), strict=False):
        assert row["mean_size"] == pytest.approx(mean, abs=3.5 * deviation / 20**0.5)
        assert row["mean_size_sd"] == pytest.approx(deviation, rel=0.5)


def test_names_stay_text_in_every_format(tmp_path):
    found = jaxcore.evaluate({"=a": LOGITS, AWKWARD: WEAKER}, LABELS, **METHOD)
    rows = list(csv.DictReader(io.StringIO(found.to_csv())))
    assert [row["model"] for row in rows[:2]] == ["'=a", AWKWARD]
    assert float(rows[1]["mean_size"]) == found.table()[1]["mean_size"]
    lines = found.to_markdown().splitlines()[2:]
    assert {line.replace("\\\\", "").replace("\\|", "").count("|") for line in lines} == {9}
    assert "<b>" not in lines[3]
    escaped = r"{[}r\_50{]} \& 5\% \#\$ \{x\} \textasciitilde{}\textasciicircum{} "
    escaped += r"\textbackslash{}input \textless{}b"
    assert escaped in found.to_latex()
    assert f"& {found.table()[1]['mean_size']:.2f} &" in found.to_latex()
    if shutil.which("pdflatex"):
        frame = "\\documentclass{article}\\usepackage{booktabs}\\begin{document}\n%s\n\\end{document}"
        (tmp_path / "t.tex").write_text(frame % found.to_latex(), "utf-8")
        subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, check=True, capture_output=True)
