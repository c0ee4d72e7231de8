"""The `monitor` command."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from filelock import FileLock
from scipy import special

import jaxcore
from jaxcore import shift
from jaxcore.cli import main
from tests.commands.conftest import KNOWN, SAME, WORSE
from tests.support import seeded
from tests.support.networks import COLOURS, QUICK


def watch(*arguments):
    result = CliRunner().invoke(main, ["monitor", "p.npz", *arguments, "--json"], catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout or "{}"), result.stderr


def test_the_monitor_goes_on_from_run_to_run_and_its_alarm_has_a_status(files):
    expected = shift.Monitor(KNOWN[0])
    expected.update(np.vstack([SAME[0], WORSE[0]]))
    assert watch("same.npy")[:2] == (0, watch("same.npz")[1] | {"added": 400})
    status, answer, _ = watch("worse.npy")
    assert (status, answer["alarm"], answer["examples"]) == (4, expected.alarm, 800)
    assert answer["log10_evidence"] == pytest.approx(expected.log10_evidence)
    assert watch("same.npy")[0] == 4


def test_no_example_counts_twice_in_silence(files):
    np.save("start", SAME[0][:100])
    np.savez("early", logits=SAME[0][:60], names=[f"{row}.png" for row in range(60)])
    np.savez("late", logits=SAME[0][40:90], names=[f"{row}.png" for row in range(40, 90)])
    for inputs, added, said in (
        (["start.npy", "start.npy"], 100, "100 of 100 examples were given before"),
        (["same.npy"], 300, "100 of 400 examples"),
        (["early.npz", "late.npz"], 90, "20 of 50 examples"),
        (["start.npy", "--count-repeats"], 100, ""),
    ):
        _, answer, messages = watch(*inputs)
        assert (answer["added"], said in messages, "given before" in messages) == (added, True, bool(said))


def test_rows_sorted_by_confidence_raise_an_alarm_unless_shuffled(files):
    np.save("sorted", SAME[0][np.ptp(SAME[0], axis=1).argsort()])
    assert (watch("sorted.npy", "--state", "a")[0], watch("sorted.npy", "--state", "b", "--shuffle")[0]) == (
        4,
        0,
    )


def test_a_run_that_fails_changes_nothing(run, files):
    watch("same.npy")
    state = Path("p.monitor.npz").read_bytes()
    np.save("wide", seeded(5, 4)[0])
    run("monitor", "p.npz", "worse.npy", "wide.npy", fails="wide.npy has 4 columns")
    run("monitor", "p.npz", "worse.npy", "--false-alarm", 0.05, fails="cannot change")
    run("monitor", "p.npz", "worse.npy", "--state", "known.npz", fails="is not a monitor's state")
    with FileLock(".p.monitor.npz.lock"):
        run("monitor", "p.npz", "worse.npy", fails="Another run")
    jaxcore.conformalize(*SAME).save("p.npz")
    run("monitor", "p.npz", "worse.npy", fails="another calibration set")
    assert Path("p.monitor.npz").read_bytes() == state


def test_the_monitor_runs_only_the_new_images_of_a_growing_folder(run, photos, engine):
    run("evaluate", photos(COLOURS, each=10), *QUICK, "--save-predictor", "p.npz")
    photos(COLOURS, each=2, name="inbox", seed=1)
    assert watch("inbox")[1]["added"] == 6
    photos(["later"], each=1, name="inbox", seed=2)
    shutil.copyfile("inbox/later/0.png", "inbox/copy.png")
    seen = engine.images_seen
    _, answer, messages = watch("inbox")
    assert (answer["examples"], engine.images_seen - seen) == (7, 1)
    assert "7 of 8 examples were given before" in messages
    assert watch("inbox")[1]["added"] == 0


def test_a_predictor_with_units_counts_each_unit_once_across_runs(run, files):
    jaxcore.conformalize(*KNOWN, predictor="marginal", units=np.arange(400) // 2).save("p.npz")
    # Each unit's five examples are nearly equal, and lie far apart in the files.
    patients = np.tile(np.arange(200), 5)
    logits = SAME[0][patients] + np.random.default_rng(0).normal(0, 0.01, (1000, 3))
    np.savez("first", logits=logits[:150], units=patients[:150])
    np.savez("later", logits=logits[150:], units=patients[150:])
    np.savez("other", logits=WORSE[0], patient=1000 + np.arange(400) // 2)
    run("monitor", "p.npz", "same.npy", fails="Say which unit each is from")
    for file, counted in (("first.npz", 150), ("later.npz", 200)):
        status, answer, _ = watch(file)
        assert (status, answer["counted"]) == (0, counted)
    status, answer, _ = watch("other.npz", "--unit", "patient")
    assert (status, answer["examples"], answer["counted"]) == (4, 1400, 400)
    assert watch("same.npy", "--unit", "none", "--state", "alone")[1]["counted"] == 400
    with pytest.raises(jaxcore.InputError, match="units="):
        shift.Monitor(jaxcore.Predictor.load("p.npz")).update(SAME[0])


@pytest.mark.parametrize("shuffle", [(), ("--shuffle",)])
def test_bursts_are_named_and_a_unit_overrules_the_guess(run, files, shuffle):
    triggers = np.arange(400).repeat(5)
    logits = SAME[0][triggers] + np.random.default_rng(0).normal(0, 0.02, (2000, 3))
    np.savez("log", logits=logits, trigger=triggers)
    guessed = run("monitor", "p.npz", "log.npz", *shuffle)
    assert "bursts of related ones, so one in 5 counts" in guessed.stdout + guessed.stderr
    for unit, counted in (("trigger", 400), ("none", 2000)):
        assert watch("log.npz", "--unit", unit, "--state", unit, *shuffle)[1]["counted"] == counted


def test_rounding_is_named(run, files):
    np.savez("log", probabilities=special.softmax(SAME[0], axis=1).round(2))
    assert "compared in steps of 0.01" in run("monitor", "p.npz", "log.npz").stdout
    assert watch("log.npz")[1]["rounding"] == 0.01


def test_no_chance_of_a_false_alarm_is_refused(run, files):
    run("monitor", "p.npz", "same.npy", "--false-alarm", 0, fails="alarm")
    with pytest.raises(jaxcore.InputError, match=r"false.alarm"):
        jaxcore.monitor("p.npz", "same.npy", false_alarm=0)
    assert not Path("p.monitor.npz").exists()
