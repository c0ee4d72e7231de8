"""The same pictures in every form of data set give the same audit, with every other feature."""

import logging
import shutil
import sys

import numpy as np
import pytest

import jaxcore
from jaxcore.analysis.findings.data import NamedForTraining
from jaxcore.analysis.findings.evidence import OnlyInTraining
from jaxcore.errors import InputError
from jaxcore.model import matching
from tests.analysis.conftest import of_kind
from tests.support import quick_site, slow, sweep
from tests.support.data_sets import (
    BY_COLOUR,
    FORMS,
    ROWS,
    STRANGER,
    WITH_STRANGERS,
    assert_holds,
    assert_splits_serve,
    by_colour,
    logits_of,
    of_split,
    rows_of,
    split_folders,
)
from tests.support.networks import COLOURS, QUICK
from tests.support.scenes import ONE

every_form = pytest.mark.parametrize("form", FORMS)
swept_forms = pytest.mark.parametrize("form", sweep(*FORMS))


def dimmer(pixels):
    return by_colour(pixels) / 2


dimmer.classes = COLOURS


@every_form
def test_val_calibrates_test_tests_and_train_is_not_run(form, tmp_path, caplog):
    with caplog.at_level(logging.INFO):
        study = jaxcore.evaluate(form(tmp_path / "data"), **BY_COLOUR)
    assert_splits_serve(study)
    assert study.run.classes.names == COLOURS
    assert (study.run.count, study.run.trained.count) == (63, 24)
    assert ("ward" in study.run.meta) == (form.__name__ not in ("split_folders", "torch_datasets"))
    assert "Splits: val (45) calibrates; test (18) tests; train (24) is not run" in caplog.text


@swept_forms
def test_copies_of_training_pictures_leave_even_from_a_store(form, tmp_path):
    leaks = [row._replace(split="test", file=f"x{row.file}") for row in of_split("train")[:3]]
    first = jaxcore.evaluate(form(tmp_path / "data", ROWS + leaks), store=tmp_path / "store", **BY_COLOUR)
    for study in (first, jaxcore.evaluate(tmp_path / "store", score="negprob", predictor="marginal")):
        assert [example.reason for example in study.run.set_aside] == ["training"] * 3
        assert_splits_serve(study)


@swept_forms
def test_train_fits_a_head_that_learns_no_stranger(form, tmp_path):
    data = form(tmp_path / "data", WITH_STRANGERS)
    study = jaxcore.evaluate(data, classes="own", unknown=STRANGER, **BY_COLOUR)
    assert sorted(study.run.classes.names) == sorted(COLOURS)
    assert (study.run.head_examples, len(study.parts.calibration), len(study.parts.test)) == (18, 36, 15)
    assert study.run.top1 > 0.9
    assert study.run.unknown.tested.tolist().count(True) == 5


@swept_forms
def test_strangers_keep_their_split_and_those_that_trained_leave(form, tmp_path):
    data = form(tmp_path / "data", WITH_STRANGERS)
    study = jaxcore.evaluate(data, unknown=STRANGER, **BY_COLOUR)
    assert_splits_serve(study, WITH_STRANGERS)
    strangers = [row for row in WITH_STRANGERS if row.label == STRANGER]
    unknown = study.run.unknown
    assert_holds(unknown, of_split("val", strangers), np.flatnonzero(~unknown.tested))
    assert_holds(unknown, of_split("test", strangers), np.flatnonzero(unknown.tested))
    study.predictor().save(tmp_path / "p.npz")
    again = jaxcore.evaluate(data, model=by_colour, load_predictor=tmp_path / "p.npz", unknown=STRANGER)
    assert_holds(again.run.unknown, of_split("test", strangers))
    assert again.run.count == 15


@swept_forms
def test_one_held_out_part_is_split(form, tmp_path):
    rows = rows_of({"train": 9, "test": 60})
    study = jaxcore.evaluate(form(tmp_path / "data", rows), **BY_COLOUR)
    assert_holds(study.run, of_split("test", rows))
    assert (study.run.is_test, len(study.parts.test)) == (None, 12)


@slow
@every_form
def test_a_site_a_saved_predictor_and_a_comparison(form, tmp_path):
    data = form(tmp_path / "data")
    assert quick_site(data, out=tmp_path / "site", save_predictor=tmp_path / "p.npz", **BY_COLOUR).exists()
    fitted = jaxcore.Predictor.load(tmp_path / "p.npz")
    answers = jaxcore.predict(fitted, data, model=by_colour)
    expected = np.asarray(fitted.p_values(logits_of(ROWS))).max(axis=1)
    np.testing.assert_allclose(sorted(row["credibility"] for row in answers), sorted(expected), atol=0.03)
    both = jaxcore.evaluate(data, **BY_COLOUR | {"model": {"a": by_colour, "b": dimmer}})
    assert_splits_serve(both.studies["a"][0])
    np.testing.assert_allclose(both.studies["b"][0].run.logits * 2, both.studies["a"][0].run.logits)


@pytest.mark.parametrize("form", FORMS[1:5])
def test_a_split_without_labels_is_refused_before_the_model_runs(form, tmp_path):
    def never(pixels):
        assert len(pixels) < 9  # only the test patterns
        return by_colour(pixels)

    never.classes = COLOURS
    rows = [row._replace(label=-1) if row.split == "test" else row for row in ROWS]
    with pytest.raises(InputError, match="the split test has no labels"):
        jaxcore.evaluate(form(tmp_path / "data", rows), store=tmp_path / "s", **BY_COLOUR | {"model": never})
    assert not list(tmp_path.glob("s/chunks/*"))


