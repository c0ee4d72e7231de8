"""Shifted sets in `evaluate`, the summary of `predict`, and the `monitor` command."""

import json
import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from filelock import FileLock

import jaxcore
from jaxcore import shift
from jaxcore.analysis.shift import recalibration, stream
from jaxcore.cli import main
from jaxcore.data.images.corruptions import KINDS
from jaxcore.data.images.decode import decode, model_pixels
from jaxcore.data.store import Store
from jaxcore.settings.declaring import declared
from jaxcore.settings.table import Corrupting
from tests.support import ROOT, patients, seeded, write_patients

ONE = ("--score", "negprob", "--predictor", "marginal")
COLOURS = ["red", "green", "blue"]
KNOWN, SAME, WORSE = seeded(400, 3), seeded(400, 3, seed=1), seeded(400, 3, seed=2, signal=0.5)


@pytest.fixture
def files(run):
    for name, (logits, labels) in {"known": KNOWN, "same": SAME, "worse": WORSE}.items():
        np.savez(name, logits=logits, labels=labels)
        np.save(name, logits)
    jaxcore.conformalize(*KNOWN, predictor="marginal").save("p.npz")


def watch(*arguments):
    result = CliRunner().invoke(main, ["monitor", "p.npz", *arguments, "--json"], catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout or "{}"), result.stderr


def test_each_shifted_set_gets_a_row_that_equals_the_library(run, files):
    np.save("labels", WORSE[1])
    sets = ["--shifted", "a|b=worse.npz", "--shifted", "bare=worse.npy", "--shifted", "paired=worse.npy"]
    command = [
        "evaluate",
        "known.npz",
        "--test",
        "same.npz",
        *ONE,
        *sets,
        "--shifted-labels=paired=labels.npy",
    ]
    clean, labelled, bare, paired = rows = json.loads(run(*command, "--json").stdout)["shifted"]
    members = np.asarray(jaxcore.conformalize(*KNOWN, predictor="marginal").sets(WORSE[0]))
    assert labelled["coverage"] == members[np.arange(400), WORSE[1]].mean() < labelled["coverage_low"]
    assert labelled["mean_size"] == bare["mean_size"] == members.sum(axis=1).mean()
    assert labelled["p_value"] == bare["p_value"] == shift.exchangeability_test(KNOWN[0], WORSE[0]).p_value
    assert [(row["answer"], row["differs"]) for row in rows[:3]] == [
        ("Yes", False),
        ("No", True),
        (None, True),
    ]
    assert bare["coverage"] is bare["top1"] is None
    assert paired | {"name": "a|b", "title": "a|b"} == labelled
    study = jaxcore.evaluate(
        *KNOWN,
        test_logits=SAME[0],
        test_labels=SAME[1],
        score="negprob",
        predictor="marginal",
        shifted={"a|b": WORSE, "bare": WORSE[0]},
    )
    assert study.shift_table() == [clean, labelled, bare]
    line = next(line for line in run(*command).stdout.splitlines() if line.startswith("a|b"))
    assert {f"{labelled['coverage']:.1%}", "No", "differs"} <= set(line.split())
    assert r"| a\|b " in run(*command, "--format", "markdown").stdout
    assert not study.check().passed
    assert study.findings[0][:2] == ("shift", "broken")


@pytest.mark.parametrize(("test", "words"), [("same", "no difference"), ("worse", "these examples differ")])
def test_the_test_stands_beside_the_verdict_and_ends_predict(test, words, run, files):
    expected = shift.exchangeability_test(KNOWN[0], np.load(f"{test}.npy")).p_value
    for command in (
        ["known.npz", "--test", f"{test}.npz", *ONE],
        [f"{test}.npz", "--load-predictor", "p.npz"],
    ):
        assert run("evaluate", *command).stdout.count(f"Exchangeability test: {words}") == 1
        assert (
            json.loads(run("evaluate", *command, "--json").stdout)["exchangeability"]["p_value"] == expected
        )
    assert words in run("predict", "p.npz", f"{test}.npy").stdout.splitlines()[-1]
    as_csv = run("predict", "p.npz", f"{test}.npy", "--format", "csv")
    assert words in as_csv.stderr
    assert len(as_csv.stdout.splitlines()) == 401
    answer = json.loads(run("predict", "p.npz", f"{test}.npy", "--json").stdout)
    assert answer["summary"]["exchangeability"]["p_value"] == expected
    assert answer["summary"]["mean_size"] == np.mean([len(one["set"]) for one in answer["predictions"]])


