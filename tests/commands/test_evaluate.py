"""The `evaluate` command."""

import json
from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore import calibration
from jaxcore.analysis.findings.chance import AtChance
from jaxcore.analysis.findings.evidence import SmallClasses
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import split_dataset
from jaxcore.data.source import Source
from jaxcore.data.tables.outputs import read_dataset
from jaxcore.reports import text
from tests.support import seeded
from tests.support.networks import QUICK


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ([], {}),
        (
            ["--smoothed", "--no-randomize", "--temperature", 2, "--k-reg", 1],
            {"smoothed": True, "randomized": False, "temperature": 2, "k_reg": 1},
        ),
    ],
)
def test_evaluate_gives_what_the_api_gives(flags, settings, run, parts):
    found = json.loads(
        run("evaluate", "cal.npz", "--test", "test.npz", "--json", "--epsilon", 0.125, *flags).stdout
    )
    assert len(found["methods"]) == 20
    for row in found["methods"][:18]:
        own = {key: value for key, value in settings.items() if key != "k_reg" or row["score"] == "raps"}
        fitted = jaxcore.conformalize(*parts[0], row["score"], row["predictor"], **own)
        sets = np.asarray(fitted.sets(parts[1][0], 0.125))
        assert (row["coverage"], row["mean_size"]) == (
            sets[np.arange(400), parts[1][1]].mean(),
            sets.sum() / 400,
        )
    assert found["methods"][18]["mean_size"] == jaxcore.model_sets(parts[1][0], 0.125).sum() / 400


def test_evaluate_names_a_broken_promise_and_advises_no_method(run, parts):
    flags = ["evaluate", "cal.npz", "--score", "aps", "--score", "negprob", "--test"]
    assert "smallest" not in run(*flags, "test.npz").stdout
    logits, labels = seeded(400, 30, seed=1, signal=0.5)
    np.savez("shifted.npz", logits=logits, labels=labels)
    assert "smallest" not in run(*flags, "shifted.npz").stdout
    worst = json.loads(run(*flags, "shifted.npz", "--json").stdout)["findings"]
    assert ("promise", "broken") in [(finding["kind"], finding["level"]) for finding in worst]
    assert "For 95% coverage, use --epsilon 0.05." in run(*flags, "test.npz", "--alpha", 0.95).stderr


def test_a_predictor_replaces_only_a_predictor(run, parts):
    before = Path("cal.npz").read_bytes()
    for command in (["evaluate"], ["build", "--out", "site"]):
        run(*command, "cal.npz", "--save-predictor", "cal.npz", fails="cal.npz is not a saved predictor")
    assert Path("cal.npz").read_bytes() == before
    for score in ("ratio", "negprob"):
        run("evaluate", "cal.npz", "--score", score, *QUICK, "--save-predictor", "p.npz")
        assert jaxcore.Predictor.load("p.npz").scoring.score == score


def test_a_fitted_temperature_has_its_own_part(run, parts):
    split = split_dataset(read_dataset(Source(Path("cal.npz"))), Options(temperature="fit"))
    assert sorted(np.concatenate(split)) == list(range(1500))
    run("evaluate", "cal.npz", *QUICK, "--temperature", "fit", "--save-predictor", "p.npz")
    fitted, (logits, labels) = jaxcore.Predictor.load("p.npz"), parts[0]
    assert (
        fitted.scoring.temperature
        == calibration.fit_temperature(labels[split.tuning], logits[split.tuning]).temperature
    )
    assert (len(split.tuning), fitted.group_sizes[0]) == (240, 960)


def test_small_classes_are_named_before_the_model_runs(run, photos, engine):
    result = run("evaluate", photos(["tench", "goldfish"], each=10), "--score", "ratio", "--json")
    said = result.stderr
    assert said.index("8 in calibration, ε ≥ 0.1112: tench, goldfish") < said.index("Running stand-in")
    printed = json.loads(result.stdout)
    assert printed["methods"][0]["predictor"] == "marginal"
    assert (printed["findings"][0]["kind"], printed["findings"][0]["level"]) == (AtChance.kind, "broken")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["build", "nowhere", "--out", "site"], "nowhere: no such folder"),
        (["build", "cal.npz", "--out", "test.npz"], "did not make it"),
        (["build", "cal.npz", "--out", "."], "working directory"),
        (["build", "cal.npz", "--out", "site", "--epsilon", 0.12345], "multiple of 0.001"),
        (["evaluate", "cal.npz", "--labels", "none.txt"], "none.txt: no such file"),
        (["evaluate", "cal.npz", "--test-fraction", 0.00001], "Too few examples"),
        (["evaluate", "cal.npz", "--raps-lambda", -1], "lam must be"),
    ],
)
def test_bad_input(arguments, message, run, parts):
    run(*arguments, fails=message)


def test_the_marginal_predictor_leads_for_small_classes_unless_another_is_named():
    logits, labels = seeded(100, 20)

    def leads(**keywords):
        study = jaxcore.evaluate(logits, labels, score="lac", **keywords)
        told = [finding.lead for finding in study.findings if isinstance(finding, SmallClasses)]
        return study.predictor().predictor, told

    assert leads() == ("marginal", ["marginal"])
    assert leads(predictor="class-conditional") == ("class-conditional", [])


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ([], {}),
        (["--max-error", 0.2], {"max_error": 0.2}),
        (["--predictor", "marginal", "--resplits", 3], {"predictors": ["marginal"], "resplits": 3}),
    ],
)
def test_the_text_is_that_of_every_score_though_only_the_first_is_computed(flags, settings, run, parts):
    whole = jaxcore.evaluate("cal.npz", **settings)
    assert len({row["score"] for row in whole.audits().methods}) > 5
    printed = run("evaluate", "cal.npz", *flags).stdout.strip()
    assert printed == text.report(whole.audits().without_logged(), None)