def test_a_split_without_labels_is_refused_before_a_download(tmp_path, monkeypatch):
    monkeypatch.setattr(matching, "check_extra", lambda _: None)
    monkeypatch.setattr(matching, "load_model", lambda _: pytest.fail("It was downloaded."))
    rows = [row._replace(label="") if row.split == "test" else row for row in ROWS]
    with pytest.raises(InputError, match="the split test has no labels"):
        jaxcore.evaluate(split_folders(tmp_path, rows), model="owner/name")


@pytest.mark.parametrize(
    ("module", "model", "extra"), [("timm", "timm:resnet18", "timm"), ("onnxruntime", "net.onnx", "onnx")]
)
def test_a_later_models_missing_extra_is_named_before_the_first_runs(
    module, model, extra, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, module, None)
    models = {"first": lambda _: pytest.fail("It ran."), "second": model}
    with pytest.raises(InputError, match=f"needs the {extra} extra"):
        jaxcore.evaluate(split_folders(tmp_path), model=models)


@slow
@pytest.mark.parametrize("form", FORMS)
def test_a_backbone_and_a_zero_shot_model_with_strangers(form, tmp_path):
    from tests.support import checkpoints

    data = form(tmp_path / "data", WITH_STRANGERS)
    checkpoints.save_dino(tmp_path / "dino")
    checkpoints.save_zero_shot(tmp_path / "clip")
    for name, head_examples in {"dino": 18, "clip": 0}.items():
        study = jaxcore.evaluate(data, model=tmp_path / name, unknown=STRANGER, **ONE)
        assert sorted(study.run.classes.names) == sorted(COLOURS)
        assert (len(study.parts.calibration), len(study.parts.test)) == (36, 15)
        assert (study.run.head_examples, study.run.unknown.count) == (head_examples, 17)
        study.predictor().save(tmp_path / "p.npz")
        again = jaxcore.evaluate(data, load_predictor=tmp_path / "p.npz", unknown=STRANGER).run
        np.testing.assert_allclose(again.logits, study.run.logits[study.parts.test], atol=1e-3)


@swept_forms
def test_include_chooses_splits(form, tmp_path):
    globs = "00[3-9]?.png" if form.__name__ == "split_column" else ["train/*", "val/*"]
    run = jaxcore.evaluate(form(tmp_path / "data"), include=globs, **BY_COLOUR).run
    assert_holds(run, ROWS[30:] if form.__name__ == "split_column" else of_split("val"))


@slow
@pytest.mark.parametrize("form", [FORMS[0], FORMS[1], FORMS[4], FORMS[6]])
def test_a_checkpoint_of_transformers_needs_no_other_flag(form, run):
    from tests.support import checkpoints

    form("data")
    checkpoints.save_vit()
    assert "val (45) calibrates" in run("evaluate", "data", "--model", "my-vit").stderr
    if form is FORMS[0]:
        assert "conformal-lens-site/summary.html" in run("build", "data", "--model", "my-vit").stdout
        checkpoints.save_dino()
        checkpoints.save_zero_shot()
        for name in ("my-dino", "my-clip"):
            run("build", "data", "--model", name, "--out", f"{name}-site", *QUICK, "--no-plots")
        three = [word for name in ("my-vit", "my-dino", "my-clip") for word in ("--model", name)]
        told = run("evaluate", "data", *three, *QUICK).stderr
        assert "Fitting a linear head on 24 images" in told
    run("evaluate", "data", "--model", "my-vit", "--save-predictor", "p.npz", *QUICK)
    shutil.move("data", "moved")
    assert run("predict", "p.npz", "moved").stdout.count(": credibility") == len(ROWS)


def test_a_store_is_not_audited_in_the_name_of_another_model(tmp_path):
    store = tmp_path / "data.store"
    study = jaxcore.evaluate(split_folders(tmp_path / "data"), store=store, **BY_COLOUR)
    assert jaxcore.evaluate(store, model=by_colour, **ONE).headline == study.headline
    with pytest.raises(InputError, match=r"holds the logits of .*by_colour"):
        jaxcore.evaluate(store, model=dimmer, **ONE)


def test_data_that_is_called_train_is_unproven_unless_it_fits_a_head(tmp_path):
    whole = split_folders(tmp_path / "whole")
    alone = split_folders(tmp_path / "alone", of_split("train"))
    for source in (whole / "train", alone):
        (finding,) = of_kind(jaxcore.evaluate(source, **BY_COLOUR), NamedForTraining)
        assert (finding.level, finding.subject) == ("unproven", ("train",))
    for source, more in ((whole, {}), (whole / "val", {}), (alone, {"classes": "own"})):
        assert not of_kind(jaxcore.evaluate(source, **BY_COLOUR, **more), NamedForTraining)


def test_a_class_that_only_the_training_split_has_is_unproven(tmp_path):
    rows = [row for row in ROWS if row.split == "train" or row.label != "red"]
    (finding,) = of_kind(jaxcore.evaluate(split_folders(tmp_path / "a", rows), **BY_COLOUR), OnlyInTraining)
    assert (finding.level, finding.subject) == ("unproven", ("red",))
    assert not of_kind(jaxcore.evaluate(split_folders(tmp_path / "b"), **BY_COLOUR), OnlyInTraining)
