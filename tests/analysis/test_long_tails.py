"""The macro predictor, PAS and top-k, in studies, commands and exported rules."""

import json
from fractions import Fraction
from functools import cache, partial
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxcore
from jaxcore.analysis.findings.classes import LongTail
from jaxcore.analysis.findings.promise import PromiseFails, PromiseUntold
from jaxcore.conformal import Predictor, definitions
from jaxcore.errors import InputError
from jaxcore.export.rule import rule_of, rule_text
from jaxcore.findings import Use
from tests.support import seeded, simulation, slow, small_groups, tied
from tests.support.long_tails import MIX, K, long_tail
from tests.support.readers import load  # noqa: F401 - a fixture

# ruff: noqa: F811
pytestmark = small_groups


@cache
def study(**options):
    settings = {"scores": ["pas", "negprob"], "predictors": ["macro", "marginal"], "class_counts": MIX}
    return jaxcore.evaluate(*long_tail(3000), **settings | options)


@slow
def test_figures_are_those_of_the_sets():
    found = study()
    test, rows = found.test.run, found.table()
    for row, name in zip(rows, found.trials, strict=False):
        held = np.asarray(found.predictor(name).sets(test.logits))[np.arange(test.count), test.labels]
        by_class = np.array([held[test.labels == y].mean() for y in range(K)])
        expected = by_class.mean(), by_class[:4].mean(), by_class[-4:].mean(), np.mean(by_class <= 0.5)
        fields = "macro_coverage", "common_coverage", "rare_coverage", "under_half"
        assert [row[field] for field in fields] == pytest.approx(expected)
        assert 1 - row["judged_error"] == pytest.approx(expected[0] if "macro" in name else held.mean())
    assert rows[3]["under_half"] > 0
    assert rows[0]["method_difference"] is None
    assert rows[3]["method_difference"] == pytest.approx(rows[3]["mean_size"] - rows[0]["mean_size"])
    reason = json.loads(found.report("json"))["verdict"]["reason"]
    assert reason.index(f"{rows[0]['macro_coverage']:.1%}") < reason.index(f"{rows[0]['coverage']:.1%}")
    assert r"NegProb (LAC), macro &" in found.to_latex()
    assert r"Rare \%" in found.to_latex()
    assert "Rare" not in jaxcore.evaluate(*seeded(600, K), score="negprob", predictor="marginal").to_latex()


@slow
def test_the_plot_has_a_point_for_each_method():
    from matplotlib.figure import Figure

    ax = study().plot_methods(Figure().subplots())
    points = [one[0].get_xydata()[0].tolist() for one in ax.containers]
    assert points == [[row["rare_coverage"], row["mean_size"]] for row in study().table()]


@slow
@simulation
def test_the_interval_between_methods_holds_their_true_difference():
    settings = {"scores": ["pas", "negprob"], "predictors": ["marginal", "macro"], "class_counts": MIX}
    tables = [jaxcore.evaluate(*long_tail(3000, seed), **settings).table()[1:4] for seed in range(25)]
    mean, low, high = (
        np.array([[row[f"method_difference{end}"] for row in table] for table in tables])
        for end in ("", "_low", "_high")
    )
    assert ((low <= mean.mean(axis=0)) & (mean.mean(axis=0) <= high)).sum(axis=0).min() >= 22
    assert ((high - low).mean(axis=0) < 15 * mean.std(axis=0)).all()


@slow
@pytest.mark.parametrize("never_empty", [False, True])
def test_a_resplit_is_a_new_macro_calibration(never_empty):
    found, name = study(never_empty=never_empty), "pas.macro"
    rows, run = np.append(found.fitting.panel.calibrating[name], found.fitting.panel.test), found.run
    errors = found.fitting.panel.resplit_errors(name, 2, [Fraction(3, 10)])[:, 0]
    for test, count in zip(found.fitting.panel.test_sets(name, 2), errors, strict=True):
        part, labels = rows[~test], run.labels[rows[test]]
        fitted = jaxcore.conformalize(run.logits[part], run.labels[part], "pas", "macro", class_counts=MIX)
        sets = np.asarray(fitted.sets(run.logits[rows[test]], 0.3, never_empty=never_empty))
        assert abs(count - len(labels) * np.mean([1 - sets[labels == y, y].mean() for y in range(K)])) <= 0.5


