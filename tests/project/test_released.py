"""What the latest release documents keeps working: names, flags, arguments, JSON keys and stored files."""

import inspect
import json
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
from click.testing import CliRunner

import jaxcore
from jaxcore import calibration
from jaxcore.cli import main
from tests.support import ROOT, patients, seeded, write_patients

SAVED = ROOT / "tests" / "format-1"
READING = (
    "--labels --test --test-labels --class-names --classes --label-base --label-column --name-column "
    "--encoding --skip-unreadable --store --kind --keep-copies"
)
SOURCE = f"{READING} --outputs --only-present-classes --images --trained-on --corrections"
NETWORK = (
    "--model --size --crop --resize --interpolation --mean --deviation --std --precision --batch-size "
    "--head-fraction --seed"
)
METHODS = (
    "--epsilon --alpha --score --predictor --smoothed --randomize --no-randomize --never-empty --allow-empty "
    "--raps-lambda --k-reg --saps-lambda --temperature --delta --class-epsilon --class-counts --within --by "
    "--max-error --save-predictor --resplits --date --corrupt"
)
AUDIT = f"{SOURCE} {NETWORK} {METHODS} --unit --test-fraction --load-predictor --shifted --shifted-labels"
SITE = (
    "--out --title --no-images --try-it --show-column --single-file --max-images --grid-steps --bins --plots "
    "--no-plots"
)
NEW_INPUTS = "--json --outputs --kind --label-column --name-column --encoding --skip-unreadable --model"
FLAGS = {
    "demo": f"{METHODS} {SITE} --model --precision --seed",
    "evaluate": f"{AUDIT} --json --format --check --require-yes --check-classes --check-groups --max-size "
    "--min-accuracy --no-worse",
    "build": f"{AUDIT} {SITE}",
    "calibrate": f"{SOURCE} {NETWORK} --unit --test-fraction --bins --json --out",
    "logits": f"{READING} {NETWORK} --out --coordinator --processes --process",
    "predict": f"{NEW_INPUTS} --format --epsilon --alpha --never-empty --allow-empty --score --group --delta "
    "--class-epsilon",
    "monitor": f"{NEW_INPUTS} --state --false-alarm --shuffle --count-repeats",
    "export": "--out --onnx --model",
}
AUDITED = "self logits labels epsilons * never_empty names groups"
BINNED = "labels logits num_bins * reading binning temperature"
READING_KEYWORDS = (
    "test test_labels class_names classes label_base kind skip_unreadable store only_present_classes "
    "label_column name_column encoding meta size crop precision batch_size head_fraction seed interpolation "
    "resize centre mean deviation unit keep_copies progress"
)
SOURCE_KEYWORDS = (
    f"{READING_KEYWORDS} model test_logits images outputs names trained_on corrections test_fraction num_bins"
)
METHOD_KEYWORDS = (
    "score scores predictor predictors epsilon alpha smoothed randomized never_empty raps_lambda saps_lambda "
    "k_reg temperature delta class_epsilon class_counts max_error within by date corrupt resplits"
)
AUDIT_KEYWORDS = f"{SOURCE_KEYWORDS} {METHOD_KEYWORDS} shifted shifted_labels load_predictor"
SITE_KEYWORDS = "title single_file no_images try_it save_predictor grid_steps max_images show_columns plots"
INPUT_KEYWORDS = "model outputs kind label_column name_column encoding skip_unreadable names progress"
# Those before the star keep their places.
ARGUMENTS = {
    "jaxcore:conformalize": "logits labels score predictor * smoothed randomized lam k_reg temperature "
    "seed names class_names epsilon alpha never_empty delta class_epsilon groups units class_counts",
    "jaxcore:evaluate": f"logits labels * {AUDIT_KEYWORDS}",
    "jaxcore:build_site": f"logits labels out * {AUDIT_KEYWORDS} {SITE_KEYWORDS}",
    "jaxcore:calibrate": f"logits labels out * {SOURCE_KEYWORDS}",
    "jaxcore:demo": f"name out * {METHOD_KEYWORDS} {SITE_KEYWORDS} model precision seed",
    "jaxcore:run_images": f"images model * labels {READING_KEYWORDS}",
    "jaxcore:predict": "fitted photos epsilon * alpha never_empty delta class_epsilon groups score lazy "
    f"{INPUT_KEYWORDS}",
    "jaxcore:monitor": f"fitted inputs state * false_alarm shuffle count_repeats {INPUT_KEYWORDS}",
    "jaxcore:automation": "logits labels max_error delta * class_epsilon groups units class_names seed",
    "jaxcore:Study.check": "self * require_yes check_classes check_groups max_size min_accuracy no_worse",
    "jaxcore:Study.report": "self format",
    "jaxcore:Study.plot": "self ax",
    "jaxcore:Study.plot_methods": "self ax",
    "jaxcore:Comparison.changes": "self before after",
    "jaxcore:Predictor.export": "self out * onnx model",
    "jaxcore.data.store:Store.load": "self recipe",
    "jaxcore.data.store:Store.recipes": "self",
    "jaxcore:calibration_size": "epsilon delta tolerance",
    "jaxcore:model_sets": "logits epsilon temperature * alpha",
    "jaxcore.shift:exchangeability_test": "calibration_logits new_logits * units",
    "jaxcore.shift:Monitor": "calibration_logits false_alarm * seed",
    "jaxcore.shift:weighted_p_values": "calibration_scores new_scores calibration_weights new_weights",
    "jaxcore.shift:AdaptiveEpsilon": "epsilon gamma",
    "jaxcore.shift:corrupt": "pixels kind severity seed",
    "jaxcore:logits_from_probabilities": "values",
    "jaxcore:Predictor.scores": "self logits * names u",
    "jaxcore:Predictor.numerators": "self logits * names",
    "jaxcore:Predictor.p_values": "self logits * names",
    "jaxcore:Predictor.credibility": "self logits * names",
    "jaxcore:Predictor.confidence": "self logits * names",
    "jaxcore:Predictor.sets": "self logits epsilon * alpha never_empty names groups as_names",
    "jaxcore:Predictor.thresholds": "self epsilon",
    "jaxcore:Predictor.outcomes": AUDITED,
    "jaxcore:Predictor.audit": AUDITED,
    "jaxcore:Predictor.chance": "self labels epsilons * groups units",
    "jaxcore:Predictor.save": "self path",
    "jaxcore:Predictor.load": "path score",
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
    "jaxcore.data.listing:Source": "path labels test test_labels * class_names classes label_base kind "
    "images skip_unreadable",
    "jaxcore.data.listing:list_images": "source",
    "jaxcore.data.store:Store": "path",
    "jaxcore.model.extract:compute_store": "listing path options",
    "jaxcore.model.options:ModelOptions": "model * size crop precision batch_size head_fraction seed",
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
        (fitted, "group_sizes groups seed scoring predictor smoothed classes method recipe head automation"),
        (fitted.scoring, "score randomized lam k_reg temperature"),
        (fitted.audit(logits, labels), "epsilon error coverage mean_size empty singletons covgap sscv"),
        (fitted.outcomes(logits, labels), "sizes covered"),
        (fitted.chance(labels), "error low high covgap"),
        (calibration.reliability(labels, logits), "edges counts accuracy confidence ece mce intervals"),
        (calibration.fit_temperature(labels, logits), "temperature success message course"),
        (jaxcore.conformal, "Audit Chance Outcomes PREDICTORS SCORES definitions"),
        (jaxcore.automation(logits, labels), "accepts threshold"),
        (
            jaxcore.evaluate(logits, labels, score="lac"),
            "table to_pandas class_table subgroup_table shift_table predictor headline findings summary "
            "check slices suspects confusions plot plot_methods report",
        ),
        (
            jaxcore.evaluate({"a": logits}, labels, score="lac"),
            "table to_pandas to_csv to_markdown to_latex studies changes check report",
        ),
        (jaxcore.evaluate(logits[:20], labels[:20]).findings[0], "kind level text remedy headline"),
        (jaxcore.evaluate(logits, labels, score="lac").check(), "passed failures"),
        (jaxcore.shift.Monitor(logits), "update status alarm change frozen examples evidence save load"),
        (jaxcore.shift.AdaptiveEpsilon(), "sets update current error bound replay"),
        (
            jaxcore.shift.exchangeability_test(logits, logits),
            "p_value differs distance calibration_top new_top confidence_p_value classes_p_value classes",
        ),
        (jaxcore.shift.Monitor(logits), "log10_evidence"),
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


TAILS = "macro_coverage common_coverage rare_coverage under_half imbalance"
CLASS_KEYS = "name test covered coverage accuracy mean_size verdict"
EVALUATE_KEYS = {
    "": "model data method epsilon calibration_examples test_examples calibration_units top1 top1_interval "
    "top5 ece ece_scaled temperature coverage mean_size empty singletons singletons_right headline promise "
    "smallest_sets unit test_units within delta class_epsilon cannot_show warnings set_aside relabelled "
    f"slices slices_tried macro diagnostics {TAILS}",
    "findings": "kind level text remedy headline",
    "verdict": "answer reason subgroups worst caution",
    "classes": f"{CLASS_KEYS} calibration smallest_epsilon",
    "worst_classes": CLASS_KEYS,
    "hardest_classes": CLASS_KEYS,
    "confused": "name taken_for count test",
    "subgroups": "column value label test coverage low high verdict",
    "automation": "max_error delta threshold ships accepted error error_high exceeded examples_accepted "
    "examples_error singletons singleton_error by_value by_class aim steps results",
    "exchangeability": "p_value differs distance calibration_top new_top calibration_examples new_examples "
    "message confidence_p_value classes_p_value classes",
    "shifted": "name severity title examples mean_size empty mean_top_probability p_value differs top1 "
    "coverage coverage_low coverage_high answer model_coverage",
    "methods": "model method score predictor epsilon lam top1 top5 ece ece_scaled temperature coverage "
    "error mean_size empty singletons covgap sscv expected_error error_low error_high covgap_by_chance "
    f"verdict judged_error method_difference method_difference_low method_difference_high {TAILS}",
    "check": "passed message failures remarks",
}


def test_the_json_of_what_was_left_out_slices_and_costly_classes():
    logits, labels, patient, hospital = patients(3000, each=1, harder=2.5)
    columns = {"hospital": hospital, "split": np.where(patient < 50, "train", "val")}
    study = jaxcore.evaluate(logits, labels, meta=columns, class_epsilon={2: 0.2}, max_error=0.2, score="lac")
    found = json.loads(study.report("json"))
    assert not lacks(found["set_aside"][0], "name like reason")
    assert found["set_aside"][0]["reason"] == "training"
    assert not lacks(found["slices"][0], "name column examples coverage coverage_interval accuracy p_value")
    assert not lacks(found["slices"][0], "accuracy_interval accuracy_elsewhere")
    assert not lacks(found["diagnostics"][0], "name sensitivity specificity ppv npv")
    assert not lacks(found["diagnostics"][0]["ppv"], "value interval")
    assert not lacks(found["automation"]["by_class"][0], "lost guarded")
    assert not lacks(study.suspects()[0], "name label suggested")
    assert not lacks(study.summary, "headline findings verdict top1")


def test_the_json_of_evaluate_predict_and_monitor(run):
    def printed(*arguments):
        return json.loads(CliRunner().invoke(main, [*arguments, "--json"], catch_exceptions=False).stdout)

    for seed, name in enumerate(["a.csv", "b.csv"]):
        write_patients(name, *patients(300, seed, each=1))
    one = ["--score", "ratio", "--by", "hospital", "--max-error", "0.2"]
    printed("evaluate", "a.csv", *one, "--save-predictor", "p")
    found = printed("evaluate", "a.csv", "--test", "b.csv", "--shifted", "b=b.csv", *one, "--max-size", "0")
    for part, keys in EVALUATE_KEYS.items():
        value = found[part] if part else found
        assert not lacks(value[0] if isinstance(value, list) else value, keys), part
    assert not lacks(found["check"]["failures"][-1], "model epsilon message rule")
    found = printed("evaluate", "a.csv", "b=a.csv", *one, "--resplits", "2")
    assert not lacks(found["audits"][1], EVALUATE_KEYS[""])
    assert not lacks(found["methods"][1], "size_difference difference_low difference_high")
    assert not lacks([*found["resplits"], *found["resplits"]["methods"][0]], "seeds coverage coverage_sd")
    assert not lacks(found["changes"][0], "model against scope name examples fixed broken before after")
    assert not lacks(found["changes"][0], "p_value verdict overlaps")
    found = printed("predict", "p", "b.csv")
    assert not lacks([*found, *found["predictions"][0]], "delta class_epsilon top accepted")
    assert not lacks(found["summary"], "examples mean_size empty singletons exchangeability")
    found = printed("monitor", "p", "b.csv")
    assert not lacks(found, "status alarm examples added log10_evidence false_alarm watches frozen change")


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
