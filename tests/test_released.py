"""What release 0.1 documented keeps working. Lists here may grow, and never shrink."""

import inspect
import json
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest

import jaxcore
from jaxcore import calibration
from jaxcore.cli import main
from tests.support import ROOT, seeded

pytestmark = pytest.mark.optimized
SAVED = ROOT / "tests" / "format-1"
IMAGES = (
    "--labels --test --test-labels --class-names --classes --label-base --skip-unreadable --model --size "
    "--crop --precision --batch-size --head-fraction --seed --store"
)
SOURCE = f"{IMAGES} --kind --only-present-classes --test-fraction"
METHODS = (
    "--epsilon --alpha --score --predictor --smoothed --randomize --no-randomize --never-empty --allow-empty "
    "--raps-lambda --k-reg --saps-lambda --temperature --save-predictor"
)
SITE = "--out --title --no-images --single-file --max-images --grid-steps --resplits --bins"
FLAGS = {
    "build": f"{SOURCE} {METHODS} {SITE} --images",
    "demo": f"{METHODS} {SITE} --model --precision --seed",
    "logits": f"{IMAGES} --out --coordinator --processes --process",
    "evaluate": f"{SOURCE} {METHODS} --json",
    "calibrate": f"{SOURCE} --bins --json --out",
    "predict": "--format --json --epsilon --alpha --never-empty --allow-empty --kind --model "
    "--skip-unreadable",
}
AUDITED = "self logits labels epsilons * never_empty names"
BINNED = "labels logits num_bins * reading binning temperature"
# Those before the star keep their places.
ARGUMENTS = {
    "jaxcore:conformalize": "logits labels score predictor * smoothed randomized lam k_reg temperature "
    "seed names",
    "jaxcore:build_site": "logits labels out * test_logits test_labels class_names names images kind "
    "label_base title single_file",
    "jaxcore:model_sets": "logits epsilon temperature",
    "jaxcore:logits_from_probabilities": "values",
    "jaxcore:Predictor.scores": "self logits * names u",
    "jaxcore:Predictor.numerators": "self logits * names",
    "jaxcore:Predictor.p_values": "self logits * names",
    "jaxcore:Predictor.credibility": "self logits * names",
    "jaxcore:Predictor.confidence": "self logits * names",
    "jaxcore:Predictor.sets": "self logits epsilon * never_empty names",
    "jaxcore:Predictor.thresholds": "self epsilon",
    "jaxcore:Predictor.outcomes": AUDITED,
    "jaxcore:Predictor.audit": AUDITED,
    "jaxcore:Predictor.chance": "self labels epsilons",
    "jaxcore:Predictor.save": "self path",
    "jaxcore:Predictor.load": "path",
    "jaxcore.conformal:audit_outcomes": "outcomes labels classes epsilons",
    "jaxcore.conformal:examples_needed": "epsilon",
    "jaxcore.conformal:model_outcomes": "logits labels epsilons temperature",
    "jaxcore.conformal:model_set_sizes": "logits epsilons temperature",
    "jaxcore.calibration:reliability": BINNED,
    "jaxcore.calibration:ece_interval": f"{BINNED} level resamples seed",
    "jaxcore.calibration:per_class_ece": "labels logits num_bins * temperature",
    "jaxcore.calibration:nll": "labels logits * temperature",
    "jaxcore.calibration:brier_score": "labels logits * temperature",
    "jaxcore.calibration:fit_temperature": "labels logits max_iter",
    "jaxcore.calibration:calc_bins": "labels logits num_bins temperature",
    "jaxcore.calibration:analyze": "labels logits num_bins plot_save_path temperature",
    "jaxcore.calibration:find_optimal_temperature": "labels logits plot_save_path max_iter",
    "jaxcore.calibration:draw_reliability_plot": "bins bin_accs fig_name title ece mce nll",
    "jaxcore.analysis.options:Options": "scores predictors epsilon smoothed randomized never_empty "
    "raps_lambda saps_lambda k_reg temperature test_fraction seed num_bins grid_steps resplits max_images",
    "jaxcore.data.listing:Source": "path labels test test_labels class_names classes label_base kind images "
    "skip_unreadable",
    "jaxcore.data.listing:list_images": "source",
    "jaxcore.data.store:Store": "path",
    "jaxcore.model.extract:compute_store": "listing path options skip_unreadable progress weights",
    "jaxcore.model.options:ModelOptions": "model size crop precision batch_size head_fraction seed",
}


