"""The watch on the predicted class, what an alarm says, and what the monitor counts."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from scipy import stats

import jaxcore
from jaxcore import InputError, shift
from jaxcore.cli import main
from jaxcore.shift.changes import class_test
from jaxcore.shift.levels import Reference
from jaxcore.shift.martingale import Martingale, bet
from jaxcore.shift.monitor import class_p_values
from tests.support import ROOT, simulation, slow, tied
from tests.support.chance import too_often

CLASSES = ["normal", "benign", "malignant"]
ONE = ("--score", "negprob", "--predictor", "marginal")


def scans(rows, seed=0, mix=(0.4, 0.57, 0.03), digits=6):
    rng = np.random.default_rng(seed)
    labels, logits = rng.choice(3, rows, p=mix), rng.normal(size=(rows, 3))
    logits[np.arange(rows), labels] += 3
    return logits.round(digits).astype(np.float32), labels


def fitted(rows=2000, **more):
    return jaxcore.conformalize(*scans(rows), "negprob", "marginal", class_names=CLASSES, **more)


def watch(*arguments):
    result = CliRunner().invoke(main, ["monitor", "p.npz", *arguments], catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout) if "--json" in arguments else result.output


def test_the_class_p_values_equal_their_definition():
    rng = np.random.default_rng(0)
    guesses, tau = rng.integers(4, size=70), rng.random(60)
    for t, p in enumerate(class_p_values(np.bincount(guesses[:10], minlength=5), guesses[10:], tau)):
        so_far = guesses[: 11 + t].tolist()
        often = np.array([so_far.count(one) for one in so_far])
        assert p == pytest.approx(np.mean(often < often[-1]) + tau[t] * np.mean(often == often[-1]))


@pytest.mark.parametrize("old", [[40, 50, 3, 0], [900, 5, 0, 0], [1, 1, 1, 1]])
def test_the_class_test_is_fishers_with_bonferroni(old):
    new = np.array([9, 12, 7 * (old[2] > 0), 0])
    tails = [
        stats.fisher_exact([[a, sum(old) - a], [b, new.sum() - b]], side).pvalue
        for a, b in zip(old, new, strict=True)
        for side in ("less", "greater")
    ]
    present = np.count_nonzero(old + new)
    found = class_test(
        Reference(np.zeros(1, int), np.array(old), list("abcd"), {}), np.arange(4).repeat(new), 0
    )
    assert found[0] == pytest.approx(min(1, 2 * min(tails) * (present if present > 2 else 1)))


@slow
@simulation
@pytest.mark.parametrize("digits", [0, 6])
def test_two_watches_keep_the_level_and_fixed_class_counts_do_not(digits):
    ours = naive = tests = naive_tests = 0
    for seed in range(200):
        logits = scans(1060, seed, (0.5, 0.3, 0.2), digits)[0]
        (monitor := shift.Monitor(logits[:60])).update(logits[60:])
        ours += monitor.status != "quiet"
        tests += shift.exchangeability_test(logits[:60], logits[60:200]).differs
        counts, guesses = np.bincount(logits[:60].argmax(axis=1)), logits[60:].argmax(axis=1)
        own, tau = counts[guesses, None], np.random.default_rng(seed).random(1000)
        p_values = ((counts < own) @ counts + tau * ((counts == own) @ counts)) / 60
        naive += bet(Martingale(), p_values)[1].max() >= np.log(200)
        naive_tests += stats.chisquare(np.bincount(guesses[:140]), counts * 140 / 60).pvalue <= 0.05
    assert (too_often(ours, 200, 0.01), too_often(naive, 200, 0.01)) == (False, True)
    assert (too_often(tests, 200, 0.05), too_often(naive_tests, 200, 0.05)) == (False, True)


def test_each_watch_gets_half_the_stake():
    both, logits = fitted(), 0.6 * scans(60, 1)[0]
    alone = shift.Monitor(replace(both, guess_counts=None)).update(logits)
    assert shift.Monitor(both).update(logits)[-10:] == pytest.approx(alone[-10:] - np.log10(2))


@pytest.mark.parametrize("quiet", [0, 3000])
def test_reversed_columns_raise_the_alarm_and_it_says_what_and_when(quiet):
    predictor, delays, errors = fitted(), [], []
    for seed in range(1, 12):
        logits = scans(quiet + 400, seed)[0]
        logits[quiet:] = logits[quiet:, ::-1]
        (monitor := shift.Monitor(predictor)).update(logits, names=[str(row) for row in range(len(logits))])
        change = monitor.change
        delays.append(monitor.alarm - quiet)
        errors.append(abs(change["began"] - quiet))
        moves = {one["name"]: one["after"] > one["before"] for one in change["classes"]}
        assert (moves, change["confidence"]) == ({"malignant": True, "normal": False}, None)
        assert [logits[int(name)].argmax() for name in change["names"]] == [2, 2, 2]
    assert (0 < np.median(delays) <= 100, np.median(errors) <= 15) == (True, True)
    assert shift.exchangeability_test(predictor, logits[-100:]).differs
    older = replace(predictor, guess_counts=None)
    (monitor := shift.Monitor(older)).update(logits)
    assert (monitor.alarm, shift.exchangeability_test(older, logits[-100:]).differs) == (None, False)


def test_a_short_spell_is_told_apart_from_what_follows_whatever_the_batches(tmp_path):
    logits = scans(3500, 1)[0]
    logits[2500:2540] *= 0.3
    whole, pieces = shift.Monitor(fitted()), shift.Monitor(fitted())
    whole.update(logits)
    for batch in np.split(logits, [1, 2400, 2510, 2600, 3000]):
        pieces.update(batch)
        pieces.save(tmp_path / "state")
        pieces = shift.Monitor.load(tmp_path / "state")
    assert (change := whole.change) == pieces.change
    assert (change["began"], change["examples"]) == pytest.approx((2501, 40), abs=8)
    assert change["confidence"]["after"] < change["confidence"]["before"] - 0.2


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
    assert ("“malignant” rose" in finding.text, "top probability" in finding.text) == (True, False)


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


def test_a_state_of_format_2_goes_on_as_it_did():
    expected = json.loads((ROOT / "tests" / "monitor-2" / "expected.json").read_text())
    monitor = shift.Monitor.load(ROOT / "tests" / "monitor-2" / "state.npz")
    assert (monitor.examples, monitor.alarm, monitor.seen) == (300, None, ["an earlier batch"])
    path = monitor.update(expected["logits"], measures=expected["measures"])
    assert path == pytest.approx(expected["log10_evidence"])
    assert (monitor.alarm, monitor.change["began"]) == (expected["alarm"], expected["began"])
    assert [one["name"] for one in monitor.change["classes"] + monitor.change["measures"]] == expected[
        "moved"
    ]


def test_a_damaged_state_is_refused_or_reads_as_before(tmp_path):
    (monitor := shift.Monitor(scans(50)[0])).update(0.1 * scans(30, 1)[0])
    monitor.save(path := tmp_path / "state")
    content, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    directory = content.index(b"PK\x01\x02")
    for at in [*range(directory, directory + 46), *rng.integers(len(content), size=200)]:
        path.write_bytes(content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :])
        try:
            found = shift.Monitor.load(path)
            assert (found.alarm, found.evidence, found.change) == (
                monitor.alarm,
                monitor.evidence,
                monitor.change,
            )
        except InputError:
            refused += 1
    assert refused > 100
    path.write_bytes(b"")
    with pytest.raises(InputError, match="is damaged"):
        jaxcore.monitor(fitted(), scans(5)[0], path)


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


def test_equal_rows_in_a_row_are_frozen_unless_the_model_ties_often():
    logits = scans(30, 1)[0]
    monitor = shift.Monitor(fitted(), false_alarm=1e-9)
    statuses = []
    for row in [*range(5), *[5] * 11, 6]:
        monitor.update(logits[row : row + 1])
        statuses.append(monitor.status)
    assert statuses == ["quiet"] * 14 + ["frozen"] * 2 + ["quiet"]
    leaves = tied(3, 50)[0][np.random.default_rng(0).choice(3, 5000, p=[0.9, 0.05, 0.05])]
    (monitor := shift.Monitor(leaves[:500])).update(leaves[500:])
    assert monitor.frozen is None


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
