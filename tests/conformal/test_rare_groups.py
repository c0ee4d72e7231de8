"""Classes and groups with few calibration examples, or none."""

import numpy as np

import jaxcore
from tests.support import seeded, simulation, small_groups


@simulation
@small_groups
def test_the_clustered_predictor_keeps_its_promise_on_a_long_tail():
    mix, clarity = 1 / np.arange(1, 301) ** 1.1, np.linspace(7, 1, 300)

    def draw(rng, rows):
        labels, logits = rng.choice(300, rows, p=mix / mix.sum()), rng.normal(size=(rows, 300))
        logits[np.arange(rows), labels] += clarity[labels] + rng.normal(0, 1.5, rows)
        return logits.round(1).astype(np.float32), labels

    found = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        fitted = jaxcore.conformalize(*draw(rng, 4000), predictor="clustered", seed=seed)
        found.append(fitted.audit(*draw(rng, 2000), 0.1).coverage[0])
    assert np.mean(found) >= 0.893


@small_groups
def test_a_group_that_calibration_never_saw_gets_every_label_when_smoothed():
    logits, labels = seeded(600, 3)
    fitted = jaxcore.conformalize(logits, labels, smoothed=True, groups=np.arange(600) % 2)
    assert np.asarray(fitted.sets(logits, 0.4, groups="new")).all()
