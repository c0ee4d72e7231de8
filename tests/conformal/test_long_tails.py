"""PAS, top-k and the macro predictor: against their definitions, by simulation, and with other features."""

import json
from fractions import Fraction
from functools import cache, partial
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy.special import softmax

import jaxcore
from jaxcore.conformal import Cases, Predictor, definitions
from jaxcore.conformal.macro import macro_cutoffs
from jaxcore.data.class_counts import class_counts_from
from jaxcore.data.classes import Classes
from jaxcore.errors import InputError
from jaxcore.export.rule import rule_of, rule_text
from tests.support import cifar, needs_shared, seeded, simulation, slow, small_groups, tied
from tests.support.long_tails import MIX, K, long_tail
from tests.support.readers import load  # noqa: F401 - a fixture

# ruff: noqa: F811
pytestmark = small_groups
PETS = Classes(["cat", "dog", "eel"])


@cache
def study(**options):
    settings = {"scores": ["pas", "negprob"], "predictors": ["macro", "marginal"], "class_counts": MIX}
    return jaxcore.evaluate(*long_tail(3000), **settings | options)


def macro_threshold(scores, labels, classes, epsilon):
    """The definition, in fractions."""
    weights = [Fraction(1, classes * list(labels).count(y)) for y in labels]
    for score in sorted(scores):
        if sum(w for w, s in zip(weights, scores, strict=True) if s <= score) >= 1 - epsilon + max(weights):
            return score
    return np.inf


def test_the_macro_threshold_is_as_defined():
    rng, finite = np.random.default_rng(0), 0
    for _ in range(150):
        labels, classes = rng.integers(4, size=rng.integers(1, 25)), int(rng.integers(4, 6))
        scores = np.sort(rng.integers(12, size=len(labels)))
        epsilons = [Fraction(step, 12) for step in range(13)]
        for epsilon, cutoff in zip(epsilons, macro_cutoffs([labels], classes, epsilons)[0], strict=True):
            found = scores[-int(cutoff)] if cutoff else np.inf
            assert found == macro_threshold(scores, labels, classes, epsilon)
            finite += found < np.inf
    assert finite > 500


@pytest.mark.parametrize("score", ["pas", "topk"])
def test_sets_follow_the_definitions(score):
    (logits, labels), new = seeded(150, K), seeded(64, K, seed=1)[0]

    def defined(z):
        ranks = (z[:, None, :] > z[:, :, None]).sum(axis=2) + 1
        return -softmax(np.float64(z), axis=1) / MIX if score == "pas" else ranks

    counts = {"class_counts": 1000 * MIX} if score == "pas" else {}
    fitted = jaxcore.conformalize(logits, labels, score, "macro", randomized=False, **counts)
    threshold = macro_threshold(defined(logits)[np.arange(150), labels], labels, K, Fraction(1, 5))
    np.testing.assert_allclose(fitted.scores(new), defined(new), 1e-5)
    np.testing.assert_allclose(fitted.scoring.defined(new, np.ones(64, np.float32)), defined(new), 1e-5)
    np.testing.assert_allclose(fitted.thresholds(0.2), threshold, 1e-5)
    np.testing.assert_array_equal(fitted.sets(new, 0.2), defined(new) <= threshold)
    traced = jax.jit(lambda fitted, z, epsilon: fitted.sets(z, epsilon))(fitted, new, 0.2)
    np.testing.assert_array_equal(traced, defined(new) <= threshold)


def test_pas_does_not_saturate_within_a_class():
    """So the class-conditional predictor, which it cannot help, loses nothing by it."""
    (logits, labels), new = seeded(400, 4, scale=15), seeded(64, 4, seed=1, scale=15)[0]
    pas = jaxcore.conformalize(logits, labels, "pas", class_counts=[50, 9, 3, 1])
    np.testing.assert_array_equal(pas.numerators(new), jaxcore.conformalize(logits, labels).numerators(new))


