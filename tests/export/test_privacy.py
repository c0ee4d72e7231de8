"""What is made to be shared tells nothing of the training data, or of the machine that made it."""

import shutil
from pathlib import Path

import pytest

import jaxcore
from jaxcore.files import without_paths
from tests.support import contents, quick_site, read_shard, seeded, slow
from tests.support.networks import COLOURS, SMALL, colour

HOW = {"model": colour, "class_names": COLOURS, "score": "lac", "predictor": "marginal", **SMALL}


@slow
def test_a_site_names_no_training_file(run, photos):
    folder = photos(COLOURS, each=30)
    Path("train/red").mkdir(parents=True)
    for number in range(3):
        shutil.copyfile(folder / "red" / f"{number}.png", f"train/red/JaneDoe_{number}.png")
    assert "JaneDoe" in jaxcore.evaluate(folder, trained_on="train", **HOW).report("json")
    quick_site(folder, out="site", trained_on="train", resplits=5, **HOW)
    everything = [*contents("site").values(), *map(read_shard, Path("site/data").glob("*.js"))]
    assert [any(word in one for one in everything) for word in (b"red/0.png", b"JaneDoe")] == [True, False]


def test_the_markdown_names_files_without_their_folders(run, photos):
    folder = photos(COLOURS, each=20, name="Ann Lee/photos")
    (folder / "red" / "broken.png").write_text("no picture")
    study = jaxcore.evaluate(folder, skip_unreadable=True, **HOW)
    assert "Ann Lee" in study.report("json")
    assert [word in study.report("markdown") for word in ("Skipped: broken.png", "Ann Lee")] == [True, False]


def test_nor_does_it_hold_the_paths_in_a_column_or_a_models_name():
    logits, labels = seeded(300, 3)
    models = {"/home/ann/old.pt": logits, "/home/ann/new.pt": 2 * logits}
    meta = {"camera": ["/home/ann/left", "/home/ann/right"] * 150}
    compared = jaxcore.evaluate(models, labels, meta=meta, by="camera", score="lac", predictor="marginal")
    report = compared.report("markdown")
    assert [word in report for word in ("new.pt", "right", "ann/")] == [True, True, False]


@pytest.mark.parametrize(
    ("text", "cut"),
    [
        (r"Skipped: C:\Users\Ann Lee\a.png is damaged.", "Skipped: a.png is damaged."),
        (r"\\server\share\a.png (like ~/work/b.png)", "a.png (like b.png)"),
        ("--test '/data/v1.2/test set' and camera=/mnt/x/y", "--test 'test set' and camera=y"),
        ("/home/J. Doe/St. Mary/a.png", "a.png"),
        *((innocent, innocent) for innocent in (r"\alpha, /, \ and cat/1.png", "a / b, https://a.org/b/c")),
    ],
)
def test_only_absolute_paths_are_cut(text, cut):
    assert without_paths(text) == cut
