"""The exported rule and its two readers."""

import json
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom

import jaxcore
from jaxcore.conformal.keys import TOLERANCE
from jaxcore.export import conformal_rule
from jaxcore.export.handover import write_rule
from jaxcore.export.rule import rule_of, rule_text
from tests.support import (
    PREDICTORS,
    ROOT,
    SCORES,
    cifar,
    contents,
    needs_shared,
    seeded,
    slow,
    small_groups,
    tied,
)
from tests.support.readers import load  # noqa: F401 - a fixture

# ruff: noqa: F811
GOLDEN = json.loads((ROOT / "tests" / "golden-cases.json").read_text())
SAMPLE = ROOT / "tests" / "rule-1"
NEW = seeded(40, 4, seed=1)[0]


@cache
def small(score="negprob", predictor="class-conditional", **options):
    return jaxcore.conformalize(*seeded(400, 4), score, predictor, **options)


@pytest.fixture
def export(load, tmp_path):
    def exported(fitted, **changes):
        (tmp_path / "rule.json").write_text(rule_text(rule_of(fitted) | changes))
        return load(tmp_path / "rule.json")

    return exported


def test_golden_cases(export):
    for case in GOLDEN:
        score = case["scoring"] | {"name": case["scoring"]["score"]}
        arrays = {name: np.float32(case[name]) if name in case else None for name in ("keys", "tiebreaks")}
        rule = export(small(), score=score, start=[case["start"]], size=[case["size"]], **arrays)
        expected, totals = np.array(case["numerators"]), np.add(case["size"], 1)
        np.testing.assert_array_equal(
            rule.p_values(case["logits"], u=case["u"]), expected / totals, str(case)
        )
        for tenths in (0, 2, 5, 10):
            sets = rule.sets(case["logits"], tenths / 10, u=case["u"])
            np.testing.assert_array_equal(sets, 10 * expected > tenths * totals)


@cache
def on_cifar(score, predictor):
    (logits, labels), u = cifar(), np.random.default_rng(0).random(200, np.float32)
    fitted, new = jaxcore.conformalize(logits[:8000], labels[:8000], score, predictor), logits[8000:8200]
    bounds = [replace(fitted, tolerance=times * TOLERANCE).numerators(new, u=u) for times in (1, 3)]
    return fitted, new, u, np.array(bounds)