@simulation
@pytest.mark.parametrize(
    "counts", [[60, 30, 9, 4, 2, 1, 1, 1], [60, 30, 9, 4, 2, 2, 2, 0]], ids=["singles", "absent"]
)
def test_the_macro_promise_holds_with_ties_and_tiny_classes(counts):
    """Rarer classes score higher. Weights alone, without the largest one added, fall short."""
    rng, labels, shift = np.random.default_rng(0), np.repeat(range(8), counts), np.arange(8) ** 2
    weights, found = 1 / np.take(counts, labels) / np.count_nonzero(counts), []
    for _ in range(1500):
        scores = rng.integers(40, size=len(labels)) + shift[labels]
        order = np.argsort(scores)
        cutoff = int(macro_cutoffs([labels[order]], 8, [0.3])[0, 0])
        naive = scores[order][np.searchsorted(weights[order].cumsum(), 0.7)]
        thresholds = np.array([scores[order][-cutoff], naive, np.quantile(scores, 0.7)])
        found.append(((thresholds[:, None] - shift + 1) / 40).clip(0, 1).mean(axis=1))
    macro, weighted, marginal = np.mean(found, axis=0)
    assert 0.7 <= macro < 0.87
    assert marginal < weighted < (0.7 if 0 in counts else macro)


def band_misses(calibration, test, hardness, levels, shift=0.0, draws=400):
    """How often the mean error lies above and below its band, and above the marginal predictor's."""
    rng, classes, outside = np.random.default_rng(0), len(calibration), []
    labels, tested = (np.repeat(np.arange(classes), one) for one in (calibration, test))
    fitted = jaxcore.conformalize(np.zeros((len(labels), classes), np.float32) - 1, labels, "ratio", "macro")
    law, cases = fitted.law([0.1]), Cases(tested)
    plain = law.plain.chance(cases, np.full((classes, 1), 0.1)).high[0]
    for _ in range(draws):
        scores, new = (np.round(levels * rng.normal(hardness[one])) for one in (labels, tested))
        runs = [labels[np.argsort(scores, kind="stable")]]
        cutoffs = macro_cutoffs(runs, classes, [0.1])
        own = type(law)(law.plain, np.repeat(cutoffs, classes, axis=0), runs, law.epsilons)
        missed = new + shift * levels > np.sort(scores)[-int(cutoffs[0, 0])]
        error = np.mean([missed[tested == y].mean() for y in np.unique(tested)])
        low, high = own.band(cases)[:, 0, 0]
        outside.append([error > high, error < low, error > plain])
    return np.mean(outside, axis=0)


TAIL = np.rint(200 * 100.0 ** -np.linspace(0, 1, 40)).astype(int)
RARE_ARE_HARD = np.linspace(0, 1, 40) ** 4 * 3