def lacks(found, names):
    return set(names.split()) - set(found)


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command):
    options = main.commands[command].params
    assert not lacks([flag for one in options for flag in one.opts + one.secondary_opts], FLAGS[command])


@pytest.mark.parametrize("name", ARGUMENTS)
def test_arguments(name):
    found = inspect.signature(resolve_name(name)).parameters
    placed, _, named = ARGUMENTS[name].partition("*")
    by_place = [one.name for one in found.values() if one.kind == one.POSITIONAL_OR_KEYWORD]
    assert by_place[: len(placed.split())] == placed.split()
    assert not lacks(found, named)


def test_attributes():
    logits, labels = seeded(100, 3)
    fitted = jaxcore.conformalize(logits, labels)
    for value, names in [
        (fitted, "group_sizes groups seed scoring predictor smoothed"),
        (fitted.scoring, "score randomized lam k_reg temperature"),
        (fitted.audit(logits, labels), "epsilon error coverage mean_size empty singletons covgap sscv"),
        (fitted.outcomes(logits, labels), "sizes covered"),
        (fitted.chance(labels), "error low high covgap"),
        (calibration.reliability(labels, logits), "edges counts accuracy confidence ece mce intervals"),
        (calibration.fit_temperature(labels, logits), "temperature success message course"),
        (jaxcore.conformal, "Audit Chance Outcomes PREDICTORS SCORES"),
    ]:
        assert not lacks(dir(value), names)
    assert issubclass(jaxcore.InputError, ValueError)
    assert issubclass(jaxcore.TooFewExamples, UserWarning)


def test_json_keys_and_csv_columns(run):
    np.savez("z.npz", **dict(zip(("logits", "labels"), seeded(100, 3), strict=True)))
    found = json.loads(run("evaluate", "z.npz", "--score", "ratio", "--json", "--save-predictor", "p").stdout)
    assert not lacks(found, "calibration_examples test_examples top1 top5 temperature warnings")
    assert not lacks(found["classes"][0], "name calibration test smallest_epsilon")
    for row in found["methods"]:
        assert not lacks(row, "score predictor epsilon coverage error mean_size empty singletons covgap sscv")
        assert not lacks(row, "expected_error error_low error_high covgap_by_chance")
    found = json.loads(run("calibrate", "z.npz", "--json").stdout)
    assert not lacks(found, "temperature success message before after")
    assert not lacks(found["after"], "temperature nll brier top-label all-class")
    assert not lacks(found["after"]["top-label"], "ece ece_interval mce")
    found = json.loads(run("predict", "p", "z.npz", "--json").stdout)
    assert not lacks(found, "score predictor epsilon never_empty warnings classes")
    assert not lacks(found["predictions"][0], "name set credibility confidence p_values")
    assert not lacks(next(one for row in found["predictions"] for one in row["set"]), "class name p_value")
    header = run("predict", "p", "z.npz", "--format", "csv").stdout.splitlines()[0]
    assert header.startswith("name,size,set,set_classes,epsilon,credibility,confidence,p class 0,")


def test_the_store_of_format_1():
    from jaxcore.data.store import Store

    run, expected = Store(SAVED / "store").load(), json.loads((SAVED / "expected.json").read_text())
    assert (run.names, run.labels.tolist(), run.head_examples) == (expected["names"], expected["labels"], 9)
    assert run.classes.titles == ["blue", "green", "red"]
    np.testing.assert_allclose(run.logits, expected["logits"], atol=1e-6)


def test_the_predictors_of_format_1(run):
    def p_values(predictor, expected):
        np.save("logits.npy", np.float32(expected["logits"]))
        answer = json.loads(run("predict", SAVED / predictor, "logits.npy", "--json").stdout)
        return answer, [one["p_values"] for one in answer["predictions"]]

    expected = json.loads((SAVED / "expected.json").read_text())
    np.testing.assert_allclose(p_values("predictor.npz", expected)[1], expected["p_values"], atol=1e-6)
    expected = json.loads(Path(SAVED, "tied-expected.json").read_text())
    answer, found = p_values("tied-predictor.npz", expected)
    # The tolerance for other runtimes adds a near-tie; without it nothing has moved.
    more = np.rint(np.multiply(found, 1001)) - expected["numerators"]
    assert (more.min(), more.sum()) == (0, 1)
    strict = replace(jaxcore.Predictor.load(SAVED / "tied-predictor.npz"), tolerance=0.0)
    np.testing.assert_array_equal(strict.numerators(np.float32(expected["logits"])), expected["numerators"])
    assert (answer["epsilon"], answer["never_empty"], answer["classes"]) == (0.2, True, list("abcd"))
