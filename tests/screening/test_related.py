"""Columns whose examples fare alike, against the definition and against a permutation test."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import rankdata

import jaxcore
from jaxcore.analysis.findings.evidence import RelatedExamples
from jaxcore.errors import InputError
from jaxcore.findings import Level
from jaxcore.screening.related import effect_of, strongest_relation
from tests.support import patients, seeded, simulation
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