@slow
@needs_shared
@pytest.mark.parametrize(("score", "predictor"), list(zip(SCORES, PREDICTORS * 2, strict=True)))
def test_cifar_differs_only_at_near_ties_and_only_upwards(export, score, predictor):
    fitted, new, u, (least, most) = on_cifar(score, predictor)
    rule, totals = export(fitted), np.asarray(fitted.group_sizes) + 1
    numerators = np.rint(rule.p_values(new, u=u) * totals)
    assert (least <= numerators).all()
    assert (numerators <= most).all()
    sets = rule.sets(new, 0.1, u=u)
    np.testing.assert_array_equal(sets, numerators > totals // 10)
    assert (sets != (least > totals // 10)).sum() <= 2


@pytest.mark.parametrize("score", SCORES)
def test_a_model_full_of_ties_keeps_its_coverage(export, score):
    (logits, labels), (new, truth) = tied(4000, leaves=4), tied(4000, leaves=4, seed=1)
    fitted = jaxcore.conformalize(logits, labels, score, "marginal", randomized=False)
    rule, rows = export(fitted), np.unique(new, axis=0)
    others = [rows * np.float32(1 + by) for by in (-4e-7, 0, 4e-7)]
    for other in others:
        np.testing.assert_array_equal(rule.sets(other, 0.3), fitted.sets(rows, 0.3))
    assert rule.sets(new, 0.3)[np.arange(4000), truth].mean() > 0.68
    naive = export(fitted, tolerance=1e-30)
    assert min((naive.p_values(other) - np.asarray(fitted.p_values(rows))).min() for other in others) < -0.02


@pytest.mark.parametrize("options", [{"score": "aps"}, {"score": "ratio", "smoothed": True}])
def test_fresh_draws_give_the_exact_rate_on_ties(export, options):
    (logits, labels), (new, truth) = tied(4000, leaves=4), tied(4000, leaves=4, seed=1)
    rule = export(jaxcore.conformalize(logits, labels, predictor="marginal", **options))
    # Five standard errors, as the draws are not seeded.
    assert rule.sets(new, 0.3)[np.arange(4000), truth].mean() == pytest.approx(0.7, abs=0.052)


def test_smoothing_and_never_empty_follow_their_definitions(export):
    keys, tau = np.float32([-1, 1, 1, 1, 2]), [0.25]
    changes = {"keys": keys, "start": [[0] * 4], "size": [[5] * 4]}
    logits = [[3, 2, 0, 1]]  # whose keys under Ratio are -1, 1, 3 and 2
    rule = export(small("ratio"), smoothed=True, **changes)
    np.testing.assert_allclose(rule.p_values(logits, tau=tau), np.array([[4.5, 2, 0.25, 0.5]]) / 6)
    assert rule.sets(logits, "1/3", tau=tau).tolist() == [[True, False, False, False]]
    assert not rule.sets(logits, 0.75, tau=tau).any()
    with pytest.raises(ValueError, match="smoothed"):
        rule.sets(logits, delta=0.05)
    expected = small().sets(NEW, 0.8, never_empty=True)
    assert not small().sets(NEW, 0.8).any(axis=1).all()
    np.testing.assert_array_equal(export(small()).sets(NEW, 0.8, never_empty=True), expected)
    np.testing.assert_array_equal(export(small(epsilon=0.8, never_empty=True)).sets(NEW), expected)


def cutoff_of(export, n, *target, **options):
    """With the keys 1 to n, each of n + 1 rows has another numerator."""
    rule = export(small("ratio"), keys=np.arange(1, n + 1, dtype=np.float32), start=[[0] * 4], size=[[n] * 4])
    logits = np.outer(np.arange(n + 1) + 0.5, [0, -1, -1, -1])
    return (~rule.sets(logits, *target, **options)).sum(axis=0)[1:].tolist()


def test_cutoffs_are_exact(export):
    for n, epsilon in [
        (49, 0.1),
        (99, 0.29),
        (99, 0.57),
        (8, "1/3"),
        (999, 1e-3),
        (9, 1e-7),
        (0, 0.5),
        (0, 1),
    ]:
        assert cutoff_of(export, n, epsilon) == [int(Fraction(str(epsilon)) * (n + 1))] * 3
    assert cutoff_of(export, 99, 0.1, class_epsilon={2: 0.01, "class 3": 0.5}) == [10, 1, 50]
    for n, expected in {28: 0, 29: 1, 48: 2, 100: 5, 1000: 85}.items():
        assert cutoff_of(export, n, 0.1, delta=0.05) == [expected] * 3
    for n, epsilon, delta in [(700, 0.013, 1e-6), (333, 0.9, 0.3), (5, 0, 0.1), (5, 1, 0.1), (0, 0.5, 0.5)]:
        expected = (binom.cdf(np.arange(n + 1), n, epsilon) <= delta).sum()
        assert cutoff_of(export, n, epsilon, delta=delta) == [expected] * 3


@small_groups
def test_groups_and_saved_targets(export):
    hospitals, asked = ["North", "south", 1] * 100 + ["North"] * 100, ["north ", "south", 1.0, "North"] * 10
    target = {"epsilon": 0.3, "delta": 0.2, "class_epsilon": {1: 0.15}}
    fitted = jaxcore.conformalize(*seeded(400, 4), groups=hospitals, **target)
    rule = export(fitted)
    np.testing.assert_allclose(rule.p_values(NEW, groups=asked), fitted.p_values(NEW, groups=asked), 1e-6)
    answers = set()
    for changes in [{}, {"groups": "south"}, {"epsilon": 0.5}, {"delta": None}, {"class_epsilon": {}}]:
        sets = rule.sets(NEW, **{"groups": asked} | changes)
        np.testing.assert_array_equal(sets, fitted.sets(NEW, **{"groups": asked} | changes))
        answers.add(sets.tobytes())
    assert len(answers) == 5
    with pytest.warns(UserWarning, match="no group East"):
        sets = rule.sets(NEW[:2], groups=["East", "south"])
    assert sets.all(axis=1).tolist() == [True, False]
    for groups, message in [(None, "within groups"), (["south"], "each row")]:
        with pytest.raises(ValueError, match=message):
            rule.sets(NEW, groups=groups)


def test_automation(export):
    (logits, labels), groups = seeded(400, 4), ["easy", "easy", "few", "hopeless"] * 100
    labels[3::4], labels[2::4] = logits[3::4].argmin(axis=1), logits[2::4].argmax(axis=1)
    automation = jaxcore.automation(logits, labels, 0.15, 0.2, groups=groups)
    assert np.isfinite(automation.log_odds).tolist() == [True, False, False]
    rule = export(replace(jaxcore.conformalize(logits, labels, groups=groups), automation=automation))
    np.testing.assert_array_equal(
        rule.accepts(logits, groups=groups), automation.accepts(logits, groups=groups)
    )
    with pytest.warns(UserWarning, match="no group new"):
        assert not rule.accepts(logits, groups="new").any()
    with pytest.raises(ValueError, match="no threshold"):
        export(small()).accepts(NEW)


def test_the_sample_of_format_1_gives_what_it_always_gave(load):
    rule, expected = load(SAMPLE / "rule.json"), json.loads((SAMPLE / "expected.json").read_text())
    logits, given = expected["logits"], {name: expected[name] for name in ("u", "groups")}
    np.testing.assert_allclose(rule.p_values(logits, **given), expected["p_values"], 1e-6)
    np.testing.assert_array_equal(rule.sets(logits, **given), expected["sets"])


def test_kept_columns_and_zero_probabilities(export):
    wide = np.column_stack([NEW[:, :2], np.zeros(40), NEW[:, 2:]])
    wide[0, 1] = -np.inf
    fitted = replace(small(), columns=(0, 1, 3, 4))
    np.testing.assert_array_equal(export(fitted).sets(wide), fitted.sets(wide))
    np.testing.assert_array_equal(export(fitted).sets(NEW), fitted.sets(NEW))
    assert export(fitted).sets(NEW[:0]).size == 0


@pytest.mark.parametrize(
    ("logits", "options", "message"),
    [
        (NEW[0], {}, "row"),
        (NEW[:, :3], {}, "there are 4 classes"),
        ([[0, 1, 2, 3], [0, np.nan, 0, 0]], {}, "row 1"),
        ([[0, np.inf, 0, 0]], {}, "row 0"),
        ([[-np.inf] * 4], {}, "row 0"),
        ([["1", "2", "3", "4"]], {}, "logits"),
        ([[1, None, 3, 4]], {}, "logits"),
        *(
            (NEW, {"epsilon": bad}, "epsilon must be")
            for bad in (-0.1, 90, np.nan, "", "ten", True, "1/0", [])
        ),
        *((NEW, {"u": bad}, "u must hold") for bad in (0.5, [0.5], [1.5] * 40, [np.nan] * 40, ["0.5"] * 40)),
        (NEW, {"tau": [-1] * 40}, "tau must hold"),
        (NEW, {"groups": ["a"] * 40}, "without groups"),
        (NEW, {"delta": 0.6}, "delta must be"),
        (NEW, {"delta": 0}, "delta must be"),
        (NEW, {"class_epsilon": {"cat": 0.1}}, "no class"),
        (NEW, {"class_epsilon": {4: 0.1}}, "no class"),
    ],
)
def test_bad_input(export, logits, options, message):
    with pytest.raises(ValueError, match=message):
        export(small("aps")).sets(logits, **options)


def test_bad_files(export, load, tmp_path):
    with pytest.raises(ValueError, match="class-conditional"):
        export(small(predictor="marginal")).sets(NEW, class_epsilon={0: 0.1})
    with pytest.raises(ValueError, match="look like probabilities"):
        export(small()).sets([[0.7, 0.1, 0.1, 0.1]])
    with pytest.raises(ValueError, match="format version 4"):
        export(small(), version=4)
    shuffled = np.asarray(small().groups.keys.main)[-2::-1]
    for changes in [
        {"format": "x"},
        {"keys": [1.0]},
        {"keys": shuffled},
        {"size": [[1]]},
        {"score": {"name": "raps"}},
    ]:
        with pytest.raises(ValueError, match="damaged"):
            export(small(), **changes)
    for text in ("", "[]", rule_text(rule_of(small()))[:-99]):
        (tmp_path / "cut.json").write_text(text)
        with pytest.raises(ValueError, match="damaged"):
            load(tmp_path / "cut.json")


def test_the_command_and_the_reader_without_jax(run):
    small("raps").save("predictor.npz")
    assert "RAPS, class-conditional" in run("export", "predictor.npz", "--out", "rule").stdout
    assert {path.name for path in Path("rule").iterdir()} == {
        ".conformal-rule",
        "rule.json",
        "conformal_rule.py",
        "conformal-rule.js",
    }
    # An interpreter that sees the standard library, NumPy and the export, and nothing else.
    Path("only").mkdir()
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        Path("only", folder.name).symlink_to(folder)
    np.save("new.npy", NEW)
    code = (
        "import sys; sys.path += ['only', 'rule']; import conformal_rule, importlib.util, numpy as np;"
        "assert not any(map(importlib.util.find_spec, ['jax', 'jaxcore', 'scipy']));"
        "np.save('p.npy', conformal_rule.load('rule/rule.json').p_values(np.load('new.npy'), u=[0.5] * 40))"
    )
    subprocess.run([sys.executable, "-I", "-S", "-c", code], check=True)
    expected = small("raps").numerators(NEW, u=np.full(40, 0.5)) / (small().group_sizes + 1)
    np.testing.assert_allclose(np.load("p.npy"), expected, rtol=1e-6)


def test_what_the_command_refuses(run):
    small().save("predictor.npz")
    for _ in range(2):
        run("export", "predictor.npz", "--out", "rule")
    run("export", "predictor.npz", "--out", "predictor.npz", fails="is a file")
    run("export", "rule/rule.json", "--out", "other", fails="not a saved predictor")
    run("export", "predictor.npz", "--out", "other", "--onnx", fails="another model's outputs")
    Path("rule/model.onnx").write_text("mine")
    run("export", "predictor.npz", "--out", "rule", "--onnx", fails="model.onnx exists")
    Path("rule/rule.json").write_text('{"mine": 1}')
    run("export", "predictor.npz", "--out", "rule", fails="rule.json exists")
    small(lambda logits, u: -logits).save("own.npz")
    run("export", "own.npz", "--out", "other", fails="function of your own")
    assert not Path("other").exists()


def test_a_predictor_of_format_1_is_exported(run):
    saved = ROOT / "tests" / "format-1" / "predictor.npz"
    run("export", saved, "--out", "rule")
    fitted, rule = jaxcore.Predictor.load(saved), conformal_rule.load("rule/rule.json")
    new, u = seeded(40, len(fitted.classes))[0], np.full(40, 0.3)
    # It is smoothed, and τ = 1 gives the next whole number.
    numerators = rule.p_values(new, u=u, tau=np.ones(40)) * (fitted.group_sizes + 1)
    np.testing.assert_allclose(numerators, np.ceil(fitted.numerators(new, u=u)), 1e-6)


def test_a_changed_character_is_noticed_and_another_layout_is_not(load, tmp_path):
    text, path = rule_text(rule_of(small("raps", class_names=("é", "😀", "b", "c")))), tmp_path / "rule.json"
    path.write_text(json.dumps(json.loads(text), indent=3, sort_keys=True, ensure_ascii=False), "utf-8")
    assert np.shape(load(path).sets(NEW)) == NEW.shape
    digits = [at for at, one in enumerate(text) if one.isdigit()]
    for at in np.random.default_rng(0).choice(digits, 12):
        path.write_text(text[:at] + str((int(text[at]) + 1) % 10) + text[at + 1 :])
        with pytest.raises(ValueError, match="damaged"):
            load(path).sets(NEW)


@pytest.mark.parametrize("out", ["rule", "."])
def test_a_failed_export_leaves_the_old_folder(out, tmp_path, monkeypatch):
    resource = pytest.importorskip("resource")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    write_rule(rule_of(small()), Path(out), b"old network")
    Path(out, "notes.txt").write_text("mine")
    before, limits = contents(Path(out)), resource.getrlimit(resource.RLIMIT_FSIZE)
    rule = rule_of(small("aps"))
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_rule(rule, Path(out), b"new network")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(Path(out)) == before
    write_rule(rule, Path(out), b"new network")
    assert [Path(out, name).read_text() for name in ("model.onnx", "notes.txt")] == ["new network", "mine"]
