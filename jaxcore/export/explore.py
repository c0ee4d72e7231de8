"""The Explore page's data: each test example under every method, and the calibration scores."""

from itertools import chain
from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from jaxcore.analysis.cases import both_covered, first_examples, set_cases
from jaxcore.analysis.details import example_blocks, faults, judged_coverage
from jaxcore.analysis.exam import MODEL_SETS
from jaxcore.analysis.study import Study
from jaxcore.export.columns import promise_settings, public_name
from jaxcore.export.page import Build, Page, Shards
from jaxcore.export.pictures import per_shard, runs
from jaxcore.export.shards import Gradual

# A view loads one shard of test pictures, and up to six of calibration pictures.
PICTURE_SHARD_BYTES = 64_000
CALIBRATION_SHARD_BYTES = 10_000


def examples_per_shard(classes: int) -> int:
    return int(np.clip(4096 // classes, 1, 64))


def _example_shards(study: Study, shown: Int[np.ndarray, " shown"]) -> Shards:
    """The shown examples under every method. They are computed in blocks, and cut anew into shards."""
    size = examples_per_shard(study.run.logits.shape[1])
    done = 0
    waiting = None
    for block in example_blocks(study, shown):
        waiting = (
            block if waiting is None else jax.tree.map(lambda *parts: np.concatenate(parts), waiting, block)
        )
        while 0 < len(places := shown[done : done + size]) <= len(waiting["u"]):
            shard = _rows(waiting, slice(size))
            shard["keys"] = jax.tree.map(Gradual, shard["keys"])
            shard["modelSizes"] = {name: study.test.sets[name].outcomes.sizes[places] for name in MODEL_SETS}
            yield f"examples-{done // size}", shard
            done += size
            waiting = _rows(waiting, slice(size, None))


def _rows(tree: Any, rows: slice) -> Any:
    return jax.tree.map(lambda values: values[rows], tree)


def _group_shards(study: Study, pictured: list[int]) -> Shards:
    """Each method's sorted calibration keys and cutoffs, and which of the `pictured` rows each key is of."""
    panel = study.fitting.panel
    numbers = np.zeros(len(study.run.labels), int)
    numbers[pictured] = np.arange(len(pictured)) + 1
    for name, fitted in study.test.batch.fitted.items():
        keys, start, size, of_class = fitted.groups
        cutoffs = np.asarray(fitted.law(study.epsilons).cutoffs)
        as_bytes = np.ascontiguousarray(cutoffs).view(f"V{cutoffs[0].nbytes}").ravel()
        _, firsts, cutoff_row = np.unique(as_bytes, return_index=True, return_inverse=True)
        shard = {
            "keys": Gradual(np.asarray(keys.main)),
            "start": start.ravel(),  # each stratum's classes, end to end
            "size": size.ravel(),
            "group": of_class + 1,  # so that 0 is the group of all examples
            "cutoffs": cutoffs[firsts],
            "cutoffRow": cutoff_row,
            "pictured": numbers[panel.ranked_rows(name) if pictured and panel else []],
        }
        yield f"groups-{name}", shard


def _coverage_shards(study: Study, shown: Int[np.ndarray, " shown"]) -> Shards:
    for name, result in study.test.sets.items():
        shard: dict[str, Any] = {
            "classCovered": result.audit.class_covered,
            "classCoverage": result.audit.class_coverage if study.options.unit else None,
            "coverage": result.audit.coverage,
            "held": both_covered(study, name, name),
            "meanSize": result.audit.mean_size,
        }
        if trial := study.trials.get(name):
            kinds = {"conformal": trial, **study.test.model_sets}
            shard["judged"] = {kind: judged_coverage(trial, sets) for kind, sets in kinds.items()}
            shard["faults"] = faults(trial)
            shard["bothCovered"] = {other: both_covered(study, name, other) for other in MODEL_SETS}
            shard |= {case: places + 1 for case, places in set_cases(study, name, shown)._asdict().items()}
        yield f"coverage-{name}", shard


def page(build: Build) -> Page:
    study = build.study
    shown = build.shown
    rows = study.parts.test[shown]
    names = study.run.row_names
    labels = study.run.labels
    pictured = list(build.calibration_pictures)
    behind = list(build.calibration_pictures.values())
    size = per_shard(build.pictures, PICTURE_SHARD_BYTES)
    calibration_size = per_shard(behind, CALIBRATION_SHARD_BYTES)
    opening, cases = first_examples(study, shown)
    lead = study.lead.fitted
    settings = {
        "names": [public_name(names[row]) for row in rows],
        "labels": labels[rows],
        "guesses": study.run.guesses[rows],
        "classTested": study.lead.audit.class_tested,
        "examplesPerShard": examples_per_shard(study.run.logits.shape[1]),
        "picturesPerShard": size,
        "calibrationPicturesPerShard": calibration_size,
        "opening": {
            "image": opening,
            "step": study.step,
            "score": lead.scoring.score,
            "predictor": lead.predictor,
        },
        "cases": [{"title": title, "image": image} for title, image in cases.items()],
    }
    shards = chain(
        ((f"pictures-{number}", build.pictures[run]) for number, run in runs(len(build.pictures), size)),
        (
            (f"calibration-pictures-{number}", {"labels": labels[pictured[run]], "pictures": behind[run]})
            for number, run in runs(len(behind), calibration_size)
        ),
        _group_shards(study, pictured),
        _coverage_shards(study, shown),
        _example_shards(study, shown),
    )
    return Page("Explore", shards, settings=settings | promise_settings(study, shown))
