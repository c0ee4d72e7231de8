"""Ways in which a guess about the rows once let a bad model pass."""

import numpy as np
import pytest
from PIL import Image

import jaxcore
from jaxcore.analysis.findings.rows import LacksMistakes
from tests.support.dark_photos import COLOURS, colours, dark_folder
from tests.support.scenes import ONE


def outputs(signal, rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=rows)
    return rng.normal(size=(rows, 4)) + np.reshape(signal, (-1, 1)) * np.eye(4)[labels], labels


def with_blanks(logits, labels, blank):
    """Followed by 900 equal rows of class 0."""
    return np.vstack([logits, np.tile(blank, (900, 1))]), np.append(labels, np.zeros(900, int))


@pytest.mark.parametrize("blank", [[0, 0.1, 0, 0], [0.1, 0, 0, 0]])
def test_blank_frames_stay_though_the_model_makes_surer_mistakes_elsewhere(blank):
    logits, labels = outputs(6)
    logits[labels == 3] = np.roll(logits[labels == 3], 1, axis=1)
    study = jaxcore.evaluate(*with_blanks(logits, labels, blank), **ONE)
    assert study.summary["counts"]["audited"] == 2900


def test_copies_stay_if_any_model_fails_them():
    old, labels = with_blanks(*outputs(3), [9, 0, 0, 0])
    new = with_blanks(*outputs(3), [0, 9, 0, 0])[0]
    assert jaxcore.evaluate(old, labels, **ONE).summary["counts"]["copy"] == 899
    both = jaxcore.evaluate({"old": old, "new": new}, labels, **ONE)
    assert both.changes()[0]["broken"] == 900


TRAINED = np.arange(2000) < 1000
NAMES = np.array([f"scans/{row}.png" for row in range(2000)])
PATIENT = np.char.add("P", (np.arange(2000) // 4).astype(str))


@pytest.mark.parametrize(
    "lines",
    [
        NAMES[:1000:4],
        ["file,Patient", *(f"elsewhere/x{number}.png,P{number}" for number in range(250))],
        ["file,split", *np.char.add(NAMES, np.where(TRAINED, ",train", ",val"))],
        ["file,is_train", *np.char.add(NAMES, np.where(TRAINED, ",1", ",0"))],
        ["file,split", *np.char.add(NAMES[:1000], np.tile([",train", ",val"], 500))],
    ],
    ids=["one of each patient", "other files of theirs", "a manifest", "with yes and no", "train and val"],
)
def test_a_list_takes_out_the_patients_who_trained_the_model_and_no_others(lines, tmp_path):
    (tmp_path / "train.csv").write_text("\n".join(lines))
    how = {
        "names": NAMES,
        "meta": {"patient": PATIENT},
        "unit": "patient",
        "trained_on": tmp_path / "train.csv",
    }
    study = jaxcore.evaluate(*outputs(np.where(TRAINED, 6, 1.5)), **how, **ONE)
    assert study.run.names == NAMES[~TRAINED].tolist()


def test_training_pictures_that_the_model_finds_easy_leave_whatever_their_folder(tmp_path):
    photos = dark_folder(tmp_path / "photos", 240)
    (tmp_path / "train/blue").mkdir(parents=True)
    for number in range(240):
        path = next(photos.glob(f"*/{number}.png"))
        if number % 3 == 0 and number % 10:
            (tmp_path / f"train/blue/{number}.png").write_bytes(path.read_bytes())
        elif number % 2:
            Image.open(path).point(lambda value: value // 8).save(path)
    study = jaxcore.evaluate(photos, model=colours, trained_on=tmp_path / "train", **COLOURS)
    assert study.summary["counts"]["training"] == 72


@pytest.mark.parametrize("hard_ones", [True, False])
def test_a_model_that_lacks_the_hard_examples_is_not_green(hard_ones, tmp_path):
    logits, labels = outputs(2.5)
    kept = (
        (logits.argmax(axis=1) == labels) | (np.arange(2000) % 4 == 0)
        if hard_ones
        else np.arange(2000) % 10 > 0
    )
    for name, rows in {"full": ..., "part": kept}.items():
        np.savez(tmp_path / f"{name}.npz", logits=logits[rows], labels=labels[rows], names=NAMES[rows])
    both = jaxcore.evaluate([tmp_path / "full.npz", tmp_path / "part.npz"], min_accuracy=0.8, **ONE)
    (part,) = both.studies["part"]
    assert any(isinstance(finding, LacksMistakes) for finding in part.findings) == hard_ones
    assert part.answer.colour == ("amber" if hard_ones else "green")
