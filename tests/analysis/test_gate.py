"""`evaluate --check`, its JSON and Markdown, and the audit of a saved predictor."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import confusion_matrix

import jaxcore
from jaxcore.analysis.findings.promise import PromiseUntold
from jaxcore.cli import main
from tests.support import ROOT, seeded

ONE = ("--score", "negprob", "--predictor", "marginal")


def save(name, logits, labels, **more):
    np.savez(name, logits=logits, labels=labels, **more)


@pytest.fixture
def check(run):
    save("good.npz", *seeded(3000, 12))
    save("new.npz", *seeded(1000, 12, seed=1))
    save("shifted.npz", *seeded(1000, 12, seed=1, signal=1))

    def invoke(*flags):
        result = CliRunner().invoke(main, ["evaluate", *map(str, flags), "--json"], catch_exceptions=False)
        found = json.loads(result.stdout)
        return result.exit_code, [one["rule"] for one in (found["check"] or {}).get("failures", [])], found

    return invoke


def test_no_fails_the_check_and_nothing_else(check):
    assert check("good.npz", "--test", "new.npz", *ONE, "--check")[:2] == (0, [])
    assert check("good.npz", "--test", "shifted.npz", *ONE, "--check")[:2] == (3, ["verdict"])
    assert check("good.npz", "--test", "shifted.npz", *ONE)[:2] == (0, [])
    status, _, found = check(
        "ok=good.npz", "good.npz", "--test", "new.npz", "--test", "new.npz", *ONE, "--check"
    )
    assert (status, len(found["audits"])) == (0, 2)


@pytest.mark.parametrize("form", ["text", "csv", "markdown", "latex"])
def test_every_format_has_the_status(check, form):
    result = CliRunner().invoke(main, ["evaluate", "good.npz", *ONE, "--max-size", "1", "--format", form])
    assert (result.exit_code, "Check failed." in result.output) == (3, True)


def audited(logits, labels, **options):
    return jaxcore.evaluate(logits, labels, score="negprob", predictor="marginal", **options)


def failed(study, **limits):
    return [one["rule"] for one in study.check(**limits).failures]


def test_a_broken_retrain_keeps_its_coverage_but_not_the_limits():
    good, broken = audited(*seeded(3000, 12)), audited(*seeded(3000, 12, signal=0.5))
    assert broken.lead.verdicts[broken.step].answer == "Yes"
    assert failed(broken) == failed(good, max_size=3, min_accuracy=0.6) == []
    assert failed(broken, max_size=3, min_accuracy=0.6) == ["size", "accuracy"]
    assert not failed(good, max_size=good.summary["mean_size"], min_accuracy=good.summary["top1"])


def test_a_low_class_and_too_few_fail_only_on_request():
    logits, labels = seeded(3000, 12)
    logits[labels == 4, 4] -= 3
    unfair, few = audited(logits, labels), audited(*seeded(60, 12))
    assert unfair.class_table()[4]["verdict"] == "too low"
    assert (unfair.findings[0].kind, unfair.findings[0].subject[0]) == ("class", "class 4")
    assert (failed(unfair), set(failed(unfair, check_classes=True))) == ([], {"classes"})
    assert few.lead.verdicts[few.step].answer == "Too few to tell"
    assert isinstance(few.findings[0], PromiseUntold)
    assert few.check().remarks[0]["message"] == few.findings[0].headline
    assert (failed(few), failed(few, require_yes=True)) == ([], ["verdict"])


def test_each_flag_of_the_gate_sets_the_status(check):
    logits, labels = seeded(3000, 12)
    logits[labels == 4, 4] -= 3
    save("unfair.npz", logits, labels)
    flags = ("--check-classes", "--max-size", 1, "--min-accuracy", 0.99)
    assert check("unfair.npz", *ONE, *flags)[:2] == (3, ["classes", "size", "accuracy"])
    save("few.npz", *seeded(60, 12))
    assert check("few.npz", *ONE, "--require-yes")[:2] == (3, ["verdict"])


def test_json_holds_what_the_text_and_the_markdown_say(check, run):
    flags = ("good.npz", "--test", "shifted.npz", *ONE)
    found, text = check(*flags)[2], run("evaluate", *flags).stdout
    markdown = run("evaluate", *flags, "--format", "markdown", "--date", "2024-02-29").stdout
    assert found["verdict"]["reason"] in text
    assert all(found["verdict"][part] in markdown for part in ("reason", "worst"))
    (logits, labels), fitted = (
        seeded(1000, 12, seed=1, signal=1),
        jaxcore.conformalize(*seeded(3000, 12), predictor="marginal"),
    )
    sets = np.asarray(fitted.sets(logits))
    covered, single = sets[np.arange(1000), labels], sets.sum(axis=1) == 1
    by_class = [covered[labels == y].mean() for y in range(12)]
    assert [one["coverage"] for one in found["classes"]] == pytest.approx(by_class)
    assert found["worst_classes"][0]["name"] == f"class {np.argmin(by_class)}"
    assert (found["singletons"], found["singletons_right"]) == pytest.approx(
        (single.mean(), covered[single].mean())
    )
    mistakes = confusion_matrix(labels, logits.argmax(axis=1)) * (1 - np.eye(12, dtype=int))
    assert [one["count"] for one in found["confused"]] == sorted(mistakes.flat, reverse=True)[:5]
    for one in found["confused"]:
        assert mistakes[int(one["name"][6:]), int(one["taken_for"][6:])] == one["count"]
        assert f"| {one['name']} | {one['taken_for']} | {one['count']} of {one['test']} |" in markdown
    for words in (
        f"**{found['headline']}**",
        "2024-02-29",
        f"{found['top1_interval'][0]:.1%}",
        f"{sets.sum(axis=1).mean():.2f}",
    ):
        assert words in markdown


def test_every_field_of_the_json_is_documented(check):
    def keys(value):
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
        return {*(value if isinstance(value, dict) else ()), *(key for one in inner for key in keys(one))}

    found = check("good.npz", "b=good.npz", *ONE, "--resplits", 2, "--max-size", 1)[2]
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "formats.md").read_text("utf-8")))
    assert not {key.removesuffix("_sd") for key in keys(found)} - documented


def test_a_saved_predictor_is_audited_as_it_is(check, run):
    run("evaluate", "good.npz", "--score", "raps", "--epsilon", 0.2, "--save-predictor", "p.npz")
    before, (logits, labels) = Path("p.npz").read_bytes(), seeded(1000, 12, seed=1)
    status, _, found = check("new.npz", "--load-predictor", "p.npz", "--check")
    sets = np.asarray(jaxcore.Predictor.load("p.npz").sets(logits))
    assert (status, found["epsilon"], found["calibration_examples"], found["test_examples"]) == (
        0,
        0.2,
        2400,
        1000,
    )
    assert (found["coverage"], found["mean_size"]) == pytest.approx(
        (sets[np.arange(1000), labels].mean(), sets.sum() / 1000)
    )
    # Recalibrated on the shifted batch it would pass.
    assert check("shifted.npz", "--load-predictor", "p.npz", "--check")[:2] == (3, ["verdict"])
    assert check("shifted.npz", *ONE, "--check")[0] == 0
    assert Path("p.npz").read_bytes() == before
    for flags in (("--resplits", 5), ("--temperature", "fit"), ("--test-fraction", 0.5), ("--score", "aps")):
        run("evaluate", "new.npz", "--load-predictor", "p.npz", *flags, fails=f"{flags[0]} does not apply")


def test_a_saved_predictor_matches_a_batchs_classes_by_name(check, run):
    names, (logits, labels) = np.array(list("abcdefghijkl")), seeded(1000, 12, seed=1)
    save("named.npz", *seeded(3000, 12), class_names=names)
    save("mirrored.npz", logits[:, ::-1], 11 - labels, class_names=names[::-1])
    save("other.npz", logits, labels, class_names=np.char.add(names, "x"))
    run("evaluate", "named.npz", *ONE, "--save-predictor", "p.npz")
    plain, mirrored = (check(name, "--load-predictor", "p.npz")[2] for name in ("new.npz", "mirrored.npz"))
    assert plain["classes"] == mirrored["classes"]
    run("evaluate", "other.npz", "--load-predictor", "p.npz", fails="lacks classes of the predictor")


def test_a_saved_predictor_takes_images_through_its_own_head(check, run, photos, engine):
    photos(["blue", "green", "red"], each=30)
    photos(["blue", "green"], each=6, name="batch", seed=1)
    run("evaluate", "photos", *ONE, "--save-predictor", "p.npz")
    found = check("batch", "--load-predictor", "p.npz")[2]
    sets = json.loads(run("predict", "p.npz", "batch", "--json").stdout)["predictions"]
    covered = sum(Path(one["name"]).parent.name in [label["name"] for label in one["set"]] for one in sets)
    assert ([one["test"] for one in found["classes"]], found["coverage"]) == ([6, 6, 0], covered / 12)
    assert found["top1"] == 1


def wards(rows, seed, harder=0):
    """Four images a patient, in two hospitals, of which the south can be harder."""
    (logits, labels), patient = seeded(rows, 12, seed), np.arange(rows) // 4
    south = patient % 2 == 1
    logits[south, labels[south]] -= harder
    return {
        "logits": logits,
        "labels": labels,
        "patient": patient + seed * rows,
        "hospital": np.where(south, "south", "north"),
    }


def test_a_low_subgroup_fails_on_request(check, run):
    save("wards.npz", **wards(3000, 0, harder=3))
    assert check("wards.npz", *ONE, "--by", "hospital", "--check")[0] == 0
    status, rules, found = check("wards.npz", *ONE, "--by", "hospital", "--check-groups")
    worst = found["findings"][0]
    assert (status, rules, worst["kind"], worst["subject"]) == (3, ["groups"], "subgroup", ["hospital south"])
    assert found["check"]["failures"][0]["message"] == worst["headline"]
    assert "hospital" in found["cannot_show"][-1]
    both = run("evaluate", "wards.npz", "b=wards.npz", *ONE, "--by", "hospital").stdout
    assert both.count(worst["text"]) == 2
    run("evaluate", "good.npz", "--check-groups", fails="give --by or --within")


def test_a_saved_predictor_keeps_its_units_groups_and_target(check, run):
    save("wards.npz", **wards(3000, 0))
    save("later.npz", **wards(1000, 1, harder=3))
    flags = (*ONE, "--unit", "patient", "--within", "hospital", "--delta", 0.1)
    fresh = check("wards.npz", "--test", "later.npz", *flags, "--check")
    run("evaluate", "wards.npz", "--test", "later.npz", *flags, "--save-predictor", "p.npz")
    saved = check("later.npz", "--load-predictor", "p.npz", "--check")
    assert saved[:2] == fresh[:2] == (3, ["verdict"])
    for field in ("verdict", "coverage", "mean_size", "subgroups", "worst_classes", "top1_interval"):
        assert saved[2][field] == fresh[2][field]
    run("evaluate", "new.npz", "--load-predictor", "p.npz", fails="no column called patient")
