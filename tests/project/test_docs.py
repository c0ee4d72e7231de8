"""The examples of the README and the docs print what they show, and their links lead somewhere."""

import contextlib
import csv
import io
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tarfile
from functools import partialmethod
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.io import savemat
from tqdm import tqdm

from jaxcore import cli
from jaxcore.data.classes import imagenet
from jaxcore.data.store import Store
from tests.support import ROOT, slow, sweep
from tests.support.transcript import agrees, examples

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
TEXTS = {name: page.read_text("utf-8") for name, page in PAGES.items()}
WITH_EXAMPLES = [name for name, text in TEXTS.items() if re.search("```(sh|python)", text)]
pytestmark = pytest.mark.usefixtures("unchecked")


def write_table(path, rows, delimiter=","):
    with open(path, "w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


@pytest.fixture
def own_files(page, run, photos, engine, monkeypatch):
    """The tutorial's files, and what the other pages take their reader to have."""
    monkeypatch.setattr(tqdm, "__init__", partialmethod(tqdm.__init__, disable=True))
    monkeypatch.setattr(sys, "path", [*sys.path])
    exec(examples(TEXTS["tutorial.md"])[0].code, {})
    photos(["red", "green", "blue"], each=20)
    photos(["red", "green", "blue"], each=1, name="new-photos", seed=1)
    if "outputs.csv" not in TEXTS[page]:
        return
    with np.load("outputs.npz") as saved:
        logits, labels, classes = saved["logits"], saved["labels"], saved["class_names"]
    rows = [
        [f"{row}.jpg", row % 4, classes[label], *logits[row].round(4)] for row, label in enumerate(labels)
    ]
    write_table("outputs.csv", [["file", "camera", "truth", *classes], *rows])


def in_shell(code):
    """What a terminal would show. A command that fails must be followed by `echo $?`."""
    printed, status = "", 0
    for words in filter(None, (shlex.split(line, comments=True) for line in code.splitlines())):
        if words == ["echo", "$?"]:
            printed, status = f"{printed}{status}\n", 0
            continue
        assert (words[0], status) == ("conformal-lens", 0), printed
        result = CliRunner().invoke(cli.main, words[1:], catch_exceptions=False)
        printed, status = printed + result.output, result.exit_code
    assert not status, printed
    return printed


def output_of(example, variables):
    """None for what cannot run here: `py` marks an example that a test of its own runs."""
    if example.language == "sh":
        return in_shell(example.code)
    if example.language == "js" and shutil.which("node"):
        Path("package.json").write_text('{"type": "module"}')
        command = ["node", "--input-type=module", "--eval", example.code]
        return subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    if example.language == "python":
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(example.code, variables)
        return printed.getvalue()
    return None


@pytest.mark.parametrize("page", sweep(*WITH_EXAMPLES))
def test_the_examples_print_what_they_show(page, own_files):
    variables = {}
    for example in examples(TEXTS[page]):
        if (printed := output_of(example, variables)) is not None:
            assert agrees(example.shown, printed), f"{example.code}\nprints:\n{printed}"


@pytest.mark.parametrize(
    ("shown", "same"),
    [
        ("Yes. 94.8% of 2,000, at ε = 0.1\nsize 1.20", True),
        ("Yes. 94.9% of 2,000,  at ε = 0.1 size 1.19", True),
        ("… 94.8% … size 1.20", True),
        ("Yes. …", True),
        ("No. …", False),
        ("… 95.0% …", False),
        ("… 4.8% …", False),
        ("… 2,001 …", False),
        ("… ε = 0.2 …", False),
        ("… size 1.2", False),
        ("… size … 94.8% …", False),
        ("Yes. 94.8% of 2,000, at ε = 0.1", False),
        ("94.8% …", False),
        ("…", False),
        ("", False),
    ],
)
def test_only_cuts_and_a_last_digit_may_differ(shown, same):
    assert agrees(shown, "Yes. 94.8% of 2,000, at ε = 0.1\nsize 1.20\n") == same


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


def test_every_layout_of_imagenet_gives_the_same_labels(small_imagenet, run):
    layouts = re.findall(r"^\|.*\| `((?:ILSVRC|val |imagenette)[^`]*)` \|$", TEXTS["inputs.md"], re.MULTILINE)
    assert len(layouts) == 4
    for layout in layouts:
        run("logits", *layout.split(), "--out", "store")
        assert sorted(Store(Path("store")).load().labels) == [0] * 10 + [1] * 10


@slow
def test_the_readmes_command_makes_the_imagenet_demo(small_imagenet, monkeypatch):
    script, *arguments = re.search(r"python (build/make_site\.py .*)", TEXTS["README.md"])[1].split()
    # A copy of the script writes its site here, not over the committed one.
    Path(script).parent.mkdir()
    shutil.copyfile(ROOT / script, script)
    monkeypatch.setattr(sys, "argv", [script, *arguments, "--score", "ratio", "--predictor", "marginal"])
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_path(script)
    assert "ImageNet</bdi>: 1,000 classes, 16 calibration" in Path("site/index.html").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES)
def test_links_and_flags_exist(page):
    prose = re.sub(r"```.*?```", "", TEXTS[page], flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
    options = (option for command in cli.main.commands.values() for option in command.params)
    known = {flag for option in options for flag in option.opts + option.secondary_opts}
    scripts = "".join(one.read_text("utf-8") for one in ROOT.glob("build/*.py"))
    known |= {"--help", *re.findall(r'add_argument\("(--[a-z-]+)', scripts)}
    assert set(re.findall(r"`(--[a-z-]+)", TEXTS[page])) <= known


def test_the_readme_lists_every_page():
    assert [name for name in PAGES if f"(docs/{name})" not in TEXTS["README.md"]] == ["README.md"]