def test_a_predictor_of_format_1_says_how_to_get_the_test(run):
    old = ROOT / "tests" / "format-1" / "tied-predictor.npz"
    np.save("new", seeded(5, len(jaxcore.Predictor.load(old).classes))[0])
    assert "Make it again" in run("predict", old, "new.npy").stdout
    run("monitor", old, "new.npy", "--state", "state.npz", fails="Make it again")
    assert not Path("state.npz").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--corrupt", "blur"], "holds only its outputs"),
        (["--shifted", "worse.npz"], "needs a name and a path"),
        (["--shifted", "a=gone.npz"], "gone.npz: no such"),
        (["--shifted", "a=."], "Give that model's outputs"),
        (["--shifted", "a=worse.npz", "--shifted", "A=same.npz"], "cannot be called 'A'"),
        (["--shifted", "a=wide.npy"], "wide.npy has 4 columns"),
        (["--shifted-labels", "a=same.npy"], "no --shifted does"),
        (["--shifted", "a=worse.npz", "--within", "site"], "site, which the shifted set a lacks"),
        (["same.npz", "--shifted", "a=worse.npz"], "cannot serve several"),
    ],
)
def test_what_has_no_meaning_is_refused(arguments, cause, run, files):
    np.save("wide", seeded(5, 4)[0])
    run("evaluate", "known.npz", *arguments, fails=cause)


