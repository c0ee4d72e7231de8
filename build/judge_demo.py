"""Judge the demo's head over many seeds, beside the default one. Run `conformal-lens demo` first."""

import logging
from dataclasses import replace

import numpy as np
from tabulate import tabulate

import jaxcore
from jaxcore.data import demos
from jaxcore.data.images.sources import digest
from jaxcore.data.store import Store
from jaxcore.files import cache_dir
from jaxcore.model.head import fit_head, head_part
from jaxcore.model.options import ModelOptions
from jaxcore.workflows.sites import FASHION_MODEL, FASHION_TEST_SHARE

SEEDS = 40


def judged(features: np.ndarray, model: ModelOptions) -> dict[str, float]:
    """Fit a head as `model` says, audit it on the other examples, and return the figures by title."""
    fitting = head_part(examples, model.head_fraction, model.seed)
    head = fit_head(features[fitting], examples.labels[fitting], 10, model.head_inverse_penalty)
    logits = head.logits(features)
    labels = examples.labels
    rest = np.setdiff1d(np.arange(len(labels)), fitting)
    study = jaxcore.evaluate(
        logits[rest],
        labels[rest],
        scores="negprob",
        predictors="class-conditional",
        test_fraction=FASHION_TEST_SHARE,
        seed=model.seed,
    )
    own, conformal = (study.sets[name].audit for name in ("model", study.lead.name))
    before = study.summary["ece"]
    after = study.summary["ece_scaled"]
    return {
        "Accuracy on the head's images": np.mean(logits[fitting].argmax(axis=1) == labels[fitting]),
        "Accuracy": study.summary["top1"],
        "Model's set: coverage": own.coverage[0],
        "Model's set: worst class": np.min(own.class_covered[:, 0] / own.class_tested),
        "Conformal set: coverage": conformal.coverage[0],
        "Conformal set: worst class": np.min(conformal.class_covered[:, 0] / conformal.class_tested),
        "ECE": before,
        "ECE after scaling": after,
        "Seeds where the model's set covers under 90%": own.coverage[0] < 0.9,
        "Seeds where scaling lowers ECE": after < before,
        "Seeds whose verdict is No": study.summary["verdict"]["answer"] == "No",
    }


logging.disable(logging.WARNING)
examples = demos.fashion_mnist()
store = Store(cache_dir() / "demo" / "fashion-mnist-0.store")
stored = store.values(store.load().recipe, [digest(image.read()) for image in examples.images])
chosen = ModelOptions(**FASHION_MODEL)
columns = {}
for title, penalty in [
    ("The demo's head", chosen.head_inverse_penalty),
    ("The default head", ModelOptions.head_inverse_penalty),
]:
    runs = [judged(stored, replace(chosen, head_inverse_penalty=penalty, seed=seed)) for seed in range(SEEDS)]
    figures = {name: 100 * np.array([run[name] for run in runs], float) for name in runs[0]}
    columns |= {
        "": list(figures),
        title: [f"{one.mean():.1f}% ± {one.std():.1f}" for one in figures.values()],
    }
print(tabulate(columns, "keys"))
