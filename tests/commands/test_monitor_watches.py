"""The test and the monitor as `predict` and `monitor` use them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import jaxcore
from jaxcore import InputError, shift
from jaxcore.cli import main
from tests.support import ROOT, slow
from tests.support.streams import CLASSES, fitted, scans

ONE = ("--score", "negprob", "--predictor", "marginal")


def watch(*arguments):
    result = CliRunner().invoke(main, ["monitor", "p.npz", *arguments], catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout) if "--json" in arguments else result.output


def test_the_commands_name_the_class_with_units_and_groups_too(run):
    np.save("new", scans(300, 1)[0][:, ::-1])
    for more, flags in (
        ({"units": np.arange(2000) // 2}, []),
        ({"groups": ["a", "b"] * 1000}, ["--group", "a"]),
    ):
        fitted(**more).save("p.npz")
        np.savez("new", logits=np.load("new.npy"), units=np.arange(300) // 2)
        assert "“malignant” rose from" in run("predict", "p.npz", "new.npz", *flags).stdout
    status, text = watch("new.npy")
    assert (status, "“malignant” rose from" in text, "Look at: new.npy, row" in text) == (4, True, True)
    assert "average over calibration sets" not in text
    fitted(300).save("p.npz")
    for text in (watch("new.npy", "--state", "small")[1], run("predict", "p.npz", "new.npy").stdout):
        assert "This one has only 300 examples" in text
    study = jaxcore.evaluate(
        *scans(2000), class_names=CLASSES, score="lac", shifted={"a": np.load("new.npy")}
    )
    (finding,) = (one for one in study.findings if one.kind == "shift")
    moves = {moved["name"]: moved["after"] > moved["before"] for moved in finding.test["classes"]}
    assert (finding.subject, moves) == (("a",), {"malignant": True, "normal": False})
    assert finding.test["confidence_p_value"] > 0.05


def test_older_predictors_and_states_say_that_they_have_one_watch(run):
    replace(fitted(), guess_counts=None, class_counts=None).save("p.npz")
    np.save("new", scans(3, 1)[0])
    for text in (watch("new.npy")[1], run("predict", "p.npz", "new.npy").stdout):
        assert "Only the model's confidence is watched" in text
    fitted().save("p.npz")
    shift.Monitor(replace(fitted(), guess_counts=None)).save("old")
    np.save("new", scans(5, 1)[0])
    assert "A new state watches those too" in watch("new.npy", "--state", "old")[1]
    assert "Only" not in watch("new.npy", "--state", "fresh")[1]
    old = shift.Monitor.load(ROOT / "tests" / "monitor-1" / "state.npz")
    old.update(json.loads((ROOT / "tests" / "monitor-1" / "expected.json").read_text())["logits"])
    old.save("again")
    again = shift.Monitor.load("again")
    assert (again.watches, again.evidence) == (("confidence",), old.evidence)
    assert again.change["confidence"]["after"] < again.change["confidence"]["before"]


@slow
@pytest.mark.parametrize("line", ["{row}", "{name},{row}", "{row},{name}"])
def test_a_log_counts_each_row_once_wherever_it_is_read(line, run):
    lines = [line.format(name="file", row=",".join(CLASSES))]
    lines += [
        line.format(name=f"{at}.png", row=",".join(map(str, z))) for at, z in enumerate(scans(40, 1)[0])
    ]
    text, predictor = "\n".join(lines) + "\n", fitted()
    for end in [*range(len(text) - 100, len(text), 3), len(text) - 1, len(text)]:
        Path("log.csv").write_text(text[:end])
        counted = jaxcore.monitor(predictor, "log.csv", "state").examples
        assert counted - text[:end].count("\n") in (-1, 0)
    assert counted == 40
    if "name" in line:
        Path("log.csv").write_text(text + f"{lines[-1]}\n" * 39)
        assert jaxcore.monitor(predictor, "log.csv", "other").examples == 40
    Path("log.csv").write_text(text + "1,\n" + lines[1])
    with pytest.raises(InputError, match=r"^log\.csv"):
        jaxcore.monitor(predictor, "log.csv", "state")


def test_a_frozen_camera_is_never_no_alarm(run, photos, engine):
    run("evaluate", photos(["red", "green", "blue"], each=10), *ONE, "--save-predictor", "p.npz")
    photos(["red", "green", "blue"], name="inbox", seed=1)
    for day in range(11):
        assert watch(str(shutil.copytree("inbox", f"copy{day}")), "--json")[1]["status"] == "quiet"
    for frame in range(12):
        Image.new("RGB", (40, 40)).save(f"inbox/frame{frame:02}.png")
        assert watch("inbox")[0] == (5 if frame >= 9 else 0)
    (_, text), (_, answer) = watch("inbox"), watch("inbox", "--json")
    assert (text.count("FROZEN"), text.count("No alarm"), answer["status"]) == (1, 0, "frozen")
    assert (answer["examples"], answer["frozen"]) == (
        13,
        {"examples": 12, "name": str(Path("inbox/frame11.png"))},
    )
    photos(["later"], each=1, name="inbox", seed=2)
    assert watch("inbox")[0] == 0


def test_an_alarm_says_which_measures_of_the_pictures_moved(run, photos, engine):
    run("evaluate", photos(["red", "green", "blue"], each=60), *ONE, "--save-predictor", "p.npz")
    for file in photos(["red", "green", "blue"], each=25, name="inbox", seed=1).rglob("*.png"):
        with Image.open(file) as picture:
            picture.point(lambda value: value // 3).save(file)
    np.save("rows", np.random.default_rng(0).normal(size=(2, 3)))
    status, answer = watch("rows.npy", "inbox", "--json")
    moves = {one["name"]: one["after"] / one["before"] for one in answer["change"]["measures"]}
    assert (status, moves["brightness"]) == (4, pytest.approx(1 / 3, abs=0.05))
    assert not {"size", "shape"} & set(moves)
    assert "the pictures' median brightness fell from" in watch("inbox")[1]
