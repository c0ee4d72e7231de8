"""A user's own score, and the gradients of the built-in ones."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax

import jaxcore
from jaxcore.conformal import definitions
from tests.support import SCORES, seeded, slow
from tests.support import definitions as exact

(LOGITS, LABELS), (NEW, TRUTH) = seeded(1500, 4), seeded(1000, 4, seed=1)
FILE = '''
import numpy as np

def surprise(logits, u):
    """Minus the <b>log</b> probability."""
    return np.logaddexp.reduce(logits, axis=1, keepdims=True) - logits

def other(logits, u):
    return -logits
'''


def in_numpy(logits, u):
    logits -= logits.max(axis=1, keepdims=True)
    return 1 - softmax(np.float64(logits), axis=1)


def in_jax(logits, u):
    behind = logits.max(axis=1, keepdims=True) - logits.at[0, 0].add(0)
    return behind + jax.nn.logsumexp(-behind, axis=1, keepdims=True)


@slow
@pytest.mark.parametrize("predictor", ["marginal", "class-conditional"])
@pytest.mark.parametrize("score", [in_numpy, in_jax])
def test_a_score_that_needs_the_whole_row_gives_negprobs_sets(score, predictor):
    before = LOGITS.copy()
    own, built_in = (
        jaxcore.conformalize(LOGITS, LABELS, one, predictor, temperature=2) for one in (score, "lac")
    )
    np.testing.assert_array_equal(own.sets(NEW), built_in.sets(NEW))
    np.testing.assert_array_equal(LOGITS, before)
    assert own.audit(NEW, TRUTH, 0.1).coverage[0] == pytest.approx(0.9, abs=0.025)
    if score is in_jax:
        np.testing.assert_array_equal(jax.jit(lambda p, z: p.sets(z))(own, NEW), own.sets(NEW))


@slow
@pytest.mark.parametrize("score", SCORES)
def test_a_built_in_definition_meets_the_same_contract(score):
    own = jaxcore.conformalize(LOGITS, LABELS, lambda z, u: getattr(definitions, score)(z, u), "marginal")
    assert np.mean(own.sets(NEW) != jaxcore.conformalize(LOGITS, LABELS, score, "marginal").sets(NEW)) < 1e-3


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (lambda z, u: -z.max(axis=1), r"gave shape \(8,\) for logits of shape \(8, 4\)"),
        (lambda z, u: np.where(z == LOGITS[1400, 2], np.nan, -z), "gave NaN for the logits"),
        (lambda z, u: z.max(axis=0) - z, "other values in another batch"),
        (lambda z, u: np.random.default_rng().random(z.shape), "take any randomness from u"),
        (lambda z: -z, "failed: TypeError"),
        (lambda z, u: None, "must be numbers"),
    ],
)
def test_a_faulty_score_is_refused(score, message):
    with pytest.raises(jaxcore.InputError, match=message):
        jaxcore.conformalize(LOGITS, LABELS, score)


def test_infinite_scores_and_taken_names():
    def margin(logits, u):
        return np.where(logits > 0, -np.inf, np.inf)

    study = jaxcore.evaluate(LOGITS, LABELS, scores=[margin, "margin"], predictor="marginal")
    assert [row["score"] for row in study.table()[:2]] == ["own_margin", "margin"]
    assert study.table()[0]["coverage"] >= 0.85
    with pytest.raises(jaxcore.InputError, match="Two different scores"):
        jaxcore.evaluate(LOGITS, LABELS, scores=[lambda z, u: -z, lambda z, u: z])


@slow
def test_on_the_command_line_and_saved_without_its_code(run):
    Path("Mine.py").write_text(f"open('ran', 'w').close()\n{FILE}")
    np.savez("z.npz", logits=LOGITS, labels=LABELS)
    flags = ["z.npz", "--score", "Mine.py:surprise", "--score", "LAC", "--predictor", "marginal"]
    own, built_in = json.loads(run("evaluate", *flags, "--json", "--save-predictor", "p").stdout)["methods"][
        :2
    ]
    paired = dict.fromkeys(key for key in own if key.startswith("method_difference"))
    assert [built_in[key] for key in paired] == pytest.approx([0, 0, 0], abs=1e-6)
    assert own == built_in | paired | {"score": "surprise", "method": "surprise, marginal"}
    run("build", *flags, "--out", "site", "--resplits", 3, "--no-plots")
    assert "Minus the &lt;b&gt;log" in Path("site/notes.html").read_text("utf-8")
    Path("ran").unlink()
    run("predict", "p", "z.npz", fails="--score FILE.py:surprise")
    jaxcore.Predictor.load("p").save("again")
    assert not Path("ran").exists()
    assert "surprise, marginal" in run("predict", "again", "z.npz", "--score", "Mine.py:surprise").stdout
    run("predict", "p", "z.npz", "--score", "Mine.py:other", fails="not the one given")
    run("evaluate", "z.npz", "--score", "Mine.py:absent", fails="no function called 'absent'")
    run("evaluate", "z.npz", "--score", "gone.py:f", fails="gone.py is not a Python file")


@slow
@pytest.mark.parametrize("score", SCORES)
def test_gradients_are_those_of_the_definition(score):
    fitted, row = (
        jaxcore.conformalize(LOGITS, LABELS, score, temperature=1 + (score == "aps")),
        np.float32([2, 1, 0, -1]),
    )
    found = jax.jit(jax.jacrev(lambda z: fitted.scores(z[None], u=[0.25])[0]))(jnp.asarray(row))

    def at(z):
        return np.array(
            [exact.score(score, exact.softmax(z, fitted.scoring.temperature), y, 0.25) for y in range(4)]
        )

    slopes = [(at(row + step) - at(row - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(found, np.array(slopes, float).T, rtol=1e-4, atol=1e-6)
    if score == "negprob":
        np.testing.assert_allclose(found[0], [-0.229, 0.153, 0.056, 0.021], atol=5e-4)