def test_macro_within_hospitals_and_by_patient():
    logits, labels = long_tail(0, labels=np.tile(np.arange(K), 400))
    patient = np.arange(4800) // (2 * K) * K + labels
    hospital, is_test = np.where(patient // K % 2, "North", "South"), np.arange(4800) >= 2400
    logits[is_test & (hospital == "North"), labels[is_test & (hospital == "North")]] -= 1.3
    logits[is_test & (hospital == "South"), labels[is_test & (hospital == "South")]] += 3
    found = jaxcore.evaluate(
        logits[~is_test],
        labels[~is_test],
        test=logits[is_test],
        test_labels=labels[is_test],
        meta={"patient": patient, "hospital": hospital},
        **{"score": "negprob", "predictor": "macro", "unit": "patient", "within": "hospital"},
    )
    assert np.asarray(found.predictor().group_sizes)[:, 0].tolist() == [600, 600, 0]
    failure = found.findings[0]
    assert isinstance(failure, PromiseFails)
    assert (failure.promise.name, failure.subject) == ("macro", ("hospital North",))
    north = is_test & (hospital == "North")
    covered = found.predictor().outcomes(logits[north], labels[north], 0.1, groups="North").covered[:, 0]
    by_class = [covered[labels[north] == y].mean() for y in range(K)]
    assert failure.failed[0].coverage == pytest.approx(np.mean(by_class))


def test_a_shift_of_rare_classes_breaks_the_macro_promise():
    logits, labels = long_tail(4000, seed=1)
    logits[labels >= 8, labels[labels >= 8]] -= 5
    fitted = jaxcore.evaluate(
        *long_tail(9000), score="pas", predictor="macro", class_counts=MIX, max_error=0.1,
        shifted={"winter": (logits, labels)},
    )  # fmt: skip
    assert fitted.shift_table()[1]["answer"] == "No"
    by_class = fitted.shifted[0].lead.audit.class_coverage
    assert fitted.shift_table()[1]["coverage"] == pytest.approx(by_class.mean())
    assert fitted.shifted[0].lead.audit.coverage[0] > by_class.mean() + 0.1
    assert fitted.summary["automation"]["ships"]


@slow
def test_absent_classes_fill_the_sets_until_they_are_left_out():
    logits, labels = long_tail(0, labels=np.tile([0, 1, 2, 4, 5, 7, 8, 9], 60))
    settings = {"score": "pas", "predictor": "macro", "class_counts": MIX}
    full = jaxcore.evaluate(logits, labels, **settings).findings[0]
    assert isinstance(full, PromiseUntold)
    assert (full.shortfall.labels, full.shortfall.from_absent_classes) == (tuple(range(K)), True)
    assert full.settings == (Use("only_present_classes"),)
    present = jaxcore.evaluate(logits, labels, only_present_classes=True, **settings)
    kept = MIX[np.unique(labels)]
    assert present.predictor().scoring.prior == pytest.approx(kept / kept.sum())
    assert present.table()[0]["mean_size"] < 3


def test_an_estimated_mix_spends_rows_that_then_do_not_calibrate():
    found = jaxcore.evaluate(*long_tail(3000), scores=["pas", "negprob"], predictor="marginal")
    assert [one.fitted.compared for one in found.trials.values()] == [1920, 2400]
    alone = jaxcore.conformalize(*long_tail(3000), "pas", "marginal")
    assert alone.compared == 2400
    for fitted in (alone, found.predictor()):
        assert np.abs(np.log(fitted.scoring.prior / MIX)).max() < 0.7


def test_several_models_and_resplits():
    logits, labels = long_tail(1500)
    found = jaxcore.evaluate(
        {"a": logits, "b": logits / 2}, labels, scores=["pas", "topk"], predictor="macro", resplits=2
    )
    row = found.table()[2]
    sizes = np.array([[split[at]["mean_size"] for at in (2, 0)] for split in found.splits])
    assert (row["method"], row["model"]) == ("Top-k, macro", "a")
    assert row["method_difference"] == pytest.approx(np.mean(sizes[:, 0] - sizes[:, 1]))
    assert row["rare_coverage"] == pytest.approx(np.mean([one[2]["rare_coverage"] for one in found.splits]))
    assert "Rare" in found.to_markdown()


def test_the_new_methods_are_recommended_but_not_run_unasked():
    def remedies(data, **options):
        found = jaxcore.evaluate(*data, score="negprob", **options)
        assert "negprob.macro" not in found.trials
        return [one.settings for one in found.findings if isinstance(one, LongTail)]

    assert remedies(long_tail(300)) == [(Use("score", "pas"), Use("predictor", "macro"))]
    assert remedies(long_tail(300), delta=0.1) == [(Use("score", "pas"),)]
    assert not remedies(long_tail(3000))
    assert not remedies(seeded(96, K, balanced=True))


@slow
@pytest.mark.parametrize(("score", "predictor"), [("pas", "macro"), ("topk", "macro"), ("pas", "clustered")])
@pytest.mark.parametrize("data", [partial(seeded, classes=4, scale=6), partial(tied, leaves=9)])
def test_saved_predictors_and_both_readers_agree(load, tmp_path, score, predictor, data):
    (logits, labels), new = data(400), data(64, seed=1)[0]
    groups, asked = np.where(np.arange(400) % 3, "a", "b"), ["a", "b"] * 32
    counts = {"class_counts": [50, 9, 3, 1]} if score == "pas" else {}
    fitted = jaxcore.conformalize(logits, labels, score, predictor, randomized=False, groups=groups, **counts)
    fitted.save(tmp_path / "p.npz")
    saved = Predictor.load(tmp_path / "p.npz")
    (tmp_path / "rule.json").write_text(rule_text(rule_of(saved)))
    for other in (saved, load(tmp_path / "rule.json")):
        np.testing.assert_allclose(
            other.p_values(new, groups=asked), fitted.p_values(new, groups=asked), 1e-6
        )
        for epsilon, keep in ((0, False), (0.05, False), (0.25, False), (0.6, True), (1, False)):
            given = {"groups": asked, "never_empty": keep}
            np.testing.assert_array_equal(
                other.sets(new, epsilon, **given), fitted.sets(new, epsilon, **given)
            )
        if predictor == "macro":
            with pytest.raises(ValueError, match="macro"):
                other.sets(new, groups=asked, delta=0.1)


def test_readers_draw_top_k_alike(load, tmp_path):
    fitted, new = jaxcore.conformalize(*seeded(400, 4), "top-k", "marginal"), seeded(64, 4, seed=1)[0]
    u = np.random.default_rng(0).random(64, np.float32)
    (tmp_path / "rule.json").write_text(rule_text(rule_of(fitted)))
    extra = np.rint(load(tmp_path / "rule.json").p_values(new, u=u) * 401) - fitted.numerators(new, u=u)
    assert extra.min() == 0
    assert extra.sum() <= 3


@slow
def test_commands_save_audit_and_predict(run):
    np.savez("tail.npz", **dict(zip(("logits", "labels"), long_tail(3000), strict=True)))
    Path("counts.csv").write_text("".join(f"{y},{round(5000 * share)}\n" for y, share in enumerate(MIX)))
    flags = "--score pas --predictor macro --class-counts counts.csv --save-predictor p.npz"
    run("evaluate", "tail.npz", *flags.split())
    assert Predictor.load("p.npz").scoring.prior == pytest.approx(MIX, abs=2e-4)
    audited = jaxcore.evaluate("tail.npz", load_predictor="p.npz", keep_copies=True)
    sizes = [len(one["set"]) for one in jaxcore.predict("p.npz", "tail.npz")]
    assert audited.summary["mean_size"] == pytest.approx(np.mean(sizes))
    assert audited.summary["macro"]
    run("predict", "p.npz", "tail.npz", "--delta", "0.1", fails="macro")


@slow
def test_a_head_takes_its_counts_from_the_training_folder(photos, engine):
    photos(["red", "green", "blue"], each=2, name="train", seed=1)
    train = photos(["red"], each=6, name="train", seed=2)
    source = photos(["red", "green", "blue"], each=20)
    found = jaxcore.evaluate(source, score="pas", predictor="macro", class_counts=train, epsilon=0.2)
    fitted = found.predictor()
    assert fitted.head
    assert dict(zip(fitted.classes, fitted.scoring.prior, strict=True)) == {
        "red": 0.6,
        "green": 0.2,
        "blue": 0.2,
    }


def test_a_sweep_keeps_its_names():
    def tilted(logits, u, power):
        return power * np.log(MIX) - jax.nn.log_softmax(logits)

    sweep = {f"τ = {power}": partial(tilted, power=power) for power in (-1, 1)}
    rows = jaxcore.evaluate(
        *seeded(600, K), scores=sweep | {"pas": "pas"}, predictor="marginal", class_counts=MIX
    ).table()
    assert [row["method"] for row in rows[:2]] == ["τ = -1, marginal", "τ = 1, marginal"]
    assert rows[0]["mean_size"] != rows[1]["mean_size"] == rows[2]["mean_size"]


def test_an_older_own_score_may_have_a_name_that_is_now_built_in(tmp_path):
    fitted = jaxcore.conformalize(*seeded(100, 4), partial(definitions.topk), "marginal")
    fitted.save(tmp_path / "p.npz")
    arrays = dict(np.load(tmp_path / "p.npz"))
    np.savez(tmp_path / "p.npz", **arrays | {"settings": str(arrays["settings"]).replace("own_topk", "topk")})
    with pytest.raises(InputError, match="holds no code"):
        Predictor.load(tmp_path / "p.npz").sets(seeded(8, 4)[0])
