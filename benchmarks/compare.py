"""Several models' site, and how often the gate and the interval of a difference mislead."""

import logging
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import jaxcore
from benchmarks.seeded import write_store
from benchmarks.timing import Row
from jaxcore.analysis.options import Options
from jaxcore.data.store import Store
from jaxcore.export.site import scaled_down


def site_size() -> Row:
    with tempfile.TemporaryDirectory() as folder:
        run = Store(write_store(Path(folder))).load()
        rng = np.random.default_rng(1)
        site = Path(folder, "site")
        runs = [
            replace(
                run,
                logits=run.logits + rng.standard_normal(run.logits.shape, np.float32),
                about={"model": name},
            )
            for name in "abc"
        ]
        options = scaled_down(Options(), runs, named=())
        jaxcore.build_site(dict(zip("abc", runs, strict=True)), out=site)
        size = sum(path.stat().st_size for path in site.rglob("*")) / 1e6
    note = f"{options.max_images:,} images, 18 methods."
    return Row("The site of three models", "", f"{size:.0f} MB", "under 200 MB", size < 200, note)


def _draw(seed: int, models: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Equally good models of ten classes, which share most of their errors."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(10, size=2500)
    shared = rng.standard_normal((2500, 10), np.float32)
    shared[np.arange(2500), labels] += 2
    return {
        str(one): 2 * shared + rng.standard_normal(shared.shape, np.float32) for one in range(models)
    }, labels


def misleading(trials: int = 400) -> Iterator[Row]:
    failed, apart = ({"marginal": 0, "class-conditional": 0} for _ in range(2))
    for seed in range(trials):
        found = jaxcore.evaluate(*_draw(seed, 2), scores="negprob", predictors=list(failed), seed=seed)
        for row in found.table()[1:4:2]:
            failed[row["predictor"]] += (
                found.studies["0"][0].trial(f"negprob.{row['predictor']}").verdicts[0].answer == "No"
            )
            apart[row["predictor"]] += not row["difference_low"] <= 0 <= row["difference_high"]
    for (name, count), bound in zip(failed.items(), (0.025, 0.075), strict=True):
        for work, share, limit in (
            ("False failures", count, bound),
            ("Equal models told apart", apart[name], 0.05),
        ):
            # Two deviations of the simulation's own noise are allowed.
            met = share / trials <= limit + 2 * np.sqrt(limit / trials)
            yield Row(f"{work}, {name}", "", f"{share / trials:.1%} of {trials}", f"{limit:.1%}", bool(met))


def rows() -> Iterator[Row]:
    logging.disable(logging.WARNING)
    yield site_size()
    yield from misleading()
