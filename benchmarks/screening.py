"""The search for copies, the ranking of suspect labels, and how often slices and gates mislead."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import softmax
from sklearn.metrics import average_precision_score

import jaxcore
from benchmarks.seeded import logits_and_labels
from benchmarks.timing import Row, Spread, interleaved, slowdown, speedup
from jaxcore.analysis.fixes.labels import Suspects
from jaxcore.calibration import fit_temperature
from jaxcore.data.classes import numbered
from jaxcore.data.run import Run
from jaxcore.screening.pictures import alike

CIFAR = Path(__file__).resolve().parents[2] / "shared" / "data" / "cifar100-repvgg"


def copies() -> Iterator[Row]:
    fields = gaussian_filter(
        np.random.default_rng(0).standard_normal((50_000, 16, 16), np.float32), (0, 1.5, 1.5)
    )
    thumbs = (128 + 500 * fields).clip(0, 255).astype(np.uint8)
    thumbs[-500:] = thumbs[:500, :, ::-1]
    found = len(np.unique(alike(thumbs)))
    times = interleaved(
        {"all": lambda: alike(thumbs), "tenth": lambda: alike(thumbs[:5000])}, 3, warm_up=False
    )
    note = f"It finds {found:,} of 1,000 planted pictures."
    yield slowdown(
        "The search for copies among 50,000", "The same among 5,000", times["all"], times["tenth"], 20, note
    )


def _suspects(logits: np.ndarray, labels: np.ndarray, temperature: float | None = None) -> np.ndarray:
    run = Run(logits=logits, labels=labels, classes=numbered(logits.shape[1]))
    return Suspects.of([(run, temperature or fit_temperature(labels, logits).temperature)]).rows


def suspects() -> Iterator[Row]:
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    logits, labels = logits_and_labels()
    probabilities = softmax(logits, axis=1)
    temperature = fit_temperature(labels, logits).temperature
    contenders = {
        "ours": lambda: _suspects(logits, labels, temperature),
        "theirs": lambda: find_label_issues(
            labels, probabilities, return_indices_ranked_by="self_confidence"
        ),
    }
    times = interleaved(contenders, 5)
    yield speedup(
        "Suspect labels at 50,000 × 1,000",
        "cleanlab",
        times["ours"],
        times["theirs"],
        5,
        "It is given the probabilities, and we the temperature, which an audit has anyway.",
    )
    if not CIFAR.is_dir():
        return
    logits = np.load(CIFAR / "scores.npy").astype(np.float32)
    truth = np.load(CIFAR / "targets.npy")
    found = []
    for seed in range(10):
        changed = (rng := np.random.default_rng(seed)).random(len(truth)) < 0.05
        labels = np.where(changed, (truth + rng.integers(1, 100, len(truth))) % 100, truth)
        ours = np.zeros(len(truth))
        rows = _suspects(logits, labels)
        ours[rows] = np.arange(len(rows), 0, -1)
        methods = "self_confidence", "normalized_margin", "confidence_weighted_entropy"
        theirs = (
            -get_label_quality_scores(labels, softmax(np.float64(logits), axis=1), method=one)
            for one in methods
        )
        found.append([average_precision_score(changed, one) for one in (ours, *theirs)])
    ours, *theirs = np.transpose(found)
    best = max(theirs, key=np.mean)
    measured = f"{Spread.of(ours.tolist()).text('')} against {Spread.of(best.tolist()).text('')}"
    work = "Average precision, with 5% of CIFAR-100's labels changed"
    note = f"Ahead in {np.sum(ours > best)} of 10 seeds. Its means are {np.mean(theirs, axis=1).round(3)}."
    yield Row(
        work,
        "The best of cleanlab's three rankings",
        measured,
        "higher",
        bool(ours.mean() > best.mean()),
        note,
    )


def _draw(seed: int) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Rounded logits of ten equally hard classes, and columns that mean nothing."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(10, size=2000)
    logits = rng.standard_normal((2000, 10), np.float32)
    logits[np.arange(2000), labels] += 2.8
    meta = {name: rng.normal(size=2000) for name in "abcdef"} | {"site": rng.integers(4, size=2000)}
    return logits.round(1), labels, meta


def misleading(trials: int = 400) -> Iterator[Row]:
    counts = np.zeros(6)
    for seed in range(trials):
        logits, labels, meta = _draw(seed)
        rng = np.random.default_rng([seed, 1])
        how = {"meta": meta, "score": "lac", "seed": seed}
        studies = [
            jaxcore.evaluate(logits, labels, predictor=one, max_error=0.05, **how)
            for one in ("class-conditional", "marginal")
        ]
        rivals = {name: logits + 0.5 * rng.standard_normal(logits.shape, np.float32) for name in "ab"}
        failures = jaxcore.evaluate(rivals, labels, predictor="marginal", **how).check(no_worse=True).failures
        dark = meta["a"] <= np.quantile(meta["a"], 0.1)
        logits[dark, labels[dark]] -= 1.0
        found = jaxcore.evaluate(logits, labels, predictor="marginal", **how).slices()
        named = bool(found) and found[0]["name"].startswith("the lowest tenth by a")
        worse = any(one["rule"] == "worse" for one in failures)
        counts += [
            *(not one.check() for one in studies),
            bool(studies[1].slices()),
            worse,
            named,
            found[0]["coverage"] if found else 0.9,
        ]
    limits = {
        "`--check` with automation fails a sound class-conditional predictor": 0.1,
        "It fails a sound marginal one": 0.06,
        "A slice is reported where nothing differs": 0.05,
        "`--no-worse` fails an equal model": 0.05,
    }
    for (work, limit), share in zip(limits.items(), counts / trials, strict=False):
        yield Row(work, "", f"{share:.1%} of {trials}", f"{limit:.0%}", bool(share <= limit))
    work = f"A tenth that is covered at {counts[5] / trials:.0%} is named first"
    yield Row(work, "", f"{counts[4] / trials:.1%} of {trials}", "95%", bool(counts[4] >= 0.95 * trials))


def rows() -> Iterator[Row]:
    logging.disable(logging.WARNING)
    yield from copies()
    yield from suspects()
    yield from misleading()
