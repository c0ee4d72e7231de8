"""Which slices and classes are missed more often than luck can explain."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import binomtest, fisher_exact

import jaxcore
from jaxcore.analysis.findings.classes import WeakClasses
from jaxcore.analysis.findings.weak import WeakSlice
from jaxcore.analysis.fixes.misses import chance_of
from tests.analysis.conftest import categories, irrelevant_columns, of_kind
from tests.support import patients, seeded, simulation, slow, small_groups, sweep, tied
from tests.support.scenes import ONE


def test_the_exact_test_is_fishers_and_counts_every_draw_within_groups():
    assert chance_of(30, *np.array([[2000], [200], [150]])) == pytest.approx(
        fisher_exact([[30, 120], [170, 1680]], "greater").pvalue
    )
    missed, drawn = [[1, 1, 0, 0, 0], [1, 1, 1, 0], [0, 0]], [2, 3, 1]
    totals = np.zeros(1, int)
    for group, count in zip(missed, drawn, strict=True):
        totals = np.add.outer(totals, [sum(one) for one in combinations(group, count)]).ravel()
    for misses in range(7):
        found = chance_of(misses, np.array([5, 4, 2]), np.array([2, 3, 0]), np.array(drawn))
        assert found == pytest.approx(np.mean(totals >= misses))


@small_groups
@pytest.mark.parametrize("predictor", ["marginal", "class-conditional"])
def test_every_row_is_missed_as_a_predictor_of_all_the_others_would_miss_it(predictor):
    (logits, labels), site = tied(120, 30), np.arange(120) % 2
    study = jaxcore.evaluate(
        logits, labels, score="negprob", predictor=predictor, epsilon=0.25, meta={"site": site}, within="site"
    )
    scores, expected = np.asarray(study.predictor().scores(logits))[np.arange(120), labels], []
    for row in range(120):
        others = (
            (site == site[row])
            & ((labels == labels[row]) | (predictor == "marginal"))
            & (np.arange(120) != row)
        )
        expected.append((np.sum(scores[others] >= scores[row]) + 1) / (others.sum() + 1) > 0.25)
    np.testing.assert_array_equal(study.population.misses(study.lead).steps > 0, expected)


@slow
@simulation
def test_a_tenth_covered_at_70_percent_is_named_first():
    named, covered = [], []
    for seed in range(40):
        (logits, labels), meta = seeded(2000, 10, seed), irrelevant_columns(2000, seed)
        dark = meta["light"] <= np.quantile(meta["light"], 0.1)
        logits[dark, labels[dark]] -= 1.45
        found = jaxcore.evaluate(logits, labels, meta=meta, seed=seed, **ONE).slices()
        named.append(found[0]["name"].startswith("the lowest tenth by light") and len(found) < 3)
        covered.append(found[0]["coverage"])
    assert np.mean(covered) == pytest.approx(0.7, abs=0.025)
    assert np.mean(named) >= 0.95


@slow
@simulation
@pytest.mark.parametrize("kind", ["ties", "units", "own test"])
def test_where_nothing_differs_a_slice_is_seldom_reported(kind):
    reported = naive = 0
    for seed in range(50):
        how = {"meta": irrelevant_columns(1200, seed), "seed": seed, "score": "negprob"}
        if kind == "units":
            logits, labels, patient, _ = patients(150, seed)
            how["meta"] = {name: one[patient] for name, one in how["meta"].items()} | {"patient": patient}
            study = jaxcore.evaluate(logits, labels, unit="patient", predictor="marginal", **how)
            naive += bool(jaxcore.evaluate(logits, labels, unit="none", predictor="marginal", **how).slices())
        elif kind == "ties":
            study = jaxcore.evaluate(*tied(1200, 40, seed), predictor="class-conditional", **how)
        else:  # A small calibration set is often unlucky, which is no slice's fault.
            logits, labels = seeded(1200, 3, seed)
            study = jaxcore.evaluate(
                logits[:19],
                labels[:19],
                test=logits[19:],
                test_labels=labels[19:],
                predictor="marginal",
                **how,
            )
            missed, tried = ~study.lead.outcomes.covered[:, 0], study.population.slices
            tails = [binomtest(missed[one.rows].sum(), len(one.rows), 0.1, "greater").pvalue for one in tried]
            naive += min(tails) < 0.05 / len(tried)
        reported += bool(study.slices())
    assert reported <= 3
    assert kind == "ties" or naive >= 6


def harder(rows, seed, by):
    """An audit of 3,000 examples with irrelevant categories, in which `rows(columns)` are harder."""
    logits, labels = seeded(3000, 5, seed)
    meta = categories(3000, seed)
    inside = rows(meta)
    logits[inside, labels[inside]] -= by
    return jaxcore.evaluate(logits, labels, meta=meta, seed=seed, **ONE), inside


@simulation
@pytest.mark.parametrize("seeds", sweep(2, 30))
def test_a_weak_pair_of_categories_is_named_alone(seeds):
    named = 0
    for seed in range(seeds):
        study, inside = harder(lambda meta: (meta["camera"] == "a") & (meta["lamp"] == "v"), seed, by=2)
        first, *others = of_kind(study, WeakSlice)
        assert (first.subject, first.where) == (("camera", "lamp"), "camera = a and lamp = v")
        assert first.rows.tolist() == np.flatnonzero(inside).tolist()
        assert first.tested == inside.sum()
        assert first.accuracy == pytest.approx(np.mean((study.run.guesses == study.run.labels)[inside]))
        assert first.coverage < 0.75
        named += not others
    assert named >= 0.9 * seeds


def test_two_weak_pairs_that_share_a_category_but_no_row_are_both_named():
    study, _ = harder(lambda meta: (meta["camera"] == "a") & np.isin(meta["lens"], ["j", "k"]), 0, by=3)
    named = {finding.where for finding in of_kind(study, WeakSlice)}
    assert named == {"camera = a and lens = j", "camera = a and lens = k"}


@simulation
@pytest.mark.parametrize("seeds", sweep(2, 30))
def test_a_weak_category_is_named_and_none_of_its_pairs(seeds):
    named = 0
    for seed in range(seeds):
        study, _ = harder(lambda meta: meta["room"] == "o", seed, by=1.2)
        named += [finding.where for finding in of_kind(study, WeakSlice)] == ["room = o"]
    assert named >= 0.9 * seeds


@slow
@simulation
def test_among_many_irrelevant_categories_and_their_pairs_a_slice_is_seldom_reported():
    reported = naive = 0
    for seed in range(200):
        study = jaxcore.evaluate(*tied(1200, 40, seed), meta=categories(1200, seed), seed=seed, **ONE)
        misses = study.population.misses(study.lead)
        assert sum(tried.is_pair for tried in misses.slices) > 200
        reported += bool(of_kind(study, WeakSlice))
        naive += any(misses.slice_p_value(place, 0) < 0.05 for place in range(len(misses.slices)))
    assert reported <= 0.05 * 200
    assert naive >= 0.9 * 200


def test_all_the_rows_show_a_weak_class_that_the_test_part_cannot():
    logits, labels = seeded(3000, 60, signal=4)
    logits[labels == 7, 7] -= 3.2
    study = jaxcore.evaluate(logits, labels, test_fraction=0.05, **ONE)
    assert 7 not in study.lead.low_classes(study.step)
    assert study.class_table()[7]["verdict"] == "too low"
    assert isinstance(study.findings[0], WeakClasses)
    assert study.findings[0].subject[0] == "class 7"
    assert study.findings[0].covered[0].tested == np.sum(labels == 7)
    assert (study.check().passed, study.check(check_classes=True).passed) == (True, False)
