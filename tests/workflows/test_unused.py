"""No argument is ignored in silence."""

import numpy as np
import pytest

import jaxcore
from jaxcore.findings import InputNote
from tests.support import seeded
from tests.support.networks import COLOURS, QUICK, SMALL, colour


def test_no_argument_is_ignored():
    (logits, labels), new = seeded(1000, 5), seeded(500, 5, 1)
    fitted = jaxcore.conformalize(logits, labels, predictor="marginal")
    covered = np.asarray(fitted.sets(new[0], 0.2))[np.arange(500), new[1]]
    assert fitted.audit(*new, epsilon=0.2).coverage.tolist() == [pytest.approx(covered.mean())]
    np.testing.assert_array_equal(np.asarray(fitted.outcomes(*new, epsilon=0.2).covered).ravel(), covered)

    def mine(logits, u):
        return -logits

    ours, theirs = (
        jaxcore.evaluate(logits, labels, scores=one, predictor="marginal") for one in ({"raps": mine}, mine)
    )
    assert ours.summary["mean_size"] == theirs.summary["mean_size"]
    with pytest.warns(UserWarning, match="NegProb has no lam"):
        jaxcore.conformalize(logits, labels, lam=0.1)


def test_settings_that_an_audit_has_no_use_for_are_noted():
    def noted(**keywords):
        study = jaxcore.evaluate(*seeded(500, 3), score="lac", **keywords)
        return {finding.subject for finding in study.findings if isinstance(finding, InputNote)}

    assert noted() == noted(precision="float32") == set()
    unused = noted(size=64, model="net.onnx", store="store", outputs="a", raps_lambda=0.1, k_reg=2)
    flags = ("--size", "--model", "--store", "--outputs", "--raps-lambda", "--k-reg")
    assert unused == {(flag,) for flag in flags}


@pytest.fixture
def saved(run):
    """Writes z.npz, and a predictor for it as p."""
    logits, labels = seeded(300, 3)
    np.savez("z.npz", logits=logits, labels=labels)
    jaxcore.conformalize(logits, labels, predictor="marginal").save("p")
    np.savez("new.npz", logits=seeded(50, 3, seed=1)[0])


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        (["predict", "p", "new.npz"], ["--model", "net.onnx"]),
        (["monitor", "p", "new.npz"], ["--model", "net.onnx"]),
        (["export", "p", "--out", "rule"], ["--model", "net.onnx"]),
        (["evaluate", "z.npz", *QUICK], ["--date", "2025-01-31"]),
    ],
)
def test_a_flag_that_a_command_has_no_use_for_is_noted(command, flag, saved, run):
    assert flag[0] not in run(*command).stderr
    assert f"{flag[0]} has no effect" in run(*command, *flag).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["predict", "p", "new.npz", "--score", "aps"], "keeps its score"),
        (["predict", "p", "new.npz", "--column", "site=unit"], "--column names site"),
        (["monitor", "p", "new.npz", "--column", "site=unit"], "--column names site"),
        (["logits", "photos", "--out", "store", "--column", "site=split"], "--column names site"),
        (["logits", "photos", "--out", "store", "--processes", 2], "need --coordinator"),
        (["evaluate", "z.npz", "--load-predictor", "p", "--no-randomize"], "--no-randomize does not apply"),
    ],
)
def test_a_flag_that_cannot_have_its_effect_is_refused(arguments, cause, saved, run, photos, engine):
    photos(COLOURS, each=2)
    run(*arguments, fails=cause)


def test_the_settings_of_a_head_are_noted_only_where_none_is_fitted(photos, engine, caplog):
    folder = photos(COLOURS)
    assert jaxcore.run_images(folder, engine.model(), head_fraction=0.5, seed=1).head_examples == 6
    assert "has no effect" not in caplog.text
    jaxcore.run_images(folder, colour, class_names=COLOURS, head_fraction=0.5, seed=1, **SMALL)
    assert "--head-fraction has no effect" in caplog.text
    assert "--seed has no effect" in caplog.text
