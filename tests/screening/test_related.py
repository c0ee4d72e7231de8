"""Columns whose examples fare alike, against the definition and against a permutation test."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import rankdata

import jaxcore
from jaxcore.analysis.findings.evidence import RelatedExamples
from jaxcore.data.classes import numbered
from jaxcore.data.in_memory import with_meta
from jaxcore.data.run import Run
from jaxcore.data.schema.further import with_schema
from jaxcore.errors import InputError
from jaxcore.findings import Level
from jaxcore.screening.related import candidates, effect_of, strongest_relation
from tests.support import patients, seeded, simulation, slow
from tests.support.scenes import ONE
from tests.support.tables import drawn, findings, with_columns


def ranks_in_class(logits, labels):
    true = softmax(np.float64(logits), axis=1)[np.arange(len(labels)), labels]
    ranks = np.zeros(len(labels))
    for label in set(labels):
        rows = labels == label
        ranks[rows] = (rankdata(true[rows]) - 0.5) / rows.sum() - 0.5
    return ranks


def design_effect(ranks, groups):
    """Of one row of ranks, or of each of many."""
    return ((ranks @ (groups[:, None] == np.unique(groups))) ** 2).sum(axis=-1) / (ranks**2).sum(axis=-1)


def grouped(sizes, spread, seed):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    clarity = np.random.default_rng(seed).normal(2.5, spread, len(sizes))[groups]
    return *drawn(clarity, rows=len(groups), seed=seed), groups


SIZES = {
    "equal": [10] * 30,
    "pairs": [2] * 150,
    "one large": [100] + [4] * 50,
    "mostly alone": [5] * 20 + [1] * 200,
}


@simulation
@pytest.mark.parametrize("sizes", SIZES)
def test_the_effect_and_its_chance_agree_with_a_permutation_test(sizes):
    logits, labels, groups = grouped(SIZES[sizes], 0, 0)
    ranks = ranks_in_class(logits, labels)
    shuffled = np.random.default_rng(0).permuted(np.tile(ranks, (4000, 1)), axis=1)
    effects = design_effect(shuffled, groups)
    ours, chances = np.transpose([effect_of(row, groups) for row in shuffled])
    np.testing.assert_allclose(ours, effects)
    by_permutation = rankdata(-effects) / len(effects)
    # It never raises more false alarms than it says, and finds what is well beyond luck.
    for level in (0.01, 0.05):
        assert np.mean(chances < level) <= 1.25 * level
    assert (chances[by_permutation <= 0.001] < 0.02).all()


@simulation
@pytest.mark.parametrize("sizes", SIZES)
def test_a_relation_is_found_where_a_permutation_test_finds_it(sizes):
    verdicts = set()
    for seed, spread in enumerate([0, 0, 0, 0.3, 0.6, 1, 1.5, 2.5]):
        logits, labels, groups = grouped(SIZES[sizes], spread, seed)
        ranks = ranks_in_class(logits, labels)
        effect = design_effect(ranks, groups)
        shuffled = np.random.default_rng(seed).permuted(np.tile(ranks, (2000, 1)), axis=1)
        chance = np.mean(design_effect(shuffled, groups) >= effect)
        relation = strongest_relation(with_columns(logits, labels, ref=[f"P{one}" for one in groups]), [])
        verdicts.add(bool(relation))
        if relation:
            assert relation == ("ref", len(SIZES[sizes]), pytest.approx(effect))
            assert (effect >= 1.5, chance < 0.015) == (True, True)
        else:
            assert effect < 1.5 or chance > 0.001
    assert verdicts == {True, False}


@simulation
def test_innocent_columns_relate_no_examples():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        logits, labels = seeded(3000, 40, seed)
        weight = rng.integers(40, 110, size=3000)
        patient = rng.integers(300, size=3000)
        logits[np.arange(3000), labels] -= weight / 30 + 2 * (patient % 3 == 0)
        meta = {
            "age": rng.integers(20, 90, size=3000),
            "patient": patient,
            "hospital": patient % 3,
            "weight": weight,
            "synset": [f"n{label}" for label in labels],
            "answer": [f"n{label}" for label in logits.argmax(axis=1)],
            "town": [f"town {number}" for number in rng.integers(60, size=3000)],
        }
        assert strongest_relation(with_columns(logits, labels, **meta), []) is None


@pytest.mark.parametrize(
    ("heading", "form"), [("StudyInstanceUID", "1.2.840.113619.2.55.{}"), ("encounter", "{}"), ("ref", "P{}")]
)
def test_related_examples_are_a_finding_that_fails_the_gate(heading, form):
    logits, labels, groups = grouped([50] * 60, 1.6, 0)
    study = jaxcore.evaluate(
        logits, labels, meta={heading: [form.format(n * 7919 % 1000) for n in groups]}, **ONE
    )
    (related,) = findings(study, RelatedExamples)
    assert (related.subject, related.level, related.examples) == ((heading,), Level.UNPROVEN, 3000)
    assert related.worth == pytest.approx(
        3000 / design_effect(ranks_in_class(logits, labels), groups), rel=0.06
    )
    assert not study.check(require_yes=True).passed


@pytest.mark.parametrize("confidence", [{"delta": 0.05}, {"max_error": 0.05}], ids=["delta", "max_error"])
def test_only_a_confidence_that_would_be_false_stops_the_audit(confidence):
    logits, labels, patient, _ = patients(30, each=100)
    how = {"meta": {"patient": patient}, **ONE}
    with pytest.raises(InputError, match=r'Pass unit="patient"\. If .* unit="none"'):
        jaxcore.evaluate(logits, labels, **how, **confidence)
    for settled in ({"unit": "none"}, {"by": "patient"}, {"column": {"patient": "ignored"}}):
        assert not findings(jaxcore.evaluate(logits, labels, **how, **confidence, **settled), RelatedExamples)


NAMED = {
    "folder": "class {label}/video{group}/frame{row}.png",
    "prefix": "class {label}/cam_{group}_{row}.png",
}


def clips(unit, seed=0, count=24):
    """Clips of 25 frames, which are told by their names, or for copies by their equal outputs."""
    groups = np.repeat(np.arange(count), 25)
    logits, labels = (values[groups] for values in drawn(rows=count, seed=seed))
    if unit != "copies":
        logits = logits + np.random.default_rng(seed).normal(0, 0.1, logits.shape)
    form = NAMED.get(unit, "{row}.png")
    names = [
        form.format(label=labels[row], group=f"{seed}{group}", row=f"{seed}{row}")
        for row, group in enumerate(groups)
    ]
    return logits, labels, names


@pytest.mark.parametrize("unit", ["folder", "prefix", "copies"])
def test_units_that_need_no_table(unit, run):
    for seed, file in enumerate(["old", "new"]):
        logits, labels, names = clips(unit, seed, 120)
        np.savez(file, logits=logits, labels=labels, files=names)
    (related,) = findings(jaxcore.evaluate("old.npz", **ONE), RelatedExamples)
    assert (related.subject, related.worth) == ((unit,), pytest.approx(120, rel=0.1))
    with pytest.raises(InputError, match=f'unit="{unit}"'):
        jaxcore.evaluate("old.npz", delta=0.1, **ONE)
    study = jaxcore.evaluate("old.npz", unit=unit, shifted={"later": "new.npz"}, **ONE)
    assert study.summary["calibration_units"] + study.summary["test_units"] == 120
    assert not set(study.parts.test // 25) & set(study.parts.calibration // 25)
    assert len(set(study.shifted[0].cohort.cases.units.tolist())) == 120
    assert jaxcore.evaluate("new.npz", load_predictor=study.predictor()).summary["test_units"] == 120


def test_a_real_column_wins_and_a_unit_without_effect_is_said():
    logits, labels, names = clips("folder")
    study = jaxcore.evaluate(
        logits, labels, names=names, meta={"Folder": np.arange(600) // 5}, unit="folder", **ONE
    )
    assert study.summary["calibration_units"] + study.summary["test_units"] == 120
    flat = [f"class {label}/{row}.png" for row, label in enumerate(labels)]
    study = jaxcore.evaluate(logits, labels, names=flat, unit="folder", **ONE)
    assert ("--unit",) in [one.subject for one in study.findings]
    with pytest.raises(InputError, match="names"):
        jaxcore.evaluate(logits, labels, unit="prefix", **ONE)


def test_blank_frames_are_not_one_unit():
    logits, labels = drawn(rows=1000)
    logits[:90] = [4, 0.1, 0.2]
    assert not findings(jaxcore.evaluate(logits, labels, **ONE), RelatedExamples)
    summary = jaxcore.evaluate(logits, labels, unit="copies", **ONE).summary
    assert summary["calibration_units"] + summary["test_units"] == 1000


@slow
@simulation
def test_unrelated_examples_are_seldom_called_related():
    called = 0
    for seed in range(500):
        rng = np.random.default_rng([seed, 1])
        logits, labels = seeded(600, 4, seed)
        meta = {
            f"c{values}": [f"v{one}" for one in rng.integers(values, size=600)]
            for values in (20, 25, 40, 100)
        }
        meta |= {
            "age": rng.integers(20, 90, size=600),
            "batch": [f"{one}{rng.integers(2)}x" for one in labels],
        }
        names = [
            f"class {one}/day{rng.integers(3)}/cam{rng.integers(30)}_{row}.png"
            for row, one in enumerate(labels)
        ]
        run = Run(logits=logits, labels=labels, classes=numbered(4), names=names)
        run = with_schema(with_meta(run, meta))
        assert seed or len(candidates(run, [])) == 8
        called += bool(strongest_relation(run, []))
    assert called < 0.02 * 500