@slow
@simulation
@pytest.mark.parametrize(
    ("calibration", "test", "hardness", "levels"),
    [
        (np.full(40, 40), np.full(40, 10), np.zeros(40), 1000),
        (TAIL, TAIL // 4 + 1, RARE_ARE_HARD, 1000),
        (np.append(TAIL[:-3], [1, 1, 0]), TAIL // 4 + 1, RARE_ARE_HARD, 8),
        (TAIL, TAIL // 4, RARE_ARE_HARD[::-1], 1000),
    ],
    ids=["balanced", "rare are hard", "ties, singles and absent", "the untested are easy"],
)
def test_a_valid_predictor_stays_in_the_macro_band(calibration, test, hardness, levels):
    above, below, _ = band_misses(calibration, test, hardness, levels)
    assert max(above, below) <= 0.035


@simulation
def test_the_macro_band_is_needed_and_can_say_no():
    sizes = TAIL * 4, TAIL + 1
    above, _, above_marginal = band_misses(*sizes, RARE_ARE_HARD, 1000)
    assert above <= 0.035 < 0.08 < above_marginal
    assert band_misses(*sizes, RARE_ARE_HARD, 1000, shift=0.8, draws=100)[0] > 0.8


@pytest.mark.parametrize("option", [{"delta": 0.05}, {"smoothed": True}, {"class_epsilon": {0: 0.01}}])
def test_what_has_no_macro_guarantee_is_refused(option):
    for call in (jaxcore.conformalize, jaxcore.evaluate):
        with pytest.raises(InputError, match="macro"):
            call(*long_tail(300), predictor="macro", **option)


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
    assert f"{rows[0]['macro_coverage']:.1%} on average over 12 classes" in reason
    assert f"Nothing is promised over all examples, where the coverage is {rows[0]['coverage']:.1%}" in reason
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
    rows, run = np.append(found.panel.calibrating[name], found.panel.test), found.run
    errors = found.panel.resplit_errors(name, 2, [Fraction(3, 10)])[:, 0]
    for test, count in zip(found.panel.test_sets(name, 2), errors, strict=True):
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
    assert found.headline.startswith("No: the mean over the classes is too low in hospital North (")
    assert "South" not in found.headline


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
    assert "needs ε ≥ 0.3351, as it counts a class with no calibration example as missed" in full.text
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
        return [one.remedy for one in found.findings if "long tail" in one.text]

    assert remedies(long_tail(300))[0].startswith("Try --score pas --predictor macro,")
    assert remedies(long_tail(300), delta=0.1)[0].startswith("Try --score pas,")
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


@pytest.mark.parametrize(
    "text",
    [
        "class,count\ncat,1200\ndog,30\neel,2",
        "eel 2\nCat 1200\ndog 30",
        "   1200 cat\n     30 dog\n      2 eel",
        "0,1200\n1,30\n2,2",
        "Art;Anzahl\ncat;1.200\ndog;30\neel;2\nTotal;1.232",
        'id,species,count\n1,cat,"1,200"\n2,dog,30\n3,eel,2.0',
    ],
)
def test_counts_as_people_write_them(tmp_path, text):
    (tmp_path / "counts.csv").write_text(text)
    assert class_counts_from(tmp_path / "counts.csv").of(PETS).tolist() == [1200, 30, 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cat,5\ndog,3", "no training example to eel"),
        ("cat,5\ndog,3\neel,0", "no training example to eel"),
        ("cat,5\ndog,3\nemu,1", "line 3: the label 'emu'"),
        ("cat,5\ndog,3\neel,1\ncat,2", "line 4: cat has a count already"),
        ("cat,5\ndog,-3\neel,1", "line 2: '-3' is not a count"),
        ("cat,5,1\ndog,3,1\neel,1,1", "just a class and a count"),
    ],
)
def test_faulty_counts_name_the_file_and_the_cause(tmp_path, text, cause):
    (tmp_path / "counts.csv").write_text(text)
    with pytest.raises(InputError, match=rf"counts\.csv.*{cause}"):
        class_counts_from(tmp_path / "counts.csv").of(PETS)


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


@slow
@needs_shared
@simulation
@pytest.mark.parametrize(
    ("score", "predictor", "expected"),
    [
        ("negprob", "marginal", (0.900, 0.846, 0.784, 1.50)),
        ("negprob", "class-conditional", (0.919, 0.946, 0.991, 36.0)),
        ("negprob", "macro", (0.955, 0.917, 0.866, 3.80)),
        ("pas", "marginal", (0.900, 0.897, 0.900, 1.79)),
        ("pas", "macro", (0.919, 0.917, 0.921, 2.23)),
    ],
)
def test_a_long_tailed_cifar_gives_the_reference_figures(score, predictor, expected):
    (logits, labels), mix, rng = cifar(), 50.0 ** -np.linspace(0, 1, 100), np.random.default_rng(0)
    logits, mix, found = logits + np.log(mix).astype(np.float32), mix / mix.sum(), []
    counts = {"class_counts": mix} if score == "pas" else {}
    scores = None
    for _ in range(200):
        rows = rng.choice(10_000, 3000, p=mix[labels] / 100)
        fitted = jaxcore.conformalize(logits[rows], labels[rows], score, predictor, **counts)
        scores = np.asarray(fitted.scores(logits)) if scores is None else scores
        sets = scores <= np.asarray(fitted.thresholds())
        held, size = (
            np.bincount(labels, one) / 100 for one in (sets[range(10_000), labels], sets.sum(axis=1))
        )
        found.append([held @ mix, held.mean(), held[-33:].mean(), size @ mix])
    assert np.mean(found, axis=0)[:3] == pytest.approx(expected[:3], abs=0.01)
    assert np.mean(found, axis=0)[3] == pytest.approx(expected[3], rel=0.05)
