"""A predictor gives the same sets once it has been saved."""

import json

import numpy as np
import pytest

import jaxcore
from tests.support import ROOT, cifar, needs_shared, seeded, slow
from tests.support.readers import load  # noqa: F401


@slow
@needs_shared
@pytest.mark.parametrize("score", ["raps", "saps"])
def test_saving_changes_few_sets_where_scores_crowd(score, tmp_path):
    logits, labels = cifar()
    fitted = jaxcore.conformalize(3 * logits[:8000], labels[:8000], score, "clustered")
    fitted.save(tmp_path / "p.npz")
    before, after = (
        np.asarray(one.sets(3 * logits[8000:]))
        for one in (fitted, jaxcore.Predictor.load(tmp_path / "p.npz"))
    )
    assert np.mean((before != after).any(axis=1)) < 0.005


def test_saving_changes_few_sets_of_an_own_score_that_crowds(tmp_path):
    def crowding(logits, u):
        return 1 - 1e-3 * logits

    (logits, labels), new = seeded(3000, 10), seeded(2000, 10, 1)[0]
    (fitted := jaxcore.conformalize(logits, labels, crowding, "marginal")).save(tmp_path / "p.npz")
    loaded = jaxcore.Predictor.load(tmp_path / "p.npz", crowding)
    assert np.mean((np.asarray(fitted.sets(new)) != loaded.sets(new)).any(axis=1)) < 0.005


@pytest.mark.parametrize("name", ["guarded", "macro"])
def test_the_predictors_of_format_3_and_their_rules_of_version_2(name, load):  # noqa: F811
    fitted = jaxcore.Predictor.load(ROOT / "tests" / "format-3" / f"{name}.npz")
    expected = json.loads((ROOT / "tests" / "format-3" / f"{name}-expected.json").read_text())
    rule, logits, groups = (
        load(ROOT / "tests" / "rule-2" / f"{name}.json"),
        expected["logits"],
        expected["groups"],
    )
    for reader in (fitted, rule):
        assert np.asarray(reader.sets(logits, groups=groups)).tolist() == expected["sets"]
    for reader in (fitted.automation, rule):
        assert np.asarray(reader.accepts(logits, groups=groups)).tolist() == expected["accepted"]
    assert (len(fitted.traces), int(fitted.guess_counts.sum()), fitted.examples) == (
        expected["examples"],
    ) * 3
