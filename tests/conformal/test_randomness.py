"""u and τ: independent for equal rows, and the same for one example wherever it is met."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxcore
from jaxcore.analysis.options import Options
from jaxcore.analysis.study import run_study
from jaxcore.conformal import exact
from jaxcore.data.store import Store
from tests.support import draws, seeded, simulation, slow, tied


@slow
@pytest.mark.parametrize(
    ("score", "smoothed", "leaves"), [("negprob", True, 2), ("aps", False, 2), ("saps", True, 1)]
)
@simulation
def test_equal_rows_draw_independently_so_every_seed_errs_by_epsilon(score, smoothed, leaves):
    (logits, labels), (new, truth) = tied(10_000, leaves), tied(10_000, leaves, seed=1)

    def error(seed, names=None, new_names=None):
        fitted = jaxcore.conformalize(
            logits, labels, score, "marginal", smoothed=smoothed, seed=seed, names=names
        )
        return fitted.audit(new, truth, 0.2, names=new_names).error[0]

    assert all(abs(error(seed) - 0.2) < 0.018 for seed in range(6))
    # Naming rows by their content makes equal rows share their draws.
    shared = [np.unique(rows, axis=0, return_inverse=True)[1] for rows in (logits, new)]
    assert max(abs(error(seed, *shared) - 0.2) for seed in range(3)) > 0.03


@slow
def test_the_commands_draw_as_python_does(run):
    (logits, labels), (new, truth) = tied(3000, 3), tied(3000, 3, seed=1)
    np.savez("cal.npz", logits=logits, labels=labels)
    np.savez("new.npz", logits=new, labels=truth)
    flags = ["--score", "aps", "--predictor", "marginal", "--smoothed", "--seed", 5, "--save-predictor", "p"]
    found = json.loads(run("evaluate", "cal.npz", "--test", "new.npz", "--json", *flags).stdout)["methods"][0]
    sets = np.asarray(
        jaxcore.conformalize(logits, labels, "aps", "marginal", smoothed=True, seed=5).sets(new)
    )
    assert found["coverage"] == sets[np.arange(3000), truth].mean() == pytest.approx(0.9, abs=0.02)
    answer = json.loads(run("predict", "p", "new.npz", "--json").stdout)["predictions"]
    assert np.mean([len(one["set"]) for one in answer] != sets.sum(axis=1)) < 1e-3


def test_a_step_in_the_last_bit_changes_no_set():
    fitted, new = jaxcore.conformalize(*seeded(1500, 30), "aps"), seeded(300, 30, seed=1)[0]
    np.testing.assert_array_equal(fitted.sets(np.nextafter(new, np.inf)), fitted.sets(new))


def test_draws_are_uniform_and_follow_the_example_not_its_row():
    logits, _ = seeded(4000, 4)
    u, tau = draws(logits)
    np.testing.assert_array_equal(draws(logits[::-1])[:, ::-1], [u, tau])
    other, calibrating = draws(logits, seed=1)[0], draws(logits, stream="calibration")[0]
    named = draws(np.zeros_like(logits), [f"image {i}" for i in range(4000)])[0]
    equal = draws(np.zeros_like(logits))[0]
    columns = [u, tau, other, calibrating, named, equal, np.roll(equal, 1), np.roll(u, 1), logits[:, 0]]
    assert np.abs(np.corrcoef(columns) - np.eye(9)).max() < 0.06
    for values in (u, tau, named, equal):
        assert np.abs(np.sort(values) - np.linspace(0, 1, 4000)).max() < 0.03
    np.testing.assert_array_equal(draws(logits, seed=jax.random.key(1))[0], other)


def test_equal_rows_draw_alike_inside_jit():
    fitted, new = jaxcore.conformalize(*tied(500, 3), "aps", "marginal"), tied(50, 3, seed=1)[0]
    np.testing.assert_array_equal(jax.jit(lambda z: fitted.p_values(z))(new), fitted.p_values(new))


def test_a_photo_gets_the_sites_answer_from_python_and_the_command(run, photos, engine):
    settings = ["--score", "aps", "--predictor", "marginal", "--smoothed"]
    run("evaluate", photos(["red", "green", "blue"], each=20), *settings, "--save-predictor", "p")
    stored, options = (
        Store(Path("photos.store")).load(),
        Options(scores=["aps"], predictors=["marginal"], smoothed=True),
    )
    study = run_study("", stored, options, [exact(0.1)])
    fitted, rows = study.predictor(), study.parts.test
    on_site = next(study.test.batch.blocks(fitted.numerators_of)) / (fitted.group_sizes + 1)
    paths = [f"photos/{stored.names[row]}" for row in rows]
    printed = json.loads(run("predict", "p", *paths, "--json").stdout)["predictions"]
    np.testing.assert_allclose([one["p_values"] for one in printed], on_site, rtol=1e-6)
    assert jaxcore.predict(jaxcore.Predictor.load("p"), paths, model=engine.model()) == printed
