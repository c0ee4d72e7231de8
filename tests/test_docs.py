"""The examples of the README and the docs run, and their links lead somewhere."""

import csv
import re
import runpy
import shlex
import shutil
import sys
import tarfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

import jaxcore
from jaxcore import cli
from jaxcore.data.classes import imagenet
from tests.support import ROOT, seeded

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_EXAMPLES = [page for page in PAGES if re.search("```(sh|python)", page.read_text("utf-8"))]


def write_table(path, rows, delimiter=","):
    with open(path, "w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


@pytest.fixture
def own_files(run, photos, engine, monkeypatch):
    monkeypatch.setattr(jaxcore, "predict", partial(jaxcore.predict, model=engine.model()))
    classes = ["red", "green", "blue"]
    photos(classes, each=20)
    photos(classes, each=1, name="new-photos", seed=1)
    files = [path.relative_to("photos").as_posix() for path in sorted(Path("photos").glob("*/*"))]
    Path("flat").mkdir()
    for number, file in enumerate(files):
        shutil.copyfile(f"photos/{file}", f"flat/{number}.png")
    write_table("labels.csv", [(f"{number}.png", Path(file).parent) for number, file in enumerate(files)])
    logits, labels = seeded(60, 3)
    np.savez("outputs.npz", logits=logits, labels=labels, files=files)
    np.savez("old.npz", logits=logits, labels=labels)
    np.savez("new.npz", logits=logits + seeded(60, 3, seed=1)[0] / 4, labels=labels)
    np.save("logits.npy", logits)
    np.save("labels.npy", labels)
    write_table("classes.txt", zip(classes))
    write_table("outputs.csv", [[*classes, "label"], *np.column_stack([logits, labels])])
    for seed, name in enumerate(("calibration.npz", "test.npz")):
        np.savez(name, **dict(zip(("logits", "labels"), seeded(60, 3, seed), strict=True)))


@pytest.fixture
def small_imagenet(run, photos, engine):
    ids, labels = imagenet().ids[:2], [0] * 10 + [1] * 10
    names = [f"ILSVRC2012_val_{number:08d}.JPEG" for number in range(1, 21)]
    Path("val").mkdir()
    for name, image in zip(names, sorted(photos(ids, 10, "imagenette/val").glob("*/*")), strict=True):
        shutil.copyfile(image, f"val/{name}")
    write_table("val.txt", zip(names, labels, strict=True), " ")
    boxes = [(name[:-5], f"{ids[label]} 1 2 3 4") for name, label in zip(names, labels, strict=True)]
    write_table("LOC_val_solution.csv", [("ImageId", "PredictionString"), *boxes])
    Path("kit").mkdir()
    synsets = np.array([(1, ids[1]), (2, ids[0])], [("ILSVRC2012_ID", "O"), ("WNID", "O")])
    savemat("kit/meta.mat", {"synsets": synsets})
    write_table("kit/ILSVRC2012_validation_ground_truth.txt", [[2 - label] for label in labels])
    with tarfile.open("ILSVRC2012_img_val.tar", "w") as archive:
        archive.add("val", ".")
    with tarfile.open("ILSVRC2012_devkit_t12.tar.gz", "w:gz") as archive:
        archive.add("kit", "ILSVRC2012_devkit_t12/data")


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, run, own_files, small_imagenet):
    variables = {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(code, variables)
            continue
        for program, *arguments in filter(None, (shlex.split(line, True) for line in code.splitlines())):
            assert program == "conformal-lens"
            assert run(*arguments).stdout


def test_the_readmes_command_makes_the_imagenet_demo(small_imagenet, monkeypatch):
    script, *arguments = re.search(r"python (build/make_site\.py .*)", PAGES[0].read_text("utf-8"))[1].split()
    # A copy of the script writes its site here, not over the committed one.
    Path(script).parent.mkdir()
    shutil.copyfile(ROOT / script, script)
    monkeypatch.setattr(sys, "argv", [script, *arguments, "--score", "ratio"])
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_path(script)
    assert "ImageNet</bdi>: 1,000 classes, 16 calibration" in Path("site/index.html").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_flags_exist(page):
    text = page.read_text("utf-8")
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.is_file()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text("utf-8").lower()
    options = (option for command in cli.main.commands.values() for option in command.params)
    known = {flag for option in options for flag in option.opts + option.secondary_opts}
    assert set(re.findall(r"`(--[a-z-]+)", text)) <= known