def test_related_examples_get_no_test():
    fitted = jaxcore.conformalize(*KNOWN, predictor="marginal", units=np.arange(400) // 4)
    with pytest.raises(jaxcore.InputError, match="one unit are related"):
        shift.Monitor(fitted)


def test_a_batch_of_patients_is_tested_on_one_example_of_each(run):
    logits, labels, patient, hospital = patients(40)
    write_patients("batch.csv", logits, labels, patient, hospital)
    classes = ["normal", "benign", "malignant"]
    jaxcore.conformalize(*patients(400, 1, each=1)[:2], predictor="marginal", class_names=classes).save("p")
    audit = ["evaluate", "batch.csv", "--load-predictor", "p", "--json"]
    run(*audit, fails="--unit patient")
    assert json.loads(run(*audit, "--unit", "patient").stdout)["exchangeability"]["new_examples"] == 40


def test_one_hospital_alone_is_flagged_with_the_reason(run):
    logits, labels, _, hospital = patients(1200, each=1, harder=1.5)
    jaxcore.conformalize(logits[:600], labels[:600], "lac", "marginal", groups=hospital[:600]).save("p.npz")
    np.save("all", logits[600:])
    np.save("west", logits[600:][hospital[600:] == "West"])
    assert "pooled" not in run("predict", "p.npz", "all.npy", "--group", "West").stdout
    assert "Every group is pooled" in run("predict", "p.npz", "west.npy", "--group", "West").stdout
    watched = CliRunner().invoke(main, ["monitor", "p.npz", "west.npy"], catch_exceptions=False)
    assert (watched.exit_code, "Every group is pooled" in watched.stdout) == (4, True)


def test_corruptions_are_the_models_outputs_on_damaged_pixels_and_are_stored(run, photos, engine):
    assert (*KINDS, "all", "none") == declared(Corrupting)["corrupt"].setting.values.parse.choices
    photos(COLOURS, each=10)
    command = ["evaluate", "photos", *ONE, "--test-fraction", 0.3, "--json"]
    plain = json.loads(run(*command).stdout)
    rows = json.loads(run(*command, "--corrupt", "contrast").stdout)["shifted"]
    assert engine.images_seen == 30 + 3 * plain["test_examples"]
    assert rows[0]["coverage"] == plain["coverage"]
    assert json.loads(run(*command, "--corrupt", "contrast").stdout)["shifted"] == rows
    assert engine.images_seen == 30 + 3 * plain["test_examples"]
    stored = Store(Path("photos.store")).load()
    study = jaxcore.evaluate(
        stored.logits, stored.labels, names=stored.names, score="negprob", test_fraction=0.3
    )
    images = [stored.images[row] for row in study.parts.test]
    pixels = np.stack([model_pixels(decode(one.read(), one), 32) for one in images])
    logits = stored.head.logits(engine.model().backbone.call(shift.corrupt(pixels, "contrast", 3)))
    expected = shift.exchangeability_test(stored.logits[study.parts.calibration], logits)
    assert rows[3]["mean_top_probability"] == expected.new_top < rows[0]["mean_top_probability"]


def test_shifted_images_are_labelled_by_class_folders_only(run, photos, engine):
    photos(COLOURS, each=10)
    photos(["Red"], name="winter/january", seed=1)
    photos(["01", "02"], name="days", seed=2)
    command = ["evaluate", "photos", *ONE, "--json", "--shifted", "winter=winter", "--shifted", "days=days"]
    _, winter, days = json.loads(run(*command).stdout)["shifted"]
    assert (winter["examples"], winter["top1"], days["examples"], days["top1"]) == (4, 1, 8, None)
    seen = engine.images_seen
    run(*command)
    assert engine.images_seen == seen
    photos(["violet"], name="winter/january", seed=3)
    run(*command, fails="'violet' is not one of the 3 classes")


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
    run("evaluate", photos(COLOURS, each=10), *ONE, "--save-predictor", "p.npz")
    photos(COLOURS, each=2, name="inbox", seed=1)
    assert watch("inbox")[1]["added"] == 6
    photos(["later"], each=1, name="inbox", seed=2)
    shutil.copyfile("inbox/later/0.png", "inbox/copy.png")
    seen = engine.images_seen
    _, answer, messages = watch("inbox")
    assert (answer["examples"], engine.images_seen - seen) == (7, 1)
    assert "7 of 8 examples were given before" in messages
    assert watch("inbox")[1]["added"] == 0


def test_the_pages_adaptive_epsilon_is_the_librarys():
    rng, epsilons = np.random.default_rng(0), [Fraction(1, 10), Fraction(1, 2)]
    p_values, labels = rng.integers(1, 11, size=(300, 4)) / 50, rng.integers(4, size=300)
    missed, sizes = stream.adapted(p_values, labels, epsilons)
    for step, epsilon in enumerate(epsilons):
        adaptive = shift.AdaptiveEpsilon(float(epsilon), float(stream.GAMMA))
        for t, row in enumerate(p_values):
            members = adaptive.sets(row)
            assert (missed[t, step], sizes[t, step]) == (not members[labels[t]], members.sum())
            adaptive.update(missed[t, step])


def test_recalibration_is_judged_on_the_other_examples_as_brute_force_does():
    rng, epsilons = np.random.default_rng(0), [Fraction(0), Fraction(1, 5), Fraction(1)]
    scores, labels = rng.integers(12, size=(40, 3)), rng.integers(3, size=40)
    true = scores[np.arange(40), labels]
    (found,) = recalibration.recalibrated((true >= scores[..., None]).sum(axis=2) + 1, labels, epsilons, 7)
    rng, figures = np.random.default_rng(7), []
    for _ in range(recalibration.DRAWS):
        chosen = rng.choice(40, 10, replace=False)
        others = np.setdiff1d(np.arange(40), chosen)
        p_values = ((true[chosen] >= scores[others, :, None]).sum(axis=2) + 1) / 11
        sets = p_values[..., None] > np.array(epsilons, float)
        figures.append([sets[np.arange(30), labels[others]].mean(axis=0), sets.sum(axis=1).mean(axis=0)])
    assert np.array([found["coverage"], found["mean_size"]]) == pytest.approx(np.mean(figures, axis=0))
    assert found["coverage"][1] >= 0.8
