"""The audit's figures, against the sets themselves."""

import numpy as np
import pytest

import jaxcore
from tests.support import seeded, small_groups


@small_groups
@pytest.mark.parametrize("never_empty", [False, True])
@pytest.mark.parametrize("smoothed", [False, True])
def test_the_audit_counts_what_the_sets_hold(smoothed, never_empty):
    fitted = jaxcore.conformalize(*seeded(4000, 120), smoothed=smoothed)
    logits, labels = seeded(300, 120, seed=1)
    audit = fitted.audit(logits, labels, never_empty=never_empty)
    for step in (0, 1, 3, 10, 29, 70, 100):
        sets = np.asarray(fitted.sets(logits, step / 100, never_empty=never_empty))
        sizes, hit, target = sets.sum(axis=1), sets[np.arange(300), labels], 1 - step / 100
        strata = np.digitize(sizes, [2, 4, 11, 101])
        expected = {
            "coverage": hit.mean(),
            "error": 1 - hit.mean(),
            "mean_size": sizes.mean(),
            "empty": np.mean(sizes == 0),
            "singletons": np.mean(sizes == 1),
            "covgap": 100 * np.mean([abs(hit[labels == y].mean() - target) for y in set(labels)]),
            "sscv": max(abs(hit[strata == s].mean() - target) for s in set(strata)),
        }
        assert {name: getattr(audit, name)[step] for name in expected} == pytest.approx(expected)
